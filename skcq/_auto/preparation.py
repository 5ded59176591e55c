"""Turn the user's data into a `Problem`."""

import numpy as np

from skcq._arrays.rows import Rows
from skcq._auto.problem import Problem
from skcq._typing import MetricLike
from skcq._validation.arrays import resolve_metric
from skcq.preprocessing import ClusterPreprocessor


def build_problem(
    X: Rows,
    weights: np.ndarray,
    metric: MetricLike,
    preprocessor: ClusterPreprocessor | None,
) -> Problem:
    """Return the problem for the validated output X of a fitted `preprocessor`.

    The views may rescale columns only if they were prepared, and the user has not
    weighted them. They may change the metric only if it is "auto".
    """
    if preprocessor is None:
        is_open = metric == "auto"
        return Problem(X, weights, resolve_metric(metric, X), is_metric_open=is_open)
    if metric == "auto":
        metric = preprocessor.metric_
    weights = weights.copy()
    weights[preprocessor.empty_rows_] = 0
    variables = None
    if not preprocessor.column_weights:
        variables = np.arange(X.shape[1])
        for columns in preprocessor.output_indices_.values():
            variables[columns] = columns.start
    return Problem(
        X,
        weights,
        resolve_metric(metric, X),
        variables=variables,
        unit_scales=preprocessor.unit_scales_,
        is_metric_open=metric == "auto",
    )
