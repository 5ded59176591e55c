"""Detection of duplicate rows."""

import math

import numpy as np
from sklearn.metrics.pairwise import PAIRWISE_BOOLEAN_FUNCTIONS

from skcq._arrays.rows import (
    Rows,
    compute_inverse_norms,
    drop_empty_columns,
    project_rows,
)
from skcq._distances.metrics import (
    get_metric_properties,
    is_external_metric,
    strip_metric_params,
)
from skcq._distances.paired import build_pair_metric
from skcq._typing import Metric


def find_distinct_rows(X: Rows, metric: Metric) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of the first row of each group of equal rows, and the inverse.

    The order of the groups depends on their values, and not on the order of the rows.
    """
    properties = get_metric_properties(metric)
    if metric == "precomputed":
        first, order = _match_by_distance(X)
    else:
        is_boolean = strip_metric_params(metric) in PAIRWISE_BOOLEAN_FUNCTIONS
        if metric == "nan_euclidean":
            X = np.where(np.isnan(X), math.e, X)
        elif is_boolean and is_external_metric(metric):
            X = (X != 0) * 1.0
        first, order = _match_by_hash(properties.map_rows(X), properties.base)
    distinct = order[first[order] == order]
    inverse = np.empty(len(order), np.int64)
    inverse[distinct] = np.arange(len(distinct))
    return distinct, inverse[first]


def _match_by_distance(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Like `_match_by_hash`, for a precomputed distance matrix."""
    first = np.arange(len(X))
    for i, row in enumerate(X):
        zeros = np.flatnonzero(row[:i] <= 0)
        first[i] = first[zeros[0]] if len(zeros) else i
    return first, (X @ (first == np.arange(len(X))).astype(X.dtype)).argsort()


def _match_by_hash(X: Rows, metric: Metric) -> tuple[np.ndarray, np.ndarray]:
    """Return the first row that equals each row, and an order that sorts by value."""
    compact = drop_empty_columns(X)
    coefficients = np.random.default_rng(0).uniform(1, 2, size=(compact.shape[1],))
    hashes = project_rows(compact, coefficients)
    if metric == "cosine":
        hashes = np.round(hashes * compute_inverse_norms(X), 11)
    order = hashes.argsort(kind="stable")
    first = np.arange(len(order))
    pending = order
    # Hash collisions are rare. Each round resolves one more distinct row per hash.
    for _ in range(3):
        is_new = np.append(True, hashes[pending[1:]] != hashes[pending[:-1]])
        if is_new.all():
            break
        leaders = pending[is_new][is_new.cumsum() - 1][~is_new]
        pending = pending[~is_new]
        compute_distances = build_pair_metric(
            X, "cosine" if metric == "cosine" else "euclidean"
        )
        is_equal = compute_distances(X, pending, leaders) == 0
        first[pending[is_equal]] = leaders[is_equal]
        pending = pending[~is_equal]
    return first, order
