"""k-nearest-neighbor search: exact for few rows, and approximate for many."""

from typing import Any, NotRequired, TypedDict

import numpy as np

from skcq._arrays.rows import (
    Rows,
    convert_format,
    copy_rows,
    count_values_per_row,
    stack_rows,
)
from skcq._distances.metrics import (
    get_metric_properties,
    select_targets,
    strip_metric_params,
)
from skcq._graph.knn.brute_force import BruteForceSearch
from skcq._graph.knn.inverted_file import (
    InvertedFile,
    InvertedFileSearch,
    build_inverted_file,
    extend_inverted_file,
)
from skcq._graph.knn.inverted_index import InvertedIndexSearch
from skcq._graph.knn.reranking import Reranker
from skcq._neighbors.candidate_lists import Neighbors
from skcq._runtime import tuning
from skcq._runtime.progress import ProgressCallback, ignore_progress
from skcq._typing import Metric

__all__ = [
    "NeighborIndex",
    "Neighbors",
    "build_neighbor_index",
    "detach_neighbor_index",
    "query_neighbors",
]

# For each metric with an approximate search, the metric that ranks its candidates.
_PROXY_METRICS = {
    "euclidean": "euclidean",
    "manhattan": "euclidean",
    "chebyshev": "euclidean",
    "cosine": "cosine",
    "jaccard": "cosine",
}
# A brute-force search among more rows would take many minutes.
_MAX_BRUTE_FORCE_ROWS = 100_000

type _Search = BruteForceSearch | InvertedFileSearch | InvertedIndexSearch


class _SearchCache(dict[str, None]):
    """Holds a search backend in an attribute, and is serialized as an empty dict."""

    search: _Search | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return dict, ()


class NeighborIndex(TypedDict):
    """The rows to search. It is a plain dict, since fitted models store it."""

    rows: Rows  # After `map_rows` of `metric`; column indices under "precomputed".
    metric: Metric  # As the user specified it.
    base_metric: Any  # The `MetricProperties.base` of `metric`.
    row_indices: NotRequired[np.ndarray]  # If present, only these `rows` are indexed.
    inverted_file: NotRequired[InvertedFile]
    cache: NotRequired[_SearchCache]


def _get_proxy_metric(n_rows: int, metric: Metric) -> str | None:
    """Return the metric of the approximate search, or None if the search is exact."""
    is_large = n_rows > tuning.MAX_ROWS_FOR_EXACT_NEIGHBORS
    return _PROXY_METRICS.get(metric) if is_large and isinstance(metric, str) else None


def _get_row_indices(index: NeighborIndex) -> np.ndarray:
    if "row_indices" in index:
        return index["row_indices"]
    return np.arange(index["rows"].shape[0])


def build_neighbor_index(
    X: Rows, metric: Metric, seed: int, row_indices: np.ndarray | None = None
) -> NeighborIndex:
    """Return an index of X, or of X[row_indices].

    With `row_indices`, a large dense X is referenced instead of copied: call
    `detach_neighbor_index` before the index is stored.
    """
    properties = get_metric_properties(metric)
    is_jaccard = properties.base == "jaccard"
    n_rows = X.shape[0] if row_indices is None else len(row_indices)
    proxy_metric = _get_proxy_metric(n_rows, properties.base)
    if row_indices is not None and not (proxy_metric and isinstance(X, np.ndarray)):
        X = select_targets(X, row_indices, metric)
        row_indices = None
    X = properties.map_rows(X)
    index = NeighborIndex(rows=X, metric=metric, base_metric=properties.base)
    if row_indices is not None:
        index["row_indices"] = row_indices
    # An inverted index skips few rows unless nearly all values are zero.
    max_width = (64 if is_jaccard else 16) * count_values_per_row(X)
    if proxy_metric and X.shape[1] <= max_width:
        index["rows"] = convert_format(X, dense=not is_jaccard)
        index["inverted_file"] = build_inverted_file(
            index["rows"], _get_row_indices(index), proxy_metric, seed
        )
    elif proxy_metric != "cosine" and n_rows > _MAX_BRUTE_FORCE_ROWS:
        raise ValueError(
            f"metric={strip_metric_params(metric)!r} requires all pairwise distances, "
            f"and is limited to {_MAX_BRUTE_FORCE_ROWS:,} distinct rows; got "
            f"{n_rows:,}. Fit a sample, or pass metric='cosine'."
        )
    return index


def extend_neighbor_index(index: NeighborIndex, X: Rows) -> NeighborIndex:
    """Return an index of the rows of a detached `index`, followed by those of X."""
    rows = index["rows"]
    X = get_metric_properties(index["metric"]).map_rows(X)
    X = convert_format(X, dense=isinstance(rows, np.ndarray)).astype(rows.dtype)
    extended = index.copy()
    extended.pop("cache", None)
    extended["rows"] = stack_rows([rows, X])
    if "inverted_file" in index:
        extended["inverted_file"] = extend_inverted_file(index["inverted_file"], X)
    return extended


def detach_neighbor_index(index: NeighborIndex) -> NeighborIndex:
    """Return an equivalent index that owns its rows, in the order of their ids."""
    if "row_indices" not in index:
        return index
    detached = index.copy()
    detached["rows"] = copy_rows(index["rows"], detached.pop("row_indices"))
    detached.pop("cache", None)
    return detached


def _get_search(index: NeighborIndex) -> _Search:
    """Return the search backend, which the first query builds."""
    if not isinstance(cache := index.get("cache"), _SearchCache):
        cache = index["cache"] = _SearchCache()
    if cache.search is None:
        rows = index["rows"]
        metric = index["base_metric"]
        if "inverted_file" in index:
            cache.search = InvertedFileSearch(
                index["inverted_file"], rows, _get_row_indices(index), metric
            )
        elif _get_proxy_metric(rows.shape[0], metric) == "cosine":
            cache.search = InvertedIndexSearch(rows, metric)
        else:
            cache.search = BruteForceSearch(rows, metric)
    return cache.search


def query_neighbors(
    index: NeighborIndex,
    X: Rows | None,
    n_neighbors: int,
    advance: ProgressCallback = ignore_progress,
) -> Neighbors:
    """Return the nearest indexed rows to each mapped row; ties go by index.

    If X is None, the queries are the indexed rows, each of which can match itself.
    """
    search = _get_search(index)
    rows = index["rows"]
    if isinstance(search, BruteForceSearch):
        return search.query(rows if X is None else X, n_neighbors, advance)
    if X is not None:
        X = convert_format(X, dense=isinstance(rows, np.ndarray))
    reranker = Reranker(
        rows, _get_row_indices(index), index["base_metric"], X, n_neighbors
    )

    def rerank_block(queries: np.ndarray, candidates: np.ndarray) -> None:
        reranker.rerank(queries, candidates)
        advance(len(queries))

    search.find_candidates(X, n_neighbors, rerank_block)
    return reranker.neighbors
