"""The parts of a text that are about different topics."""
