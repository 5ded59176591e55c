"""Applying a fitted model to X: the rows that its clusterer gets, and their labels."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skcq._arrays.labels import compute_same_cluster_fraction
from skcq._arrays.rows import Rows
from skcq._auto import AutoClustering
from skcq._distances.metrics import bind_metric_params, get_canonical_metric
from skcq._typing import Data, Metric
from skcq._validation.arrays import check_rows
from skcq._validation.pipelines import (
    get_clusterer_metric,
    get_final_step,
    is_active_step,
    iter_steps,
    unwrap_estimator,
)
from skcq.cluster import LeaderClustering
from skcq.preprocessing import ClusterPreprocessor

# The least Cohen's kappa between a leader's `labels_` and `predict` on training rows.
_MIN_LEADER_KAPPA = 0.5


class ModelOutput(NamedTuple):
    """What a model makes of X. `preprocessor` is set if it is the first step."""

    rows: Rows
    metric: Metric
    labels: NDArray[Any]
    preprocessor: ClusterPreprocessor | None
    cluster_names: Mapping[Any, str]


def apply_model(model: BaseEstimator, X: Data) -> ModelOutput:
    """Transform and label X, running each step of `model` once."""
    check_is_fitted(model)
    *transformers, estimator = flatten_pipeline(model)
    for transformer in transformers:
        X = transformer.transform(X)
    if isinstance(estimator, AutoClustering):
        rows, labels = estimator._prepare_and_predict(X)
        clusterer = estimator
    else:
        clusterer, rows, _ = unwrap_estimator(estimator, X)
        labels = _get_labels(estimator, X, np.shape(rows)[0])
    metric, params = get_clusterer_metric(
        estimator if hasattr(estimator, "metric_") else clusterer
    )
    metric = get_canonical_metric(metric)
    rows = check_rows(rows, metric)
    _, first_step = next(iter_steps(model))
    return ModelOutput(
        rows,
        bind_metric_params(metric, rows, params) if params else metric,
        labels,
        first_step if isinstance(first_step, ClusterPreprocessor) else None,
        getattr(estimator, "cluster_names_", None) or {},
    )


def flatten_pipeline(model: BaseEstimator) -> list[Any]:
    """Return the active steps of nested and frozen pipelines, or else `[model]`."""
    if isinstance(model, FrozenEstimator):
        return flatten_pipeline(model.estimator)
    if not isinstance(model, Pipeline):
        return [model]
    steps = [step for _, step in model.steps if is_active_step(step)]
    return [inner for step in steps for inner in flatten_pipeline(step)]


def _get_labels(estimator: Any, X: Data, n_samples: int) -> NDArray[Any]:
    """Return `labels_` if X is the training data, and otherwise predictions."""
    stored = getattr(estimator, "labels_", ())
    labels = np.asarray(stored) if np.shape(stored) == (n_samples,) else None
    if not hasattr(estimator, "predict"):
        if labels is None:
            raise ValueError(
                f"{type(estimator).__name__} has no predict method, and no labels_ for "
                f"the {n_samples} rows of X. Pass the training data as X, or pass "
                "labels to describe_clusters or ClusterMapDisplay.from_labels."
            )
        return labels
    predicted = np.asarray(estimator.predict(X))
    if labels is None:
        return predicted
    # As many rows can be other rows, or the same rows in another order. Noise is not
    # compared, since `predict` can assign it to a cluster.
    is_compared = labels >= 0
    if np.array_equal(labels[is_compared], predicted[is_compared]):
        return labels
    # A leader's centers move or are evicted after a row has been labeled.
    is_compared &= predicted >= 0
    if isinstance(get_final_step(estimator), LeaderClustering) and is_compared.any():
        observed = np.mean(labels[is_compared] == predicted[is_compared])
        expected = compute_same_cluster_fraction(labels[is_compared])
        if observed - expected >= _MIN_LEADER_KAPPA * (1 - expected):
            return labels
    return predicted
