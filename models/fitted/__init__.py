"""The fitted model: inference, queries and serialization."""
