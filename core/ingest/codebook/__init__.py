"""Reading a codebook from JSON or from a table."""
