"""A flat spatial index of low-dimensional points: leaves with bounding boxes.

A search computes its distance to every box, and visits only the leaves within its
limit. A leaf stores its points in slots. All distances in this module are squared.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from skcq._runtime import tuning
from skcq._runtime.compilation import inline_jit
from skcq._runtime.simd import (
    LANES,
    allocate_aligned,
    broadcast_scalar,
    fast_max,
    fast_min,
    find_first_bit,
    load_vector,
    mask_less_equal,
    round_up_to_lanes,
    store_vector,
)

# The number of slots per leaf in `build_boxes`.
LEAF_SIZE = 2 * LANES


class Boxes(NamedTuple):
    """An empty slot or leaf is at an infinite distance from every point."""

    points: np.ndarray  # (leaf, feature, slot)
    low: np.ndarray  # (leaf // LANES, feature, leaf % LANES)
    high: np.ndarray


def is_box_search_efficient(shape: tuple[int, ...], metric: str) -> bool:
    """Return whether this index is faster than all pairwise distances."""
    return (
        metric == "euclidean"
        and shape[1] <= tuning.MAX_NARROW_FEATURES
        and shape[0] > tuning.MIN_POINTS_FOR_BOXES
    )


def compute_spatial_order(points: np.ndarray) -> np.ndarray:
    """Return a permutation under which nearby points mostly share a leaf."""
    return KDTree(points, leafsize=LANES).indices


def allocate_boxes(n_leaves: int, n_features: int, n_slots: int, dtype: type) -> Boxes:
    """Return `n_leaves` empty leaves."""
    shape = round_up_to_lanes(n_leaves) // LANES, n_features, LANES
    return Boxes(
        allocate_aligned((n_leaves, n_features, n_slots), np.inf, dtype),
        allocate_aligned(shape, np.inf, dtype),
        allocate_aligned(shape, -np.inf, dtype),
    )


def build_boxes(points: np.ndarray) -> Boxes:
    """Index the points in their order: point i is in leaf `i // LEAF_SIZE`."""
    starts = np.arange(0, len(points), LEAF_SIZE)
    boxes = allocate_boxes(len(starts), points.shape[1], LEAF_SIZE, np.float64)
    leaves, slots = np.divmod(np.arange(len(points)), LEAF_SIZE)
    boxes.points[leaves, :, slots] = points
    vectors, lanes = np.divmod(starts // LEAF_SIZE, LANES)
    boxes.low[vectors, :, lanes] = np.minimum.reduceat(points, starts)
    boxes.high[vectors, :, lanes] = np.maximum.reduceat(points, starts)
    return boxes


@inline_jit
def get_box_bounds(boxes: Boxes, leaf: int) -> tuple[np.ndarray, np.ndarray]:
    """Return writable views of the lower and the upper corner of a leaf's box."""
    vector = leaf // LANES
    lane = leaf % LANES
    return boxes.low[vector, :, lane], boxes.high[vector, :, lane]


@inline_jit
def compute_box_distances(boxes: Boxes, x: np.ndarray, out: np.ndarray) -> None:
    """Write the distances to the first `len(out)` boxes, a multiple of `LANES`."""
    for start in range(0, len(out), LANES):
        distances = broadcast_scalar(x[0] - x[0])  # Zeros in the dtype of x.
        for f in range(len(x)):
            offset = start * len(x) + f * LANES
            low = load_vector(boxes.low, offset)
            high = load_vector(boxes.high, offset)
            difference = fast_min(fast_max(low, x[f]), high) - x[f]
            distances = distances + difference * difference
        store_vector(out, start, distances)


@inline_jit
def compute_leaf_distances(
    boxes: Boxes,
    leaf: int,
    x: np.ndarray,
    limit: float,
    box_distances: np.ndarray,
    out: np.ndarray,
) -> int:
    """Write the distances to a leaf's slots; return a bit mask of those <= `limit`.

    The leaf is marked as visited by an infinite entry in `box_distances`.
    """
    points = boxes.points[leaf]
    box_distances[leaf] = np.inf
    bits = 0
    for start in range(0, len(out), 2 * LANES):
        left = right = broadcast_scalar(x[0] - x[0])
        for f in range(len(x)):
            left_difference = x[f] - load_vector(points[f], start)
            right_difference = x[f] - load_vector(points[f], start + LANES)
            left = left + left_difference * left_difference
            right = right + right_difference * right_difference
        store_vector(out, start, left)
        store_vector(out, start + LANES, right)
        if mask_less_equal(fast_min(left, right), limit):
            left_bits = mask_less_equal(left, limit)
            right_bits = mask_less_equal(right, limit)
            bits |= (left_bits | right_bits << LANES) << start
    return bits


@inline_jit
def find_next_leaf(
    box_distances: np.ndarray, limit: float, last_leaf: int, first_leaf: int
) -> int:
    """Return an unvisited leaf within the finite `limit`, or -1 if there is none.

    A search scans cyclically from `first_leaf`, since leaves with nearby indices tend
    to be near in space. `last_leaf` is the leaf that it visited last.
    """
    start = last_leaf & -LANES
    bits = mask_less_equal(load_vector(box_distances, start), limit)
    while not bits:
        start = start + LANES if start + LANES < len(box_distances) else 0
        if start == first_leaf & -LANES:
            return -1
        bits = mask_less_equal(load_vector(box_distances, start), limit)
    return start + find_first_bit(bits)
