"""The service layer that routes and the report call, with its per-process caches."""
