"""Adapting topics: seeding them, merging them, and extending a base model."""
