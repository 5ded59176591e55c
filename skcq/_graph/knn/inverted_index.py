"""Cosine neighbor search for sparse rows, among the rows that share a term."""

import numpy as np
from scipy import sparse

from skcq._arrays.rows import (
    CSRArrays,
    Rows,
    compute_scale_factor,
    count_values_per_row,
    get_csr_arrays,
    get_sparse_row,
    normalize_rows,
    take_rows,
)
from skcq._distances.postings import (
    Postings,
    accumulate_products,
    build_postings,
    get_posting_list,
)
from skcq._graph.knn.selection import TopKSelector, insert_target
from skcq._neighbors.candidate_lists import CandidateConsumer
from skcq._runtime import tuning
from skcq._runtime.compilation import jit_kernel
from skcq._runtime.threads import map_threads, split_into_tasks


@jit_kernel
def _search_postings(
    X: CSRArrays, postings: Postings, products: np.ndarray, last: int, keys: np.ndarray
) -> None:
    """Rank the indexed rows by 1 / cosine similarity. `products` is a zeroed buffer."""
    for i in range(len(keys)):
        values, terms = get_sparse_row(X, i)
        accumulate_products(values, terms, postings, False, products)
        factor = compute_scale_factor(values, 1.0, True)
        query_keys = keys[i]
        for term in terms:
            for row in get_posting_list(postings, term)[0]:
                similarity = products[row] * factor
                products[row] = 0.0
                if similarity * query_keys[last] >= 1:
                    insert_target(query_keys, 1 / similarity, row)


def _truncate_columns(X: sparse.csr_array, max_length: int) -> sparse.csr_array:
    """Keep the `max_length` largest magnitudes of each column, to bound query time."""
    _, terms, counts = np.unique(X.indices, return_inverse=True, return_counts=True)
    entries = np.flatnonzero(counts[terms] > max_length)
    entries = entries[np.lexsort((-np.abs(X.data[entries]), terms[entries]))]
    ranks = np.arange(len(entries)) - np.searchsorted(terms[entries], terms[entries])
    result = X.copy()
    result.data[entries[ranks >= max_length]] = 0
    result.eliminate_zeros()
    return result


class InvertedIndexSearch:
    """Finds candidate neighbors among the `rows` that share a term with each query."""

    def __init__(self, rows: sparse.csr_array, metric: str) -> None:
        self._rows = rows
        truncated = _truncate_columns(normalize_rows(rows), tuning.MAX_ROWS_PER_TERM)
        self._postings = build_postings(get_csr_arrays(truncated), rows.shape[1])
        # Dot products that omit terms rank less accurately.
        self._oversampling = 3 if truncated.nnz < np.count_nonzero(rows.data) else 1
        if metric != "cosine":
            self._oversampling *= 2

    def find_candidates(
        self, X: Rows | None, n_neighbors: int, consume: CandidateConsumer
    ) -> None:
        """Pass blocks of queries and their candidates to `consume`, in parallel.

        If X is None, the queries are the indexed rows.
        """
        X = self._rows if X is None else X

        def search_block(block: slice) -> None:
            queries = np.arange(block.start, block.stop)
            length = self._oversampling * n_neighbors
            selector = TopKSelector(len(queries), length)
            arrays = get_csr_arrays(take_rows(X, block))
            products = np.zeros(self._rows.shape[0])
            _search_postings(
                arrays, self._postings, products, length - 1, selector.keys
            )
            consume(queries, selector.get_indices())

        list_length = min(self._rows.shape[0] / 10, tuning.MAX_ROWS_PER_TERM)
        row_cost = count_values_per_row(X) * list_length
        map_threads(search_block, split_into_tasks(X.shape[0], row_cost, 64))
