"""The graph contrastive topic model (GCTM)."""
