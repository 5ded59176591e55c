"""Fit the public estimator of a candidate to all rows."""

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from skcq._arrays.labels import convert_noise_to_singletons, renumber_labels
from skcq._auto.views import View
from skcq.cluster import CommunityClustering, LeaderClustering, SeededAgglomerative


def fit_estimator(estimator: BaseEstimator, view: View) -> BaseEstimator:
    """Fit a clone to all rows; return it after the view's transformer, if any."""
    estimator = clone(estimator)
    steps = (
        estimator.steps
        if isinstance(estimator, Pipeline)
        else [("clusterer", estimator)]
    )
    X = view.X
    weights = view.problem.weights
    for _, step in steps[:-1]:
        X = step.set_output(transform="default").fit_transform(X)
    match clusterer := steps[-1][1]:
        case CommunityClustering(n_neighbors="auto"):
            clusterer._fit_graph(X, view.nodes, view.communities)
        case LeaderClustering():
            clusterer._fit_validated(X, weights)
        case SeededAgglomerative():
            clusterer._fit_tree(X, weights)
        case _ if has_fit_parameter(clusterer, "sample_weight"):
            clusterer.fit(X, sample_weight=weights)
        case _:
            clusterer.labels_ = clusterer.fit_predict(X)
    if (transformer := view.geometry.transformer) is None:
        return estimator
    return Pipeline([(view.geometry.name, transformer), *steps])


def get_node_labels(estimator: BaseEstimator, view: View) -> np.ndarray:
    clusterer = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    return renumber_labels(
        convert_noise_to_singletons(clusterer.labels_[view.nodes.first_rows])
    )
