"""The interface of the candidate generators."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from skcq._auto.views import View

_ALWAYS_TRIED_COUNTS = (2, 3, 4, 5, 7, 10)


class Candidate(NamedTuple):
    """A partition of a view's nodes, and the unfitted estimator that reproduces it."""

    labels: np.ndarray  # -1 marks a node that belongs to no cluster.
    estimator: BaseEstimator
    params: dict[str, object]
    # If `labels` is that of a sample, the partition of all nodes where it is known.
    full_labels: np.ndarray | None = None
    # The fraction of the edge weight that communities cut in their own graph.
    own_cut: float = 0.0


class CandidateGenerator(ABC):
    """Proposes partitions by one clustering method."""

    name: ClassVar[str]
    # Otherwise it runs only in the primary views.
    runs_in_all_views: ClassVar[bool] = False
    # Whether the estimator can be fitted to any number of rows, and then gives the
    # clusters that it gave on a sample.
    extends_sample: ClassVar[bool] = False
    # Otherwise, the most nodes on which the generator runs if they exceed the sample.
    max_nodes: ClassVar[float] = 0

    @abstractmethod
    def generate_candidates(self, view: View) -> Iterator[Candidate]:
        """Yield candidates for `view`, or none if the method does not apply."""


def find_height_gaps(tree: np.ndarray, n_gaps: int) -> list[int]:
    """Return the numbers of clusters at the largest rises of a tree's heights."""
    heights = np.log(tree[::-1, 2] + 1e-9 * tree[-1, 2] + 1e-300)
    counts = np.arange(2, len(heights) + 1)
    # Without structure, the relative rises shrink as the clusters grow in number.
    rises = -np.diff(heights) * np.sqrt(counts) * (counts <= 0.9 * len(heights) + 2)
    return counts[np.argsort(-rises, kind="stable")[:n_gaps]].tolist()


def choose_cluster_counts(view: View, tree: np.ndarray, growth: float) -> list[int]:
    """Return small counts, a geometric series, the tree's gaps, and the bounds."""
    n_nodes = view.n_nodes
    series = 10 * growth ** np.arange(1, 30 * view.is_primary)
    counts = {
        *(count for count in _ALWAYS_TRIED_COUNTS if count < n_nodes),
        *series[series <= min(n_nodes / 3, 64)].round().astype(int).tolist(),
        *find_height_gaps(tree, 3),
    }
    if n_nodes < 0.5 * view.nodes.weights.sum() and n_nodes <= 200:
        counts.add(n_nodes)  # Each set of equal rows may be a cluster.
    counts |= {view.problem.bounds.clip_count(count) for count in {2, *counts}}
    return sorted(count for count in counts if 2 <= count <= n_nodes)
