"""The least-recently-used queue by which a pass evicts centers."""

from typing import NamedTuple

import numpy as np

from skcq._runtime.compilation import inline_jit

EVICTED = -1
# Indices into `LRUQueue.counters`.
HEAD, TAIL, N_ACTIVE = range(3)


class LRUQueue(NamedTuple):
    """One entry for each inserted row. Only the last entry of a center is valid."""

    labels: np.ndarray  # (entry,)
    times: np.ndarray  # (entry,): the clock when the entry was appended
    last_entries: np.ndarray  # (center,): the index of its last entry, or `EVICTED`
    counters: np.ndarray
    clock: np.ndarray  # (1,): the total weight of all rows so far
    max_idle: float
    max_centers: float
    fixed_centers: bool  # Whether a center stays on the row that created it.


@inline_jit
def record_insertion(queue: LRUQueue, label: int, weight: float, is_new: bool) -> None:
    """Advance the clock, append `label` unless it is negative, and evict centers."""
    counters = queue.counters
    queue.clock[0] += weight
    if label >= 0:
        queue.labels[counters[TAIL]] = label
        queue.times[counters[TAIL]] = queue.clock[0]
        queue.last_entries[label] = counters[TAIL]
        counters[TAIL] += 1
        counters[N_ACTIVE] += is_new
    while counters[HEAD] < counters[TAIL]:
        oldest = queue.labels[counters[HEAD]]
        if queue.last_entries[oldest] == counters[HEAD]:
            idle_time = queue.clock[0] - queue.times[counters[HEAD]]
            if idle_time < queue.max_idle and counters[N_ACTIVE] <= queue.max_centers:
                return
            queue.last_entries[oldest] = EVICTED
            counters[N_ACTIVE] -= 1
        counters[HEAD] += 1


@inline_jit
def is_evicted(queue: LRUQueue | None, label: int) -> bool:
    if queue is None:
        return False
    return queue.last_entries[label] == EVICTED
