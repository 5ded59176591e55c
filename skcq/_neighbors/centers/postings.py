"""The backend for sparse centers: an inverted index from terms (columns) to centers.

Centers are ranked by a similarity score that requires only the dot product of the row
with a center's sum. Under cosine it is the cosine similarity times the row's norm, and
under the Euclidean metric the row's squared norm minus the squared distance. Two sets
with Jaccard index J have a cosine similarity of at least 2 J / (1 + J), so the cosine
score also prunes under Jaccard.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skcq._arrays.rows import (
    CSRArrays,
    Rows,
    compute_squared_norm,
    get_csr_arrays,
    get_sparse_row,
)
from skcq._distances.kernels import (
    CANCELLATION,
    EUCLIDEAN,
    JACCARD,
    TIE_TOLERANCE,
    add_exactly,
    compute_cosine_distance,
    compute_jaccard_distance,
    compute_power_sum,
)
from skcq._distances.postings import (
    Postings,
    accumulate_products,
    build_postings,
    build_term_table,
    compute_slot_count,
    convert_postings_to_csr,
    find_or_insert_posting,
    get_posting_value,
    grow_postings,
    has_capacity,
)
from skcq._neighbors.centers.backend import Backend, WorkloadEstimate
from skcq._neighbors.centers.lru_queue import LRUQueue, is_evicted
from skcq._neighbors.centers.matching import (
    ZERO_NORM,
    Assignment,
    Insertion,
    Match,
    SearchParameters,
    build_assign_kernel,
    select_nearer_match,
)
from skcq._runtime.compilation import inline_jit, jit_kernel
from skcq._runtime.simd import LANES, round_up_to_lanes
from skcq._runtime.threads import slice_fields


class SparseIndex(NamedTuple):
    """The score of a center is `product * scale - offset`."""

    postings: Postings
    squared_norms: np.ndarray  # (center, 2): of the sum, as a pair from `add_exactly`
    scales: np.ndarray
    offsets: np.ndarray
    products: np.ndarray  # Scratch space of one kernel call; all zeros between rows.


@inline_jit
def _set_squared_norm(
    index: SparseIndex, params: SearchParameters, label: int, high: float, low: float
) -> None:
    """Store the squared norm `high + low` of a center's sum, its scale and offset."""
    squared_norm = high + low
    weight = params.center_weights[label]
    index.squared_norms[label, 0] = high
    index.squared_norms[label, 1] = low
    if params.angular:
        index.scales[label] = 1 / math.sqrt(squared_norm) if squared_norm > 0 else 0.0
    else:  # The offset is an underestimate, so that rounding never prunes a center.
        index.scales[label] = 2.0 / weight
        index.offsets[label] = squared_norm / (weight * weight) * (1.0 - TIE_TOLERANCE)


@jit_kernel
def _set_squared_norms(
    index: SparseIndex, params: SearchParameters, sums: CSRArrays
) -> None:
    for label in range(params.n_centers[0]):
        high, low = compute_power_sum(get_sparse_row(sums, label)[0], EUCLIDEAN)
        _set_squared_norm(index, params, label, high, low)


@inline_jit
def insert_sparse_row(
    index: SparseIndex, params: SearchParameters, X: CSRArrays, insertion: Insertion
) -> None:
    i, weight, label, _ = insertion
    values, terms = get_sparse_row(X, i)
    sums = index.postings.sums
    old_sums = params.old_sums[X.indptr[i] :]
    high = index.squared_norms[label, 0]
    low = index.squared_norms[label, 1]
    for j in range(len(terms)):
        position = np.uint64(find_or_insert_posting(index.postings, terms[j], label))
        old = old_sums[j] = sums[position]
        new = sums[position] = old + weight * values[j]
        high, low = add_exactly(high, low, -old * old)
        high, low = add_exactly(high, low, new * new)
    _set_squared_norm(index, params, label, high, low)


@inline_jit
def _compute_stable_distance(
    index: SparseIndex,
    params: SearchParameters,
    values: np.ndarray,
    terms: np.ndarray,
    label: int,
) -> float:
    """Return the Euclidean distance from a row to a center without cancellation."""
    weight = params.center_weights[label]
    high = index.squared_norms[label, 0]
    low = index.squared_norms[label, 1]
    squared_differences = 0.0
    for j in range(len(terms)):
        term_sum = get_posting_value(index.postings, terms[j], label)
        squared_differences += (weight * values[j] - term_sum) ** 2
        high, low = add_exactly(high, low, -term_sum * term_sum)
    return math.sqrt(squared_differences + max(high + low, 0.0)) / weight


@inline_jit
def compute_min_score(
    params: SearchParameters, distance: float, row_squared_norm: float
) -> float:
    """Return the score below which a center cannot tie with `distance`."""
    if not params.angular:
        max_squared_distance = distance**2 * (1.0 + 4 * TIE_TOLERANCE)
        return row_squared_norm * (1.0 - TIE_TOLERANCE) - max_squared_distance
    similarity = 1.0 - distance - 2 * TIE_TOLERANCE
    if params.metric == JACCARD and similarity > 0:
        similarity = 2 * similarity / (1 + similarity) - TIE_TOLERANCE
    return similarity * math.sqrt(row_squared_norm)


@inline_jit
def compute_angular_distance(
    index: SparseIndex,
    params: SearchParameters,
    label: int,
    product: float,
    row_squared_norm: float,
) -> float:
    """Convert a row's dot product with a sum to a cosine or Jaccard distance."""
    if params.metric == JACCARD:
        total_size = row_squared_norm + index.squared_norms[label, 0]
        return compute_jaccard_distance(product, total_size)
    similarity = product * index.scales[label] / math.sqrt(row_squared_norm)
    return compute_cosine_distance(similarity)


@inline_jit
def scan_all_centers(
    index: SparseIndex,
    params: SearchParameters,
    X: CSRArrays,
    i: int,
    match: Match,
    queue: LRUQueue | None,
) -> Match:
    """Score every center, and return the nearer of `match` and the nearest one."""
    values, terms = get_sparse_row(X, i)
    row_squared_norm = compute_squared_norm(values)
    if params.angular and row_squared_norm == 0:
        return Match(ZERO_NORM, 0.0, False)
    accumulate_products(values, terms, index.postings, False, index.products)
    min_score = compute_min_score(params, match.distance, row_squared_norm)
    for label in range(params.n_centers[0]):
        product = index.products[label]
        index.products[label] = 0.0
        scaled = product * index.scales[label]
        if scaled - index.offsets[label] <= min_score or is_evicted(queue, label):
            continue
        squared_norms = row_squared_norm + index.offsets[label] / (1.0 - TIE_TOLERANCE)
        if params.angular:
            distance = compute_angular_distance(
                index, params, label, product, row_squared_norm
            )
        elif squared_norms - scaled > CANCELLATION * squared_norms:
            distance = math.sqrt(squared_norms - scaled)
        else:
            distance = _compute_stable_distance(index, params, values, terms, label)
        match = select_nearer_match(match, label, distance, params.angular)
        min_score = compute_min_score(params, match.distance, row_squared_norm)
    return match


@inline_jit
def has_row_capacity(
    index: SparseIndex, params: SearchParameters, X: CSRArrays, i: int
) -> bool:
    """Return whether row `i` can be processed without growing the postings."""
    terms = get_sparse_row(X, i)[1]
    return not params.inserts or has_capacity(
        index.postings, terms, params.n_centers[0]
    )


class PostingsBackend(Backend):
    kernel = staticmethod(
        build_assign_kernel(scan_all_centers, insert_sparse_row, has_row_capacity)
    )

    @staticmethod
    def get_block_size(n_centers: int) -> int:
        return 1024

    @staticmethod
    def estimate_row_cost(n_centers: int, n_values: float) -> float:
        return (50 + n_centers / 10) * n_values + 4 * n_centers

    @staticmethod
    def get_spare_capacity(n_centers: int, n_rows: int) -> int:
        # Capacity costs a few numbers per center, and a rebuild is expensive.
        return max(n_centers, min(n_rows, 2**20))

    @property
    def sums(self) -> sparse.csr_array:
        if self._sums is None:  # Invalidated by an insertion.
            self._sums = convert_postings_to_csr(
                self._postings, (len(self), self.n_features)
            )
        return self._sums

    def has_capacity(self, X: Rows) -> bool:
        n_required = compute_slot_count(
            self._postings.used[1] + X.size, self.n_features
        )
        return super().has_capacity(X) and n_required <= len(self._postings.slots)

    def assign_rows(
        self, X: Rows, out: Assignment, params: SearchParameters, queue: LRUQueue | None
    ) -> bool:
        if params.inserts:
            self._sums = None
        rows = get_csr_arrays(X)
        while True:
            n_done = self.kernel(rows, out, params, self._build_state(X, params), queue)
            if n_done == len(out.labels):
                return True
            self._grow_postings(X.size)
            rows = rows._replace(indptr=rows.indptr[n_done:])
            out = slice_fields(out, slice(n_done, None))

    def _build_index(self, workload: WorkloadEstimate) -> None:
        capacity = len(self._weights)
        sums = get_csr_arrays(self._sums)
        self._postings = self._build_postings(sums, workload)
        self._squared_norms = np.zeros((capacity, 2))
        self._scales, self._offsets = np.zeros((2, capacity + LANES))
        _set_squared_norms(self._get_index(0), self.build_parameters(0.0), sums)

    def _build_postings(self, sums: CSRArrays, workload: WorkloadEstimate) -> Postings:
        n_new_values = workload.first_rows.size if workload.spare_capacity else 0
        return build_postings(sums, self.n_features, 2 * n_new_values)

    def _get_index(self, n_new_centers: int) -> SparseIndex:
        """Return the index with new scratch space, so that threads share none."""
        products = np.zeros(len(self) + n_new_centers + self._postings.width + LANES)
        return SparseIndex(
            self._postings, self._squared_norms, self._scales, self._offsets, products
        )

    def _build_state(self, X: Rows, params: SearchParameters) -> tuple[object, ...]:
        return self._get_index(X.shape[0] * params.inserts)

    def _grow_postings(self, n_values: int) -> None:
        if self._postings.width:  # Use posting lists: a wider table may be too large.
            sums = convert_postings_to_csr(self._postings, (len(self), self.n_features))
            self._postings = build_postings(
                get_csr_arrays(sums), self.n_features, n_values
            )
        self._postings = grow_postings(self._postings, n_values)


def get_table_width(n_centers: int, inserts: bool) -> int:
    """Return the capacity of a term table, which has spare centers for insertion."""
    return round_up_to_lanes(n_centers + 1) if inserts else n_centers


class TermTableBackend(PostingsBackend):
    """For few centers, a dense term-by-center table is faster than posting lists."""

    def has_capacity(self, X: Rows) -> bool:
        return Backend.has_capacity(self, X) and self._postings.width > 0

    def _build_postings(self, sums: CSRArrays, workload: WorkloadEstimate) -> Postings:
        width = get_table_width(len(self), inserts=workload.spare_capacity > 0)
        return build_term_table(sums, self.n_features, width - len(self))
