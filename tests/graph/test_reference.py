"""Models that keep only a sample of the training rows."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from skcq import AutoClustering, CommunityClustering
from skcq._auto.selection import select_partition
from skcq._graph.reference import hash_rows
from skcq._runtime import tuning
from tests.samples import make_rows, make_unit_groups


@pytest.fixture
def _low_limit(monkeypatch):
    monkeypatch.setattr(tuning, "MAX_REFERENCE_VALUES", 0)
    monkeypatch.setattr(tuning, "MIN_REFERENCE_LIMIT", 200)


@pytest.mark.parametrize("kind", ["tied", "sparse", "far"])
def test_hashes_are_equal_exactly_for_equal_rows(kind):
    X = make_rows(kind, 500, 5).astype(np.float32)
    X = np.vstack([X, -X, X[:, ::-1]])
    hashes = hash_rows(X)
    groups = np.unique(X + 0.0, axis=0, return_inverse=True)[1]
    assert len({*zip(groups, hashes, strict=True)}) == len({*groups}) == len({*hashes})
    assert_array_equal(hash_rows(X.astype(np.float64)), hashes)
    assert_array_equal(hash_rows(sparse.csr_array(X)), hashes)


@pytest.mark.usefixtures("_low_limit")
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_training_rows_keep_their_labels(container):
    X = container(make_rows("duplicated", 2400, 3))
    weights = np.arange(2400) % 50
    model = CommunityClustering(min_cluster_size=20).fit(X, sample_weight=weights)
    assert model._reference["index"]["rows"].shape[0] == 140
    assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.usefixtures("_low_limit")
@pytest.mark.parametrize("model", [CommunityClustering(0.1), AutoClustering()], ids=str)
def test_model_is_small_and_predicts_small_clusters(model):
    X, y = make_unit_groups([800, 800, 30], 128, 0.03)
    model.fit(X[:1000])
    assert len(pickle.dumps(model._reference)) < X[:1000].nbytes / 5
    assert_array_equal(model.predict(X[:1000]), model.labels_)
    ids = np.array([model.labels_[np.argmax(y == group)] for group in range(3)])
    assert len({*ids}) == 3
    assert_array_equal(model.predict(X[1000:]), ids[y[1000:]])


@pytest.mark.usefixtures("_low_limit")
def test_best_estimator_shares_the_reference_set(monkeypatch):
    def select_communities(problem, task):
        selection = select_partition(problem, task)
        view = selection.view
        clusterer = CommunityClustering()._fit_graph(
            view.X, view.nodes, view.communities
        )
        return selection._replace(estimator=clusterer)

    monkeypatch.setattr("skcq._auto.estimator.select_partition", select_communities)
    X, _ = make_unit_groups([200] * 3, 64, 0.04)
    model = AutoClustering().fit(X)
    assert model.best_estimator_._reference is model._reference
    assert_array_equal(model.best_estimator_.predict(X), model.best_estimator_.labels_)


@pytest.mark.usefixtures("_low_limit")
def test_rejection_is_calibrated_to_the_sample():
    X = np.random.default_rng(0).uniform(size=(1500, 2))
    model = AutoClustering(reject_distant=True).fit(X[:1000])
    assert np.mean(model.predict(X[1000:]) < 0) < 0.05
    assert model.predict(X[:10] + 5).max() == -1


@pytest.mark.usefixtures("_low_limit")
def test_split_adds_reference_rows_for_a_small_part():
    X, y = make_unit_groups([1000, 30], 32, 0.03)
    model = AutoClustering(max_clusters=1).fit(X[:800]).split_cluster(0, X[:800], 2)
    assert_array_equal(model.predict(X), y)


def test_model_does_not_reference_the_training_rows(monkeypatch):
    monkeypatch.setattr(tuning, "MAX_ROWS_FOR_EXACT_NEIGHBORS", 100)
    X, _ = make_unit_groups([200, 200], 16, 0.05)
    saved = X.copy()
    auto = AutoClustering().fit(X)
    models = [auto, auto.best_estimator_, CommunityClustering().fit(X)]
    expected = [model.predict(saved) for model in models]
    X[:] = 0
    assert_array_equal([model.predict(saved) for model in models], expected)
