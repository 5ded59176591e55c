"""Exact neighbor search among all rows."""

from functools import cached_property

import numpy as np

from skcq._arrays.rows import Rows, convert_format
from skcq._distances.kernels import TIE_TOLERANCE
from skcq._distances.moments import estimate_median_point
from skcq._distances.pairwise import PairwiseDistances
from skcq._graph.knn.reranking import Reranker
from skcq._graph.knn.screening import (
    FloatTargets,
    Points,
    convert_to_centers,
    estimate_scale,
)
from skcq._graph.knn.selection import TopKSelector
from skcq._neighbors.candidate_lists import (
    Neighbors,
    allocate_candidate_lists,
    update_candidates,
)
from skcq._runtime import tuning
from skcq._runtime.numba_private import is_compiled
from skcq._runtime.progress import ProgressCallback
from skcq._runtime.threads import map_threads, split_range
from skcq._typing import Metric

_QUERIES_PER_TASK = 128
# With this many candidates beyond the neighbors, the error bound proves most results.
_N_EXTRA_CANDIDATES = 4


class BruteForceSearch:
    """Compares each query with all `rows`.

    Large dense jobs are screened in float32 first. Only the queries for which the error
    bound does not prove the result exact are compared in float64.
    """

    def __init__(self, rows: Rows, metric: Metric) -> None:
        self._rows = rows
        self._metric = metric

    @cached_property
    def _distances(self) -> PairwiseDistances:
        return PairwiseDistances(self._rows, self._metric)

    def _should_screen(self, n_queries: int, n_neighbors: int) -> bool:
        rows = self._rows
        if self._metric not in ("euclidean", "cosine") or not isinstance(
            rows, np.ndarray
        ):
            return False
        n_steps = n_queries * rows.size
        return (
            rows.shape[1] >= tuning.MIN_FEATURES_FOR_SCREENING
            and len(rows) > n_neighbors + _N_EXTRA_CANDIDATES
            and n_steps >= tuning.MIN_STEPS_FOR_SCREENING
            and (
                n_steps >= tuning.COMPILATION_STEPS or is_compiled(FloatTargets.kernel)
            )
        )

    def query(self, X: Rows, n_neighbors: int, advance: ProgressCallback) -> Neighbors:
        """Return the nearest rows to each row of X."""
        if not self._should_screen(X.shape[0], n_neighbors):
            return self._query_float64(X, n_neighbors, advance)
        X = convert_format(X, dense=True)
        neighbors, is_exact = _query_float32(
            self._rows, str(self._metric), X, n_neighbors
        )
        advance(int(is_exact.sum()))
        if not is_exact.all():
            indices, distances = self._query_float64(X[~is_exact], n_neighbors, advance)
            neighbors.indices[~is_exact] = indices
            neighbors.distances[~is_exact] = distances
        return neighbors

    def _query_float64(
        self, X: Rows, n_neighbors: int, advance: ProgressCallback
    ) -> Neighbors:
        neighbors = allocate_candidate_lists(X.shape[0], n_neighbors)

        def select_nearest(block: slice, matrix: np.ndarray) -> None:
            queries = np.arange(block.start, block.stop)
            update_candidates(matrix, queries, np.arange(matrix.shape[1]), neighbors)
            advance(len(matrix))

        self._distances.reduce_blocks(X, select_nearest)
        return neighbors


def _query_float32(
    rows: np.ndarray, metric: str, X: np.ndarray, n_neighbors: int
) -> tuple[Neighbors, np.ndarray]:
    """Return neighbors, and a mask of the queries for which they are proven exact."""
    sample = convert_to_centers(rows[:: len(rows) // 64 + 1], metric)
    center = estimate_median_point(sample)
    scale = estimate_scale(sample)
    row_indices = np.arange(len(rows))
    targets = FloatTargets(Points(rows, metric, scale), row_indices, center)
    points = Points(X, metric, scale)
    reranker = Reranker(rows, row_indices, metric, X, n_neighbors)

    def search_block(block: slice) -> np.ndarray:
        """Return a lower bound on each query's distance to all non-candidates."""
        queries = np.arange(block.start, block.stop)
        selector = TopKSelector(len(queries), n_neighbors + _N_EXTRA_CANDIDATES)
        matrix = targets.compute_distances(points, queries)
        selector.update(matrix, queries - block.start, row_indices)
        reranker.rerank(queries, selector.get_indices())
        errors = targets.compute_error_bounds(points, queries)
        return np.sqrt(np.maximum(selector.get_max_distances() - errors, 0))

    bounds = np.concatenate(
        map_threads(search_block, split_range(len(X), _QUERIES_PER_TASK))
    )
    radii = reranker.neighbors.distances[:, -1]
    if metric == "cosine":
        radii = np.sqrt(2 * (radii + TIE_TOLERANCE))
    return reranker.neighbors, radii < bounds * scale
