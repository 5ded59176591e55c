from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import config_context
from sklearn.preprocessing import StandardScaler

from skcq import metrics
from skcq._criteria.partitions import MetricSpace
from skcq._runtime import tuning
from tests import samples
from tests.distances.reference import compute_distances
from tests.hierarchy.reference import (
    compute_distance_matrix,
    compute_means,
)
from tests.metrics.reference import compute_criteria
from tests.samples import KINDS, make_column, make_rows, measure_peak_megabytes

METRICS = ["euclidean", "cosine", "manhattan", "chebyshev"]

FUNCTIONS = samples.FUNCTIONS | {
    "unpenalized_c3": metrics.c3_object_positioning,
    "c3": partial(metrics.c3_object_positioning, penalize_singletons=True),
}
NEED_CENTROIDS = ("c1", "c2", "davies_bouldin")
NEED_TWO_CLUSTERS = ("c2", "dunn", "davies_bouldin", "silhouette")


@pytest.fixture(autouse=True)
def _sparse_centroids(monkeypatch):
    """Keep small sparse arrays from being densified."""
    monkeypatch.setattr(tuning, "MAX_DENSIFIED_VALUES", 0)


def compute_scores(X, labels, metric="euclidean", names=FUNCTIONS, **options):
    return {
        name: FUNCTIONS[name](X, labels, metric=metric, **options) for name in names
    }


def assert_scores(X, labels, metric, expected, tolerance=1e-9):
    assert compute_scores(X, labels, metric, expected) == pytest.approx(
        expected, rel=tolerance
    )


def make_labels(n_rows, n_clusters=7):
    labels = np.random.default_rng(1).integers(2, n_clusters, n_rows)
    labels[:2] = 0, 1
    return np.unique(labels, return_inverse=True)[1]


def test_known_euclidean_values():
    expected = {
        "c1": 23.1,
        "c2": 11 / 6,
        "unpenalized_c3": -26,
        "c3": -6,
        "c4": 4,
        "dunn": 2,
    }
    assert_scores(make_column(0, 1, 5, 7, 20), [0, 0, 1, 1, 2], "euclidean", expected)


def test_known_cosine_values():
    X = [[2, 0, 0], [3, 1, 0], [0, 2, 0], [1, 3, 0], [0, 1, 1], [0, 0, 5]]
    expected = {"c1": 1.282515, "c2": 3.988042, "unpenalized_c3": -2.086365, "c4": 4}
    assert_scores(X, [0, 0, 1, 1, 2, 3], "cosine", expected, 1e-6)
    assert (
        metrics.c4_correctly_positioned(X, [0, 0, 1, 1, 2, 3], normalize=True) == 4 / 6
    )


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n_rows", "n_features"), [(60, 5), (600, 5), (600, 20)])
def test_criteria_match_reference(kind, metric, n_rows, n_features):
    X = make_rows(kind, n_rows, n_features)
    labels = make_labels(n_rows)
    if (kind, metric) in (("far", "cosine"), ("scattered", "cosine")):
        # Nearer, so that their cosine distances are small, yet far above a tie.
        X = make_rows(kind, n_rows, n_features, distance=1e-4)
    expected = compute_criteria(
        X - X[0] * (kind == "far" and metric != "cosine"), labels, metric
    )
    tolerance = 1e-7 if metric == "cosine" else 1e-9
    assert_scores(X, labels, metric, expected, tolerance)
    if metric != "chebyshev":
        assert_scores(sparse.csr_array(X), labels, metric, expected, tolerance)
    without_centroids = {k: v for k, v in expected.items() if k not in NEED_CENTROIDS}
    assert_scores(
        compute_distance_matrix(X, metric),
        labels,
        "precomputed",
        without_centroids,
        tolerance,
    )


@pytest.mark.usefixtures("_threads")
@pytest.mark.parametrize("n_clusters", [4, 30, 150])
def test_values_are_independent_of_block_size(n_clusters, monkeypatch):
    X = make_rows("random", 300, 3)
    labels = make_labels(300, n_clusters)
    expected = compute_criteria(X, labels, "euclidean")
    monkeypatch.setattr(tuning, "DISTANCE_BLOCK_SIZE", 32)
    assert_scores(X, labels, "euclidean", expected)
    with config_context(working_memory=0.05):
        assert_scores(X, labels, "euclidean", expected)


@pytest.mark.parametrize("metric", [*METRICS, "l1", "cityblock", "l2", "correlation"])
def test_silhouettes_match_scikit_learn(metric):
    X = make_rows("random", 200, 4)
    labels = make_labels(200)
    for name, options in [
        ("silhouette_samples", {}),
        ("silhouette_score", {"sample_size": 50, "random_state": 3}),
    ]:
        function = getattr(metrics, name)
        sklearn_function = getattr(sklearn.metrics, name)
        expected = sklearn_function(X, labels, metric=metric, **options)
        assert_allclose(
            function(X, labels, metric=metric, **options), expected, atol=1e-12
        )


def test_davies_bouldin_matches_scikit_learn_at_any_scale():
    X = make_rows("random", 200, 4)
    labels = make_labels(200)
    expected = sklearn.metrics.davies_bouldin_score(X, labels)
    for unit in (1, 1e-12, 1e12):
        assert metrics.davies_bouldin_score(X * unit, labels) == pytest.approx(expected)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_values_are_translation_invariant(container):
    X = make_rows("tied", 100, 6)
    labels = make_labels(100)
    assert_scores(container(X + 1e9), labels, "euclidean", compute_scores(X, labels))


def test_noise_counts_as_singletons():
    X = make_column(0, 1, 10, 11, -50, 60)
    labels = [0, 0, 1, 1, -1, -1]
    assert metrics.silhouette_score(X, labels) == pytest.approx(0.4180, abs=1e-4)
    with_noise = compute_scores(X, labels, noise_label=-1)
    assert with_noise["silhouette"] == pytest.approx(0.5998, abs=1e-4)
    assert with_noise == pytest.approx(compute_scores(X, [0, 0, 1, 1, 2, 3]))
    for names, noise in [(list("aabb??"), "?"), (["a", "a", "b", "b", -1, -1], -1)]:
        assert compute_scores(X, names, noise_label=noise) == with_noise
        categories = pd.Series(names, dtype="category", index=range(6, 0, -1))
        assert compute_scores(X, categories, noise_label=noise) == with_noise


@pytest.mark.parametrize("name", NEED_TWO_CLUSTERS)
@pytest.mark.parametrize(
    "labels", [[0, 0, 0, 0], [0, 1, 2, 3], [0, 0, 0, -1], [0, 1, -1, -1]]
)
def test_trivial_partition_raises(name, labels):
    with pytest.raises(ValueError, match="at least 2 clusters"):
        FUNCTIONS[name](make_column(1, 2, 4, 8), labels, noise_label=-1)


def test_trivial_partitions_that_have_values():
    X = make_column(0, 1, 5)
    assert_scores(X, [0, 0, 0], "euclidean", {"c1": 6, "unpenalized_c3": 14, "c4": 3})
    assert_scores(X, [0, 1, 2], "euclidean", {"c1": 6, "unpenalized_c3": -6, "c4": 0})


def test_divisions_by_zero():
    no_diameter = {"c2": np.inf, "dunn": np.inf, "davies_bouldin": 0, "silhouette": 1}
    assert_scores(
        make_column(0.1, 0.1, 0.1, 3, 3), [0, 0, 0, 1, 1], "euclidean", no_diameter
    )
    one_centroid = {"c2": np.inf, "davies_bouldin": np.inf}
    assert_scores(
        make_column(0.1, 0.5, 0.2, 0.4), [0, 0, 1, 1], "euclidean", one_centroid
    )
    touching = {"dunn": 0, "silhouette": 0, "c4": 0, "davies_bouldin": np.inf}
    for metric in ("euclidean", "cosine"):
        assert_scores(np.full((6, 3), 0.1), [0, 0, 0, 0, 1, 1], metric, touching)


def test_mean_of_standardized_rows_is_zero_under_cosine():
    X = StandardScaler().fit_transform(make_rows("random", 50, 3))
    labels = make_labels(50)
    to_own = compute_distances(X, compute_means(X, labels), "cosine")[range(50), labels]
    assert metrics.c1_total_distance(X, labels) == pytest.approx(to_own.sum() + 7)


@pytest.mark.parametrize(
    ("X", "labels", "metric", "message"),
    [
        (np.eye(3), [0, 1], "euclidean", "each of the 3 rows"),
        (np.eye(3), [0, 0, np.nan], "euclidean", "missing"),
        (np.eye(3), ["a", "a", None], "euclidean", "missing"),
        (np.eye(3), pd.array(["a", "a", pd.NA]), "euclidean", "missing"),
        (np.eye(3), [0, 0, 1], "nonsense", "metric.* must be"),
        (np.eye(3), [0, 0, 1], "precomputed", "zeros on the diagonal"),
        (np.ones((3, 2)), [0, 0, 1], "precomputed", "square"),
        (sparse.eye(3), [0, 0, 1], "precomputed", "dense"),
        (sparse.eye(3), [0, 0, 1], "chebyshev", "dense"),
    ],
)
def test_invalid_argument_raises(X, labels, metric, message):
    with pytest.raises(ValueError, match=message):
        metrics.dunn_score(X, labels, metric=metric)


@pytest.mark.parametrize("name", NEED_CENTROIDS)
@pytest.mark.parametrize("metric", ["precomputed", "jaccard", "haversine", np.dot])
def test_metric_without_centroids_raises(name, metric):
    X = 1 - np.eye(3)
    X = X if metric == "precomputed" else X[:, :2]
    with pytest.raises(ValueError, match="need centroids"):
        FUNCTIONS[name](X, [0, 0, 1], metric=metric)


@pytest.mark.parametrize("n_clusters", [5, 2000])
@pytest.mark.parametrize("memory", [4, 16])
def test_memory_stays_within_working_memory(n_clusters, memory):
    X = make_rows("random", 4000, 3)
    labels = make_labels(4000, n_clusters)
    compute_scores(X, labels)
    with config_context(working_memory=memory):
        assert (
            measure_peak_megabytes(lambda: compute_scores(X, labels))
            < memory * 2**20 / 1e6
        )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_features", [1, 3, 12])
@pytest.mark.parametrize("n_clusters", [2, 9, 200])
def test_pruned_dunn_matches_all_pairs(kind, n_features, n_clusters):
    X = make_rows(kind, 800, n_features)
    labels = compute_distances(X, X[:n_clusters], "euclidean").argmin(axis=1)
    labels[-1] = -1
    D = compute_distance_matrix(X, "euclidean")
    same = labels[:, None] == labels
    separation = D[~same].min()
    diameter = D[same].max()
    expected = separation and (separation / diameter if diameter else np.inf)
    assert metrics.dunn_score(X, labels) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("n_rows", [90, 900])
@pytest.mark.parametrize("n_features", [4, 20])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_extreme_value_preserves_precision_of_other_rows(n_rows, n_features, container):
    X = make_rows("random", n_rows, n_features)
    labels = make_labels(n_rows)
    X[0, 0] = 1e20
    expected = compute_criteria(X, labels, "euclidean")
    assert_scores(container(X), labels, "euclidean", expected)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("kind", ["random", "sparse"])
@pytest.mark.parametrize("noise_label", [None, 3])
def test_weights_equal_repeated_rows(metric, kind, noise_label):
    X = make_rows(kind, 90, 12)
    labels = make_labels(90)
    weights = np.arange(1, 91) % 4
    options = {"metric": metric, "noise_label": noise_label}
    copies = compute_scores(
        X.repeat(weights, axis=0), labels.repeat(weights), **options
    )
    assert compute_scores(X, labels, sample_weight=weights, **options) == pytest.approx(
        copies
    )


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_small_sparse_rows_get_dense_centroids(metric, monkeypatch):
    monkeypatch.undo()
    X = make_rows("sparse", 60, 12)
    labels = make_labels(60)
    assert isinstance(MetricSpace(sparse.csr_array(X), metric).X_shifted, np.ndarray)
    expected = compute_criteria(X, labels, metric)
    assert_scores(sparse.csr_array(X), labels, metric, expected)
