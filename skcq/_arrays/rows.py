"""Operations on validated dense or sparse rows."""

import copy
import math
from functools import lru_cache
from typing import Literal, NamedTuple, overload

import numpy as np
from scipy import sparse

from skcq._runtime.compilation import (
    as_readonly,
    inline_jit,
    inline_reduction,
    jit_kernel,
)
from skcq._runtime.threads import map_threads, split_into_tasks

# A C-ordered float32 or float64 array, or a float64 CSR array without duplicate
# indices. Indices are sorted, except in group sums and in the leader's queries.
type Rows = np.ndarray | sparse.csr_array

# Relative positions to sample. The golden-ratio sequence does not alias with periods.
SAMPLE_FRACTIONS = np.arange(256) * 0.6180339887 % 1
_UINT32 = np.dtype(np.uint32)


class CSRArrays(NamedTuple):
    """The arrays of a CSR matrix."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray


def get_csr_arrays(X: sparse.csr_array) -> CSRArrays:
    """Return the arrays of X for a kernel; unsigned indices skip wraparound checks."""
    indices = X.indices
    indptr = X.indptr
    if indices.itemsize + indptr.itemsize > 8:
        indices = indices.astype(np.int32)
        indptr = indptr.astype(np.int32)
    return CSRArrays(
        as_readonly(X.data), as_readonly(indices, _UINT32), as_readonly(indptr, _UINT32)
    )


@inline_jit
def get_sparse_row(X: CSRArrays, i: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a row's values and their columns."""
    start = X.indptr[i]
    stop = X.indptr[i + 1]
    return X.data[start:stop], X.indices[start:stop]


def replace_sparse_data(X: sparse.csr_array, data: np.ndarray) -> sparse.csr_array:
    """Return a matrix with the sparsity pattern of X and the values `data`."""
    X = copy.copy(X)  # The constructor would validate the indices again.
    X.data = data
    return X


def sort_sparse_indices(X: Rows) -> Rows:
    return X if isinstance(X, np.ndarray) else X.sorted_indices()


def take_rows(X: Rows, rows: slice | np.ndarray) -> Rows:
    """Return X[rows] for a slice or a mask, without a copy for a slice or all of X."""
    is_all = rows == slice(0, X.shape[0]) if isinstance(rows, slice) else rows.all()
    if is_all or isinstance(X, np.ndarray) or not isinstance(rows, slice):
        return X if is_all else X[rows]
    indptr = X.indptr[rows.start : rows.stop + 1]
    entries = slice(indptr[0], indptr[-1])
    result = sparse.csr_array((len(indptr) - 1, X.shape[1]))
    # The constructor would copy views of much larger arrays.
    result.data = X.data[entries]
    result.indices = X.indices[entries]
    result.indptr = indptr - indptr[0]
    return result


def copy_rows(X: Rows, indices: np.ndarray) -> Rows:
    """Return X[indices], which is copied in parallel if it is dense."""
    if not isinstance(X, np.ndarray):
        return X[indices]
    out = np.empty((len(indices), X.shape[1]), X.dtype)
    map_threads(
        # Under the default mode, `take` would write to a temporary first.
        lambda block: X.take(indices[block], axis=0, out=out[block], mode="wrap"),
        split_into_tasks(len(indices), 4 * X.shape[1]),
    )
    return out


@lru_cache
def get_empty_rows(n_features: int, is_sparse: bool) -> Rows:
    """Return a cached array without rows, since sparse constructors are slow."""
    return (sparse.csr_array if is_sparse else np.empty)((0, n_features))


def as_float64(X: np.ndarray) -> np.ndarray:
    """Return dense rows for a kernel that is compiled for float64 alone."""
    return as_readonly(X.astype(np.float64, copy=False))


def stack_rows(blocks: list[Rows]) -> Rows:
    """Concatenate `blocks`, which are all dense or all sparse."""
    if sparse.issparse(blocks[0]):
        return sparse.vstack(blocks, format="csr")
    return np.concatenate(blocks)


@overload
def convert_format(X: Rows, *, dense: Literal[False]) -> sparse.csr_array: ...
@overload
def convert_format(X: Rows, *, dense: bool) -> Rows: ...
def convert_format(X: Rows, *, dense: bool) -> Rows:
    """Return a block of rows as a dense or as a sparse array."""
    if isinstance(X, np.ndarray):
        return X if dense else sparse.csr_array(X, dtype=np.float64)
    return X.toarray() if dense else X


def get_stored_values(X: Rows) -> np.ndarray:
    """Return an array that contains all nonzero values of X."""
    return X if isinstance(X, np.ndarray) else X.data


def is_mostly_zeros(X: Rows) -> bool:
    """Return whether more than half of the values of X are zero."""
    if isinstance(X, np.ndarray) and X.size > 2**16:
        # Counting is slow, and a sample outside this range is conclusive.
        zero_fraction = np.mean(X.flat[(SAMPLE_FRACTIONS * X.size).astype(int)] == 0)
        if not 0.25 < zero_fraction < 0.75:
            return bool(zero_fraction > 0.5)
    return bool(2 * np.count_nonzero(get_stored_values(X)) < X.shape[0] * X.shape[1])


def count_values_per_row(X: Rows) -> float:
    """Return the mean number of stored values in a row."""
    return X.size / max(X.shape[0], 1)


def compress_columns(X: sparse.csr_array) -> tuple[np.ndarray, sparse.csr_array]:
    """Return the columns in which X stores a value, and X without the others."""
    columns, indices = np.unique(X.indices, return_inverse=True)
    shape = X.shape[0], max(len(columns), 1)
    return columns, sparse.csr_array(
        (X.data, indices.astype(np.int32), X.indptr), shape
    )


def is_very_wide(X: Rows) -> bool:
    """Return whether X has more columns than stored values, as after hashing."""
    return sparse.issparse(X) and X.shape[1] > max(X.size, 2**14)


def drop_empty_columns(X: Rows) -> Rows:
    """Drop the empty columns of very wide sparse rows, which preserves distances."""
    return compress_columns(X)[1] if is_very_wide(X) else X


def freeze_rows(X: Rows) -> Rows:
    """Make the arrays of X read-only, and return X."""
    for array in [X] if isinstance(X, np.ndarray) else [X.data, X.indices, X.indptr]:
        array.setflags(write=False)
    return X


@jit_kernel
def _find_duplicate_index(
    indices: np.ndarray, indptr: np.ndarray, last_rows: np.ndarray
) -> bool:
    has_duplicate = False
    for i in range(1, len(indptr)):
        for entry in range(indptr[i - 1], indptr[i]):
            has_duplicate |= last_rows[indices[entry]] == i
            last_rows[indices[entry]] = i
    return has_duplicate


def has_duplicate_indices(X: sparse.csr_array) -> bool:
    """Return whether a row stores a column twice, without sorting the indices."""
    n_rows, n_columns = X.shape
    _, indices, indptr = get_csr_arrays(X)

    def check_block(block: slice) -> bool:
        starts = indptr[block.start : block.stop + 1]
        return _find_duplicate_index(indices, starts, np.zeros(n_columns, np.int32))

    blocks = split_into_tasks(n_rows, 10 * count_values_per_row(X), n_rows // 8)
    return any(map_threads(check_block, blocks))


@inline_reduction
def compute_squared_norm(x: np.ndarray) -> float:
    total = 0.0
    for f in range(len(x)):
        total += np.float64(x[f]) * np.float64(x[f])
    return total


@inline_jit
def compute_scale_factor(x: np.ndarray, weight: float, cosine: bool) -> float:
    """Return 1 / weight, or 1 / norm(x) if `cosine`; 0 if the divisor is 0."""
    norm = math.sqrt(compute_squared_norm(x)) if cosine else weight
    return 1.0 / norm if norm > 0 else 0.0


@jit_kernel
def _fill_squared_norms(X: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(X)):
        out[i] = compute_squared_norm(X[i])


@jit_kernel
def _fill_sparse_squared_norms(X: CSRArrays, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = compute_squared_norm(get_sparse_row(X, i)[0])


def compute_squared_norms(X: Rows) -> np.ndarray:
    """Return the squared Euclidean norm of each row, in float64."""
    out = np.empty(X.shape[0])
    if sparse.issparse(X):
        _fill_sparse_squared_norms(get_csr_arrays(X), out)
        return out
    rows = as_readonly(X)
    map_threads(
        lambda block: _fill_squared_norms(rows[block], out[block]),
        split_into_tasks(*X.shape),
    )
    return out


def compute_inverse_norms(X: Rows) -> np.ndarray:
    """Return the reciprocal of each row's norm, and 0 for a zero row."""
    norms = np.sqrt(compute_squared_norms(X))
    return np.divide(1.0, norms, out=norms, where=norms > 0)


def project_rows(X: Rows, direction: np.ndarray) -> np.ndarray:
    """Return X @ direction. Unlike in BLAS, the sums do not depend on the batch."""
    if sparse.issparse(X):
        return X @ direction
    return np.concatenate(
        map_threads(
            lambda block: np.einsum("ij,j->i", X[block], direction),
            split_into_tasks(len(X), 2 * X.shape[1]),
        )
    )


def scale_rows(X: Rows, factors: np.ndarray) -> Rows:
    """Return each row times its factor, in float64."""
    if isinstance(X, np.ndarray):
        return X * factors[:, None]
    return replace_sparse_data(X, X.data * factors.repeat(X.indptr[1:] - X.indptr[:-1]))


@jit_kernel
def _fill_unit_rows(X: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(X)):
        factor = compute_scale_factor(X[i], 1.0, True)
        for f in range(X.shape[1]):
            out[i, f] = X[i, f] * factor


def normalize_rows(X: Rows) -> Rows:
    """Return the rows scaled to unit norm, in float64. Zero rows stay zero."""
    if sparse.issparse(X):
        return scale_rows(X, compute_inverse_norms(X))
    rows = as_readonly(X)
    out = np.empty(X.shape)
    map_threads(
        lambda block: _fill_unit_rows(rows[block], out[block]),
        split_into_tasks(*X.shape),
    )
    return out
