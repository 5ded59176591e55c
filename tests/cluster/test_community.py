import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.callback import FitCallback
from sklearn.datasets import make_circles
from sklearn.metrics import adjusted_rand_score, pairwise_distances

from skcq import CommunityClustering, ThresholdSearchCV
from skcq._criteria.adjusted_rand import compute_ari_matrix
from skcq._runtime import tuning
from skcq.cluster import _community
from tests.samples import (
    count_calls,
    make_rows,
    make_rows_for_metric,
    make_separated_blobs,
    make_unit_groups,
)


@pytest.fixture(params=["exact", "approximate"])
def _either_size(request, monkeypatch):
    if request.param != "exact":
        monkeypatch.setattr(tuning, "MAX_ROWS_FOR_EXACT_NEIGHBORS", 100)
        monkeypatch.setattr(tuning, "MAX_NODES_WITHOUT_BLOCKS", 100)
        monkeypatch.setattr(tuning, "MAX_EDGES_BETWEEN_BLOCKS", 800)


@pytest.mark.usefixtures("_either_size")
def test_fit_and_predict_recover_rings():
    X, y = make_circles(900, noise=0.03, factor=0.5, random_state=0)
    model = CommunityClustering(0.004).fit(X[:700])
    expected = y != y[0]
    assert_array_equal(model.predict(X), expected)
    assert_array_equal(model.labels_, expected[:700])


@pytest.mark.usefixtures("_either_size", "_threads")
def test_weights_equal_shuffled_copies():
    rng = np.random.default_rng(0)
    X = make_rows("random", 400, 3)
    copies = rng.integers(0, 4, 400)
    rows = rng.permutation(np.arange(400).repeat(copies))
    weighted = CommunityClustering().fit(X, sample_weight=copies)
    repeated = CommunityClustering().fit(X[rows])
    assert weighted.n_clusters_ > 3
    assert adjusted_rand_score(weighted.labels_[rows], repeated.labels_) == 1
    assert_array_equal(weighted.predict(X), weighted.labels_)


@pytest.mark.parametrize(
    "metric", ["haversine", "correlation", "manhattan", "canberra", "seuclidean"]
)
def test_named_callable_and_precomputed_metrics_agree(metric):
    X = make_rows_for_metric(metric, "random", 80)
    matrix = pairwise_distances(X, metric=metric)
    index = {row.tobytes(): i for i, row in enumerate(X)}

    def look_up_distance(a, b):
        return matrix[index[a.tobytes()], index[b.tobytes()]]

    def find_neighbors(rows, metric):
        model = CommunityClustering(metric=metric)
        assert_array_equal(model.fit_predict(rows), model.predict(rows))
        nodes = model._build_nodes(rows, np.ones(80))
        return nodes.first_rows[nodes.neighbors.indices[nodes.node_of_row]]

    for rows, kind in (X, metric), (matrix, "precomputed"), (X, look_up_distance):
        assert_array_equal(find_neighbors(rows, kind), matrix.argsort()[:, 1:13])


def test_cosine_ignores_norms_and_labels_zero_rows_as_noise():
    X, y = make_unit_groups([20] * 8, 64, 0.08)
    X = X * np.random.default_rng(0).lognormal(size=(160, 1))
    X[5] = 0
    model = CommunityClustering().fit(X)
    assert model.metric_ == "cosine"
    assert model.labels_[5] == -1
    assert adjusted_rand_score(np.delete(y, 5), np.delete(model.labels_, 5)) == 1


def test_callbacks_and_verbose_report_same_tasks(capsys):
    class TaskRecorder(FitCallback):
        def on_fit_task_begin(self, estimator, context):
            task_names.append(context.task_name)

    task_names = []
    model = CommunityClustering(verbose=1).set_callbacks(TaskRecorder())
    model.fit(make_separated_blobs()[0])
    assert task_names == ["fit", "neighbors", "communities"]
    output = capsys.readouterr().err
    assert "neighbors: 100%" in output
    assert "communities: 100%" in output


@pytest.mark.usefixtures("_either_size")
def test_skops_round_trip():
    skops_io = pytest.importorskip("skops.io")
    X, _ = make_separated_blobs()
    model = CommunityClustering().fit(X)
    payload = skops_io.dumps(model)
    loaded = skops_io.loads(payload, trusted=skops_io.get_untrusted_types(data=payload))
    assert_array_equal(loaded.predict(X + 0.01), model.predict(X + 0.01))


def test_small_communities_are_noise():
    X = np.vstack([make_separated_blobs(200, 2)[0], 500 + make_rows("random", 15, 4)])
    model = CommunityClustering(0.1, min_cluster_size=0.1).fit(X)
    assert model.n_clusters_ == 2
    assert_array_equal(model.labels_ < 0, np.arange(215) >= 200)


def test_search_builds_graph_once(monkeypatch):
    calls = count_calls(monkeypatch, _community, "build_nodes")
    X, y = make_separated_blobs(400, 6)
    search = ThresholdSearchCV(CommunityClustering()).fit(X)
    assert len(calls) == 1
    assert adjusted_rand_score(y, search.labels_) == 1
    assert_array_equal(
        CommunityClustering(search.best_threshold_).fit_predict(X), search.labels_
    )


def test_ari_matrix_matches_sklearn():
    rng = np.random.default_rng(0)
    A = np.array([rng.integers(count, size=60) for count in (1, 2, 5, 40, 900)])
    expected = [[adjusted_rand_score(a, b) for b in A[:4]] for a in A]
    assert_allclose(compute_ari_matrix(A, A[:4]), expected, atol=1e-12)


@pytest.mark.parametrize(
    "parameters",
    [{"resolution": 0}, {"n_neighbors": 0}, {"metric": "no"}, {"min_cluster_size": 0}],
)
def test_invalid_parameter_raises(parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        CommunityClustering(**parameters).fit(make_separated_blobs()[0])
