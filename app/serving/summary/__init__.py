"""A model's summary: the main findings of its counts, trends, segments and drivers, as sentences."""
