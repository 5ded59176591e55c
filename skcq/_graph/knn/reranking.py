"""Selection of the nearest neighbors among candidates, by exact distances."""

import numpy as np

from skcq._arrays.rows import Rows, count_values_per_row
from skcq._distances.paired import build_pair_metric
from skcq._neighbors.candidate_lists import (
    RANK_TOLERANCE,
    Neighbors,
    allocate_candidate_lists,
)
from skcq._runtime.compilation import jit_kernel
from skcq._runtime.threads import split_into_tasks


@jit_kernel
def _sort_candidates(
    indices: np.ndarray, distances: np.ndarray, queries: np.ndarray, out: Neighbors
) -> None:
    """Insert each query's candidates into `out`, by distance and then by index."""
    length = out.indices.shape[1]
    for i in range(len(queries)):
        sorted_indices = out.indices[queries[i]]
        sorted_distances = out.distances[queries[i]]
        for j in range(indices.shape[1]):
            index = indices[i, j]
            distance = distances[i, j]
            if index < 0:
                break
            tolerance = RANK_TOLERANCE * distance
            slot = min(j, length)
            while slot > 0:
                excess = sorted_distances[slot - 1] - distance
                if excess < -tolerance or (
                    excess <= tolerance and sorted_indices[slot - 1] < index
                ):
                    break
                if slot < length:
                    sorted_indices[slot] = sorted_indices[slot - 1]
                    sorted_distances[slot] = sorted_distances[slot - 1]
                slot -= 1
            if slot < length:
                sorted_indices[slot] = index
                sorted_distances[slot] = distance


class Reranker:
    """Fills `neighbors` for the queries X, among the targets rows[row_indices].

    If X is None, the queries are the targets.
    """

    def __init__(
        self,
        rows: Rows,
        row_indices: np.ndarray,
        metric: str,
        X: Rows | None,
        n_neighbors: int,
    ) -> None:
        self._rows = rows
        self._row_indices = row_indices
        self._metric = metric
        self._X = rows if X is None else X
        self._query_indices = row_indices if X is None else np.arange(X.shape[0])
        self.neighbors = allocate_candidate_lists(len(self._query_indices), n_neighbors)

    def rerank(self, queries: np.ndarray, candidates: np.ndarray) -> None:
        """Set the neighbors of `queries` from their `candidates`, padded with -1."""
        n_candidates = candidates.shape[1]
        row_cost = n_candidates * (count_values_per_row(self._rows) + 50)
        for block in split_into_tasks(len(queries), row_cost):
            query_rows = self._X[self._query_indices[queries[block]]]
            distances = build_pair_metric(query_rows, self._metric)(
                self._rows,
                self._row_indices[candidates[block].ravel()],
                np.arange(block.stop - block.start).repeat(n_candidates),
            ).reshape(-1, n_candidates)
            _sort_candidates(
                candidates[block], distances, queries[block], self.neighbors
            )
