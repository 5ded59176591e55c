"""The partition that one parameter value gives, and the bounds on its cluster count."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from skcq._arrays.labels import (
    build_size_filter_table,
    find_outlier_clusters,
    map_labels,
    renumber_labels,
)
from skcq._typing import FloatArray, IntArray
from skcq.model_selection._parameter import ParameterValue


class ModelEvaluation(NamedTuple):
    """A model's labels for the scored rows, and each scorer's result or exception."""

    labels: IntArray
    scores: dict[str, float | Exception]


# Marks small clusters as noise, and renumbers the others.
type LabelFilter = Callable[[IntArray], IntArray]
type ModelEvaluator = Callable[[BaseEstimator, LabelFilter], ModelEvaluation]


@dataclass
class Trial:
    """The partition at one parameter value, or the exception that its fit raised."""

    value: ParameterValue
    labels: IntArray  # 0, 1, ... for the fitted rows, and -1 for noise.
    fit_time: float
    weights: FloatArray | None = None
    evaluation: ModelEvaluation | None = None
    error: Exception | None = None
    stop_requested: bool = False

    @cached_property
    def sizes(self) -> FloatArray | IntArray:
        """The total weight of each cluster."""
        return np.bincount(self.labels + 1, self.weights)[1:]

    @cached_property
    def inlier_sizes(self) -> FloatArray | IntArray:
        """`sizes` without the outlier clusters."""
        return self.sizes[~find_outlier_clusters(self.sizes)]

    @property
    def n_clusters(self) -> int:
        return len(self.sizes)


def build_trial(
    value: ParameterValue,
    model: BaseEstimator,
    fit_time: float,
    weights: FloatArray | None,
    min_size: float,
    evaluate_model: ModelEvaluator | None = None,
) -> Trial:
    """Return the trial of a fitted model, with clusters under `min_size` as noise."""
    table = None
    if min_size:
        table = build_size_filter_table(model.labels_, weights, min_size)

    def filter_labels(labels: IntArray) -> IntArray:
        return renumber_labels(labels if table is None else map_labels(table, labels))

    evaluation = evaluate_model(model, filter_labels) if evaluate_model else None
    return Trial(value, filter_labels(model.labels_), fit_time, weights, evaluation)


class ClusterBounds(NamedTuple):
    """The range of cluster counts within which a candidate is eligible."""

    low: int  # Outlier clusters do not count towards it.
    high: int
    # Whether the refit keeps the `high` largest clusters, dropping outlier clusters.
    is_enforced_by_refit: bool = False

    def is_eligible(self, trial: Trial) -> bool:
        """Return whether `trial` is within the bounds."""
        inlier_count = len(trial.inlier_sizes)
        final_count = inlier_count if self.is_enforced_by_refit else trial.n_clusters
        in_range = inlier_count >= self.low and final_count <= self.high
        return trial.error is None and in_range

    def compute_violation(self, trial: Trial) -> int:
        """Return the number of clusters above `high`, or below `low` as a negative."""
        surplus = max(trial.n_clusters - self.high, 0)
        return surplus or min(len(trial.inlier_sizes) - self.low, 0)
