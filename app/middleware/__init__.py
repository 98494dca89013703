"""ASGI middleware, which runs on every request before its body is read."""
