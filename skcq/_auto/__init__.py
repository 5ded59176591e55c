"""Automatic model selection, and the comparison of its results."""

from skcq._auto.changes import ClusterChanges, compare_clusters
from skcq._auto.estimator import AutoClustering

__all__ = ["AutoClustering", "ClusterChanges", "compare_clusters"]
