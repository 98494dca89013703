"""The HTTP API and the command line. Nothing here trains."""
