"""Speed benchmarks of each feature and interface, compared with the fastest peer."""
