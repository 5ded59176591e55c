"""Rows minus a center, as float32 values or as int8 codes."""

import math
from typing import NamedTuple

import numpy as np

from skcq._runtime.compilation import inline_reduction, jit_kernel
from skcq._runtime.simd import fast_max, fast_min, prefetch_row

# Scaled coordinates are clipped to this magnitude, so that their squares fit float32.
_MAX_COORDINATE = 1e15
# Codes have 7 bits.
MAX_CODE = 63
# The dot product of two rows of codes with at most this norm fits int16.
_MAX_CODE_NORM = 181


class Residuals(NamedTuple):
    """The operands of X[indices] * factors - origin."""

    X: np.ndarray
    indices: np.ndarray
    factors: np.ndarray
    origin: np.ndarray


@inline_reduction
def _write_residual(
    residuals: Residuals, i: int, out: np.ndarray
) -> tuple[np.float32, np.float32]:
    """Write residual `i` to `out`; return its squared norm and its maximum norm."""
    X, indices, factors, origin = residuals
    prefetch_row(X[indices[min(i + 2, len(indices) - 1)]])
    row = X[indices[i]]
    factor = factors[i]
    squared_norm = max_magnitude = np.float32(0)
    for f in range(len(origin)):
        value = np.float32(row[f] * factor - origin[f])
        value = fast_min(fast_max(value, -_MAX_COORDINATE), _MAX_COORDINATE)
        out[f] = value
        squared_norm += value * value
        max_magnitude = fast_max(max_magnitude, abs(value))
    return squared_norm, max_magnitude


@jit_kernel
def gather_residuals(residuals: Residuals, out: np.ndarray) -> None:
    """Write [r, |r|^2, 1] to `out` for each residual r."""
    n_features = len(residuals.origin)
    for i in range(len(out)):
        out[i, n_features] = _write_residual(residuals, i, out[i])[0]
        out[i, n_features + 1] = 1.0


class Codes(NamedTuple):
    """Residuals that are approximated by `steps` times small integers."""

    words: np.ndarray  # Four int8 values in each int32.
    steps: np.ndarray
    squared_norms: np.ndarray
    sums: np.ndarray  # Of the integers.


@inline_reduction
def _round_to_codes(
    residual: np.ndarray, factor: np.float32, out: np.ndarray
) -> tuple[np.float32, np.float32]:
    """Write round(residual * factor) to `out`; return its sum and squared norm."""
    total = squared_norm = np.float32(0)
    for f in range(len(residual)):
        code = np.rint(residual[f] * factor)
        out[f] = np.int32(code)
        total += code
        squared_norm += code * code
    return total, squared_norm


@jit_kernel
def _quantize_rows(
    residuals: Residuals, buffer: np.ndarray, out: np.ndarray, codes: Codes
) -> None:
    # Rounding adds up to 0.5 to each code.
    max_norm = _MAX_CODE_NORM - 0.5 * math.sqrt(len(buffer))
    for i in range(len(residuals.indices)):
        squared_norm, max_magnitude = _write_residual(residuals, i, buffer)
        step = fast_max(math.sqrt(squared_norm) / max_norm, max_magnitude / MAX_CODE)
        # The lower limit keeps the squares of the step in the range of float32.
        factor = np.float32(1 / fast_max(step, 1e-14))
        codes.sums[i], squared_code_norm = _round_to_codes(buffer, factor, out[i])
        # This step preserves the norm, so that only the direction has an error.
        codes.steps[i] = math.sqrt(squared_norm / fast_max(squared_code_norm, 1.0))
        codes.squared_norms[i] = squared_norm


def quantize_residuals(residuals: Residuals, multiple: int = 1) -> Codes:
    """Return the codes of `residuals`, padded to a `multiple` of rows."""
    n_rows = len(residuals.indices) + -len(residuals.indices) % multiple
    n_features = len(residuals.origin)
    words = np.zeros((n_rows, (n_features + 3) // 4), np.int32)
    codes = Codes(words, *np.zeros((3, n_rows), np.float32))
    buffer = np.empty(n_features, np.float32)
    _quantize_rows(residuals, buffer, words.view(np.int8), codes)
    return codes
