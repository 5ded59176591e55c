"""Branch-free selection of the smallest distances in a stream of distance blocks.

A *key* is a float64 distance whose low 32 bits are replaced by the index of the target.
Keys compare like (distance, index) pairs, so SIMD minima and maxima can sort them.
"""

import numpy as np

from skcq._runtime.compilation import inline_jit, jit_kernel
from skcq._runtime.simd import (
    LANES,
    allocate_aligned,
    broadcast_scalar,
    fast_max,
    fast_min,
    find_first_bit,
    load_vector,
    mask_less_equal,
    prefetch_row,
    round_up_to_lanes,
    shift_lanes,
    store_vector,
)

_INDEX_MASK = 2**32 - 1
# Its index is -1, and its distance lies between all real ones and the padding.
_EMPTY_KEY = (np.float64(1e38).view(np.int64) | _INDEX_MASK).view(np.float64)


@inline_jit
def insert_target(keys: np.ndarray, distance: float, target: int) -> None:
    """Insert the key of `target` into the sorted `keys`, and drop the largest."""
    high_bits = np.float64(distance).view(np.int64) & ~_INDEX_MASK
    key = np.int64(high_bits | target).view(np.float64)
    previous = broadcast_scalar(key)
    for start in range(0, len(keys), LANES):
        current = load_vector(keys, start)
        shifted = fast_max(shift_lanes(previous, current), key)
        store_vector(keys, start, fast_min(current, shifted))
        previous = current


@jit_kernel
def _update_keys(
    matrix: np.ndarray,
    queries: np.ndarray,
    targets: np.ndarray,
    last: int,
    keys: np.ndarray,
) -> None:
    for i in range(len(queries)):
        prefetch_row(keys[queries[min(i + 4, len(queries) - 1)]])
        distances = matrix[i]
        query_keys = keys[queries[i]]
        for start in range(0, len(distances), 2 * LANES):
            limit = np.float32(query_keys[last])
            bits = mask_less_equal(load_vector(distances, start), limit)
            bits |= (
                mask_less_equal(load_vector(distances, start + LANES), limit) << LANES
            )
            while bits:
                j = np.uint64(start + find_first_bit(bits))
                bits &= bits - 1
                insert_target(query_keys, distances[j], targets[j])


class TopKSelector:
    """Keeps the `k` nearest targets seen so far, for each of `n_queries` queries."""

    def __init__(self, n_queries: int, k: int) -> None:
        shape = n_queries, round_up_to_lanes(k)
        self._k = k
        self.keys = allocate_aligned(shape, _EMPTY_KEY, np.float64)

    def update(
        self, matrix: np.ndarray, queries: np.ndarray, targets: np.ndarray
    ) -> None:
        """Add a padded float32 `matrix` of distances from `queries` to `targets`."""
        _update_keys(matrix, queries, targets, self._k - 1, self.keys)

    def get_indices(self) -> np.ndarray:
        """Return the targets of each query, nearest first and padded with -1."""
        return self.keys[:, : self._k].view(np.int64).astype(np.int32)

    def get_max_distances(self) -> np.ndarray:
        """Return the distance of each query's k-th target, to 6 digits."""
        return self.keys[:, self._k - 1]
