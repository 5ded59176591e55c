"""`known_labels`, `must_link` and `cannot_link`."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcq import AutoClustering
from skcq._auto import search
from skcq._auto.constraints import check_constraints
from skcq._auto.problem import Problem
from skcq._auto.selection import select_partition
from skcq._auto.steering import propagation
from skcq._runtime.tasks import FitTask


def make_groups():
    """Return four groups in two pairs; rows 40 * i to 40 * i + 39 are group i."""
    centers = [[0, 0], [12, 0], [60, 50], [60, 62]]
    return make_blobs(160, centers=centers, shuffle=False, random_state=0)


def build_known_labels(n_rows, labels):
    return [labels.get(row) for row in range(n_rows)]


@pytest.mark.parametrize(
    "known_labels",
    [
        ["a", None, "b", float("nan"), "a"],
        ["a", -1, "b", -1, "a"],
        np.array(["a", -1, "b", np.nan, "a"]),
        np.array([7, -1, 3, -1, 7]),
        np.array([[7.0], [np.nan], [3.0], [-1.0], [7.0]]),
        pd.Series([7, pd.NA, 3, pd.NA, 7], dtype="Int64", index=[4, 3, 2, 1, 0]),
        pd.Categorical(["a", None, "b", None, "a"]),
        pl.Series(["a", None, "b", None, "a"]),
        pl.Series([7, None, 3, None, 7]),
        pa.array(["a", None, "b", None, "a"]),
    ],
)
def test_containers_of_known_labels(known_labels):
    constraints = check_constraints(5, known_labels, None, None)
    assert constraints.classes.tolist() == [0, -1, 1, -1, 0]
    assert constraints.names in (["a", "b"], [7, 3])


def test_empty_constraints_are_none():
    assert check_constraints(2, [None, -1], [], np.empty((0, 2))) is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"known_labels": [0, 1]}, "one entry for each of the 6 rows"),
        ({"must_link": [0, 1]}, "must_link must hold pairs"),
        ({"must_link": [(0, 6)]}, r"from 0 to 5; got the pair \(0, 6\)"),
        ({"cannot_link": [(-1, 2)]}, r"cannot_link .* \(-1, 2\)"),
        ({"cannot_link": [(0.5, 2)]}, r"\(0.5, 2\)"),
        ({"cannot_link": [(2, 2)]}, "rows 2 and 2, but they are the same row"),
        ({"cannot_link": [(0, 5)]}, "rows 0 and 5, but these rows are equal"),
        (
            {"known_labels": list("a") + [None] * 4 + list("b")},
            "'a' for row 0 and 'b' for row 5, but these rows are equal",
        ),
        (
            {"must_link": [(1, 2), (2, 3)], "cannot_link": [(1, 3)]},
            "through rows 1, 2, 3",
        ),
        (
            {"known_labels": [-1, 1, 2, -1, -1, -1], "must_link": {(1, 2)}},
            "1 for row 1 and 2 for row 2",
        ),
        (
            {"known_labels": [-1, 1, 1, -1, -1, -1], "cannot_link": [(1, 2)]},
            "separates rows 1 and 2",
        ),
        ({"known_labels": [-1, 1, 2, 3, -1, -1]}, "max_clusters=2: known_labels has 3"),
        ({"cannot_link": [(1, 2), (2, 3), (1, 3)]}, "max_clusters=2, cannot_link"),
    ],
)
def test_invalid_constraints_raise(arguments, message):
    X = np.array([[0.0, 0], [1, 2], [2, 1], [3, 5], [5, 3], [0, 0]])
    with pytest.raises(ValueError, match=message):
        AutoClustering(max_clusters=2).fit(X, **arguments)


@pytest.mark.parametrize("is_large", [False, True])
def test_known_labels_join_groups_and_others_are_discovered(is_large, monkeypatch):
    if is_large:
        monkeypatch.setattr(search, "SAMPLE_SIZE", 80)
        monkeypatch.setattr(propagation, "_MAX_CLASSIFIED_NODES", 50)
    X, y = make_groups()
    known_labels = build_known_labels(160, {0: "a", 1: "a", 80: "a", 40: "b"})
    model = AutoClustering().fit(X, known_labels=known_labels)
    assert_array_equal(model.labels_, np.array([0, 1, 0, 2])[y])
    assert_array_equal(model.predict(X), model.labels_)


def test_clusters_are_named_by_their_known_labels():
    X, _ = make_groups()
    known_labels = build_known_labels(160, {159: "d", 40: "b"})
    constraints = check_constraints(160, known_labels, None, None)
    problem = Problem(X, np.ones(160), "euclidean", constraints=constraints)
    selection = select_partition(problem, FitTask())
    assert selection.names == {1: "b", 3: "d"}
    assert selection.structure == "clear"


@pytest.mark.parametrize("argument", ["known_labels", "cannot_link"])
def test_separated_rows_divide_a_continuum(argument, monkeypatch):
    # Under another verdict, any boundary that separates the two rows is valid.
    monkeypatch.setattr("skcq._auto.selection.judge_structure", lambda *_: "none")
    X = np.random.default_rng(0).uniform(size=(200, 2))
    left, right = (np.linalg.norm(X - [x, 0.5], axis=1).argmin() for x in (0.2, 0.8))
    values = {
        "known_labels": build_known_labels(200, {left: 0, right: 1}),
        "cannot_link": [(left, right)],
    }
    model = AutoClustering().fit(X, **{argument: values[argument]})
    assert model.structure_ != "clear"
    for row in left, right:
        neighbors = np.linalg.norm(X - X[row], axis=1).argsort()[:8]
        assert (model.labels_[neighbors] == model.labels_[row]).all()
    assert model.labels_[left] != model.labels_[right]


def test_must_link_merges_distant_groups():
    X, y = make_groups()
    labels = AutoClustering().fit_predict(X, must_link=[(0, 159)])
    assert_array_equal(labels, np.array([0, 1, 2, 0])[y])


def test_cannot_link_splits_only_its_group():
    X, y = make_groups()
    pair = X[:40, 1].argmin(), X[:40, 1].argmax()
    model = AutoClustering().fit(X, cannot_link=[pair])
    assert model.n_clusters_ == 5
    assert adjusted_rand_score(y[40:], model.labels_[40:]) == 1
    assert model.structure_ == "weak"


def test_a_labeled_outlier_is_in_a_cluster():
    X = np.vstack([make_groups()[0], [[-90, 90]]])
    known_labels = build_known_labels(161, {0: "a", 160: "b"})
    labels = AutoClustering().fit_predict(X, known_labels=known_labels)
    assert labels.min() == 0
    assert np.count_nonzero(labels == labels[160]) == 1


def test_constraints_on_rows_without_content_warn():
    texts = [f"topic{i % 3} theme{i % 3} word{i % 12}" for i in range(36)] + [""]
    known_labels = build_known_labels(37, {0: "a", 1: "a", 36: "b"})
    with pytest.warns(UserWarning, match=r"rows \[36\]"):
        labels = AutoClustering().fit_predict(texts, known_labels=known_labels)
    assert labels[0] == labels[1] > labels[36] == -1


def test_constraints_on_a_raw_frame_rule_out_views_that_equate_their_rows():
    X, y = make_groups()
    frame = pd.DataFrame(
        {"x": X[:, 0], "y": X[:, 1], "kind": np.array(list("pqrs"))[y]}
    )
    frame.loc[1] = [*X[0], "q"]
    labels = AutoClustering().fit_predict(frame, cannot_link=[(0, 1)])
    assert labels[0] != labels[1]


def test_pipeline_and_metadata_routing():
    X, _ = make_groups()
    pipeline = make_pipeline(StandardScaler(), AutoClustering())
    expected = pipeline.fit_predict(X, autoclustering__must_link=[(0, 159)])
    assert expected[0] == expected[159]
    with config_context(enable_metadata_routing=True):
        pipeline[-1].set_fit_request(must_link=True)
        assert_array_equal(pipeline.fit_predict(X, must_link=[(0, 159)]), expected)


def select_labels(X, previous_labels):
    problem = Problem(X, np.ones(len(X)), "euclidean", previous_labels=previous_labels)
    selection = select_partition(problem, FitTask())
    return selection.levels[selection.level][selection.view.nodes.node_of_row]


def test_previous_labels_select_the_level_of_detail():
    centers = [[0, 0], [6, 0], [30, 20], [30, 26]]
    X, y = make_blobs(160, centers=centers, shuffle=False, random_state=0)
    for expected in y, y // 2:
        assert adjusted_rand_score(expected, select_labels(X, expected)) > 0.9


def test_previous_labels_permit_a_new_cluster():
    X, y = make_groups()
    assert_array_equal(select_labels(X, np.minimum(y, 2)), y)


@pytest.mark.parametrize("seed", range(24))
def test_random_satisfiable_constraints_and_bounds_hold(seed):
    rng = np.random.default_rng(seed)
    n_rows = 90
    X, y = make_blobs(n_rows, 4, centers=4, cluster_std=1 + seed % 4, random_state=seed)
    # Everything is drawn from one partition that partly contradicts the data.
    n_clusters = rng.integers(2, 6)
    truth = (
        np.where(rng.random(n_rows) < 0.2, rng.integers(60, size=n_rows), y)
        % n_clusters
    )
    sizes = np.unique(truth, return_counts=True)[1]
    pairs = rng.integers(n_rows, size=(rng.choice([4, 60]), 2))
    is_same = truth[pairs[:, 0]] == truth[pairs[:, 1]]
    known = np.where(rng.random(n_rows) < rng.choice([0, 0.1]), truth, -1)
    bounds = {
        "n_clusters": len(sizes),
        "min_cluster_size": max(sizes.min() // 2, 1),
        "max_cluster_size": sizes.max() + 5,
    }
    bounds = {name: value for name, value in bounds.items() if rng.random() < 0.5}
    model = AutoClustering(metric=["auto", "manhattan", "cosine"][seed % 3], **bounds)
    model.fit(
        X, known_labels=known, must_link=pairs[is_same], cannot_link=pairs[~is_same]
    )

    labels = model.labels_
    assert_array_equal(model.predict(X), labels)
    assert adjusted_rand_score(known[known >= 0], labels[known >= 0]) == 1
    assert (labels[known >= 0] >= 0).all()
    for level in model.levels_:
        assert level[pairs].min() >= 0
        assert_array_equal(level[pairs[:, 0]] == level[pairs[:, 1]], is_same)
    found_sizes = np.bincount(labels + 1)[1:]
    assert len(found_sizes) == bounds.get("n_clusters", model.n_clusters_)
    assert found_sizes.min() >= bounds.get("min_cluster_size", 1)
    assert found_sizes.max() <= bounds.get("max_cluster_size", n_rows)
