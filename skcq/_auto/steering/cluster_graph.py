"""Edge weights and distances between the clusters of a partition."""

import numpy as np
from scipy import sparse

from skcq._arrays.rows import Rows, sort_sparse_indices
from skcq._auto.views import View
from skcq._distances.pairwise import PairwiseDistances
from skcq._typing import Metric


def get_adjacency(view: View) -> sparse.csr_array:
    graph = view.communities.graph
    n_nodes = view.n_nodes
    arrays = graph.weights, graph.indices.view(np.int32), graph.indptr.astype(np.int32)
    return sparse.csr_array(arrays, (n_nodes, n_nodes))


def build_indicator(labels: np.ndarray, n_clusters: int) -> sparse.csr_array:
    """Return the one-hot matrix of `labels`, with a zero row for -1."""
    is_clustered = labels >= 0
    indptr = np.append(0, is_clustered.cumsum()).astype(np.int32)
    indices = labels[is_clustered].astype(np.int32)
    ones = np.ones(len(indices), np.float32)
    return sparse.csr_array((ones, indices, indptr), (len(labels), n_clusters))


def aggregate_edges(
    adjacency: sparse.csr_array, labels: np.ndarray
) -> sparse.csr_array:
    """Return the total edge weight between each two clusters, and within each."""
    indicator = build_indicator(labels, labels.max() + 1)
    return indicator.T.tocsr() @ (adjacency @ indicator)


def find_heaviest_columns(weights: sparse.csr_array) -> np.ndarray:
    """Return `weights.argmax(axis=1)`, which SciPy computes in a Python loop.

    Each row must have a positive entry.
    """
    starts = weights.indptr[:-1]
    maxima = np.maximum.reduceat(weights.data, starts).repeat(np.diff(weights.indptr))
    columns = np.where(weights.data == maxima, weights.indices, weights.shape[1])
    return np.minimum.reduceat(columns, starts).astype(np.int64)


def sum_by_cluster(labels: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.bincount(labels + 1, values)[1:]


def find_first_nodes(labels: np.ndarray) -> np.ndarray:
    """Return one node of each cluster. It is a random one, as their order is random."""
    clusters, nodes = np.unique(labels, return_index=True)
    return nodes[clusters >= 0]


def compute_node_distances(
    view: View, nodes: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    rows = view.nodes.first_rows
    return compute_row_distances(view.X, view.metric, rows[nodes], rows[targets])


def compute_row_distances(
    X: Rows, metric: Metric, rows: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """Return the distances from the `rows` of X to its rows `targets`."""
    if metric == "precomputed":
        return PairwiseDistances(targets, metric)(X[rows])
    distances = PairwiseDistances(sort_sparse_indices(X[targets]), metric)
    return distances(sort_sparse_indices(X[rows]))
