"""Samples in which a weight of w acts like w copies of a row."""

import numpy as np

from skcq._typing import FloatArray, IntArray


def sample_rows(weights: FloatArray, size: int) -> IntArray:
    """Return a stratified sample of up to `size` row indices.

    With integer weights that sum to at most `size`, a row of weight w occurs w times.
    """
    cumulative = np.cumsum(weights)
    size = int(min(size, max(cumulative[-1], len(weights))))
    # A fixed stride could alias with a periodic table.
    offsets = np.arange(size) + np.random.default_rng(0).uniform(0.01, 0.99, size)
    return np.searchsorted(cumulative, offsets * (cumulative[-1] / size))


def compute_quantiles(values: FloatArray, weights: FloatArray, size: int) -> FloatArray:
    """Return `size` evenly spaced quantiles of the values that are not NaN."""
    is_present = ~np.isnan(values)
    probabilities = (np.arange(size) + 0.5) / size
    # One sort is several times faster than np.quantile.
    if ((weights == 1) | ~is_present).all():
        ranks = np.ceil(probabilities * is_present.sum()).astype(np.intp)
        return np.sort(values)[ranks - 1]
    return np.quantile(
        values[is_present],
        probabilities,
        weights=weights[is_present],
        method="inverted_cdf",
    )
