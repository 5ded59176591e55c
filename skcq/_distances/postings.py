"""An inverted index of sparse rows, such as the sums of clusters.

A *term* is a column. Its *posting list* holds the label and the value of each row that
stores it. For few rows, a dense *table* of terms by labels replaces the lists.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from skcq._arrays.rows import CSRArrays
from skcq._distances.kernels import bisect_keys
from skcq._runtime import tuning
from skcq._runtime.compilation import inline_jit, jit_kernel, pad_with_zeros
from skcq._runtime.simd import (
    LANES,
    allocate_aligned,
    broadcast_scalar,
    find_first_bit,
    load_vector,
    store_vector,
)

# The columns of `Postings.slots`. A key is a term plus 1, and 0 in a free slot.
KEY, START, LENGTH, CAPACITY = range(4)


class Postings(NamedTuple):
    """Posting lists in one shared pool. A list that exceeds its capacity is moved."""

    slots: np.ndarray  # A hash table, since most hashed features are never used.
    labels: np.ndarray
    sums: np.ndarray
    used: np.ndarray  # The used length of the pool, and the used slots of `slots`.
    width: int = 0  # The label capacity of a table, which uses only `sums`.


@inline_jit
def find_term_slot(postings: Postings, term: int) -> np.uint64:
    """Return the slot of `term` in `slots`, or the free slot that it would take."""
    size = len(postings.slots)
    key = np.int64(term) + 1
    # Only the high bits are hashed, so a slot per feature means direct addressing.
    row = (key + (key >> find_first_bit(size)) * 2654435761) & (size - 1)
    while postings.slots[np.uint64(row), KEY] not in (key, 0):
        row = (row + 1) & (size - 1)
    return np.uint64(row)


@inline_jit
def _insert_term(postings: Postings, term: int) -> np.uint64:
    row = find_term_slot(postings, term)
    postings.used[1] += postings.slots[row, KEY] == 0
    postings.slots[row, KEY] = term + 1
    return row


@inline_jit
def get_posting_list(postings: Postings, term: int) -> tuple[np.ndarray, np.ndarray]:
    slot = postings.slots[find_term_slot(postings, term)]
    start = slot[START]
    stop = slot[START] + slot[LENGTH]
    return postings.labels[start:stop], postings.sums[start:stop]


@inline_jit
def find_posting(postings: Postings, term: int, label: int) -> tuple[int, bool]:
    """Return the insertion point of `label` for `term`, and whether it is present."""
    if postings.width:
        return term * postings.width + label, True
    slot = postings.slots[find_term_slot(postings, term)]
    stop = slot[START] + slot[LENGTH]
    position = bisect_keys(postings.labels, slot[START], stop, label)
    return position, position < stop and postings.labels[position] == label


@inline_jit
def get_posting_value(postings: Postings, term: int, label: int) -> float:
    position, is_present = find_posting(postings, term, label)
    return postings.sums[position] if is_present else 0.0


@inline_jit
def find_or_insert_posting(postings: Postings, term: int, label: int) -> int:
    """Return the position of the entry for `term` and `label`; insert 0 if absent."""
    position, is_present = find_posting(postings, term, label)
    if is_present:
        return position
    slot = postings.slots[_insert_term(postings, term)]
    start = slot[START]
    length = slot[LENGTH]
    offset = position - start
    if length == slot[CAPACITY]:
        slot[START] = postings.used[0]
        slot[CAPACITY] = 2 * length + 2
        postings.used[0] += slot[CAPACITY]
    source = np.uint64(start)
    target = np.uint64(slot[START])
    for p in range(length - 1, -1 if source != target else offset - 1, -1):
        old = source + np.uint64(p)
        new = target + np.uint64(p + (p >= offset))
        postings.labels[new] = postings.labels[old]
        postings.sums[new] = postings.sums[old]
    slot[LENGTH] += 1
    position = slot[START] + offset
    postings.labels[position] = label
    postings.sums[position] = 0.0
    return position


@inline_jit
def count_postings(postings: Postings, terms: np.ndarray) -> int:
    total = 0
    for term in terms:
        total += postings.slots[find_term_slot(postings, term), LENGTH]
    return total


@inline_jit
def has_capacity(postings: Postings, terms: np.ndarray, n_labels: int) -> bool:
    """Return whether `postings` has capacity for `terms` and one new label."""
    if postings.width:
        return n_labels < postings.width
    required = 2 * (count_postings(postings, terms) + len(terms))
    return postings.used[0] + required <= len(postings.sums)


@inline_jit
def accumulate_products(
    values: np.ndarray,
    terms: np.ndarray,
    postings: Postings,
    manhattan: bool,
    products: np.ndarray,
) -> None:
    """Write a row's dot products with the indexed rows to the zeroed `products`.

    If `manhattan`, which excludes a table, each term adds (|x| + |y| - |x - y|) / 2.
    `products` needs `LANES` entries of padding, which are overwritten.
    """
    table = postings.sums
    width = postings.width
    if width:
        for start in range(0, width, LANES):
            totals = broadcast_scalar(0.0)
            for e in range(len(terms)):
                totals = (
                    totals + load_vector(table, terms[e] * width + start) * values[e]
                )
            store_vector(products, start, totals)
        return
    for e in range(len(terms)):
        labels, sums = get_posting_list(postings, terms[e])
        x = values[e]
        for p in range(len(labels)):
            y = sums[p]
            products[labels[p]] += (
                (abs(x) + abs(y) - abs(x - y)) / 2 if manhattan else x * y
            )


def is_table_efficient(n_rows: int, n_terms: int, n_values: float) -> bool:
    """Return whether a table is faster than posting lists for `n_values` lookups."""
    # A larger table would cost more to fill than it saves, or exceed the CPU cache.
    fits = n_rows * n_terms <= min(tuning.TABLE_ENTRIES_PER_VALUE * n_values, 2**22)
    return fits and 0 < n_rows <= tuning.MAX_CENTERS_FOR_TABLE


def build_term_table(
    sums: CSRArrays, n_features: int, n_more_labels: int = 0
) -> Postings:
    """Like `build_postings`, but as a table with capacity for `n_more_labels`."""
    values, terms, starts = sums
    labels = np.arange(len(starts) - 1).repeat(np.diff(starts))
    width = len(starts) - 1 + n_more_labels
    table = allocate_aligned((n_features * width + LANES,), 0, np.float64)
    table[terms * np.int64(width) + labels] = values
    empty_lists = np.empty((0, 4), np.int64), np.empty(0, np.uint32)
    return Postings(*empty_lists, table, np.zeros(2, np.int64), width)


@jit_kernel
def _fill_postings(sums: CSRArrays, postings: Postings) -> None:
    for term in sums.indices[: sums.indptr[-1]]:
        postings.slots[_insert_term(postings, term), CAPACITY] += 1
    for row in range(len(postings.slots)):
        postings.slots[row, START] = postings.used[0]
        postings.used[0] += postings.slots[row, CAPACITY]
    for label in range(len(sums.indptr) - 1):
        for entry in range(sums.indptr[label], sums.indptr[label + 1]):
            slot = postings.slots[find_term_slot(postings, sums.indices[entry])]
            position = np.uint64(slot[START] + slot[LENGTH])
            postings.labels[position] = label
            postings.sums[position] = sums.data[entry]
            slot[LENGTH] += 1


def compute_slot_count(n_terms: int, n_features: int) -> int:
    """Return a power of two such that `slots` is half empty or holds every feature."""
    return 1 << int(min(2 * n_terms, n_features)).bit_length()


def build_postings(sums: CSRArrays, n_features: int, n_more_terms: int = 0) -> Postings:
    """Index the rows of `sums`, with capacity for `n_more_terms` new terms."""
    n_values = int(sums.indptr[-1])
    slots = np.zeros(
        (compute_slot_count(n_values + n_more_terms, n_features), 4), np.int64
    )
    pool = np.empty(n_values, np.uint32), np.empty(n_values)
    postings = Postings(slots, *pool, np.zeros(2, np.int64))
    _fill_postings(sums, postings)
    return postings


def convert_postings_to_csr(
    postings: Postings, shape: tuple[int, int]
) -> sparse.csr_array:
    """Return the rows that `build_postings` or `build_term_table` indexed."""
    if postings.width:
        table = postings.sums[:-LANES].reshape(shape[1], -1)
        labels, terms = np.divmod(np.flatnonzero((table != 0).T), shape[1])
        starts = labels.searchsorted(np.arange(shape[0] + 1)).astype(np.int32)
        arrays = table[terms, labels], terms.astype(np.int32), starts
        return sparse.csr_array(arrays, shape)
    slots = postings.slots[postings.slots[:, KEY] > 0]
    keys, starts, lengths, _ = slots[slots[:, KEY].argsort()].T
    indptr = np.append(0, lengths.cumsum())
    positions = np.arange(indptr[-1]) + (starts - indptr[:-1]).repeat(lengths)
    arrays = postings.sums[positions], postings.labels[positions], indptr
    rows = sparse.csc_array(arrays, (shape[0], len(keys))).tocsr()
    terms = (keys - 1).astype(np.int32)[rows.indices]
    return sparse.csr_array((rows.data, terms, rows.indptr.astype(np.int32)), shape)


def grow_postings(postings: Postings, n_values: int) -> Postings:
    """Return the index with twice the pool, plus capacity for `n_values`."""
    size = 2 * len(postings.sums) + 8 * n_values
    labels = pad_with_zeros(postings.labels, size)
    sums = pad_with_zeros(postings.sums, size)
    return postings._replace(labels=labels, sums=sums)
