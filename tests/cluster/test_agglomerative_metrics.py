"""Trees under mapped, external and precomputed metrics."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, pairwise_distances
from sklearn.metrics.pairwise import PAIRWISE_BOOLEAN_FUNCTIONS, haversine_distances
from sklearn.preprocessing import normalize

from skcq import SeededAgglomerative
from skcq._distances.metrics import METRICS
from skcq._hierarchy import budget
from skcq._hierarchy import linkage as linkage_module
from skcq._runtime import tuning
from skcq._validation.sklearn_private import EXTERNAL_METRICS
from tests.hierarchy.reference import (
    compute_merge_heights,
    renumber_labels,
)
from tests.samples import (
    make_rows,
    make_rows_for_metric,
    make_separated_blobs,
    make_unit_groups,
)

pytestmark = pytest.mark.filterwarnings("error")

LINKAGES = pytest.mark.parametrize("linkage", ["average", "complete", "single"])

DEPRECATED = {"sokalmichener"}  # By SciPy.


@pytest.fixture(params=["few", "many"])
def _linkage_backend(request, monkeypatch):
    if request.param == "many":
        monkeypatch.setattr(linkage_module, "MAX_SEEDS_FOR_MATRIX", 5)
        monkeypatch.setattr(tuning, "MIN_POINTS_FOR_BOXES", 5)
        monkeypatch.setattr(tuning, "LINKAGE_BATCH", 8)


def sum_root_differences(x, y):
    return np.sqrt(np.abs(x - y)).sum()


def make_rows_and_distances(metric, n_rows=60):
    if metric == "haversine":
        X = make_rows_for_metric(metric, "random", n_rows)
        return X, haversine_distances(X)
    X = make_rows("random", n_rows, 40 if metric in PAIRWISE_BOOLEAN_FUNCTIONS else 5)
    if metric == "precomputed":
        return (squareform(pdist(X, "minkowski", p=3)),) * 2
    if metric == "canberra":  # Its terms tie between values of opposite sign.
        X = np.abs(X)
    if metric == "nan_euclidean":
        X[::7, 0] = np.nan
    if metric in (*PAIRWISE_BOOLEAN_FUNCTIONS, "hamming", "matching"):
        X = X > 0
    return X, pairwise_distances(X, metric=metric)


@LINKAGES
@pytest.mark.usefixtures("_linkage_backend")
@pytest.mark.parametrize(
    "metric",
    [*sorted({*METRICS, *EXTERNAL_METRICS} - DEPRECATED), sum_root_differences],
)
def test_exact_tree_for_every_metric(metric, linkage):
    X, D = make_rows_and_distances(metric)
    model = SeededAgglomerative(4, metric=metric, linkage=linkage).fit(X)
    if X.dtype == bool:  # SciPy breaks ties in another way.
        expected = compute_merge_heights(D, np.ones(len(X)), linkage)
        assert_allclose(model.distances_, expected, atol=1e-12)
    else:
        expected = hierarchy.linkage(squareform(D, checks=False), linkage)
        assert_allclose(model.linkage_matrix_, expected, atol=1e-9)
    if metric != "russellrao" and D[~np.eye(len(D), dtype=bool)].min() > 0:
        restored = pickle.loads(pickle.dumps(model))
        assert_array_equal(restored.predict(X[::3]), model.labels_[::3])


@pytest.mark.usefixtures("_linkage_backend")
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_ward_under_cosine_links_unit_rows(container):
    X = make_rows("random", 80, 14)
    X[5] = 0
    model = SeededAgglomerative(3, linkage="ward", metric="cosine").fit(container(X))
    expected = hierarchy.linkage(normalize(np.delete(X, 5, axis=0)), "ward")
    assert_allclose(model.linkage_matrix_, expected)
    assert model.labels_[5] == -1
    assert_array_equal(model.predict(container(7 * X)), model.labels_)


def make_clusters_for_metric(metric):
    if metric == "haversine":  # At a pole, across the date line, and in Quito.
        y = np.arange(2400) % 3
        noise = make_rows("random", 2400, 2) / 100
        X = np.array([[1.5, 0], [-0.3, np.pi], [0, -1.4]])[y] + noise
        X[:, 1] = (X[:, 1] + np.pi) % (2 * np.pi) - np.pi
        return X, y
    X, y = make_unit_groups([800] * 3, 12, 0.02)
    scales, shifts = np.random.default_rng(0).uniform(1, 9, (2, len(X), 1))
    return X * scales + shifts * (metric == "correlation"), y


@pytest.mark.parametrize(
    ("metric", "linkage"),
    [
        *(
            (m, k)
            for m in ("correlation", "haversine")
            for k in ("average", "complete", "single")
        ),
        ("cosine", "ward"),
    ],
)
@pytest.mark.parametrize("seeder", [None, KMeans()], ids=["built-in", "KMeans"])
def test_seeded_trees_of_mapped_rows(metric, linkage, seeder):
    X, y = make_clusters_for_metric(metric)
    model = SeededAgglomerative(3, metric=metric, linkage=linkage)
    exact = model.fit(X).distances_[-2:]
    centers = model.cluster_centers_
    model.set_params(n_seeds=40, seeder=seeder).fit(X)
    assert model.n_seeds_ == 40
    assert adjusted_rand_score(y, model.labels_) == 1
    assert_allclose(model.distances_[-2:], exact, rtol=0.25)
    assert_allclose(model.cluster_centers_, centers, atol=1e-10)
    assert_array_equal(model.predict(X), model.labels_)
    assert_array_equal(model.transform(X).argmin(axis=1), model.labels_)


@pytest.mark.parametrize("metric", ["correlation", "haversine"])
def test_seeded_threshold_is_in_input_metric(metric, monkeypatch):
    X, y = make_clusters_for_metric(metric)
    monkeypatch.setattr(budget, "MAX_EXACT_ROWS", 0)
    monkeypatch.setattr(budget, "_DEFAULT_SEED_COUNT", 2)
    model = SeededAgglomerative(
        None, distance_threshold=0.2, metric=metric, linkage="complete"
    )
    assert adjusted_rand_score(y, model.fit_predict(X)) == 1
    assert model.n_seeds_ < 100


def test_constant_row_is_noise_under_correlation():
    X = np.array([[1, 2, 3], [0.1, 0.1, 0.1], [2, 4, 7], [3, 2, 1]])
    model = SeededAgglomerative(metric="correlation").fit(X)
    assert_array_equal(model.labels_, [0, -1, 0, 1])
    assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize(
    "container", [pd.DataFrame, np.float32, np.ndarray.tolist, np.int64]
)
def test_precomputed_in_any_container(container):
    X, y = make_separated_blobs(60)
    D = pairwise_distances(X).round()
    model = SeededAgglomerative(3, metric="precomputed").fit(container(D))
    assert_array_equal(model.labels_, renumber_labels(y))
    assert_array_equal(model.predict(container(D[:7])), model.labels_[:7])
    assert model.score(container(D)) > 0.9
    for name in ("transform", "fit_transform", "cluster_centers_", "seed_centers_"):
        assert not hasattr(model, name)


def test_precomputed_with_weights():
    X = make_rows("random", 40, 3)
    weights = np.arange(40) % 3
    D = squareform(pdist(X))
    model = SeededAgglomerative(4, metric="precomputed")
    expected = SeededAgglomerative(4).fit(X, sample_weight=weights)
    model.fit(D, sample_weight=weights)
    assert_allclose(model.linkage_matrix_, expected.linkage_matrix_)
    assert_array_equal(model.labels_, expected.labels_)
    assert_array_equal(D, squareform(pdist(X)))


def replace_entry(D, index, value):
    D = D.copy()
    D[index] = value
    return D


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda D: D[:5], "square"),
        (np.triu, "symmetric"),
        (lambda D: replace_entry(D, ([1, 2], [2, 1]), -1), "negative"),
        (lambda D: replace_entry(D, (1, 2), np.nan), "NaN"),
        (lambda D: replace_entry(D, (1, 2), np.inf), "infinity"),
        (lambda D: np.exp(-D), "similarities"),
        (sparse.csr_array, "dense"),
    ],
)
def test_invalid_distance_matrix_raises(corrupt, message):
    D = squareform(pdist(make_rows("random", 9, 2)))
    model = SeededAgglomerative(metric="precomputed").fit(D)
    with pytest.raises(ValueError, match=message):
        model.fit(corrupt(D))
    assert_array_equal(model.predict(D), model.labels_)


def test_distance_matrix_as_features_warns():
    with pytest.warns(UserWarning, match="metric='precomputed'") as caught:
        SeededAgglomerative().fit(squareform(pdist(make_rows("random", 9, 2))))
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "canberra", "n_seeds": 5}, "no seeds"),
        ({"metric": "canberra", "seeder": KMeans()}, "no seeder"),
        ({"metric": "precomputed", "linkage": "ward"}, "linkage='average'"),
        ({"metric": "haversine"}, "np.radians"),
        ({"metric": lambda x, y: np.nan}, "NaN"),
        ({"metric": lambda x, y: x[0] - y[0]}, "negative"),
    ],
)
def test_unsupported_metric_usage_raises(options, message):
    with pytest.raises(ValueError, match=message):
        SeededAgglomerative(**options).fit(50 * make_rows("random", 20, 2))


def test_row_limit_of_metric_without_seeds_raises():
    with pytest.raises(ValueError, match="limit is 50,000 rows"):
        SeededAgglomerative(metric="canberra").fit(make_rows("random", 50_001, 2))


def test_callable_metric_is_called_about_once_per_pair():
    calls = []
    model = SeededAgglomerative(metric=lambda x, y: calls.append(1) or abs(x - y).sum())
    model.fit(make_rows("random", 100, 2))
    assert len(calls) < 0.6 * 100**2
