"""Learning from labels, a codebook and corrections, with a linear head."""
