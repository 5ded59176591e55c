"""Candidates from cuts of the hierarchy of Embrechts, Linton and Gatti."""

from collections.abc import Iterator

import numpy as np

from skcq._auto.candidates.base import (
    Candidate,
    CandidateGenerator,
    choose_cluster_counts,
    find_height_gaps,
)
from skcq._auto.views import View
from skcq._distances.metrics import strip_metric_params
from skcq._graph.propagation import propagate_labels
from skcq._hierarchy.exact import build_exact_tree
from skcq._hierarchy.tree import cut_leaves, cut_tree
from skcq.cluster import SeededAgglomerative


def _build_candidate(
    view: View, labels: np.ndarray, linkage: str, min_size: int = 1
) -> Candidate:
    n_clusters = int(labels.max()) + 1
    estimator = SeededAgglomerative(
        n_clusters,
        linkage=linkage,
        metric=strip_metric_params(view.metric),
        min_cluster_size=min_size,
    )
    return Candidate(labels, estimator, {"n_clusters": n_clusters})


class WardGenerator(CandidateGenerator):
    name = "ward"

    def generate_candidates(self, view: View) -> Iterator[Candidate]:
        if view.has_coordinates:
            for count in find_height_gaps(view.ward_tree, 3):
                yield _build_candidate(view, cut_leaves(view.ward_tree, count), "ward")


class AverageLinkageGenerator(CandidateGenerator):
    name = "average"

    def generate_candidates(self, view: View) -> Iterator[Candidate]:
        tree = build_exact_tree(
            view.distances, view.nodes.weights, "average", "precomputed"
        )
        for count in choose_cluster_counts(view, tree, 1.45):
            yield _build_candidate(view, cut_leaves(tree, count), "average")


class SingleLinkageGenerator(CandidateGenerator):
    """Cuts at gaps in the heights, and cuts into a few clusters apart from outliers."""

    name = "single"

    def generate_candidates(self, view: View) -> Iterator[Candidate]:
        weights = view.nodes.weights
        tree = build_exact_tree(view.distances, weights, "single", "precomputed")
        for count in find_height_gaps(tree, 2):
            yield _build_candidate(view, cut_leaves(tree, count), "single")
        min_size = max(3, round(0.03 * weights.sum()))
        for count in range(2, min(5, view.n_nodes)):
            labels = cut_tree(tree, weights, count, min_size)
            if labels.max() + 1 != count:
                return
            candidate = _build_candidate(view, labels, "single", min_size)
            yield candidate._replace(
                labels=propagate_labels(view.nodes.neighbors, labels)
            )
