"""Candidate lists from float32 products of the cluster means.

A product gives a lower bound on a distance, which serves as the candidate's key. Only a
candidate whose key could make it the nearest is evaluated in float64.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skcq._arrays.rows import compute_squared_norms
from skcq._distances.kernels import TIE_TOLERANCE
from skcq._hierarchy.linkage.candidate_lists import (
    MAX_DISTANCE,
    MeansState,
    add_candidate,
    evaluate_pair,
)
from skcq._runtime.compilation import inline_jit, jit_kernel
from skcq._runtime.simd import (
    LANES,
    fast_max,
    find_first_bit,
    load_vector,
    mask_less_equal,
    round_up_to_lanes,
)
from skcq._runtime.threads import get_core_count, slice_fields, split_range

# The function that `open_thread_pool` yields. The tasks that return a value count work.
type TaskMapper = Callable[..., list[int]]

# Square blocks of this side keep BLAS near its peak throughput.
BLOCK_SIZE = 768
# Products of larger coordinates could overflow. Clipping only lowers distances.
_MAX_COORDINATE = 1e15


class _RoundedMeans(NamedTuple):
    """The clusters along one axis of a block of products."""

    ids: np.ndarray
    points: np.ndarray  # The scaled means, in float32.
    offsets: np.ndarray  # |mean|^2 + variance, minus the bound on the rounding error.
    divisors: np.ndarray


@inline_jit
def _add_pair(
    a: int, b: int, lower_bound: float, is_symmetric: bool, state: MeansState
) -> int:
    """Add b to the list of a, and a to that of b if `is_symmetric`.

    Return the number of float64 distances computed.
    """
    n_exact = 0
    for _ in range((1 + is_symmetric) * (a != b)):
        key = lower_bound
        if lower_bound <= state.clusters.nearest_distances[a]:
            key = evaluate_pair(a, b, state)
            n_exact += 1
        add_candidate(state.lists, a, b, key)
        a, b = b, a
    return n_exact


@jit_kernel
def _scan_products(
    products: np.ndarray,
    factor: float,
    rows: _RoundedMeans,
    columns: _RoundedMeans,
    is_symmetric: bool,
    state: MeansState,
    column_bounds: np.ndarray,
    excess: np.ndarray,
) -> int:
    """Call `_add_pair` for each pair whose lower bound is within a list's bound.

    `column_bounds` and `excess` are scratch space. Return the number of float64
    distances computed.
    """
    bounds = state.lists.bounds
    ids, _, offsets, divisors = columns
    n_exact = 0
    for j in range(len(ids)):
        column_bounds[j] = bounds[ids[j]] if is_symmetric else -MAX_DISTANCE
    for i in range(len(products)):
        a = rows.ids[i]
        offset = rows.offsets[i]
        divisor = rows.divisors[i]
        row = products[i]
        # The bound of an empty list falls quickly, so start with short segments.
        length = 2 * LANES if bounds[a] == MAX_DISTANCE else len(row)
        start = 0
        while start < len(row):
            row_bound = bounds[a]
            stop = min(start + length, len(row))
            for j in range(np.uint64(start), np.uint64(stop)):
                square = offset + offsets[j] - factor * row[j]
                bound = fast_max(row_bound, column_bounds[j])
                excess[j] = square - bound * (divisor + divisors[j])
            for first in range(start, stop, LANES):
                mask = mask_less_equal(load_vector(excess, first), 0.0)
                while mask:
                    j = first + find_first_bit(mask)
                    mask &= mask - 1
                    square = offset + offsets[j] - factor * row[j]
                    lower_bound = square / (divisor + divisors[j])
                    n_exact += _add_pair(a, ids[j], lower_bound, is_symmetric, state)
                    column_bounds[j] = bounds[ids[j]] if is_symmetric else -MAX_DISTANCE
            start = length = stop
    return n_exact


class CandidateSearch:
    """Fills candidate lists from a float32 copy of the active clusters' means."""

    def __init__(self, state: MeansState, map_tasks: TaskMapper) -> None:
        self._state = state
        self._map_tasks = map_tasks
        n_seeds, n_features = state.means.shape
        squares = compute_squared_norms(state.means)
        self._scale = float(np.sqrt(np.median(squares) or squares.max() or 1.0))
        self._active = _RoundedMeans(
            # Shuffled: in sorted data, each candidate would displace the previous one.
            ids=np.random.default_rng(0).permutation(n_seeds),
            points=np.empty((n_seeds, n_features), np.float32),
            offsets=np.empty(n_seeds),
            divisors=np.empty(n_seeds),
        )
        self._log_length = -1

    def fill_lists(self, queries: np.ndarray) -> int:
        """Rebuild the lists and nearest neighbors of the clusters `queries`.

        Return the number of float64 distances computed.
        """
        self._apply_merges()
        clusters = self._state.clusters
        lists = self._state.lists
        # A product serves both of its clusters, so all queries cost as much as half.
        search_all = 2 * len(queries) >= len(self._active.ids)
        queries = self._active.ids if search_all else queries
        lists.candidates[queries] = -1
        lists.keys[queries] = lists.bounds[queries] = MAX_DISTANCE
        clusters.nearest_distances[queries] = MAX_DISTANCE
        clusters.searched_at[queries] = self._log_length
        return self._scan_all_pairs() if search_all else self._scan_queries(queries)

    def _apply_merges(self) -> None:
        """Drop the absorbed clusters from the copy, and update the changed ones."""
        clusters = self._state.clusters
        ids = self._active.ids
        is_active = clusters.sizes[ids] > 0
        n_active = np.count_nonzero(is_active)
        holes = np.flatnonzero(~is_active[:n_active])
        ids[holes] = ids[n_active + np.flatnonzero(is_active[n_active:])]
        self._active = active = slice_fields(self._active, slice(n_active))
        is_stale = clusters.changed_at[active.ids] > self._log_length
        is_stale[holes] = True
        stale = np.flatnonzero(is_stale)

        def update_batch(batch: slice) -> None:
            indices = stale[batch]
            updated = self._round_means(active.ids[indices])
            for array, values in zip(active, updated, strict=True):
                array[indices] = values

        self._map_tasks(update_batch, split_range(len(stale), BLOCK_SIZE))
        self._log_length = int(self._state.log.length[0])

    def _round_means(self, ids: np.ndarray) -> _RoundedMeans:
        clusters = self._state.clusters
        is_cosine = self._state.is_cosine
        limit = _MAX_COORDINATE * self._scale
        means = self._state.means[ids]
        means.clip(-limit, limit, out=means)
        points = np.divide(means, self._scale, out=means).astype(np.float32)
        # Twice a float32 product errs by n_features / 2**24 of the sum of the squares.
        # Rounding the coordinates adds 4 / 2**24, and 4 more cover ties and underflow.
        shrinkage = 1 - (points.shape[1] + 8) / 2**24
        squares = (compute_squared_norms(points) - 1e-30) * self._scale**2
        offsets = shrinkage * (squares + clusters.variances[ids])
        offsets -= 2 * TIE_TOLERANCE * is_cosine
        divisors = np.ones(len(ids)) if is_cosine else 0.5 / clusters.weights[ids]
        return _RoundedMeans(ids, points, offsets, divisors)

    def _scan_block(self, block: tuple[_RoundedMeans, _RoundedMeans, bool]) -> int:
        rows, columns, _ = block
        scratch = np.ones((2, round_up_to_lanes(len(columns.ids))))
        products = rows.points @ columns.points.T
        factor = 2 * self._scale**2
        return _scan_products(products, factor, *block, self._state, *scratch)

    def _scan_all_pairs(self) -> int:
        """Pair the batches round-robin, so that no two threads write to one list."""
        batches = [
            slice_fields(self._active, batch)
            for batch in split_range(len(self._active.ids), BLOCK_SIZE)
        ]
        n_batches = len(batches)
        n_exact = 0
        for round_index in range(n_batches):
            pairs = ((i, (round_index - i) % n_batches) for i in range(n_batches))
            blocks = [(batches[i], batches[j], i != j) for i, j in pairs if i <= j]
            n_exact += sum(self._map_tasks(self._scan_block, blocks))
        return n_exact

    def _scan_queries(self, queries: np.ndarray) -> int:
        n_tasks = get_core_count() * -(-len(queries) // (get_core_count() * BLOCK_SIZE))
        n_rows = max(16, -(-len(queries) // n_tasks))
        row_batches = [
            self._round_means(queries[batch])
            for batch in split_range(len(queries), n_rows)
        ]
        n_exact = 0
        for batch in split_range(len(self._active.ids), BLOCK_SIZE**2 // n_rows):
            columns = slice_fields(self._active, batch)
            blocks = [(rows, columns, False) for rows in row_batches]
            n_exact += sum(self._map_tasks(self._scan_block, blocks))
        return n_exact
