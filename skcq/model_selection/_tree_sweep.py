"""The parameter sweep of `SeededAgglomerative`."""

from functools import cached_property

import numpy as np
from sklearn.base import clone

from skcq._typing import FloatArray, IntArray
from skcq.cluster import SeededAgglomerative
from skcq.model_selection._callbacks import CandidateTask
from skcq.model_selection._inputs import SearchInputs
from skcq.model_selection._sweeps import SharedFitSweep


class TreeSweep(SharedFitSweep):
    """Cut one tree at each value. Its heights depend on the rows, so it uses all."""

    @cached_property
    def _shared_state(self) -> SeededAgglomerative:
        model = clone(self.parameter.clusterer).set_params(**self.finest_params)
        return model._fit_tree(self.inputs.rows, self.inputs.weights)

    def _derive_model(self, value: float) -> SeededAgglomerative:
        if self.parameter.name == "n_clusters":
            return self._shared_state._copy_with_cut(n_clusters=int(value))
        return self._shared_state._copy_with_cut(distance_threshold=value)

    def refit(
        self,
        task: CandidateTask,
        value: float,
        inputs: SearchInputs,
        sample: IntArray | None,
        max_clusters: int | None,
    ) -> SeededAgglomerative:
        model = self._derive_model(value)
        if model._needs_more_seeds():
            return self._bind_fitter(inputs)(task, value, inputs.rows)
        with task.report():
            return model

    def estimate_values(self, n_clusters: FloatArray) -> FloatArray:
        if self.parameter.is_count:
            return n_clusters
        heights = np.concatenate([[0], self._shared_state.distances_])
        heights = np.append(heights, 2 * heights[-1] or 1)
        indices = np.maximum(len(heights) - 1 - n_clusters.round().astype(int), 0)
        midpoints = (heights[indices] + heights[indices + 1]) / 2
        return np.maximum(midpoints, heights[heights > 0][0] / 2)

    @property
    def max_cluster_count(self) -> float:
        return self._shared_state._count_resolved_clusters()
