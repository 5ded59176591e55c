"""Dask arrays, Dask frames and joblib's Dask backend."""

import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from skcq import (
    AutoClustering,
    LeaderClustering,
    SeededAgglomerative,
    ThresholdSearchCV,
)
from skcq._hierarchy.seeds import merge_seeds, summarize_seeds
from tests.model_selection.reference import compute_centroids, number_by_appearance
from tests.samples import make_rows, make_separated_blobs, run_python, to_dense


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "dashboard_address": "127.0.0.1:0",
    }
    with (
        LocalCluster(host="127.0.0.1", **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


pytestmark = pytest.mark.usefixtures("client")


def test_search_distributes_candidates_and_scatters_once(client, monkeypatch):
    X = make_rows("random", 500, 4)
    sent = []
    scatter = client.scatter

    def record_scatter(data, **options):
        sent.append(data)
        return scatter(data, **options)

    monkeypatch.setattr(client, "scatter", record_scatter)
    with joblib.parallel_config(backend="dask"):
        distributed = ThresholdSearchCV().fit(X)
    assert len(sent) == 1
    executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(executed.values()) > 0
    local = ThresholdSearchCV().fit(X)
    assert_array_equal(distributed.labels_, local.labels_)
    assert_array_equal(
        distributed.cv_results_["mean_test_c1"], local.cv_results_["mean_test_c1"]
    )


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("to_block", [np.asarray, sparse.csr_array])
def test_tree_fits_dask_array_lazily(metric, to_block):
    X, y = make_separated_blobs(4000)
    lazy = da.from_array(X, chunks=(200, -1)).map_blocks(to_block)
    model = SeededAgglomerative(3, metric=metric, n_seeds=40, random_state=0).fit(lazy)
    assert isinstance(model.labels_, da.Array)
    labels = model.labels_.compute()
    seeds = model.seed_labels_.compute()
    assert_array_equal(labels, number_by_appearance(y))
    assert_allclose(to_dense(model.seed_centers_), compute_centroids(X, seeds))
    assert_array_equal(model.seed_sizes_, np.bincount(seeds))
    assert_array_equal(model.predict(lazy).compute(), labels)
    assert_array_equal(model.predict(X), labels)
    assert adjusted_rand_score(model.cut(40).compute(), seeds) == 1


def test_small_dask_array_gets_exact_tree():
    X = make_rows("random", 90, 4)
    X[30:60] = 0
    lazy = da.from_array(X, chunks=((30, 0, 30, 30), (2, 2)))
    weights = np.arange(90) % 3
    model, local = (
        SeededAgglomerative(4, metric="cosine").fit(rows, sample_weight=weights)
        for rows in (lazy, X)
    )
    assert_allclose(model.linkage_matrix_, local.linkage_matrix_)
    assert_array_equal(model.labels_.compute(), local.labels_)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_moments_of_blocks_add_up(metric):
    X = make_rows("random", 300, 3)
    labels = np.arange(300) % 5
    weights = np.arange(1.0, 301)
    whole = summarize_seeds(X, labels, weights, metric)
    blocks = [slice(0, 100), slice(100, 300)]
    pieces = [
        (np.arange(5), summarize_seeds(X[at], labels[at], weights[at], metric))
        for at in blocks
    ]
    _, pooled = merge_seeds(pieces, metric)
    for field in ("weights", "means", "centers") + ("variances",) * (
        metric != "cosine"
    ):
        assert_allclose(getattr(pooled, field), getattr(whole, field))
    assert (pooled.radii >= whole.radii).all()


def test_leader_reads_blocks_in_order():
    X = make_rows("random", 900, 4)
    weights = 1 + np.arange(900) % 2
    lazy = da.from_array(X, chunks=(250, 2))
    lazy = lazy[lazy[:, 0] < 99]  # Its blocks now have unknown sizes.
    local = LeaderClustering(0.2).fit(X, sample_weight=weights)
    model = LeaderClustering(0.2).fit(lazy, sample_weight=weights)
    assert_array_equal(model.labels_, local.labels_)
    predicted = model.predict(lazy)
    model.partial_fit(lazy)
    assert_array_equal(predicted.compute(), local.predict(X))
    assert_array_equal(model.labels_, local.partial_fit(X).labels_)


def test_unsupported_dask_input_raises():
    X = make_rows("random", 90, 4)
    X[80] = np.nan
    lazy = da.from_array(X, chunks=30)
    for model, message in [
        (LeaderClustering(n_refinements=1), "n_refinements=0"),
        (ThresholdSearchCV(), "Search on a sample"),
        (LeaderClustering(), "NaN"),
        (SeededAgglomerative(), "NaN"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(lazy)
        assert not hasattr(model, "n_features_in_")


def test_pickled_tree_excludes_the_dask_array():
    X = make_rows("random", 4000, 30)
    model = SeededAgglomerative(3, n_seeds=20).fit(da.from_array(X, chunks=(500, -1)))
    stored = pickle.dumps(model)
    assert len(stored) < X.nbytes / 10
    assert_array_equal(pickle.loads(stored).labels_, model.labels_.compute())
    assert_array_equal(pickle.loads(stored).cut(5), model.cut(5).compute())


def test_search_runs_on_single_threaded_cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster,
        Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        assert ThresholdSearchCV().fit(make_separated_blobs()[0]).n_clusters_ == 3


def test_blocks_are_loaded_only_as_often_as_needed():
    X = make_rows("random", 400, 3)
    loads = []

    def record_load(block):
        loads.append(len(block))
        return block

    lazy_X = da.from_array(X, chunks=(20, -1)).map_blocks(record_load, meta=X[:0])
    with dask.config.set(scheduler="synchronous"):
        model = LeaderClustering(0.2).fit((lazy_X - lazy_X.mean(0)) / lazy_X.std(0))
        assert len(loads) == 2 * 20
        lazy = model.predict(
            lazy_X[lazy_X[:, 0] > 1.5]
        )  # Of unknown sizes, some of them 0.
        assert len(loads) == 2 * 20
        assert_array_equal(lazy.compute(), model.predict(X[X[:, 0] > 1.5]))
    expected = LeaderClustering(0.2).fit_predict((X - X.mean(0)) / X.std(0))
    assert_array_equal(model.labels_, expected)


def test_query_planning_arrays_are_supported():
    # Dask reads this option once, when dask.array is imported.
    script = """
import dask
dask.config.set({"array.query-planning": True})
import dask.array as da
import numpy as np
from skcq import LeaderClustering, SeededAgglomerative
X = np.random.default_rng(0).normal(size=(90, 4))
lazy = da.from_array(X, chunks=(30, 2)) * 2
for model in LeaderClustering(4, metric="l2"), SeededAgglomerative(3):
    labels = model.fit(2 * X).labels_
    predicted = model.predict(2 * X)
    print(np.array_equal(model.predict(lazy).compute(), predicted))
    print(np.array_equal(np.asarray(model.fit(lazy).labels_), labels))
"""
    assert run_python(script).split() == ["True"] * 4


def test_search_splits_dask_frame():
    frame = dd.from_pandas(
        pd.DataFrame(make_separated_blobs()[0], columns=list("abcd")), 3
    )
    assert ThresholdSearchCV(cv=2).fit(frame).n_clusters_ == 3


@pytest.mark.parametrize("to_block", [np.asarray, sparse.csr_array])
def test_auto_clustering_fits_a_sample_and_labels_lazily(to_block, monkeypatch):
    monkeypatch.setattr("skcq._auto.estimator._DASK_SAMPLE_SIZE", 300)
    X, y = make_separated_blobs(3000)
    lazy = da.from_array(X, chunks=(1000, 2)).map_blocks(to_block)
    model = AutoClustering(min_cluster_size=500).fit(lazy)
    assert isinstance(model.labels_, da.Array)
    labels = model.labels_.compute()
    assert adjusted_rand_score(y, labels) == 1
    assert_array_equal(model.predict(lazy).compute(), labels)
    assert_allclose(model.score_samples(lazy).compute(), model.score_samples(X))
    stored = pickle.loads(pickle.dumps(model))
    assert_array_equal(stored.labels_, labels)
    assert_allclose(stored.probabilities_, 1)
