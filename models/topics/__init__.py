"""Topic descriptions: top words, sizes and diagnostics."""
