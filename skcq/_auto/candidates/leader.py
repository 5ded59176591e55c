"""Candidates from the leader algorithm of Raskutti and Leckie."""

from collections.abc import Iterator

import numpy as np

from skcq._auto.candidates.base import Candidate, CandidateGenerator
from skcq._auto.views import View
from skcq._distances.metrics import LEADER_METRICS
from skcq._distances.pairwise import build_sample_distances
from skcq._distances.scales import find_distance_gap
from skcq._leader.driver import compute_leader_labels
from skcq.cluster import LeaderClustering

_DISTANCE_QUANTILES = [0.7, 0.35, 0.1]
_N_REFINEMENTS = 2
_N_PROBED_NODES = 128


class LeaderGenerator(CandidateGenerator):
    """Refined passes, with thresholds at quantiles and at a gap of the distances."""

    name = "leader"
    extends_sample = True

    def generate_candidates(self, view: View) -> Iterator[Candidate]:
        if view.metric not in LEADER_METRICS:
            return
        rows = view.node_rows
        distances = build_sample_distances(rows, view.metric)(rows[:_N_PROBED_NODES])
        # The largest distance is common between texts: that of sharing no term.
        distances = distances[(distances > 0) & (distances < distances.max())]
        if not len(distances):
            return
        thresholds = np.quantile(distances, _DISTANCE_QUANTILES).tolist()
        thresholds += find_distance_gap(distances, min(len(distances) // 8, 8192))
        for threshold in thresholds:
            labels = compute_leader_labels(
                view.node_rows,
                view.nodes.weights,
                threshold,
                view.metric,
                _N_REFINEMENTS,
            )
            estimator = LeaderClustering(
                threshold, metric=view.metric, n_refinements=_N_REFINEMENTS
            )
            yield Candidate(labels, estimator, {"threshold": threshold})
