"""The kernels of `ProjectionBackend`.

During insertion, threads bound a block of rows against the centers as they were before
the block. A center that moves keeps its old slot, marked as stale, and takes a new slot
at the end, against which each later row is bounded when it is inserted. Between blocks,
the slot of a center equals its label.
"""

import math
from typing import NamedTuple

import numpy as np

from skcq._arrays.rows import compute_scale_factor, compute_squared_norm
from skcq._distances.kernels import TIE_TOLERANCE
from skcq._neighbors.centers.lru_queue import LRUQueue, is_evicted
from skcq._neighbors.centers.matching import (
    ZERO_NORM,
    Insertion,
    Match,
    SearchParameters,
    accept_dense_center,
    add_dense_row,
    build_assign_kernel,
    compare_dense_center,
    compute_pruning_limit,
    to_squared_euclidean,
)
from skcq._neighbors.projection_bounds import (
    GROUP_SIZE,
    compute_block_bounds,
    compute_row_bounds,
)
from skcq._neighbors.projections import (
    Projections,
    center_point,
    copy_to_slot,
    get_norm_bound,
    quantize_point,
)
from skcq._runtime.compilation import inline_jit, jit_kernel
from skcq._runtime.simd import (
    LANES,
    compute_min,
    find_first_less_equal,
    round_up_to_lanes,
)


class SlotIndex(NamedTuple):
    """The projections of the centers."""

    origin: np.ndarray
    slots: Projections
    labels: np.ndarray  # (slot,): -1 for a stale slot
    center_slots: np.ndarray  # (center,)
    n_slots: np.ndarray  # (1,)
    # Upper bounds above this are invalid. It is 0 if the basis excludes features.
    max_upper_bound: float


class Components(NamedTuple):
    """Leading components, updated linearly since projecting a moved center is slow."""

    rows: np.ndarray
    centers: np.ndarray  # float64, so that the updates accumulate no rounding error
    norm_bounds: np.ndarray  # (center,): see `quantize_point`
    origin: np.ndarray


class State(NamedTuple):
    sums: np.ndarray
    centers: SlotIndex
    components: Components | None  # For insertion with principal axes.
    rows: Projections
    bounds: np.ndarray  # (row, slot): lower bounds on squared distances
    group_minima: np.ndarray  # (row, group)
    # The number of slots that are bounded by blocks. If 0, `bounds` has a single row.
    n_block_slots: int
    group_buffer: np.ndarray  # Scratch space of `compute_block_bounds`.
    n_exact_distances: np.ndarray  # (1,)
    point: np.ndarray  # Scratch space for a moved center,
    point_projection: Projections  # and for its projection.
    n_components: int


@inline_jit
def _bound_block(state: State, params: SearchParameters, start: int) -> None:
    """Fill `bounds` and `group_minima` for the rows from `start` on."""
    limit = compute_pruning_limit(min(params.threshold, 1e100), params.angular, 0.0)
    compute_block_bounds(
        state.rows,
        start,
        state.centers.slots,
        state.n_block_slots,
        limit,
        state.group_buffer,
        (state.bounds, state.group_minima),
    )


precompute_bounds = jit_kernel(_bound_block)


@inline_jit
def _find_match(
    state: State,
    params: SearchParameters,
    X: np.ndarray,
    i: int,
    match: Match,
    queue: LRUQueue | None,
) -> Match:
    """Visit centers by ascending lower bound, until the bounds prune the rest."""
    index = state.centers
    rows = state.rows
    n_slots = index.n_slots[0]
    offset = i % len(state.bounds)
    if offset == 0 and not params.inserts:  # Few rows, so the bounds stay in the cache.
        _bound_block(state, params, i)
    if params.angular and rows.scales[i] == 0 and compute_squared_norm(X[i]) == 0:
        return Match(ZERO_NORM, 0.0, False)
    bounds = state.bounds[offset, : round_up_to_lanes(n_slots)]
    minima = state.group_minima[offset, : round_up_to_lanes(n_slots // GROUP_SIZE + 1)]
    compute_row_bounds(
        rows, i, index.slots, state.n_block_slots, n_slots, bounds, minima
    )
    squared_threshold = to_squared_euclidean(params.threshold, params.angular)
    max_upper_bound = min(squared_threshold, index.max_upper_bound)
    lower_bound = compute_min(minima)
    while lower_bound <= compute_pruning_limit(match.distance, params.angular, 0.0):
        group = find_first_less_equal(minima, lower_bound)
        group_bounds = bounds[group * GROUP_SIZE : (group + 1) * GROUP_SIZE]
        slot = group * GROUP_SIZE + find_first_less_equal(group_bounds, lower_bound)
        residual = np.float64(rows.residual_norms[i]) + index.slots.residual_norms[slot]
        tolerance = 8 * TIE_TOLERANCE * params.angular
        upper_bound = max(lower_bound, 0.0) + 2 * residual**2 + tolerance
        bounds[slot] = np.inf
        minima[group] = compute_min(group_bounds)
        lower_bound = compute_min(minima)
        label = index.labels[slot]
        if label < 0 or is_evicted(queue, label):
            continue
        if match.label < 0 and upper_bound < min(lower_bound, max_upper_bound):
            return accept_dense_center(X[i], label, state.sums, params)
        match = compare_dense_center(match, X[i], label, state.sums, params)
        state.n_exact_distances[0] += 1
    return match


@inline_jit
def _update_components(
    state: State,
    components: Components | None,
    insertion: Insertion,
    coefficients: tuple[float, float, float],
) -> float:
    """Write a moved center's components to `state.point`, and return its norm bound.

    The new center is a linear combination of the old center, the row and the origin,
    with these `coefficients`. Without principal axes, do nothing and return 0.
    """
    if components is None:
        return 0.0
    i, _, label, _ = insertion
    center_fraction, row_fraction, origin_fraction = coefficients
    center = components.centers[label]
    for f in range(len(center)):
        value = center_fraction * center[f] + row_fraction * components.rows[i, f]
        state.point[f] = center[f] = value + origin_fraction * components.origin[f]
    norm_bounds = components.norm_bounds
    row_bound = get_norm_bound(state.rows, i)
    norm_bounds[label] = center_fraction * norm_bounds[label] + row_fraction * row_bound
    return norm_bounds[label]


@inline_jit
def _insert_row(
    state: State, params: SearchParameters, X: np.ndarray, insertion: Insertion
) -> None:
    i, weight, label, is_new = insertion
    index = state.centers
    center_sum = state.sums[label]
    if is_new or index.center_slots[label] < state.n_block_slots:
        if not is_new:
            index.labels[label] = -1
        index.labels[index.n_slots[0]] = label
        index.center_slots[label] = index.n_slots[0]
        index.n_slots[0] += 1

    old_weight = params.center_weights[label] - weight
    row_weight = weight
    if params.angular:
        old_weight = math.sqrt(compute_squared_norm(center_sum))
        row_weight = weight * math.sqrt(compute_squared_norm(X[i]))
    add_dense_row(state.sums, params, X, insertion)
    new_weight = params.center_weights[label]
    scale = compute_scale_factor(center_sum, new_weight, params.angular)
    squared_norm = center_point(center_sum, scale, index.origin, state.point)
    origin_fraction = ((old_weight + row_weight) * scale - 1) * params.angular
    coefficients = old_weight * scale, row_weight * scale, origin_fraction
    norm_bound = _update_components(state, state.components, insertion, coefficients)
    norm = math.sqrt(squared_norm)
    quantize_point(
        state.point[: state.n_components],
        squared_norm,
        norm if norm_bound <= norm else norm_bound,
        len(center_sum),
        state.point_projection,
        0,
    )
    copy_to_slot(state.point_projection, 0, index.slots, index.center_slots[label])


assign_kernel = build_assign_kernel(_find_match, _insert_row)


@jit_kernel
def compact_slots(index: SlotIndex, start: int) -> None:
    """Move each center in a slot from `start` on back to the slot of its label.

    A label is never greater than its slot, so no unread slot is overwritten.
    """
    codes, scales, squared_norms, residual_norms = index.slots
    for slot in range(start, index.n_slots[0]):
        label = index.labels[slot]
        index.labels[slot] = slot
        if label != slot:
            source = codes[slot // LANES, :, slot % LANES]
            for f in range(len(source)):
                codes[label // LANES, f, label % LANES] = source[f]
            scales[label] = scales[slot]
            squared_norms[label] = squared_norms[slot]
            residual_norms[label] = residual_norms[slot]
            squared_norms[slot] = np.inf
            residual_norms[slot] = 0.0
            index.labels[label] = index.center_slots[label] = label
