"""Small, tight groups among many isolated rows."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score, pairwise_distances

from skcq import SeededAgglomerative, ThresholdSearchCV
from skcq.model_selection import _sweeps
from tests.samples import make_unit_groups

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("n_groups", "group_size", "n_isolated", "n_features"),
    [(20, 6, 900, 96), (2, 15, 500, 24), (30, 3, 600, 48), (4, 6, 400, 8)],
)
def test_groups_are_found(n_groups, group_size, n_isolated, n_features):
    X, y = make_unit_groups(
        [group_size] * n_groups + [1] * n_isolated, n_features, 0.01
    )
    assert adjusted_rand_score(y, ThresholdSearchCV().fit_predict(X)) == 1


@pytest.mark.parametrize(
    "options",
    [
        {"metric": "euclidean"},
        {"metric": "manhattan"},
        {"metric": "precomputed"},
        {"estimator": SeededAgglomerative()},
        {"thresholds": [1e-6, 0.1, 0.8, 0.9, 1.0]},
        {"min_clusters": 1},
    ],
    ids=str,
)
def test_groups_are_found_with_other_options(options):
    X, y = make_unit_groups([5] * 8 + [1] * 400, 32, 0.02)
    if options.get("metric") == "precomputed":
        X = pairwise_distances(X)
    assert adjusted_rand_score(y, ThresholdSearchCV(**options).fit_predict(X)) == 1


def test_groups_that_the_distance_sample_misses_are_found(monkeypatch):
    monkeypatch.setattr(_sweeps, "find_sample_distance_gap", lambda X, metric: [])
    X, y = make_unit_groups([6] * 4 + [1] * 600, 32, 0.02)
    search = ThresholdSearchCV().fit(X)
    assert adjusted_rand_score(y, search.labels_) == 1
    assert len(search.cv_results_["params"]) <= 20


def test_near_duplicates_do_not_hide_larger_clusters():
    X, y = make_unit_groups([120] * 5, 64, 0.2)
    noise = np.random.default_rng(0).normal(scale=0.005, size=(40, 64))
    X = np.vstack([X, X[:8].repeat(5, axis=0) + noise])
    labels = ThresholdSearchCV().fit_predict(X)
    assert adjusted_rand_score(y, labels[: len(y)]) > 0.9
