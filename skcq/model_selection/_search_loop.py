"""The search loop: generate, fit and score candidates, then select one and refit."""

import time
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from skcq._arrays.labels import convert_noise_to_singletons
from skcq._distances.metrics import bind_metric_params, select_samples
from skcq._runtime.tasks import FitTask
from skcq._structure.significance import has_structure
from skcq._typing import IntArray
from skcq._validation.arrays import check_weights
from skcq._validation.parameters import check_seed
from skcq.model_selection._callbacks import CandidateTask
from skcq.model_selection._candidates import CandidateGenerator
from skcq.model_selection._config import SearchConfig
from skcq.model_selection._evaluator import Evaluator
from skcq.model_selection._inputs import SearchInputs
from skcq.model_selection._results import SearchResults
from skcq.model_selection._trials import ClusterBounds, Trial, build_trial


class SearchOutcome(NamedTuple):
    """The scored candidates, the best one, and its model if it was refitted."""

    results: SearchResults
    best_index: int
    bound_violation: int  # See `ClusterBounds.compute_violation`.
    model: BaseEstimator | None = None
    refit_time: float = 0.0


def run_search(
    config: SearchConfig, inputs: SearchInputs, task: FitTask
) -> SearchOutcome:
    """Select a candidate. With `min_clusters=1`, unstructured rows get one cluster."""
    outcome = _select_and_refit(config, inputs, task)
    if (
        config.min_clusters > 1
        or callable(config.refit)
        or outcome.results.is_well_separated(outcome.best_index)
    ):
        return outcome
    weights = check_weights(inputs.weights, inputs.rows.shape[0])
    metric = bind_metric_params(config.metric[0], inputs.rows, config.metric[1])
    if has_structure(inputs.rows, weights, metric, check_seed(config.random_state)):
        return outcome
    single_cluster = _select_and_refit(config._replace(max_clusters=1), inputs, task)
    return outcome if single_cluster.bound_violation else single_cluster


def _select_and_refit(
    config: SearchConfig, inputs: SearchInputs, task: FitTask
) -> SearchOutcome:
    fit_indices = None if config.sweep_class.fits_all_rows else config.sample
    loop = _SearchLoop(config, inputs, fit_indices)
    outcome = loop.run(task)
    is_out_of_bounds = config.refit and outcome.bound_violation
    if is_out_of_bounds and loop.is_sample and not config.has_explicit_values:
        # The sample cannot show which value keeps all rows within the bounds.
        return _SearchLoop(config, inputs, None).run(task)
    return outcome


class _SearchLoop:
    """One comparison of candidates that are fitted to the rows at `fit_indices`."""

    def __init__(
        self, config: SearchConfig, inputs: SearchInputs, fit_indices: IntArray | None
    ) -> None:
        self._config = config
        self._inputs = inputs
        self._fit_indices = fit_indices
        sample = config.sample
        sample_fraction = 1.0
        if sample is not None:
            sample_fraction = min(len(sample) / inputs.population_size, 1)
        self.is_sample = fit_indices is not None and sample_fraction < 1
        train = inputs.select(fit_indices)
        self._bounds = config.compute_bounds(
            round(train.total_weight), is_sample=self.is_sample
        )

        def build_evaluator(
            train: SearchInputs, test: SearchInputs, indices: IntArray | slice | None
        ) -> Evaluator:
            sweep = config.build_sweep(train, self._bounds)
            return Evaluator(config, sweep, test, indices, sample_fraction)

        if fit_indices is sample:
            self._evaluator = build_evaluator(train, train, slice(None))
        else:
            self._evaluator = build_evaluator(train, inputs.select(sample), sample)
        self._split_evaluators = [
            build_evaluator(*inputs.split(*split), None) for split in config.splits
        ]

    def run(self, task: FitTask) -> SearchOutcome:
        """Compare the candidates, and refit the best one if `refit` is set."""
        thresholds = self._config.thresholds
        n_values = len(thresholds) if isinstance(thresholds, list) else thresholds
        n_fits = n_values * (1 + len(self._split_evaluators))
        with task.run_subtask("search", n_fits, "fit", max_subtasks=None) as subtask:
            if isinstance(thresholds, list):
                trials = self._evaluator.run_trials(thresholds, subtask)
                results = self._relax_coverage(self._score_trials(trials, subtask))
            else:
                results = self._search_adaptively(thresholds, subtask)
        index = self._select_index(results)
        if not self._config.refit:
            violation = self._bounds.compute_violation(results.trials[index])
            return SearchOutcome(results, index, violation)
        with task.run_subtask("refit", 1, "fit", max_subtasks=None) as subtask:
            return self._refit(results, index, subtask)

    def _score_trials(self, trials: list[Trial], task: FitTask) -> SearchResults:
        values = [trial.value for trial in trials]
        splits = [
            evaluator.score_trials(evaluator.run_trials(values, task))
            for evaluator in self._split_evaluators
        ] or [self._evaluator.score_trials(trials)]
        columns = {
            key: np.column_stack([split[key] for split in splits]) for key in splits[0]
        }
        eligible = np.array([self._bounds.is_eligible(trial) for trial in trials])
        return SearchResults(trials, columns, self._config.scoring, eligible)

    def _search_adaptively(self, n_candidates: int, task: FitTask) -> SearchResults:
        """Spread three quarters of the candidates, and put the rest near the best."""
        generator = CandidateGenerator(self._evaluator.sweep, self._bounds)
        n_spread = n_candidates - n_candidates // 4
        for values in generator.iter_rounds(n_spread):
            generator.record_trials(self._evaluator.run_trials(values, task))
        results = self._score_trials(generator.take_candidates(n_spread), task)
        if len(results.trials) < n_candidates and not generator.gap_values:
            results = self._add_gap_candidate(results, generator, task)
        else:
            results = self._relax_coverage(results)
        best_index = results.find_best_index(self._config.scoring.refit_key)
        if best_index is None:
            return results
        n_remaining = n_candidates - len(results.trials)
        values = generator.propose_neighbors(results.trials[best_index], n_remaining)
        generator.record_trials(self._evaluator.run_trials(values, task))
        trials = generator.take_candidates(n_remaining)
        return results.merge(self._score_trials(trials, task)) if trials else results

    def _add_gap_candidate(
        self, results: SearchResults, generator: CandidateGenerator, task: FitTask
    ) -> SearchResults:
        """Add a candidate for tight groups that are too rare for the distance sample.

        The candidate is discarded unless its clusters are well separated.
        """
        if (
            not self._config.uses_consensus
            or not results.eligible.any()
            or results.find_most_separated_index() is not None
        ):
            return self._relax_coverage(results)
        finest = max(results.trials, key=attrgetter("n_clusters"))
        values = self._evaluator.sweep.find_gap_values(finest.labels)
        trials = self._evaluator.run_trials(generator.filter_new_values(values), task)
        if not trials or not self._bounds.is_eligible(trials[0]):
            return results
        extended = self._relax_coverage(results.merge(self._score_trials(trials, task)))
        index = extended.find_most_separated_index()
        is_accepted = index is not None and extended.is_well_separated(index)
        return extended if is_accepted else results

    def _relax_coverage(self, results: SearchResults) -> SearchResults:
        """Accept well-separated clusters of few rows if there is no other structure.

        Such clusters are either near-duplicates within larger clusters, or tight groups
        among isolated rows. In the second case, one row per cluster is unstructured.
        """
        if not self._config.uses_consensus:
            return results
        index = results.find_most_separated_index()
        if index is None or results.is_well_separated(index):
            return results
        sweep = self._evaluator.sweep
        labels = convert_noise_to_singletons(results.trials[index].labels)
        _, indices = np.unique(labels, return_index=True)
        rows = select_samples(sweep.inputs.rows, indices, sweep.metric)
        seed = check_seed(self._config.random_state)
        if not has_structure(rows, np.ones(len(indices)), sweep.metric, seed):
            return replace(results, requires_coverage=False)
        return results

    def _select_index(self, results: SearchResults) -> int:
        """Return the result of a callable `refit`, the best index, or the fallback."""
        config = self._config
        if callable(config.refit):
            index = config.refit(results.build_table(config.parameter.full_name))
            if not isinstance(index, int | np.integer):
                raise TypeError(f"refit must return an index; got {index!r}.")
            return range(len(results.trials))[index]
        best = results.find_best_index(config.scoring.refit_key)
        return results.find_nearest_index(self._bounds) if best is None else best

    def _refit(
        self, results: SearchResults, index: int, task: FitTask
    ) -> SearchOutcome:
        """Fit a candidate to all rows. While it violates the bounds, try the next."""
        config = self._config
        inputs = self._inputs
        start = time.perf_counter()
        bounds = ClusterBounds(
            config.min_clusters, config.max_clusters or inputs.rows.shape[0]
        )
        sample = self._fit_indices if self.is_sample else None
        max_clusters = (
            config.max_clusters if self._bounds.is_enforced_by_refit else None
        )
        min_size = config.compute_min_size(inputs)
        while True:
            value = results.trials[index].value
            model = self._evaluator.sweep.refit(
                CandidateTask(task), value, inputs, sample, max_clusters
            )
            refit_time = time.perf_counter() - start
            trial = build_trial(value, model, refit_time, inputs.weights, min_size)
            violation = 0 if callable(config.refit) else bounds.compute_violation(trial)
            if violation and results.eligible[index]:
                # Values further in the same direction would violate the bound too.
                if (violation > 0) == config.parameter.increases_cluster_count:
                    excluded = results.values >= value
                else:
                    excluded = results.values <= value
                results = replace(results, eligible=results.eligible & ~excluded)
            if not violation or not results.eligible.any():
                return SearchOutcome(results, index, violation, model, refit_time)
            index = self._select_index(results)
