"""Column types, and parsing of cells as numbers or dates. Stored cells are never modified."""
