import io
import threading
from concurrent.futures import ThreadPoolExecutor

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist, cityblock
from sklearn import config_context
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_info, threadpool_limits

from skcq import AutoClustering, ClusterMapDisplay, ProfileDisplay, describe_clusters
from skcq.inspection._describe.inputs import read_input
from skcq.inspection._plot import layout
from skcq.inspection._plot.colors import NOISE_COLOR, assign_cluster_colors
from tests.inspection.samples import (
    assert_no_overlap,
    make_customers,
    make_logged_query,
)
from tests.samples import TEXTS, make_rows, make_separated_blobs

pytestmark = pytest.mark.filterwarnings("error")

SPECIAL_TEXTS = ["$5 to $9", "$\\oops{$", "<b>x</b>", "_a\x1b[31m\x00"]


@pytest.fixture(autouse=True)
def _use_few_landmarks(monkeypatch):
    monkeypatch.setattr(layout, "_N_LANDMARKS", 60)
    monkeypatch.setattr(layout, "_MAX_MDS_ROWS", 30)


def compute_purity(display):
    labels = np.asarray(display.labels)
    nearest = NearestNeighbors(n_neighbors=3).fit(display.embedding).kneighbors()[1]
    return np.mean(labels[nearest] == labels[:, None])


def get_visible_names(display):
    display.figure_.canvas.draw()
    return [text for text in display.texts_.values() if text.get_visible()]


def test_two_columns_are_the_axes():
    X, labels = make_separated_blobs(90, n_features=2)
    frame = pd.DataFrame(X * [1, 1000], columns=["age", "income"])
    labels[:5] = -1
    display = ClusterMapDisplay.from_labels(frame.reset_index(), labels)
    assert_array_equal(display.embedding, frame)
    assert (display.ax_.get_xlabel(), display.ax_.get_ylabel()) == ("age", "income")
    assert display.ax_.get_title() == "3 clusters of 85 rows, and 5 in none"
    colors = [to_hex(color) for color in display.scatter_.get_facecolors()]
    assert set(colors[:5]) == {NOISE_COLOR}
    assert len(set(colors[5:])) == 3
    assert set(display.texts_) == {0, 1, 2}
    _, ax = plt.subplots()
    assert display.plot(ax).ax_ is ax


def test_latitude_is_on_the_y_axis():
    X = make_rows("random", 20, 2) / 10
    frame = pd.DataFrame(X, columns=["lat", "lng"])
    for data, metric in [
        (X, "haversine"),
        (frame, "auto"),
        (frame.iloc[:, ::-1], "auto"),
    ]:
        display = ClusterMapDisplay.from_labels(data, X[:, 0] > 0, metric=metric)
        assert_array_equal(display.embedding, X[:, ::-1])


@pytest.mark.parametrize(
    "metric", ["auto", "cosine", "precomputed", "canberra", cityblock]
)
def test_clusters_stay_together_under_any_metric(metric):
    X, labels = make_separated_blobs(200, 4, 6)
    X = cdist(X, X) if metric == "precomputed" else X
    display = ClusterMapDisplay.from_labels(X, labels, metric=metric, max_samples=120)
    assert len(display.rows) == 120
    assert_array_equal(display.labels, labels[display.rows])
    assert compute_purity(display) > 0.97


def test_labels_do_not_attract_rows():
    X = make_rows("random", 400, 5)
    assert compute_purity(ClusterMapDisplay.from_labels(X, np.arange(400) % 2)) < 0.6


def test_pipeline_of_texts():
    texts = TEXTS * 3
    model = make_pipeline(TfidfVectorizer(), KMeans(3, n_init=10, random_state=0))
    display = ClusterMapDisplay.from_estimator(model.fit(texts), texts)
    assert "cat" in display.texts_[model[-1].labels_[0]].get_text()
    assert compute_purity(display) > 0.97


def test_auto_clustering_of_a_raw_frame():
    frame = make_customers()
    model = AutoClustering().fit(frame)
    display = ClusterMapDisplay.from_estimator(model, frame)
    assert_array_equal(display.labels, model.labels_)
    assert any("high income" in text.get_text() for text in get_visible_names(display))


@pytest.mark.parametrize(
    "context",
    [
        lambda: threadpool_limits(1),
        lambda: config_context(transform_output="pandas"),
        lambda: config_context(transform_output="polars"),
    ],
    ids=["one-thread", "pandas", "polars"],
)
def test_map_is_independent_of_global_settings(context):
    X, labels = make_separated_blobs(150, 3, 20)
    expected = ClusterMapDisplay.from_labels(X, labels).embedding
    with context():
        assert_array_equal(ClusterMapDisplay.from_labels(X, labels).embedding, expected)


def test_overlapping_layouts_restore_the_thread_limits():
    X, labels = make_separated_blobs(12)
    first_started, second_started, first_done = (threading.Event() for _ in range(3))

    def compute_layout(started, resumed):
        def compute_distance(a, b):
            started.set()
            assert resumed.wait(timeout=60)
            return cityblock(a, b)

        layout.compute_map_layout(read_input(X, compute_distance), labels)

    with threadpool_limits(2), ThreadPoolExecutor(2) as executor:
        expected = threadpool_info()
        first = executor.submit(compute_layout, first_started, second_started)
        assert first_started.wait(timeout=60)
        second = executor.submit(compute_layout, second_started, first_done)
        first.result()
        first_done.set()
        second.result()
        assert threadpool_info() == expected


def test_lazy_frame_is_collected_once():
    X, labels = make_separated_blobs(30)
    query, executions = make_logged_query(X)
    ClusterMapDisplay.from_labels(query, labels, metric="manhattan")
    assert len(executions) == 1


@pytest.mark.parametrize("n_clusters", [5, 150])
def test_names_do_not_overlap(n_clusters):
    X, labels = make_separated_blobs(10 * n_clusters, n_clusters, 3)
    names = {label: f"topic number {label}" for label in range(n_clusters)}
    positions = X[:, :2] if n_clusters > 5 else make_rows("random", len(X), 2)
    display = ClusterMapDisplay.from_labels(X, labels, embedding=positions, names=names)
    assert_array_equal(display.embedding, positions)
    assert len(get_visible_names(display)) == n_clusters
    assert_no_overlap(display.figure_, get_visible_names(display))
    display.figure_.set_size_inches(4, 3)
    display.ax_.set_xlim(left=0)
    assert get_visible_names(display)
    assert_no_overlap(display.figure_, get_visible_names(display))


def test_nearest_clusters_have_different_colors():
    anchors = make_rows("random", 100, 2)
    colors = np.array(assign_cluster_colors(anchors))
    nearest = NearestNeighbors(n_neighbors=1).fit(anchors).kneighbors()[1][:, 0]
    assert (colors != colors[nearest]).all()


@pytest.mark.parametrize(
    ("X", "labels"),
    [
        (np.ones((30, 3)), np.arange(30) % 2),
        (np.eye(3), [-1] * 3),
        ([[1.0, 2.0, 3.0]], [0]),
        (np.eye(4)[:2], [0, 1]),
        (np.arange(20.0)[:, None] ** 2, np.arange(20)),
        (np.eye(3).repeat(10, axis=0), np.arange(30) // 10),
    ],
    ids=["equal", "noise", "one-row", "two-rows", "one-column", "duplicates"],
)
def test_degenerate_data_is_drawn(X, labels):
    display = ClusterMapDisplay.from_labels(X, labels)
    assert np.isfinite(display.embedding).all()
    assert len(get_visible_names(display)) == max(labels) + 1


def test_user_text_is_literal():
    X, codes = make_separated_blobs(80, 4, 2)
    frame = pd.DataFrame(X, columns=SPECIAL_TEXTS[:2])
    labels = np.array(SPECIAL_TEXTS, object)[codes]
    summary = describe_clusters(frame, labels)
    for display in (
        ClusterMapDisplay.from_labels(frame, labels),
        ClusterMapDisplay.from_labels(frame, labels, names=summary),
        ProfileDisplay.from_summary(summary),
    ):
        with plt.rc_context({"svg.fonttype": "none"}):
            display.figure_.savefig(page := io.StringIO(), format="svg")
        assert "$5 to $9" in page.getvalue()
        assert "&lt;b&gt;x" in page.getvalue()
        assert not {"\x1b", "\x00"} & set(page.getvalue())


@pytest.mark.parametrize(
    "options",
    [
        {"embedding": np.eye(3)},
        {"embedding": np.full((3, 2), np.nan)},
        {"names": ["a", "b"]},
        {"max_samples": 0},
    ],
)
def test_invalid_arguments_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        ClusterMapDisplay.from_labels(np.eye(3), [0, 0, 1], **options)
