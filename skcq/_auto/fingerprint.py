"""Recognize the training rows, also when an encoder's rounding depends on the batch."""

import numpy as np

from skcq._arrays.rows import (
    Rows,
    compute_squared_norms,
    project_rows,
    replace_sparse_data,
)

# Fingerprints may differ by this fraction of their median deviation, plus rounding.
_TOLERANCE = 2e-3


def compute_fingerprints(X: Rows) -> np.ndarray:
    """Return the projection of each row on one fixed direction, in float32."""
    if isinstance(X, np.ndarray):
        direction = np.cos(np.arange(X.shape[1]) ** 2).astype(X.dtype)
        projections = project_rows(X, direction)
    else:
        terms = X.data * np.cos(X.indices.astype(np.int64) ** 2)
        projections = replace_sparse_data(X, terms).sum(axis=1)
    with np.errstate(over="ignore"):
        return np.nan_to_num(projections.astype(np.float32))


def find_changed_rows(X: Rows, indices: np.ndarray, stored: np.ndarray) -> np.ndarray:
    """Return the `indices` at which X differs from the `stored` fingerprints."""
    stored = stored.astype(np.float64)
    deviation = np.median(np.abs(stored - np.median(stored)))
    rounding = 1e-5 * np.sqrt(np.nan_to_num(compute_squared_norms(X)))
    differences = np.abs(compute_fingerprints(X) - stored[indices])
    return indices[differences > _TOLERANCE * deviation + rounding]


def is_training_data(X: Rows, stored: np.ndarray | None) -> bool:
    """Return whether all rows of X match the `stored` fingerprints, in their order."""
    if stored is None or X.shape[0] != len(stored):
        return False
    return not len(find_changed_rows(X, np.arange(len(stored)), stored))
