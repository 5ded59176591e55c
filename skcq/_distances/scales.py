"""Characteristic distances, estimated from a sample of the rows."""

import math

import numpy as np

from skcq._arrays.rows import Rows
from skcq._distances.pairwise import build_sample_distances, compute_distance_matrix
from skcq._typing import Metric


def estimate_distance_quantiles(
    X: Rows, metric: Metric, quantiles: np.ndarray
) -> np.ndarray:
    """Return quantiles of the positive distances among up to 256 of the rows."""
    rows = np.arange(0, X.shape[0], -(-X.shape[0] // 256))
    distances = compute_distance_matrix(X, rows, metric)
    positive = distances[distances > 0]
    return np.quantile(positive, quantiles) if len(positive) else 0 * quantiles


def find_sample_distance_gap(X: Rows, metric: Metric) -> list[float]:
    """Return a list with at most one small distance near which few distances lie.

    Compact groups cause such a gap, even if they hold a tiny fraction of all pairs.
    """
    matrix = build_sample_distances(X, metric)(X[:: -(-X.shape[0] // 128)])
    distances = matrix[matrix > 0]
    return find_distance_gap(distances, min(len(distances) // 8, 8192))


def find_distance_gap(distances: np.ndarray, n_shortest: int) -> list[float]:
    """Return a list with the widest significant gap in the `n_shortest` distances."""
    if n_shortest <= 20:
        return []
    shortest = np.sort(np.partition(distances, n_shortest)[:n_shortest])
    # A gap may contain four distances. On a log scale, they are expected to span
    # 6 / rank of the range from rank / 2 to rank. A gap is five times that wide.
    ranks = np.arange(16, n_shortest - 4)
    low = shortest[ranks]
    high = shortest[ranks + 4]
    expected_ratios = (low / shortest[ranks // 2]) ** (6 / ranks)
    ratios = np.where(high / low > expected_ratios**5, high / low, 0)
    index = ratios.argmax()
    return (
        [math.sqrt(low[index]) * math.sqrt(high[index])] if ratios[index] > 1.1 else []
    )
