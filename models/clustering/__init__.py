"""Document clusters, which initialise GCTM, and the choice of the topic count."""
