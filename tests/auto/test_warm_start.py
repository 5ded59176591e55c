"""Refits with warm_start=True."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

from skcq import AutoClustering
from skcq._auto.novelty import find_novel_groups
from skcq._auto.prior import predict_prior
from skcq._auto.problem import Problem
from skcq._auto.separation import find_distant_parts
from skcq._auto.views import Geometry, View
from tests.auto.samples import (
    KINDS,
    assert_consistent,
    encode_words,
    get_fitted_model,
    get_group_id,
    make_groups,
    make_texts,
)


def list_changes(model):
    return [record[:3] for record in model.changes_.records if record[0] != "matched"]


def make_blobs(centers, seed):
    noise = np.random.default_rng(seed).normal(size=(100 * len(centers), 2))
    return np.repeat(centers, 100, axis=0) + noise


@pytest.mark.parametrize("kind", KINDS)
def test_ids_names_and_merges_persist(kind):
    model, _, y = get_fitted_model(kind)
    assert model.changes_ is None
    ids = [get_group_id(model, y, group) for group in range(4)]
    merged_id = min(ids[:2])
    model.merge_clusters(ids[:2])
    model.rename_clusters({merged_id: "Merged", ids[2]: "Kept", ids[3]: "Removed"})
    X, y = KINDS[kind][0]([0, 1, 2, 4], seed=1)
    model.set_params(warm_start=True).fit(X)
    actual = [get_group_id(model, y, group) for group in (0, 1, 2, 4)]
    assert actual == [merged_id, merged_id, ids[2], 4]
    assert model.cluster_names_ == {merged_id: "Merged", ids[2]: "Kept"}
    assert list_changes(model) == [("added", (), (4,)), ("removed", (ids[3],), ())]
    assert model.changes_.removed[0].size_before == len(y) // 4
    assert_consistent(model, X)


def test_refit_to_the_same_rows_keeps_all_edits():
    model, X, _ = get_fitted_model()
    expected = model.merge_clusters([0, 1]).split_cluster(2, X, 2).labels_
    assert_array_equal(model.set_params(warm_start=True).fit_predict(X), expected)
    assert list_changes(model) == []


def test_cold_fit_discards_the_edits():
    model, X, _ = get_fitted_model()
    expected = model.labels_
    model.merge_clusters([0, 1]).rename_clusters({0: "Merged"}).fit(X)
    assert_array_equal(model.labels_, expected)
    assert model.cluster_names_ == {}


def test_groups_that_move_split_and_merge():
    far = [[40, 0], [0, 40]]
    model = AutoClustering(warm_start=True).fit(make_blobs([[0, 0], *far], 0))
    model.fit(make_blobs([[0, 0], [42, 2], [0, 40]], 1))
    assert list_changes(model) == []
    model.fit(make_blobs([[-4, 0], [4, 0], *far], 2))
    assert list_changes(model) == [("split", (0,), (0, 3))]
    model.fit(make_blobs([[0, 0], *far], 3))
    assert list_changes(model) == [("merged", (0, 3), (model.labels_[0],))]


def test_segments_of_a_continuum_stay_in_place():
    model = AutoClustering(n_clusters=4, warm_start=True).fit(
        make_blobs([[0, 0]] * 4, 0)
    )
    X = make_blobs([[0, 0]] * 4, 1)
    predicted = model.predict(X)
    assert np.mean(model.fit_predict(X) == predicted) > 0.9
    assert model.set_params(n_clusters=6).fit(X).n_clusters_ == 6


@pytest.mark.parametrize(
    ("centers", "n_added"),
    [
        ([[0, 0], [3, 0], [6, 0], [9, 0], [3, 5]], 1),
        ([[0, 0], *[[3, 0]] * 5, [6, 0], [9, 0]], 0),
        ([[0, 0], [3, 0], [6, 0], [9, 2]], 0),
    ],
    ids=["new group", "growth", "drift"],
)
def test_overlapping_groups_are_added_only_in_empty_regions(centers, n_added):
    X = make_blobs([[0, 0], [3, 0], [6, 0], [9, 0]], 0)
    # The data is a continuum, so only the labels make each blob a cluster.
    known_labels = np.repeat(range(4), 100)
    model = AutoClustering(min_clusters=4, warm_start=True)
    model.fit(X, known_labels=known_labels)
    model.fit(make_blobs(centers, 1))
    assert [change[0] for change in list_changes(model)] == ["added"] * n_added


def test_denser_region_across_clusters_is_not_added():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (600, 2))
    model = AutoClustering(min_clusters=2, warm_start=True)
    model.fit(X, known_labels=X[:, 0] > 0)
    model.fit(np.vstack([rng.uniform(-1, 1, (600, 2)), rng.normal(0, 0.2, (300, 2))]))
    assert list_changes(model) == []


def test_adjacent_parts_of_a_new_group_are_one_cluster():
    rng = np.random.default_rng(0)
    previous = rng.uniform(0, 10, (300, 2))
    model = AutoClustering(n_clusters=2, warm_start=True).fit(previous)
    X = np.vstack([rng.uniform(0, 10, (300, 2)), rng.normal([30, 5], 1, (120, 2))])
    view = View(
        Geometry("prepared", None, "euclidean"), Problem(X, np.ones(420), "euclidean")
    )
    rows = view.nodes.first_rows
    labels = (X[rows, 0] > 20).astype(int) + (X[rows, 0] > 30)
    prior = predict_prior(model, X).select_rows(rows)
    groups = find_novel_groups(view, labels, prior, is_trusted=False)
    assert_array_equal(groups, np.where(rows < 300, -1, 0))


def make_orders(month):
    rng = np.random.default_rng(month)
    groups = rng.integers(2, size=900)
    days = 30 * month + 12 * groups + rng.normal(0, 3, 900).round()
    columns = {
        "spend": rng.lognormal(3 + groups, 0.2),
        "items": 6 * groups + rng.integers(3, size=900),
        "day": pd.Timestamp("2025-01-01") + pd.to_timedelta(days, "D"),
    }
    return pd.DataFrame(columns), groups


@pytest.mark.parametrize("month", [1, 12])
def test_dates_of_a_later_period_change_nothing(month):
    model = AutoClustering(max_clusters=2, warm_start=True)
    X, groups = make_orders(0)
    ids = [get_group_id(model.fit(X), groups, group) for group in range(2)]
    X, groups = make_orders(month)
    assert np.mean(model.fit(X).labels_ == np.take(ids, groups)) > 0.99
    assert list_changes(model) == []


def test_only_distant_parts_are_split_off():
    rng = np.random.default_rng(0)
    # Three disconnected lines side by side, and a fourth one far from them.
    X = np.column_stack(
        [np.repeat([0, 1, 2, 30], [150, 150, 150, 80]), rng.normal(size=530)]
    )
    problem = Problem(X, np.ones(len(X)), "euclidean")
    view = View(Geometry("prepared", None, "euclidean"), problem)
    parts = find_distant_parts(view, np.zeros(view.n_nodes, np.int64))
    assert_array_equal(parts[view.nodes.node_of_row] >= 0, X[:, 0] == 30)


def test_constraints_override_an_earlier_merge():
    model, _, y = get_fitted_model()
    model.merge_clusters([get_group_id(model, y, group) for group in (0, 1)])
    X, y = make_groups([0, 1, 2, 3], seed=1)
    known_labels = np.full(len(y), None)
    known_labels[[np.argmax(y == 0), np.argmax(y == 1)]] = ["zero", "one"]
    model.set_params(warm_start=True).fit(X, known_labels=known_labels)
    expected = {get_group_id(model, y, 0): "zero", get_group_id(model, y, 1): "one"}
    assert model.cluster_names_ == expected
    assert len(model.changes_.split) == 1


def test_each_text_is_encoded_once():
    encoded = []

    def encode(texts):
        encoded.extend(texts)
        return encode_words(texts)

    model = AutoClustering(encoder=encode, warm_start=True).fit(make_texts([0, 1])[0])
    encoded.clear()
    texts, _ = make_texts([0, 1], seed=1)
    model.fit(texts)
    assert sorted(encoded) == sorted(set(texts))


def test_incompatible_data_changes_nothing():
    model, X, _ = get_fitted_model("frame")
    before = pickle.dumps(model.set_params(warm_start=True))
    with pytest.raises(ValueError, match="Set warm_start=False"):
        model.fit(X.drop(columns="a"))
    assert pickle.dumps(model) == before


def test_precomputed_distances_raise():
    X, _ = make_groups([0, 1], size=15)
    model = AutoClustering(metric="precomputed", warm_start=True).fit(cdist(X, X))
    with pytest.raises(ValueError, match="distances to the previous rows"):
        model.fit(cdist(X, X))
