"""The nearest-neighbor chain algorithm, for any way of finding nearest neighbors.

A chain leads from a cluster to its nearest neighbor, and on, until two clusters are
mutual nearest neighbors and merge. Such pairs may merge in any order, and ties go to
the lowest cluster id, so the tree does not depend on which chains are followed first.
Clusters are numbered in the order of their lowest seeds, and a merged cluster keeps the
lower id.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from skcq._runtime.compilation import inline_jit, jit_kernel
from skcq._runtime.simd import fast_max

AVERAGE, WARD, COMPLETE, SINGLE = range(4)
LINKAGE_CODES = {
    "average": AVERAGE,
    "complete": COMPLETE,
    "single": SINGLE,
    "ward": WARD,
}

# The lowest seed on each side of each merge, and the heights of the merges.
type Merges = tuple[np.ndarray, np.ndarray]

_UNVISITED, _ON_CHAIN, _BLOCKED = range(3)


class Clusters(NamedTuple):
    """Arrays indexed by cluster id. Ward's heights and distances are squared."""

    weights: np.ndarray
    variances: np.ndarray  # Maintained only where the linkage needs them.
    heights: np.ndarray
    sizes: np.ndarray  # The number of seeds; 0 once merged into another cluster.
    changed_at: np.ndarray  # The length of the merge log after its last merge.
    nearest: np.ndarray
    nearest_distances: np.ndarray
    searched_at: np.ndarray  # The length of the log when `nearest` was set, or -1.


class MergeLog(NamedTuple):
    """The merges so far, in preallocated arrays."""

    pairs: np.ndarray  # Shape (n_merges, 2): the surviving id and the absorbed id.
    fractions: np.ndarray  # Shape (n_merges, 2): their fractions of the total weight.
    heights: np.ndarray
    length: np.ndarray  # Shape (1,), so that kernels can update it.


class ChainState(Protocol):
    """The part of a backend's state that the chain algorithm uses."""

    @property
    def clusters(self) -> Clusters: ...

    @property
    def log(self) -> MergeLog: ...


def initialize_clusters(
    weights: np.ndarray, sizes: np.ndarray
) -> tuple[Clusters, MergeLog]:
    """Return clusters whose neighbors are unknown, and an empty merge log."""
    n_clusters = len(weights)
    clusters = Clusters(
        weights=weights.astype(np.float64),
        variances=np.zeros(n_clusters),
        heights=np.zeros(n_clusters),
        sizes=sizes,
        changed_at=np.zeros(n_clusters, np.int64),
        nearest=np.arange(n_clusters),
        nearest_distances=np.zeros(n_clusters),
        searched_at=np.full(n_clusters, -1),
    )
    log = MergeLog(
        pairs=np.zeros((n_clusters - 1, 2), np.uint32),
        fractions=np.zeros((n_clusters - 1, 2)),
        heights=np.zeros(n_clusters - 1),
        length=np.zeros(1, np.int64),
    )
    return clusters, log


def build_chain_kernel[State: ChainState](
    find_nearest: Callable[[int, State], bool],
    merge_clusters: Callable[[int, int, State], None],
) -> Callable[..., int]:
    """Return the kernel for `follow_chains`, with two inlined backend functions.

    `find_nearest(cluster, state)` updates a cluster's nearest neighbor, or returns
    False if that needs more distances. `merge_clusters(a, b, state)` updates the
    backend's state for the merge at `log.length[0]`, before `state.clusters` and the
    length are updated.
    """

    @jit_kernel
    def walk_chains(
        starts: np.ndarray,
        state: State,
        max_length: int,
        marks: np.ndarray,
        chain: np.ndarray,
        blocked: np.ndarray,
    ) -> int:
        weights, _, heights, sizes, changed_at, nearest, distances, searched_at = (
            state.clusters
        )
        log = state.log
        n_blocked = 0
        for i in range(len(starts)):
            top = starts[i]
            # Even a stale neighbor shows that this chain would join a blocked one.
            if sizes[top] == 0 or marks[top] or marks[nearest[top]]:
                continue
            depth = 0
            chain[0] = top
            marks[top] = _ON_CHAIN
            while log.length[0] < max_length:
                top = chain[depth]
                m = log.length[0]
                is_stale = (
                    searched_at[top] < changed_at[top]
                    or searched_at[top] < changed_at[nearest[top]]
                )
                if is_stale and not find_nearest(top, state):
                    blocked[n_blocked, 0] = chain[depth - (depth > 0)]
                    blocked[n_blocked, 1] = top
                    n_blocked += 1
                    break
                neighbor = nearest[top]
                if marks[neighbor] == _BLOCKED:
                    break
                if marks[neighbor] == _UNVISITED:
                    depth += 1
                    chain[depth] = neighbor
                    marks[neighbor] = _ON_CHAIN
                    continue
                # `neighbor` is the previous cluster, or under ties an earlier one.
                a, b = (top, neighbor) if top < neighbor else (neighbor, top)
                _record_merge(a, b, distances[top], weights, heights, log)
                merge_clusters(a, b, state)
                weights[a] += weights[b]
                heights[a] = log.heights[m]
                sizes[a] += sizes[b]
                sizes[b] = 0
                changed_at[a] = changed_at[b] = log.length[0] = m + 1
                while marks[neighbor] == _ON_CHAIN:
                    marks[chain[depth]] = _UNVISITED
                    depth -= 1
                if depth < 0:
                    depth = 0
                    chain[0] = a
                    marks[a] = _ON_CHAIN
            for j in range(depth + 1):
                marks[chain[j]] = _BLOCKED
            if n_blocked == len(blocked) or log.length[0] == max_length:
                break
        return n_blocked

    return walk_chains


@inline_jit
def _record_merge(
    a: int,
    b: int,
    distance: float,
    weights: np.ndarray,
    heights: np.ndarray,
    log: MergeLog,
) -> None:
    """Write the next entry of `log`, without incrementing its length."""
    m = log.length[0]
    total_weight = weights[a] + weights[b]
    log.pairs[m, 0] = a
    log.pairs[m, 1] = b
    log.fractions[m, 0] = weights[a] / total_weight
    log.fractions[m, 1] = weights[b] / total_weight
    log.heights[m] = fast_max(distance, fast_max(heights[a], heights[b]))


def follow_chains(
    kernel: Callable[..., int],
    starts: np.ndarray,
    state: ChainState,
    max_blocked: int,
    max_merges: int,
) -> np.ndarray:
    """Follow a chain from each of `starts` until it blocks for lack of distances.

    Return the last two clusters of each blocked chain; the last needs the distances.
    """
    n_clusters = len(state.clusters.sizes)
    max_length = min(int(state.log.length[0]) + max_merges, len(state.log.heights))
    marks = np.zeros(n_clusters, np.int8)
    chain = np.empty(n_clusters, np.int64)
    blocked = np.empty((max_blocked, 2), np.int64)
    return blocked[: kernel(starts, state, max_length, marks, chain, blocked)]
