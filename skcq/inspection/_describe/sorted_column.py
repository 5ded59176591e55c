"""Order statistics of one column in every cluster, from a single sort."""

import numpy as np

from skcq._typing import FloatArray, IntArray


class SortedColumn:
    """The values of a column that are not NaN, sorted overall and within clusters.

    Attributes
    ----------
    values : ndarray of shape (n_values,)
        The values in ascending order.
    counts : ndarray of shape (n_clusters + 1,)
        The number of values in the noise and in each cluster.
    """

    values: FloatArray
    _rows: IntArray

    def __init__(self, values: FloatArray, labels: IntArray, n_clusters: int) -> None:
        is_missing = np.isnan(values)
        if is_missing.any():
            rows = np.flatnonzero(~is_missing)
            self.values, order = _sort_with_indices(values[rows])
            self._rows = rows[order]
        else:
            self.values, self._rows = _sort_with_indices(values)
        # A key is the offset of a value's cluster plus the value's index in `values`.
        # Sorted keys are grouped by cluster, and one `searchsorted` serves all groups.
        n_values = len(self.values)
        is_small = (n_clusters + 2) * n_values < 2**31
        dtype: type[np.signedinteger] = np.int32 if is_small else np.int64
        self._offsets: IntArray = np.arange(n_clusters + 1, dtype=dtype) * n_values
        self._keys = np.multiply(labels.take(self._rows), n_values, dtype=dtype)
        self._keys += np.arange(n_values, dtype=dtype)
        self._keys.sort()
        self._bounds = self._keys.searchsorted(self._offsets)
        self.counts = np.diff(self._bounds, prepend=0)

    def get_quantile_rows(self, quantile: float) -> IntArray:
        """Return each cluster's row at `quantile`, rounded away from the median.

        The result for a cluster without values is arbitrary.
        """
        return self._rows[self._get_indices(quantile, round_up=quantile > 0.5)]

    def compute_medians(self) -> FloatArray:
        """Return each cluster's median, or NaN if it has no values."""
        lower = self.values[self._get_indices(0.5, round_up=False)]
        upper = self.values[self._get_indices(0.5, round_up=True)]
        return np.where(self.counts[1:] > 0, (lower + upper) / 2, np.nan)

    def compute_overall_median(self) -> float:
        n_values = len(self.values)
        return (self.values[(n_values - 1) // 2] + self.values[n_values // 2]) / 2

    def compute_mean_ranks(self) -> tuple[FloatArray, float]:
        """Return each cluster's mean centered rank, and the variance of all ranks.

        A centered rank is the fraction of the values below, minus the fraction above.
        `scipy.stats.rankdata` would sort the values again.
        """
        n_values = len(self.values)
        is_first = np.ones(n_values + 1, bool)
        np.not_equal(self.values[1:], self.values[:-1], out=is_first[1:-1])
        indices = self._keys % n_values
        # Twice the mean position of each run of equal values, counted from 0.5.
        if is_first.all():
            ranks = 2 * indices + 1
            tie_term = float(n_values)
        else:
            edges = np.flatnonzero(is_first)
            run_lengths = np.diff(edges)
            ranks = (edges[:-1] + edges[1:]).repeat(run_lengths).take(indices)
            tie_term = float(np.sum(run_lengths**2.0 * run_lengths))
        # The appended zero makes the start of a trailing empty cluster a valid index.
        ranks = np.append(ranks, ranks.dtype.type(0))
        sums = np.add.reduceat(ranks, self._bounds[:-1], dtype=np.int64)
        counts = self.counts[1:]
        means = np.where(counts > 0, sums / np.maximum(counts, 1) / n_values - 1, 0)
        return means, (1 - tie_term / n_values**3) / 3

    def count_below(
        self, limits: FloatArray, *, inclusive: bool = False
    ) -> tuple[IntArray, IntArray]:
        """Count the values below each cluster's limit, in it and in all rows."""
        total = self.values.searchsorted(limits, "right" if inclusive else "left")
        keys = (total + self._offsets[:-1]).astype(self._keys.dtype)
        return self._keys.searchsorted(keys) - self._bounds[:-1], total

    def count_between(
        self, low: FloatArray, high: FloatArray
    ) -> tuple[IntArray, IntArray]:
        """Count the values in each cluster's closed interval, in it and in all rows.

        An interval with `low > high` wraps around, as on a circle.
        """
        inside_high, total_high = self.count_below(high, inclusive=True)
        inside_low, total_low = self.count_below(low)
        wraps = low > high
        return (
            inside_high - inside_low + wraps * self.counts[1:],
            total_high - total_low + wraps * len(self.values),
        )

    def _get_indices(self, quantile: float, *, round_up: bool) -> IntArray:
        offsets = quantile * (self.counts[1:] - 1)
        offsets = (np.ceil if round_up else np.floor)(offsets).astype(np.int64)
        keys = self._keys.take(self._bounds[:-1] + offsets, mode="clip")
        return keys % len(self.values)


def _sort_with_indices(values: FloatArray) -> tuple[FloatArray, IntArray]:
    """Return `values` in ascending order, and their indices. They must not be NaN.

    NumPy sorts integers about three times as fast as it computes `argsort`, so each
    index replaces the lowest bits of an integer that is ordered like its value.
    """
    index_mask = 2 ** len(values).bit_length() - 1
    bits = np.asarray(values, np.float64).view(np.int64)
    keys = bits >> 63
    keys &= np.iinfo(np.int64).max
    keys ^= bits  # This reverses the order of the negative values.
    keys &= ~index_mask
    keys |= np.arange(len(values))
    keys.sort()
    keys &= index_mask
    ordered = values.take(keys)
    if (ordered[1:] < ordered[:-1]).any():  # Some differ only in the replaced bits.
        order = ordered.argsort(kind="stable")
        return ordered[order], keys[order]
    return ordered, keys
