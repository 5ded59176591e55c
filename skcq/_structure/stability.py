"""The stability of partitions under subsampling."""

from collections.abc import Iterable

import numpy as np
from sklearn.metrics.cluster import contingency_matrix

from skcq._criteria.adjusted_rand import compute_ari, compute_ari_matrix
from skcq._distances.moments import compute_group_maxima


def compute_subsample_stability(
    labelings: np.ndarray, refits: Iterable[tuple[np.ndarray, np.ndarray]]
) -> np.ndarray:
    """Return each labeling's mean adjusted Rand index with its best match in a refit.

    A refit is the mask of a subsample, and several non-negative labelings of it.
    """
    best_matches = [
        compute_ari_matrix(labelings[:, mask], others).max(axis=1)
        for mask, others in refits
    ]
    return np.mean(best_matches, axis=0)


def compute_refit_agreement(refits: np.ndarray) -> float:
    """Return the mean adjusted Rand index of each refit with the next three.

    In `refits`, -1 marks a sample outside the subsample. Two refits that both give one
    cluster agree trivially and do not count, so the result may be NaN.
    """
    aris = []
    for step in range(1, min(4, len(refits))):
        for pair in zip(refits[:-step], refits[step:], strict=True):
            first, second = np.array(pair)[:, np.minimum(*pair) >= 0]
            if np.ptp(first) or np.ptp(second):
                aris.append(compute_ari(first, second))
    return float(np.mean(aris)) if aris else np.nan


def compute_cluster_stability(labels: np.ndarray, refits: np.ndarray) -> np.ndarray:
    """Return each cluster's mean Jaccard index with its best match in a refit."""
    n_clusters = labels.max() + 1
    totals, counts = np.zeros((2, n_clusters))
    for refit in refits:
        sampled = labels[refit >= 0]
        table = contingency_matrix(sampled, refit[refit >= 0], sparse=True).tocoo()
        sizes, refit_sizes = (np.ravel(table.sum(axis=axis)) for axis in (1, 0))
        jaccards = table.data / (sizes[table.row] + refit_sizes[table.col] - table.data)
        best = compute_group_maxima(np.unique(sampled)[table.row], n_clusters, jaccards)
        totals += best
        counts += best > 0
    return totals / np.maximum(counts, 1)
