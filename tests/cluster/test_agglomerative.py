import re
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from sklearn.callback import FitCallback
from sklearn.cluster import DBSCAN, Birch, KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize

from skcq import LeaderClustering, SeededAgglomerative
from skcq._hierarchy import budget
from tests.distances.reference import compute_distances
from tests.hierarchy.reference import (
    compute_distance_matrix,
    compute_means,
    compute_merge_heights,
    renumber_labels,
)
from tests.samples import (
    make_column,
    make_rows,
    make_separated_blobs,
    measure_peak_megabytes,
    to_dense,
)

pytestmark = pytest.mark.filterwarnings("error")


def make_threshold_model(threshold, **options):
    return SeededAgglomerative(
        None, distance_threshold=threshold, random_state=0, **options
    )


def test_linkage_matrix_has_scipy_format():
    model = SeededAgglomerative().fit(make_column(0, 1, 5))
    assert_array_equal(model.linkage_matrix_, [[0, 1, 1, 2], [2, 3, 4.5, 3]])
    assert_array_equal(model.children_, [[0, 1], [2, 3]])


@pytest.mark.parametrize(("summary", "height"), [("moments", 9.5), ("centers", 9)])
def test_seed_summary_controls_weighting(summary, height):
    model = SeededAgglomerative(n_seeds=3, seed_summary=summary)
    assert_allclose(model.fit(make_column(0, 0, 0, 2, 10)).distances_, [2, height])
    assert_array_equal(model.seed_sizes_, [3, 1, 1])


@pytest.mark.parametrize("fraction", [0.25, np.float32(0.25), Fraction(1, 4)])
def test_n_seeds_accepts_any_real_fraction(fraction):
    assert (
        SeededAgglomerative(n_seeds=fraction).fit(make_column(*range(40))).n_seeds_
        == 10
    )


def test_more_seeds_than_distinct_rows():
    model = SeededAgglomerative(n_seeds=4).fit(make_column(*[0] * 4, *[9] * 4))
    assert (model.n_seeds_, model.n_clusters_) == (2, 2)
    with pytest.warns(UserWarning, match="more than the 2 seeds"):
        assert_array_equal(model.cut(3), model.labels_)


def test_exact_tree_predicts_by_nearest_training_row():
    model = SeededAgglomerative(linkage="single").fit(make_column(*range(9), 11))
    assert_array_equal(model.predict(make_column(8.4, 10)), [0, 1])


@pytest.mark.parametrize("n_seeds", ["auto", 2])
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_zero_rows_are_noise_under_cosine(n_seeds, container):
    X = container([[1, 0], [0, 0], [1, 0], [0, 1]])
    model = SeededAgglomerative(metric="cosine", n_seeds=n_seeds).fit(X)
    for labels in (model.labels_, model.predict(X), model.cut(2)):
        assert_array_equal(labels, [0, -1, 0, 1])
    with pytest.warns(UserWarning, match="all zeros"):
        assert_array_equal(model.fit(X * 0).predict(X), [-1] * 4)


def test_cuts_are_exact_on_tied_heights():
    model = SeededAgglomerative(linkage="single").fit(make_column(*range(9)))
    for n_clusters in range(1, 10):
        labels = model.cut(n_clusters)
        assert labels.max() + 1 == n_clusters
        assert (np.diff(labels) >= 0).all()
    assert model.cut(distance_threshold=1).max() == 8
    assert model.cut(distance_threshold=1.001).max() == 0
    assert model.n_clusters_ == 2


def test_many_rows_with_defaults():
    X, y = make_separated_blobs(120_000)
    model = SeededAgglomerative(3, random_state=0)
    assert measure_peak_megabytes(lambda: model.fit(X)) < 500
    assert model.n_seeds_ == 4096
    assert adjusted_rand_score(y, model.labels_) == 1
    with pytest.warns(UserWarning, match="finer than the 4096 seeds"):
        model.cut(distance_threshold=0.01)
    with pytest.warns(UserWarning, match="finer than the 4096 seeds"):
        model.cut(3000)


def test_outliers_get_separate_seed():
    X = make_rows("random", 100_000, 4)
    X[[5, 70_000]] += 60
    labels = SeededAgglomerative(random_state=0).fit_predict(X)
    assert_array_equal(np.flatnonzero(labels), [5, 70_000])


@pytest.mark.parametrize(("n_groups", "size"), [(8000, 2), (5000, 6)])
def test_threshold_finer_than_default_seeds(n_groups, size):
    grid = 10.0 * np.column_stack(np.divmod(np.arange(n_groups), 100))
    X = grid.repeat(size, axis=0) + 1e-3 * make_rows("random", n_groups * size, 2)
    model = make_threshold_model(1).fit(X)
    assert_array_equal(model.labels_, np.arange(n_groups).repeat(size))
    assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.usefixtures("_threads")
def test_large_wide_seeds_are_split(monkeypatch):
    monkeypatch.setattr(budget, "MAX_EXACT_ROWS", 0)
    monkeypatch.setattr(budget, "_DEFAULT_SEED_COUNT", 4)
    monkeypatch.setattr(budget, "_MAX_ROWS_TO_INSPECT", 50)
    X, y = make_separated_blobs(3000, 60)
    model = make_threshold_model(6).fit(X)
    assert 60 <= model.n_seeds_ < 1000
    assert_array_equal(model.labels_, renumber_labels(y))


def test_seed_count_grows_with_n_clusters():
    choose = partial(
        budget.choose_seed_count,
        limits=budget.TreeLimits(10_000, 50_000),
        has_seeder=False,
    )
    assert choose("auto", 10**6, 3000) == 24_000
    assert choose("auto", 30_000, 3000) == 30_000
    assert choose(0.29, 100, 2) == 29


@pytest.mark.parametrize(
    ("linkage", "metric", "n_features", "is_dense", "limits"),
    [
        ("average", "euclidean", 384, True, (10_000, 50_000)),
        ("complete", "cosine", 384, True, (10_000, 50_000)),
        ("average", "cosine", 384, True, (50_000, 200_000)),
        ("average", "correlation", 20, True, (50_000, 200_000)),
        ("ward", "euclidean", 384, False, (50_000, 200_000)),
        ("ward", "euclidean", 1536, True, (25_000, 200_000)),
        ("ward", "euclidean", 1536, False, (25_000, 50_000)),
        ("average", "cosine", 2**20, False, (10_000, 50_000)),
        ("single", "manhattan", 5, True, (np.inf, 200_000)),
    ],
)
def test_documented_limits(linkage, metric, n_features, is_dense, limits):
    assert budget.get_tree_limits(linkage, metric, n_features, is_dense) == limits


def test_ward_is_exact_above_default_limit():
    X = make_rows("random", 12_000, 3)
    assert SeededAgglomerative(linkage="ward").fit(X).n_seeds_ == 12_000


def test_single_linkage_is_exact_above_default_limit():
    model = make_threshold_model(1, linkage="single").fit(
        0.6 * make_column(*range(10_002))
    )
    assert (model.n_clusters_, model.n_seeds_) == (1, 10_002)


@pytest.mark.parametrize(
    "options", [{"n_seeds": 1.0}, {"n_clusters": 60_000}, {"linkage": "single"}]
)
def test_exceeding_seed_limit_raises(options):
    with pytest.raises(ValueError, match=r"the limit for .* smaller n_seeds"):
        SeededAgglomerative(**options).fit(make_rows("random", 200_001, 1))


def test_threshold_exceeding_seed_limit_raises(monkeypatch):
    monkeypatch.setattr(budget, "_MAX_SEEDS", 5000)
    with pytest.raises(ValueError, match="larger distance_threshold"):
        make_threshold_model(1e-6).fit(make_rows("random", 30_000, 2))


def test_too_small_n_seeds_warns():
    with pytest.warns(UserWarning, match="finer than the 10 seeds") as caught:
        make_threshold_model(0.1, n_seeds=10).fit(make_rows("random", 200, 2))
    assert caught[0].filename == __file__


SEEDERS = [
    None,
    KMeans(),
    Birch(threshold=0.3),
    LeaderClustering(0.8, metric="euclidean", reject_distant=True),
]


@pytest.mark.parametrize("seeder", SEEDERS, ids=lambda seeder: type(seeder).__name__)
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_fit_and_predict_assign_same_seeds(seeder, metric, container):
    X = make_rows("random", 2500 if seeder is None else 500, 5)
    n_seeds = 300 if seeder is None else 20
    model = SeededAgglomerative(
        4, metric=metric, n_seeds=n_seeds, seeder=seeder, random_state=0
    )
    labels = model.fit_predict(container(X))
    assert_array_equal(model.predict(container(X)), labels)
    assert_array_equal(model.predict(X[7:8]), labels[7:8])
    assert model.predict(50 * X).min() >= 0
    assert_array_equal(labels, renumber_labels(labels))
    assert_allclose(to_dense(model.seed_centers_), compute_means(X, model.seed_labels_))
    assert_array_equal(model.seed_sizes_, np.bincount(model.seed_labels_))
    assert not hasattr(seeder, "labels_")


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("kind", ["random", "tied", "sparse"])
@pytest.mark.parametrize("n_rows", [400, 2500])
def test_seeds_are_independent_of_input_format(metric, kind, n_rows):
    X = make_rows(kind, n_rows, 20).astype(np.float32)
    model = SeededAgglomerative(5, metric=metric, n_seeds=150, random_state=0)
    expected = model.fit_predict(X)
    assert model.n_seeds_ == 150
    for rows in (X.astype(float), sparse.csr_array(X)):
        assert_array_equal(model.fit_predict(rows), expected)


def fit_seeded_tree(linkage, metric):
    X = make_rows("random", 300, 3)
    model = SeededAgglomerative(
        linkage=linkage, metric=metric, n_seeds=25, random_state=0
    )
    return X, model.fit(X), [X[model.seed_labels_ == seed] for seed in range(25)]


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_average_linkage_of_moments(metric):
    _, model, groups = fit_seeded_tree("average", metric)
    power = 2 if metric == "euclidean" else 1
    D = np.array(
        [
            [(compute_distances(a, b, metric) ** power).mean() for a in groups]
            for b in groups
        ]
    )
    expected = compute_merge_heights(D ** (1 / power), model.seed_sizes_, "average")
    assert_allclose(model.distances_, expected)


def test_ward_linkage_of_moments():
    _, model, _ = fit_seeded_tree("ward", "euclidean")
    collapsed = model.seed_centers_[model.seed_labels_]
    assert_allclose(model.distances_, hierarchy.linkage(collapsed, "ward")[-24:, 2])


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan", "chebyshev"])
def test_complete_linkage_height_bounds_diameter(metric):
    _, model, groups = fit_seeded_tree("complete", metric)
    for (a, b), height in zip(model.children_, model.distances_, strict=True):
        groups.append(np.vstack([groups[a], groups[b]]))
        assert compute_distance_matrix(groups[-1], metric).max() <= height + 1e-12


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_published_method_matches_kmeans_and_scipy(metric):
    X = make_rows("random", 100, 3)
    model = SeededAgglomerative(
        n_seeds=0.25,
        seeder=KMeans(n_init=3),
        seed_summary="centers",
        metric=metric,
        random_state=0,
    ).fit(X)
    rows = normalize(X) if metric == "cosine" else X
    labels = renumber_labels(KMeans(25, n_init=3, random_state=0).fit_predict(rows))
    expected = hierarchy.linkage(compute_means(X, labels), "average", metric)
    assert_allclose(model.linkage_matrix_, expected)


@pytest.mark.parametrize("n_seeds", ["auto", 3])
def test_zero_weight_rows_do_not_affect_tree(n_seeds):
    model = SeededAgglomerative(n_seeds=n_seeds, random_state=0)
    model.fit(make_column(99, 0, 1, 10, 10), sample_weight=[0, 1, 1, 1, 1])
    assert_array_equal(model.labels_, [1, 0, 0, 1, 1])
    assert model.distances_[-1] == 9.5


def test_model_copies_training_data():
    X = make_column(0, 1, 10)
    model = SeededAgglomerative().fit(X)
    X[:] = 0
    assert_array_equal(model.predict(make_column(9)), [1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"distance_threshold": 1}, "Exactly one"),
        ({"n_clusters": None}, "Exactly one"),
        ({"n_clusters": 0}, "n_clusters"),
        ({"n_clusters": None, "distance_threshold": -1}, "positive distance"),
        ({"linkage": "ward", "metric": "manhattan"}, "needs metric='euclidean'"),
        ({"linkage": "median"}, "linkage"),
        ({"metric": "nearness"}, "metric"),
        ({"n_seeds": 1.5}, "n_seeds"),
        ({"n_seeds": True}, "n_seeds"),
        ({"seeder": DBSCAN()}, "predict"),
        ({"seed_summary": "means"}, "seed_summary"),
    ],
)
def test_invalid_parameter_raises(options, message):
    with pytest.raises(ValueError, match=message):
        SeededAgglomerative(**options).fit(np.eye(3))


def test_verbose_shows_progress_bars(capsys):
    SeededAgglomerative(n_seeds=10, verbose=1).fit(make_rows("random", 50, 2))
    bars = capsys.readouterr().err
    assert re.search("seeding.*10/10", bars)
    assert re.search("linking.*9/9", bars)


class TaskRecorder(FitCallback):
    def __init__(self):
        self.events = []

    def setup(self, estimator, context):
        pass

    def on_fit_task_begin(self, estimator, context):
        pass

    def on_fit_task_end(self, estimator, context):
        self.events.append(context.task_name)

    def teardown(self, estimator, context):
        self.events.append("teardown")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["linking"]),
        ({"n_seeds": 10}, ["seeding", "linking"]),
        ({"n_seeds": 10, "seeder": KMeans()}, ["seeding", "linking"]),
    ],
)
def test_callbacks_receive_tasks(options, expected):
    recorder = TaskRecorder()
    model = SeededAgglomerative(**options).set_callbacks(recorder)
    model.fit(make_rows("random", 50, 2))
    assert recorder.events == [*expected, "fit", "teardown"]


def test_jaccard_tree_is_exact_above_default_limit(monkeypatch):
    monkeypatch.setattr(budget, "MAX_EXACT_ROWS", 0)
    monkeypatch.setattr(budget, "_DEFAULT_SEED_COUNT", 4)
    X = make_rows("random", 100, 30) > 0
    assert SeededAgglomerative(metric="jaccard").fit(X).n_seeds_ == 100
    monkeypatch.setattr(budget, "_MAX_SEEDS", 99)
    with pytest.raises(ValueError, match="limit is 99 rows"):
        SeededAgglomerative(metric="jaccard").fit(X)
