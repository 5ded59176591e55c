"""Minimum cluster sizes, cuts after fitting, and cluster centers."""

import pickle
from contextlib import nullcontext

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import pairwise_distances

from skcq import DendrogramDisplay, SeededAgglomerative, describe_clusters
from tests.hierarchy.reference import (
    compute_means,
    renumber_labels,
)
from tests.samples import make_column, make_rows, make_separated_blobs, to_dense

pytestmark = pytest.mark.filterwarnings("error")


def make_blobs_with_outliers(n_outliers=3):
    X, y = make_separated_blobs(300)
    outliers = 1e4 * make_rows("random", n_outliers, 4)
    return np.vstack([X, outliers]), np.append(renumber_labels(y), [-1] * n_outliers)


@pytest.mark.parametrize("size", [10, 100, 0.05])
@pytest.mark.parametrize("n_seeds", ["auto", 30])
@pytest.mark.parametrize("linkage", ["average", "complete", "single", "ward"])
def test_small_clusters_are_noise(size, n_seeds, linkage):
    X, y = make_blobs_with_outliers()
    model = SeededAgglomerative(
        3, linkage=linkage, min_cluster_size=size, n_seeds=n_seeds
    )
    assert_array_equal(model.fit_predict(X), y)
    assert_array_equal(model.predict(X), y)
    assert_array_equal(model.cut(distance_threshold=model.distances_[-5]), y)
    assert model.n_clusters_ == 3
    assert_allclose(model.cluster_centers_, compute_means(X[:300], y[:300]))


@pytest.mark.parametrize("size", [2, 7, 30])
@pytest.mark.parametrize("n_clusters", [1, 3, 12])
def test_cut_is_coarsest_with_enough_large_clusters(size, n_clusters):
    X = make_rows("random", 60, 2)
    weights = 1 + np.arange(60) % 3
    plain = SeededAgglomerative().fit(X, sample_weight=weights)
    candidates = []
    for labels in map(plain.cut, range(1, 61)):
        large = np.bincount(labels, weights) >= size
        candidates.append(
            (min(large.sum(), n_clusters), np.where(large[labels], labels, -1))
        )
    count, expected = max(candidates, key=lambda candidate: candidate[0])
    model = SeededAgglomerative(n_clusters, min_cluster_size=size)
    with pytest.warns(match="No cut has") if count < n_clusters else nullcontext():
        labels = model.fit_predict(X, sample_weight=weights)
    assert model.n_clusters_ == count
    assert_array_equal(labels < 0, expected < 0)
    assert_array_equal(labels[labels >= 0], renumber_labels(expected[labels >= 0]))


@pytest.mark.parametrize(("size", "max_count"), [(90, 3), (1000, 0)])
def test_too_few_large_clusters_warns(size, max_count):
    X, _ = make_blobs_with_outliers()
    with pytest.warns(UserWarning, match=f"the maximum is {max_count}") as caught:
        model = SeededAgglomerative(4, min_cluster_size=size).fit(X)
    assert caught[0].filename == __file__
    assert model.transform(X).shape == (303, max_count)
    assert len(DendrogramDisplay.from_estimator(model).leaf_labels) == 25


@pytest.mark.parametrize("size", [0, -1, 1.5, True, "auto", None])
def test_invalid_min_cluster_size_raises(size):
    with pytest.raises(ValueError, match="min_cluster_size"):
        SeededAgglomerative(min_cluster_size=size).fit(make_column(0, 1, 2))


@pytest.mark.parametrize("n_seeds", ["auto", 100])
@pytest.mark.parametrize("cut", [{"n_clusters": 7}, {"distance_threshold": 20}])
def test_predict_at_another_cut(n_seeds, cut):
    X, _ = make_separated_blobs(400, 9)
    model = SeededAgglomerative(n_seeds=n_seeds).fit(X[:300])
    refitted = SeededAgglomerative(**{"n_clusters": None} | cut, n_seeds=n_seeds)
    assert_array_equal(model.predict(X, **cut), refitted.fit(X[:300]).predict(X))
    assert_array_equal(model.predict(X[:300], **cut), model.cut(**cut))
    assert model.predict(X).max() == 1
    with pytest.raises(ValueError, match="Exactly one"):
        model.predict(X, 3, 0.5)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("n_seeds", ["auto", 30])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_cluster_centers_and_transform(metric, n_seeds, container):
    X = make_rows("random", 200, 4)
    weights = np.arange(200) % 3
    model = SeededAgglomerative(4, metric=metric, n_seeds=n_seeds)
    distances = model.fit_transform(container(X), sample_weight=weights)
    centers = compute_means(X.repeat(weights, axis=0), model.labels_.repeat(weights))
    assert_allclose(to_dense(model.cluster_centers_), centers)
    assert_allclose(distances, pairwise_distances(X, centers, metric), atol=1e-7)
    assert len(model.get_feature_names_out()) == 4


def test_centers_change_only_on_fit():
    X, _ = make_separated_blobs()
    model = SeededAgglomerative(3).fit(X)
    distances = model.transform(X)
    for fitted in (model, pickle.loads(pickle.dumps(model))):
        for centers in (fitted.cluster_centers_, fitted.seed_centers_):
            with pytest.raises(ValueError, match="read-only"):
                centers[:] = 0
    assert_array_equal(model.set_params(metric="cosine").transform(X), distances)
    assert model.set_params(n_clusters=2).fit(X).cluster_centers_.shape == (2, 4)


def test_dendrogram_shows_few_outliers():
    X, _ = make_blobs_with_outliers()
    model = SeededAgglomerative(3, min_cluster_size=10).fit(X)
    summary = describe_clusters(X, model.labels_)
    display = DendrogramDisplay.from_estimator(model, summary=summary, max_leaves=6)
    assert display.leaf_labels.count("1 row in no cluster") == 3
    assert sum(label.endswith("  (100 rows)") for label in display.leaf_labels) == 3
    assert sorted(display.leaf_clusters) == [-1, -1, -1, 0, 1, 2]
    assert np.sum(model.distances_ >= display.cut_height) == 5


def test_dendrogram_omits_many_outliers():
    X, _ = make_blobs_with_outliers(40)
    model = SeededAgglomerative(3, min_cluster_size=50).fit(X)
    display = DendrogramDisplay.from_estimator(model)
    expected = DendrogramDisplay.from_estimator(SeededAgglomerative(3).fit(X[:300]))
    assert display.leaf_labels == expected.leaf_labels
    assert_array_equal(display.children, expected.children)
    assert_allclose(display.heights, expected.heights)
    assert "40 rows in no cluster" in display.ax_.get_legend().get_texts()[0].get_text()
