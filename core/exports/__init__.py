"""Downloadable files: their content and their formats."""
