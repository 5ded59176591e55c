"""One module for each column type."""
