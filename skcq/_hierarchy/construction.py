"""Tree construction: from rows to seeds, and from seeds to a linkage matrix."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from skcq._arrays.labels import map_labels
from skcq._arrays.rows import Rows, freeze_rows, take_rows
from skcq._distances.metrics import (
    bind_metric_params,
    get_metric_properties,
    has_nonzero_norm,
    select_samples,
    strip_metric_params,
)
from skcq._hierarchy.budget import (
    TreeLimits,
    check_exact_tree,
    check_seed_limit,
    choose_sample_size,
    choose_seed_count,
    get_tree_limits,
    split_wide_seeds,
)
from skcq._hierarchy.linkage import link_seeds
from skcq._hierarchy.routing import (
    Routing,
    accepts_n_clusters,
    find_seed_labels,
    fit_seeder,
    route_rows,
    summarize_block,
    summarize_leaves,
)
from skcq._hierarchy.seeding import KMeansTree
from skcq._hierarchy.seeds import (
    Seeds,
    build_singleton_seeds,
    compute_height_bounds,
    convert_to_distance,
    merge_seeds,
)
from skcq._runtime.tasks import FitTask
from skcq._typing import Metric, RandomStateLike
from skcq._validation.arrays import check_rows, check_weights
from skcq._validation.dask import gather_rows, map_reduce, map_row_blocks

if TYPE_CHECKING:
    from dask.array import Array as DaskArray

# Seeding this many values takes a fraction of a second.
_MAX_SMALL_INPUT_SIZE = 2**19


class TreeParameters(NamedTuple):
    """The validated parameters of `SeededAgglomerative`."""

    n_clusters: int | None
    threshold: float | None
    linkage: str
    input_metric: Metric  # As from `get_linkage_metric`.
    n_seeds: str | float
    seeder: BaseEstimator | None
    use_moments: bool
    random_state: RandomStateLike


class SeededTree(NamedTuple):
    """A linkage matrix over seeds, with the routing from rows to those seeds."""

    matrix: np.ndarray
    seed_means: Rows | None  # Of mapped rows; None under "precomputed".
    seed_weights: np.ndarray
    routing: Routing
    max_seed_radius: float
    max_seed_height: float  # Above it, the rows of each seed are one cluster.


def build_tree(
    parameters: TreeParameters, X: Rows, sample_weight: ArrayLike | None, task: FitTask
) -> tuple[SeededTree, np.ndarray]:
    """Return the tree of validated rows, and the seed of each row."""
    weights = check_weights(sample_weight, X.shape[0])
    mask = (weights > 0) & has_nonzero_norm(X, parameters.input_metric)
    input_metric = bind_metric_params(strip_metric_params(parameters.input_metric), X)
    parameters = parameters._replace(input_metric=input_metric)
    n_seeds = _resolve_seed_count(parameters, int(mask.sum()), X)
    properties = get_metric_properties(input_metric)
    rows = mapped = properties.map_rows(X)
    if not mask.all():
        rows = select_samples(mapped, np.flatnonzero(mask), properties.base)
    leaf_ids = np.full(len(weights), -1)
    routing, leaf_ids[mask], max_height = _fit_routing(
        parameters, rows, weights[mask], n_seeds, task
    )
    is_exact = "splits" not in routing and "seeder" not in routing
    if is_exact:
        leaves = leaf_ids[mask]
        seeds = build_singleton_seeds(rows, weights[mask])
    else:
        leaves, seeds = summarize_leaves(mapped, leaf_ids, weights, properties.base)
    routing["leaf_to_seed"] = _invert_leaf_ids(leaves)

    is_small_input = not is_exact and mapped.size <= _MAX_SMALL_INPUT_SIZE
    tree = _link_tree(parameters, seeds, routing, max_height, task, is_small_input)
    if is_exact:
        means = tree.seed_means
        routing["anchors"] = np.flatnonzero(mask) if means is None else means
    if not mask.all():
        leaf_ids[~mask] = route_rows(routing, X[~mask])
    return tree, map_labels(routing["leaf_to_seed"], leaf_ids)


def build_tree_from_blocks(
    parameters: TreeParameters,
    X: DaskArray,
    sample_weight: ArrayLike | None,
    task: FitTask,
) -> tuple[SeededTree, DaskArray]:
    """Return the tree of a Dask array chunked by rows, and lazy seed labels.

    The routing is fitted to a sample, and the workers compute the seeds' moments.
    """
    input_metric = parameters.input_metric
    properties = get_metric_properties(input_metric)
    # Without `sample_weight`, no array here has an entry for each row of X.
    weights = weighted_indices = None
    n_rows = X.shape[0]
    if sample_weight is not None:
        weights = check_weights(sample_weight, n_rows)
        weighted_indices = np.flatnonzero(weights)
        n_rows = len(weighted_indices)
    n_seeds = _resolve_seed_count(parameters, n_rows, X)
    rng = np.random.default_rng(_draw_entropy(parameters.random_state))
    sample_size = choose_sample_size(n_seeds, n_rows)
    indices = np.sort(rng.choice(n_rows, sample_size, replace=False))
    indices = indices if weighted_indices is None else weighted_indices[indices]

    sample = gather_rows(X, indices, partial(check_rows, metric=input_metric))
    mask = has_nonzero_norm(sample, input_metric)
    rows = properties.map_rows(take_rows(sample, mask))
    row_weights = np.ones(len(indices)) if weights is None else weights[indices]
    routing, _, _ = _fit_routing(parameters, rows, row_weights[mask], n_seeds, task)
    merge = partial(merge_seeds, metric=properties.base)
    leaves, seeds = map_reduce(X, weights, summarize_block, routing, merge)
    routing = routing | {"leaf_to_seed": _invert_leaf_ids(leaves)}
    # A bound on the seeds' heights in the sample does not hold for the other rows.
    tree = _link_tree(parameters, seeds, routing, np.inf, task, is_small_input=False)
    return tree, map_row_blocks(X, find_seed_labels, routing)


def _get_limits(parameters: TreeParameters, X: Rows | DaskArray) -> TreeLimits:
    is_dense = not sparse.issparse(X)
    return get_tree_limits(
        parameters.linkage, parameters.input_metric, X.shape[1], is_dense
    )


def _resolve_seed_count(
    parameters: TreeParameters, n_rows: int, X: Rows | DaskArray
) -> int:
    """Return the number of seeds for `n_rows` rows of the format and width of X."""
    limits = _get_limits(parameters, X)
    has_seeder = parameters.seeder is not None
    n_seeds = choose_seed_count(
        parameters.n_seeds, n_rows, parameters.n_clusters, limits, has_seeder
    )
    if not get_metric_properties(parameters.input_metric).has_means:
        has_budget = parameters.n_seeds != "auto" and n_seeds < n_rows
        metric = strip_metric_params(parameters.input_metric)
        check_exact_tree(metric, has_seeder or has_budget, n_rows, limits)
        return n_rows
    # A seeder without `n_clusters` determines the number of seeds itself.
    if not has_seeder or accepts_n_clusters(parameters.seeder):
        check_seed_limit(n_seeds, limits)
    return n_seeds


def _draw_entropy(random_state: RandomStateLike) -> int:
    return int(check_random_state(random_state).randint(2**31 - 1))


def _fit_routing(
    parameters: TreeParameters,
    X: Rows,
    weights: np.ndarray,
    n_seeds: int,
    task: FitTask,
) -> tuple[Routing, np.ndarray, float]:
    """Return the routing of mapped rows, their leaf ids, and a seed height bound."""
    _, threshold, linkage, input_metric, _, seeder, _, random_state = parameters
    n_rows = len(weights)
    properties = get_metric_properties(input_metric)
    if seeder is not None and n_rows:
        n_seeds = min(n_seeds, n_rows)
        with task.run_subtask("seeding", n_seeds, "seed"):
            routing, leaf_ids = fit_seeder(
                seeder, X, weights, input_metric, n_seeds, random_state
            )
        return routing, leaf_ids, np.inf
    exact = Routing(input_metric=input_metric, anchors=X), np.arange(n_rows), np.inf
    if n_seeds >= n_rows:
        return exact

    max_height = np.inf
    with task.run_subtask("seeding", n_seeds, "seed") as subtask:
        tree = KMeansTree(X, weights, properties.base, _draw_entropy(random_state))
        tree.grow_leaves(n_seeds, subtask.advance)
        if parameters.n_seeds == "auto" and threshold is not None:
            height = properties.to_base(threshold)
            limits = _get_limits(parameters, X)
            if not split_wide_seeds(
                tree, X, weights, height, linkage, properties.base, limits
            ):
                return exact
            max_height = np.nextafter(threshold, 0)
    routing = Routing(input_metric=input_metric, splits=tree.splits)
    return routing, tree.get_leaf_ids(), max_height


def _invert_leaf_ids(leaves: np.ndarray) -> np.ndarray:
    """Return the table that maps `leaves[i]` to seed i, and other leaves to -1."""
    leaf_to_seed = np.full(leaves.max(initial=-1) + 1, -1)
    leaf_to_seed[leaves] = np.arange(len(leaves))
    return leaf_to_seed


def _link_tree(
    parameters: TreeParameters,
    seeds: Seeds,
    routing: Routing,
    max_height: float,
    task: FitTask,
    is_small_input: bool,
) -> SeededTree:
    """Link `seeds`. `max_height` is a known bound on the heights within them."""
    properties = get_metric_properties(parameters.input_metric)
    metric = properties.base
    n_seeds = len(seeds.weights)
    check_seed_limit(n_seeds, _get_limits(parameters, seeds.means))
    with task.run_subtask("linking", max(n_seeds - 1, 0), "merge") as subtask:
        matrix = link_seeds(
            seeds,
            parameters.linkage,
            parameters.input_metric,
            subtask.advance,
            use_moments=parameters.use_moments,
            is_small_input=is_small_input,
        )

    # The means may be the caller's X. Copying them after linking lowers peak memory.
    means = None
    if metric != "precomputed":
        means = freeze_rows(seeds.means.astype(np.float64))
    radius = convert_to_distance(seeds.radii.max(initial=0), metric)
    height = radius and compute_height_bounds(seeds, parameters.linkage, metric).max()
    return SeededTree(
        matrix=matrix,
        seed_means=means,
        seed_weights=seeds.weights,
        routing=routing,
        max_seed_radius=float(properties.from_base(radius)),
        max_seed_height=min(max_height, float(properties.from_base(height))),
    )
