"""Validation of the parameters and the data of `ThresholdSearchCV`."""

from numbers import Real

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.model_selection import KFold, check_cv

from skcq._distances.metrics import (
    LEADER_METRICS,
    get_canonical_metric,
    strip_metric_params,
)
from skcq._typing import Data, IntArray, MetricLike, MetricWithParams, Params
from skcq._validation.arrays import check_for_metric, choose_metric, resolve_metric
from skcq._validation.dask import check_not_dask
from skcq._validation.distance_matrices import warn_if_distance_matrix
from skcq._validation.metrics import check_metric
from skcq._validation.parameters import (
    check_cluster_bounds,
    check_count,
    check_min_size,
    check_random_state_value,
    check_verbose,
    is_integer,
)
from skcq._validation.pipelines import get_clusterer_metric, get_final_step
from skcq.cluster import LeaderClustering, SeededAgglomerative
from skcq.model_selection._config import SearchConfig, Split
from skcq.model_selection._inputs import SearchInputs, build_inputs, draw_sample_counts
from skcq.model_selection._parameter import SearchParameter
from skcq.model_selection._routing import route_fit_metadata
from skcq.model_selection._scoring import Scoring, check_scoring


def make_default_estimator(metric: MetricLike) -> BaseEstimator:
    """Return the clusterer for `estimator=None`."""
    if metric == "auto" or metric in LEADER_METRICS:
        metric = "euclidean" if metric == "auto" else metric
        return LeaderClustering(metric=metric, n_refinements=5)
    if metric == "jaccard":
        return LeaderClustering(metric=metric, center="first")
    return SeededAgglomerative(metric=metric, random_state=0)


def attach_metric_params(search: BaseEstimator, metric: MetricLike) -> MetricWithParams:
    """Pair `metric` with the clusterer's arguments, if it is the clusterer's metric."""
    if search.estimator is None or search.metric != "auto":
        return metric, {}
    return metric, get_clusterer_metric(get_final_step(search.estimator))[1]


def prepare_search(
    search: BaseEstimator, X: Data, y: Data, params: Params
) -> tuple[SearchConfig, SearchInputs]:
    """Validate the parameters of `search`, and transform and validate the data."""
    scoring = _check_parameters(search, y)
    check_not_dask(
        X, "Search on a sample, such as X[::100].compute(), then fit best_estimator_."
    )
    metric = check_metric(search.metric, auto=True)
    estimator = search.estimator
    if estimator is None:
        estimator = make_default_estimator(metric)
    parameter = SearchParameter(estimator, search.param_name)
    metadata = route_fit_metadata(search, scoring, params)

    clusterer_metric = get_canonical_metric(
        get_clusterer_metric(parameter.clusterer)[0]
    )
    inputs = build_inputs(estimator, X, y, clusterer_metric, metadata)
    inputs = inputs._replace(metadata=metadata.validate_weights(inputs.rows.shape[0]))
    if metric == "auto" and search.estimator is None:
        metric = choose_metric(inputs.rows)
        parameter.clusterer.metric = metric
    elif metric == "auto":
        metric = strip_metric_params(resolve_metric(clusterer_metric, inputs.rows))
    check_for_metric(inputs.rows, metric)
    if clusterer_metric != "precomputed":
        warn_if_distance_matrix(inputs.rows)

    thresholds = parameter.check_thresholds(search.thresholds)
    min_size = check_min_size(search.min_cluster_size, inputs.total_weight)
    sample, splits = _draw_sample_and_splits(search, inputs)
    config = SearchConfig(
        parameter=parameter,
        thresholds=thresholds,
        min_clusters=search.min_clusters,
        max_clusters=search.max_clusters,
        min_cluster_fraction=min_size / inputs.total_weight,
        scoring=scoring.drop_unsupported_criteria(metric),
        metric=attach_metric_params(search, metric),
        refit=search.refit,
        error_score=search.error_score,
        n_jobs=search.n_jobs,
        random_state=search.random_state,
        sample=sample,
        splits=splits,
    )
    return config, inputs


def _check_parameters(search: BaseEstimator, y: Data) -> Scoring:
    check_verbose(search.verbose)
    check_random_state_value(search.random_state)
    check_cluster_bounds(search.min_clusters, search.max_clusters)
    check_min_size(search.min_cluster_size, 1)
    if search.max_samples is not None:
        check_count("max_samples", search.max_samples, minimum=2)
    if search.error_score != "raise" and not isinstance(search.error_score, Real):
        raise ValueError(
            f"error_score must be a number or 'raise'; got {search.error_score!r}."
        )
    if search.n_jobs is not None and not (is_integer(search.n_jobs) and search.n_jobs):
        raise ValueError(
            f"n_jobs must be None or a nonzero integer; got {search.n_jobs!r}."
        )
    scoring = check_scoring(search.scoring, search.refit)
    if y is None and scoring.is_supervised:
        raise ValueError(
            f"scoring={search.scoring!r} needs the true classes: pass them as y."
        )
    return scoring


def _draw_sample_and_splits(
    search: BaseEstimator, inputs: SearchInputs
) -> tuple[IntArray | None, list[Split]]:
    """Return the indices of the sample (None for all rows) and of its splits."""
    all_indices = np.arange(inputs.rows.shape[0])
    counts = draw_sample_counts(inputs, search.max_samples, search.random_state)

    def restrict_to_sample(subset: IntArray) -> IntArray:
        indices = all_indices[subset]
        return indices if counts is None else indices.repeat(counts[subset])

    sample = None if counts is None else all_indices.repeat(counts)
    if search.cv is None:
        return sample, []
    if is_integer(search.cv):
        splitter = KFold(search.cv, shuffle=True, random_state=search.random_state)
    else:
        splitter = check_cv(search.cv)
    splits = splitter.split(inputs.X, inputs.y, **inputs.metadata.split_params)
    return sample, [
        (restrict_to_sample(train), restrict_to_sample(test)) for train, test in splits
    ]
