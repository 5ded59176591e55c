"""Distances between given pairs of rows."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from skcq._arrays.labels import argsort_labels
from skcq._arrays.rows import (
    CSRArrays,
    Rows,
    as_float64,
    count_values_per_row,
    get_csr_arrays,
    get_sparse_row,
)
from skcq._distances.kernels import (
    METRIC_CODES,
    RowsWithPowerSums,
    compute_dense_distance,
    compute_power_sums,
    compute_sparse_distance,
)
from skcq._runtime.compilation import as_readonly, jit_kernel
from skcq._runtime.simd import prefetch_row
from skcq._runtime.threads import map_threads, split_into_tasks

# Maps (X, i, j) to the distances from X[i] to Y[j], with 0 where j is -1.
type PairMetric = Callable[[Rows, np.ndarray, np.ndarray], np.ndarray]

# With more columns, a table of offsets would take too much memory.
_MAX_OFFSET_COLUMNS = 2**21
# Up to this many values, conversion is faster than compiling for another dtype.
_MAX_CONVERTED_VALUES = 2**20


@jit_kernel
def _fill_dense_distances(
    X: np.ndarray,
    Y: np.ndarray,
    i: np.ndarray,
    j: np.ndarray,
    metric: int,
    out: np.ndarray,
) -> None:
    for p in range(len(out)):
        prefetch_row(X[i[min(p + 4, len(out) - 1)]])
        if j[p] >= 0:
            out[p] = compute_dense_distance(X[i[p]], Y[j[p]], 1.0, metric)


@jit_kernel
def _fill_sparse_distances(
    X: CSRArrays,
    Y: RowsWithPowerSums,
    i: np.ndarray,
    j: np.ndarray,
    metric: int,
    offsets: np.ndarray,
    out: np.ndarray,
) -> None:
    indexed_row = -1  # The row of Y that `offsets` describes.
    for p in range(len(out)):
        if j[p] < 0:
            continue
        if (
            j[p] != indexed_row
            and len(offsets)
            and p + 1 < len(out)
            and j[p + 1] == j[p]
        ):
            indexed_row = j[p]
            terms = get_sparse_row(Y.rows, j[p])[1]
            for e in range(len(terms)):
                offsets[terms[e]] = e
        valid_offsets = offsets[: len(offsets) * (j[p] == indexed_row)]
        out[p] = compute_sparse_distance(X, i[p], Y, j[p], metric, valid_offsets)


def _build_dense_metric(Y: np.ndarray, code: int) -> PairMetric:
    Y = as_float64(Y) if Y.size <= _MAX_CONVERTED_VALUES else as_readonly(Y)

    def compute_distances(X: np.ndarray, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        if X.dtype != np.float64 and len(i) * X.shape[1] <= _MAX_CONVERTED_VALUES:
            X = as_float64(X[i])
            i = np.arange(len(i))
        X, i, j = map(as_readonly, (X, i, j))
        out = np.zeros(len(i))
        tasks = split_into_tasks(len(i), X.shape[1] + 20)
        map_threads(
            lambda block: _fill_dense_distances(
                X, Y, i[block], j[block], code, out[block]
            ),
            tasks,
        )
        return out

    return compute_distances


def _build_sparse_metric(Y: sparse.csr_array, code: int) -> PairMetric:
    targets = RowsWithPowerSums(
        get_csr_arrays(Y), compute_power_sums(get_csr_arrays(Y), code)
    )
    n_offsets = Y.shape[1] * (Y.shape[1] <= _MAX_OFFSET_COLUMNS)

    def compute_distances(
        X: sparse.csr_array, i: np.ndarray, j: np.ndarray
    ) -> np.ndarray:
        rows = get_csr_arrays(X)
        order = argsort_labels(j)
        out = np.empty(len(i))

        def compute_block(block: slice) -> None:
            pairs = order[block]
            offsets = np.empty(n_offsets, np.uint32)
            distances = np.zeros(len(pairs))
            _fill_sparse_distances(
                rows, targets, i[pairs], j[pairs], code, offsets, distances
            )
            out[pairs] = distances

        map_threads(
            compute_block, split_into_tasks(len(i), 15 * count_values_per_row(X) + 100)
        )
        return out

    return compute_distances


def build_pair_metric(Y: Rows, metric: str) -> PairMetric:
    """Return a function of pairs, which is fastest if rows of Y recur often."""
    if isinstance(Y, np.ndarray):
        return _build_dense_metric(Y, METRIC_CODES[metric])
    return _build_sparse_metric(Y, METRIC_CODES[metric])


def compute_paired_distances(
    X: Rows, centers: Rows, labels: np.ndarray, metric: str
) -> np.ndarray:
    """Return the distance from X[i] to centers[labels[i]], or 0 for the label -1."""
    return build_pair_metric(centers, metric)(X, np.arange(len(labels)), labels)
