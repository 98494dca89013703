"""`topicd.Client`. It uses only HTTP, and imports no server code."""
