"""Features of the cluster sizes alone."""

import numpy as np

from skcq._auto.features.base import Clusters, Features


def compute_size_features(labelings: np.ndarray, weights: np.ndarray) -> Features:
    clusters = Clusters(labelings, weights)
    fractions = clusters.fractions
    n_clusters = np.maximum(clusters.sum_clusters(clusters.is_proper * 1.0), 1)
    entropy = -clusters.sum_clusters(fractions * np.log(fractions))
    return {
        "log_n_clusters": np.log(n_clusters),
        "has_two_clusters": 1.0 * (n_clusters == 2),
        "size_entropy": entropy,
        "size_imbalance": np.log(n_clusters) - entropy,
        "log_pair_fraction": np.log(clusters.sum_clusters(fractions**2)),
        "largest_fraction": np.maximum.reduceat(fractions, clusters.starts),
        "singleton_fraction": np.sqrt(
            clusters.sum_clusters(fractions * ~clusters.is_proper)
        ),
        **clusters.summarize_clusters("log_size", np.log(clusters.sizes)),
    }
