"""Topic labels and descriptions, from the phrases of their documents."""
