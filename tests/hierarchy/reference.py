"""Reference implementations of agglomeration, written from the definitions."""

from itertools import combinations

import numpy as np

from tests.distances.reference import compute_distances

TIE_TOLERANCE = 1e-12


def compute_distance_matrix(X, metric):
    distances = compute_distances(X, X, metric)
    np.fill_diagonal(distances, 0)
    return distances


def compute_means(X, labels):
    return np.array([X[labels == k].mean(axis=0) for k in range(labels.max() + 1)])


def renumber_labels(labels):
    """Number the labels by first appearance, keeping -1."""
    ids = {-1: -1}
    return np.array([ids.setdefault(label, len(ids) - 1) for label in labels])


def compute_merge_heights(distances, weights, linkage):
    """Agglomerate greedily; ties go to the pair with the lowest row indices."""

    def compute_linkage(a, b):
        block = distances[np.ix_(a, b)]
        if linkage == "average":
            return np.average(block, weights=np.outer(weights[a], weights[b]))
        return block.max() if linkage == "complete" else block.min()

    clusters = [[i] for i in range(len(distances))]
    heights = []
    while len(clusters) > 1:
        pairs = list(combinations(range(len(clusters)), 2))
        values = np.array([compute_linkage(clusters[a], clusters[b]) for a, b in pairs])
        a, b = pairs[np.argmax(values <= values.min() * (1 + TIE_TOLERANCE))]
        clusters[a] += clusters.pop(b)
        heights.append(values.min())
    return np.array(heights)
