"""Reference implementations of the leader pass and its refinement."""

import numpy as np

from tests.neighbors.reference import (
    find_nearest_center,
    has_defined_distances,
    predict_labels,
)


def run_pass(X, threshold, metric):
    """Return the labels and the centroids under the Euclidean or cosine metric."""
    sums = np.zeros(X.shape)
    sizes = np.zeros((len(X), 1))
    labels = []
    n_clusters = 0
    for x in X.astype(float):
        centers = sums[:n_clusters] / sizes[:n_clusters]
        label = find_nearest_center(x, centers, metric, threshold)
        if label < 0 and has_defined_distances(x, metric):
            label = n_clusters
            n_clusters += 1
        if label >= 0:
            sums[label] += x
            sizes[label] += 1
        labels.append(label)
    return np.array(labels), sums[:n_clusters] / sizes[:n_clusters]


def compute_center(rows, metric):
    if metric == "haversine":
        sin_latitude, sin_longitude = np.sin(rows).T
        cos_latitude, cos_longitude = np.cos(rows).T
        x = cos_latitude @ cos_longitude
        y = cos_latitude @ sin_longitude
        z = sin_latitude.sum()
        return np.arctan2([z, y], [np.hypot(x, y), x])
    return np.mean(rows, axis=0) - np.mean(rows) * (metric == "correlation")


def run_stream(X, threshold, metric, center="mean", max_idle=None, max_clusters=None):
    """Run the pass with all options; return the labels and the active centers by id."""
    members = []
    centers = {}
    update_times = {}
    labels = []
    for time, x in enumerate(X.astype(float)):
        index = find_nearest_center(x, list(centers.values()), metric, threshold)
        new_label = len(members) if has_defined_distances(x, metric) else -1
        label = [*centers, new_label][index]
        if label == len(members):
            members.append([])
        if label >= 0:
            members[label].append(x)
            rows = members[label][: 1 if center == "first" else None]
            centers[label] = compute_center(rows, metric)
            update_times[label] = time
        for cluster_id in sorted(centers, key=update_times.get):
            is_idle = time - update_times[cluster_id] >= (max_idle or np.inf)
            if is_idle or len(centers) > (max_clusters or np.inf):
                del centers[cluster_id]
        labels.append(label)
    return np.array(labels), centers


def renumber_by_appearance(labels):
    ids = {-1: -1}
    return np.array([ids.setdefault(label, len(ids) - 1) for label in labels])


def refine_labels(X, labels, metric, n_iterations):
    for _ in range(n_iterations + 1):
        means = [X[labels == k].mean(axis=0) for k in range(labels.max() + 1)]
        labels = renumber_by_appearance(predict_labels(X, means, metric))
    return labels
