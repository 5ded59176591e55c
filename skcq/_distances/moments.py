"""Weights, sums and means of groups of rows. Rows labeled -1 are skipped."""

import operator
from functools import reduce

import numpy as np
from scipy import sparse

from skcq._arrays.labels import argsort_labels
from skcq._arrays.rows import (
    CSRArrays,
    Rows,
    compress_columns,
    get_csr_arrays,
    is_very_wide,
    scale_rows,
)
from skcq._runtime.compilation import as_readonly, jit_kernel
from skcq._runtime.threads import map_threads, split_into_tasks


@jit_kernel
def _accumulate_dense_sums(
    X: np.ndarray, labels: np.ndarray, weights: np.ndarray, sums: np.ndarray
) -> None:
    for i in range(len(X)):
        if labels[i] >= 0:
            total = sums[labels[i]]
            weight = weights[i]
            row = X[i]
            for f in range(len(row)):
                total[f] += weight * row[f]


@jit_kernel
def _accumulate_sparse_sums(
    X: CSRArrays,
    order: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    column_ends: np.ndarray,
    out: CSRArrays,
) -> None:
    """Write each group's sum to a row of `out`. `order` sorts the rows by label.

    `column_ends` holds, for each column, 1 + the offset of its latest entry in `out`.
    """
    n_sums = start = position = 0
    for group in range(-1, len(out.indptr) - 1):
        while position < len(order) and labels[order[position]] == group:
            i = order[position]
            position = position + 1
            for entry in range(X.indptr[i], X.indptr[i + (group >= 0)]):
                column = X.indices[entry]
                if column_ends[column] <= start:
                    out.indices[n_sums] = column
                    out.data[n_sums] = 0.0
                    column_ends[column] = n_sums = n_sums + 1
                out.data[np.uint64(column_ends[column] - 1)] += (
                    weights[i] * X.data[entry]
                )
        out.indptr[group + 1] = start = n_sums


def compute_group_weights(
    labels: np.ndarray, n_groups: int, weights: np.ndarray
) -> np.ndarray:
    """Return the total of `weights` in each group."""
    return np.bincount(labels + 1, weights, minlength=n_groups + 1)[1:]


def _compute_dense_sums(
    X: np.ndarray, labels: np.ndarray, n_groups: int, weights: np.ndarray
) -> np.ndarray:
    def sum_block(block: slice) -> np.ndarray:
        sums = np.zeros((n_groups, X.shape[1]))
        _accumulate_dense_sums(X[block], labels[block], weights[block], sums)
        return sums

    # Each block allocates its own sums, so blocks are few and much larger than those.
    blocks = split_into_tasks(
        len(X), 8 * X.shape[1], min_size=max(16 * n_groups, len(X) // 16 + 1)
    )
    return reduce(operator.iadd, map_threads(sum_block, blocks or [slice(0)]))


def _compute_sparse_sums(
    X: sparse.csr_array, labels: np.ndarray, n_groups: int, weights: np.ndarray
) -> sparse.csr_array:
    columns, compact = compress_columns(X) if is_very_wide(X) else (None, X)
    size = min(len(X.data), n_groups * compact.shape[1])
    data = np.empty(size)
    indices = np.empty(size, np.int32)
    indptr = np.empty(n_groups + 1, np.int32)
    column_ends = np.zeros(compact.shape[1], np.int32)
    out = CSRArrays(data, indices, indptr)
    _accumulate_sparse_sums(
        get_csr_arrays(compact),
        argsort_labels(labels),
        labels,
        weights,
        column_ends,
        out,
    )
    stored = slice(indptr[-1])
    indices = indices[stored].copy() if columns is None else columns[indices[stored]]
    return sparse.csr_array(
        (data[stored].copy(), indices, indptr), (n_groups, X.shape[1])
    )


def compute_group_sums(
    X: Rows, labels: np.ndarray, n_groups: int, weights: np.ndarray
) -> Rows:
    """Return each group's weighted sum of rows, in float64; unsorted if sparse."""
    labels = as_readonly(labels)
    weights = as_readonly(weights)
    if isinstance(X, np.ndarray):
        return _compute_dense_sums(as_readonly(X), labels, n_groups, weights)
    return _compute_sparse_sums(X, labels, n_groups, weights)


def divide_sums(sums: Rows, totals: np.ndarray, *, in_place: bool = False) -> Rows:
    """Divide `sums` by `totals`, with a zero row where the total is 0."""
    divisors = np.where(totals > 0, totals, np.inf)
    if isinstance(sums, np.ndarray):
        return np.divide(sums, divisors[:, None], out=sums if in_place else None)
    means: sparse.csr_array = scale_rows(
        sums if in_place else sums.copy(), 1 / divisors
    )
    means.sort_indices()
    return means


def compute_sums_and_weights(
    X: Rows, labels: np.ndarray, n_groups: int, weights: np.ndarray
) -> tuple[Rows, np.ndarray]:
    """Return each group's weighted sum of rows, and its total weight."""
    totals = compute_group_weights(labels, n_groups, weights)
    return compute_group_sums(X, labels, n_groups, weights), totals


def compute_group_means(
    X: Rows, labels: np.ndarray, n_groups: int, weights: np.ndarray
) -> Rows:
    """Return the weighted mean of each group's rows, in float64."""
    return divide_sums(
        *compute_sums_and_weights(X, labels, n_groups, weights), in_place=True
    )


def compute_group_maxima(
    labels: np.ndarray, n_groups: int, values: np.ndarray
) -> np.ndarray:
    """Return the maximum of the nonnegative `values` in each group."""
    maxima = np.zeros(n_groups + 1)
    np.maximum.at(maxima, labels, values)
    return maxima[:-1]


def estimate_median_point(X: np.ndarray) -> np.ndarray:
    """Return the coordinate-wise median of a sample of the rows.

    As an origin, it limits cancellation in dot products and is robust to outliers.
    """
    sample = X[:: len(X) // min(64, 2**13 // X.shape[1] + 8) + 1].T.copy()
    sample.sort()
    return sample[:, sample.shape[1] // 2].astype(np.float64)
