"""From raw tables and texts to rows that can be clustered."""

from skcq.preprocessing._preprocessor import ClusterPreprocessor

__all__ = ["ClusterPreprocessor"]
