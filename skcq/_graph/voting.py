"""Labeling of query rows by a weighted vote of their nearest nodes."""

from typing import NamedTuple

import numpy as np

from skcq._arrays.rows import Rows
from skcq._distances.metrics import get_metric_properties, has_nonzero_norm
from skcq._graph.construction import (
    DISJOINT_DISTANCE,
    Nodes,
    compute_edge_weights,
    query_related_neighbors,
)
from skcq._graph.knn import NeighborIndex, Neighbors
from skcq._runtime.compilation import jit_kernel
from skcq._runtime.threads import map_threads, slice_fields, split_into_tasks


@jit_kernel
def _count_votes(
    neighbor_labels: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
    keep_counts: bool,
    labels: np.ndarray,
    fractions: np.ndarray,
) -> None:
    """Write each row's top label to `labels` and its vote fraction to `fractions`.

    `counts` has one row per query if `keep_counts`, and otherwise one reusable row. A
    label that is already set in `labels` gets just enough extra weight to win.
    """
    n_neighbors = neighbor_labels.shape[1]
    for i in range(len(neighbor_labels)):
        row_counts = counts[i if keep_counts else 0]
        fixed_label = labels[i]
        top_count = total = 0.0
        for j in range(n_neighbors):
            label = neighbor_labels[i, j]
            if label >= 0:
                row_counts[label] += weights[i, j]
                total += weights[i, j]
                if row_counts[label] > top_count:
                    labels[i] = label
                    top_count = row_counts[label]
        if fixed_label >= 0:
            top_count += total / n_neighbors if total else 1.0
            total += top_count - row_counts[fixed_label]
            labels[i] = fixed_label
            row_counts[fixed_label] = top_count if keep_counts else 0.0
        fractions[i] = top_count / total if total else 0.0
        for j in range(0 if keep_counts else n_neighbors):
            if neighbor_labels[i, j] >= 0:
                row_counts[neighbor_labels[i, j]] = 0.0


class Votes(NamedTuple):
    """The nearest nodes of query rows. A row that equals a node gets its label."""

    equal_nodes: np.ndarray  # The node that each row equals, or -1.
    neighbors: Neighbors  # The nearest of the other nodes.
    node_weights: np.ndarray

    @property
    def mean_distances(self) -> np.ndarray:
        """The mean distance from each row to its `neighbors`."""
        indices, distances = self.neighbors
        is_present = indices >= 0
        totals = distances.sum(axis=1, where=is_present)
        totals += DISJOINT_DISTANCE * (~is_present).sum(axis=1)
        return totals / indices.shape[1]

    def count_votes(
        self,
        node_labels: np.ndarray,
        mask: np.ndarray | None = None,
        out: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's label (-1 without votes) and the label's vote fraction.

        Parameters
        ----------
        node_labels : ndarray of shape (n_nodes,)
            The cluster of each node. Nodes labeled -1 do not vote.
        mask : ndarray of shape (n_rows, n_neighbors), default=None
            The neighbors that may vote.
        out : ndarray of shape (n_rows, n_clusters), default=None
            An array of zeros that receives the vote counts.
        """
        labels = np.where(self.equal_nodes < 0, -1, node_labels[self.equal_nodes])
        fractions = np.empty(len(labels))
        is_noise = (self.equal_nodes >= 0) & (labels < 0)
        n_clusters = node_labels.max() + 1

        def count_block(block: slice) -> None:
            nodes, distances = slice_fields(self.neighbors, block)
            weights = compute_edge_weights(distances).astype(np.float64)
            # Cubed, or a large cluster would outvote a small one that is nearer.
            weights = weights * weights * weights * np.sqrt(self.node_weights[nodes])
            is_voter = (weights > 0) & (True if mask is None else mask[block])
            _count_votes(
                np.where(is_voter, node_labels[nodes], -1),
                weights,
                np.zeros((1, n_clusters)) if out is None else out[block],
                out is not None,
                labels[block],
                fractions[block],
            )

        n_neighbors = self.neighbors.indices.shape[1]
        map_threads(count_block, split_into_tasks(len(labels), 50 * n_neighbors))
        labels[is_noise] = -1
        fractions[is_noise] = 0
        return labels, fractions


def collect_votes(
    index: NeighborIndex,
    node_weights: np.ndarray,
    n_neighbors: int,
    X: Rows,
    excluded_rows: np.ndarray | None = None,
) -> Votes:
    """Find the nearest nodes of validated rows; `excluded_rows` get no neighbors."""
    X = get_metric_properties(index["metric"]).map_rows(X)
    neighbors = query_related_neighbors(index, X, n_neighbors + 1)
    is_excluded = ~has_nonzero_norm(X, index["base_metric"])
    if excluded_rows is not None:
        is_excluded[excluded_rows] = True
    neighbors.indices[is_excluded] = -1
    neighbors.distances[is_excluded] = np.inf
    return separate_equal_nodes(neighbors, node_weights)


def separate_equal_nodes(neighbors: Neighbors, node_weights: np.ndarray) -> Votes:
    """Drop one neighbor of each row: the node that it equals, or else the farthest."""
    equal_nodes = np.where(neighbors.distances[:, 0] == 0, neighbors.indices[:, 0], -1)
    is_new = equal_nodes[:, None] < 0
    others = (np.where(is_new, array[:, :-1], array[:, 1:]) for array in neighbors)
    return Votes(equal_nodes, Neighbors(*others), node_weights)


def collect_node_votes(nodes: Nodes) -> Votes:
    """Return what `collect_votes` gives for the nodes themselves, without a query."""
    return Votes(np.arange(len(nodes.weights)), nodes.neighbors, nodes.weights)
