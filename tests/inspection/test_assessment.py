import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import DBSCAN, KMeans
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import pairwise_distances
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcq import AutoClustering, SeededAgglomerative, assess_clusters
from skcq._structure.stability import compute_cluster_stability
from tests.samples import TEXTS, make_rows, make_separated_blobs

X = make_separated_blobs(120)[0]


@pytest.mark.parametrize(
    ("estimator", "data"),
    [
        (KMeans(3), X),
        (GaussianMixture(3), X.tolist()),
        (DBSCAN(4, metric="minkowski", p=3), X),
        (DBSCAN(4, metric="precomputed"), pairwise_distances(X)),
        (
            make_pipeline(StandardScaler(), KMeans(3)),
            pd.DataFrame(X, columns=[*"abcd"]),
        ),
        (
            make_pipeline(TfidfVectorizer(), SeededAgglomerative(3, metric="cosine")),
            TEXTS,
        ),
        (
            AutoClustering(),
            pd.DataFrame(X).assign(kind=X[:, 0] > 0).rename(columns=str),
        ),
    ],
)
def test_separated_clusters_are_clear_and_stable(estimator, data):
    report = assess_clusters(estimator, data, n_resamples=3)
    assert (report.structure, report.agreement) == ("clear", 1)
    assert_array_equal(report.cluster_stability, [1, 1, 1])
    assert "Stable clusters: 3 of 3" in str(report)
    assert not hasattr(estimator, "n_features_in_")


def test_stable_segments_of_unimodal_data_have_no_structure():
    report = assess_clusters(KMeans(2), np.exp(make_rows("random", 500, 2) * [1, 0.1]))
    assert report.structure == "none"
    assert report.agreement > 0.5
    assert report.agreement_by_chance > 0.5


def test_split_cluster_is_less_stable_and_report_is_reproducible():
    report, again = (assess_clusters(KMeans(4), X) for _ in range(2))
    whole = report.cluster_sizes == 40
    stability = report.cluster_stability
    assert stability[whole].mean() > stability[~whole].mean()
    assert str(report) == str(again)


def test_stability_is_the_mean_best_jaccard_index():
    rng = np.random.default_rng(0)
    labels = rng.integers(-1, 3, 60)
    refits = rng.integers(-1, 4, (5, 60))

    def compute_best_jaccard(cluster, refit):
        own = (labels == cluster) & (refit >= 0)
        return max(
            (own & (refit == c)).sum() / (own | (refit == c)).sum() for c in range(4)
        )

    expected = [
        np.mean([compute_best_jaccard(c, refit) for refit in refits]) for c in range(3)
    ]
    assert_allclose(compute_cluster_stability(labels, refits), expected)


def test_one_cluster_is_not_reported_as_agreement():
    report = assess_clusters(KMeans(1), X, n_resamples=2)
    assert np.isnan(report.agreement)
    assert np.isnan(report.agreement_by_chance)
    assert "Every refit gives one cluster" in str(report)


def test_assessment_pickled_by_release_loads():
    path = Path(__file__).parents[1] / "pickles" / "assessment-0.2.0.pickle"
    stored = pickle.loads(path.read_bytes())
    assert str(stored["assessment"]) == stored["text"]


def test_invalid_arguments_raise():
    with pytest.raises(ValueError, match="must be a clusterer"):
        assess_clusters(StandardScaler(), X)
    with pytest.raises(ValueError, match="n_resamples"):
        assess_clusters(KMeans(3), X, n_resamples=1)
