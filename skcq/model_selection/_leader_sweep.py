"""The parameter sweep of `LeaderClustering`."""

import copy
from functools import partial

from sklearn.base import BaseEstimator

from skcq._arrays.rows import Rows
from skcq._typing import FloatArray, IntArray, Params
from skcq._validation.arrays import check_weights
from skcq.model_selection._callbacks import CandidateTask
from skcq.model_selection._inputs import SearchInputs
from skcq.model_selection._parameter import ParameterValue, SearchParameter
from skcq.model_selection._sweeps import Sweep


class LeaderSweep(Sweep):
    """Fit a leader for each value, to rows that are validated only once."""

    can_limit_clusters = True

    @staticmethod
    def _get_fit_input(inputs: SearchInputs) -> Rows:
        return inputs.rows

    @classmethod
    def _fit_candidate(
        cls,
        task: CandidateTask,
        value: ParameterValue,
        X: Rows,
        *,
        parameter: SearchParameter,
        weights: FloatArray | None,
        params: Params,
        sample: IntArray | None = None,
        max_clusters: int | None = None,
    ) -> BaseEstimator:
        model = copy.copy(parameter.clusterer)  # `clone` is slower than a small fit.
        setattr(model, parameter.name, value)
        weights = check_weights(weights, X.shape[0])
        fit = partial(model._fit_validated, X, weights, sample, max_clusters)
        task.run_private_fit(model, X, fit)
        return model

    def refit(
        self,
        task: CandidateTask,
        value: ParameterValue,
        inputs: SearchInputs,
        sample: IntArray | None,
        max_clusters: int | None,
    ) -> BaseEstimator:
        return self._fit_candidate(
            task,
            value,
            inputs.rows,
            parameter=self.parameter,
            weights=inputs.weights,
            params={},
            sample=sample,
            max_clusters=max_clusters,
        )
