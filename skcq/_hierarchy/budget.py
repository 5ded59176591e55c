"""The number of seeds, chosen so that it does not affect the requested cut."""

import math
from typing import NamedTuple

import numpy as np

from skcq._arrays.rows import Rows
from skcq._hierarchy.linkage import (
    can_link_by_means,
    is_determined_by_means,
    link_seeds,
)
from skcq._hierarchy.routing import summarize_leaves
from skcq._hierarchy.seeding import KMeansTree, SplitPlan
from skcq._hierarchy.seeds import build_singleton_seeds, compute_height_bounds
from skcq._hierarchy.tree import count_clusters_at, cut_leaves
from skcq._typing import Metric
from skcq._validation.parameters import is_auto, is_count_or_fraction, is_integer

MAX_EXACT_ROWS = 10_000
SEEDS_PER_CLUSTER = 4
_DEFAULT_SEED_COUNT = 4096
_MAX_SEEDS = 50_000
_MAX_SEEDS_IN_LINEAR_MEMORY = 200_000

# Linking by means takes seconds up to this number of rows and features.
_MAX_EXACT_SHAPE_BY_MEANS = 50_000, 384
# Up to this multiple of `exact_rows`, an exact tree is faster than splitting seeds.
_EXACT_FALLBACK_FACTOR = 2.5
# A larger seed is split by k-means, without building the tree of its rows.
_MAX_ROWS_TO_INSPECT = 2000


class TreeLimits(NamedTuple):
    """The documented size limits of one kind of tree."""

    exact_rows: float  # Up to this many rows, n_seeds="auto" gives the exact tree.
    max_seeds: int


def get_tree_limits(
    linkage: str, input_metric: Metric, n_features: int, is_dense: bool
) -> TreeLimits:
    """Return the limits. `exact_rows` is the same for dense and sparse input."""
    if linkage == "single":
        return TreeLimits(math.inf, _MAX_SEEDS_IN_LINEAR_MEMORY)
    if not is_determined_by_means(linkage, input_metric):
        return TreeLimits(MAX_EXACT_ROWS, _MAX_SEEDS)
    max_rows, max_features = _MAX_EXACT_SHAPE_BY_MEANS
    exact_rows = max_rows * math.sqrt(max_features / max(n_features, max_features))
    is_linear = can_link_by_means(linkage, input_metric, n_features, is_dense)
    max_seeds = _MAX_SEEDS_IN_LINEAR_MEMORY if is_linear else _MAX_SEEDS
    return TreeLimits(max(MAX_EXACT_ROWS, exact_rows), max_seeds)


def check_n_seeds(n_seeds: object) -> None:
    """Validate the parameter `n_seeds`."""
    if not (is_auto(n_seeds) or is_count_or_fraction(n_seeds)):
        raise ValueError(
            "n_seeds must be 'auto', a positive integer, or a fraction of the samples "
            f"in (0, 1]; got {n_seeds!r}."
        )


def choose_seed_count(
    n_seeds: str | float,
    n_rows: int,
    n_clusters: int | None,
    limits: TreeLimits,
    has_seeder: bool,
) -> int:
    """Resolve the parameter `n_seeds` to a count of at most `n_rows`."""
    if is_integer(n_seeds):
        return min(int(n_seeds), n_rows)
    if not isinstance(n_seeds, str):
        # Round before `floor`: `0.29 * 100` is just below 29 in float64.
        return max(1, math.floor(round(n_seeds * n_rows, 6)))
    min_count = SEEDS_PER_CLUSTER * (n_clusters or 1)
    count = max(_DEFAULT_SEED_COUNT, min_count, min(2 * min_count, limits.max_seeds))
    is_exact = n_rows <= max(limits.exact_rows, min(2 * count, limits.max_seeds))
    return n_rows if is_exact and not has_seeder else min(count, n_rows)


def choose_sample_size(n_seeds: int, n_rows: int) -> int:
    """Return the number of rows of a Dask array to which the seeder is fitted."""
    size = min(25 * max(n_seeds, 256), n_rows // 2)
    return max(size, min(2 * n_seeds, n_rows))


def check_exact_tree(
    metric: Metric, requests_seeds: bool, n_rows: int, limits: TreeLimits
) -> None:
    """Raise `ValueError` if a metric without means cannot give the requested tree."""
    reason = f"metric={metric!r} has no seeds, so the tree is exact"
    if requests_seeds:
        raise ValueError(f"{reason}. Pass n_seeds='auto' and no seeder.")
    if n_rows > limits.max_seeds:
        raise ValueError(
            f"{reason}, and the limit is {limits.max_seeds:,} rows; got {n_rows:,}. "
            "Fit a sample and predict the rest, or use CommunityClustering."
        )


def check_seed_limit(n_seeds: int, limits: TreeLimits) -> None:
    """Raise `ValueError` if `n_seeds` exceeds `limits.max_seeds`."""
    if n_seeds > limits.max_seeds:
        raise ValueError(
            f"This fit needs at least {n_seeds:,} seeds, and the limit for this "
            f"linkage and metric is {limits.max_seeds:,}. Pass a smaller n_seeds, such "
            "as 4096, a smaller n_clusters or a larger distance_threshold, or use "
            "LeaderClustering, which has no such limit."
        )


def split_wide_seeds(
    tree: KMeansTree,
    X: Rows,
    weights: np.ndarray,
    threshold: float,
    linkage: str,
    metric: str,
    limits: TreeLimits,
) -> bool:
    """Split each seed whose rows form more than one cluster at `threshold`.

    Return False instead if a split is needed and the exact tree would be faster.
    """
    max_exact_rows = min(_EXACT_FALLBACK_FACTOR * limits.exact_rows, limits.max_seeds)
    inspected: set[int] = set()
    while True:
        leaves, seeds = summarize_leaves(X, tree.get_leaf_ids(), weights, metric)
        bounds = compute_height_bounds(seeds, linkage, metric)
        wide_leaves = set(leaves[bounds >= threshold * (1 - 1e-9)].tolist())
        child_counts: dict[int, SplitPlan] = {}
        child_labels: dict[int, SplitPlan] = {}
        n_seeds = len(leaves)
        for leaf in sorted(wide_leaves - inspected):
            inspected.add(leaf)
            indices = tree.get_row_indices(leaf)
            if len(indices) > _MAX_ROWS_TO_INSPECT:
                child_counts[leaf] = 8
                continue
            singletons = build_singleton_seeds(X[indices], weights[indices])
            matrix = link_seeds(singletons, linkage, metric)
            n_clusters = count_clusters_at(matrix, threshold, metric == "cosine")
            if n_clusters > 1:
                if len(weights) <= max_exact_rows:
                    return False
                child_labels[leaf] = cut_leaves(matrix, n_clusters)
                n_seeds += n_clusters - 1
                check_seed_limit(n_seeds, limits)
        if not child_counts and not child_labels:
            return True
        tree.split_leaves(child_counts | child_labels)
