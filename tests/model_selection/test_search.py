"""Scoring, selection, refit and parameter validation of ThresholdSearchCV."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import DBSCAN, HDBSCAN, AgglomerativeClustering, Birch, KMeans
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import adjusted_rand_score, pairwise_distances
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcq import LeaderClustering, NoSplit, SeededAgglomerative, ThresholdSearchCV
from skcq._hierarchy import budget
from skcq.metrics import c1_total_distance, get_scorer, silhouette_score
from tests.samples import (
    TEXTS,
    count_calls,
    make_column,
    make_rows,
    make_separated_blobs,
)

pytestmark = pytest.mark.filterwarnings("error")

LEADER = LeaderClustering(metric="euclidean")


def test_undefined_candidates_rank_last():
    search = ThresholdSearchCV(LEADER, [0.1, 3, 100], scoring="silhouette")
    results = search.fit(make_column(0, 1, 10, 11)).cv_results_
    assert_allclose(results["mean_test_score"], [np.nan, 0.8997, np.nan], atol=1e-4)
    assert_array_equal(results["rank_test_score"], [2, 1, 2])
    assert search.best_params_ == {"threshold": 3}
    assert search.best_thresholds_ == {"silhouette": 3}
    assert not search.multimetric_


def test_noise_is_not_a_cluster():
    search = ThresholdSearchCV(thresholds=[0.01, 0.9, 1.5], scoring="c4")
    labels = make_pipeline(TfidfVectorizer(), search).fit_predict([*TEXTS, ""])
    assert (search.best_threshold_, search.n_clusters_, labels[-1]) == (0.9, 3, -1)


@pytest.mark.parametrize("scoring", ["dunn", "davies_bouldin"])
def test_duplicate_pairs_among_singletons_are_not_selected(scoring):
    X, y = make_separated_blobs()
    X[:8] = X[8:16]  # Among singletons, these pairs have a perfect score.
    search = ThresholdSearchCV(LEADER, [1e-9, 12, 999], scoring=scoring).fit(X)
    scores = search.cv_results_["mean_test_score"]
    assert scores[0] > scores[1]
    assert adjusted_rand_score(y[8:], search.labels_[8:]) == 1


def test_ties_go_to_the_coarser_partition():
    search = ThresholdSearchCV(LEADER, [2, 20, 0.1, 999], scoring="c4")
    results = search.fit(make_column(0, 1, 10, 11, 100, 101)).cv_results_
    assert_array_equal(results["mean_test_score"][:2], [6, 6])
    assert_array_equal(results["n_clusters"][:2], [3, 2])
    assert search.n_clusters_ == 2


@pytest.mark.parametrize(
    "cv", [None, NoSplit(2, 0), KFold(3, shuffle=True, random_state=0)]
)
def test_scores_equal_grid_search(cv):
    X, y = load_iris(return_X_y=True)
    pipeline = make_pipeline(
        StandardScaler(), LeaderClustering(metric="l2", n_refinements=2)
    )
    values = [1.0, 1.5, 2.0, 3.0]
    names = ["c1", "c2", "c3", "c4", "dunn", "rand_score"]
    options = {"scoring": names, "refit": "c1"}
    grid = {"leaderclustering__threshold": values}
    expected = GridSearchCV(pipeline, grid, cv=cv or NoSplit(), **options).fit(X, y)
    with pytest.warns(UserWarning, match="end of the list"):
        actual = ThresholdSearchCV(pipeline, values[:2], cv=cv, **options).fit(X, y)
    assert set(expected.cv_results_) <= set(actual.cv_results_)
    for key in actual.cv_results_:
        if "test" in key and "rank" not in key:
            assert_allclose(
                actual.cv_results_[key], expected.cv_results_[key][:2], atol=1e-9
            )
    assert actual.n_splits_ == expected.n_splits_
    best = expected.cv_results_["mean_test_c1"][:2].argmax()
    assert actual.best_params_ == expected.cv_results_["params"][best]


@pytest.mark.parametrize(
    ("estimator", "param_name"),
    [
        (LEADER, None),
        (DBSCAN(), None),
        (DBSCAN(metric="minkowski", p=1), "eps"),
        (Birch(n_clusters=None), None),
        (AgglomerativeClustering(), None),
        (SeededAgglomerative(), None),
        (SeededAgglomerative(linkage="ward", n_seeds=60, random_state=0), None),
        (SeededAgglomerative(), "n_clusters"),
        (KMeans(n_init=3, random_state=0), "n_clusters"),
        (GaussianMixture(random_state=0), "n_components"),
        (make_pipeline(PCA(), make_pipeline(None, DBSCAN())), None),
    ],
    ids=lambda value: type(value).__name__,
)
def test_any_clusterer_finds_the_blobs(estimator, param_name):
    X, y = make_separated_blobs(200, 5)
    search = ThresholdSearchCV(
        estimator, param_name=param_name, max_clusters=40, random_state=0
    )
    assert adjusted_rand_score(y, search.fit_predict(X)) == 1
    assert search.best_params_.items() <= search.best_estimator_.get_params().items()
    assert search.score(X) == pytest.approx(
        silhouette_score(X, y, metric=search.metric_)
    )
    assert hasattr(search, "predict") == hasattr(estimator, "predict")


@pytest.mark.parametrize("estimator", [None, DBSCAN(), SeededAgglomerative()])
@pytest.mark.parametrize("cv", [3, NoSplit(2, random_state=0)])
def test_held_out_rows_and_shuffled_orders(estimator, cv):
    X, y = make_separated_blobs(200, 5)
    search = ThresholdSearchCV(estimator, cv=cv, random_state=0)
    assert adjusted_rand_score(y, search.fit_predict(X)) == 1


def test_precomputed_distances_and_other_metrics():
    X, y = make_separated_blobs()
    for rows, metric in [(pairwise_distances(X), "precomputed"), (X, "sqeuclidean")]:
        search = ThresholdSearchCV(
            DBSCAN(metric=metric), scoring="silhouette", max_samples=99, random_state=0
        )
        assert adjusted_rand_score(y, search.fit_predict(rows)) > 0.98
        results = search.set_params(scoring="consensus").fit(rows).cv_results_
        assert "mean_test_c4" in results
        assert "mean_test_c1" not in results
        with pytest.raises(ValueError, match="need centroids"):
            search.set_params(scoring="c1").fit(rows)


def test_pipeline_transforms_once_per_split(monkeypatch):
    calls = count_calls(monkeypatch, TfidfVectorizer, "fit_transform")
    pipeline = make_pipeline(TfidfVectorizer(), LeaderClustering())
    search = ThresholdSearchCV(pipeline).fit(pd.Series(TEXTS, index=range(30, 0, -1)))
    assert (len(calls), search.n_clusters_) == (1, 3)
    assert search.predict(["a kitten"])[0] == 0
    search.set_params(cv=3, random_state=0).fit(TEXTS)
    assert len(calls) == 1 + 1 + 3


def test_tree_is_fitted_once_to_all_rows(monkeypatch):
    calls = count_calls(monkeypatch, SeededAgglomerative, "_fit_tree")
    X, y = make_separated_blobs(600)
    search = ThresholdSearchCV(SeededAgglomerative(linkage="ward"), max_samples=60)
    assert adjusted_rand_score(y, search.fit_predict(X)) == 1
    assert len(calls) == 1
    assert search.best_estimator_.n_clusters is None
    assert_array_equal(search.predict(X), search.labels_)


def test_tree_is_refitted_if_the_best_cut_needs_more_seeds(monkeypatch):
    monkeypatch.setattr(budget, "MAX_EXACT_ROWS", 0)
    monkeypatch.setattr(budget, "_DEFAULT_SEED_COUNT", 20)
    calls = count_calls(monkeypatch, SeededAgglomerative, "_fit_tree")
    X, y = make_separated_blobs(600, 12)
    search = ThresholdSearchCV(SeededAgglomerative(), param_name="n_clusters").fit(X)
    assert (len(calls), search.best_estimator_.n_seeds_) == (2, 8 * 12)
    assert adjusted_rand_score(y, search.labels_) == 1


def test_seeded_tree_can_be_cut_above_cosine_distance_one():
    X = make_rows("sparse", 300, 12)
    tree = SeededAgglomerative(
        linkage="complete", metric="cosine", n_seeds=20, random_state=0
    )
    search = ThresholdSearchCV(tree, refit=False).fit(X)
    assert search.cv_results_["threshold"].max() > 1


def test_consensus_reports_each_criterion():
    X = load_iris(as_frame=True).data
    search = ThresholdSearchCV().fit(X)
    results = pd.DataFrame(search.cv_results_)
    assert list(results)[:4] == [
        "threshold",
        "n_clusters",
        "n_nonsingleton_clusters",
        "mean_test_score",
    ]
    best = results.loc[search.best_index_]
    assert (best.rank_test_score, best.mean_test_score) == (1, search.best_score_)
    assert best.mean_test_c1 == pytest.approx(
        -c1_total_distance(X, search.labels_, metric="l2")
    )
    for name in ("c1", "c2", "c3", "c4", "silhouette"):
        scores = results[f"mean_test_{name}"]
        near = scores >= scores.max() - 0.05 * np.ptp(scores)
        assert_array_equal(search.near_optimal_[name], results.threshold[near])
        assert search.best_thresholds_[name] in list(
            results.threshold[scores == scores.max()]
        )
    assert list(search.best_estimator_.feature_names_in_) == list(X)
    assert_array_equal(search.predict(X), search.labels_)


def test_supervised_and_custom_scorers():
    X, y = make_separated_blobs()
    frame = pd.DataFrame(X, columns=list("abcd"))
    scoring = {
        "ari": "adjusted_rand_score",
        "count": lambda model, X, y: -len(set(model.predict(X[list("abcd")]))),
        "l1": get_scorer("silhouette", metric="l1"),
        "combined": "consensus",
    }
    search = ThresholdSearchCV(scoring=scoring, refit="ari")
    assert (
        adjusted_rand_score(y, search.fit_predict(frame, y))
        == search.score(frame, y)
        == 1
    )
    results = search.cv_results_
    best = search.best_index_
    assert_array_equal(results["mean_test_count"], -results["n_clusters"])
    assert results["mean_test_l1"][best] == pytest.approx(
        silhouette_score(X, y, metric="l1")
    )
    assert results["rank_test_combined"][best] == 1
    without_predict = ThresholdSearchCV(DBSCAN(), scoring="adjusted_rand_score")
    assert without_predict.fit(X, y).best_score_ == 1


def test_refit_accepts_callable_name_and_false():
    X, _ = make_separated_blobs()
    finest = ThresholdSearchCV(
        refit=lambda results: results["n_clusters"].argmax()
    ).fit(X)
    assert finest.n_clusters_ == finest.cv_results_["n_clusters"].max()
    by_c2 = ThresholdSearchCV(refit="c2").fit(X)
    assert by_c2.best_threshold_ == by_c2.best_thresholds_["c2"]
    search = ThresholdSearchCV().fit(X).set_params(refit=False).fit(X)
    assert search.cv_results_["n_clusters"][search.best_index_] == 3
    assert not any(
        hasattr(search, name) for name in ("labels_", "predict", "fit_predict")
    )


def test_groups_reach_the_splitter():
    search = ThresholdSearchCV(cv=GroupKFold(3)).fit(
        make_separated_blobs()[0], groups=np.arange(150) % 5
    )
    assert (search.n_splits_, search.n_clusters_) == (3, 3)


@pytest.mark.parametrize(("low", "high"), [(2, 4), (10, 20), (30, 34), (200, None)])
@pytest.mark.parametrize("max_samples", [80, 500])
def test_bounds_hold_for_the_fit_to_all_rows(low, high, max_samples):
    search = ThresholdSearchCV(
        min_clusters=low, max_clusters=high, max_samples=max_samples, random_state=0
    )
    search.fit(make_rows("random", 1500, 4))
    assert low <= search.n_clusters_ <= (high or 1500)
    assert len(search.labels_) == 1500
    assert (
        search.best_estimator_.threshold
        == search.cv_results_["threshold"][search.best_index_]
    )


def test_nearest_candidate_is_kept_if_none_is_eligible():
    search = ThresholdSearchCV(LEADER, [0.1, 3, 100], min_clusters=6)
    with pytest.warns(UserWarning, match="Keeping the nearest") as records:
        assert search.fit(make_column(0, 1, 10, 11)).n_clusters_ == 4
    assert records[0].filename == __file__


def test_failed_fits_get_error_score():
    X, _ = make_separated_blobs()
    search = ThresholdSearchCV(
        KMeans(), [2, 3, 999], param_name="n_clusters", error_score=7
    )
    with pytest.warns(FitFailedWarning, match="1 of 3"):
        assert search.fit(X).n_clusters_ == 3
    assert search.cv_results_["mean_test_c4"][2] == 7
    with pytest.raises(ValueError, match="n_samples=150"):
        search.set_params(error_score="raise").fit(X)
    with pytest.raises(ValueError, match=r"fits failed.*n_refinements"):
        ThresholdSearchCV(LeaderClustering(n_refinements=-1)).fit(X)


def test_workers_give_the_same_result():
    X = make_rows("random", 200, 3)
    serial, parallel = (ThresholdSearchCV(n_jobs=n_jobs).fit(X) for n_jobs in (None, 2))
    assert_array_equal(serial.labels_, parallel.labels_)
    assert_array_equal(
        serial.cv_results_["mean_test_c1"], parallel.cv_results_["mean_test_c1"]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": KMeans()}, "Set param_name"),
        ({"estimator": PCA()}, "must be a clusterer"),
        ({"estimator": HDBSCAN(), "param_name": "min_cluster_size"}, "as a list"),
        ({"param_name": "typo"}, "no parameter 'typo'"),
        ({"thresholds": 0}, "thresholds"),
        ({"thresholds": 0.5}, "thresholds"),
        ({"thresholds": []}, "thresholds"),
        ({"thresholds": [1, -1]}, "positive distance"),
        ({"metric": "typo"}, "metric"),
        ({"scoring": "c9"}, "scoring must be"),
        ({"scoring": silhouette_score}, "not a scorer"),
        ({"scoring": "rand_score"}, "pass them as y"),
        ({"scoring": ["c1", "c4"]}, "refit must name"),
        ({"scoring": ["c1", "c4"], "refit": "c2"}, "refit must be one of"),
        ({"min_clusters": 5, "max_clusters": 4}, "max_clusters"),
        ({"max_samples": 1}, "max_samples"),
        ({"error_score": "ignore"}, "error_score"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_invalid_parameter_raises(options, message):
    with pytest.raises(ValueError, match=message):
        ThresholdSearchCV(**options).fit(make_separated_blobs()[0])


def test_state_of_release_0_2_is_migrated():
    X = np.vstack([make_separated_blobs()[0], np.full(4, 999)])
    search = ThresholdSearchCV(min_cluster_size=5).fit(X)
    state = dict(search.__getstate__())
    state["_ids"] = state.pop("_label_table")
    state["_is_clear"] = True
    loaded = ThresholdSearchCV.__new__(ThresholdSearchCV)
    loaded.__setstate__(state)
    assert vars(loaded).keys() == vars(search).keys()
    assert loaded.predict(X)[-1] == -1
