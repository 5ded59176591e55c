"""The built-in seeder: a tree of k-means splits whose leaves are the seeds."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from skcq._arrays.labels import group_indices
from skcq._arrays.rows import Rows, normalize_rows
from skcq._distances.kernels import TIE_TOLERANCE
from skcq._distances.moments import (
    compute_group_means,
    compute_group_weights,
    compute_sums_and_weights,
)
from skcq._distances.paired import compute_paired_distances
from skcq._hierarchy.exact import build_exact_tree
from skcq._hierarchy.tree import cut_leaves
from skcq._kmeans.kmeans import (
    LLOYD_ITERATIONS,
    compute_errors,
    compute_update_weights,
    fit_kmeans,
)
from skcq._kmeans.lloyd import run_lloyd, sort_centers_by_appearance
from skcq._neighbors.centers import Centers
from skcq._runtime.progress import ProgressCallback, ignore_progress
from skcq._runtime.threads import dot_serial, map_threads

# Maps each inner node to its children's sums, their weights and the first child's id.
type Splits = dict[int, tuple[Rows, np.ndarray, int]]
# Maps an inner node to the nearest-center index of its children, once that is built.
type IndexCache = dict[int, Centers]
# The maximum number of children of a leaf, or initial labels of its rows.
type SplitPlan = int | np.ndarray

# Up to this many rows, k-means starts from Ward's tree, which beats many restarts.
_MAX_ROWS_FOR_WARD = 2000
_MAX_CHILDREN = 256


class _Leaf(NamedTuple):
    indices: np.ndarray
    errors: np.ndarray  # The k-means error of each row.
    total_error: float  # 0 if the leaf cannot be split.


def _get_kmeans_metric(metric: str) -> str:
    return "cosine" if metric == "cosine" else "euclidean"


def _select_rows(X: Rows, indices: np.ndarray) -> Rows:
    """Return the rows at sorted, distinct `indices`; X itself if those are all."""
    if len(indices) == X.shape[0]:
        return X
    return X.take(indices, axis=0) if isinstance(X, np.ndarray) else X[indices]


class KMeansTree:
    """Splits rows that have positive weight and, under cosine, a nonzero norm."""

    def __init__(self, X: Rows, weights: np.ndarray, metric: str, entropy: int) -> None:
        self._X = X
        self._weights = weights
        self._entropy = entropy
        self._metric = metric = _get_kmeans_metric(metric)
        labels = np.zeros(len(weights), np.int64)
        update_weights = compute_update_weights(X, weights, metric)
        mean = compute_group_means(X, labels, 1, update_weights)
        distances = compute_paired_distances(X, mean, labels, metric)
        errors = compute_errors(distances, metric)
        root = _Leaf(np.arange(len(weights)), errors, dot_serial(weights, errors))
        self._leaves = {0: root}
        self._n_nodes = 1
        self.splits: Splits = {}

    @property
    def n_leaves(self) -> int:
        return len(self._leaves)

    def get_row_indices(self, leaf: int) -> np.ndarray:
        """Return the indices of the rows in `leaf`."""
        return self._leaves[leaf].indices

    def get_leaf_ids(self) -> np.ndarray:
        """Return the leaf of each training row, as `find_leaf_ids` would."""
        leaf_ids = np.empty(len(self._weights), np.int64)
        for node, leaf in self._leaves.items():
            leaf_ids[leaf.indices] = node
        return leaf_ids

    def grow_leaves(
        self, n_leaves: int, progress: ProgressCallback = ignore_progress
    ) -> None:
        """Split until there are `n_leaves`, or no leaf has distinct rows."""
        if len(self._weights) <= _MAX_ROWS_FOR_WARD:
            self.split_leaves({0: self._compute_ward_labels(n_leaves)})
        else:
            is_flat = n_leaves <= _MAX_CHILDREN // 2
            self.split_leaves({0: n_leaves if is_flat else math.isqrt(n_leaves)})
        progress(self.n_leaves)
        while child_counts := self._allocate_children(n_leaves - self.n_leaves):
            previous_count = self.n_leaves
            self.split_leaves(child_counts)
            progress(self.n_leaves - previous_count)

    def _compute_ward_labels(self, n_clusters: int) -> np.ndarray:
        is_cosine = self._metric == "cosine"
        X = normalize_rows(self._X) if is_cosine else self._X
        # Jittered weights break the ties of regular data, depending on `random_state`.
        jitter = np.random.default_rng(self._entropy).uniform(1, 1.25, X.shape[0])
        matrix = build_exact_tree(X, self._weights * jitter, "ward", "euclidean")
        normalization_error = TIE_TOLERANCE if is_cosine else 0
        n_distinct = 1 + np.count_nonzero(matrix[:, 2] > normalization_error)
        return cut_leaves(matrix, min(n_clusters, int(n_distinct)))

    def _allocate_children(self, n_new_leaves: int) -> dict[int, int]:
        """Apportion new leaves by total error, with the largest remainder method."""
        nodes = [node for node, leaf in self._leaves.items() if leaf.total_error > 0]
        if n_new_leaves <= 0 or not nodes:
            return {}
        errors = np.array([self._leaves[node].total_error for node in nodes])
        quotas = np.round(n_new_leaves * errors / errors.sum(), 6)
        additions = quotas.astype(np.int64)
        by_remainder = np.argsort(additions - quotas, kind="stable")
        additions[by_remainder[: n_new_leaves - additions.sum()]] += 1
        counts = np.minimum(additions + 1, _MAX_CHILDREN).tolist()
        return {
            node: count for node, count in zip(nodes, counts, strict=True) if count > 1
        }

    def _fit_children(
        self, node: int, plan: SplitPlan
    ) -> tuple[Rows, np.ndarray, list[_Leaf]]:
        """Run k-means on a leaf; return its children's sums, weights and rows."""
        indices, errors, _ = self._leaves[node]
        X = _select_rows(self._X, indices)
        weights = self._weights[indices]
        metric = self._metric
        if isinstance(plan, np.ndarray):
            update_weights = compute_update_weights(X, weights, metric)
            moments = compute_sums_and_weights(X, plan, plan.max() + 1, update_weights)
            initial = Centers(*moments, metric)
            result = run_lloyd(X, update_weights, initial, LLOYD_ITERATIONS, plan)
        else:
            rng = np.random.default_rng([self._entropy, node])
            n_clusters = min(plan, len(indices))
            result = fit_kmeans(X, weights, errors, n_clusters, metric, rng)
        centers, labels = sort_centers_by_appearance(X, *result)
        distances = compute_paired_distances(X, centers.means, labels, metric)
        errors = compute_errors(distances, metric)
        totals = compute_group_weights(labels, len(centers), weights * errors)
        groups = group_indices(labels, len(centers))
        children = [
            _Leaf(indices[group], errors[group], total if len(group) > 1 else 0.0)
            for group, total in zip(groups, totals, strict=True)
        ]
        return centers.sums, centers.weights, children

    def split_leaves(self, plans: Mapping[int, SplitPlan]) -> None:
        """Split each leaf in `plans` by k-means."""
        items = list(plans.items())
        results = map_threads(lambda item: self._fit_children(*item), items)
        for node, (sums, weights, children) in zip(plans, results, strict=True):
            if len(children) == 1:  # All its rows are equal.
                self._leaves[node] = self._leaves[node]._replace(total_error=0.0)
                continue
            del self._leaves[node]
            self.splits[node] = sums, weights, self._n_nodes
            self._leaves.update(enumerate(children, self._n_nodes))
            self._n_nodes += len(children)


def find_leaf_ids(
    splits: Splits, X: Rows, metric: str, index_cache: IndexCache
) -> np.ndarray:
    """Return the leaf that each row reaches by descending to the nearest child."""
    nodes = np.zeros(X.shape[0], np.int64)

    def visit_node(visit: tuple[int, np.ndarray]) -> list[tuple[int, np.ndarray]]:
        node, indices = visit
        sums, weights, first_child = splits[node]
        if node not in index_cache:
            index_cache[node] = Centers(sums, weights, _get_kmeans_metric(metric))
        labels = index_cache[node].find_nearest(_select_rows(X, indices)).labels
        nodes[indices] = first_child + labels
        children = first_child + np.flatnonzero(np.bincount(labels))
        inner_nodes = [child for child in children.tolist() if child in splits]
        groups = group_indices(labels, len(weights)) if inner_nodes else []
        return [(child, indices[groups[child - first_child]]) for child in inner_nodes]

    visits = [(0, np.arange(len(nodes)))] if splits else []
    while visits:
        visits = [visit for level in map_threads(visit_node, visits) for visit in level]
    return nodes
