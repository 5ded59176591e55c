"""Find the numbers, such as -999, that stand for a missing value."""

import numpy as np

from skcq._typing import FloatArray

_MAGNITUDES = [10.0**digits - 1 for digits in range(2, 8)] + [99.9, 999.9, 9999.9]
_SENTINELS = np.array([*_MAGNITUDES, *np.negative(_MAGNITUDES), -999.25, -32768])
_SENTINELS = np.union1d(_SENTINELS, _SENTINELS.astype(np.float32))


def find_sentinels(values: FloatArray) -> tuple[float, ...]:
    """Return the extremes of `values` that are sentinel codes and out of range."""
    extremes = np.unique([np.fmin.reduce(values), np.fmax.reduce(values)])
    candidates = extremes[np.isin(extremes, _SENTINELS)]
    if not len(candidates):
        return ()
    others = values[~np.isin(values, candidates) & ~np.isnan(values)]
    if not len(others) or not (span := np.ptp(others)):
        return ()
    return tuple(
        float(candidate)
        for candidate in candidates
        if np.abs(others - candidate).min() > 2 * span
        or (candidate < 0 and _is_isolated_minimum(candidate, values, others))
    )


def _is_isolated_minimum(
    candidate: float, values: FloatArray, others: FloatArray
) -> bool:
    """Return whether `candidate` is the only negative value, or a frequent one."""
    if others.min() >= 0:
        return True
    is_frequent = np.count_nonzero(values == candidate) >= max(3, len(values) / 100)
    return bool(is_frequent and others.min() > candidate / 2)


def has_sentinels(matrix: FloatArray) -> bool:
    """Return whether any column of a finite matrix has a sentinel."""
    if matrix.min() > -99 and matrix.max() < 99:
        return False
    extremes = np.stack([matrix.min(axis=0), matrix.max(axis=0)])
    candidates = np.flatnonzero(np.isin(extremes, _SENTINELS).any(axis=0))
    return any(find_sentinels(matrix[:, j].astype(np.float64)) for j in candidates)
