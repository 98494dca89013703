"""The database schema, connections and row access."""
