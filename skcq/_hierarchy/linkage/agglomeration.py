"""Agglomeration over the full distance matrix, or over a cache of its rows."""

import numpy as np

from skcq._hierarchy.linkage.chains import (
    LINKAGE_CODES,
    SINGLE,
    Merges,
    follow_chains,
    initialize_clusters,
)
from skcq._hierarchy.linkage.distances import SeedDistances
from skcq._hierarchy.linkage.row_cache import (
    CacheState,
    RowCache,
    accumulate_block,
    copy_symmetric_entries,
    replay_merges,
    update_neighbors,
    walk_cached_chains,
)
from skcq._hierarchy.tree import find_surviving_ids
from skcq._runtime import tuning
from skcq._runtime.errors import allocate_array
from skcq._runtime.progress import ProgressCallback
from skcq._runtime.threads import get_core_count, open_thread_pool, split_range

# The cache holds a third of the rows up to this count, and an eighth if that is more.
_BASE_CACHED_ROWS = 2800
# The eighth is capped at this many distances, or 2.5 GB.
_MAX_CACHED_DISTANCES = 312_500_000


def get_cache_capacity(n_seeds: int, linkage: str) -> int:
    """Return how many rows of length `n_seeds` the cache holds."""
    n_rows = max(4 * tuning.LINKAGE_BATCH, min(n_seeds // 3, _BASE_CACHED_ROWS))
    # Under single linkage few clusters grow at a time, so memory can stay linear.
    if linkage != "single":
        n_rows = max(n_rows, min(n_seeds // 8, _MAX_CACHED_DISTANCES // n_seeds))
    return min(n_seeds, n_rows)


def merge_with_full_matrix(
    distances: SeedDistances, weights: np.ndarray, linkage: str, is_cosine: bool
) -> Merges:
    """Merge few seeds. This compiles and sets up far less than the row cache."""
    n_seeds = len(weights)
    ids = np.arange(n_seeds)
    matrix = np.empty((n_seeds, n_seeds))

    def fill_rows(rows: slice) -> None:
        block = distances.bind_columns(ids[rows.start :])(ids[rows])
        matrix[rows, rows.start :] = block
        matrix[rows.start :, rows] = block.T

    block_size = min(distances.max_block_rows, 128 if distances.use_threads else 8)
    tasks = split_range(n_seeds, block_size)
    with open_thread_pool(distances.use_threads and len(tasks) > 1) as map_tasks:
        map_tasks(fill_rows, tasks)
    clusters, log = initialize_clusters(weights, np.ones(n_seeds, np.int64))
    cache = RowCache(matrix, ids.copy(), np.zeros(n_seeds, np.int64), ids.copy())
    state = CacheState(
        clusters, log, cache, np.empty(n_seeds), LINKAGE_CODES[linkage], is_cosine
    )
    follow_chains(walk_cached_chains, ids, state, max_blocked=1, max_merges=n_seeds)
    return log.pairs.astype(np.int64), log.heights


class CachedAgglomeration:
    """Computes the rows that the chains need, and evicts others from the cache.

    `initial_labels` assigns each seed to a starting cluster, numbered by first
    appearance. Under Ward's linkage each starting cluster must be a single seed.
    """

    def __init__(
        self,
        distances: SeedDistances,
        weights: np.ndarray,
        initial_labels: np.ndarray,
        linkage: str,
        is_cosine: bool,
    ) -> None:
        n_seeds = len(weights)
        n_clusters = initial_labels.max() + 1
        capacity = get_cache_capacity(n_seeds, linkage) * n_seeds // n_clusters
        n_slots = min(capacity, n_clusters)
        cache = RowCache(
            rows=allocate_array(
                (n_slots, n_clusters),
                f"Linking {n_seeds:,} seeds",
                "Pass a smaller n_seeds, such as 4096.",
            ),
            cluster_ids=np.full(n_slots, -1),
            log_lengths=np.full(n_slots, -1),
            slots=np.full(n_clusters, -1),
        )
        clusters, log = initialize_clusters(
            np.bincount(initial_labels, weights), np.bincount(initial_labels)
        )
        scratch = np.empty(n_clusters)
        self._state = CacheState(
            clusters, log, cache, scratch, LINKAGE_CODES[linkage], is_cosine
        )
        self._distances = distances
        self._seed_weights = weights
        self._initial_labels = initial_labels
        # Distances to cached clusters of this size are copied instead of computed.
        always_copy = distances.is_expensive or n_clusters < n_seeds
        self._min_size_to_copy = 1 if always_copy else tuning.COPY_COST
        self._column_seeds = np.empty(0, np.int64)

    def merge_all(self, progress: ProgressCallback) -> Merges:
        """Merge until one cluster is left."""
        state = self._state
        log = state.log
        cached_ids = state.cache.cluster_ids
        batch = np.arange(min(len(log.heights) + 1, tuning.LINKAGE_BATCH))
        with open_thread_pool(self._distances.use_threads) as self._map_tasks:
            while True:
                self._load_rows(batch)
                # The first chain resumes where it blocked, which guarantees progress.
                starts = np.append(batch, cached_ids[cached_ids >= 0])
                previous_length = log.length[0]
                blocked = follow_chains(
                    walk_cached_chains,
                    starts,
                    state,
                    max_blocked=tuning.LINKAGE_BATCH,
                    max_merges=len(cached_ids),
                )
                progress(int(log.length[0] - previous_length))
                if log.length[0] == len(log.heights):
                    return log.pairs.astype(np.int64), log.heights
                waiting, requested = blocked.T.copy()
                prefetched = self._select_prefetch(waiting[0], requested)
                batch = np.append(requested, prefetched)
                self._evict_rows(len(batch), pinned=waiting)

    def _select_prefetch(self, cluster: int, requested: np.ndarray) -> np.ndarray:
        """Return unmerged, uncached clusters near `cluster`, to fill up the batch."""
        cache = self._state.cache
        n_prefetched = tuning.LINKAGE_BATCH // 2 - len(requested)
        if n_prefetched <= 0:
            return requested[:0]
        is_candidate = (self._state.clusters.changed_at == 0) & (cache.slots < 0)
        is_candidate[requested] = False
        candidates = np.flatnonzero(is_candidate)
        if len(candidates) <= n_prefetched:
            return candidates
        row = cache.rows[cache.slots[cluster], candidates]
        # Round to float32, so that rounding errors do not order tied distances.
        row = (row / (row.max() or 1)).astype(np.float32)
        cutoff = np.partition(row, n_prefetched)[n_prefetched]
        return candidates[row <= cutoff][:n_prefetched]

    def _evict_rows(self, n_slots: int, pinned: np.ndarray) -> None:
        """Free `n_slots` slots: evict the smallest clusters, the stalest first."""
        clusters = self._state.clusters
        cache = self._state.cache
        n_evicted = n_slots - np.count_nonzero(cache.cluster_ids < 0)
        if n_evicted <= 0:
            return
        cached = cache.cluster_ids[cache.cluster_ids >= 0]
        cached = np.setdiff1d(cached, pinned, assume_unique=True)
        order = np.lexsort((clusters.searched_at[cached], clusters.sizes[cached]))
        evicted = cached[order[:n_evicted]]
        cache.cluster_ids[cache.slots[evicted]] = -1
        cache.slots[evicted] = clusters.searched_at[evicted] = -1

    def _select_columns(self, seed_mask: np.ndarray) -> None:
        """Make `_compute_block` cover the seeds in `seed_mask`, and few others."""
        n_seeds = np.count_nonzero(seed_mask)
        is_covered = np.count_nonzero(seed_mask[self._column_seeds]) == n_seeds
        min_utilization = 0.85 if self._distances.is_expensive else 0.95
        if not is_covered or n_seeds < min_utilization * len(self._column_seeds):
            self._column_seeds = np.flatnonzero(seed_mask)
            self._compute_block = self._distances.bind_columns(self._column_seeds)

    def _load_rows(self, cluster_ids: np.ndarray) -> None:
        """Cache the rows of `cluster_ids`, copying entries where that is faster."""
        state = self._state
        clusters, log, cache, _, linkage, _ = state
        surviving_ids = find_surviving_ids(log.pairs[: log.length[0]], len(cache.slots))
        labels = surviving_ids[self._initial_labels]
        is_source = (cache.slots >= 0) & (clusters.sizes >= self._min_size_to_copy)
        source_ids = np.flatnonzero(is_source)
        source_slots = cache.slots[source_ids]
        last_change = clusters.changed_at[cluster_ids].max()
        is_stale = cache.log_lengths[source_slots] < last_change
        replay_merges(source_slots[is_stale], cache, log, linkage)
        self._select_columns(~is_source[labels])
        fractions = self._seed_weights / clusters.weights[labels]
        columns = (
            labels[self._column_seeds].astype(np.uint32),
            fractions[self._column_seeds],
        )
        initial_row = np.where((clusters.sizes > 0) & (linkage != SINGLE), 0, np.inf)

        free_slots = np.flatnonzero(cache.cluster_ids < 0)[: len(cluster_ids)]
        cache.cluster_ids[free_slots] = cluster_ids
        cache.log_lengths[free_slots] = -1
        cache.slots[cluster_ids] = free_slots
        seeds = np.flatnonzero(np.isin(labels, cluster_ids, kind="table"))
        seeds = seeds[np.argsort(labels[seeds], kind="stable")]
        sorted_labels = labels[seeds]
        # Matrix products are faster on tall blocks; others should fit the CPU cache.
        block_size = max(8, 2**18 // len(self._column_seeds))
        if self._distances.is_expensive:
            block_size = self._distances.max_block_rows

        def load_clusters(ids: np.ndarray) -> None:
            start, stop = sorted_labels.searchsorted([ids[0], ids[-1] + 1])
            for batch in split_range(stop - start, block_size):
                rows = seeds[start:stop][batch]
                block = self._compute_block(rows)
                slots = cache.slots[labels[rows]]
                accumulate_block(
                    block, slots, fractions[rows], *columns, initial_row, cache, linkage
                )
            cache.log_lengths[cache.slots[ids]] = log.length[0]
            copy_symmetric_entries(ids, source_ids, cache)
            update_neighbors(ids, state._replace(scratch=np.empty(len(initial_row))))

        self._map_tasks(load_clusters, self._split_clusters(np.sort(cluster_ids)))

    def _split_clusters(self, cluster_ids: np.ndarray) -> list[np.ndarray]:
        """Split `cluster_ids` into tasks with about equally many seeds."""
        cumulative_sizes = np.cumsum(self._state.clusters.sizes[cluster_ids])
        n_seeds = cumulative_sizes[-1]
        if n_seeds * len(self._column_seeds) < 2**17:
            return [cluster_ids]
        n_tasks = get_core_count() * -(-n_seeds // self._distances.max_block_rows)
        bounds = np.arange(1, n_tasks) * n_seeds / n_tasks
        tasks = np.split(cluster_ids, cumulative_sizes.searchsorted(bounds, "right"))
        return [task for task in tasks if len(task)]
