"""Code that the API and the worker share: settings, the database, storage, ingestion, queries and jobs."""
