"""Access to the clusterer inside pipelines and meta-estimators, and to its input."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from skcq._typing import Data, MetricWithParams, Params
from skcq._validation.frames import collect_if_lazy

_METRIC_BY_POWER = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}


def iter_steps(
    estimator: BaseEstimator, prefix: str = ""
) -> Iterator[tuple[str, BaseEstimator]]:
    """Yield the steps of nested pipelines with their full names, the clusterer last."""
    if isinstance(estimator, FrozenEstimator):
        yield from iter_steps(estimator.estimator, prefix)
    elif isinstance(estimator, Pipeline):
        *transformers, (final_name, final_step) = estimator.steps
        for name, step in transformers:
            yield prefix + name, step
        yield from iter_steps(final_step, f"{prefix}{final_name}__")
    elif hasattr(estimator, "preprocessor_"):
        # AutoClustering is judged on the prepared rows, whichever view won.
        if estimator.preprocessor_ is not None:
            yield f"{prefix}preprocessor", estimator.preprocessor_
        yield prefix.removesuffix("__"), estimator
    elif hasattr(estimator, "best_estimator_"):
        yield from iter_steps(estimator.best_estimator_, prefix)
    else:
        yield prefix.removesuffix("__"), estimator


def get_final_step(estimator: BaseEstimator) -> BaseEstimator:
    *_, (_, step) = iter_steps(estimator)
    return step


def check_final_clusterer(estimator: BaseEstimator) -> tuple[str, BaseEstimator]:
    """Return the final step with its full name, or raise if it is not a clusterer."""
    *_, (name, clusterer) = iter_steps(estimator)
    if isinstance(clusterer, type) or not hasattr(clusterer, "fit_predict"):
        raise ValueError(
            "estimator must be a clusterer, such as DBSCAN(), or a pipeline that ends "
            f"in one; got {estimator!r}."
        )
    return name, clusterer


def changes_labels(estimator: BaseEstimator) -> bool:
    """Return whether a meta-estimator can return other labels than its clusterer."""
    if isinstance(estimator, FrozenEstimator):
        return changes_labels(estimator.estimator)
    if isinstance(estimator, Pipeline):
        return changes_labels(estimator.steps[-1][1])
    if (best_estimator := getattr(estimator, "best_estimator_", None)) is None:
        return False
    return (
        getattr(estimator, "min_cluster_size", 1) != 1
        or hasattr(estimator, "levels_")
        or changes_labels(best_estimator)
    )


def is_active_step(step: object) -> bool:
    """Return whether a pipeline step is neither None nor "passthrough"."""
    return step is not None and not isinstance(step, str)


def unwrap_estimator(
    estimator: BaseEstimator, X: Data, after_step: str | None = None
) -> tuple[BaseEstimator, Any, Any]:
    """Return a fitted estimator's clusterer, its input, and the features to score.

    The features to score are the output of `after_step`, or else the clusterer's input.
    """
    *transformers, (_, clusterer) = iter_steps(estimator)
    names = [name for name, _ in transformers]
    if after_step is not None and after_step not in names:
        raise ValueError(
            f"after_step={after_step!r} is not among the steps before the clusterer: "
            f"{names}."
        )
    X = collect_if_lazy(X)
    features = None
    for name, step in transformers:
        if is_active_step(step):
            X = step.transform(X)
        if name == after_step:
            features = X
    return clusterer, X, X if after_step is None else features


def clone_unfitted(estimator: BaseEstimator, *, frozen: bool = False) -> BaseEstimator:
    """Clone an estimator. In a frozen pipeline, only the clusterer is reset."""
    if isinstance(estimator, FrozenEstimator):
        return clone_unfitted(estimator.estimator, frozen=True)
    if not isinstance(estimator, Pipeline):
        return clone(estimator)
    *transformers, (final_name, final_step) = estimator.steps
    copy_step = FrozenEstimator if frozen else clone
    pipeline = clone(estimator)
    pipeline.steps = [
        (name, copy_step(step) if is_active_step(step) else step)
        for name, step in transformers
    ]
    pipeline.steps.append((final_name, clone_unfitted(final_step, frozen=frozen)))
    return pipeline


def fit_transformers(
    estimator: BaseEstimator,
    X: Data,
    y: Data,
    step_params: Mapping[str, Params] | None = None,
) -> Any:
    """Fit the steps before the clusterer, and return the clusterer's input.

    `step_params` has the arguments of `fit` for each step, by full name.
    """
    *transformers, _ = iter_steps(estimator)
    for name, step in transformers:
        params = (step_params or {}).get(name, {})
        if isinstance(step, FrozenEstimator):
            X = step.transform(X)
        elif hasattr(step, "fit_transform"):
            X = step.fit_transform(X, y, **params)
        elif is_active_step(step):
            X = step.fit(X, y, **params).transform(X)
    return X


def replace_clusterer(
    estimator: BaseEstimator, clusterer: BaseEstimator
) -> BaseEstimator:
    """Return a pipeline with the same transformer objects that ends in `clusterer`."""
    if not isinstance(estimator, Pipeline):
        return clusterer
    *transformers, (name, final_step) = estimator.steps
    pipeline = copy.copy(estimator)
    pipeline.steps = [*transformers, (name, replace_clusterer(final_step, clusterer))]
    return pipeline


def get_clusterer_metric(clusterer: BaseEstimator) -> MetricWithParams:
    """Return a clusterer's metric, Euclidean if it has none, and its arguments."""
    metric = getattr(clusterer, "metric_", getattr(clusterer, "metric", None))
    params = dict(getattr(clusterer, "metric_params", None) or {})
    if metric == "minkowski":
        params.setdefault("p", getattr(clusterer, "p", None) or 2)
        if len(params) == 1 and params["p"] in _METRIC_BY_POWER:
            return _METRIC_BY_POWER[params["p"]], {}
    return metric or "euclidean", params
