"""Features of partitions that derive from a matrix of distances, under any metric."""

import numpy as np

from skcq._auto.features.base import Clusters, Features
from skcq._auto.views import View
from skcq._criteria.formulas import CRITERIA, compute_silhouettes
from skcq._criteria.partitions import MetricSpace, Partition
from skcq._criteria.statistics import Requires, compute_statistics
from skcq._runtime.compilation import jit_kernel
from skcq._runtime.simd import fast_min


def compute_geometry_features(view: View, labelings: np.ndarray) -> Features:
    """Measure the compactness and the separation of each labeling's clusters."""
    distances = view.sample_distances
    weights = view.nodes.weights[: len(distances)]
    # The median is robust to an extreme row, and the limit keeps the squares finite.
    scale = np.median(distances[distances > 0]) if distances.any() else 1.0
    distances = np.minimum(distances / scale, 1e6)
    clusters = Clusters.from_sample(labelings, weights)
    labelings = clusters.labelings
    squares = distances if view.metric == "cosine" else distances**2
    return _compute_criteria(
        distances, labelings, clusters
    ) | _compute_centroid_features(squares, labelings, clusters)


def _compute_criteria(
    distances: np.ndarray, labelings: np.ndarray, clusters: Clusters
) -> Features:
    space = MetricSpace(
        (distances + distances.T) / 2, "precomputed", None, clusters.weights
    )
    partitions = [Partition(space, labels) for labels in labelings]
    requirements = Requires.SUMS | Requires.NEAREST_MEAN | Requires.EXTREMES
    statistics = compute_statistics(space, partitions, requirements)
    pairs = list(zip(partitions, statistics, strict=True))

    def evaluate_criterion(name: str) -> np.ndarray:
        return np.array([CRITERIA[name].formula(*pair) for pair in pairs])

    silhouettes = np.array(
        [
            compute_silhouettes(*pair) if pair[0].n_groups > 1 else 0 * space.weights
            for pair in pairs
        ]
    )
    total = clusters.weights.sum()
    return {
        "c3": np.arcsinh(evaluate_criterion("c3") / total),
        "c4": evaluate_criterion("c4") / total,
        "dunn": np.log(np.clip(evaluate_criterion("dunn"), 0.003, 10)),
        "negative_silhouettes": np.sqrt((silhouettes < 0) @ clusters.weights / total),
        **clusters.summarize_clusters(
            "silhouette", clusters.average_nodes(silhouettes)
        ),
    }


@jit_kernel
def _measure_centroid_distances(
    squares: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    table: np.ndarray,
    gaps: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write four squared distances per node to `out`, by the kernel trick.

    They are to its own centroid, to the nearest other centroid, to the centroid that is
    nearest to its own, and between its own centroid and that one. `weights` sum to 1 in
    each cluster. `table` (k by n_nodes) and `gaps` (k by k) start as zeros.
    """
    n_clusters, n_nodes = table.shape
    for i in range(n_nodes):
        row = table[labels[i]]
        for j in range(n_nodes):
            row[j] += weights[i] * squares[i, j]
    for cluster in range(n_clusters):
        for i in range(n_nodes):
            gaps[cluster, labels[i]] += weights[i] * table[cluster, i]
    # The diagonal of `gaps` now holds twice the variance of each cluster.
    for i in range(n_nodes):
        own = labels[i]
        out[0, i] = table[own, i] - gaps[own, own] / 2
        out[1, i] = out[2, i] = out[3, i] = np.inf
    for cluster in range(n_clusters):
        variance = gaps[cluster, cluster] / 2
        for i in range(n_nodes):
            own = labels[i]
            if own != cluster:
                distance = table[cluster, i] - variance
                out[1, i] = fast_min(out[1, i], distance)
                gap = gaps[cluster, own] - variance - gaps[own, own] / 2
                if gap < out[3, i]:
                    out[2, i] = distance
                    out[3, i] = gap


def _compute_centroid_features(
    squares: np.ndarray, labelings: np.ndarray, clusters: Clusters
) -> Features:
    weights = clusters.weights
    total = weights.sum()
    sizes = clusters.sizes[clusters.ids]
    measured = np.empty((len(labelings), 4, len(weights)))
    for labels, fractions, out in zip(
        labelings, weights / sizes, measured, strict=True
    ):
        count = labels.max() + 1
        table = np.zeros((count, len(labels)))
        _measure_centroid_distances(
            squares, fractions, labels, table, np.zeros((count, count)), out
        )
    own, nearest, adjacent, gaps = np.clip(np.swapaxes(measured, 0, 1), 1e-12, 1e12)
    total_variance = weights @ squares @ weights / (2 * total**2) + 1e-12
    # The distance to the centroid of the cluster's other rows. A singleton has none.
    left_out = np.where(
        sizes >= 2, own * (sizes / np.maximum(sizes - 1, 1)) ** 2, nearest
    )

    # The signed distance from the plane halfway to the adjacent centroid, in units of
    # the distance between the two centroids.
    margins = np.clip((adjacent - left_out) / (2 * gaps), -10, 10)
    mean_margins = clusters.average_nodes(margins)
    deviations = np.sqrt(
        np.abs(clusters.average_nodes(margins**2) - mean_margins**2) + 1e-5
    )
    spreads = clusters.average_nodes(np.sqrt(own))
    cluster_gaps = clusters.average_nodes(np.sqrt(gaps))
    n_clusters = labelings.max(axis=1) + 1
    unexplained = own @ weights / total / total_variance + 1e-4
    dispersion_ratio = (1.0002 - np.minimum(unexplained, 1)) / unexplained
    return {
        "c1": np.log(
            np.sqrt(own / total_variance) @ weights / total + n_clusters / total
        ),
        "unexplained_variance": np.log(unexplained),
        "left_out_variance": np.log(
            np.minimum(left_out @ weights / total / total_variance, 2) + 1e-4
        ),
        "calinski_harabasz": np.log(
            dispersion_ratio * (total - n_clusters + 1) / n_clusters
        ),
        "misassigned": np.sqrt((nearest < left_out) @ weights / total),
        **clusters.summarize_clusters(
            "separation", np.arcsinh(mean_margins / deviations)
        ),
        **clusters.summarize_clusters(
            "overlap", np.sqrt(clusters.average_nodes(margins < 0.12))
        ),
        **clusters.summarize_clusters(
            "davies_bouldin", np.log(spreads / cluster_gaps + 0.01)
        ),
        **clusters.summarize_clusters(
            "spread", np.log(spreads / np.sqrt(total_variance) + 0.01)
        ),
    }
