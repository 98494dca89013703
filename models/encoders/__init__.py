"""Sentence encoders: their interface, their implementations, and the registry that loads them."""
