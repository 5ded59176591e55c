"""Find the discrete columns that are independent of the rest of a table.

Such a column splits every cluster into one part for each of its levels, and a
clusterer that follows near neighbors finds the parts.
"""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
from scipy.special import chdtrc
from sklearn.utils.extmath import randomized_svd

from skcq._columns.base import AmountColumn, CategoryColumn, Column, Features
from skcq._columns.sampling import sample_rows
from skcq._runtime.threads import open_thread_pool
from skcq._typing import FloatArray, IntArray

_SAMPLE_SIZE = 10_000
# With fewer rows, the test has little power. Among more columns, one is harmless.
_MIN_ROWS = 100
_MAX_COLUMNS = 100
# Numbers with up to this many values, such as flags and ratings, act as levels.
_MAX_DISCRETE_VALUES = 12
_MAX_CODE = 50
_BIN_COUNT = 5
_COMPONENT_COUNT = 4
# Cohen's small and medium effect sizes.
_SMALL_EFFECT = 0.1
_MEDIUM_EFFECT = 0.3


def find_unrelated_columns(
    columns: Mapping[int, Column], features: Mapping[int, Features], weights: FloatArray
) -> list[int]:
    """Return the independent discrete columns, if the others have structure."""
    rows = sample_rows(weights, _SAMPLE_SIZE)
    if len(rows) < _MIN_ROWS or not 1 < len(features) <= _MAX_COLUMNS:
        return []
    codes = {}
    discrete = []
    has_multivariate = False
    for j in features:
        match columns[j]:
            case CategoryColumn(codes=values):
                codes[j] = np.minimum(values[rows], _MAX_CODE)
                discrete.append(j)
            case AmountColumn(values=values):
                codes[j], is_discrete = _bin_amounts(values[rows])
                discrete += [j] * is_discrete
            case _:
                codes[j] = _bin_vectors(features[j][rows])
                has_multivariate = True
    unrelated = [
        j
        for j in discrete
        if all(
            _compute_effect_size(codes[j], codes[k]) < _SMALL_EFFECT
            for k in codes
            if k != j
        )
    ]
    pairs = combinations(codes.values(), 2)
    if unrelated and (
        has_multivariate
        or any(_compute_effect_size(*pair) > _MEDIUM_EFFECT for pair in pairs)
    ):
        return unrelated
    return []


def _bin_amounts(values: FloatArray) -> tuple[IntArray, bool]:
    """Return bin indices, with -1 for NaN, and whether the values are discrete."""
    is_missing = np.isnan(values)
    edges = np.unique(values[~is_missing])
    is_discrete = len(edges) <= _MAX_DISCRETE_VALUES
    if not is_discrete:
        edges = np.quantile(values[~is_missing], np.arange(1, _BIN_COUNT) / _BIN_COUNT)
    return np.where(is_missing, -1, np.searchsorted(edges, values)), is_discrete


def _bin_vectors(vectors: FloatArray) -> IntArray:
    """Return each row's nearest signed principal axis, with -1 for NaN rows."""
    is_present = ~np.isnan(vectors).any(axis=1)
    codes = np.full(len(vectors), -1)
    if is_present.any():
        centered = vectors[is_present] - vectors[is_present].mean(axis=0)
        with open_thread_pool():  # On one thread, BLAS always rounds the same way.
            left, values, _ = randomized_svd(centered, _COMPONENT_COUNT, random_state=0)
        codes[is_present] = np.hstack([left * values, -left * values]).argmax(axis=1)
    return codes


def _compute_effect_size(first: IntArray, second: IntArray) -> float:
    """Return Cohen's w between two columns of codes, or 0 if it is not significant."""
    height = first.max() + 2
    width = second.max() + 2
    counts = np.bincount((first + 1) * width + second + 1, minlength=height * width)
    table = counts.reshape(height, width)[1:, 1:]
    table = table[np.ix_(table.any(axis=1), table.any(axis=0))]
    if min(table.shape) < 2:
        return 0.0
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    statistic = np.sum((table - expected) ** 2 / expected)
    degrees_of_freedom = (table.shape[0] - 1) * (table.shape[1] - 1)
    if chdtrc(degrees_of_freedom, statistic) > 1e-4:
        return 0.0
    return float(np.sqrt((statistic - degrees_of_freedom) / table.sum()))
