"""Candidates from the communities of the nearest-neighbor graph."""

import math
from collections.abc import Iterator

from skcq._auto.candidates.base import Candidate, CandidateGenerator
from skcq._auto.views import View
from skcq._distances.metrics import strip_metric_params
from skcq._graph.communities import Communities
from skcq._graph.construction import build_graph
from skcq._graph.knn import Neighbors
from skcq.cluster import CommunityClustering

_FEW_NEIGHBORS = 6


class CommunityGenerator(CandidateGenerator):
    """The communities of the view's graph, at every resolution."""

    name = "communities"
    runs_in_all_views = True
    max_nodes = math.inf

    def generate_candidates(self, view: View) -> Iterator[Candidate]:
        return _iter_resolutions(view, view.communities, "auto")


class SparseCommunityGenerator(CandidateGenerator):
    """The communities of a sparser graph, which resolves thin and small clusters."""

    name = "sparse_communities"
    max_nodes = 12_000

    def generate_candidates(self, view: View) -> Iterator[Candidate]:
        nodes = view.nodes
        if nodes.neighbors.indices.shape[1] > _FEW_NEIGHBORS:
            neighbors = Neighbors(
                *(array[:, :_FEW_NEIGHBORS] for array in nodes.neighbors)
            )
            communities = Communities(
                build_graph(nodes._replace(neighbors=neighbors)), step=3
            )
            yield from _iter_resolutions(view, communities, _FEW_NEIGHBORS)


def _iter_resolutions(
    view: View, communities: Communities, n_neighbors: str | int
) -> Iterator[Candidate]:
    resolutions = communities.resolutions.tolist()
    labelings = communities.get_coarse_labels()
    for resolution, labels, cut in zip(
        resolutions, labelings, communities.cut_fractions, strict=True
    ):
        estimator = CommunityClustering(
            resolution,
            n_neighbors=n_neighbors,
            metric=strip_metric_params(view.metric),
            random_state=view.problem.seed,
        )
        yield Candidate(labels, estimator, {"resolution": resolution}, own_cut=cut)
