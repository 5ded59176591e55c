"""Candidates from k-means, started at the cuts of Ward's tree."""

from collections.abc import Iterator

from sklearn.cluster import KMeans
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

from skcq._arrays.rows import normalize_rows
from skcq._auto.candidates.base import (
    Candidate,
    CandidateGenerator,
    choose_cluster_counts,
    find_height_gaps,
)
from skcq._auto.views import View
from skcq._distances.moments import compute_sums_and_weights
from skcq._hierarchy.tree import cut_leaves
from skcq._kmeans.lloyd import run_lloyd
from skcq._neighbors.centers import Centers

_MAX_ITER = 6
# With more features, communities are better than k-means with many clusters.
_MAX_NARROW_FEATURES = 64


def _choose_counts(view: View) -> list[int]:
    if view.metric == "euclidean":
        growth = 1.6 if view.X.shape[1] <= _MAX_NARROW_FEATURES else 4
        return choose_cluster_counts(view, view.ward_tree, growth)
    # On texts and embeddings, communities are better unless the clusters are distinct,
    # and those of all rows are better than k-means of a sample.
    if not view.is_primary or len(view.problem.source_rows):
        return []
    counts = map(view.problem.bounds.clip_count, find_height_gaps(view.ward_tree, 2))
    return sorted({count for count in counts if 2 <= count <= view.n_nodes})


class KMeansGenerator(CandidateGenerator):
    """Lloyd's algorithm from a deterministic start; under cosine, on unit rows."""

    name = "kmeans"
    runs_in_all_views = True
    extends_sample = True

    def generate_candidates(self, view: View) -> Iterator[Candidate]:
        X = view.node_rows
        if not view.has_coordinates:
            return
        is_cosine = view.metric == "cosine"
        X = normalize_rows(X) if is_cosine else X
        weights = view.nodes.weights
        for count in _choose_counts(view):
            labels = cut_leaves(view.ward_tree, count)
            start = Centers(
                *compute_sums_and_weights(X, labels, count, weights), "euclidean"
            )
            centers, assignment = run_lloyd(X, weights, start, _MAX_ITER, labels)
            estimator = KMeans(
                len(centers), init=centers.means, n_init=1, max_iter=_MAX_ITER
            )
            if is_cosine:
                estimator = make_pipeline(Normalizer(), estimator)
            yield Candidate(assignment.labels, estimator, {"n_clusters": len(centers)})
