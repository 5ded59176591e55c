"""Weights, minimum sizes, centroids and distances in the search."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN, AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score, pairwise_distances

from skcq import LeaderClustering, SeededAgglomerative, ThresholdSearchCV
from tests.model_selection.reference import compute_centroids, number_by_appearance
from tests.samples import make_rows, make_separated_blobs


@pytest.mark.parametrize(
    "estimator", [LeaderClustering(metric="euclidean"), SeededAgglomerative()]
)
@pytest.mark.filterwarnings("ignore:The best candidate")
def test_weights_equal_repeated_rows(estimator):
    X = make_rows("random", 60, 2)
    copies = np.random.default_rng(0).integers(0, 4, 60)
    search = ThresholdSearchCV(estimator, [0.3, 0.5, 0.8, 1.2, 2, 9])
    weighted = search.fit(X, sample_weight=copies).cv_results_
    labels = search.labels_.repeat(copies)
    repeated = search.fit(X.repeat(copies, axis=0)).cv_results_
    for name in ("score", "c1", "c2", "c3", "c4", "silhouette"):
        assert_allclose(weighted[f"mean_test_{name}"], repeated[f"mean_test_{name}"])
    assert adjusted_rand_score(labels, search.labels_) == 1


def test_weights_raise_if_the_clusterer_takes_none():
    with pytest.raises(ValueError, match="takes no sample_weight"):
        ThresholdSearchCV(AgglomerativeClustering()).fit(
            make_separated_blobs()[0], sample_weight=2
        )


@pytest.mark.parametrize("estimator", [None, SeededAgglomerative()])
@pytest.mark.parametrize("size", [10, 0.05])
def test_small_clusters_are_noise_and_have_no_centroid(estimator, size):
    X, y = make_separated_blobs(180)
    X = np.vstack([500 + make_rows("random", 4, 4), X])
    search = ThresholdSearchCV(estimator, min_cluster_size=size).fit(X)
    assert_array_equal(search.labels_, [*[-1] * 4, *number_by_appearance(y)])
    assert_array_equal(search.predict(X), search.labels_)
    centers = compute_centroids(X[4:], search.labels_[4:])
    assert_allclose(search.cluster_centers_, centers)
    assert_allclose(search.transform(X), cdist(X, centers))


def test_transform_requires_centroids():
    assert not hasattr(ThresholdSearchCV(DBSCAN()), "transform")
    assert not hasattr(ThresholdSearchCV(metric="precomputed"), "transform")


@pytest.mark.parametrize(
    "metric", ["precomputed", "manhattan", "correlation", "callable"]
)
@pytest.mark.parametrize("options", [{}, {"max_samples": 50}, {"cv": 2}], ids=str)
def test_blobs_are_found_under_any_metric(metric, options):
    X, y = make_separated_blobs(75, 3, 6)
    X = pairwise_distances(X) if metric == "precomputed" else X
    metric = (lambda a, b: abs(a - b).max()) if metric == "callable" else metric
    search = ThresholdSearchCV(thresholds=6, metric=metric, **options).fit(X)
    assert_array_equal(search.labels_, number_by_appearance(y))
    assert_array_equal(search.predict(X[:9]), search.labels_[:9])


def test_distance_matrix_as_features_warns():
    with pytest.warns(UserWarning, match="looks like a matrix of distances"):
        ThresholdSearchCV().fit(pairwise_distances(make_separated_blobs(30)[0]))
