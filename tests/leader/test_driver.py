"""The drivers of the leader algorithm."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skcq import LeaderClustering
from skcq._leader.driver import compute_leader_labels, fit_clusters
from skcq._leader.parameters import LeaderParameters
from tests.samples import make_column, make_rows_for_metric, make_separated_blobs

REFINED = LeaderParameters(1.0, "euclidean", n_refinements=1)


@pytest.mark.parametrize("n_refinements", [0, 3])
@pytest.mark.parametrize(
    ("metric", "threshold"),
    [("euclidean", 2), ("cosine", 0.3), ("correlation", 0.3), ("haversine", 0.05)],
)
def test_labels_equal_those_of_estimator(metric, threshold, n_refinements):
    X = make_rows_for_metric(metric, "random", 200)
    weights = np.arange(200) % 3.0
    model = LeaderClustering(threshold, metric=metric, n_refinements=n_refinements)
    labels = compute_leader_labels(X, weights, threshold, metric, n_refinements)
    assert_array_equal(labels, model.fit(X, sample_weight=weights).labels_)


def test_sample_drawn_by_weight_is_not_weighted_again():
    # If weighted twice, the first row would keep the center too far from the last.
    X = make_column(0, 0.9, 1.29)
    weights = np.array([2.0, 1, 1])
    _, labels = fit_clusters(X, weights, REFINED, sample_indices=np.array([0, 0, 1, 2]))
    assert_array_equal(labels, [0, 0, 0])


def test_extension_adds_missing_clusters_but_not_tails():
    # The row at 1.1 creates a center, but most rows nearest to it are not distant.
    X = make_column(0, 0, 0, 0.8, 0.9, 1.1, 10, 10.5)
    _, labels = fit_clusters(X, np.ones(8), REFINED, sample_indices=np.array([0, 1]))
    assert_array_equal(labels, [0, 0, 0, 0, 0, 0, 1, 1])


def test_reduction_retains_largest_clusters():
    X = make_column(0, 0, 0, 4, 4, 10, 10, 10)
    clusters, labels = fit_clusters(X, np.ones(8), REFINED, max_clusters=2)
    assert_array_equal(labels, [0, 0, 0, 0, 0, 1, 1, 1])
    assert_allclose(clusters.centers.means, make_column(1.6, 10))


@pytest.mark.parametrize("options", [{"center": "first"}, {"max_idle": 1000}])
def test_reduced_model_with_history_has_consistent_attributes(options):
    X = make_separated_blobs(n_centers=6)[0]
    model = LeaderClustering(8, metric="euclidean", **options)
    model._fit_validated(X, np.ones(len(X)), max_clusters=2)
    assert model.n_clusters_ == 2
    assert_array_equal(model.cluster_ids_, [0, 1])
    assert_array_equal(model.cluster_sizes_, np.bincount(model.labels_))
    assert_array_equal(model.predict(X), model.labels_)
