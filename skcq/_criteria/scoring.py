"""Scoring of predicted labels, shared by `ClusterScorer` and the parameter search."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone

from skcq._arrays.labels import encode_labels
from skcq._criteria.partitions import is_trivial
from skcq._typing import Data, MetricLike
from skcq._validation.arrays import check_weights
from skcq._validation.pipelines import changes_labels


@dataclass(eq=False, repr=False)
class BaseScorer:
    """The arguments of `make_cluster_scorer`."""

    score_func: Callable[..., float]
    greater_is_better: bool
    after_step: str | None
    kwargs: dict[str, object]


# The default scorer of each criterion. `skcq.metrics` fills this on import.
DEFAULT_SCORERS: dict[str, BaseScorer] = {}


def get_criterion_name(scorer: object) -> str | None:
    """Return the name of the criterion whose default scorer equals `scorer`, if any."""
    if isinstance(scorer, BaseScorer):
        for name, default in DEFAULT_SCORERS.items():
            if _get_arguments(default) == _get_arguments(scorer):
                return name
    return None


def _get_arguments(scorer: BaseScorer) -> tuple[object, ...]:
    return scorer.score_func, scorer.greater_is_better, scorer.after_step, scorer.kwargs


def score_labels(
    scorer: BaseScorer,
    X: Data,
    labels: np.ndarray,
    metric: tuple[MetricLike, dict[str, object]],
    sample_weight: ArrayLike | None = None,
) -> float:
    """Score `labels` under a clusterer's `(metric, metric_params)`.

    The score is NaN for fewer than two clusters, or only singletons.
    """
    weights = check_weights(sample_weight, len(labels))
    mask = weights > 0
    noise_label = scorer.kwargs.get("noise_label", -1)
    codes, _ = encode_labels(labels[mask], int(mask.sum()), noise_label)
    if is_trivial(codes, weights[mask]):
        return np.nan
    options = _build_options(scorer, *metric)
    if sample_weight is not None:
        options["sample_weight"] = sample_weight
    value = scorer.score_func(X, labels, **options | scorer.kwargs)
    return float(value if scorer.greater_is_better else -value)


def _build_options(
    scorer: BaseScorer, metric: MetricLike, metric_params: dict[str, object]
) -> dict[str, object]:
    """Return the metric and noise arguments that `scorer.score_func` accepts."""
    parameters = inspect.signature(scorer.score_func).parameters
    defaults: dict[str, object] = {"metric": metric, "noise_label": -1}
    options = {name: value for name, value in defaults.items() if name in parameters}
    if "metric" not in parameters or "metric" in scorer.kwargs or not metric_params:
        return options
    if "metric_params" in parameters:
        return options | {"metric_params": metric_params}
    if any(item.kind == item.VAR_KEYWORD for item in parameters.values()):
        return options | metric_params
    raise ValueError(
        f"{scorer!r} cannot take the arguments {metric_params} of metric={metric!r}. "
        "Use scoring='c3', 'c4', 'dunn' or 'silhouette'."
    )


def predict_labels(clusterer: BaseEstimator, X: Data) -> np.ndarray:
    """Return the labels of X. `labels_` is not used: it may describe other samples."""
    if hasattr(clusterer, "predict"):
        return np.asarray(clusterer.predict(X))
    return np.asarray(clone(clusterer).fit_predict(X))


def predict_pipeline_labels(
    estimator: BaseEstimator, X: Data, clusterer: BaseEstimator, features: Data
) -> np.ndarray:
    """Return the labels of X by `estimator`, whose `clusterer` receives `features`."""
    if changes_labels(estimator):
        return predict_labels(estimator, X)
    return predict_labels(clusterer, features)
