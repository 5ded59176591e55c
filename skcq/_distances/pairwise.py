"""Blocks of float64 distances between two sets of rows."""

import math
from collections.abc import Callable
from functools import cache, partial

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances
from sklearn.metrics.pairwise import PAIRWISE_BOOLEAN_FUNCTIONS

from skcq._arrays.rows import (
    CSRArrays,
    Rows,
    as_float64,
    compute_scale_factor,
    compute_squared_norms,
    convert_format,
    count_values_per_row,
    get_csr_arrays,
    get_sparse_row,
    normalize_rows,
    sort_sparse_indices,
    take_rows,
)
from skcq._distances.kernels import (
    CANCELLATION,
    COSINE,
    INNER,
    METRIC_CODES,
    TIE_TOLERANCE,
    compute_cosine_distance,
    compute_dense_distance,
    compute_jaccard_distance,
    compute_power_sums,
)
from skcq._distances.metrics import get_metric_properties, is_external_metric
from skcq._distances.moments import estimate_median_point
from skcq._distances.paired import build_pair_metric
from skcq._distances.postings import (
    Postings,
    accumulate_products,
    build_postings,
    build_term_table,
    is_table_efficient,
)
from skcq._runtime import tuning
from skcq._runtime.compilation import inline_jit, jit_kernel
from skcq._runtime.simd import (
    LANES,
    allocate_aligned,
    broadcast_scalar,
    load_vector,
    round_up_to_lanes,
    store_vector,
    vector_sqrt,
)
from skcq._runtime.threads import map_threads, split_distance_blocks
from skcq._typing import Metric


@inline_jit
def _compute_squared_distances(
    x: np.ndarray, columns: np.ndarray, first: int
) -> np.ndarray:
    squares = broadcast_scalar(0.0)
    for f in range(len(x)):
        # In this operand order, the load and the subtraction are one instruction.
        differences = x[f] - load_vector(columns[f], first)
        squares = squares + differences * differences
    return squares


@jit_kernel
def _fill_by_columns(
    X: np.ndarray, columns: np.ndarray, first: int, buffer: np.ndarray, out: np.ndarray
) -> None:
    """Write Euclidean distances to the targets from index `first` on.

    `columns` is the transpose of the targets, padded to a multiple of `LANES`.
    """
    for start in range(0, out.shape[1], 256):
        for i in range(len(X)):
            x = X[i]
            segment = out[i, start : start + 256]
            offset = 0
            distances = vector_sqrt(
                _compute_squared_distances(x, columns, first + start)
            )
            while offset + LANES < len(segment):
                # Overlap the latency of the square root with the next squares.
                squares = _compute_squared_distances(
                    x, columns, first + start + offset + LANES
                )
                store_vector(segment, offset, distances)
                distances = vector_sqrt(squares)
                offset = offset + LANES
            store_vector(
                segment[offset:] if offset + LANES == len(segment) else buffer,
                0,
                distances,
            )
            for lane in range(len(segment) % LANES):
                segment[offset + lane] = buffer[lane]


@jit_kernel
def _fill_by_pairs(X: np.ndarray, Y: np.ndarray, metric: int, out: np.ndarray) -> None:
    for start in range(0, len(Y), 32):
        for i in range(len(X)):
            for j in range(start, min(start + 32, len(Y))):
                out[i, j] = compute_dense_distance(X[i], Y[j], 1.0, metric)


@jit_kernel
def _expand_products(
    matrix: np.ndarray,
    x_totals: np.ndarray,
    y_totals: np.ndarray,
    take_root: bool,
    has_cancellation: np.ndarray,
) -> None:
    """Convert dot products to distances in place; write -1 after cancellation."""
    for i in range(len(matrix)):
        row = matrix[i]
        x_total = x_totals[i]
        n_inexact = 0
        for j in range(len(row)):
            value = x_total + y_totals[j] - 2.0 * row[j]
            is_inexact = value < CANCELLATION * (x_total + y_totals[j])
            n_inexact += is_inexact
            row[j] = -1.0 if is_inexact else math.sqrt(value) if take_root else value
        has_cancellation[i] = n_inexact > 0


@jit_kernel
def _convert_products_to_cosine(matrix: np.ndarray) -> None:
    for i in range(len(matrix)):
        row = matrix[i]
        for j in range(len(row)):
            row[j] = compute_cosine_distance(row[j])


@jit_kernel
def _convert_products_to_jaccard(
    matrix: np.ndarray, x_sizes: np.ndarray, y_sizes: np.ndarray
) -> None:
    for i in range(len(matrix)):
        row = matrix[i]
        for j in range(len(row)):
            row[j] = compute_jaccard_distance(row[j], x_sizes[i] + y_sizes[j])


@jit_kernel
def _fill_sparse_products(
    X: CSRArrays,
    normalize: bool,
    postings: Postings,
    manhattan: bool,
    products: np.ndarray,
    out: np.ndarray,
) -> None:
    for i in range(len(out)):
        values, terms = get_sparse_row(X, i)
        row = out[i]
        accumulate_products(values, terms, postings, manhattan, products)
        factor = compute_scale_factor(values, 1.0, normalize)
        for j in range(len(row)):
            row[j] = products[j] * factor
            products[j] = 0.0


def _convert_products_to_distances(
    matrix: np.ndarray,
    totals: tuple[np.ndarray, np.ndarray],
    metric: str,
    compute_exact: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> None:
    """Convert `matrix` in place; `compute_exact(i, j)` replaces inexact entries."""
    has_cancellation = np.empty(len(matrix), bool)
    _expand_products(matrix, *totals, metric == "euclidean", has_cancellation)
    if len(rows := np.flatnonzero(has_cancellation)):
        i, j = np.divmod(
            np.flatnonzero(take_rows(matrix, has_cancellation) < 0), matrix.shape[1]
        )
        matrix[rows[i], j] = compute_exact(rows[i], j)


# Writes the distances from rows to a slice of the targets into an output block.
type _FillFunction = Callable[[Rows, slice, np.ndarray], object]


def _build_dense_fill(targets: np.ndarray, metric: str) -> _FillFunction:
    if metric in ("cosine", "inner"):
        convert = normalize_rows if metric == "cosine" else as_float64
        Y = convert(targets)
        return lambda X, columns, out: _convert_products_to_cosine(
            np.matmul(convert(X), Y[columns].T, out=out)
        )
    if metric != "euclidean":
        Y = as_float64(targets)
        code = METRIC_CODES[metric]
        return lambda X, columns, out: _fill_by_pairs(
            as_float64(X), Y[columns], code, out
        )
    is_small = (
        round_up_to_lanes(len(targets)) * targets.shape[1]
        <= tuning.MAX_VALUES_BY_DIFFERENCES
    )
    if is_small or targets.shape[1] <= tuning.MAX_NARROW_FEATURES:
        Y = allocate_aligned(
            (targets.shape[1], round_up_to_lanes(len(targets)) + LANES), 0, np.float64
        )
        Y[:, : len(targets)] = targets.T
        return lambda X, columns, out: _fill_by_columns(
            as_float64(X), Y, columns.start, np.empty(LANES), out
        )

    origin = estimate_median_point(targets)
    # Dot products cancel far from the origin, so such data is centered first.
    sample_squares = np.sort(compute_squared_norms(targets[:: len(targets) // 32 + 1]))
    is_far = 2 * origin @ origin > sample_squares[len(sample_squares) // 2]
    Y = targets - origin if is_far else as_float64(targets)
    squares = compute_squared_norms(Y)
    pairs = cache(partial(build_pair_metric, targets, metric))

    def fill(X: np.ndarray, columns: slice, out: np.ndarray) -> None:
        # BLAS computes only half of an array's product with itself.
        centered = Y if X is targets else X - origin if is_far else as_float64(X)
        np.matmul(centered, Y[columns].T, out=out)
        totals = compute_squared_norms(centered), squares[columns]
        _convert_products_to_distances(
            out, totals, metric, lambda i, j: pairs()(X, i, j + columns.start)
        )

    return fill


def _build_sparse_fill(targets: sparse.csr_array, metric: str) -> _FillFunction:
    manhattan = metric == "manhattan"
    Y = normalize_rows(targets) if metric == "cosine" else targets
    code = METRIC_CODES[metric]
    arrays = get_csr_arrays(Y)
    use_table = not manhattan and is_table_efficient(Y.shape[0], Y.shape[1], Y.size)
    postings = (build_term_table if use_table else build_postings)(arrays, Y.shape[1])
    if code not in (COSINE, INNER):
        y_totals = compute_power_sums(arrays, code).sum(axis=1)
        pairs = build_pair_metric(Y, metric)

    def fill(X: sparse.csr_array, columns: slice, out: np.ndarray) -> None:
        scratch = np.zeros(Y.shape[0] + LANES)
        _fill_sparse_products(
            get_csr_arrays(X), code == COSINE, postings, manhattan, scratch, out
        )
        if code in (COSINE, INNER):
            _convert_products_to_cosine(out)
        elif metric == "jaccard":
            _convert_products_to_jaccard(out, compute_squared_norms(X), y_totals)
        else:
            totals = compute_power_sums(get_csr_arrays(X), code).sum(axis=1), y_totals
            _convert_products_to_distances(out, totals, metric, partial(pairs, X))

    return fill


def _build_external_fill(targets: Rows, metric: Metric) -> _FillFunction:
    name, arguments = metric if isinstance(metric, tuple) else (metric, {})
    dtype = bool if name in PAIRWISE_BOOLEAN_FUNCTIONS else np.float64
    Y = targets.astype(dtype, copy=False)
    # SciPy's loop over a callable is faster, but does not accept sparse rows.
    compute = cdist if callable(name) and not sparse.issparse(Y) else pairwise_distances

    def fill(X: Rows, columns: slice, out: np.ndarray) -> None:
        out[:] = compute(X.astype(dtype), Y[columns], name, **arguments)
        if not (out.min() >= -TIE_TOLERANCE and out.max() < np.inf):
            raise ValueError(
                f"metric={name!r} gave a distance that is NaN, infinite or negative. "
                "Drop the rows for which it is undefined, such as all-zero rows."
            )

    return fill


def _build_fill(targets: Rows, metric: Metric) -> _FillFunction:
    properties = get_metric_properties(metric)
    if metric == "precomputed":
        return lambda X, columns, out: np.maximum(X[:, targets[columns]], 0, out=out)
    if is_external_metric(metric):
        return _build_external_fill(targets, metric)
    if properties.base == metric:
        dense = isinstance(targets, np.ndarray)
        return (_build_dense_fill if dense else _build_sparse_fill)(
            targets, properties.base
        )
    fill_base = _build_fill(properties.map_rows(targets), properties.base)

    def fill(X: Rows, columns: slice, out: np.ndarray) -> None:
        fill_base(properties.map_rows(X), columns, out)
        out[:] = properties.from_base(out)

    return fill


def compute_distance_matrix(X: Rows, rows: np.ndarray, metric: Metric) -> np.ndarray:
    """Return the distance matrix of the given `rows` of X."""
    sample = sort_sparse_indices(X[rows])
    matrix = PairwiseDistances(rows if metric == "precomputed" else sample, metric)(
        sample
    )
    np.fill_diagonal(matrix, 0)
    return matrix


def build_sample_distances(X: Rows, metric: Metric) -> PairwiseDistances:
    """Return the distances to all rows of X."""
    return PairwiseDistances(
        np.arange(len(X)) if metric == "precomputed" else X, metric
    )


class PairwiseDistances:
    """Distances from any rows to fixed `targets`, accurate to about 13 digits.

    Under "precomputed", `targets` holds column indices into the rows.
    """

    def __init__(self, targets: Rows, metric: Metric) -> None:
        self._is_dense = isinstance(targets, np.ndarray)
        self._n_targets = targets.shape[0]
        self._fill = _build_fill(targets, metric)
        uses_blas = metric in ("euclidean", "cosine", "inner")
        self._row_cost = self._n_targets * (
            4 + count_values_per_row(targets) / (8 if uses_blas else 2)
        )

    def __call__(
        self, X: Rows, columns: slice = slice(0, None), out: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the distances from X to the targets; `columns` selects dense ones."""
        if out is None:
            out = np.empty((X.shape[0], len(range(self._n_targets)[columns])))
        self._fill(convert_format(X, dense=self._is_dense), columns, out)
        return out

    def reduce_blocks(
        self, X: Rows, reduce: Callable[[slice, np.ndarray], None]
    ) -> None:
        """Call `reduce(block, distances)` in parallel for blocks of the rows of X."""
        map_threads(
            lambda block: reduce(block, self(take_rows(X, block))), self.split_rows(X)
        )

    def fill(self, X: Rows, out: np.ndarray) -> np.ndarray:
        """Write all distances from X to `out`, in parallel."""
        map_threads(
            lambda block: self(take_rows(X, block), out=out[block]), self.split_rows(X)
        )
        return out

    def split_rows(self, X: Rows) -> list[slice]:
        """Return the slices of X to process as one block each."""
        width = max(self._n_targets, int(count_values_per_row(X)))
        return split_distance_blocks(
            X.shape[0], width, self._row_cost + 8 * count_values_per_row(X)
        )
