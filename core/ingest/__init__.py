"""Parsing of uploaded files into corpora. Ambiguous or malformed input raises an error that names the cause."""
