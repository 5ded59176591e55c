"""Deterministic samples that include every cluster."""

import numpy as np

from skcq._arrays.labels import argsort_labels
from skcq._typing import IntArray


def sample_stratified(labels: IntArray, n_rows: int, min_per_cluster: int) -> IntArray:
    """Return the sorted indices of a fixed sample of about `n_rows` rows.

    Each cluster, and the noise, contributes in proportion to its size, but at least
    `min_per_cluster` rows if it has that many.
    """
    if len(labels) <= n_rows:
        return np.arange(len(labels))
    sizes = np.bincount(labels + 1)
    proportional = np.round(sizes * n_rows / len(labels)).astype(np.int64)
    quotas = np.minimum(np.maximum(proportional, min_per_cluster), sizes)
    # One random row from each of a cluster's equal segments, since a fixed stride
    # would alias with periodic data.
    groups = np.arange(len(sizes)).repeat(quotas)
    segments = np.arange(len(groups)) - (quotas.cumsum() - quotas)[groups]
    starts, stops = np.array([segments, segments + 1]) * sizes[groups] // quotas[groups]
    offsets = np.random.default_rng(0).integers(starts, stops)
    return np.sort(argsort_labels(labels)[(sizes.cumsum() - sizes)[groups] + offsets])
