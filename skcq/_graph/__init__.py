"""The k-nearest-neighbor graph, its communities, and voting on it."""
