"""Validation and detection of distance matrices."""

import numpy as np

from skcq._arrays.rows import Rows
from skcq._runtime.errors import warn_caller
from skcq._runtime.threads import split_range


def _find_unmet_requirement(X: np.ndarray, *, square: bool) -> str | None:
    """Return the first requirement on a distance matrix that X violates, if any."""
    if square and X.shape[0] != X.shape[1]:
        return f"a square matrix; got shape {X.shape}."
    # Distances computed from dot products have only half of their digits right.
    tolerance = np.sqrt(np.finfo(X.dtype).eps) * np.abs(X[0]).max()
    if square and X.diagonal().max() > tolerance:
        return "distances, with zeros on the diagonal. For similarities pass 1 - X."
    if X.min() < -tolerance:
        return f"distances, and none of them negative; got {X.min():g}."
    for block in split_range(len(X), 256) if square else []:
        asymmetry = X[block, block.start :] - X[block.start :, block].T
        if np.abs(asymmetry).max() > tolerance:
            return "a symmetric matrix. Pass (X + X.T) / 2."
    return None


def check_distances(X: np.ndarray, *, square: bool) -> None:
    """Raise unless X has distances to the training rows, or among them (`square`)."""
    if requirement := _find_unmet_requirement(X, square=square):
        raise ValueError(f"metric='precomputed' needs {requirement}")


def warn_if_distance_matrix(X: Rows) -> None:
    """Warn if X, which is used as a feature matrix, looks like a distance matrix."""
    if (
        isinstance(X, np.ndarray)
        and X.shape[0] == X.shape[1] > 2
        and 2 * np.count_nonzero(X[0]) > len(X)
        and not _find_unmet_requirement(X, square=True)
    ):
        warn_caller(
            "X looks like a matrix of distances, but is used as a feature matrix. If "
            "it holds distances, pass metric='precomputed'."
        )
