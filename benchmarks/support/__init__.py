"""Shared benchmark code: corpora, peers, metrics and a running service."""
