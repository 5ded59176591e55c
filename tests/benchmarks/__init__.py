"""Benchmarks that are run manually; see doc/benchmarks.md."""
