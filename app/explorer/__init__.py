"""The web page at `/`, and the report that the same code draws."""
