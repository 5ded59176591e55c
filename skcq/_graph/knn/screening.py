"""Low-precision distance blocks, which select the candidates of a neighbor search.

Each `Targets` class packs one inverted list, and computes float32 blocks of squared
Euclidean or Jaccard distances to it. Coordinates are residuals from the list's center,
so that their precision follows the local scale of the data.
"""

import math
import mmap
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from skcq._arrays.rows import (
    CSRArrays,
    Rows,
    as_float64,
    compute_inverse_norms,
    convert_format,
    get_csr_arrays,
    get_sparse_row,
    normalize_rows,
)
from skcq._distances.moments import estimate_median_point
from skcq._graph.knn.residuals import (
    MAX_CODE,
    Codes,
    Residuals,
    gather_residuals,
    quantize_residuals,
)
from skcq._runtime import tuning
from skcq._runtime.compilation import (
    as_readonly,
    inline_jit,
    jit_kernel,
)
from skcq._runtime.simd import (
    LANES,
    add_byte_products,
    add_common_bits,
    broadcast_scalar,
    convert_to_float32,
    fast_max,
    finish_byte_products,
    load_vector,
    prefetch_row,
    store_vector,
)

# Targets are padded to panels of two vectors. The padding is at `PADDING_DISTANCE`.
PANEL_SIZE = 2 * LANES
PADDING_DISTANCE = 2e38
# The int8 kernel processes this many queries at a time.
_QUERY_GROUP_SIZE = 6
# The codes of targets are stored with this offset, as unsigned integers.
_CODE_OFFSET = MAX_CODE + 1
# Codes rank neighbors reliably beyond this many quantization steps.
_MIN_RESOLVED_STEPS = 48
# With more features, the bound on the norm of codes leaves too few levels for each.
_MAX_QUANTIZED_FEATURES = 2**13
# A list uses the shared origin if that enlarges its steps by at most this factor.
_MAX_STEP_RATIO = 2


def is_quantizable(n_features: int) -> bool:
    """Return whether `QuantizedTargets` suits rows with `n_features`."""
    return tuning.MIN_QUANTIZED_FEATURES <= n_features <= _MAX_QUANTIZED_FEATURES


def convert_to_centers(X: Rows, metric: str) -> np.ndarray:
    """Return the rows as dense float64 points, normalized under cosine."""
    X = as_float64(convert_format(X, dense=True))
    return normalize_rows(X) if metric == "cosine" else X


def estimate_scale(sample: np.ndarray) -> float:
    """Return a unit in which typical residuals lie far from the limits of float32."""
    residuals = sample - estimate_median_point(sample)
    return float(np.median(np.abs(residuals).max(axis=1))) or 1.0


@jit_kernel
def _pack_bits(X: CSRArrays, out: np.ndarray) -> None:
    for i in range(len(out)):
        for column in get_sparse_row(X, i)[1]:
            out[i, column >> 3] |= 1 << (column & 7)


class Points:
    """X[row_indices] in units of `scale`, normalized under cosine, without a copy.

    Queries and targets with the same `origin` can share codes that are relative to it.
    """

    def __init__(
        self,
        X: Rows,
        metric: str,
        scale: float,
        row_indices: np.ndarray | None = None,
        origin: np.ndarray | None = None,
    ) -> None:
        self.scale = scale
        self.origin = origin
        self._X = as_readonly(X) if isinstance(X, np.ndarray) else X
        self._row_indices = (
            np.arange(X.shape[0]) if row_indices is None else row_indices
        )
        is_cosine = metric == "cosine"
        factors = compute_inverse_norms(X) if is_cosine else np.ones(X.shape[0])
        self._factors = factors[self._row_indices] / scale

    def __len__(self) -> int:
        return len(self._row_indices)

    def select_points(self, indices: np.ndarray | slice) -> Self:
        """Return the points at `indices`, without the cached encodings."""
        subset = object.__new__(type(self))
        subset.scale = self.scale
        subset.origin = self.origin
        subset._X = self._X
        subset._row_indices = self._row_indices[indices]
        subset._factors = self._factors[indices]
        return subset

    def get_residuals(self, indices: np.ndarray, center: np.ndarray) -> Residuals:
        """Return the operands of the residuals of `indices` from `center`."""
        X = self._X
        rows = self._row_indices[indices]
        if not isinstance(X, np.ndarray):
            X = as_readonly(X[rows].toarray())
            rows = np.arange(len(rows))
        return Residuals(X, rows, self._factors[indices], center / self.scale)

    def gather_residuals(self, indices: np.ndarray, center: np.ndarray) -> np.ndarray:
        """Return float32 rows [r, |r|^2, 1] for the residuals r from `center`."""
        out = np.empty((len(indices), len(center) + 2), np.float32)
        gather_residuals(self.get_residuals(indices, center), out)
        return out

    @cached_property
    def shared_codes(self) -> Codes:
        """The codes of the residuals of all points from `origin`."""
        assert self.origin is not None
        return quantize_residuals(self.get_residuals(np.arange(len(self)), self.origin))

    @cached_property
    def bitsets(self) -> tuple[np.ndarray, np.ndarray]:
        """The sparsity pattern of each row as int32 words, and its number of bits."""
        arrays = get_csr_arrays(self._X[self._row_indices])
        words = np.zeros((len(self), -(-self._X.shape[1] // 32)), np.int32)
        _pack_bits(arrays, words.view(np.uint8))
        return words, np.diff(arrays.indptr).astype(np.float32)


class Targets(Protocol):
    """The rows `indices` of `points`, packed for distance computations."""

    # Smaller distances than this are not ranked reliably.
    min_resolved_distance: float

    def __init__(self, points: Points, indices: np.ndarray, center: np.ndarray): ...

    def compute_distances(self, queries: Points, indices: np.ndarray) -> np.ndarray:
        """Return one row per index, padded to a multiple of `PANEL_SIZE` columns."""


def _pad_rows(array: np.ndarray, fill: float = 0) -> np.ndarray:
    padded_length = len(array) + -len(array) % PANEL_SIZE
    padded = np.full((padded_length, *array.shape[1:]), fill, array.dtype)
    padded[: len(array)] = array
    return padded


def _pack_panels(words: np.ndarray, size: int) -> np.ndarray:
    """Transpose int32 rows into shape (n_panels, n_words, size)."""
    panels = _pad_rows(words).reshape(-1, size, words.shape[1]).swapaxes(1, 2)
    # Unlike the heap, a memory map returns the pages of all lists when they are freed.
    memory = mmap.mmap(-1, panels.nbytes, access=mmap.ACCESS_COPY)
    aligned = np.ndarray(panels.shape, np.int32, memory)
    aligned[:] = panels
    return aligned


class FloatTargets:
    """float32 residuals, augmented so that one matrix product gives the distances."""

    kernel = gather_residuals
    min_resolved_distance = -np.inf

    def __init__(self, points: Points, indices: np.ndarray, center: np.ndarray) -> None:
        residuals = points.gather_residuals(indices, center)
        self._center = center
        self._columns = -2 * _pad_rows(residuals).T
        self._columns[-2] = 1
        self._columns[-1] = _pad_rows(residuals[:, -2], PADDING_DISTANCE)
        self._max_norm = math.sqrt(residuals[:, -2].max())

    def compute_error_bounds(self, queries: Points, indices: np.ndarray) -> np.ndarray:
        """Bound each query's rounding error in `compute_distances`."""
        squared_norms = queries.gather_residuals(indices, self._center)[:, -2]
        relative_error = (len(self._center) + 8) * 2.0**-23
        norms = np.sqrt(squared_norms, dtype=np.float64)
        return relative_error * (norms + self._max_norm) ** 2

    def compute_distances(self, queries: Points, indices: np.ndarray) -> np.ndarray:
        return queries.gather_residuals(indices, self._center) @ self._columns


@inline_jit
def _store_distances(
    sums: np.ndarray,
    queries: Codes,
    i: int,
    targets: Codes,
    start: int,
    out: np.ndarray,
) -> None:
    """Convert the dot products of query `i` with one panel to squared distances."""
    products = finish_byte_products(sums, np.int32(-_CODE_OFFSET * queries.sums[i]))
    norms = load_vector(targets.squared_norms, start) + queries.squared_norms[i]
    steps = load_vector(targets.steps, start) * (np.float32(-2) * queries.steps[i])
    store_vector(out, start, convert_to_float32(products) * steps + norms)


@jit_kernel
def _fill_quantized_distances(
    queries: Codes, indices: np.ndarray, targets: Codes, out: np.ndarray
) -> None:
    """Multiply groups of 6 queries by panels of 16 targets, in 12 AVX2 registers."""
    words = queries.words
    for first in range(0, len(out), _QUERY_GROUP_SIZE):
        group = indices[first:]
        for i in group[_QUERY_GROUP_SIZE : 2 * _QUERY_GROUP_SIZE]:
            prefetch_row(words[i])
        for start in range(0, out.shape[1], LANES):
            panel = targets.words[start // LANES]
            sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = broadcast_scalar(np.int32(0))
            for w in range(len(panel)):
                vector = load_vector(panel, w * LANES)
                sum0 = add_byte_products(sum0, vector, words[group[0], w])
                sum1 = add_byte_products(sum1, vector, words[group[1], w])
                sum2 = add_byte_products(sum2, vector, words[group[2], w])
                sum3 = add_byte_products(sum3, vector, words[group[3], w])
                sum4 = add_byte_products(sum4, vector, words[group[4], w])
                sum5 = add_byte_products(sum5, vector, words[group[5], w])
            _store_distances(sum0, queries, group[0], targets, start, out[first])
            _store_distances(sum1, queries, group[1], targets, start, out[first + 1])
            _store_distances(sum2, queries, group[2], targets, start, out[first + 2])
            _store_distances(sum3, queries, group[3], targets, start, out[first + 3])
            _store_distances(sum4, queries, group[4], targets, start, out[first + 4])
            _store_distances(sum5, queries, group[5], targets, start, out[first + 5])


def _is_near_origin(
    points: Points, indices: np.ndarray, center: np.ndarray, origin: np.ndarray
) -> bool:
    """Return whether most points are almost as near `origin` as their `center`."""
    sample = indices[:: len(indices) // 16 + 1]
    shared, local = (
        points.gather_residuals(sample, point)[:, -2] for point in (origin, center)
    )
    return bool(np.mean(shared <= _MAX_STEP_RATIO**2 * local) > 0.5)


class QuantizedTargets:
    """int8 residuals with one step size per row, whose dot products fit int16.

    If the shared origin serves as the center, a query is encoded once for all lists.
    """

    def __init__(self, points: Points, indices: np.ndarray, center: np.ndarray) -> None:
        origin = points.origin
        if origin is not None and _is_near_origin(points, indices, center, origin):
            center = origin
        self._center = center
        codes = quantize_residuals(points.get_residuals(indices, center), PANEL_SIZE)
        codes.squared_norms[len(indices) :] = PADDING_DISTANCE
        codes.words.view(np.int8)[:] += _CODE_OFFSET
        self._codes = codes._replace(words=_pack_panels(codes.words, LANES))
        median_step = float(np.sort(codes.steps[: len(indices)])[len(indices) // 2])
        self.min_resolved_distance = (_MIN_RESOLVED_STEPS * median_step) ** 2

    def compute_distances(self, queries: Points, indices: np.ndarray) -> np.ndarray:
        n_queries = len(indices)
        if self._center is queries.origin:
            codes = queries.shared_codes
        else:
            codes = quantize_residuals(queries.get_residuals(indices, self._center))
            indices = np.arange(n_queries)
        padded = np.zeros(n_queries + -n_queries % _QUERY_GROUP_SIZE, np.uint32)
        padded[:n_queries] = indices
        out = np.empty((len(padded), len(self._codes.steps)), np.float32)
        _fill_quantized_distances(codes, padded, self._codes, out)
        return out[:n_queries]


@jit_kernel
def _fill_jaccard_distances(
    words: np.ndarray,
    sizes: np.ndarray,
    panels: np.ndarray,
    target_sizes: np.ndarray,
    out: np.ndarray,
) -> None:
    for start in range(0, out.shape[1], PANEL_SIZE):
        panel = panels[start // PANEL_SIZE]
        for i in range(len(out)):
            low = high = broadcast_scalar(np.int32(0))
            for w in range(len(panel)):
                offset = w * PANEL_SIZE
                low = add_common_bits(low, load_vector(panel, offset), words[i, w])
                high = add_common_bits(
                    high, load_vector(panel, offset + LANES), words[i, w]
                )
            for counts, j in ((low, start), (high, start + LANES)):
                intersection = convert_to_float32(counts)
                union = load_vector(target_sizes, j) + sizes[i] - intersection
                store_vector(out[i], j, (union - intersection) / fast_max(union, 1.0))


class BitsetTargets:
    """Sets as bit vectors, whose Jaccard distances are exact up to float32."""

    min_resolved_distance = -np.inf

    def __init__(self, points: Points, indices: np.ndarray, center: np.ndarray) -> None:
        words, sizes = points.bitsets
        self._n_targets = len(indices)
        self._panels = _pack_panels(words[indices], PANEL_SIZE)
        self._sizes = _pad_rows(sizes[indices])

    def compute_distances(self, queries: Points, indices: np.ndarray) -> np.ndarray:
        words, sizes = queries.bitsets
        out = np.empty((len(indices), len(self._sizes)), np.float32)
        _fill_jaccard_distances(
            words[indices], sizes[indices], self._panels, self._sizes, out
        )
        out[:, self._n_targets :] = PADDING_DISTANCE
        return out
