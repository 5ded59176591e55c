"""An index of cluster centers for exact nearest-center search.

`Centers` selects a search backend for each workload. Every backend returns the result
of comparing float64 distances to all centers, with ties going to the lowest label.
"""

from skcq._neighbors.centers.backend import QueryCache
from skcq._neighbors.centers.index import Centers
from skcq._neighbors.centers.matching import Assignment

__all__ = ["Assignment", "Centers", "QueryCache"]
