"""The assignment loop and the inlined JIT functions that all search backends share.

A backend only selects the centers whose distance to a row is computed in float64. Most
use a pruning bound: a low-precision squared distance with a bound on its error. Pruning
bounds compare means, or unit vectors if the metric is angular.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skcq._distances.kernels import (
    COSINE,
    TIE_TOLERANCE,
    compute_dense_distance,
    get_strict_bound,
    get_tie_tolerance,
)
from skcq._neighbors.centers.lru_queue import LRUQueue, record_insertion
from skcq._runtime.compilation import inline_jit, jit_kernel
from skcq._runtime.simd import fast_max, fast_min

# Pruning bounds clip coordinates to this, so that sums of squares fit in float32.
MAX_COORDINATE = 1e18

NO_LABEL = -1
# The label of a zero row under an angular metric: it matches and creates no center.
ZERO_NORM = -2

_EMPTY = np.empty(0)


class Match(NamedTuple):
    """The nearest center so far, and whether another center is equally near."""

    label: int
    distance: float
    tied: bool


class Assignment(NamedTuple):
    """The `Match` of each row, with label -1 for none. Unused arrays are empty."""

    labels: np.ndarray
    distances: np.ndarray = _EMPTY  # Output, if `returns_distances`.
    tied: np.ndarray = np.empty(0, bool)  # Output of a query.
    weights: np.ndarray = _EMPTY  # Input of an insertion: the row weights.


class Insertion(NamedTuple):
    """A row that is added to a center."""

    row_index: int
    weight: float
    label: int
    is_new: bool  # Whether the row creates the center.


class SearchParameters(NamedTuple):
    """The settings and the shared arrays of one query or insertion."""

    threshold: float
    metric: int
    angular: bool  # Whether pruning bounds compare unit vectors.
    inserts: bool  # Whether rows update and create centers.
    returns_distances: bool
    center_weights: np.ndarray  # (capacity,)
    n_centers: np.ndarray  # (1,)
    old_sums: np.ndarray  # Output: for each inserted value of X, the sum before it.


@inline_jit
def select_nearer_match(
    match: Match, label: int, distance: float, angular: bool
) -> Match:
    """Compare `match` with another center. A tie goes to the lower label."""
    tied = abs(distance - match.distance) <= get_tie_tolerance(match.distance, angular)
    if tied and match.label >= 0:
        return Match(min(label, match.label), min(distance, match.distance), True)
    return Match(label, distance, False) if distance < match.distance else match


@inline_jit
def _accept_row(state: object, params: SearchParameters, X: object, i: int) -> bool:
    return True


def build_assign_kernel[State, Matrix](
    find_match: Callable[
        [State, SearchParameters, Matrix, int, Match, LRUQueue | None], Match
    ],
    insert_row: Callable[[State, SearchParameters, Matrix, Insertion], None],
    can_process: Callable[[State, SearchParameters, Matrix, int], bool] = _accept_row,
) -> Callable[..., int]:
    """Build the kernel that assigns rows in order from a backend's inlined functions.

    `find_match` returns the better of a given match and the nearest center to row `i`.
    It must skip evicted centers, which stay in the index until it is rebuilt.
    `insert_row` adds a row to a center whose weight already includes the row. The
    kernel stops at the first row for which `can_process` is false, and returns the
    number of rows that it processed.
    """

    def assign(
        X: Matrix,
        out: Assignment,
        params: SearchParameters,
        state: State,
        queue: LRUQueue | None,
    ) -> int:
        # A distance that ties with the threshold is not a match.
        max_distance = get_strict_bound(params.threshold, params.metric == COSINE)
        no_match = Match(NO_LABEL, max_distance, False)
        for i in range(len(out.labels)):
            if not can_process(state, params, X, i):
                return i
            label, distance, tied = find_match(state, params, X, i, no_match, queue)
            if not params.inserts:
                out.labels[i] = max(label, NO_LABEL)
                out.tied[i] = tied
                if params.returns_distances:
                    out.distances[i] = distance
                continue
            weight = out.weights[i]
            if weight == 0:
                continue
            is_new = label == NO_LABEL
            if is_new:
                label = params.n_centers[0]
            updates_center = True
            if queue is not None:
                record_insertion(queue, label, weight, is_new)
                if queue.fixed_centers:
                    weight = 1.0
                    updates_center = is_new
            if label == ZERO_NORM:
                continue
            if updates_center:
                params.n_centers[0] += is_new
                params.center_weights[label] += weight
                insert_row(state, params, X, Insertion(i, weight, label, is_new))
            out.labels[i] = label
        return len(out.labels)

    assign.__module__ = find_match.__module__  # Gives each kernel its own cache file.
    return jit_kernel(assign)


@inline_jit
def compare_dense_center(
    match: Match, x: np.ndarray, label: int, sums: np.ndarray, params: SearchParameters
) -> Match:
    """Compute the float64 distance to a dense center, and return the nearer match."""
    weight = params.center_weights[label]
    distance = compute_dense_distance(x, sums[label], weight, params.metric)
    is_cosine = params.metric == COSINE
    return select_nearer_match(match, np.int64(label), distance, is_cosine)


@inline_jit
def accept_dense_center(
    x: np.ndarray, label: int, sums: np.ndarray, params: SearchParameters
) -> Match:
    """Return the match with a dense center, after all other centers were pruned."""
    if not params.returns_distances:
        return Match(label, np.nan, False)
    weight = params.center_weights[label]
    distance = compute_dense_distance(x, sums[label], weight, params.metric)
    return Match(label, distance, False)


@inline_jit
def add_dense_row(
    sums: np.ndarray, params: SearchParameters, X: np.ndarray, insertion: Insertion
) -> None:
    """Add a weighted row to `sums`, and save the previous values in `old_sums`."""
    i, weight, label, _ = insertion
    x = X[i]
    center_sum = sums[label]
    old_sum = params.old_sums[i * X.shape[1] :]
    for f in range(len(x)):
        old_sum[f] = center_sum[f]
        center_sum[f] += weight * x[f]


@inline_jit
def clip_coordinate(value: float) -> float:
    return fast_min(fast_max(value, -MAX_COORDINATE), MAX_COORDINATE)


@inline_jit
def to_squared_euclidean(distance: float, angular: bool) -> float:
    """Convert a distance to the squared distance that pruning bounds approximate."""
    return 2.0 * distance if angular else distance * distance


@inline_jit
def compute_pruning_limit(
    distance: float, angular: bool, row_error: float
) -> np.float32:
    """Return the float32 squared distance above which no center ties with `distance`.

    `row_error` bounds the rounding error of the row. That of a center at `distance` is
    at most `row_error` plus 2**-23 of the distance, and a float32 sum of up to 16
    squares has a relative error of 2**-20, so 1e-5 covers both. 1e-36 covers underflow.
    """
    length = (
        math.sqrt(2.0 * max(distance + 2 * TIE_TOLERANCE, 0.0)) if angular else distance
    )
    return np.float32(min((length * 1.00001 + row_error) ** 2 + 1e-36, 3e38))
