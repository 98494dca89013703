"""Queries on stored documents and their scores: filters, pagination, search and grouping."""
