"""skcq with scikit-learn's meta-estimators, global configuration and workers."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
import sklearn.metrics
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context, get_config
from sklearn.cluster import DBSCAN, KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcq import (
    CriteriaDisplay,
    LeaderClustering,
    NoSplit,
    SeededAgglomerative,
    ThresholdSearchCV,
)
from skcq.metrics import dunn_score, get_scorer
from tests.samples import make_rows, make_separated_blobs

X, y = make_separated_blobs()


@pytest.mark.parametrize(
    ("options", "metric", "params"),
    [
        ({"metric": "minkowski", "p": 3}, "minkowski", {"p": 3}),
        ({"metric": "minkowski", "p": 1}, "manhattan", {}),
        (
            {"metric": "seuclidean", "metric_params": {"V": np.arange(1.0, 5)}},
            "seuclidean",
            {"V": np.arange(1.0, 5)},
        ),
    ],
)
def test_metric_params_are_passed_to_scorers(options, metric, params):
    model = DBSCAN(9, **options).fit(X)
    distances = sklearn.metrics.pairwise_distances(X, metric=metric, **params)
    expected = sklearn.metrics.silhouette_score(distances, y, metric="precomputed")
    assert get_scorer("silhouette")(model, X) == pytest.approx(expected)
    assert get_scorer("dunn")(model, X) == pytest.approx(
        dunn_score(distances, y, metric="precomputed")
    )
    search = ThresholdSearchCV(model, scoring="silhouette").fit(X)
    assert_allclose([search.best_score_, search.score(X)], expected)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_fitted_centers_are_read_only(container):
    models = (
        LeaderClustering(0.1).fit(container(X)),
        SeededAgglomerative().fit(container(X)),
    )
    for leader, tree in (models, pickle.loads(pickle.dumps(models))):
        for array in (
            leader.cluster_centers_,
            leader.cluster_sizes_,
            tree.seed_centers_,
        ):
            with pytest.raises(ValueError, match="read-only"):
                array *= 2


def test_frozen_steps_are_not_refitted():
    pipeline = make_pipeline(
        StandardScaler(), LeaderClustering(metric="l2", n_refinements=1)
    )
    pipeline.fit(X[:20] * 2)
    partly_frozen = make_pipeline(FrozenEstimator(pipeline[0]), pipeline[1])
    before = pickle.dumps(pipeline)
    for estimator in (FrozenEstimator(pipeline), partly_frozen):
        search = ThresholdSearchCV(estimator, cv=2).fit(X)
        assert_array_equal(search.best_estimator_[0].mean_, pipeline[0].mean_)
        assert_array_equal(search.predict(X), search.labels_)
        assert pickle.dumps(pipeline) == before


def test_frozen_seeders_and_seeders_in_pipelines():
    kmeans = KMeans(7, random_state=0).fit(X[:50])
    model = SeededAgglomerative(seeder=FrozenEstimator(kmeans), n_seeds=50).fit(X)
    assert sklearn.metrics.rand_score(model.seed_labels_, kmeans.predict(X)) == 1
    model.set_params(seeder=make_pipeline(StandardScaler(), KMeans()))
    assert model.fit(X).n_seeds_ == 50
    assert_array_equal(model.seed_labels_.copy(), model.fit(X).seed_labels_)


def test_external_clusterer_gets_unconverted_input():
    X_sparse = sparse.csr_matrix(X, dtype=np.float32)
    search = ThresholdSearchCV(
        KMeans(random_state=0), [2, 3, 6], param_name="n_clusters"
    )
    assert_array_equal(search.fit(X_sparse).predict(X_sparse), search.labels_)


def test_search_accepts_non_numeric_candidates():
    values = ["single", "average", "ward"]
    search = ThresholdSearchCV(SeededAgglomerative(3), values, param_name="linkage")
    assert search.fit(X).best_params_ == {"linkage": "single"}
    display = CriteriaDisplay.from_estimator(search, x="threshold")
    assert [tick.get_text() for tick in display.ax_.get_xticklabels()] == values


def test_threaded_search_does_not_modify_warning_filters():
    before = list(warnings.filters)
    with joblib.parallel_config(backend="threading"):
        ThresholdSearchCV(DBSCAN(), n_jobs=2).fit(X)
    with ThreadPoolExecutor(2) as pool:
        list(
            pool.map(
                lambda _: ThresholdSearchCV(SeededAgglomerative()).fit(X), range(6)
            )
        )
    assert ("ignore", None, Warning, None, 0) not in set(warnings.filters) - set(before)


@pytest.mark.parametrize(
    "model",
    [LeaderClustering(0.5, metric="l2"), SeededAgglomerative(3), ThresholdSearchCV()],
)
def test_scores_under_metadata_routing(model):
    weights = 1 + np.arange(len(X)) % 3
    pipeline = make_pipeline(StandardScaler(), model).fit(X)
    unweighted = pipeline.score(X)
    repeated = pipeline.score(X.repeat(weights, axis=0))
    assert pipeline.score(X, sample_weight=weights) == pytest.approx(repeated)
    with config_context(enable_metadata_routing=True):
        assert pipeline.score(X) == unweighted
        grid = GridSearchCV(pipeline, {}, cv=NoSplit(), error_score="raise")
        assert grid.fit(X).best_score_ == unweighted


def test_halving_search_accepts_no_split():
    search = HalvingGridSearchCV(
        KMeans(n_init=3, random_state=0),
        {"n_clusters": [2, 3, 4]},
        scoring="silhouette",
        cv=NoSplit(),
        min_resources=50,
        random_state=0,
    )
    assert search.fit(X).best_params_ == {"n_clusters": 3}


class ConfiguredKMeans(KMeans):
    def fit(self, X, y=None, sample_weight=None):
        assert get_config()["working_memory"] == 7
        return super().fit(X)


def test_workers_get_the_scikit_learn_configuration():
    options = {"param_name": "n_clusters", "n_jobs": 2, "error_score": "raise"}
    with config_context(working_memory=7):
        search = ThresholdSearchCV(ConfiguredKMeans(), [2, 3, 4], **options).fit(X)
    assert search.n_clusters_ == 3


def test_workers_apply_the_warning_filters():
    search = ThresholdSearchCV(
        KMeans(), [2, 6], param_name="n_clusters", error_score="raise", n_jobs=2
    )
    with warnings.catch_warnings(action="error", category=ConvergenceWarning):
        search.set_params(refit=False)
        with pytest.raises(ConvergenceWarning):
            search.fit(X[:4].repeat(5, axis=0))


def test_search_without_refit_sets_n_features_in():
    pipeline = make_pipeline(StandardScaler(), LeaderClustering())
    search = ThresholdSearchCV(pipeline, refit=False).fit(make_rows("random", 50, 6))
    assert search.n_features_in_ == 6
