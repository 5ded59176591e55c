"""Candidates from Gaussian mixtures, started at the cuts of Ward's tree."""

from collections.abc import Iterator

import numpy as np
from sklearn.mixture import GaussianMixture

from skcq._auto.candidates.base import Candidate, CandidateGenerator, find_height_gaps
from skcq._auto.views import View
from skcq._distances.moments import compute_group_means
from skcq._hierarchy.tree import cut_leaves

_MAX_FEATURES = 16
_MAX_COMPONENTS = 12
_MAX_FITTED_ROWS = 500


class MixtureGenerator(CandidateGenerator):
    """Full covariances, for elongated and overlapping clusters in few dimensions."""

    name = "mixture"
    runs_in_all_views = True
    extends_sample = True

    def generate_candidates(self, view: View) -> Iterator[Candidate]:
        X = view.node_rows
        n_rows, n_features = X.shape
        is_dense = view.metric == "euclidean" and isinstance(X, np.ndarray)
        if not is_dense or n_features > _MAX_FEATURES:
            return
        if not (view.is_primary or view.geometry.name == "whitened"):
            return
        X = X.astype(np.float64)
        counts = {2, 3, *find_height_gaps(view.ward_tree, 1)}
        for count in sorted({*map(view.problem.bounds.clip_count, counts)} | counts):
            if not 2 <= count <= min(_MAX_COMPONENTS, n_rows / (3 * n_features + 3)):
                continue
            labels = cut_leaves(view.ward_tree, count)
            means = compute_group_means(X, labels, count, np.ones(n_rows))
            variance = np.mean((X - means[labels]) ** 2)
            estimator = GaussianMixture(
                count,
                tol=0.003,
                reg_covar=0.01 * variance,
                max_iter=200,
                weights_init=np.bincount(labels) / n_rows,
                means_init=means,
                precisions_init=np.tile(np.eye(n_features) / variance, (count, 1, 1)),
                random_state=view.problem.seed,
            )
            labels = estimator.fit(X[:_MAX_FITTED_ROWS]).predict(X)
            yield Candidate(labels, estimator, {"n_components": count})
