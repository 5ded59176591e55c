"""Approximate neighbor search with an inverted file (IVF).

k-means on a sample gives the centers. Each row belongs to the inverted list of its
nearest center, and a query scans the lists of its nearest few centers in low precision.
"""

import math
from collections.abc import Iterator
from typing import TypedDict

import numpy as np

from skcq._arrays.labels import argsort_labels, factorize_labels, group_indices
from skcq._arrays.rows import Rows
from skcq._distances.moments import compute_group_means, estimate_median_point
from skcq._graph.knn.screening import (
    BitsetTargets,
    FloatTargets,
    Points,
    QuantizedTargets,
    Targets,
    convert_to_centers,
    estimate_scale,
    is_quantizable,
)
from skcq._graph.knn.selection import TopKSelector
from skcq._kmeans.kmeans import compute_update_weights
from skcq._neighbors.candidate_lists import CandidateConsumer
from skcq._runtime.threads import map_threads, split_range

_ROWS_PER_LIST = 200
_TRAINING_ROWS_PER_LIST = 32
_KMEANS_ITERATIONS = 4
# The number of 32-bit words in the codes and distances of one block of queries.
_BLOCK_VALUES = 2**17
_MIN_QUERIES_PER_TASK = 2048
_MAX_QUERIES_PER_TASK = 16_384
# Neighbors that are too near for int8 codes lie in the first few lists.
_MAX_FALLBACK_PROBES = 5


class InvertedFile(TypedDict):
    """The coarse quantizer, and the lists that each indexed row probes."""

    metric: str
    centers: np.ndarray
    scale: float  # The unit of the low-precision coordinates.
    probes: np.ndarray  # Of shape (n_rows, n_probes); a row's own list comes first.


def _select_precision(n_features: int) -> type[Targets]:
    return QuantizedTargets if is_quantizable(n_features) else FloatTargets


class _InvertedLists:
    """Groups of points, each of which is packed when it is first scanned."""

    def __init__(
        self,
        points: Points,
        lists: list[np.ndarray],
        centers: np.ndarray,
        precision: type[Targets],
    ) -> None:
        self._points = points
        self._lists = lists
        self._centers = centers
        self._precision = precision
        self._packed: dict[int, Targets] = {}

    def _get_targets(self, list_id: int, precision: type[Targets]) -> Targets:
        # Caching the lists of the float32 fallback would take a copy of all rows.
        is_cached = precision is self._precision
        if is_cached and list_id in self._packed:
            return self._packed[list_id]
        targets = precision(self._points, self._lists[list_id], self._centers[list_id])
        if is_cached:
            self._packed[list_id] = targets
        return targets

    def _group_by_list(
        self, indices: np.ndarray, probes: np.ndarray
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each nonempty list, with the `indices` whose `probes` contain it."""
        list_ids = probes.ravel()
        grouped = indices[argsort_labels(list_ids) // max(probes.shape[1], 1)]
        counts = np.bincount(list_ids)
        stop = 0
        for list_id in np.flatnonzero(counts).tolist():
            start = stop
            stop += int(counts[list_id])
            if len(self._lists[list_id]):
                yield list_id, grouped[start:stop]

    def scan(
        self,
        queries: Points,
        probes: np.ndarray,
        k: int,
        precision: type[Targets] | None = None,
    ) -> np.ndarray:
        """Return the `k` nearest points in the `probes` of each of the `queries`.

        `precision` overrides that of the lists.
        """
        selector = TopKSelector(len(queries), k)
        min_distances = np.full(len(queries), -np.inf)
        is_resolved = np.ones(len(queries), bool)
        n_words = self._centers.shape[1] // 4
        # The nearest list comes first, so that the others cause few insertions.
        for is_nearest, columns in ((True, probes[:, :1]), (False, probes[:, 1:])):
            indices = np.flatnonzero(is_resolved)
            for list_id, group in self._group_by_list(indices, columns[indices]):
                targets = self._get_targets(list_id, precision or self._precision)
                members = self._lists[list_id]
                if is_nearest:
                    min_distances[group] = targets.min_resolved_distance
                size = max(64, _BLOCK_VALUES // (len(members) + n_words))
                for block in split_range(len(group), size):
                    matrix = targets.compute_distances(queries, group[block])
                    selector.update(matrix, group[block], members)
            # Within a very compact group, int8 codes cannot rank the neighbors.
            is_resolved = selector.get_max_distances() >= min_distances
        result = selector.get_indices()
        if len(indices := np.flatnonzero(~is_resolved)):
            unresolved = queries.select_points(indices)
            probes = probes[indices, :_MAX_FALLBACK_PROBES]
            result[indices] = self.scan(unresolved, probes, k, FloatTargets)
        return result


def _find_nearest_centers(centers: np.ndarray, points: Points, k: int) -> np.ndarray:
    """Return the indices of the `k` nearest `centers` of each point, nearest first."""
    single_list = _InvertedLists(
        Points(centers, "euclidean", points.scale),
        [np.arange(len(centers))],
        estimate_median_point(centers)[None],
        _select_precision(centers.shape[1]),
    )
    dtype = np.int16 if len(centers) < 2**15 else np.int32

    def search_block(block: slice) -> np.ndarray:
        queries = points.select_points(block)
        probes = np.zeros((len(queries), 1), np.int32)
        return single_list.scan(queries, probes, k).astype(dtype)

    blocks = split_range(len(points), _MIN_QUERIES_PER_TASK)
    return np.concatenate(map_threads(search_block, blocks))


def _find_probes(centers: np.ndarray, points: Points) -> np.ndarray:
    """Return the lists that each point scans, nearest first."""
    n_lists, n_features = centers.shape
    # In few dimensions, a Voronoi cell is adjacent to few others.
    n_probes = 3 + min(n_features, 24) // 3 + 3 * (n_features > 64)
    return _find_nearest_centers(centers, points, min(n_probes, n_lists))


def build_inverted_file(
    X: Rows, row_indices: np.ndarray, metric: str, seed: int
) -> InvertedFile:
    """Fit centers to a sample of X[row_indices], and find the nearest for each row."""
    n_rows = len(row_indices)
    # Each row is compared with all centers, so their number grows as sqrt(n_rows).
    n_lists = min(n_rows // _ROWS_PER_LIST + 1, 2 * math.isqrt(n_rows))
    rng = np.random.default_rng(seed)
    sample = X[rng.permutation(row_indices)[: _TRAINING_ROWS_PER_LIST * n_lists]]
    scale = estimate_scale(convert_to_centers(sample[:256], metric))
    points = Points(sample, metric, scale)
    weights = compute_update_weights(sample, np.ones(len(points)), metric)
    # Random initialization follows the density, which balances the lists.
    centers = convert_to_centers(sample[:n_lists], metric)
    for _ in range(_KMEANS_ITERATIONS):
        labels, ids = factorize_labels(_find_nearest_centers(centers, points, 1)[:, 0])
        means = compute_group_means(sample, labels, len(ids), weights)
        centers = convert_to_centers(means, metric)
    probes = _find_probes(centers, Points(X, metric, scale, row_indices))
    return InvertedFile(metric=metric, centers=centers, scale=scale, probes=probes)


def extend_inverted_file(inverted_file: InvertedFile, X: Rows) -> InvertedFile:
    """Return a copy that also indexes the rows of X, with the same centers."""
    points = Points(X, inverted_file["metric"], inverted_file["scale"])
    probes = _find_probes(inverted_file["centers"], points)
    return inverted_file | {"probes": np.vstack([inverted_file["probes"], probes])}


class InvertedFileSearch:
    """Finds candidate neighbors among X[row_indices], in the probed lists."""

    def __init__(
        self, inverted_file: InvertedFile, X: Rows, row_indices: np.ndarray, metric: str
    ) -> None:
        centers = inverted_file["centers"]
        lists = group_indices(inverted_file["probes"][:, 0], len(centers))
        self._file = inverted_file
        self._points = Points(
            X,
            inverted_file["metric"],
            inverted_file["scale"],
            row_indices,
            estimate_median_point(centers),
        )
        precision = _select_precision(X.shape[1])
        # The number of candidates per neighbor, which covers the errors of screening.
        self._oversampling = 1.125 if precision is QuantizedTargets else 1
        if metric == "jaccard":
            precision = BitsetTargets
            self._oversampling = 1
        elif metric != inverted_file["metric"]:
            self._oversampling = 2
        self._lists = _InvertedLists(self._points, lists, centers, precision)

    def find_candidates(
        self, X: Rows | None, n_neighbors: int, consume: CandidateConsumer
    ) -> None:
        """Pass blocks of queries and their candidates to `consume`, in parallel.

        If X is None, the queries are the indexed rows.
        """
        probes = self._file["probes"]
        points = self._points
        if X is not None:
            points = Points(X, self._file["metric"], points.scale, origin=points.origin)
            probes = _find_probes(self._file["centers"], points)
        k = math.ceil(self._oversampling * n_neighbors)
        # Queries of one list probe the same lists, which makes the blocks large.
        order = argsort_labels(probes[:, 0])

        def search_block(block: slice) -> None:
            indices = order[block]
            candidates = self._lists.scan(
                points.select_points(indices), probes[indices], k
            )
            consume(indices, candidates)

        size = max(_MIN_QUERIES_PER_TASK, len(points) // 16 + 1)
        size = min(size, _MAX_QUERIES_PER_TASK)
        map_threads(search_block, split_range(len(points), size))
