"""merge_clusters, split_cluster and rename_clusters."""

import pickle

import dask.array as da
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.exceptions import NotFittedError

from skcq import AutoClustering, ClusterMapDisplay, describe_clusters
from skcq._runtime import tuning
from tests.auto.samples import (
    KINDS,
    assert_consistent,
    encode_words,
    get_fitted_model,
    get_group_id,
    make_groups,
    make_texts,
    make_themes,
)


@pytest.mark.parametrize("kind", KINDS)
def test_merge_then_split_restores_the_groups(kind):
    model, X, y = get_fitted_model(kind)
    original = model.labels_
    saved = original.copy()
    assert model.rename_clusters({3: "Refunds", 0: "Other"}) is model
    assert model.merge_clusters([3, 1]) is model
    assert_array_equal(model.labels_, np.where(original == 3, 1, original))
    assert model.cluster_names_ == {0: "Other", 1: "Refunds"}
    assert_consistent(model, X)
    assert set(model.predict(KINDS[kind][0]([0, 1, 2, 3], seed=1)[0])) == {0, 1, 2}

    assert model.split_cluster(1, X) is model
    assert sorted(get_group_id(model, y, group) for group in range(4)) == [0, 1, 2, 4]
    assert model.cluster_names_ == {0: "Other", 1: "Refunds"}
    assert_consistent(model, X)
    assert_array_equal(original, saved)


def test_largest_part_keeps_the_id():
    model, X, _ = get_fitted_model()
    model.merge_clusters([0, 1]).merge_clusters([0, 2]).split_cluster(
        0, X, n_clusters=2
    )
    assert_array_equal(np.bincount(model.labels_), [120, 0, 0, 60, 60])


def test_probabilities_follow_a_merge_of_adjacent_clusters():
    X = np.random.default_rng(0).normal(size=(200, 2))
    model = AutoClustering(min_clusters=3).fit(X)
    before = model.probabilities_
    assert_consistent(model.merge_clusters([0, 1]), X)
    assert model.probabilities_.mean() > before.mean()


def test_summaries_and_maps_follow_edits():
    model, X, _ = get_fitted_model("frame")
    model.merge_clusters([0, 1]).rename_clusters({3: "Refunds", 2: "x"})
    summary = describe_clusters(X, model.rename_clusters({2: None}))
    assert dict(zip(summary.labels, summary.sizes, strict=True)) == {
        0: 120,
        2: 60,
        3: 60,
    }
    assert summary.names[list(summary.labels).index(3)] == "Refunds"
    assert "x" not in summary.names
    axes = ClusterMapDisplay.from_estimator(model, X).ax_
    assert any(
        "Refunds" in text.get_text()
        for text in axes.findobj(lambda a: hasattr(a, "get_text"))
    )


@pytest.mark.parametrize(
    ("method", "argument", "message"),
    [
        ("merge_clusters", [0, 9], "9 is not one of the cluster_ids_"),
        ("merge_clusters", [0, -1], "-1 is not one of"),
        ("merge_clusters", [0, True], "True is not one of"),
        ("merge_clusters", [1, 1], "at least two different ids"),
        ("merge_clusters", 1, "at least two different ids"),
        ("rename_clusters", {0: "a", 9: "b"}, "9 is not one of"),
        ("rename_clusters", {"0": "a"}, "'0' is not one of"),
        ("rename_clusters", {0: 1}, "must be a non-blank string"),
        ("rename_clusters", ["a"], "must be a dict"),
    ],
)
def test_invalid_edit_changes_nothing(method, argument, message):
    with pytest.raises(NotFittedError):
        getattr(AutoClustering(), method)(argument)
    model, _, _ = get_fitted_model()
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        getattr(model, method)(argument)
    assert pickle.dumps(model) == before


def test_invalid_split_changes_nothing():
    model, X, _ = get_fitted_model()
    before = pickle.dumps(model)
    changed = X.copy()
    changed[7, 2] += 1
    for arguments, message in [
        ((9, X), "9 is not one of"),
        ((0, X, 1), "n_clusters must be an integer of at least 2"),
        ((0, X, 61), "60 distinct rows, too few for 61 parts"),
        ((0, X[:-1]), "239 rows instead of 240"),
        ((0, None), "0 rows instead of 240"),
        ((0, X[::-1]), "same row order"),
        ((0, changed), "row 7 differs"),
        ((0, da.from_array(X)), "compute"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.split_cluster(*arguments)
    assert pickle.dumps(model) == before


def test_split_accepts_another_container():
    model, X, _ = get_fitted_model("frame")
    model.merge_clusters([0, 1]).split_cluster(0, pl.from_pandas(X).lazy())
    assert_array_equal(np.bincount(model.labels_), [60, 0, 60, 60, 60])


def test_split_tolerates_rounding_errors_of_the_encoder():
    rng = np.random.default_rng(0)

    def encode(texts):
        return encode_words(texts) * rng.normal(1, 1e-6, (len(texts), 48))

    texts, _ = make_texts([0, 1, 2])
    model = AutoClustering(encoder=encode).fit(texts)
    assert model.merge_clusters([0, 1]).split_cluster(0, texts).n_clusters_ == 3


def test_split_with_precomputed_distances_and_weights():
    X, y = make_groups([0, 1, 2])
    distances = cdist(X, X)
    weights = np.where(y == 1, 3, 1) * (np.arange(len(y)) % 10 > 0)
    model = AutoClustering(metric="precomputed", n_clusters=3)
    model.fit(distances, sample_weight=weights)
    model.merge_clusters([0, 1, 2]).split_cluster(0, distances, 3)
    assert get_group_id(model, y, 1) == 0
    assert {get_group_id(model, y, 0), get_group_id(model, y, 2)} == {3, 4}
    assert_consistent(model, distances, check_probabilities=False)


def test_edits_of_a_model_fitted_to_a_dask_array():
    X, _ = make_groups([0, 1, 2])
    model = AutoClustering().fit(da.from_array(X, (50, 10))).merge_clusters([0, 2])
    assert_array_equal(np.bincount(model.labels_.compute()), [120, 60])
    model = pickle.loads(pickle.dumps(model))
    with pytest.raises(ValueError, match="its rows differ"):
        model.split_cluster(0, X + 1)
    assert_consistent(model.split_cluster(0, X), X)


@pytest.mark.parametrize("seed", range(4))
def test_random_edits_refits_and_pickling_stay_consistent(seed, monkeypatch):
    is_sampled = seed % 2 == 1
    if is_sampled:
        monkeypatch.setattr(tuning, "MAX_REFERENCE_VALUES", 0)
        monkeypatch.setattr(tuning, "MIN_REFERENCE_LIMIT", 150)
    rng = np.random.default_rng(seed)
    X, _ = make_themes(250, seed)
    model = AutoClustering(warm_start=True).fit(X)
    retired_ids = set()
    for step, action in enumerate(rng.permutation(np.arange(10) % 5)):
        ids = model.cluster_ids_
        labels = model.labels_
        names = dict(model.cluster_names_)
        chosen = rng.permutation(ids)[:2]
        if action == 0 and len(ids) > 1:
            model.merge_clusters(chosen)
        elif action == 1 and np.sum(labels == chosen[0]) > 5:
            model.split_cluster(chosen[0], X, rng.choice([None, 2, 3]))
        elif action == 2:
            names[chosen[0]] = f"name {step}"
            model.rename_clusters({chosen[0]: f"name {step}"})
        elif action == 3:
            model = pickle.loads(pickle.dumps(model))
        elif action == 4:
            X, y = make_themes(300, rng.integers(1000))
            X = X[y != rng.integers(12)]
            records = model.fit(X).changes_.records
            assert {key for record in records for key in record.before} == {*ids}
            assert {key for r in records for key in r.after} == {*model.cluster_ids_}
        if action < 4:
            is_untouched = ~np.isin(labels, chosen)
            assert_array_equal(model.labels_[is_untouched], labels[is_untouched])
        assert_consistent(model, X, check_probabilities=not is_sampled)
        assert not retired_ids & {*model.cluster_ids_}
        retired_ids |= {*ids} - {*model.cluster_ids_}
        for cluster_id in names.keys() - retired_ids:
            assert model.cluster_names_[cluster_id] == names[cluster_id]
