"""Agglomeration of seeds into a tree, and the choice of the algorithm for it.

Few seeds are linked from their full distance matrix. With more, duplicates merge first.
Then a bounding-box index or candidate lists merge while they are efficient, and a cache
of rows of the distance matrix completes the tree.
"""

import numpy as np

from skcq._arrays.labels import factorize_labels
from skcq._arrays.rows import Rows, convert_format, count_values_per_row, normalize_rows
from skcq._distances.duplicates import find_distinct_rows
from skcq._distances.metrics import get_metric_properties, is_external_metric
from skcq._distances.moments import compute_group_weights
from skcq._hierarchy.linkage.agglomeration import (
    CachedAgglomeration,
    merge_with_full_matrix,
)
from skcq._hierarchy.linkage.chains import LINKAGE_CODES, Merges
from skcq._hierarchy.linkage.distances import Leaves, build_seed_distances
from skcq._hierarchy.linkage.means import merge_means
from skcq._hierarchy.linkage.mutual_neighbors import merge_mutual_neighbors
from skcq._hierarchy.linkage.spanning_tree import build_spanning_tree
from skcq._hierarchy.seeds import Seeds
from skcq._hierarchy.tree import build_linkage_matrix, find_surviving_ids
from skcq._neighbors.boxes import is_box_search_efficient
from skcq._runtime import tuning
from skcq._runtime.progress import ProgressCallback, ignore_progress
from skcq._typing import Metric, MetricLike

# Up to this count, the other algorithms save milliseconds and take seconds to compile.
MAX_SEEDS_FOR_MATRIX = 2048
# Sparse seeds with up to this many features are densified to be linked by their means.
_MAX_DENSIFIED_FEATURES = 1024


def get_linkage_metric(linkage: str, metric: MetricLike) -> MetricLike:
    """Return `metric`, or for Ward's under cosine the distance between unit rows."""
    return "chord" if linkage == "ward" and metric == "cosine" else metric


def is_determined_by_means(linkage: str, input_metric: Metric) -> bool:
    """Return whether means and weights determine the distance between clusters."""
    is_cosine = get_metric_properties(input_metric).base == "cosine"
    return linkage == "ward" or (linkage == "average" and is_cosine)


def can_link_by_means(
    linkage: str, input_metric: Metric, n_features: int, is_dense: bool
) -> bool:
    """Return whether `merge_means` applies, which needs no distance matrix."""
    can_be_dense = is_dense or n_features <= _MAX_DENSIFIED_FEATURES
    return can_be_dense and is_determined_by_means(linkage, input_metric)


def link_seeds(
    seeds: Seeds,
    linkage: str,
    input_metric: Metric,
    progress: ProgressCallback = ignore_progress,
    *,
    use_moments: bool = True,
    is_small_input: bool = False,
) -> np.ndarray:
    """Return the linkage matrix of `seeds`, from their moments or only their centers.

    The seeds summarize mapped rows, and the heights are under `input_metric`. The full
    matrix is used for twice as many seeds if `is_small_input`, which does not amortize
    compilation, or if distances are too expensive to compute twice.
    """
    n_seeds = len(seeds.weights)
    if n_seeds < 2:
        return np.empty((0, 4))
    metric = get_metric_properties(input_metric).base
    averages_rows = use_moments and linkage == "average" and seeds.radii.any()
    leaves = Leaves(
        points=seeds.centers if use_moments and linkage != "single" else seeds.means,
        weights=seeds.weights if use_moments else np.ones(n_seeds),
        variances=seeds.variances * (averages_rows and metric == "euclidean"),
        radii=seeds.radii * (use_moments and linkage == "complete"),
    )
    is_wide = count_values_per_row(seeds.means) > tuning.MIN_EXPENSIVE_FEATURES
    is_expensive = is_wide and not is_determined_by_means(linkage, input_metric)
    size_factor = 2 if is_small_input or is_expensive else 1
    linker = _Linker(
        linkage,
        input_metric,
        normalize=metric == "cosine" and not averages_rows,
        max_matrix_size=size_factor * MAX_SEEDS_FOR_MATRIX,
        progress=progress,
    )
    deduplicate = not (averages_rows or leaves.radii.any())
    pairs, heights = linker.merge_leaves(leaves, deduplicate)
    heights = np.sqrt(heights) if linkage == "ward" else heights
    return build_linkage_matrix(
        pairs, heights, metric == "cosine", sort_ties=linkage != "single"
    )


def _concatenate_merges(
    first: Merges, second: Merges, lowest_leaves: np.ndarray
) -> Merges:
    """Append `second`, whose cluster i has the lowest leaf `lowest_leaves[i]`."""
    pairs = np.vstack([first[0], lowest_leaves[second[0]]])
    return pairs, np.append(first[1], second[1])


def _build_point_leaves(
    points: Rows, labels: np.ndarray, weights: np.ndarray
) -> Leaves:
    """Return a leaf without extent for each label, with the label's total weight."""
    n_points = points.shape[0]
    totals = compute_group_weights(labels, n_points, weights)
    return Leaves(points, totals, *np.zeros((2, n_points)))


class _Linker:
    """Each `merge` method returns all merges of its leaves, with Ward's squared."""

    def __init__(
        self,
        linkage: str,
        input_metric: Metric,
        normalize: bool,
        max_matrix_size: int,
        progress: ProgressCallback,
    ) -> None:
        self._linkage = linkage
        self._input_metric = input_metric
        self._normalize = normalize
        self._max_matrix_size = max_matrix_size
        self._progress = progress
        self._properties = get_metric_properties(input_metric)
        self._is_cosine = self._properties.base == "cosine"

    def merge_leaves(self, leaves: Leaves, deduplicate: bool) -> Merges:
        n_leaves = len(leaves.weights)
        metric = self._properties.base
        if metric == "precomputed" or is_external_metric(metric):
            return self._merge_by_distances(leaves)
        if n_leaves <= self._max_matrix_size:
            return self._merge_by_distances(self._prepare_points(leaves))
        if not deduplicate:
            leaves = leaves._replace(points=leaves.points.copy())
            return self._merge_in_place(self._prepare_points(leaves))
        # Duplicates would tie in every search, so they merge first, at height 0.
        labels = factorize_labels(find_distinct_rows(leaves.points, metric)[1])[0]
        lowest = np.unique(labels, return_index=True)[1]
        duplicates = np.flatnonzero(lowest[labels] != np.arange(n_leaves))
        pairs = np.column_stack([lowest[labels[duplicates]], duplicates])
        self._progress(len(duplicates))
        leaves = self._prepare_points(
            _build_point_leaves(leaves.points[lowest], labels, leaves.weights)
        )
        first = pairs, np.zeros(len(duplicates))
        return _concatenate_merges(first, self._merge_in_place(leaves), lowest)

    def _prepare_points(self, leaves: Leaves) -> Leaves:
        points = normalize_rows(leaves.points) if self._normalize else leaves.points
        return leaves._replace(points=points.astype(np.float64, copy=False))

    def _merge_in_place(self, leaves: Leaves) -> Merges:
        """Choose the algorithm for leaves whose points may be overwritten."""
        points = leaves.points
        properties = self._properties
        if len(leaves.weights) <= self._max_matrix_size:
            return self._merge_by_distances(leaves)
        use_boxes = is_box_search_efficient(points.shape, properties.base)
        if use_boxes and not leaves.radii.any():
            leaves = leaves._replace(points=convert_format(points, dense=True))
            if self._linkage == "single":
                pairs, lengths = build_spanning_tree(leaves.points, self._progress)
                return pairs, properties.from_base(lengths)
            if properties.has_base_distances:
                return self._merge_by_boxes(leaves)
        is_dense = isinstance(points, np.ndarray)
        n_features = points.shape[1]
        if can_link_by_means(self._linkage, self._input_metric, n_features, is_dense):
            return self._merge_by_means(leaves)
        return self._merge_by_distances(leaves)

    def _merge_by_boxes(self, leaves: Leaves) -> Merges:
        pairs, heights, means = merge_mutual_neighbors(
            leaves, LINKAGE_CODES[self._linkage], self._progress
        )
        surviving_ids = find_surviving_ids(pairs, len(leaves.weights))
        labels, lowest = factorize_labels(surviving_ids)
        if self._linkage != "ward":
            second = self._merge_by_row_cache(leaves, labels)
            return _concatenate_merges((pairs, heights), second, lowest)
        remaining = _build_point_leaves(means, labels, leaves.weights)
        if len(lowest) > self._max_matrix_size:
            second = self._merge_by_means(remaining)
        else:
            second = self._merge_by_distances(remaining)
        return _concatenate_merges((pairs, heights**2), second, lowest)

    def _merge_by_means(self, leaves: Leaves) -> Merges:
        means = convert_format(leaves.points, dense=True)
        first = merge_means(means, leaves.weights, self._is_cosine, self._progress)
        labels, lowest = factorize_labels(find_surviving_ids(first[0], len(means)))
        remaining = _build_point_leaves(means[lowest], labels, leaves.weights)
        return _concatenate_merges(first, self._merge_by_distances(remaining), lowest)

    def _merge_by_distances(self, leaves: Leaves) -> Merges:
        n_leaves = len(leaves.weights)
        if n_leaves < 2:
            return np.empty((0, 2), np.int64), np.empty(0)
        if n_leaves > self._max_matrix_size:
            return self._merge_by_row_cache(leaves, np.arange(n_leaves))
        distances = build_seed_distances(leaves, self._linkage, self._input_metric)
        merges = merge_with_full_matrix(
            distances, leaves.weights, self._linkage, self._is_cosine
        )
        self._progress(n_leaves - 1)
        return merges

    def _merge_by_row_cache(self, leaves: Leaves, labels: np.ndarray) -> Merges:
        distances = build_seed_distances(leaves, self._linkage, self._input_metric)
        agglomeration = CachedAgglomeration(
            distances, leaves.weights, labels, self._linkage, self._is_cosine
        )
        return agglomeration.merge_all(self._progress)
