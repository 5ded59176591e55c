"""Metadata routing in ThresholdSearchCV."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.cluster import KMeans
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcq import LeaderClustering, NoSplit, SeededAgglomerative, ThresholdSearchCV
from skcq.metrics import c1_total_distance, get_scorer
from tests.samples import make_separated_blobs

pytestmark = pytest.mark.filterwarnings("error", "ignore:The best candidate")

X, y = make_separated_blobs(90)
WEIGHTS = np.arange(90) % 4 * 1.0
OTHER_WEIGHTS = 1.0 + np.arange(90) % 5
GROUPS = np.arange(90) % 6


@pytest.fixture(autouse=True)
def _enable_routing():
    with config_context(enable_metadata_routing=True):
        yield


def make_leader(threshold=12, **requests):
    return LeaderClustering(threshold, metric="euclidean").set_fit_request(**requests)


def compute_weighted_total(y_true, y_pred, sample_weight=None):
    return len(y_true) if sample_weight is None else sample_weight.sum()


class OffsetKMeans(KMeans):
    def fit(self, X, y=None, offsets=None):
        self.offset_error_ = np.abs(offsets - X[:, 0]).max()
        return super().fit(X)

    def fit_predict(self, X, y=None, **params):
        return self.fit(X, **params).labels_


@pytest.mark.parametrize("estimator", [None, SeededAgglomerative()])
@pytest.mark.parametrize("cv", [None, 2])
def test_default_requests_equal_disabled_routing(estimator, cv):
    search = ThresholdSearchCV(estimator, 6, cv=cv)
    actual = search.fit(X, sample_weight=WEIGHTS).cv_results_["mean_test_c1"]
    with config_context(enable_metadata_routing=False):
        expected = search.fit(X, sample_weight=WEIGHTS).cv_results_["mean_test_c1"]
    assert_array_equal(actual, expected)


@pytest.mark.parametrize("cv", [None, KFold(3, shuffle=True, random_state=0)])
@pytest.mark.parametrize("step_request", [True, False, "other"])
@pytest.mark.parametrize("clusterer_request", [True, False, "other"])
def test_scores_equal_grid_search(cv, step_request, clusterer_request):
    scaler = StandardScaler().set_fit_request(sample_weight=step_request)
    pipeline = make_pipeline(scaler, make_leader(sample_weight=clusterer_request))
    pipeline.set_params(leaderclustering__n_refinements=20)
    params = {"sample_weight": WEIGHTS}
    if "other" in (step_request, clusterer_request):
        params["other"] = OTHER_WEIGHTS
    grid = {"leaderclustering__threshold": [0.5, 1.0]}
    expected = GridSearchCV(pipeline, grid, scoring="c1", cv=cv or NoSplit())
    actual = ThresholdSearchCV(pipeline, [0.5, 1.0], scoring="c1", cv=cv)
    expected.fit(X, **params)
    actual.fit(X, **params)
    assert_allclose(
        actual.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"]
    )
    assert_allclose(actual.best_estimator_[0].mean_, expected.best_estimator_[0].mean_)
    assert_allclose(
        actual.cluster_centers_, expected.best_estimator_[1].cluster_centers_
    )


def test_alias_weights_only_the_clusterer():
    search = ThresholdSearchCV(make_leader(sample_weight="fit_weight"), [12])
    search.fit(X, fit_weight=OTHER_WEIGHTS)
    expected = make_leader().fit(X, sample_weight=OTHER_WEIGHTS)
    assert_allclose(search.cluster_centers_, expected.cluster_centers_)
    c1 = c1_total_distance(X, search.labels_, metric="euclidean")
    assert_allclose(search.cv_results_["mean_test_c1"], -c1)


@pytest.mark.parametrize(
    ("request_value", "expected"),
    [(True, WEIGHTS.sum()), (False, 90), ("other", OTHER_WEIGHTS.sum())],
)
def test_scorer_request_applies_in_fit_and_score(request_value, expected):
    scorer = make_scorer(compute_weighted_total)
    scorer.set_score_request(sample_weight=request_value)
    params = {"sample_weight": WEIGHTS}
    if request_value == "other":
        params["other"] = OTHER_WEIGHTS
    search = ThresholdSearchCV(make_leader(), [12], scoring=scorer).fit(X, y, **params)
    assert search.best_score_ == expected
    assert search.score(X, y, **params) == expected


def test_criterion_scorers_with_different_weights():
    scoring = {"named": "c1", "object": get_scorer("c1")}
    search = ThresholdSearchCV(make_leader(), [12], scoring=scoring, refit="named")
    search.set_fit_request(sample_weight=False).fit(X, sample_weight=OTHER_WEIGHTS)
    for key, weights in [("named", None), ("object", OTHER_WEIGHTS)]:
        c1 = c1_total_distance(X, y, metric="euclidean", sample_weight=weights)
        assert_allclose(search.cv_results_[f"mean_test_{key}"], -c1)


def test_other_metadata_is_indexed_with_the_rows():
    estimator = OffsetKMeans(random_state=0).set_fit_request(offsets=True)
    search = ThresholdSearchCV(
        estimator,
        [2, 3],
        param_name="n_clusters",
        scoring=lambda model, X: -model.offset_error_,
        cv=2,
        max_samples=50,
    )
    search.fit(X, offsets=X[:, 0])
    assert_array_equal(search.cv_results_["mean_test_score"], 0)


def test_unrequested_metadata_raises():
    with pytest.raises(TypeError, match="typo"):
        ThresholdSearchCV().fit(X, typo=WEIGHTS)
    with pytest.raises(UnsetMetadataPassedError, match="LeaderClustering"):
        ThresholdSearchCV(make_leader(sample_weight=None)).fit(X, sample_weight=WEIGHTS)
    with (
        config_context(enable_metadata_routing=False),
        pytest.raises(TypeError, match="enable_metadata_routing"),
    ):
        ThresholdSearchCV().fit(X, fit_weight=WEIGHTS)


def test_frozen_step_receives_no_metadata():
    scaler = StandardScaler().set_fit_request(sample_weight=None).fit(X[:20])
    pipeline = make_pipeline(FrozenEstimator(scaler), make_leader())
    search = ThresholdSearchCV(pipeline, 4).fit(X, sample_weight=WEIGHTS)
    assert_array_equal(search.best_estimator_[0].mean_, scaler.mean_)


def test_groups_reach_only_a_group_splitter():
    pipeline = make_pipeline(StandardScaler(), ThresholdSearchCV(cv=GroupKFold(3)))
    assert pipeline.fit_predict(X, groups=GROUPS).max() == 2
    results = cross_validate(
        ThresholdSearchCV(cv=2),
        X,
        params={"groups": GROUPS},
        cv=GroupKFold(2),
        error_score="raise",
    )
    assert results["test_score"].min() > 0.8
