"""Eviction, and `partial_fit` after refinement."""

import pickle

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skcq import LeaderClustering, ThresholdSearchCV
from tests.samples import make_column, make_separated_blobs

pytestmark = pytest.mark.filterwarnings("ignore:threshold=.* left every row")


def test_idle_cluster_is_evicted_and_its_id_is_not_reused():
    model = LeaderClustering(1, metric="euclidean", max_idle=2)
    assert_array_equal(
        model.fit_predict(make_column(0, 5, 0, 5, 5, 0)), [0, 1, 0, 1, 1, 2]
    )
    assert_array_equal(model.partial_fit(make_column(0, 9)).labels_, [2, 3])
    assert_array_equal(model.new_clusters_, [3])
    assert_array_equal(model.cluster_ids_, [2, 3])
    assert_array_equal(model.predict(make_column(5)), [3])


def test_all_clusters_can_be_evicted():
    model = LeaderClustering(max_idle=1).partial_fit([[1, 0], [0, 0]])
    model = pickle.loads(pickle.dumps(model))
    assert model.n_clusters_ == 0
    assert_array_equal(model.predict([[1, 0]]), [-1])
    assert_array_equal(model.partial_fit([[1, 0]]).labels_, [1])


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, da.from_array])
def test_max_clusters_bounds_memory(container):
    # Each value occurs twice, and again right after its cluster was evicted.
    X = np.arange(20_000)[:, None] // 2 % 60 * 1.0
    model = LeaderClustering(0.5, metric="euclidean", max_clusters=59).fit(container(X))
    assert_array_equal(model.labels_, np.arange(20_000) // 2)
    assert_array_equal(model.cluster_ids_, range(10_000 - 59, 10_000))
    assert len(model._clusters.centers) < 1200
    assert len(pickle.dumps(model)) < model.labels_.nbytes + 6000


def test_partial_fit_continues_refined_model():
    X = make_separated_blobs()[0]
    model = ThresholdSearchCV().fit(X).best_estimator_
    assert model.n_refinements
    sizes = model.cluster_sizes_
    centers = model.cluster_centers_
    model.partial_fit(np.vstack([centers[1], X[0] + 999]))
    assert_array_equal(model.labels_, [1, 3])
    assert_array_equal(model.new_clusters_, [3])
    assert_array_equal(model.cluster_sizes_, [*(sizes + np.array([0, 1, 0])), 1])
    assert_allclose(model.cluster_centers_, [*centers, X[0] + 999])
