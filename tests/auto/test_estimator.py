"""The fitted attributes and the prediction methods of AutoClustering."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.callback import AutoPropagatedCallbackMixin, FitCallback
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from skcq import AutoClustering, NoSplit
from skcq._arrays.labels import renumber_labels
from skcq._auto import estimator
from tests.auto.samples import are_nested, get_fitted_model, make_themes
from tests.samples import TEXTS, make_separated_blobs, make_unit_groups


@cache
def fit_themes():
    return AutoClustering().fit(make_themes(600, 1)[0])


def test_levels_hold_themes_and_subtopics():
    X, y = make_themes(600, 1)
    model = fit_themes()
    assert model.labels_ is model.levels_[model.level_]
    assert len(model.levels_) <= 4
    assert are_nested(model.levels_)
    for expected in (y, y // 4):
        assert max(adjusted_rand_score(expected, each) for each in model.levels_) > 0.97
    for level, labels in enumerate(model.levels_):
        assert_array_equal(labels, renumber_labels(labels))
        assert_array_equal(model.predict(X, level), labels)


def test_new_rows_get_nested_labels_and_probabilities():
    X, y = make_themes(400, 2)
    model = fit_themes()
    X[200:] = (X[:200] + X[200:]) / 2
    levels = [model.predict(X, level) for level in range(len(model.levels_))]
    assert are_nested(levels)
    assert max(adjusted_rand_score(y[:200], each[:200]) for each in levels) > 0.95
    assert_array_equal(model.predict(X, -1), levels[-1])
    probabilities = model.predict_proba(X)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(probabilities.argmax(axis=1), model.predict(X))
    assert (
        probabilities[:200].max(axis=1).mean() > probabilities[200:].max(axis=1).mean()
    )
    assert_array_equal(model.transform(X), probabilities)
    with pytest.raises(ValueError, match="level must be"):
        model.predict(X, 4)


def test_probabilities_are_the_vote_fractions_of_the_own_cluster():
    X = np.random.default_rng(0).normal(size=(300, 2))
    model = AutoClustering(min_clusters=3).fit(X)
    probabilities = model.predict_proba(X)
    assert_allclose(model.probabilities_, probabilities[np.arange(300), model.labels_])
    assert model.probabilities_.min() < 0.7


def test_distant_rows_score_low_and_can_be_rejected():
    X, y = make_unit_groups([200] * 4 + [1] * 30, 32, 0.1)
    inliers, outliers = X[y < 4], X[y >= 4]
    model = AutoClustering().fit(inliers[:500])
    assert model.score_samples(outliers).max() < np.median(model.score_samples(inliers))
    assert model.predict(outliers).min() >= 0
    model.set_params(reject_distant=True)
    assert model.predict(outliers).max() == -1
    assert np.mean(model.predict(inliers[500:]) < 0) < 0.1
    assert_array_equal(model.predict(inliers[:500]), model.labels_)


def test_texts():
    model = AutoClustering().fit([*TEXTS, ""])
    assert model.metric_ == "cosine"
    assert_array_equal(model.labels_, [*np.arange(3).repeat(10), -1])
    assert_array_equal(model.predict(["Storm and rain", "unknown"]), [2, -1])
    assert_array_equal(model.predict_proba(["unknown"]), [[0, 0, 0]])


def make_customers():
    X, y = make_separated_blobs(240)
    frame = pd.DataFrame(X * [1, 1e3, 1e-3, 50], columns=list("abcd"))
    return frame.assign(plan=np.array(["x", "y", "z"])[y], id=np.arange(240)), y


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas])
def test_raw_frame(container):
    frame, y = make_customers()
    frame.loc[::50, "b"] = np.nan
    model = AutoClustering().fit(container(frame))
    assert_array_equal(model.labels_, renumber_labels(y))
    assert_array_equal(model.predict(container(frame)), model.labels_)
    assert list(model.feature_names_in_) == list(frame)


def test_empty_rows_are_in_no_cluster():
    frame, y = make_customers()
    padded = frame.reindex(range(270))
    model = AutoClustering().fit(padded)
    assert_array_equal(model.labels_, [*renumber_labels(y), *[-1] * 30])
    assert_array_equal(model.predict(padded), model.labels_)


def test_in_pipelines_and_grid_searches():
    frame, y = make_customers()
    with config_context(transform_output="pandas"):
        pipeline = make_pipeline(AutoClustering(), LogisticRegression()).fit(frame, y)
        assert pipeline.score(frame, y) == 1
    assert list(pipeline[-1].feature_names_in_) == [
        f"autoclustering{i}" for i in range(3)
    ]
    grid = GridSearchCV(AutoClustering(), {"max_clusters": [2, 5]}, cv=NoSplit())
    assert grid.fit(frame).best_params_ == {"max_clusters": 5}


def test_clone_of_best_estimator_reproduces_its_labels():
    X, _ = make_themes(600, 1)
    best_estimator = fit_themes().best_estimator_
    assert_array_equal(clone(best_estimator).fit_predict(X), best_estimator.labels_)


def test_interrupted_fit_is_rolled_back(monkeypatch):
    model = AutoClustering().fit(make_customers()[0])
    before = pickle.dumps(model)

    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(estimator, "number_clusters", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(make_separated_blobs()[0])
    assert pickle.dumps(model) == before


def test_model_does_not_alias_the_training_rows():
    X, _ = make_separated_blobs()
    model = AutoClustering().fit(X)
    saved = X.copy()
    X[:] = 0
    assert_array_equal(model.predict(saved), model.labels_)


def test_progress(capsys):
    AutoClustering(verbose=1).fit(make_separated_blobs()[0])
    assert "generate candidates: 100%" in capsys.readouterr().err


class TaskRecorder(AutoPropagatedCallbackMixin, FitCallback):
    def __init__(self):
        self.max_propagation_depth = None
        self.open_tasks = []
        self.paths = []

    def on_fit_task_begin(self, estimator, context):
        self.open_tasks.append(context.estimator_name)
        self.paths.append(tuple(self.open_tasks))

    def on_fit_task_end(self, estimator, context):
        assert self.open_tasks.pop() == context.estimator_name


def test_tasks_of_the_preprocessor_are_nested():
    recorder = TaskRecorder()
    AutoClustering().set_callbacks(recorder).fit(make_customers()[0])
    assert (
        "AutoClustering",
        "ClusterPreprocessor",
        "ClusterPreprocessor",
    ) in recorder.paths
    assert not recorder.open_tasks


@pytest.mark.parametrize("kind", ["frame", "texts"])
def test_skops_round_trip(kind):
    skops_io = pytest.importorskip("skops.io")
    model, X, _ = get_fitted_model(kind)
    model.set_params(warm_start=True).fit(X).merge_clusters([0, 1])
    payload = skops_io.dumps(model.rename_clusters({2: "Refunds"}))
    loaded = skops_io.loads(payload, trusted=skops_io.get_untrusted_types(data=payload))
    assert_array_equal(loaded.predict(X), model.labels_)
    assert loaded.cluster_names_ == {2: "Refunds"}
    assert loaded.changes_.records == model.changes_.records


@pytest.mark.parametrize(
    "params",
    [
        {"metric": "no"},
        {"preprocess": "yes"},
        {"min_cluster_size": "small"},
        {"min_clusters": 0},
        {"max_clusters": 0},
        {"reject_distant": 1},
        {"warm_start": "yes"},
    ],
)
def test_invalid_parameters(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        AutoClustering(**params).fit(make_separated_blobs()[0])


@pytest.mark.parametrize("seed", range(3))
def test_correlated_category_does_not_split_the_groups(seed):
    rng = np.random.default_rng(seed)
    X, y = make_separated_blobs(900, 4, 4, seed)
    frame = pd.DataFrame(X * [1, 1e3, 1e-3, 50], columns=list("abcd"))
    for name, count in ("plan", 4), ("paper", 2):
        levels = np.where(rng.random(900) < 0.8, y, rng.integers(4, size=900)) % count
        frame[name] = np.array(list("pqrs"))[levels]
    model = AutoClustering().fit(frame)
    assert model.n_clusters_ == 4
    assert adjusted_rand_score(y, model.labels_) > 0.8


def test_two_unequal_groups_with_a_binary_feature_are_not_split():
    rng = np.random.default_rng(0)
    y = rng.random(800) < 0.3
    X = (rng.normal(size=(800, 3)) + 7 * np.outer(y, [1, 1, 0])) * [1, 100, 1e4]
    frame = pd.DataFrame(X, columns=list("abc")).assign(member=y)
    assert adjusted_rand_score(y, AutoClustering().fit_predict(frame)) == 1
