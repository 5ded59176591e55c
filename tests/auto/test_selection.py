"""The partitions that AutoClustering selects, and its `structure_`."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits, make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score, pairwise_distances

from skcq import AutoClustering, ThresholdSearchCV
from skcq._auto.problem import Problem
from skcq._auto.search import search_candidates
from skcq._runtime import tuning
from tests.leader.reference import renumber_by_appearance
from tests.samples import make_rows, make_separated_blobs, make_unit_groups

UNIMODAL_SAMPLERS = {
    "gaussian": lambda rng, shape: rng.normal(size=shape),
    "uniform": lambda rng, shape: rng.random(shape),
    "skewed": lambda rng, shape: rng.lognormal(size=shape),
    "heavy-tailed": lambda rng, shape: rng.standard_t(3, shape),
}


def make_continuum(n_rows, seed=0):
    """Draw a noisy curved sheet, which is far from Gaussian but has no gaps."""
    rng = np.random.default_rng(seed)
    a, b = rng.uniform(-1, 1, (2, n_rows))
    X = np.column_stack([2 * a, b, a**2, a * b, b**2])
    return X + 0.1 * rng.normal(size=X.shape)


@pytest.mark.parametrize(
    "data",
    [
        make_moons(500, noise=0.05, random_state=0),
        make_circles(600, noise=0.03, factor=0.5, random_state=0),
        make_separated_blobs(12, 3),
        make_separated_blobs(50, 3),
        make_separated_blobs(600, 20),
        make_unit_groups([5] * 100, 32, 0.04),
        make_unit_groups([2] * 100, 32, 0.02),
        make_unit_groups([200, 80, 30, 10, 5, 3, 2], 64, 0.03),
    ],
    ids=["moons", "rings", "12 rows", "50 rows", "20 blobs", "fives", "pairs", "mixed"],
)
def test_clusters_of_any_shape_and_size(data):
    model = AutoClustering().fit(data[0])
    assert_array_equal(model.labels_, renumber_by_appearance(data[1]))
    assert model.structure_ == "clear"


@pytest.mark.parametrize("size", [2, 12])
def test_isolated_rows_are_noise(size):
    X, y = make_unit_groups([size] * (96 // size) + [1] * 100, 32, 0.02)
    labels = AutoClustering().fit_predict(X)
    is_isolated = y >= 96 // size
    assert_array_equal(labels < 0, is_isolated)
    assert adjusted_rand_score(y[~is_isolated], labels[~is_isolated]) == 1


def test_extreme_and_scattered_rows_are_noise():
    X, y = make_separated_blobs(900, 4, 10)
    X = np.vstack([X, np.random.default_rng(0).uniform(-60, 60, (60, 10))])
    X[-1, 0] = 1e20
    labels = AutoClustering(preprocess=False).fit_predict(X)
    assert_array_equal(labels, [*renumber_by_appearance(y), *[-1] * 60])


def test_many_clusters_smaller_than_n_neighbors():
    rng = np.random.default_rng(0)
    y = np.arange(320) % 40
    centers = np.column_stack(np.divmod(np.arange(40), 8)) + rng.normal(0, 0.1, (40, 2))
    X = centers[y] + rng.normal(0, 0.1, (320, 2))
    assert adjusted_rand_score(y, AutoClustering().fit_predict(X)) > 0.8


def test_small_blobs_beside_large_ones():
    centers = [[0, 0], [14, 0], [60, 0], [68, 0], [60, 8], [68, 8]]
    X, y = make_blobs([2000, 2000, 60, 60, 60, 60], centers=centers, random_state=0)
    assert adjusted_rand_score(y[y > 1], AutoClustering().fit_predict(X)[y > 1]) > 0.95


def test_equal_rows_stay_equal_in_every_view():
    rng = np.random.default_rng(0)
    X = (rng.random((150, 60)) < rng.random(60)).astype(np.float32)
    X = X[rng.integers(150, size=1001)]
    problem = Problem(X, np.ones(len(X)), "euclidean", variables=np.arange(60))
    pool, _ = search_candidates(problem, lambda pool: pool.base)
    views = {entry.view.geometry.name: entry.view for entry in pool.entries}
    assert "whitened" in views
    assert max(view.n_nodes for view in views.values()) == pool.base.n_nodes


def test_a_few_repeated_texts_are_clusters():
    texts = [
        "printer jams daily",
        "refund my order",
        "password reset link",
        "late parcel",
    ]
    assert_array_equal(AutoClustering().fit_predict(texts * 100), [0, 1, 2, 3] * 100)


def test_digits():
    X, y = load_digits(return_X_y=True)
    assert adjusted_rand_score(y, AutoClustering().fit_predict(X)) > 0.75


def test_unimodal_data_is_one_cluster():
    rng = np.random.default_rng(0)
    samples = [
        draw(rng, (300, d))
        for draw in UNIMODAL_SAMPLERS.values()
        for d in (1, 2, 5, 30)
    ]
    models = [AutoClustering().fit(X) for X in samples]
    single = [model for model in models if model.structure_ == "none"]
    assert len(single) >= 14
    assert all(len(m.levels_) == 1 and not m.labels_.any() for m in single)


@pytest.mark.parametrize(
    "X",
    [
        np.random.default_rng(0).integers(1, 6, (1000, 6)),
        make_rows("random", 3000, 3).round(1),
        np.linspace(0, 1, 300)[:, None] * [1, 2],
        (900 + 170 * make_rows("random", 100, 1)).round(),
        (5000 * make_rows("random", 4000, 1)).round(),
        np.round(make_rows("random", 200, 3)) * np.repeat([[0.3], [0.1 + 0.2]], 100, 0),
    ],
    ids=[
        "ratings",
        "rounded",
        "evenly spaced",
        "few integers",
        "many integers",
        "last bit",
    ],
)
def test_lattice_has_no_structure(X):
    assert AutoClustering().fit(X).structure_ == "none"


def test_panel_data_is_not_split_by_year():
    sizes = np.random.default_rng(0).lognormal(15, 2, (200, 1))
    years = np.arange(1995, 2014)
    populations = sizes * 1.02 ** (years - 1995)
    frame = pd.DataFrame({"year": np.tile(years, 200), "people": populations.ravel()})
    assert AutoClustering().fit(frame).n_clusters_ <= 5


def test_all_zero_row_of_binary_table_is_clustered():
    X = np.random.default_rng(0).random((500, 10)) < 0.1
    model = AutoClustering().fit(X)
    assert model.metric_ == "euclidean"
    assert model.labels_[~X.any(axis=1)].min() >= 0


def test_rows_with_only_a_rare_level_are_noise_in_fit_and_predict():
    frame = pd.DataFrame({"kind": [*"abc"] * 50 + ["x", "x", "y"]})
    model = AutoClustering().fit(frame)
    assert_array_equal(model.labels_, [0, 1, 2] * 50 + [-1] * 3)
    assert_array_equal(model.predict(frame), model.labels_)


def test_independent_categories_are_not_clear():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(make_rows("random", 1000, 2) * [1, 1000], columns=["a", "b"])
    frame = frame.assign(c=rng.choice([*"xy"], 1000), d=rng.choice([*"wxyz"], 1000))
    assert AutoClustering().fit(frame).structure_ != "clear"


def test_distance_matrix_passed_as_features_warns():
    with pytest.warns(UserWarning, match="looks like a matrix of distances"):
        AutoClustering().fit(pairwise_distances(make_separated_blobs(30)[0]))


def test_search_returns_one_cluster_for_unimodal_data():
    search = ThresholdSearchCV(min_clusters=1)
    assert search.fit(make_rows("random", 300, 3)).n_clusters_ == 1
    assert search.fit(make_separated_blobs()[0]).n_clusters_ == 3


def test_min_clusters_segments_unimodal_data():
    model = AutoClustering(min_clusters=2).fit(make_rows("random", 400, 3))
    assert model.structure_ == "none"
    assert 2 <= model.n_clusters_ <= 5
    assert np.bincount(model.labels_).min() > 40


@cache
def fit_continuum(seed):
    return AutoClustering().fit(make_continuum(3000, seed))


def test_continuum_gives_few_segments():
    assert (fit_continuum(0).structure_, fit_continuum(1).structure_) == (
        "weak",
        "weak",
    )
    assert 2 <= fit_continuum(0).n_clusters_ <= 5


def test_segments_of_a_continuum_repeat_in_another_sample():
    labels = fit_continuum(1).predict(make_continuum(3000))
    assert adjusted_rand_score(labels, fit_continuum(0).labels_) > 0.8


@pytest.mark.parametrize("bounds", [(1, 1), (1, 3), (4, 4), (7, 7), (15, None)])
@pytest.mark.parametrize("metric", ["auto", "manhattan"])
def test_bounds_hold(bounds, metric):
    low, high = bounds
    model = AutoClustering(metric=metric, min_clusters=low, max_clusters=high)
    assert (
        low <= model.fit(make_separated_blobs(300, 6)[0]).n_clusters_ <= (high or 300)
    )
    assert model.n_clusters_ == len(set(model.labels_) - {-1})


@pytest.mark.parametrize("size", [25, 0.1])
def test_min_cluster_size_holds_at_every_level(size):
    X, y = make_unit_groups([100, 70, 60, 12, 8], 32, 0.05)
    model = AutoClustering(min_cluster_size=size).fit(X)
    assert_array_equal(model.labels_ < 0, y > 2)
    assert min(np.bincount(level + 1)[1:].min() for level in model.levels_) >= 25


@pytest.mark.parametrize(
    "metric", ["manhattan", "correlation", "sqeuclidean", "precomputed", "callable"]
)
def test_any_metric(metric):
    X, y = make_separated_blobs(90, 3, 6)
    X = pairwise_distances(X) if metric == "precomputed" else X
    metric = (lambda a, b: abs(a - b).max()) if metric == "callable" else metric
    model = AutoClustering(metric=metric).fit(X)
    assert_array_equal(model.labels_, renumber_by_appearance(y))
    assert_array_equal(model.predict(X[:20]), model.labels_[:20])


def test_haversine_and_jaccard():
    rng = np.random.default_rng(0)
    y = np.arange(240) % 3
    positions = np.array([[0.9, 0], [0.9, 0.01], [0, np.pi]])[y] + rng.normal(
        0, 1e-4, (240, 2)
    )
    sets = rng.random((240, 90)) < np.where(np.arange(90) % 3 == y[:, None], 0.5, 0.02)
    assert_array_equal(AutoClustering(metric="haversine").fit_predict(positions), y)
    for rows in sets, sparse.csr_array(sets):
        assert_array_equal(AutoClustering(metric="jaccard").fit_predict(rows), y)


@pytest.mark.parametrize(
    "data", [make_continuum(600), load_digits().data[:600]], ids=["a", "b"]
)
@pytest.mark.parametrize("limit", [100, 5000])
@pytest.mark.usefixtures("_threads")
def test_weights_equal_repeated_rows_in_any_order(data, limit, monkeypatch):
    monkeypatch.setattr(tuning, "MAX_ROWS_FOR_EXACT_NEIGHBORS", limit)
    monkeypatch.setattr(tuning, "MAX_NODES_WITHOUT_BLOCKS", limit)
    rng = np.random.default_rng(0)
    copies = rng.integers(0, 4, len(data))
    rows = rng.permutation(np.arange(len(data)).repeat(copies))
    weighted = AutoClustering().fit(data, sample_weight=copies)
    repeated = AutoClustering().fit(data[rows])
    for one, other in zip(weighted.levels_, repeated.levels_, strict=True):
        assert adjusted_rand_score(one[rows], other) == 1


def test_short_texts_are_noise_only_if_their_words_are_unrelated():
    rng = np.random.default_rng(0)
    words = rng.zipf(1.2, (1000, 4)) % 2000
    phrases = np.column_stack([words[:, :3], words[:, 0] + 2000])
    letters = str.maketrans("0123456789", "bacodekumi")

    def fit_structure(rows):
        texts = [
            " ".join(f"z{word:04}".translate(letters) for word in row) for row in rows
        ]
        return AutoClustering().fit(texts).structure_

    assert fit_structure(words) == "none"
    assert fit_structure(phrases) != "none"
