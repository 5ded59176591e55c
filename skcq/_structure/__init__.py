"""Null models and stability: tests for the presence of cluster structure."""
