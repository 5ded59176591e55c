"""The nearest point in another component, for low-dimensional Euclidean points."""

import numpy as np

from skcq._neighbors.boxes import (
    LEAF_SIZE,
    Boxes,
    build_boxes,
    compute_box_distances,
    compute_leaf_distances,
    compute_spatial_order,
    find_next_leaf,
)
from skcq._runtime import tuning
from skcq._runtime.compilation import jit_kernel
from skcq._runtime.simd import find_first_bit, round_up_to_lanes
from skcq._runtime.threads import map_threads, split_into_tasks


@jit_kernel
def _find_nearest_points(
    query_indices: np.ndarray,
    points: np.ndarray,
    boxes: Boxes,
    components: np.ndarray,
    leaf_components: np.ndarray,
    bound_indices: np.ndarray,
    upper_bounds: np.ndarray,
    nearest: np.ndarray,
    distances: np.ndarray,
    box_distances: np.ndarray,
    slot_distances: np.ndarray,
) -> None:
    """Update `nearest`, `distances` and `upper_bounds`. All distances are squared.

    Threads race to lower `upper_bounds`. That is safe, since every value written there
    is the distance of an actual pair.
    """
    for i in query_indices:
        x = points[i]
        component = components[i]
        limit = upper_bounds[bound_indices[i]]
        if distances[i] > limit:
            continue
        distances[i] = limit
        leaf = i // LEAF_SIZE
        compute_box_distances(boxes, x, box_distances)
        while leaf >= 0 and limit >= 0:
            box_distances[leaf] = np.inf
            bits = 0
            if leaf_components[leaf] != component:
                bits = compute_leaf_distances(
                    boxes, leaf, x, limit, box_distances, slot_distances
                )
            while bits:
                slot = find_first_bit(bits)
                bits &= bits - 1
                j = leaf * LEAF_SIZE + slot
                if slot_distances[slot] <= limit and components[j] != component:
                    nearest[i] = j
                    distances[i] = slot_distances[slot]
                    # The next lower float, so that the first of equal distances wins.
                    limit = distances[i] * (1 - 2.0**-53) if distances[i] else -1.0
            leaf = find_next_leaf(box_distances, limit, leaf, i // LEAF_SIZE)
        if distances[i] < upper_bounds[bound_indices[i]]:
            upper_bounds[bound_indices[i]] = distances[i]


class OtherComponentIndex:
    """Answers repeated queries while components merge, as in Boruvka's algorithm.

    All arguments and results refer to the permuted points `X[order]`.
    """

    def __init__(self, X: np.ndarray) -> None:
        self.order = compute_spatial_order(X)
        self._points = X[self.order].astype(np.float64, copy=False)
        self._boxes = build_boxes(self._points)
        self._nearest = np.full(len(X), -1)
        # Squared. Where `_nearest` is -1, a lower bound.
        self._distances = np.zeros(len(X))

    def find_nearest(
        self, components: np.ndarray, bound_indices: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each point's nearest point in another component, and their distance.

        The distance is squared. Only the minimum over the points with the same value in
        `bound_indices` is guaranteed: other points may get the index -1.
        """
        nearest = self._nearest
        distances = self._distances
        nearest[components[nearest] == components] = -1
        is_valid = nearest >= 0
        query_indices = np.flatnonzero(~is_valid)
        upper_bounds = np.full(len(components), 1e300)
        np.minimum.at(upper_bounds, bound_indices[is_valid], distances[is_valid])

        starts = np.arange(0, len(components), LEAF_SIZE)
        min_components = np.minimum.reduceat(components, starts)
        max_components = np.maximum.reduceat(components, starts)
        leaf_components = np.where(min_components == max_components, min_components, -1)

        def query_block(block: slice) -> None:
            _find_nearest_points(
                query_indices[block],
                self._points,
                self._boxes,
                components,
                leaf_components,
                bound_indices,
                upper_bounds,
                nearest,
                distances,
                np.empty(round_up_to_lanes(len(starts))),
                np.empty(LEAF_SIZE),
            )

        blocks = split_into_tasks(len(query_indices), tuning.BOX_SEARCH_STEPS)
        map_threads(query_block, blocks)
        return nearest, distances
