"""The backend for few dense centers: all distances in float32, one row per SIMD lane.

During insertion, centers move after those distances were computed. The drift is an
upper bound on that movement, and is added to the error bound. The error also grows with
a row's distance from the origin, and a query aborts if too many rows remain ambiguous.
"""

import math
from typing import NamedTuple

import numpy as np

from skcq._arrays.rows import compute_scale_factor, compute_squared_norm
from skcq._distances.kernels import TIE_TOLERANCE
from skcq._neighbors.centers.backend import Backend
from skcq._neighbors.centers.lru_queue import LRUQueue, is_evicted
from skcq._neighbors.centers.matching import (
    MAX_COORDINATE,
    ZERO_NORM,
    Insertion,
    Match,
    SearchParameters,
    accept_dense_center,
    add_dense_row,
    build_assign_kernel,
    clip_coordinate,
    compare_dense_center,
    to_squared_euclidean,
)
from skcq._runtime.compilation import as_readonly, inline_jit
from skcq._runtime.simd import (
    LANES,
    broadcast_scalar,
    fast_max,
    fast_min,
    load_vector,
    store_vector,
    where_less,
)

# The rows of `_State.results`. For each lane: the nearest center, the squared distances
# to the nearest and the second nearest center, and the squared norm of the row.
_LABEL, _NEAREST, _SECOND, _SQUARED_NORM = range(4)

# For each lane: the label of the lowest score, that score, and the second lowest.
type _TopTwo = tuple[np.ndarray, np.ndarray, np.ndarray]


class _State(NamedTuple):
    sums: np.ndarray
    origin: np.ndarray
    centers: np.ndarray  # (center, feature): float32, relative to the origin
    center_scales: np.ndarray  # As from `compute_scale_factor`.
    half_squared_norms: np.ndarray  # Of `centers`; infinite after the last center.
    rows: np.ndarray  # (feature, lane): float32, relative to the origin
    row_scales: np.ndarray
    results: np.ndarray  # (4, lane)
    drift: np.ndarray  # (1,)
    n_exact_distances: np.ndarray  # (1,): computed for ambiguous rows


@inline_jit
def _set_origin(state: _State, params: SearchParameters, X: np.ndarray) -> None:
    """Use the median of three rows; `estimate_origin` is too slow for small inputs."""
    first = X[0]
    middle = X[len(X) // 2]
    last = X[len(X) - 1]
    first_scale = compute_scale_factor(first, 1.0, params.angular)
    middle_scale = compute_scale_factor(middle, 1.0, params.angular)
    last_scale = compute_scale_factor(last, 1.0, params.angular)
    for f in range(len(first)):
        a = first[f] * first_scale
        b = middle[f] * middle_scale
        c = last[f] * last_scale
        state.origin[f] = fast_max(fast_min(a, b), fast_min(fast_max(a, b), c))


@inline_jit
def _load_centers(state: _State, params: SearchParameters) -> None:
    """Convert all centers to float32, and reset the drift."""
    n_centers = params.n_centers[0]
    state.drift[0] = 0.0
    for label in range(n_centers):
        center_sum = state.sums[label]
        point = state.centers[label]
        weight = params.center_weights[label]
        scale = compute_scale_factor(center_sum, weight, params.angular)
        if scale == 0:  # A zero center has no unit vector, so disable pruning.
            state.drift[0] = np.inf
        for f in range(len(point)):
            point[f] = clip_coordinate(center_sum[f] * scale - state.origin[f])
        state.center_scales[label] = scale
        state.half_squared_norms[label] = compute_squared_norm(point) / 2
    state.centers[n_centers : n_centers + 3] = 0.0
    state.half_squared_norms[n_centers : n_centers + 3] = np.inf


@inline_jit
def _update_top_two(top_two: _TopTwo, label: int, scores: np.ndarray) -> _TopTwo:
    labels, best, second = top_two
    labels = where_less(scores, best, label, labels)
    return labels, fast_min(best, scores), fast_min(second, fast_max(best, scores))


@inline_jit
def _rank_centers(state: _State, params: SearchParameters, X: np.ndarray) -> None:
    """Fill `results` for up to `LANES` rows, with four centers per load of a row."""
    rows = state.rows
    centers = state.centers
    half_squared_norms = state.half_squared_norms
    for i in range(len(X)):
        scale = state.row_scales[i] = compute_scale_factor(X[i], 1.0, params.angular)
        for f in range(len(rows)):
            rows[f, i] = X[i, f] * scale - state.origin[f]
    squared_norms = broadcast_scalar(np.float32(0))
    infinity = broadcast_scalar(np.float32(np.inf))
    top_two = squared_norms, infinity, infinity
    for f in range(len(rows)):
        x = clip_coordinate(load_vector(rows, f * LANES))
        squared_norms = squared_norms + x * x
        store_vector(rows, f * LANES, x)
    for j in range(0, params.n_centers[0], 4):
        # The score of center c is (|x - c|^2 - |x|^2) / 2.
        scores_0 = broadcast_scalar(half_squared_norms[j])
        scores_1 = broadcast_scalar(half_squared_norms[j + 1])
        scores_2 = broadcast_scalar(half_squared_norms[j + 2])
        scores_3 = broadcast_scalar(half_squared_norms[j + 3])
        block = centers[j : j + 4]
        for f in range(len(rows)):
            x = load_vector(rows, f * LANES)
            scores_0 = scores_0 - x * block[0, f]
            scores_1 = scores_1 - x * block[1, f]
            scores_2 = scores_2 - x * block[2, f]
            scores_3 = scores_3 - x * block[3, f]
        top_two = _update_top_two(top_two, j, scores_0)
        top_two = _update_top_two(top_two, j + 1, scores_1)
        top_two = _update_top_two(top_two, j + 2, scores_2)
        top_two = _update_top_two(top_two, j + 3, scores_3)
    store_vector(state.results, _LABEL * LANES, top_two[0])
    store_vector(state.results, _NEAREST * LANES, squared_norms + top_two[1] * 2)
    store_vector(state.results, _SECOND * LANES, squared_norms + top_two[2] * 2)
    store_vector(state.results, _SQUARED_NORM * LANES, squared_norms)


@inline_jit
def _find_match(
    state: _State,
    params: SearchParameters,
    X: np.ndarray,
    i: int,
    match: Match,
    queue: LRUQueue | None,
) -> Match:
    lane = i % LANES
    results = state.results
    if i == 0:
        _set_origin(state, params, X)
    if lane == 0:
        if params.inserts or i == 0:
            _load_centers(state, params)
        _rank_centers(state, params, X[i : i + LANES])
    if state.row_scales[lane] == 0:
        return Match(ZERO_NORM, 0.0, False)
    # A float32 squared distance has an error of (n + 4) / 2**24 * (|x| + |c|)^2. Since
    # |c| <= |x| + |x - c|, that square is below 5 * magnitude, so two squared distances
    # differ by an error below (n + 8) / 2**20 * magnitude. Cosine distances within
    # 1e-12 tie. At a very large magnitude, a coordinate may have been clipped.
    nearest = results[_NEAREST, lane]
    drift = state.drift[0]
    magnitude = nearest + results[_SQUARED_NORM, lane]
    tolerance = 8 * TIE_TOLERANCE if params.angular else 1e-36
    error = (X.shape[1] + 8) * 2.0**-20 * magnitude + tolerance
    error = error if magnitude < MAX_COORDINATE**2 / 4 else np.inf
    # The nearest center may have drifted away from the row, and the second towards it.
    upper_bound = (
        (math.sqrt(nearest + error) + 2 * drift) ** 2 if drift else nearest + error
    )
    limit = to_squared_euclidean(params.threshold, params.angular)
    label = int(results[_LABEL, lane])
    is_unambiguous = upper_bound < results[_SECOND, lane] and upper_bound < limit
    if is_unambiguous and not is_evicted(queue, label):
        return accept_dense_center(X[i], label, state.sums, params)
    if nearest - error > limit and not drift:
        return match
    state.n_exact_distances[0] += params.n_centers[0]
    for label in range(params.n_centers[0]):
        if not is_evicted(queue, label):
            match = compare_dense_center(match, X[i], label, state.sums, params)
    return match


@inline_jit
def _insert_row(
    state: _State, params: SearchParameters, X: np.ndarray, insertion: Insertion
) -> None:
    i, weight, label, is_new = insertion
    add_dense_row(state.sums, params, X, insertion)
    if is_new or state.drift[0] == np.inf:
        state.drift[0] = np.inf
        return
    # A row moves a mean by its fraction of the weight times less than the threshold. It
    # moves a unit vector by at most twice its fraction of the sum's norm.
    fraction = weight * state.center_scales[label] / state.row_scales[i % LANES]
    state.drift[0] += fraction * (2.0 if params.angular else params.threshold)


@inline_jit
def _is_pruning_effective(
    state: _State, params: SearchParameters, X: np.ndarray, i: int
) -> bool:
    """Return whether the ambiguous rows so far cost less than an index would."""
    return params.inserts or state.n_exact_distances[0] < 32 * (i + params.n_centers[0])


class BruteForceBackend(Backend):
    kernel = staticmethod(
        build_assign_kernel(_find_match, _insert_row, _is_pruning_effective)
    )
    compile_cost = 1
    # A conversion to float64 would take as long as the search.
    _convert_rows = staticmethod(as_readonly)

    @staticmethod
    def get_block_size(n_centers: int) -> int:
        # Small enough to end quickly even if every row creates a center.
        return min(2048, 2**14 // max(n_centers, 1))

    @staticmethod
    def estimate_row_cost(n_centers: int, n_values: float) -> float:
        return 80 + 6 * n_values + n_centers * (n_values + 6) / 8

    def _build_state(self, X: np.ndarray, params: SearchParameters) -> _State:
        capacity = len(self._sums) + 3  # Centers are read in blocks of four.
        return _State(
            self._sums,
            origin=np.empty(self.n_features),
            centers=np.empty((capacity, self.n_features), np.float32),
            center_scales=np.empty(capacity),
            half_squared_norms=np.empty(capacity, np.float32),
            rows=np.zeros((self.n_features, LANES), np.float32),
            row_scales=np.empty(LANES),
            results=np.empty((4, LANES), np.float32),
            drift=np.zeros(1),
            n_exact_distances=np.zeros(1, np.int64),
        )
