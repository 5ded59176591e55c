"""The distance between two rows, and the tolerance within which distances tie."""

import math
from typing import NamedTuple

import numpy as np

from skcq._arrays.rows import CSRArrays, compute_squared_norm, get_sparse_row
from skcq._runtime.compilation import inline_jit, inline_reduction, jit_kernel
from skcq._runtime.simd import fast_max

EUCLIDEAN, COSINE, MANHATTAN, CHEBYSHEV, INNER, SPHERE, JACCARD = range(7)
# "inner" is 1 - x . y, the mean cosine distance between two sets of unit rows whose
# means are x and y. "sphere" is the cosine distance, computed from differences so that
# it stays accurate for locations that are a meter apart.
METRIC_CODES = {
    "euclidean": EUCLIDEAN,
    "cosine": COSINE,
    "manhattan": MANHATTAN,
    "chebyshev": CHEBYSHEV,
    "inner": INNER,
    "sphere": SPHERE,
    "jaccard": JACCARD,
}

# Distances within this tolerance tie. It is absolute under cosine, and else relative.
# A float64 sum of n terms has an error of about sqrt(n) / 2**53, which is far smaller.
TIE_TOLERANCE = 1e-12

# |x|^2 + |y|^2 - 2 x . y has an error of about 1e-15 (|x|^2 + |y|^2). Below this
# fraction of that sum, cancellation is too large and differences are used instead.
CANCELLATION = 2.0**-7


@inline_jit
def get_tie_tolerance(distance: float, cosine: bool) -> float:
    return TIE_TOLERANCE if cosine else TIE_TOLERANCE * distance


@inline_jit
def get_strict_bound(threshold: float, cosine: bool) -> float:
    """Return the smallest distance that ties with `threshold`."""
    return threshold - TIE_TOLERANCE if cosine else threshold * (1.0 - TIE_TOLERANCE)


@inline_jit
def compute_cosine_distance(similarity: float) -> float:
    distance = 1.0 - similarity
    return 0.0 if distance < TIE_TOLERANCE else min(distance, 2.0)


@inline_jit
def compute_jaccard_distance(n_shared: float, total_size: float) -> float:
    """Return the Jaccard distance of two sets whose sizes sum to `total_size`."""
    return (total_size - 2 * n_shared) / max(total_size - n_shared, 1.0)


@inline_reduction
def accumulate_differences(
    x: np.ndarray, y: np.ndarray, weight: float, metric: int
) -> float:
    """Return the distance from weight * x to y, squared if Euclidean."""
    total = 0.0
    if metric == EUCLIDEAN:
        for f in range(len(x)):
            difference = weight * x[f] - y[f]
            total += difference * difference
    elif metric == MANHATTAN:
        for f in range(len(x)):
            total += abs(weight * x[f] - y[f])
    else:
        for f in range(len(x)):
            total = fast_max(total, abs(weight * x[f] - y[f]))
    return total


@inline_reduction
def _compute_dot_products(x: np.ndarray, y: np.ndarray) -> tuple[float, float, float]:
    product = x_square = y_square = 0.0
    for f in range(len(x)):
        a = np.float64(x[f])
        b = np.float64(y[f])
        product = product + a * b
        x_square = x_square + a * a
        y_square = y_square + b * b
    return product, x_square, y_square


@inline_jit
def compute_dense_distance(
    x: np.ndarray, y: np.ndarray, weight: float, metric: int
) -> float:
    """Return the distance from x to y / weight.

    Multiplying x instead of dividing y keeps the arithmetic exact on integers.
    """
    if metric == COSINE:
        product, x_square, y_square = _compute_dot_products(x, y)
        norm_product = math.sqrt(x_square) * math.sqrt(y_square)
        return (
            compute_cosine_distance(product / norm_product) if norm_product > 0 else 1.0
        )
    weight = math.sqrt(compute_squared_norm(y)) if metric == SPHERE else weight
    total = accumulate_differences(
        x, y, weight, EUCLIDEAN if metric == SPHERE else metric
    )
    if metric == SPHERE:  # x has unit norm.
        return total / (2 * weight**2)
    return (math.sqrt(total) if metric == EUCLIDEAN else total) / weight


@inline_jit
def add_exactly(high: float, low: float, term: float) -> tuple[float, float]:
    """Add `term` to the double-double number high + low (Knuth's TwoSum)."""
    total = high + term
    rounded_term = total - high
    return total, low + ((high - (total - rounded_term)) + (term - rounded_term))


@inline_jit
def bisect_keys(keys: np.ndarray, start: int, stop: int, key: int) -> int:
    """Return the left insertion point of `key` in the sorted keys[start:stop]."""
    while start < stop:
        middle = (start + stop) >> 1
        is_below = keys[np.uint64(middle)] < key
        start = middle + 1 if is_below else start
        stop = stop if is_below else middle
    return start


@inline_jit
def compute_power(value: float, metric: int) -> float:
    """Return |value| under Manhattan, and otherwise its square."""
    return abs(value) if metric == MANHATTAN else value * value


@inline_jit
def compute_power_sum(values: np.ndarray, metric: int) -> tuple[float, float]:
    """Return the sum of `compute_power` over `values`, as a double-double number."""
    high = low = 0.0
    for value in values:
        high, low = add_exactly(high, low, compute_power(value, metric))
    return high, low


@jit_kernel
def _fill_power_sums(X: CSRArrays, metric: int, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i, 0], out[i, 1] = compute_power_sum(get_sparse_row(X, i)[0], metric)


def compute_power_sums(X: CSRArrays, metric: int) -> np.ndarray:
    """Return `compute_power_sum` for each row, with shape (n_rows, 2)."""
    totals = np.empty((len(X.indptr) - 1, 2))
    _fill_power_sums(X, metric, totals)
    return totals


class RowsWithPowerSums(NamedTuple):
    """Sparse rows with sorted indices, and the result of `compute_power_sums`."""

    rows: CSRArrays
    totals: np.ndarray


@inline_jit
def compute_sparse_distance(
    X: CSRArrays, i: int, Y: RowsWithPowerSums, j: int, metric: int, offsets: np.ndarray
) -> float:
    """Return the distance from X[i] to Y[j], in time proportional to nnz(X[i]).

    The contribution of the other columns of Y[j] is its total minus that of the shared
    columns; `add_exactly` avoids cancellation. `offsets` maps each column of Y[j] to
    its offset in the row, and is arbitrary elsewhere. If empty, binary search is used.
    """
    x_values, x_terms = get_sparse_row(X, i)
    y_values, y_terms = get_sparse_row(Y.rows, j)
    high = Y.totals[j, 0]
    low = Y.totals[j, 1]
    total = product = 0.0
    for e in range(len(x_values)):
        term = x_terms[e]
        y = 0.0
        offset = (
            offsets[term]
            if len(offsets)
            else bisect_keys(y_terms, 0, len(y_values), term)
        )
        if len(y_values):
            clipped = np.uint64(min(offset, len(y_values) - 1))
            y = y_values[clipped] * (y_terms[clipped] == term)
        product += x_values[e] * y
        if metric in (EUCLIDEAN, MANHATTAN):
            total += compute_power(x_values[e] - y, metric)
            high, low = add_exactly(high, low, -compute_power(y, metric))
    if metric == JACCARD:
        return compute_jaccard_distance(product, len(x_values) + len(y_values))
    if metric == COSINE:
        norm_product = math.sqrt(compute_squared_norm(x_values)) * math.sqrt(
            Y.totals[j, 0]
        )
        return (
            compute_cosine_distance(product / norm_product) if norm_product > 0 else 1.0
        )
    total += max(high + low, 0.0)
    return total if metric == MANHATTAN else math.sqrt(total)
