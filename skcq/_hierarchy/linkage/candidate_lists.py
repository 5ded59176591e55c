"""Kernels for nearest-neighbor chains over cluster means and weights.

Under Ward's linkage, and under average linkage of cosine distances, the distance is

    (|mean_a - mean_b|^2 + variance_a + variance_b) / (divisor_a + divisor_b).

Ward's has variances of 0 and divisors of 1 / (2 weight), and is the squared height.
Average cosine has the variances of the unit rows, and divisors of 1.

Each cluster has a list of candidate neighbors, each with a key that is a lower bound on
its distance, and one bound for the clusters that are not listed. The invariant is that
no other cluster is nearer than both the bound and the keys of the candidates that it
has absorbed. Merges preserve it, since a merged cluster is no nearer than its nearer
part. So the nearest candidate, if under the bound, is the nearest of all clusters.
"""

from typing import NamedTuple

import numpy as np

from skcq._arrays.labels import find_root
from skcq._distances.kernels import EUCLIDEAN, accumulate_differences, get_tie_tolerance
from skcq._hierarchy.linkage.chains import Clusters, MergeLog, build_chain_kernel
from skcq._neighbors.candidate_lists import insert_candidate
from skcq._runtime.compilation import inline_jit
from skcq._runtime.simd import fast_max, fast_min

# Greater than any distance, yet finite when multiplied by a weight.
MAX_DISTANCE = 1e250


class CandidateLists(NamedTuple):
    """A list for each cluster id. The last list is scratch space for merges."""

    candidates: np.ndarray  # -1 in an empty entry.
    keys: np.ndarray
    bounds: np.ndarray
    positions: np.ndarray  # The index of each id in the list last deduplicated.


class MeansState(NamedTuple):
    """The state of an agglomeration over means and weights."""

    clusters: Clusters
    log: MergeLog
    lists: CandidateLists
    means: np.ndarray
    parents: np.ndarray  # A union-find forest of cluster ids.
    min_weight: float
    is_cosine: bool


@inline_jit
def evaluate_pair(a: int, b: int, state: MeansState) -> float:
    """Return the distance between clusters, and update the nearest neighbor of a."""
    clusters = state.clusters
    square = accumulate_differences(state.means[a], state.means[b], 1.0, EUCLIDEAN)
    if state.is_cosine:
        distance = (square + (clusters.variances[a] + clusters.variances[b])) / 2
    else:
        distance = square / (0.5 / clusters.weights[a] + 0.5 / clusters.weights[b])
    best = clusters.nearest_distances[a]
    is_tied = abs(distance - best) <= get_tie_tolerance(best, state.is_cosine)
    if b < clusters.nearest[a] if is_tied else distance < best:
        clusters.nearest[a] = b
    clusters.nearest_distances[a] = fast_min(best, distance)
    return distance


@inline_jit
def add_candidate(lists: CandidateLists, a: int, b: int, key: float) -> None:
    """Insert b into the sorted list of a, whose last key becomes its bound."""
    insert_candidate(lists, a, b, key, 0.0)
    lists.bounds[a] = lists.keys[a, lists.keys.shape[1] - 1]


@inline_jit
def _deduplicate_list(a: int, state: MeansState) -> None:
    """Replace the candidates of a by the clusters that absorbed them, each once."""
    candidates = state.lists.candidates[a]
    keys = state.lists.keys[a]
    positions = state.lists.positions
    for k in range(len(keys)):
        if candidates[k] >= 0:
            b = find_root(state.parents, np.int64(candidates[k]))
            candidates[k] = -1
            if positions[b] < k and candidates[positions[b]] == b:
                keys[positions[b]] = fast_min(keys[positions[b]], keys[k])
            elif b != a:
                candidates[k] = b
                positions[b] = k


@inline_jit
def _find_nearest(a: int, state: MeansState) -> bool:
    clusters = state.clusters
    candidates = state.lists.candidates[a]
    keys = state.lists.keys[a]
    _deduplicate_list(a, state)
    clusters.nearest_distances[a] = best = MAX_DISTANCE
    for k in range(len(keys)):
        if candidates[k] >= 0 and keys[k] <= best:
            keys[k] = evaluate_pair(a, np.int64(candidates[k]), state)
            best = clusters.nearest_distances[a]
            best += get_tie_tolerance(best, state.is_cosine)
    is_certain = best < state.lists.bounds[a]
    clusters.searched_at[a] = state.log.length[0] if is_certain else -1
    return is_certain


@inline_jit
def _apply_lance_williams(
    to_a: float, to_b: float, weight_ratio: float, log: MergeLog
) -> float:
    """Return the distance from a third cluster to the union that `log` is recording.

    `weight_ratio` is the third cluster's weight over the union's under Ward's linkage,
    and 0 under average linkage.
    """
    m = log.length[0]
    average = log.fractions[m, 0] * to_a + log.fractions[m, 1] * to_b
    excess = to_a + to_b - log.heights[m]
    return average / (1 + weight_ratio) + excess * (weight_ratio / (1 + weight_ratio))


@inline_jit
def _merge_lists(a: int, b: int, state: MeansState) -> None:
    lists = state.lists
    log = state.log
    weights = state.clusters.weights
    candidates, keys, bounds, positions = lists
    height = log.heights[log.length[0]]
    merged = len(keys) - 1
    inverse_weight = 0.0 if state.is_cosine else 1 / (weights[a] + weights[b])
    bound_a = fast_max(bounds[a], height)
    bound_b = fast_max(bounds[b], height)
    # The distance is least for the lightest third cluster, or for an infinite weight.
    min_ratio = state.min_weight * inverse_weight
    bound = _apply_lance_williams(bound_a, bound_b, min_ratio, log)
    bounds[merged] = fast_min(bound, bound_a + bound_b - height)
    for k in range(keys.shape[1]):
        candidates[merged, k] = -1
        keys[merged, k] = bounds[merged]

    for side in (a, b):
        _deduplicate_list(side, state)
    for side in (a, b):
        for k in range(keys.shape[1]):
            c = np.int64(candidates[side, k])
            if c < 0 or c in (a, b):
                continue
            to_a = fast_min(keys[a, k], bound_a) if side == a else bound_a
            to_b = bound_b
            if candidates[b, positions[c]] == c:
                to_b = fast_min(keys[b, positions[c]], bound_b)
                candidates[b, positions[c]] = -1
            key = _apply_lance_williams(to_a, to_b, weights[c] * inverse_weight, log)
            add_candidate(lists, merged, c, key)
    for k in range(keys.shape[1]):
        candidates[a, k] = candidates[merged, k]
        keys[a, k] = keys[merged, k]
    bounds[a] = bounds[merged]


@inline_jit
def _merge_clusters(a: int, b: int, state: MeansState) -> None:
    _merge_lists(a, b, state)
    m = state.log.length[0]
    fraction_a = state.log.fractions[m, 0]
    fraction_b = state.log.fractions[m, 1]
    mean_a = state.means[a]
    mean_b = state.means[b]
    if state.is_cosine:
        variances = state.clusters.variances
        square = accumulate_differences(mean_a, mean_b, 1.0, EUCLIDEAN)
        within = fraction_a * variances[a] + fraction_b * variances[b]
        variances[a] = within + fraction_a * fraction_b * square
    # Start from the heavier mean, so that a distant, light one costs no precision.
    start = mean_a if fraction_a >= fraction_b else mean_b
    step = fraction_b if fraction_a >= fraction_b else -fraction_a
    for j in range(len(mean_a)):
        mean_a[j] = start[j] + step * (mean_b[j] - mean_a[j])
    state.parents[b] = a


walk_candidate_chains = build_chain_kernel(_find_nearest, _merge_clusters)
