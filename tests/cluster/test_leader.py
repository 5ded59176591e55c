"""`LeaderClustering`: labels, streams, validation and progress reporting."""

import itertools
import pickle
import re

import dask.array as da
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.callback import FitCallback

from skcq import LeaderClustering, metrics
from skcq._neighbors.centers import Centers
from tests.leader.reference import (
    refine_labels,
    renumber_by_appearance,
    run_pass,
)
from tests.neighbors.reference import (
    compute_pairwise_distances,
)
from tests.samples import (
    KINDS,
    make_column,
    make_rows,
    measure_peak_megabytes,
    run_python,
    to_dense,
)

pytestmark = pytest.mark.filterwarnings("ignore:threshold=.* left every row")

TERM_COUNTS = [[2, 0, 0], [3, 1, 0], [0, 2, 0], [1, 3, 0], [0, 1, 1], [0, 0, 5]]


def make_leader(threshold, **options):
    return LeaderClustering(threshold, metric="euclidean", **options)


@pytest.mark.parametrize(
    ("X", "metric", "threshold", "expected"),
    [
        (TERM_COUNTS, "cosine", 0.25, [0, 0, 1, 1, 2, 3]),
        (TERM_COUNTS, "cosine", 0.35, [0, 0, 1, 1, 1, 2]),
        (make_column(0, 1), "euclidean", 1, [0, 1]),
        (make_column(0, 1), "euclidean", 1.000001, [0, 0]),
        (np.eye(2), "cosine", 1, [0, 1]),
        ([[1, 0], [0.8, 0.6]], "cosine", 0.1, [0, 1]),
        ([[1, 0], [0.8, 0.6]], "cosine", 0.3, [0, 0]),
        ([[1, 0], [1, 0.1], [1, 0.2]], "cosine", 0.5, [0, 0, 0]),
        ([[1, 2]], "cosine", 0.5, [0]),
        (np.eye(3), "cosine", 0.5, [0, 1, 2]),
        ([[1, 0], [0, 0], [1, 0], [0, 1]], "cosine", 0.5, [0, -1, 0, 1]),
    ],
)
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_known_labels(X, metric, threshold, expected, container):
    X = container(np.array(X))
    assert_array_equal(
        LeaderClustering(threshold, metric=metric).fit_predict(X), expected
    )
    stream = LeaderClustering(threshold, metric=metric)
    streamed_labels = [stream.partial_fit(X[[i]]).labels_[0] for i in range(X.shape[0])]
    assert streamed_labels == expected
    assert np.isfinite(stream.transform(X)).all()


def select_thresholds(X, metric):
    """Return observed distances, so that some pairs tie with the threshold."""
    distances = compute_pairwise_distances(X[:200], metric)
    return np.quantile(distances[distances > 0], [0.003, 0.05, 0.3], method="lower")


@pytest.mark.parametrize(
    ("kind", "metric"),
    [(kind, "euclidean") for kind in KINDS] + [(kind, "cosine") for kind in KINDS[:4]],
)
@pytest.mark.parametrize("n_features", [4, 24])
def test_pass_matches_reference(kind, metric, n_features):
    X = make_rows(kind, 700, n_features).astype(np.float32)
    for threshold in select_thresholds(X, metric):
        labels, centers = run_pass(X, threshold, metric)
        for rows in (X, X.astype(float), sparse.csr_array(X)):
            model = LeaderClustering(threshold, metric=metric).fit(rows)
            assert_array_equal(model.labels_, labels)
            assert_allclose(to_dense(model.cluster_centers_), centers, atol=1e-12)
            assert_array_equal(model.cluster_sizes_, np.bincount(labels + 1)[1:])
            assert sparse.issparse(model.cluster_centers_) == sparse.issparse(rows)


@pytest.mark.parametrize("threshold", [1.0, 1.2, 2.0])
def test_sparse_row_joins_cluster_without_shared_terms(threshold):
    X = make_rows("sparse", 300, 200) * np.random.default_rng(0).choice([-1, 1], 200)
    labels = LeaderClustering(threshold).fit_predict(sparse.csr_array(X))
    assert_array_equal(labels, run_pass(X, threshold, "cosine")[0])


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("n_iterations", [1, 4])
@pytest.mark.parametrize("n_features", [4, 24])
def test_refinement_matches_reference(metric, n_iterations, n_features):
    X = make_rows("random", 500, n_features)
    threshold = select_thresholds(X, metric)[1]
    expected = refine_labels(X, run_pass(X, threshold, metric)[0], metric, n_iterations)
    for rows in (X, sparse.csr_array(X)):
        model = LeaderClustering(threshold, metric=metric, n_refinements=n_iterations)
        assert_array_equal(model.fit_predict(rows), expected)
        assert_array_equal(model.cluster_sizes_, np.bincount(expected))


@pytest.mark.parametrize("seed", range(10))
def test_refined_labels_equal_predict_and_are_ordered_with_ties(seed):
    X = make_rows("sparse", 120, 12, seed)
    model = make_leader(2.3, n_refinements=1).fit(X)
    assert_array_equal(model.labels_, model.predict(X))
    assert_array_equal(model.labels_, renumber_by_appearance(model.labels_))


def test_labels_differ_from_predict_without_refinement():
    X = make_column(0, 0.9, 1.4, 1.7, -0.6)
    model = make_leader(1).fit(X)
    assert_array_equal(model.labels_, [0, 0, 0, 0, 1])
    assert_array_equal(model.predict(X), [1, 0, 0, 0, 1])
    model = make_leader(1, n_refinements=1).fit(X)
    assert_array_equal(model.labels_, model.predict(X))


@pytest.mark.parametrize("cuts", list(itertools.product([False, True], repeat=4)))
def test_labels_are_independent_of_batch_boundaries(cuts):
    model = make_leader(2)
    batches = np.split(make_column(0, 10, 1, 11, 20), 1 + np.flatnonzero(cuts))
    labels = np.concatenate([model.partial_fit(batch).labels_ for batch in batches])
    assert_array_equal(labels, [0, 1, 0, 1, 2])
    assert_allclose(model.cluster_centers_, make_column(0.5, 10.5, 20))


def test_partial_fit_preserves_cluster_ids():
    model = make_leader(2)
    assert_array_equal(model.partial_fit(make_column(0, 10)).labels_, [0, 1])
    assert model.transform(make_column(0)).shape == (1, 2)
    assert_array_equal(
        model.partial_fit(make_column(20, 20.5, 21, 0.5)).labels_, [2, 2, 2, 0]
    )
    assert_allclose(model.transform(make_column(0)), [[0.25, 10, 20.5]])


@pytest.mark.parametrize("n_features", [4, 24])
@pytest.mark.parametrize("first", [np.asarray, sparse.csr_array])
def test_stream_with_mixed_containers_and_pickling(n_features, first):
    X = make_rows("tied", 900, n_features)
    batch_model = LeaderClustering(0.1).fit(X)
    model = LeaderClustering(0.1)
    labels = []
    containers = first, sparse.coo_matrix, np.float32, sparse.csc_array
    for container, batch in zip(containers, np.split(X, [1, 300, 310]), strict=True):
        labels.extend(model.partial_fit(container(batch)).labels_)
        model = pickle.loads(pickle.dumps(model))
    assert_array_equal(labels, batch_model.labels_)
    assert_allclose(to_dense(model.cluster_centers_), batch_model.cluster_centers_)


def test_stream_continues_in_new_process(tmp_path):
    X = make_rows("random", 200, 4)
    path = tmp_path / "stream.pickle"
    path.write_bytes(pickle.dumps((make_leader(2).partial_fit(X[:150]), X[150:])))
    code = f"""
import pickle
model, rest = pickle.load(open({str(path)!r}, "rb"))
print(model.partial_fit(rest).labels_.tolist())
"""
    assert run_python(code) == str(make_leader(2).fit_predict(X)[150:].tolist())


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("n_refinements", [0, 2])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_features", [4, 24])
def test_weights_equal_adjacent_repeats(metric, n_refinements, container, n_features):
    X = make_rows("random", 300, n_features)
    weights = np.arange(300) % 4
    options = {"metric": metric, "n_refinements": n_refinements}
    threshold = select_thresholds(X, metric)[1]
    model = LeaderClustering(threshold, **options).fit(
        container(X), sample_weight=weights
    )
    copies = LeaderClustering(threshold, **options).fit(X.repeat(weights, axis=0))
    assert_array_equal(model.labels_.repeat(weights), copies.labels_)
    assert_allclose(to_dense(model.cluster_centers_), copies.cluster_centers_)
    assert_array_equal(model.cluster_sizes_, copies.cluster_sizes_)
    assert_array_equal(model.labels_[::4], model.predict(X[::4]))


def test_only_predict_rejects_distant_rows():
    model = make_leader(2, reject_distant=True).fit(make_column(0, 10, 10))
    assert_array_equal(model.predict(make_column(1.9, 2, 5, 11)), [0, -1, -1, 1])
    assert_array_equal(
        model.set_params(reject_distant=False).predict(make_column(2)), [0]
    )


def test_transform_with_pandas_output():
    model = make_leader(2).set_output(transform="pandas")
    frame = model.fit_transform(make_column(0, 10, 10))
    assert list(frame) == ["leaderclustering0", "leaderclustering1"]
    assert_allclose(frame, [[0, 10], [10, 0], [10, 0]])


def test_score_is_the_silhouette_or_nan():
    X = make_column(0, 1, 10, 11)
    assert make_leader(3).fit(X).score(X) == pytest.approx(0.8997, abs=1e-4)
    assert np.isnan(make_leader(100).fit(X).score(X))


@pytest.mark.parametrize(
    ("threshold", "outcome"), [(0.1, "in its own cluster"), (99, "in one cluster")]
)
def test_degenerate_result_warns(threshold, outcome):
    pattern = f"{outcome}.*are 1 to 11 .*'cosine'.*ThresholdSearchCV"
    with pytest.warns(UserWarning, match=pattern) as records:
        make_leader(threshold).fit(make_column(0, 1, 10, 11))
    assert records[0].filename == __file__


def test_all_zero_input_warns():
    with pytest.warns(UserWarning, match="all zeros"):
        model = LeaderClustering().fit(np.zeros((3, 2)))
    assert model.n_clusters_ == 0
    assert_array_equal(model.predict([[1, 0]]), [-1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 0}, "positive distance"),
        ({"threshold": np.nan}, "positive distance"),
        ({"threshold": "0.5"}, "positive distance"),
        ({"threshold": 2.5}, "metric='euclidean'"),
        ({"metric": "manhattan"}, "'euclidean', 'cosine'"),
        ({"metric": "jaccard"}, "center='first'"),
        ({"metric": "haversine", "threshold": 5}, "divide kilometers"),
        ({"center": "median"}, "'mean', 'first'"),
        ({"max_idle": 0}, "max_idle"),
        ({"max_clusters": 2.5}, "max_clusters"),
        ({"max_idle": 9, "n_refinements": 1}, "n_refinements must be 0"),
        ({"n_refinements": 1.5}, "n_refinements"),
        ({"reject_distant": "yes"}, "reject_distant"),
        ({"verbose": -1}, "verbose"),
    ],
)
def test_invalid_parameters_raise(options, message):
    with pytest.raises(ValueError, match=message):
        LeaderClustering(**options).fit(np.eye(3))


def test_invalid_batch_leaves_model_unchanged():
    model = make_leader(2).partial_fit(make_column(0, 10))
    before = pickle.dumps(model)
    for batch, weights in [
        (make_column(1, np.nan), None),
        ([[1, 2]], None),
        (make_column(1), [-1]),
    ]:
        with pytest.raises(ValueError, match=r"NaN|features|Negative"):
            model.partial_fit(batch, sample_weight=weights)
    assert pickle.dumps(model) == before
    with pytest.raises(ValueError, match="requires the fitted metric"):
        model.set_params(metric="cosine").partial_fit(make_column(1))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_rows", [1, 150, 3000])
@pytest.mark.parametrize("options", [{}, {"max_idle": 400}, {"center": "first"}])
@pytest.mark.parametrize("after_pass", [False, True])
def test_interrupted_batch_leaves_model_unchanged(
    container, n_rows, options, after_pass, monkeypatch
):
    X = make_rows("random", 3600, 6)
    first = container(X[:600] * (X[:600] > -1))
    batch = container(X[-n_rows:])
    model, expected_model = (
        make_leader(1.5, **options).partial_fit(first) for _ in range(2)
    )
    before = pickle.dumps(model)

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        if after_pass:
            patch.setattr(LeaderClustering, "_store_clusters", interrupt)
        else:
            insert = Centers.insert
            patch.setattr(Centers, "insert", lambda *args: insert(*args[:4], interrupt))
        for method in [model.partial_fit] + [model.fit] * (not after_pass):
            with pytest.raises(KeyboardInterrupt):
                method(batch, sample_weight=np.arange(1, n_rows + 1) % 3 / 7)
            assert pickle.dumps(model) == before
    assert_array_equal(
        model.partial_fit(X).labels_, expected_model.partial_fit(X).labels_
    )


def test_wide_sparse_data():
    columns = np.arange(2000) % 1000 * 5000
    X = sparse.csr_array((np.ones(2000), columns, np.arange(2001)), (2000, 5_000_000))
    model = LeaderClustering()
    names = ["c1", "c2", "c3", "c4", "dunn", "silhouette"]
    model.fit(X[:2]).predict(X[:2])
    assert measure_peak_megabytes(lambda: model.fit(X).predict(X)) < 200
    assert_array_equal(model.cluster_sizes_, [2] * 1000)
    assert_array_equal(model.predict(X), model.labels_)
    scores = metrics.cluster_signature(
        X, [model.labels_], metric="cosine", criteria=names
    )
    assert (scores.c2, scores.dunn, scores.c4) == (np.inf, np.inf, 2000)


def test_transform_larger_than_memory_raises(monkeypatch):
    model = make_leader(0.1).fit(make_column(0, 1))
    monkeypatch.setattr(LeaderClustering, "n_clusters_", 2**45)
    with pytest.raises(MemoryError, match="in batches"):
        model.transform(make_column(*range(1000)))


def test_verbose_shows_one_bar_per_task(capsys):
    model = make_leader(2, n_refinements=2, verbose=1).fit(make_column(0, 1, 10))
    assert re.search(r"(?s)pass.* 3/3.*refinement.* 6/6", capsys.readouterr().err)
    model.partial_fit(make_column(5))
    output = capsys.readouterr().err
    assert re.search(r"pass.* 1/1", output)
    assert "refinement" not in output


class TaskRecorder(FitCallback):
    """Records the tasks that end, and requests a stop or raises after one of them."""

    def __init__(self, stop_after=None, raise_after=None):
        self.stop_after = stop_after
        self.raise_after = raise_after
        self.events = []

    def setup(self, estimator, context):
        self.events.append("setup")

    def teardown(self, estimator, context):
        self.events.append("teardown")

    def on_fit_task_begin(self, estimator, context):
        pass

    def on_fit_task_end(self, estimator, context):
        self.events.append(context.task_name)
        if context.task_name == self.raise_after:
            raise RuntimeError("callback failed")
        return context.task_name == self.stop_after


@pytest.mark.parametrize(
    ("container", "n_refinements", "expected"),
    [
        (np.asarray, 0, ["pass"]),
        (np.asarray, 2, ["pass", "refinement"]),
        (lambda X: da.from_array(X, chunks=1), 0, ["pass"]),
    ],
)
def test_callbacks_receive_tasks(container, n_refinements, expected):
    X = container(make_column(0, 1, 10))
    recorder = TaskRecorder()
    model = make_leader(2, n_refinements=n_refinements).set_callbacks(recorder).fit(X)
    assert recorder.events == ["setup", *expected, "fit", "teardown"]
    recorder.events.clear()
    model.partial_fit(X)
    assert recorder.events == ["setup", "pass", "fit", "teardown"]


def test_stop_after_pass_skips_lloyd_iterations():
    X = make_rows("random", 200, 2)
    model = make_leader(1, n_refinements=5)
    model.set_callbacks(TaskRecorder(stop_after="pass")).fit(X)
    labels, _ = run_pass(X, 1, "euclidean")
    assert_array_equal(model.labels_, refine_labels(X, labels, "euclidean", 0))
    assert_array_equal(model.labels_, model.predict(X))
    assert (model.labels_ != refine_labels(X, labels, "euclidean", 5)).any()


@pytest.mark.parametrize("task_name", ["pass", "fit"])
def test_failing_callback_leaves_model_unchanged(task_name):
    model = make_leader(2).partial_fit(make_column(0, 10))
    before = pickle.dumps(model)
    recorder = TaskRecorder(raise_after=task_name)
    with pytest.raises(RuntimeError, match="callback failed"):
        model.set_callbacks(recorder).partial_fit(make_column(1, 20))
    assert recorder.events[-1] == "teardown"
    assert pickle.dumps(model.set_callbacks()) == before


def test_fit_transform_collects_lazy_frame_once():
    executions = []

    def count_execution(frame):
        executions.append(frame)
        return frame

    query = pl.LazyFrame({"x": [0.0, 10.0, 1.0]}).map_batches(count_execution)
    assert_allclose(make_leader(2).fit_transform(query)[:, 1], [10, 0, 9])
    assert len(executions) == 1
