"""Evidence of cluster structure in single columns and in pairs of columns."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

# A column with at most this many distinct values is discrete.
_MAX_LEVELS = 12
# Uniform samples exceed this valley depth in about 1 of 1,000 columns.
_CRITICAL_DEPTH = 5.0
# Beyond this many columns, correlations are computed with an evenly spaced subset.
_MAX_PARTNERS = 256


class ColumnStatistics(NamedTuple):
    """One value per column of X."""

    is_discrete: np.ndarray
    # The depth of the deepest valley in the log density, in standard errors.
    valley_depths: np.ndarray
    # The width of the range that the values occupy, without the gaps between modes.
    widths: np.ndarray
    # The largest rank correlation with another variable, over its critical value.
    dependences: np.ndarray

    @property
    def is_multimodal(self) -> np.ndarray:
        return (self.valley_depths > _CRITICAL_DEPTH) & ~self.is_discrete

    @property
    def is_dependent(self) -> np.ndarray:
        return self.dependences > 1


def _spread_ties(sorted_values: np.ndarray) -> np.ndarray:
    """Spread equal values evenly over the rounding interval around them."""
    values, starts, counts = np.unique(
        sorted_values, return_index=True, return_counts=True
    )
    if len(values) in (1, len(sorted_values)):
        return sorted_values
    spacings = np.pad(np.diff(values), 1, mode="edge")
    steps = np.minimum(spacings[:-1], spacings[1:])
    ranks = np.arange(len(sorted_values)) - starts.repeat(counts)
    return sorted_values + steps.repeat(counts) * (
        (ranks + 0.5) / counts.repeat(counts) - 0.5
    )


def _measure_valleys(quantiles: np.ndarray, window: int) -> np.ndarray:
    # The span of `window` consecutive values is proportional to 1 / density.
    spacings = np.log(quantiles[:, window:] - quantiles[:, :-window] + 1e-300)
    left_peaks = np.minimum.accumulate(spacings, axis=1)
    right_peaks = np.minimum.accumulate(spacings[:, ::-1], axis=1)[:, ::-1]
    depths = (spacings - np.maximum(left_peaks, right_peaks)).max(axis=1)
    return depths * math.sqrt(window / 2)


def _measure_dependence(X: np.ndarray, variables: np.ndarray) -> np.ndarray:
    ranks = rankdata(X, axis=0) - (len(X) + 1) / 2
    ranks /= np.maximum(np.linalg.norm(ranks, axis=0), 1e-30)
    partners = slice(None, None, -(-X.shape[1] // _MAX_PARTNERS))
    correlations = np.abs(ranks.T @ ranks[:, partners])
    correlations[variables[:, None] == variables[partners]] = 0
    critical_value = math.sqrt(2 * math.log(500 * X.shape[1] ** 2) / len(X))
    return correlations.max(axis=1) / critical_value


def compute_column_statistics(X: np.ndarray, variables: np.ndarray) -> ColumnStatistics:
    """Measure the columns of X, which has at least 2 rows.

    `variables` gives the input variable that each column encodes. Columns of one
    variable, such as the indicators of a category, do not count as dependent.
    """
    sorted_columns = np.sort(X.T.astype(np.float64))
    n_levels = np.count_nonzero(np.diff(sorted_columns), axis=1) + 1
    quantiles = np.array([_spread_ties(column) for column in sorted_columns])
    window = min(max(math.isqrt(len(X)), 4), len(X) - 1)
    spacings = quantiles[:, window:] - quantiles[:, :-window]
    return ColumnStatistics(
        is_discrete=n_levels <= min(_MAX_LEVELS, max(len(X) // 4, 2)),
        valley_depths=_measure_valleys(quantiles, window),
        widths=np.median(spacings, axis=1) * len(X) / window,
        dependences=_measure_dependence(X, variables),
    )


def group_discrete_columns(
    statistics: ColumnStatistics, variables: np.ndarray
) -> Sequence[np.ndarray]:
    """Return the column indices of each discrete variable."""
    return [
        np.flatnonzero((variables == variable) & statistics.is_discrete)
        for variable in np.unique(variables[statistics.is_discrete])
    ]
