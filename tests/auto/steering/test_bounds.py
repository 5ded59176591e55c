"""`n_clusters`, and the bounds on the number and the size of the clusters."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.metrics import (
    adjusted_rand_score,
    completeness_score,
    homogeneity_score,
    pairwise_distances,
)

from skcq import AutoClustering
from skcq._auto import estimator, search


def make_groups(sizes=(40, 40, 40, 40)):
    centers = [[0, 0], [12, 0], [60, 50], [60, 62]][: len(sizes)]
    return make_blobs(list(sizes), centers=centers, random_state=0)


def count_sizes(labels, weights=None):
    return np.bincount(labels + 1, weights)[1:]


@pytest.mark.parametrize("metric", ["auto", "precomputed"])
def test_every_n_clusters_up_to_the_distinct_rows_is_reached(metric):
    X = np.random.default_rng(0).normal(size=(14, 3)).repeat(2, axis=0)
    data = pairwise_distances(X, metric="cityblock") if metric == "precomputed" else X
    for n_clusters in range(1, 15):
        labels = AutoClustering(n_clusters=n_clusters, metric=metric).fit_predict(data)
        assert set(labels) - {-1} == set(range(n_clusters))
        assert_array_equal(labels[::2], labels[1::2])


@pytest.mark.parametrize("n_clusters", [1, 2, 3, 4, 9, 100])
def test_n_clusters_merges_or_splits_the_natural_groups(n_clusters):
    X, y = make_groups()
    model = AutoClustering(n_clusters=n_clusters).fit(X)
    assert model.n_clusters_ == n_clusters
    score = completeness_score if n_clusters <= 4 else homogeneity_score
    assert score(y, model.labels_) == pytest.approx(1)
    assert model.structure_ == ("clear" if n_clusters == 4 else "weak")
    assert_array_equal(model.predict(X), model.labels_)
    if n_clusters == 2:
        assert adjusted_rand_score(y // 2, model.labels_) == 1


def test_n_clusters_on_texts_without_shared_words():
    texts = [f"topic{i % 6} theme{i % 6} word{i % 30}" for i in range(90)]
    for n_clusters in 2, 11:
        assert (
            AutoClustering(n_clusters=n_clusters).fit(texts).n_clusters_ == n_clusters
        )


@pytest.mark.parametrize("max_size", [70, 0.4])
def test_max_cluster_size_splits_only_the_large_cluster(max_size):
    X, y = make_groups((120, 30, 30))
    labels = AutoClustering(max_cluster_size=max_size).fit_predict(X)
    assert labels.min() == 0
    assert count_sizes(labels).max() <= (70 if max_size == 70 else 72)
    assert [len(set(labels[y == group])) for group in (1, 2)] == [1, 1]
    assert len(set(labels[y == 0])) <= 3
    assert homogeneity_score(y, labels) == pytest.approx(1)


def test_tight_bounds_give_equal_sizes():
    X = np.random.default_rng(0).normal(size=(120, 2))
    for bound in {"max_cluster_size": 30}, {"min_cluster_size": 30}:
        labels = AutoClustering(n_clusters=4, **bound).fit_predict(X)
        assert count_sizes(labels).tolist() == [30] * 4


def test_sizes_are_sums_of_sample_weights():
    X, y = make_groups()
    weights = np.where(y == 0, 3, 1)
    labels = AutoClustering(max_cluster_size=70).fit_predict(X, sample_weight=weights)
    assert count_sizes(labels, weights).max() <= 70
    assert len(set(labels[y > 0])) == 3


def test_bounds_hold_beyond_the_sample(monkeypatch):
    monkeypatch.setattr(search, "SAMPLE_SIZE", 60)
    X, _ = make_groups((100, 100, 100))
    assert AutoClustering(n_clusters=280).fit(X).n_clusters_ == 280
    assert count_sizes(AutoClustering(max_cluster_size=7).fit_predict(X)).max() <= 7


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n_clusters": 0}, "n_clusters must be an integer"),
        ({"max_cluster_size": 1.5}, "max_cluster_size must be"),
        ({"n_clusters": 5, "max_clusters": 4}, "n_clusters=5 .* max_clusters=4"),
        ({"n_clusters": 21}, "n_clusters=21: X has only 20 distinct rows"),
        (
            {"n_clusters": 3, "min_cluster_size": 25},
            "n_clusters=3, min_cluster_size=25",
        ),
        (
            {"max_clusters": 2, "max_cluster_size": 0.4},
            "max_clusters=2, max_cluster_size=0.4",
        ),
        ({"min_cluster_size": 9, "max_cluster_size": 8}, "min_cluster_size exceeds"),
        ({"max_cluster_size": 2}, "3 rows are equal or linked"),
        (
            {"n_clusters": 6, "max_cluster_size": 10},
            "Found no partition .* n_clusters=6",
        ),
    ],
)
def test_impossible_bounds_raise(params, message):
    X = np.random.default_rng(0).normal(size=(20, 2)).repeat(3, axis=0)
    with pytest.raises(ValueError, match=message):
        AutoClustering(**params).fit(X)


def test_dask_array(monkeypatch):
    monkeypatch.setattr(estimator, "_DASK_SAMPLE_SIZE", 100)
    X = da.from_array(make_groups()[0], chunks=(80, 2))
    assert len(set(AutoClustering(n_clusters=5).fit_predict(X).compute())) == 5
    with pytest.raises(ValueError, match="max_cluster_size needs all rows"):
        AutoClustering(max_cluster_size=0.2).fit(X)
    with pytest.raises(ValueError, match="got a Dask array"):
        AutoClustering().fit(X, must_link=[(0, 1)])
