"""The code that runs in .venv-bench. It must run on Python 3.13, and cannot import topicd or `benchmarks.support`."""
