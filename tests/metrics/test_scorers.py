import pickle

import numpy as np
import polars as pl
import pytest
import sklearn.metrics
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.decomposition import PCA
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from skcq import LeaderClustering, NoSplit, ThresholdSearchCV
from skcq._criteria.formulas import CRITERIA
from skcq.metrics import get_scorer, make_cluster_scorer, silhouette_score
from tests.samples import TEXTS, make_column, make_separated_blobs


class FixedLabels(BaseEstimator):
    def __init__(self, labels):
        self.labels = labels

    def fit(self, X, y=None):
        return self

    def predict(self, X):
        return np.array(self.labels)


@pytest.mark.parametrize("name", CRITERIA)
def test_greater_is_better(name):
    scorer = sklearn.metrics.get_scorer(name)
    X = make_column(0, 1, 10, 11)
    good = scorer(FixedLabels([0, 0, 1, 1]), X)
    bad = scorer(FixedLabels([0, 1, 0, 1]), X)
    assert (good > bad) == (name != "c2")
    assert pickle.loads(pickle.dumps(scorer))(FixedLabels([0, 0, 1, 1]), X) == good
    for trivial in ([0, 0, 0, 0], [0, 1, 2, 3], [0, 0, 0, -1], [-1] * 4):
        assert np.isnan(scorer(FixedLabels(trivial), X))


def test_pipeline_is_scored_on_clusterer_input():
    X = [[0, 0], [0, 1000], [1, 0], [1, 1000]]
    inner = Pipeline([("skip", "passthrough"), ("labels", FixedLabels([0, 0, 1, 1]))])
    pipeline = Pipeline(
        [("raw", None), ("scale", StandardScaler()), ("rest", inner)]
    ).fit(X)
    for model in (pipeline, FrozenEstimator(pipeline)):
        assert get_scorer("silhouette")(model, X) == pytest.approx(0.1716, abs=1e-4)
    raw = get_scorer("silhouette", after_step="raw")(pipeline, X)
    assert raw == pytest.approx(-0.4995, abs=1e-4)
    with pytest.raises(ValueError, match="not among the steps"):
        get_scorer("c1", after_step="typo")(pipeline, X)


def test_metric_defaults_to_clusterer_metric():
    X, _ = make_separated_blobs()
    model = make_pipeline(PCA(), ThresholdSearchCV(metric="cosine")).fit(X)
    rows = model[0].transform(X)
    labels = model.predict(X)
    for given, used in [({}, "cosine"), ({"metric": "l1"}, "manhattan")]:
        expected = silhouette_score(rows, labels, metric=used)
        assert get_scorer("silhouette", **given)(model, X) == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_grid_search_by_name_on_raw_text(n_jobs):
    pipeline = make_pipeline(TfidfVectorizer(), LeaderClustering())
    grid = {"leaderclustering__threshold": [1.5, 0.9]}
    search = GridSearchCV(
        pipeline, grid, scoring=list(CRITERIA), refit="c4", cv=NoSplit(), n_jobs=n_jobs
    ).fit([*TEXTS, ""])
    assert search.best_estimator_[-1].n_clusters_ == 3
    assert np.isnan(search.cv_results_["mean_test_c4"][0])  # Noise is not a cluster.


@pytest.mark.parametrize(
    "clusterer", [KMeans(3), AgglomerativeClustering(3), DBSCAN(9)]
)
def test_scikit_learn_clusterers_on_held_out_rows(clusterer):
    X, y = make_separated_blobs()
    expected = [
        silhouette_score(X[half], y[half]) for half in np.split(np.arange(150), 2)
    ]
    assert_allclose(cross_val_score(clusterer, X, scoring="silhouette", cv=2), expected)


def test_scorer_objects_in_nested_workers():
    search = GridSearchCV(
        KMeans(), {"n_clusters": [2, 3]}, scoring=get_scorer("dunn"), cv=NoSplit()
    )
    results = cross_validate(
        search, make_separated_blobs()[0], cv=2, n_jobs=2, error_score="raise"
    )
    assert results["test_score"].min() > 1


@pytest.mark.filterwarnings("ignore:.*sample_weight")
def test_multimetric_scoring_with_sample_weight():
    scoring = {"fine": get_scorer("c1"), "coarse": get_scorer("dunn")}
    search = GridSearchCV(
        KMeans(), {"n_clusters": [3, 9]}, scoring=scoring, refit="coarse"
    )
    assert (
        search.fit(make_separated_blobs()[0], sample_weight=np.ones(150)).best_index_
        == 0
    )


def test_make_cluster_scorer_wraps_any_function():
    def compute_max_size(X, labels, *, power):
        return np.bincount(labels).max() ** power

    scorer = make_cluster_scorer(compute_max_size, greater_is_better=False, power=2)
    assert scorer(FixedLabels([0, 0, 0, 1]), make_column(1, 2, 3, 4)) == -9
    with pytest.raises(TypeError, match="metrik"):
        get_scorer("c1", metrik="cosine")
    with pytest.raises(ValueError, match="'c1', 'c2'"):
        get_scorer("c5")


def test_lazy_frame_is_collected_once():
    X, _ = make_separated_blobs()
    frame = pl.DataFrame(X)
    executions = []

    def shuffle_rows(batch):
        executions.append(len(batch))
        return batch.sample(fraction=1, shuffle=True, seed=len(executions))

    model = LeaderClustering(8, metric="euclidean").fit(frame)
    score = get_scorer("silhouette")(model, frame.lazy().map_batches(shuffle_rows))
    assert executions == [len(X)]
    assert score == pytest.approx(get_scorer("silhouette")(model, frame))


def cross_validate_once(scorer, **params):
    model = FixedLabels([0, 0, 1, 1])
    X = make_column(0, 1, 10, 14)
    results = cross_validate(model, X, scoring=scorer, cv=NoSplit(), params=params)
    return results["test_score"][0]


WEIGHTS = np.array([1, 3, 1, 2])


@config_context(enable_metadata_routing=True)
def test_sample_weight_is_routed_as_requested():
    scorer = get_scorer("c1")
    model = FixedLabels([0, 0, 1, 1])
    expected = scorer(model, make_column(0, 1, 10, 14), sample_weight=WEIGHTS)
    assert expected != cross_validate_once(scorer)
    assert cross_validate_once(scorer, sample_weight=WEIGHTS) == expected
    scorer.set_score_request(sample_weight="counts")
    restored = pickle.loads(pickle.dumps(scorer))
    assert cross_validate_once(restored, counts=WEIGHTS) == expected


@config_context(enable_metadata_routing=True)
def test_sample_weight_can_be_declined():
    scorers = {
        "weighted": get_scorer("c1"),
        "score": get_scorer("c1").set_score_request(sample_weight=False),
    }
    expected = cross_validate_once(get_scorer("c1"))
    assert cross_validate_once(scorers, sample_weight=WEIGHTS) == expected


@config_context(enable_metadata_routing=True, enable_metadata_auto_requests=False)
def test_unrequested_sample_weight_raises_without_auto_requests():
    with pytest.raises(UnsetMetadataPassedError):
        cross_validate_once(get_scorer("c1"), sample_weight=WEIGHTS)


def test_invalid_score_request_raises():
    scorer = make_cluster_scorer(sklearn.metrics.calinski_harabasz_score)
    with pytest.raises(RuntimeError, match="enable_metadata_routing"):
        scorer.set_score_request(sample_weight=False)
    with (
        config_context(enable_metadata_routing=True),
        pytest.raises(ValueError, match="no parameter sample_weight"),
    ):
        scorer.set_score_request(sample_weight=True)
