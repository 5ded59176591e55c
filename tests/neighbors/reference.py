"""Reference implementation of the nearest-center search, written from the formulas."""

import numpy as np

from tests.distances import reference
from tests.distances.reference import TIE_TOLERANCE


def compute_distances(X, Y, metric):
    if metric != "cosine":
        return reference.compute_distances(X, Y, metric)
    # scikit-learn's input validation is too slow to call once per row.
    X = np.atleast_2d(X).astype(float)
    Y = np.atleast_2d(Y).astype(float)
    norms = np.outer(np.linalg.norm(X, axis=1), np.linalg.norm(Y, axis=1))
    distances = np.clip(1 - X @ Y.T / np.where(norms > 0, norms, 1), 0, 2)
    return np.where(distances < TIE_TOLERANCE, 0, distances)


def compute_pairwise_distances(X, metric):
    distances = compute_distances(X, X, metric)
    np.fill_diagonal(distances, 0)
    return distances


def get_tie_tolerance(distance, metric):
    is_absolute = metric in ("cosine", "correlation")
    return TIE_TOLERANCE if is_absolute else TIE_TOLERANCE * distance


def has_defined_distances(x, metric):
    if metric == "correlation":
        return np.ptp(x) > 0
    return metric not in ("cosine", "jaccard") or x.any()


def find_nearest_center(x, centers, metric, threshold=np.inf):
    """Return the lowest index of a nearest center within `threshold`, or -1."""
    if not len(centers) or not has_defined_distances(x, metric):
        return -1
    distances = compute_distances(x, centers, metric)[0]
    nearest = distances.min()
    if threshold < np.inf and nearest >= threshold - get_tie_tolerance(
        threshold, metric
    ):
        return -1
    return np.flatnonzero(distances <= nearest + get_tie_tolerance(nearest, metric))[0]


def predict_labels(X, centers, metric, threshold=np.inf):
    return np.array([find_nearest_center(x, centers, metric, threshold) for x in X])
