"""Kernels for nearest-neighbor chains over a cache of rows of the distance matrix.

Each cached row occupies a slot, and has a column for each cluster id. A merge writes no
column: a row replays the merge log when it is next read. Under Ward's linkage the rows
hold mean squared distances, from which the clusters' variances are subtracted on read.
"""

from typing import NamedTuple

import numpy as np

from skcq._distances.kernels import get_tie_tolerance
from skcq._hierarchy.linkage.chains import (
    AVERAGE,
    COMPLETE,
    SINGLE,
    WARD,
    Clusters,
    MergeLog,
    build_chain_kernel,
)
from skcq._runtime.compilation import inline_jit, jit_kernel
from skcq._runtime.simd import compute_min, fast_max, fast_min, find_first_less_equal


class RowCache(NamedTuple):
    """Rows of the distance matrix between clusters."""

    rows: np.ndarray  # Shape (n_slots, n_clusters).
    cluster_ids: np.ndarray  # The cluster in each slot; -1 if the slot is free.
    log_lengths: np.ndarray  # The merges applied to each slot; -1 if uninitialized.
    slots: np.ndarray  # The slot of each cluster; -1 if its row is not cached.


class CacheState(NamedTuple):
    """The state of an agglomeration over a `RowCache`."""

    clusters: Clusters
    log: MergeLog
    cache: RowCache
    scratch: np.ndarray  # Shape (n_clusters,).
    linkage: int
    is_cosine: bool


@inline_jit
def _combine_distances(
    to_a: float, to_b: float, fraction_a: float, fraction_b: float, linkage: int
) -> float:
    """Return the distance to the union of clusters a and b."""
    if linkage == COMPLETE:
        return fast_max(to_a, to_b)
    if linkage == SINGLE:
        return fast_min(to_a, to_b)
    return fraction_a * to_a + fraction_b * to_b


@inline_jit
def _replay_log(cache: RowCache, slot: int, log: MergeLog, linkage: int) -> None:
    row = cache.rows[slot]
    for m in range(np.uint64(cache.log_lengths[slot]), np.uint64(log.length[0])):
        a = log.pairs[m, 0]
        b = log.pairs[m, 1]
        row[a] = _combine_distances(
            row[a], row[b], log.fractions[m, 0], log.fractions[m, 1], linkage
        )
        row[b] = np.inf
    cache.log_lengths[slot] = log.length[0]


@inline_jit
def _find_nearest(cluster: int, state: CacheState) -> bool:
    clusters, log, cache, scratch, linkage, is_cosine = state
    slot = cache.slots[cluster]
    if slot < 0:
        return False
    _replay_log(cache, slot, log, linkage)
    row = cache.rows[slot]
    row[cluster] = np.inf
    if linkage == WARD:
        weights = clusters.weights
        variances = clusters.variances
        weight = weights[cluster]
        variance = variances[cluster]
        for j in range(len(row)):
            between_means = row[j] - variances[j] - variance
            scratch[j] = 2 * weight * weights[j] / (weight + weights[j]) * between_means
        row = scratch
    distance = fast_max(compute_min(row), 0.0)
    clusters.nearest[cluster] = find_first_less_equal(
        row, distance + get_tie_tolerance(distance, is_cosine)
    )
    clusters.nearest_distances[cluster] = distance
    clusters.searched_at[cluster] = log.length[0]
    return True


@inline_jit
def _merge_clusters(a: int, b: int, state: CacheState) -> None:
    clusters, log, cache, _, linkage, _ = state
    m = log.length[0]
    for cluster in (a, b):
        _replay_log(cache, cache.slots[cluster], log, linkage)
    row_a = cache.rows[cache.slots[a]]
    row_b = cache.rows[cache.slots[b]]
    fraction_a = log.fractions[m, 0]
    fraction_b = log.fractions[m, 1]
    for j in range(len(row_a)):
        row_a[j] = _combine_distances(
            row_a[j], row_b[j], fraction_a, fraction_b, linkage
        )
    cache.cluster_ids[cache.slots[b]] = -1
    cache.slots[b] = -1
    variances = clusters.variances
    between = log.heights[m] / (2 * (clusters.weights[a] + clusters.weights[b]))
    variances[a] = fraction_a * variances[a] + fraction_b * variances[b] + between


walk_cached_chains = build_chain_kernel(_find_nearest, _merge_clusters)


@jit_kernel
def update_neighbors(cluster_ids: np.ndarray, state: CacheState) -> None:
    """Find the nearest neighbors of clusters whose rows are cached."""
    for i in range(len(cluster_ids)):
        _find_nearest(cluster_ids[i], state)


@jit_kernel
def accumulate_block(
    block: np.ndarray,
    row_slots: np.ndarray,
    row_fractions: np.ndarray,
    column_ids: np.ndarray,
    column_fractions: np.ndarray,
    initial_row: np.ndarray,
    cache: RowCache,
    linkage: int,
) -> None:
    """Reduce a block of distances between seeds into their clusters' cached rows.

    A fraction is a seed's part of its cluster's weight. `block` and `row_fractions` are
    overwritten.
    """
    for i in range(len(block)):
        slot = row_slots[i]
        distances = block[i]
        fraction = row_fractions[i]
        if i + 1 < len(block) and row_slots[i + 1] == slot:
            # Combine the seeds of one cluster first, which needs no scatter.
            next_distances = block[i + 1]
            next_fraction = row_fractions[i + 1]
            for j in range(len(distances)):
                next_distances[j] = _combine_distances(
                    distances[j], next_distances[j], fraction, next_fraction, linkage
                )
            row_fractions[i + 1] = 1.0
            continue
        row = cache.rows[slot]
        if cache.log_lengths[slot] < 0:
            cache.log_lengths[slot] = 0
            for j in range(len(row)):
                row[j] = initial_row[j]
        if linkage in (AVERAGE, WARD):
            for j in range(len(column_ids)):
                row[column_ids[j]] += fraction * column_fractions[j] * distances[j]
        else:
            for j in range(len(column_ids)):
                row[column_ids[j]] = _combine_distances(
                    row[column_ids[j]], distances[j], 0.0, 0.0, linkage
                )


@jit_kernel
def copy_symmetric_entries(
    new_ids: np.ndarray, source_ids: np.ndarray, cache: RowCache
) -> None:
    """Fill columns `source_ids` of rows `new_ids` from the transposed entries."""
    rows = cache.rows
    slots = cache.slots
    for source in source_ids:
        source_row = rows[slots[source]]
        for cluster in new_ids:
            distance = source_row[np.uint64(cluster)]
            rows[np.uint64(slots[cluster]), np.uint64(source)] = distance


@jit_kernel
def replay_merges(
    slots: np.ndarray, cache: RowCache, log: MergeLog, linkage: int
) -> None:
    """Apply the pending merges to the rows in `slots`."""
    for slot in slots:
        _replay_log(cache, slot, log, linkage)
