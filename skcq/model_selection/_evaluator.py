"""Scoring of the partitions of one sweep, on its own rows or on held-out rows."""

import time
from functools import partial

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import FitFailedWarning

from skcq._arrays.labels import renumber_labels
from skcq._criteria.consensus import build_consensus_inputs
from skcq._criteria.formulas import CRITERIA, evaluate_partitions
from skcq._criteria.partitions import MetricSpace, Partition
from skcq._criteria.scoring import get_criterion_name, predict_labels
from skcq._runtime.errors import warn_caller
from skcq._runtime.tasks import FitTask
from skcq._typing import FloatArray, IntArray, MetricWithParams
from skcq._validation.arrays import check_features
from skcq._validation.pipelines import replace_clusterer
from skcq.model_selection._config import SearchConfig
from skcq.model_selection._inputs import SearchInputs
from skcq.model_selection._parameter import ParameterValue
from skcq.model_selection._results import FIT_TIME, SCORE_TIME
from skcq.model_selection._scoring import Scorer, apply_scorer
from skcq.model_selection._sweeps import Sweep
from skcq.model_selection._trials import LabelFilter, ModelEvaluation, Trial


class Evaluator:
    """Run a sweep, and score its trials on `inputs`.

    The criteria need only labels, and share one pass over the distances. Any other
    scorer is called on each model before the sweep discards it.

    Parameters
    ----------
    indices : ndarray, slice or None
        The indices of `inputs` among the rows of the sweep. None if they are held out.
    sample_fraction : float
        The fraction of all rows that the search uses.
    """

    def __init__(
        self,
        config: SearchConfig,
        sweep: Sweep,
        inputs: SearchInputs,
        indices: IntArray | slice | None,
        sample_fraction: float,
    ) -> None:
        self.sweep = sweep
        self._indices = indices
        self._raises = config.error_score == "raise"
        self._error_score = np.nan if self._raises else float(config.error_score)
        self._stop_requested = False

        self._criteria = {}
        self._model_scorers = {}
        for key, scorer in config.scoring.scorers.items():
            name = get_criterion_name(scorer)
            params = inputs.metadata.scorer_params.get(key)
            has_own_metadata = params is not None and (
                params or inputs.metadata.criteria_weights is not None
            )
            if name and not has_own_metadata:
                # Like a scorer, it is NaN for one cluster and for singletons only.
                self._criteria[key] = CRITERIA[name]._replace(always_defined=False)
            else:
                self._model_scorers[key] = scorer
        if config.scoring.consensus_key is not None:
            self._criteria |= build_consensus_inputs(sample_fraction)

        self._space = None
        self._weights = inputs.metadata.criteria_weights
        if self._criteria:
            self._space = MetricSpace(inputs.rows, *config.metric, self._weights)
        self._evaluate_model = None
        if self._model_scorers or indices is None:
            self._evaluate_model = partial(
                _evaluate_model, self._model_scorers, inputs, config.metric, indices
            )

    def run_trials(self, values: list[ParameterValue], task: FitTask) -> list[Trial]:
        """Fit a candidate for each value, until a callback requests a stop.

        Held-out evaluators never stop, since each candidate needs all its splits.
        """
        if not values or self._stop_requested:
            return []
        trials = []
        for trial in self.sweep.run_trials(values, self._evaluate_model, task):
            if trial.error is not None and self._raises:
                raise trial.error
            task.advance(1)
            trials.append(trial)
            if trial.stop_requested and self._indices is not None:
                self._stop_requested = True
                break
        return trials

    def score_trials(self, trials: list[Trial]) -> dict[str, FloatArray]:
        """Return an array of shape (n_trials,) for each score and time."""
        self._report_failed_fits(trials)
        start = time.perf_counter()
        fitted = [trial for trial in trials if trial.error is None]
        scores = {
            key: np.array([self._get_model_score(trial, key) for trial in fitted])
            for key in self._model_scorers
        }
        if self._space is not None:
            partitions = (Partition(self._space, self._get_labels(t)) for t in fitted)
            values = evaluate_partitions(self._criteria, self._space, partitions)
            for key, criterion in self._criteria.items():
                scores[key] = values[key] * (1 if criterion.greater_is_better else -1)
        is_fitted = [trial.error is None for trial in trials]
        columns = {key: np.full(len(trials), self._error_score) for key in scores}
        for key, column in columns.items():
            column[is_fitted] = scores[key]
        mean_score_time = (time.perf_counter() - start) / len(trials)
        return columns | {
            FIT_TIME: np.array([trial.fit_time for trial in trials]),
            SCORE_TIME: np.full(len(trials), mean_score_time),
        }

    def _get_labels(self, trial: Trial) -> IntArray:
        """Return the labels of the scored rows that have a positive weight."""
        if trial.evaluation is not None:
            labels = trial.evaluation.labels
        elif isinstance(self._indices, slice):
            labels = trial.labels
        else:
            labels = renumber_labels(trial.labels[self._indices])
        if self._weights is None:
            return labels
        return renumber_labels(labels[self._weights > 0])

    def _get_model_score(self, trial: Trial, key: str) -> float:
        assert trial.evaluation is not None
        score = trial.evaluation.scores[key]
        if not isinstance(score, Exception):
            return score
        if self._raises:
            raise score
        warn_caller(
            f"Scoring the candidate {trial.value!r} failed, so its score is "
            f"error_score={self._error_score}: {score!r}"
        )
        return self._error_score

    def _report_failed_fits(self, trials: list[Trial]) -> None:
        failed = [trial for trial in trials if trial.error is not None]
        if not failed:
            return
        error = failed[0].error
        detail = f"At {self.sweep.parameter.name}={failed[0].value!r}: {error!r}"
        if len(failed) == len(trials):
            raise ValueError(f"All {len(trials)} fits failed. {detail}") from error
        warn_caller(
            f"{len(failed)} of {len(trials)} fits failed, so their score is "
            f"error_score={self._error_score}. {detail}",
            FitFailedWarning,
        )


def _evaluate_model(
    scorers: dict[str, Scorer],
    inputs: SearchInputs,
    metric: MetricWithParams,
    indices: IntArray | slice | None,
    model: BaseEstimator,
    filter_labels: LabelFilter,
) -> ModelEvaluation:
    """Label `inputs` with a fitted model, and call the scorers that need the model."""
    if hasattr(inputs.features, "columns"):  # The fit may have seen only an array.
        check_features(model, inputs.features, reset=True)
    if indices is not None:
        labels = model.labels_[indices]
    elif inputs.distances_to_training is not None and hasattr(model, "predict"):
        labels = model.predict(inputs.distances_to_training)
    else:
        labels = predict_labels(model, inputs.features)
    evaluation = ModelEvaluation(filter_labels(labels), {})
    estimator = replace_clusterer(inputs.pipeline, model)
    for key, scorer in scorers.items():
        try:
            evaluation.scores[key] = apply_scorer(
                scorer,
                estimator,
                inputs.X,
                inputs.y,
                metric,
                inputs.metadata.scorer_params.get(key, {}),
                features=inputs.features,
                labels=evaluation.labels,
            )
        except Exception as error:
            evaluation.scores[key] = error
    return evaluation
