"""The assignment of rows to seeds, which is the same in `fit` and in `predict`."""

from typing import NotRequired, TypedDict

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import has_fit_parameter

from skcq._arrays.labels import encode_labels, factorize_labels, map_labels
from skcq._arrays.rows import Rows, normalize_rows, take_rows
from skcq._distances.kernels import get_tie_tolerance
from skcq._distances.metrics import get_metric_properties, has_nonzero_norm
from skcq._distances.moments import compute_group_means
from skcq._distances.pairwise import PairwiseDistances
from skcq._hierarchy.seeding import IndexCache, Splits, find_leaf_ids
from skcq._hierarchy.seeds import Seeds, summarize_seeds
from skcq._neighbors.centers import Centers
from skcq._typing import Data, Metric, RandomStateLike
from skcq._validation.arrays import check_rows
from skcq._validation.pipelines import (
    clone_unfitted,
    fit_transformers,
    get_final_step,
    iter_steps,
)


class Routing(TypedDict):
    """Maps a row to a leaf id: a leaf of `splits`, or else an index into `anchors`.

    Each leaf that training rows reached is a seed. This is a dict so that pickles name
    no private class.
    """

    # The metric of the rows as users pass them.
    input_metric: Metric
    splits: NotRequired[Splits]
    anchors: NotRequired[Rows]
    # A user's seeder selects the anchor, if it predicts one of `seeder_labels`.
    seeder: NotRequired[BaseEstimator]
    seeder_labels: NotRequired[np.ndarray]
    leaf_to_seed: NotRequired[np.ndarray]


def get_base_metric(routing: Routing) -> str:
    """Return the metric between mapped rows."""
    return get_metric_properties(routing["input_metric"]).base


def _prepare_seeder_input(X: Rows, metric: str) -> Rows:
    return normalize_rows(X) if metric == "cosine" else X.astype(np.float64, copy=False)


def accepts_n_clusters(seeder: BaseEstimator) -> bool:
    """Return whether the number of seeds can be set on a user's seeder."""
    is_frozen = isinstance(seeder, FrozenEstimator)
    return not is_frozen and hasattr(get_final_step(seeder), "n_clusters")


def _fit_clone(
    seeder: BaseEstimator,
    X: Rows,
    weights: np.ndarray,
    n_seeds: int,
    random_state: RandomStateLike,
) -> BaseEstimator:
    seeder = clone_unfitted(seeder)
    clusterer = get_final_step(seeder)
    for _, step in iter_steps(seeder):
        is_unseeded = getattr(step, "random_state", 0) is None
        if is_unseeded and not isinstance(step, FrozenEstimator):
            step.set_params(random_state=random_state)
    if accepts_n_clusters(seeder):
        clusterer.set_params(n_clusters=n_seeds)
    fit_params = {}
    if (weights != 1).any() and has_fit_parameter(clusterer, "sample_weight"):
        fit_params["sample_weight"] = weights
    clusterer.fit(fit_transformers(seeder, X, None), **fit_params)
    return seeder


def fit_seeder(
    seeder: BaseEstimator,
    X: Rows,
    weights: np.ndarray,
    input_metric: Metric,
    n_seeds: int,
    random_state: RandomStateLike,
) -> tuple[Routing, np.ndarray]:
    """Fit a clone of `seeder`, unless it is frozen, to mapped rows.

    Return the routing and the leaf id of each row.
    """
    rows = _prepare_seeder_input(X, get_metric_properties(input_metric).base)
    if not isinstance(seeder, FrozenEstimator):
        seeder = _fit_clone(seeder, rows, weights, n_seeds, random_state)
    labels, classes = encode_labels(seeder.predict(rows), len(weights), noise_label=-1)
    if not len(classes):
        raise ValueError(f"seeder={seeder!r} labeled every sample as noise.")
    routing = Routing(
        input_metric=input_metric,
        anchors=compute_group_means(rows, labels, len(classes), weights),
        seeder=seeder,
        seeder_labels=classes,
    )
    return routing, _predict_anchors(routing, X, {})


def _find_nearest_anchors(
    routing: Routing, X: Rows, index_cache: IndexCache
) -> np.ndarray:
    anchors = routing["anchors"]
    metric = get_base_metric(routing)
    if metric in ("cosine", "euclidean"):
        if 0 not in index_cache:
            index_cache[0] = Centers(anchors, np.ones(anchors.shape[0]), metric)
        return index_cache[0].find_nearest(X).labels
    nearest = np.empty(X.shape[0], np.int64)

    def reduce_block(rows: slice, block: np.ndarray) -> None:
        minima = block.min(axis=1, keepdims=True)
        is_nearest = block <= minima + get_tie_tolerance(minima, False)
        nearest[rows] = is_nearest.argmax(axis=1)

    PairwiseDistances(anchors, metric).reduce_blocks(X, reduce_block)
    return nearest


def _predict_anchors(routing: Routing, X: Rows, index_cache: IndexCache) -> np.ndarray:
    """Return the anchor that the seeder predicts, or the nearest if it has none."""
    classes = routing["seeder_labels"]
    rows = _prepare_seeder_input(X, get_base_metric(routing))
    labels = routing["seeder"].predict(rows)
    indices = np.searchsorted(classes, labels)
    is_unknown = ~np.isin(labels, classes)
    if is_unknown.any():
        indices[is_unknown] = _find_nearest_anchors(routing, X[is_unknown], index_cache)
    return indices


def route_rows(
    routing: Routing, X: Rows, index_cache: IndexCache | None = None
) -> np.ndarray:
    """Return each row's leaf id, or -1 for a zero row under cosine.

    The nearest-center indexes that this builds are added to `index_cache`.
    """
    index_cache = {} if index_cache is None else index_cache
    leaf_ids = np.full(X.shape[0], -1)
    mask = has_nonzero_norm(X, routing["input_metric"])
    if not mask.any():
        return leaf_ids
    properties = get_metric_properties(routing["input_metric"])
    rows = properties.map_rows(take_rows(X, mask))
    if "splits" in routing:
        splits = routing["splits"]
        leaf_ids[mask] = find_leaf_ids(splits, rows, properties.base, index_cache)
    elif "seeder" in routing:
        leaf_ids[mask] = _predict_anchors(routing, rows, index_cache)
    else:
        leaf_ids[mask] = _find_nearest_anchors(routing, rows, index_cache)
    return leaf_ids


def find_seed_labels(routing: Routing, X: Data) -> np.ndarray:
    """Validate X, and return the seed of each row."""
    rows = check_rows(X, routing["input_metric"], reset=False)
    return map_labels(routing["leaf_to_seed"], route_rows(routing, rows))


def summarize_leaves(
    X: Rows, leaf_ids: np.ndarray, weights: np.ndarray, metric: str
) -> tuple[np.ndarray, Seeds]:
    """Return the leaves with positive weight, by first appearance, and their seeds."""
    labels, ids = factorize_labels(np.where(weights > 0, leaf_ids, -1))
    return ids, summarize_seeds(X, labels, weights, metric)


def summarize_block(
    X: Data, weights: np.ndarray | None, routing: Routing
) -> tuple[np.ndarray, Seeds]:
    """Validate and route one block of a Dask array, and summarize its leaves."""
    rows = check_rows(X, routing["input_metric"])
    weights = np.ones(rows.shape[0]) if weights is None else weights
    properties = get_metric_properties(routing["input_metric"])
    leaf_ids = route_rows(routing, rows)
    return summarize_leaves(
        properties.map_rows(rows), leaf_ids, weights, properties.base
    )
