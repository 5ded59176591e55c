"""Candidates from HDBSCAN, with its noise assigned to the nearest cluster."""

from collections.abc import Iterator

import numpy as np
from sklearn.cluster import HDBSCAN

from skcq._auto.candidates.base import Candidate, CandidateGenerator
from skcq._auto.features.graph import compute_log_distances, estimate_dimension
from skcq._auto.views import View
from skcq._distances.metrics import strip_metric_params
from skcq._graph.propagation import propagate_labels
from skcq._validation.sklearn_private import extract_hdbscan_labels

_MIN_SAMPLES = 5
# Pairs of `min_cluster_size`, as a fraction of the nodes, and the selection method.
_SELECTIONS = [(0.01, "eom"), (0.08, "eom"), (0.03, "leaf")]
# In more intrinsic dimensions, density estimates are too flat to separate clusters.
_MAX_DIMENSION = 4.5
# Beyond both limits, HDBSCAN would take longer than all other generators.
_MAX_TREE_FEATURES = 8
_MAX_MATRIX_NODES = 800


class DensityGenerator(CandidateGenerator):
    """Several selections from one tree of mutual reachability distances."""

    name = "density"

    def generate_candidates(self, view: View) -> Iterator[Candidate]:
        # HDBSCAN takes no weights, and time quadratic in the repeated rows.
        if not 4 * _MIN_SAMPLES <= view.n_nodes >= 0.5 * view.nodes.weights.sum():
            return
        if estimate_dimension(compute_log_distances(view.nodes)) > _MAX_DIMENSION:
            return
        if (
            view.metric == "euclidean"
            and isinstance(view.X, np.ndarray)
            and view.X.shape[1] <= _MAX_TREE_FEATURES
        ):
            tree = HDBSCAN(min_samples=_MIN_SAMPLES, copy=True).fit(view.node_rows)
        elif view.n_nodes <= _MAX_MATRIX_NODES:
            tree = HDBSCAN(min_samples=_MIN_SAMPLES, metric="precomputed", copy=True)
            tree.fit(view.distances)
        else:
            return
        for fraction, method in _SELECTIONS:
            min_size = max(_MIN_SAMPLES, round(fraction * view.n_nodes))
            labels = extract_hdbscan_labels(tree, min_size, method)
            params = {"min_cluster_size": min_size, "cluster_selection_method": method}
            estimator = HDBSCAN(
                min_samples=_MIN_SAMPLES,
                metric=strip_metric_params(view.metric),
                copy=True,
                **params,
            )
            yield Candidate(
                propagate_labels(view.nodes.neighbors, labels), estimator, params
            )
