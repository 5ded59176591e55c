"""ThresholdSearchCV() with default parameters."""

import csv
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_iris, make_blobs
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

from skcq import LeaderClustering, ThresholdSearchCV
from tests.samples import make_rows, make_separated_blobs, make_spaced_blobs

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("n_centers", [2, 7, 30])
@pytest.mark.parametrize("n_features", [2, 50])
@pytest.mark.parametrize("seed", range(3))
def test_separated_blobs_are_found_at_any_scale_and_row_order(
    n_centers, n_features, seed
):
    X, y = make_spaced_blobs(450, n_centers, n_features, seed)
    for rows in (X * 1e-9, X + 1e9, X[np.argsort(y)] * 1e9):
        assert ThresholdSearchCV().fit(rows).n_clusters_ == n_centers


def test_imbalanced_blobs_are_found():
    X, y = make_blobs([900, 50, 50], centers=[[0, 0], [15, 0], [0, 15]], random_state=0)
    assert adjusted_rand_score(y, ThresholdSearchCV().fit_predict(X)) == 1


def test_iris_species_are_approximated():
    X, y = load_iris(return_X_y=True)
    assert adjusted_rand_score(y, ThresholdSearchCV().fit_predict(X)) > 0.55


@pytest.mark.parametrize("vectorizer", [TfidfVectorizer, CountVectorizer])
def test_term_in_every_text_does_not_merge_topics(vectorizer):
    path = Path(__file__).parents[2] / "examples" / "data" / "mercury.csv"
    rows = list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))
    pipeline = make_pipeline(vectorizer(stop_words="english"), ThresholdSearchCV())
    labels = pipeline.fit_predict([f"{row['title']} {row['snippet']}" for row in rows])
    assert adjusted_rand_score([row["topic"] for row in rows], labels) > 0.6


@pytest.mark.parametrize(
    ("X", "metric"),
    [
        (make_separated_blobs()[0], "euclidean"),
        (normalize(make_separated_blobs()[0]).astype(np.float16), "cosine"),
        (make_rows("sparse", 100, 30), "cosine"),
        (-make_rows("sparse", 100, 30), "euclidean"),
    ],
)
def test_auto_metric_depends_on_values_not_container(X, metric):
    search = ThresholdSearchCV().fit(X)
    other = ThresholdSearchCV().fit(sparse.coo_matrix(X.astype(float)))
    assert search.metric_ == other.metric_ == metric
    assert_array_equal(search.labels_, other.labels_)
    assert_allclose(search.cv_results_["threshold"], other.cv_results_["threshold"])


def test_best_estimator_is_the_documented_leader():
    X = make_rows("random", 300, 5)
    search = ThresholdSearchCV().fit(X)
    model = LeaderClustering(
        search.best_threshold_, metric="euclidean", n_refinements=5
    )
    assert search.best_estimator_.get_params() == model.get_params()
    assert_array_equal(search.labels_, model.fit_predict(X))
    assert_array_equal(search.predict(X), search.labels_)
    assert search.score(X) == pytest.approx(model.score(X))


@pytest.mark.parametrize("n_features", [2, 50])
def test_candidates_are_evenly_spaced_in_log_cluster_count(n_features):
    search = ThresholdSearchCV().fit(make_rows("random", 1000, n_features))
    counts = np.unique(search.cv_results_["n_clusters"])
    assert 16 <= len(search.cv_results_["params"]) <= 20
    assert counts[0] <= (3 if n_features == 2 else 30)  # Mostly outlier clusters.
    assert 280 <= counts[-1] < 1000
    assert (counts[1:] / counts[:-1]).max() <= 2.5
