"""Reference implementations of the criteria, written from the formulas."""

import numpy as np

from tests.distances.reference import compute_distances
from tests.hierarchy.reference import (
    TIE_TOLERANCE,
    compute_distance_matrix,
    compute_means,
)


def compute_criteria(X, labels, metric):
    """Return every criterion, for labels 0, 1, ... of a non-trivial partition."""
    indices = np.arange(len(X))
    distances = compute_distance_matrix(X, metric)
    is_same = labels[:, None] == labels
    sizes = is_same.sum(axis=1)
    masks = [labels == k for k in range(labels.max() + 1)]

    centroids = compute_means(X, labels)
    to_centroid = compute_distances(X, centroids, metric)[indices, labels] * (sizes > 1)
    to_mean = compute_distances(centroids, X.mean(axis=0), metric)
    separations = compute_distance_matrix(centroids, metric)
    np.fill_diagonal(separations, np.inf)
    scatters = np.array([to_centroid[mask].mean() for mask in masks])
    ratios = (scatters[:, None] + scatters) / separations

    farthest_own = (distances * is_same).max(axis=1)
    penalized = np.where(sizes > 1, farthest_own, distances.max(axis=1))
    nearest_other = np.where(is_same, np.inf, distances).min(axis=1)
    diameters = np.array([farthest_own[mask].max() for mask in masks])

    own_mean = (distances * is_same).sum(axis=1) / np.maximum(sizes - 1, 1)
    other_mean = (distances * ~is_same).sum(axis=1) / (len(X) - sizes)
    tolerance = TIE_TOLERANCE * (1 if metric == "cosine" else other_mean)
    cluster_means = np.array([distances[:, mask].mean(axis=1) for mask in masks]).T
    cluster_means[indices, labels] = np.inf
    nearest_mean = cluster_means.min(axis=1)
    scales = np.maximum(own_mean, nearest_mean)
    silhouettes = (nearest_mean - own_mean) / np.where(scales > 0, scales, 1)
    return {
        "c1": to_centroid.sum() + to_mean.sum(),
        "c2": 1 / (diameters / separations.min(axis=1)).sum(),
        "unpenalized_c3": (farthest_own - nearest_other).sum(),
        "c3": (penalized - nearest_other).sum(),
        "c4": ((own_mean < other_mean - tolerance) & (sizes > 1)).sum(),
        "dunn": nearest_other.min() / diameters.max(),
        "davies_bouldin": ratios.max(axis=1).mean(),
        "silhouette": (silhouettes * (sizes > 1)).mean(),
    }
