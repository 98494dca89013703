"""The `topicd` command."""
