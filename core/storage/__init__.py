"""The artifact store, and the layout of each kind of file in it."""
