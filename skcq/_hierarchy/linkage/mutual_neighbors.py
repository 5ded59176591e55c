"""The first merges in few Euclidean dimensions, found with a bounding-box index.

Two clusters are no nearer than their means, so a cluster's nearest neighbor is among
the few whose means are close. Each round merges all pairs of mutual nearest neighbors,
with ties broken as in `chains`.
"""

import math
from typing import NamedTuple

import numpy as np

from skcq._arrays.rows import compute_squared_norm
from skcq._distances.kernels import EUCLIDEAN, compute_dense_distance, get_tie_tolerance
from skcq._distances.moments import estimate_median_point
from skcq._hierarchy.linkage.chains import AVERAGE, WARD
from skcq._hierarchy.linkage.distances import Leaves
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
from skcq._runtime.compilation import as_readonly, inline_jit, jit_kernel
from skcq._runtime.progress import ProgressCallback
from skcq._runtime.simd import LANES, find_first_bit
from skcq._runtime.threads import map_threads, split_into_tasks


class _Seeds(NamedTuple):
    """The seeds, in one linked list per cluster."""

    points: np.ndarray
    weights: np.ndarray
    variances: np.ndarray
    next_seeds: np.ndarray  # The next seed of the same cluster, or -1.


class _Clusters(NamedTuple):
    """The active clusters, in spatial order."""

    first_seeds: np.ndarray  # Also the lowest seed.
    last_seeds: np.ndarray
    weights: np.ndarray
    means: np.ndarray
    nearest: np.ndarray  # -1 if unknown.
    nearest_distances: np.ndarray


@inline_jit
def _compute_linkage_distance(
    a: int, b: int, clusters: _Clusters, seeds: _Seeds, linkage: int
) -> tuple[float, int]:
    """Return the distance between clusters, and the number of pairs evaluated."""
    weight_a = clusters.weights[a]
    weight_b = clusters.weights[b]
    if linkage == WARD:
        distance = compute_dense_distance(
            clusters.means[a], clusters.means[b], 1.0, EUCLIDEAN
        )
        return distance * math.sqrt(2 * weight_a * weight_b / (weight_a + weight_b)), 1
    total = 0.0
    maximum = 0.0
    n_pairs = 0
    i = clusters.first_seeds[a]
    while i >= 0:
        j = clusters.first_seeds[b]
        while j >= 0:
            distance = compute_dense_distance(
                seeds.points[i], seeds.points[j], 1.0, EUCLIDEAN
            )
            square = distance * distance + (seeds.variances[i] + seeds.variances[j])
            total += seeds.weights[i] * seeds.weights[j] * math.sqrt(square)
            maximum = max(maximum, distance)
            n_pairs += 1
            j = seeds.next_seeds[j]
        i = seeds.next_seeds[i]
    return total / (weight_a * weight_b) if linkage == AVERAGE else maximum, n_pairs


@jit_kernel
def _find_nearest(
    queries: np.ndarray,
    clusters: _Clusters,
    boxes: Boxes,
    seeds: _Seeds,
    linkage: int,
    min_weight: float,
    box_distances: np.ndarray,
    squares: np.ndarray,
) -> int:
    """Update the neighbors of `queries`; return the number of pairs evaluated.

    `box_distances` and `squares` are scratch space.
    """
    n_pairs = 0
    first_seeds = clusters.first_seeds
    for a in queries:
        mean = clusters.means[a]
        # The distance between means is at most the linkage distance times this factor.
        factor = 1.0
        if linkage == WARD:
            factor = math.sqrt(0.5 / clusters.weights[a] + 0.5 / min_weight)
        # A bound on the rounding error of nearby means after a thousand updates.
        max_error = 1e-13 * math.sqrt(compute_squared_norm(mean))
        nearest = a
        best = max_square = 1e300
        leaf = a // LEAF_SIZE
        compute_box_distances(boxes, mean, box_distances)
        while leaf >= 0:
            mask = compute_leaf_distances(
                boxes, leaf, mean, max_square, box_distances, squares
            )
            while mask:
                slot = find_first_bit(mask)
                mask &= mask - 1
                b = leaf * LEAF_SIZE + slot
                loses_tie = best == 0 and first_seeds[b] > first_seeds[nearest]
                if b == a or squares[slot] > max_square or loses_tie:
                    continue
                distance, cost = _compute_linkage_distance(
                    a, b, clusters, seeds, linkage
                )
                is_tied = abs(distance - best) <= get_tie_tolerance(best, False)
                is_lower = first_seeds[b] < first_seeds[nearest]
                if is_lower if is_tied else distance < best:
                    nearest = b
                best = min(best, distance)
                n_pairs += cost
                max_square = (best * factor * (1 + 1e-9) + max_error) ** 2
            leaf = find_next_leaf(box_distances, max_square, leaf, a // LEAF_SIZE)
        clusters.nearest[a] = nearest
        clusters.nearest_distances[a] = best
    return n_pairs


def _update_neighbors(clusters: _Clusters, seeds: _Seeds, linkage: int) -> float:
    """Find the unknown nearest neighbors; return the cost, in pairs of seeds."""
    queries = np.flatnonzero(clusters.nearest < 0)
    boxes = build_boxes(clusters.means)
    min_weight = clusters.weights.min()
    search_cost = len(clusters.weights) / tuning.CLUSTERS_PER_PAIR

    def search_batch(batch: slice) -> int:
        scratch = np.empty(len(boxes.low) * LANES), np.empty(LEAF_SIZE)
        return _find_nearest(
            queries[batch], clusters, boxes, seeds, linkage, min_weight, *scratch
        )

    tasks = split_into_tasks(len(queries), tuning.BOX_SEARCH_STEPS)
    return sum(map_threads(search_batch, tasks)) + len(queries) * search_cost


def merge_mutual_neighbors(
    leaves: Leaves, linkage: int, progress: ProgressCallback
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Merge in rounds while that is faster than the row cache.

    Return the lowest seed on each side of each merge, the heights, and the shifted
    means of the remaining clusters in the order of their lowest seeds.
    """
    points, weights, variances, _ = leaves
    n_clusters = len(points)
    order = compute_spatial_order(points)
    seeds = _Seeds(
        points=as_readonly(points),
        weights=as_readonly(weights),
        variances=as_readonly(variances),
        next_seeds=np.full(n_clusters, -1),
    )
    clusters = _Clusters(
        first_seeds=order,
        last_seeds=order.copy(),
        weights=weights[order],
        means=points[order] - estimate_median_point(points),
        nearest=np.full(n_clusters, -1),
        nearest_distances=np.zeros(n_clusters),
    )
    pairs = []
    heights = []
    excess_cost = 0.0
    # On a grid, ties let few pairs merge in the first rounds, so allow some excess.
    while n_clusters > 3 and excess_cost < n_clusters**2 / 100:
        search_cost = _update_neighbors(clusters, seeds, linkage)
        first_seeds = clusters.first_seeds
        nearest = clusters.nearest
        is_mutual = first_seeds[nearest[nearest]] == first_seeds
        a = np.flatnonzero(is_mutual & (first_seeds < first_seeds[nearest]))
        pairs.append(first_seeds[np.column_stack([a, nearest[a]])])
        heights.append(clusters.nearest_distances[a])
        clusters = _merge_pairs(clusters, a, nearest[a], seeds.next_seeds)
        progress(len(a))
        n_clusters = len(clusters.weights)
        # In the row cache, a merge costs about one pair per cluster.
        cost = search_cost + tuning.ROUND_COST * (n_clusters + 500)
        excess_cost = max(excess_cost + cost - len(a) * n_clusters, 0.0)
    means = clusters.means[clusters.first_seeds.argsort()]
    return np.concatenate(pairs), np.concatenate(heights), means


def _merge_pairs(
    clusters: _Clusters, a: np.ndarray, b: np.ndarray, next_seeds: np.ndarray
) -> _Clusters:
    """Merge each b into its a, and invalidate the neighbors that this changes."""
    first_seeds, last_seeds, weights, means, nearest, _ = clusters
    next_seeds[last_seeds[a]] = first_seeds[b]
    last_seeds[a] = last_seeds[b]
    weights[a] += weights[b]
    means[a] += (weights[b] / weights[a])[:, None] * (means[b] - means[a])
    is_active = np.ones(len(weights), bool)
    is_active[b] = False
    new_indices = np.cumsum(is_active) - 1
    new_indices[a] = new_indices[b] = -1
    nearest[:] = new_indices[nearest]
    return _Clusters(*(array[is_active] for array in clusters))
