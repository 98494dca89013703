"""The context space: an embedding of each document from its words and its sentence embedding."""
