"""Parameter sweeps: the interface between the search and a type of clusterer.

A sweep computes the partition of its rows at any value of the searched parameter. The
search stores these partitions and discards the models.
"""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar

import joblib
import numpy as np
import sklearn.utils.parallel
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator

from skcq._arrays.labels import argsort_labels
from skcq._arrays.rows import get_stored_values
from skcq._distances.metrics import get_metric_properties
from skcq._distances.pairwise import compute_distance_matrix
from skcq._distances.scales import (
    estimate_distance_quantiles,
    find_distance_gap,
    find_sample_distance_gap,
)
from skcq._runtime.tasks import FitTask
from skcq._typing import Data, FloatArray, IntArray, Metric, Params
from skcq._validation.dask import scatter_to_workers
from skcq.cluster import SeededAgglomerative
from skcq.model_selection._callbacks import CandidateTask
from skcq.model_selection._inputs import SearchInputs
from skcq.model_selection._parameter import ParameterValue, SearchParameter
from skcq.model_selection._trials import ModelEvaluator, Trial, build_trial

# The search for a distance gap within clusters uses this many blocks of this many rows.
_MAX_GAP_BLOCKS = 128
_GAP_BLOCK_SIZE = 128

# Takes a task, a parameter value and the state that all values share.
type CandidateFitter = Callable[[CandidateTask, ParameterValue, Any], BaseEstimator]


@dataclass
class Sweep:
    """Fit any clusterer from scratch for each value.

    Attributes
    ----------
    finest_params : dict
        The clusterer's parameters for the finest partition known to be needed.
    min_size : float
        The total weight below which a cluster is labeled as noise.
    """

    parameter: SearchParameter
    inputs: SearchInputs
    metric: Metric
    n_jobs: int | None
    finest_params: Params
    min_size: float

    # Whether it is fitted to all rows even if only a sample is scored.
    fits_all_rows: ClassVar[bool] = False
    # Whether `estimate_values` is exact, so that the range needs no extension.
    has_exact_estimates: ClassVar[bool] = False
    # Whether `refit` can enforce `max_clusters`.
    can_limit_clusters: ClassVar[bool] = False

    @staticmethod
    def _get_fit_input(inputs: SearchInputs) -> Data:
        return inputs.features

    @classmethod
    def _fit_candidate(
        cls,
        task: CandidateTask,
        value: ParameterValue,
        X: Any,
        *,
        parameter: SearchParameter,
        weights: FloatArray | None,
        params: Params,
    ) -> BaseEstimator:
        """Return the model at `value`. It has no `self`, which workers would copy."""
        model = parameter.make_clusterer(value)
        if type(model) is SeededAgglomerative:  # Its `fit` warns about poor cuts.
            with task.report(model):
                return model._fit_tree(X, weights)
        if weights is not None:
            params = params | {"sample_weight": weights}
        with task.report(model):
            labels = model.fit_predict(X, **params)
        if not hasattr(model, "labels_"):  # Mixture models do not store them.
            model.labels_ = labels
        return model

    def _bind_fitter(self, inputs: SearchInputs) -> CandidateFitter:
        return partial(
            self._fit_candidate,
            parameter=self.parameter,
            weights=inputs.weights,
            params=inputs.metadata.clusterer_params,
        )

    @cached_property
    def _shared_state(self) -> Any:
        return scatter_to_workers(self._get_fit_input(self.inputs), self.n_jobs)

    def run_trials(
        self,
        values: list[ParameterValue],
        evaluate_model: ModelEvaluator | None,
        task: FitTask,
    ) -> Iterable[Trial]:
        """Return the trial at each value. Without workers, the iteration is lazy."""
        run = self._bind_trial(self._bind_fitter(self.inputs), evaluate_model)
        calls = (
            (run, CandidateTask(task), value, self._shared_state) for value in values
        )
        if joblib.effective_n_jobs(self.n_jobs) == 1:
            return (function(*arguments) for function, *arguments in calls)
        # scikit-learn's Parallel sends the warning filters to worker processes. Threads
        # already share the filters, and resetting them there is a data race.
        backend, _ = joblib.parallel.get_active_backend()
        uses_threads = isinstance(backend, joblib.parallel.ThreadingBackend)
        library = joblib if uses_threads else sklearn.utils.parallel
        config = get_config()
        call = library.delayed(_call_with_config)
        return library.Parallel(self.n_jobs)([call(config, *each) for each in calls])

    def _bind_trial(
        self, fit: CandidateFitter, evaluate_model: ModelEvaluator | None
    ) -> Callable[[CandidateTask, ParameterValue, Any], Trial]:
        build = partial(
            build_trial,
            weights=self.inputs.weights,
            min_size=self.min_size,
            evaluate_model=evaluate_model,
        )
        return partial(_run_trial, fit, build)

    def refit(
        self,
        task: CandidateTask,
        value: ParameterValue,
        inputs: SearchInputs,
        sample: IntArray | None,
        max_clusters: int | None,
    ) -> BaseEstimator:
        """Return the model at `value` for all rows, which are in `inputs`.

        `sample` indexes the rows that the trials were fitted to, if they were a subset.
        `max_clusters` is None unless `can_limit_clusters` is set.
        """
        return self._bind_fitter(inputs)(task, value, self._get_fit_input(inputs))

    def estimate_values(self, n_clusters: FloatArray) -> FloatArray:
        """Return parameter values that may give these numbers of clusters."""
        if self.parameter.is_count:
            return n_clusters
        # With k equal clusters, about 1/k of all pairs of rows are in the same cluster.
        quantiles = 1 / n_clusters
        values = estimate_distance_quantiles(self.inputs.rows, self.metric, quantiles)
        return values if values.any() else np.ones(1)

    def find_gap_values(self, labels: IntArray | None = None) -> list[float]:
        """Return a threshold in a gap among the short distances, if there is one.

        It samples the distances of a few rows to all rows. With `labels`, it takes the
        distances within blocks of rows sorted by label, which include most short ones.
        """
        if self.parameter.is_count or self.parameter.is_community_resolution:
            return []
        rows = self.inputs.rows
        if labels is None:
            return find_sample_distance_gap(rows, self.metric)
        if len(labels) <= _GAP_BLOCK_SIZE:  # The sample already has all distances.
            return []
        order = argsort_labels(labels)[: _MAX_GAP_BLOCKS * _GAP_BLOCK_SIZE]
        blocks = np.array_split(order, math.ceil(len(order) / _GAP_BLOCK_SIZE))
        matrices = (compute_distance_matrix(rows, each, self.metric) for each in blocks)
        distances = np.concatenate([matrix[matrix > 0] for matrix in matrices])
        return find_distance_gap(distances, min(len(distances) // 8, 8192))

    @property
    def max_cluster_count(self) -> float:
        """The greatest number of clusters that the sweep can resolve."""
        return np.inf

    @cached_property
    def max_value(self) -> float:
        """The value above which the partition no longer changes."""
        if not self.parameter.is_distance or self.has_exact_estimates:
            return np.inf
        metric = getattr(self.parameter.clusterer, "metric", None)
        # Cosine distances between non-negative rows are at most 1.
        values = get_stored_values(self.inputs.rows)
        if metric == "cosine" and values.min(initial=0) >= 0:
            return 1.0
        return get_metric_properties(metric).max_distance


class SharedFitSweep(Sweep):
    """Build one structure from all rows, and derive the model at each value from it."""

    fits_all_rows = True
    has_exact_estimates = True

    def _derive_model(self, value: ParameterValue) -> BaseEstimator:
        raise NotImplementedError

    def _derive_candidate(
        self, task: CandidateTask, value: ParameterValue, shared_state: object = None
    ) -> BaseEstimator:
        with task.report():
            return self._derive_model(value)

    def run_trials(
        self,
        values: list[ParameterValue],
        evaluate_model: ModelEvaluator | None,
        task: FitTask,
    ) -> Iterable[Trial]:
        run = self._bind_trial(self._derive_candidate, evaluate_model)
        # An error in the shared state is raised here, and not recorded for each trial.
        return (run(CandidateTask(task), value, self._shared_state) for value in values)

    def refit(
        self,
        task: CandidateTask,
        value: ParameterValue,
        inputs: SearchInputs,
        sample: IntArray | None,
        max_clusters: int | None,
    ) -> BaseEstimator:
        return self._derive_candidate(task, value)


def _run_trial(
    fit: CandidateFitter,
    build: Callable[[ParameterValue, BaseEstimator, float], Trial],
    task: CandidateTask,
    value: ParameterValue,
    shared_state: object,
) -> Trial:
    start = time.perf_counter()
    try:
        model = fit(task, value, shared_state)
    except Exception as error:
        return Trial(value, np.arange(0), time.perf_counter() - start, error=error)
    trial = build(value, model, time.perf_counter() - start)
    trial.stop_requested = task.stop_requested
    return trial


def _call_with_config(
    config: Params, function: Callable[..., Trial], *arguments: object
) -> Trial:
    with config_context(**config):
        return function(*arguments)
