"""Sorted, fixed-length lists of each query's k-nearest-neighbor candidates."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skcq._runtime.compilation import inline_jit, jit_kernel
from skcq._runtime.simd import LANES, find_first_bit, load_vector, mask_less_equal

# Far above rounding error, so that dense and sparse rows are ranked alike.
RANK_TOLERANCE = 1e-9

# Receives query indices, and a row of candidates for each query, padded with -1.
type CandidateConsumer = Callable[[np.ndarray, np.ndarray], None]


class Neighbors(NamedTuple):
    """Arrays of shape (n_queries, k), nearest first. Empty slots hold -1 and inf."""

    indices: np.ndarray
    distances: np.ndarray


def allocate_candidate_lists(
    n_queries: int, length: int, dtype: type = np.float64
) -> Neighbors:
    """Return empty lists whose distances have type `dtype`."""
    shape = n_queries, length
    return Neighbors(np.full(shape, -1, np.int32), np.full(shape, np.inf, dtype))


@inline_jit
def insert_candidate(
    lists: tuple[np.ndarray, ...], query: int, index: int, distance: float, rtol: float
) -> None:
    """Insert `index` into a query's list, after all that tie with it within `rtol`."""
    indices = lists[0][query]
    distances = lists[1][query]
    slot = len(indices)
    while slot > 0 and distance + rtol * abs(distance) < distances[slot - 1]:
        slot -= 1
        if slot + 1 < len(indices):
            indices[slot + 1] = indices[slot]
            distances[slot + 1] = distances[slot]
    if slot < len(indices):
        indices[slot] = index
        distances[slot] = distance


@jit_kernel
def update_candidates(
    matrix: np.ndarray, queries: np.ndarray, targets: np.ndarray, lists: Neighbors
) -> None:
    """Update the `lists` of `queries` from the `matrix` of distances to `targets`."""
    tail_start = len(targets) & -LANES
    last = lists.indices.shape[1] - 1
    for i in range(len(queries)):
        query = queries[i]
        distances = matrix[i]
        for start in range(0, len(targets), LANES):
            bits = (1 << (len(targets) - tail_start)) - 1
            if start < tail_start:
                vector = load_vector(distances, start)
                bits = mask_less_equal(vector, lists.distances[query, last])
            while bits:
                j = start + find_first_bit(bits)
                bits &= bits - 1
                distance = distances[j]
                if distance < lists.distances[query, last]:
                    insert_candidate(lists, query, targets[j], distance, RANK_TOLERANCE)
