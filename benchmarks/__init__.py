"""Benchmarks of topicd and its peers. Run each module with `python -m benchmarks.<name>`."""
