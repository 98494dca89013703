"""From raw text to word ids and TF-IDF rows."""
