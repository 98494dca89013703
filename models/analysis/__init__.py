"""Analyses of a fitted model and its documents."""
