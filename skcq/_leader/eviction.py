"""The leader pass with a `History`: for eviction, fixed centers and refined models."""

import numpy as np

from skcq._arrays.labels import map_labels
from skcq._arrays.rows import Rows, take_rows
from skcq._distances.moments import compute_group_weights
from skcq._leader.clusters import Clusters, History
from skcq._leader.parameters import LeaderParameters
from skcq._neighbors.centers.lru_queue import EVICTED, LRUQueue
from skcq._runtime.compilation import pad_with_zeros
from skcq._runtime.progress import ProgressCallback

# The minimum number of rows between two removals of evicted centers from the index.
_MIN_BLOCK_SIZE = 2048


def insert_rows_with_history(
    clusters: Clusters,
    X: Rows,
    weights: np.ndarray,
    parameters: LeaderParameters,
    advance: ProgressCallback,
) -> tuple[Clusters, np.ndarray]:
    """Continue the pass over mapped rows; return the clusters and each row's id."""
    n_rows = len(weights)
    ids = np.empty(n_rows, np.int64)
    start = 0
    while start < n_rows:
        # Evicted centers slow down queries, but rebuilding the index is expensive too.
        n_evicted = np.count_nonzero(~clusters.get_history().active_mask)
        if 5 * n_evicted > len(clusters.centers):
            clusters = clusters.drop_evicted()
        centers = clusters.centers
        history = clusters.get_history()
        size = max(_MIN_BLOCK_SIZE, len(centers)) if parameters.evicts else n_rows
        block = slice(start, min(start + size, n_rows))
        queue = _build_queue(history, parameters, block.stop - start)
        labels = centers.insert(
            take_rows(X, block),
            weights[block],
            parameters.base_threshold,
            advance,
            queue,
        )
        added_sizes = compute_group_weights(labels, len(centers), weights[block])
        history = _update_history(history, queue, added_sizes)
        clusters = Clusters(centers, history=history)
        ids[block] = map_labels(history.ids, labels)
        start = block.stop
    return clusters, ids


def _build_queue(
    history: History, parameters: LeaderParameters, n_rows: int
) -> LRUQueue:
    """Return a queue of the active centers, with capacity for `n_rows` more entries."""
    n_active = int(history.active_mask.sum())
    labels = history.update_times.argsort(kind="stable")[:n_active]  # NaN sorts last.
    last_entries = np.full(len(history.ids) + n_rows, EVICTED)
    last_entries[labels] = np.arange(n_active)
    return LRUQueue(
        labels=pad_with_zeros(labels, n_active + n_rows),
        times=pad_with_zeros(history.update_times[labels], n_active + n_rows),
        last_entries=last_entries,
        counters=np.array([0, n_active, n_active]),
        clock=np.array([history.clock]),
        max_idle=parameters.max_idle,
        max_centers=parameters.max_clusters,
        fixed_centers=parameters.fixed_centers,
    )


def _update_history(
    history: History, queue: LRUQueue, added_sizes: np.ndarray
) -> History:
    """Return the history after a block that added `added_sizes` to the centers."""
    n_centers = len(added_sizes)
    n_new = n_centers - len(history.ids)
    entries = queue.last_entries[:n_centers]
    return History(
        ids=np.append(history.ids, history.n_created + np.arange(n_new)),
        sizes=pad_with_zeros(history.sizes, n_centers) + added_sizes,
        update_times=np.where(entries == EVICTED, np.nan, queue.times[entries]),
        clock=float(queue.clock[0]),
        n_created=history.n_created + n_new,
    )
