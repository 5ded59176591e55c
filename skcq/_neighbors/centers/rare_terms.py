"""The backend for many sparse centers under an angular metric: MaxScore pruning.

A common term has a long posting list. The search defers such terms, and looks them up
only for the centers that share a rare term with the row. If the upper bound on the
score from deferred terms allows another center to match, it scans all centers.
"""

import math
from typing import NamedTuple

import numpy as np

from skcq._arrays.rows import CSRArrays, Rows, compute_squared_norm, get_sparse_row
from skcq._distances.kernels import TIE_TOLERANCE
from skcq._distances.postings import (
    LENGTH,
    START,
    count_postings,
    find_term_slot,
    get_posting_list,
    get_posting_value,
)
from skcq._neighbors.centers.backend import WorkloadEstimate
from skcq._neighbors.centers.lru_queue import LRUQueue, is_evicted
from skcq._neighbors.centers.matching import (
    Insertion,
    Match,
    SearchParameters,
    build_assign_kernel,
    select_nearer_match,
)
from skcq._neighbors.centers.postings import (
    PostingsBackend,
    SparseIndex,
    compute_angular_distance,
    compute_min_score,
    has_row_capacity,
    insert_sparse_row,
    scan_all_centers,
)
from skcq._runtime import tuning
from skcq._runtime.compilation import inline_jit, jit_kernel
from skcq._runtime.simd import (
    LANES,
    fast_max,
    fast_min,
    find_first_bit,
    load_vector,
    mask_less_equal,
)

# Looking up one center's sum for a term takes as long as reading this many postings.
_LOOKUP_COST = 16

# The values and the terms of a sparse row.
type _SparseRow = tuple[np.ndarray, np.ndarray]


class _State(NamedTuple):
    centers: SparseIndex
    max_values: np.ndarray  # (posting list,): a bound on its values in unit centers
    is_deferred: np.ndarray  # (term of the row,)
    candidates: np.ndarray  # Scratch space for all labels.
    min_common_length: float  # The shortest posting list of a common term.


@jit_kernel
def _compute_max_values(index: SparseIndex, out: np.ndarray) -> None:
    lists, labels, sums = index.postings[:3]
    for i in range(len(lists)):
        for j in range(lists[i, START], lists[i, START] + lists[i, LENGTH]):
            out[i] = fast_max(out[i], abs(sums[j]) * index.scales[labels[j]])


@inline_jit
def _has_row_capacity(
    state: _State, params: SearchParameters, X: CSRArrays, i: int
) -> bool:
    return has_row_capacity(state.centers, params, X, i)


@inline_jit
def _insert_row(
    state: _State, params: SearchParameters, X: CSRArrays, insertion: Insertion
) -> None:
    i, weight, label, _ = insertion
    index = state.centers
    max_values = state.max_values
    insert_sparse_row(index, params, X, insertion)
    for entry in range(X.indptr[i], X.indptr[i + 1]):
        term_sum = params.old_sums[entry] + weight * X.data[entry]
        j = find_term_slot(index.postings, X.indices[entry])
        max_values[j] = fast_max(max_values[j], abs(term_sum) * index.scales[label])


@inline_jit
def _defer_common_terms(
    state: _State,
    params: SearchParameters,
    row: _SparseRow,
    min_score: float,
    min_length: float,
) -> tuple[float, int, int]:
    """Fill `is_deferred`.

    Return an upper bound on the score from the deferred terms, their number of
    postings, and the number of postings of the other terms.
    """
    values, terms = row
    postings = state.centers.postings
    n_total = count_postings(postings, terms)
    n_deferred = 0
    score_bound = max_value_bound = squared_norm = 0.0
    state.is_deferred[: len(terms)] = False
    for j in range(len(terms) if n_total >= min_length else 0):
        list_index = find_term_slot(postings, terms[j])
        length = postings.slots[list_index, LENGTH]
        if length < min_length or length * len(terms) < n_total:
            continue
        next_max_bound = max_value_bound + abs(values[j]) * state.max_values[list_index]
        next_squared_norm = squared_norm + values[j] * values[j]
        next_bound = fast_min(next_max_bound, math.sqrt(next_squared_norm))
        # A bound near `min_score` would prune few of the candidates.
        if next_bound < 0.6 * min_score or 2 * length > params.n_centers[0]:
            score_bound = next_bound
            max_value_bound = next_max_bound
            squared_norm = next_squared_norm
            state.is_deferred[j] = True
            n_deferred += length
    return score_bound * (1 + TIE_TOLERANCE), n_deferred, n_total - n_deferred


@inline_jit
def _accumulate_rare_products(state: _State, row: _SparseRow) -> None:
    values, terms = row
    products = state.centers.products
    for j in range(len(terms)):
        if not state.is_deferred[j]:
            labels, sums = get_posting_list(state.centers.postings, terms[j])
            value = values[j]
            for k in range(len(labels)):
                products[labels[k]] += value * sums[k]


@inline_jit
def _filter_centers(
    index: SparseIndex, n_centers: int, min_score: float, out: np.ndarray
) -> int:
    """Write the labels with a score above `min_score` to `out`; return their count."""
    products = index.products
    scales = index.scales
    count = 0
    for start in range(0, n_centers, LANES):
        scores = load_vector(products, start) * load_vector(scales, start)
        bits = mask_less_equal(scores, min_score)
        bits ^= (1 << LANES) - 1
        while bits:
            out[count] = start + find_first_bit(bits)
            bits &= bits - 1
            count += 1
    return count


@inline_jit
def _search_rare_terms(
    state: _State,
    params: SearchParameters,
    row: _SparseRow,
    min_length: float,
    match: Match,
    queue: LRUQueue | None,
) -> tuple[Match, bool]:
    """Search the centers that share a rare term; also return whether that suffices."""
    values, terms = row
    index, _, is_deferred, candidates, _ = state
    postings, _, scales, _, products = index
    n_centers = params.n_centers[0]
    squared_norm = compute_squared_norm(values)
    min_score = compute_min_score(params, match.distance, squared_norm)
    bound, n_deferred, n_rare = _defer_common_terms(
        state, params, row, min_score, min_length
    )
    budget = n_centers + n_deferred  # The additional cost of a full scan.
    if squared_norm == 0 or (min_score <= bound and 2 * n_rare >= budget):
        return match, False
    _accumulate_rare_products(state, row)
    tolerance = 2 * TIE_TOLERANCE * math.sqrt(squared_norm)
    min_rare_score = fast_max(min_score - bound, tolerance)
    # One SIMD pass over all centers is faster than rereading long posting lists.
    filters_all = min_score > bound and 4 * n_rare > n_centers
    for j in range(1 if filters_all else len(terms)):
        if filters_all:
            count = _filter_centers(index, n_centers, min_rare_score, candidates)
            labels = candidates[:count]
        elif is_deferred[j]:
            continue
        else:
            labels = get_posting_list(postings, terms[j])[0]
        for k in range(len(labels)):
            label = labels[k]
            product = products[label]
            products[label] = 0.0
            if product * scales[label] <= min_rare_score or is_evicted(queue, label):
                continue
            for other in range(len(terms) if n_deferred else 0):
                if is_deferred[other]:
                    product += values[other] * get_posting_value(
                        postings, terms[other], label
                    )
                    budget -= _LOOKUP_COST
            distance = compute_angular_distance(
                index, params, label, product, squared_norm
            )
            match = select_nearer_match(match, np.int64(label), distance, True)
            min_score = compute_min_score(params, match.distance, squared_norm)
            min_rare_score = (
                fast_max(min_score - bound, tolerance) if budget > 0 else np.inf
            )
    for label in range(n_centers if filters_all else 0):
        products[np.uint64(label)] = 0.0
    # A threshold of 1 excludes centers without a shared term, though min_score is < 0.
    is_exhaustive = not n_deferred and match.label < 0 and params.threshold <= 1
    return match, budget > 0 and (bound + tolerance < min_score or is_exhaustive)


@inline_jit
def _find_match(
    state: _State,
    params: SearchParameters,
    X: CSRArrays,
    i: int,
    match: Match,
    queue: LRUQueue | None,
) -> Match:
    row = get_sparse_row(X, i)
    # A row with many terms shares one with nearly every center.
    if 2 * len(row[0]) < params.n_centers[0]:
        # Under a threshold, a retry without deferred terms is faster than a full scan.
        for attempt in range(1 + (params.threshold < 1)):
            min_length = np.inf if attempt else state.min_common_length
            result, is_final = _search_rare_terms(
                state, params, row, min_length, match, queue
            )
            if is_final:
                return result
    return scan_all_centers(state.centers, params, X, i, match, queue)


class RareTermsBackend(PostingsBackend):
    kernel = staticmethod(
        build_assign_kernel(_find_match, _insert_row, _has_row_capacity)
    )
    compile_cost = 2

    def _build_index(self, workload: WorkloadEstimate) -> None:
        super()._build_index(workload)
        self._max_values = np.zeros(len(self._postings.slots))
        _compute_max_values(self._get_index(0), self._max_values)

    def _build_state(self, X: Rows, params: SearchParameters) -> _State:
        if params.inserts and params.threshold > 1:
            # A row may then reduce a sum's norm, which scales up its other terms.
            self._max_values.fill(1)
        index = self._get_index(X.shape[0] * params.inserts)
        return _State(
            index,
            self._max_values,
            is_deferred=np.empty(X.size, bool),
            candidates=np.empty(len(index.products), np.uint32),
            min_common_length=float(tuning.MIN_CENTERS_OF_COMMON_TERM),
        )
