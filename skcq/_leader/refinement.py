"""Steps after the pass: refinement, extension from a sample, and reduction.

Each takes mapped rows, and returns the clusters and the labels of those rows.
"""

import numpy as np

from skcq._arrays.labels import find_outlier_clusters
from skcq._arrays.rows import Rows, take_rows
from skcq._distances.moments import compute_group_weights
from skcq._kmeans.lloyd import run_lloyd, sort_centers_by_appearance
from skcq._leader.clusters import Clusters
from skcq._neighbors.centers import Centers
from skcq._runtime.progress import ProgressCallback, ignore_progress


def refine_clusters(
    centers: Centers,
    X: Rows,
    weights: np.ndarray,
    n_iterations: int,
    initial_labels: np.ndarray | None = None,
    advance: ProgressCallback = ignore_progress,
) -> tuple[Clusters, np.ndarray]:
    """Run Lloyd iterations on the rows of positive weight, and label the others -1.

    If `initial_labels` is given, `centers` must be the means of those clusters.
    """
    mask = weights > 0
    rows = take_rows(X, mask)
    if initial_labels is not None:
        initial_labels = initial_labels[mask]
    centers, assignment = run_lloyd(
        rows, weights[mask], centers, n_iterations, initial_labels, advance
    )
    labels = np.full(len(weights), -1)
    centers, labels[mask] = sort_centers_by_appearance(rows, centers, assignment)
    sizes = compute_group_weights(labels, len(centers), weights)
    return Clusters(centers, sizes), labels


def extend_clusters(
    centers: Centers, X: Rows, weights: np.ndarray, threshold: float
) -> tuple[Clusters, np.ndarray]:
    """Add the clusters of X that are missing from the `centers` of a sample.

    In a new pass over all rows, the tails of large clusters would create centers, which
    refinement would move inward until they split those clusters. So only rows beyond
    `threshold` from all centers create new ones, and a new center is retained only if
    such rows are most of its weight.
    """
    n_sample_centers = len(centers)
    is_distant = centers.find_nearest(X, threshold).labels < 0
    centers.insert(take_rows(X, is_distant), weights[is_distant], threshold)
    labels = centers.find_nearest(X).labels
    sizes = compute_group_weights(labels, len(centers), weights)
    distant_sizes = compute_group_weights(labels, len(centers), weights * is_distant)
    is_retained = 2 * distant_sizes > sizes
    is_retained[:n_sample_centers] = True
    return refine_clusters(centers.select_centers(is_retained), X, weights, 1)


def reduce_clusters(
    centers: Centers, X: Rows, weights: np.ndarray, n_clusters: int, n_iterations: int
) -> tuple[Clusters, np.ndarray]:
    """Retain the `n_clusters` largest clusters, refine them and assign all rows.

    The rows of dropped outlier clusters do not move the centers.
    """
    labels = centers.find_nearest(X).labels
    sizes = compute_group_weights(labels, len(centers), weights)
    largest = np.sort(np.argsort(-sizes, kind="stable")[:n_clusters])
    is_inlier = ~find_outlier_clusters(sizes)
    is_inlier[largest] = True
    clusters, _ = refine_clusters(
        centers.select_centers(largest), X, weights * is_inlier[labels], n_iterations
    )
    return refine_clusters(clusters.centers, X, weights, 0)
