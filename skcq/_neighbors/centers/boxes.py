"""The backend for dense centers in few dimensions: it prunes by bounding boxes.

Boxes and points serve only for pruning, so they are float32 unless the range of the
centers requires float64. A box grows as its centers move, and a full leaf is split.
"""

from typing import NamedTuple

import numpy as np

from skcq._arrays.rows import compute_scale_factor
from skcq._neighbors.boxes import (
    Boxes,
    allocate_boxes,
    compute_box_distances,
    compute_leaf_distances,
    find_next_leaf,
    get_box_bounds,
)
from skcq._neighbors.centers.backend import Backend, WorkloadEstimate
from skcq._neighbors.centers.lru_queue import LRUQueue, is_evicted
from skcq._neighbors.centers.matching import (
    ZERO_NORM,
    Insertion,
    Match,
    SearchParameters,
    add_dense_row,
    build_assign_kernel,
    clip_coordinate,
    compare_dense_center,
    compute_pruning_limit,
)
from skcq._runtime.compilation import inline_jit, jit_kernel
from skcq._runtime.simd import (
    LANES,
    compute_min,
    find_first_less_equal,
    round_up_to_lanes,
)
from skcq._runtime.threads import split_into_tasks

_LEAF_CAPACITY = 4 * LANES


class _Leaves(NamedTuple):
    boxes: Boxes
    origin: np.ndarray
    labels: np.ndarray  # (leaf, slot)
    sizes: np.ndarray  # (leaf,)
    positions: np.ndarray  # (center,): leaf * _LEAF_CAPACITY + slot
    n_leaves: np.ndarray  # (1,)


class _State(NamedTuple):
    sums: np.ndarray
    leaves: _Leaves
    point: np.ndarray  # (feature,): the current row or center, relative to the origin
    box_distances: np.ndarray  # (leaf,): squared
    slot_distances: np.ndarray  # (slot,): squared
    nearest_leaf: np.ndarray  # (1,): of the last row


@inline_jit
def _load_point(state: _State, x: np.ndarray, scale: float) -> float:
    """Write `x * scale - origin` to `state.point`; return a rounding error bound.

    float32 contributes 2**-24 of a coordinate, for the row and for a nearby center, and
    float64 a few 2**-53 of the origin's coordinate.
    """
    origin = state.leaves.origin
    point = state.point
    relative_error = 3e-7 if point.itemsize == 4 else 1e-15
    error = 0.0
    for f in range(len(x)):
        point[f] = clip_coordinate(x[f] * scale - origin[f])
        error += relative_error * abs(point[f]) + 1e-15 * abs(origin[f])
    return error


@inline_jit
def _load_center(state: _State, params: SearchParameters, label: int) -> None:
    center_sum = state.sums[label]
    weight = params.center_weights[label]
    scale = compute_scale_factor(center_sum, weight, params.angular)
    _load_point(state, center_sum, scale)


@inline_jit
def _find_nearest_leaf(state: _State) -> int:
    """Fill `box_distances` and `nearest_leaf` for `state.point`."""
    distances = state.box_distances[: round_up_to_lanes(state.leaves.n_leaves[0])]
    compute_box_distances(state.leaves.boxes, state.point, distances)
    state.nearest_leaf[0] = find_first_less_equal(distances, compute_min(distances))
    return state.nearest_leaf[0]


@inline_jit
def _store_point(
    leaves: _Leaves, label: int, leaf: int, slot: int, point: np.ndarray
) -> None:
    """Write a center to a slot, and extend the bounding box of the leaf."""
    points = leaves.boxes.points
    low, high = get_box_bounds(leaves.boxes, leaf)
    leaves.labels[leaf, slot] = label
    leaves.positions[label] = leaf * _LEAF_CAPACITY + slot
    for f in range(len(point)):
        points[leaf, f, slot] = point[f]
        low[f] = min(low[f], point[f])
        high[f] = max(high[f], point[f])


@inline_jit
def _split_leaf(state: _State, leaf: int) -> None:
    """Move the upper half of a full leaf, along its widest feature, to a new leaf."""
    leaves = state.leaves
    points = leaves.boxes.points
    low, high = get_box_bounds(leaves.boxes, leaf)
    widest_feature = 0
    max_width = -1.0
    for f in range(len(low)):
        if high[f] - low[f] > max_width:
            widest_feature = f
            max_width = high[f] - low[f]
        low[f] = np.inf
        high[f] = -np.inf

    values = points[leaf, widest_feature]
    ranks = state.slot_distances  # Reused as scratch space.
    for slot in range(_LEAF_CAPACITY):
        rank = 0
        for other in range(_LEAF_CAPACITY):
            tied = values[other] == values[slot] and other < slot
            rank += values[other] < values[slot] or tied
        ranks[slot] = rank

    new_leaf = leaves.n_leaves[0]
    leaves.n_leaves[0] += 1
    leaves.sizes[leaf] = 0
    for slot in range(_LEAF_CAPACITY):
        for f in range(len(low)):
            state.point[f] = points[leaf, f, slot]
            points[leaf, f, slot] = np.inf
        # At most `slot` points precede this one, so no unread slot is overwritten.
        target = leaf if ranks[slot] < _LEAF_CAPACITY // 2 else new_leaf
        label = leaves.labels[leaf, slot]
        _store_point(leaves, label, target, leaves.sizes[target], state.point)
        leaves.sizes[target] += 1


@inline_jit
def _append_point(state: _State, label: int, leaf: int) -> None:
    _store_point(state.leaves, label, leaf, state.leaves.sizes[leaf], state.point)
    state.leaves.sizes[leaf] += 1
    if state.leaves.sizes[leaf] == _LEAF_CAPACITY:
        _split_leaf(state, leaf)


@jit_kernel
def _index_centers(
    state: _State, params: SearchParameters, start: int, stop: int
) -> None:
    for label in range(start, stop):
        _load_center(state, params, label)
        _append_point(state, label, _find_nearest_leaf(state))


@inline_jit
def _find_match(
    state: _State,
    params: SearchParameters,
    X: np.ndarray,
    i: int,
    match: Match,
    queue: LRUQueue | None,
) -> Match:
    leaves = state.leaves
    distances = state.slot_distances[:_LEAF_CAPACITY]
    scale = compute_scale_factor(X[i], 1.0, params.angular)
    if scale == 0:
        return Match(ZERO_NORM, 0.0, False)
    row_error = _load_point(state, X[i], scale)
    box_distances = state.box_distances[: round_up_to_lanes(leaves.n_leaves[0])]
    leaf = first_leaf = _find_nearest_leaf(state)
    limit = compute_pruning_limit(match.distance, params.angular, row_error)
    while leaf >= 0:
        candidate_bits = compute_leaf_distances(
            leaves.boxes, leaf, state.point, limit, box_distances, distances
        )
        # The nearest candidate comes first, since it prunes the most others.
        min_distance = compute_min(distances) if candidate_bits else np.float32(np.inf)
        while min_distance <= limit:
            slot = find_first_less_equal(distances, min_distance)
            label = np.int64(leaves.labels[leaf, slot])
            if not is_evicted(queue, label):
                match = compare_dense_center(match, X[i], label, state.sums, params)
            distances[slot] = np.inf
            min_distance = compute_min(distances)
            limit = compute_pruning_limit(match.distance, params.angular, row_error)
        leaf = find_next_leaf(box_distances, limit, leaf, first_leaf)
    return match


@inline_jit
def _insert_row(
    state: _State, params: SearchParameters, X: np.ndarray, insertion: Insertion
) -> None:
    _, _, label, is_new = insertion
    add_dense_row(state.sums, params, X, insertion)
    _load_center(state, params, label)
    if is_new:
        _append_point(state, label, state.nearest_leaf[0])
    else:
        position = state.leaves.positions[label]
        leaf = position // _LEAF_CAPACITY
        _store_point(state.leaves, label, leaf, position % _LEAF_CAPACITY, state.point)


class BoxBackend(Backend):
    kernel = staticmethod(build_assign_kernel(_find_match, _insert_row))
    compile_cost = 2

    @staticmethod
    def get_block_size(n_centers: int) -> int:
        return 4096

    @staticmethod
    def estimate_row_cost(n_centers: int, n_values: float) -> float:
        return 600 + n_centers * n_values / 100

    def _build_index(self, workload: WorkloadEstimate) -> None:
        capacity = len(self._weights)
        max_leaves = 2 * capacity // _LEAF_CAPACITY + 1  # A leaf is at least half full.
        origin = self.estimate_origin()
        self._dtype = self._select_dtype(origin)
        self._leaves = _Leaves(
            allocate_boxes(max_leaves, self.n_features, _LEAF_CAPACITY, self._dtype),
            origin,
            labels=np.zeros((max_leaves, _LEAF_CAPACITY), np.int32),
            sizes=np.zeros(max_leaves, np.int64),
            positions=np.zeros(capacity, np.int64),
            n_leaves=np.ones(1, np.int64),
        )
        params = self.build_parameters(0.0)
        state = self._build_state(self._sums, params)
        row_cost = self.estimate_row_cost(len(self), self.n_features)
        for block in split_into_tasks(len(self), row_cost):
            _index_centers(state, params, block.start, block.stop)

    def _select_dtype(self, origin: np.ndarray) -> type:
        """Return float32 if it resolves neighboring centers far from the origin."""
        if len(self) < _LEAF_CAPACITY:
            return np.float32
        radii = np.sort(np.abs(self.sample_centers() - origin).max(axis=1))
        inner_radius = radii[len(radii) * 4 // 10]
        outer_radius = radii[len(radii) * 19 // 20]
        center_spacing = inner_radius / len(self) ** (1 / self.n_features)
        return np.float32 if outer_radius < 1e5 * center_spacing else np.float64

    def _build_state(self, X: np.ndarray, params: SearchParameters) -> _State:
        max_leaves = round_up_to_lanes(len(self._leaves.sizes))
        return _State(
            self._sums,
            self._leaves,
            point=np.empty(self.n_features, self._dtype),
            box_distances=np.empty(max_leaves, self._dtype),
            slot_distances=np.empty(_LEAF_CAPACITY, self._dtype),
            nearest_leaf=np.zeros(1, int),
        )
