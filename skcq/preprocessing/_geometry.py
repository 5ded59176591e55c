"""Decide whether a numeric matrix keeps its values, and which metric suits it.

Values cannot prove that columns share a unit. So a matrix keeps its values only if its
columns are balanced already, and otherwise the factors that undo the scaling are kept.
"""

import numpy as np
from scipy import sparse

from skcq._typing import BoolArray, FloatArray

SAMPLE_SIZE = 1000
# Tables of separate measurements rarely have this many columns.
_MIN_WIDE_COLUMNS = 48
_MAX_BALANCED_STD_RATIO = 2
_MAX_SHARED_UNIT_STD_RATIO = 20
_MAX_MEDIAN_TERM_COUNT = 3


def is_balanced(sample: FloatArray) -> bool:
    """Return whether no few columns of a finite `sample` dominate the distances."""
    stds = np.sort(compute_stds(sample))
    stds = stds[stds > 0]
    if len(stds) < 2 or _has_unit_rows(sample):
        return True
    if stds[-1] < _MAX_BALANCED_STD_RATIO * stds[0]:
        return True
    variances = (stds / stds[-1]) ** 2
    if is_term_matrix(sample):  # By Zipf's law, frequent terms have most variance.
        return bool(variances[-1] < variances.sum() / 2)
    top_decile = variances[-len(stds) // 10 :]
    return len(stds) >= _MIN_WIDE_COLUMNS and top_decile.sum() < variances.sum() / 2


def is_term_matrix(matrix: FloatArray | sparse.sparray) -> bool:
    """Return whether `matrix` is wide, mostly zeros, and otherwise small values."""
    row_count, column_count = matrix.shape
    values = matrix[matrix != 0] if isinstance(matrix, np.ndarray) else matrix.data
    if (
        column_count < _MIN_WIDE_COLUMNS
        or not 0 < len(values) < row_count * column_count / 3
    ):
        return False
    sample = values[:: len(values) // 10_000 + 1].astype(np.float64)
    return bool(np.median(np.abs(sample)) <= _MAX_MEDIAN_TERM_COUNT)


def select_metric(sample: FloatArray | sparse.sparray) -> str:
    """Return the metric for a matrix that keeps its values."""
    if sparse.issparse(sample):
        return "cosine" if is_term_matrix(sample) else "auto"
    if sample.shape[1] > 1 and _has_unit_rows(sample) and not _is_binary(sample):
        return "cosine"
    if is_term_matrix(sample) and not _is_binary(sample):
        return "cosine"
    # In pixels, spectra, flags and raw embeddings, a row's norm may or may not matter.
    return "auto" if sample.shape[1] >= _MIN_WIDE_COLUMNS else "euclidean"


def may_share_unit(sample: FloatArray) -> bool:
    """Return whether the columns have comparable deviations or overlapping ranges."""
    stds = compute_stds(sample)
    lows = sample.min(axis=0)
    highs = sample.max(axis=0)
    widest = stds.argmax()
    overlaps = np.all((lows < highs[widest]) & (highs > lows[widest]))
    return bool(overlaps or _have_comparable_stds(stds))


def may_be_coordinates(sample: FloatArray) -> bool:
    """Return whether a nonlinear scaling could distort shapes in the plane or space."""
    return sample.shape[1] <= 3 and _have_comparable_stds(compute_stds(sample))


def find_nonblank_constants(sample: FloatArray) -> BoolArray:
    """Return a mask of constant columns, except blank ones such as image corners."""
    lows = sample.min(axis=0)
    highs = sample.max(axis=0)
    varies = lows < highs
    if not varies.any():
        return varies
    return ~varies & ~np.isin(lows, np.r_[0, lows[varies].min(), highs[varies].max()])


def compute_stds(sample: FloatArray) -> FloatArray:
    """Return the standard deviations, without overflow, and exactly 0 for constants."""
    values = sample.astype(np.float64)
    magnitudes = np.abs(values).max(axis=0)
    values /= np.where(magnitudes > 0, magnitudes, 1)
    return magnitudes * values.std(axis=0)


def _have_comparable_stds(stds: FloatArray) -> bool:
    return bool(stds.max() < _MAX_SHARED_UNIT_STD_RATIO * stds.min())


def _has_unit_rows(sample: FloatArray) -> bool:
    with np.errstate(over="ignore"):
        norms = np.linalg.norm(sample.astype(np.float64), axis=1)
    return bool(norms.any() and np.all((np.abs(norms - 1) < 0.005) | (norms == 0)))


def _is_binary(sample: FloatArray) -> bool:
    return bool(np.all((sample == 0) | (sample == 1)))
