"""The commands, grouped by purpose. Each parses its flags, calls the client and prints the result."""
