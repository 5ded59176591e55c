"""Reference implementations of graph weights, the Louvain method and voting."""

from collections import defaultdict

import numpy as np
from scipy import sparse


def to_dense(graph):
    n_nodes = len(graph.degrees)
    arrays = graph.weights, graph.indices, graph.indptr
    return sparse.csr_array(arrays, (n_nodes, n_nodes)).toarray().astype(float)


def compute_kernel(distances):
    excess = distances - distances.min()
    excess[excess <= 1e-9 * distances] = 0
    return np.exp(-excess / (excess.mean() or 1))


def build_adjacency(distances, node_weights, n_neighbors, mask):
    """Return the dense graph of the nodes in `mask`, from all pairwise distances."""
    distances = distances + np.diag(np.full(len(distances), np.inf))
    nearest = distances.argsort(kind="stable")[:, :n_neighbors]
    radii = np.sort(distances)[:, n_neighbors - 1]
    directed = np.zeros(distances.shape)
    for i, neighbors in enumerate(nearest):
        targets = [j for j in neighbors if mask[j] and distances[i, j] <= 3 * radii[j]]
        if targets:
            lengths = distances[i, targets]
            stretch = np.maximum(lengths / radii[targets], 1)
            directed[i, targets] = compute_kernel(lengths) / stretch**4
    adjacency = (directed + directed.T)[np.ix_(mask, mask)]
    relative_weights = node_weights[mask] / node_weights[mask].mean()
    factors = np.sqrt(relative_weights / np.maximum(adjacency.sum(axis=1), 1e-30))
    return adjacency * np.outer(factors, factors)


def compute_modularity_matrix(adjacency, resolution):
    degrees = adjacency.sum(axis=1)
    return adjacency - resolution * np.outer(degrees, degrees) / degrees.sum()


def compute_modularity(adjacency, labels, resolution):
    matrix = compute_modularity_matrix(adjacency, resolution)
    return matrix[labels == labels[:, None]].sum() / adjacency.sum()


def run_louvain(adjacency, resolution):
    """Visit all nodes in order until none moves, aggregate, and repeat."""
    gains = compute_modularity_matrix(adjacency, resolution)
    np.fill_diagonal(gains, 0)
    labels = np.arange(len(adjacency))
    has_moved = True
    while has_moved:
        previous = labels.copy()
        for node in range(len(labels)):
            totals = np.bincount(labels, gains[node])
            best = max(labels[adjacency[node] > 0], key=totals.__getitem__, default=0)
            if totals[best] > totals[labels[node]] + 1e-9:
                labels[node] = best
        has_moved = (labels != previous).any()
    ids, labels = np.unique(labels, return_inverse=True)
    if len(ids) == len(labels):
        return labels
    membership = np.eye(len(ids))[labels]
    return run_louvain(membership.T @ adjacency @ membership, resolution)[labels]


def count_votes(distances, node_labels, node_weights, n_neighbors):
    """Return one query's label and vote fraction, from its distances to all nodes."""
    order = distances.argsort(kind="stable")
    is_node = int(distances[order[0]] == 0)
    neighbors = order[is_node : is_node + n_neighbors]
    counts = defaultdict(float)
    for node, weight in zip(
        neighbors, compute_kernel(distances[neighbors]), strict=True
    ):
        if node_labels[node] >= 0:
            counts[node_labels[node]] += weight**3 * np.sqrt(node_weights[node])
    if is_node:
        if node_labels[order[0]] < 0:
            return -1, 0
        margin = sum(counts.values()) / n_neighbors or 1
        counts[node_labels[order[0]]] = max(counts.values(), default=0) + margin
    label = max(counts, key=counts.get, default=-1)
    return label, counts[label] / (sum(counts.values()) or 1)
