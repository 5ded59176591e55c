"""Rebuild the ranker's weights: `python -m tests.training --help`."""
