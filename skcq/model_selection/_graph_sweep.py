"""The parameter sweep of `CommunityClustering`."""

from functools import cached_property

import numpy as np
from sklearn.base import BaseEstimator

from skcq._graph.communities import Communities
from skcq._graph.construction import Nodes, build_graph
from skcq._typing import FloatArray
from skcq._validation.arrays import check_weights
from skcq.model_selection._sweeps import SharedFitSweep


class GraphSweep(SharedFitSweep):
    """Detect the communities of one graph at each resolution."""

    @cached_property
    def _shared_state(self) -> tuple[Nodes, Communities]:
        X = self.inputs.rows
        weights = check_weights(self.inputs.weights, X.shape[0])
        nodes = self.parameter.clusterer._build_nodes(X, weights)
        return nodes, Communities(build_graph(nodes))

    def _derive_model(self, value: float) -> BaseEstimator:
        model = self.parameter.make_clusterer(value)
        return model._fit_graph(self.inputs.rows, *self._shared_state)

    def estimate_values(self, n_clusters: FloatArray) -> FloatArray:
        _, communities = self._shared_state
        resolutions = communities.resolutions[::-1]
        max_labels = communities.get_coarse_labels()[::-1].max(axis=1)
        counts = np.maximum.accumulate(max_labels) + 1
        return resolutions.take(counts.searchsorted(n_clusters), mode="clip")
