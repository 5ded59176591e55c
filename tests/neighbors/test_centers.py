"""Each search backend, forced on small inputs, against the reference."""

import pickle
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from skcq import LeaderClustering
from skcq._leader.refinement import refine_clusters
from skcq._neighbors.centers import Centers, projections
from skcq._neighbors.centers.blas import BlasBackend
from skcq._neighbors.centers.boxes import BoxBackend
from skcq._neighbors.centers.brute_force import BruteForceBackend
from skcq._neighbors.centers.postings import PostingsBackend, TermTableBackend
from skcq._neighbors.centers.projections import ProjectionBackend
from skcq._neighbors.centers.rare_terms import RareTermsBackend
from skcq._neighbors.projections import ProjectionBasis
from skcq._runtime import tuning
from skcq._validation.arrays import check_rows
from tests.leader.reference import (
    refine_labels,
    run_pass,
    run_stream,
)
from tests.neighbors.reference import (
    compute_distances,
    compute_pairwise_distances,
    predict_labels,
)
from tests.samples import KINDS, make_rows, make_rows_for_metric, to_dense

pytestmark = pytest.mark.filterwarnings("ignore:threshold=.* left every row")

BACKENDS = {
    "blas": BlasBackend,
    "brute force_backend": BruteForceBackend,
    "boxes": BoxBackend,
    "projections": ProjectionBackend,
    "axes": ProjectionBackend,
    "sequential": ProjectionBackend,
    "postings": PostingsBackend,
    "term table": TermTableBackend,
    "rare terms": RareTermsBackend,
}


def force_backend(backend_type, monkeypatch):
    def select_backend(store, *_, inserts, allow_abort=True):
        if not allow_abort:
            return BlasBackend
        is_unsupported = backend_type is RareTermsBackend and not store.angular
        return PostingsBackend if is_unsupported else backend_type

    monkeypatch.setattr("skcq._neighbors.centers.index.select_backend", select_backend)


def select_random_axes(rows, centers, squared_threshold):
    """Any orthonormal axes must give the same labels."""
    axes = np.linalg.qr(make_rows("random", rows.shape[1], rows.shape[1]))[0]
    return axes[: max(1, rows.shape[1] * 2 // 3)].astype(np.float32)


@pytest.fixture(params=BACKENDS)
def container(request, monkeypatch):
    """Force a backend, and return the array type that it requires."""
    force_backend(BACKENDS[request.param], monkeypatch)
    if request.param != "sequential":
        monkeypatch.setattr(tuning, "MAX_CACHED_CODES", 0)
    if request.param == "axes":
        monkeypatch.setattr(tuning, "MIN_CENTERS_FOR_AXES", 1)
        monkeypatch.setattr(tuning, "AXES_COST", 0)
        monkeypatch.setattr(projections, "select_principal_axes", select_random_axes)
    monkeypatch.setattr(tuning, "MIN_CENTERS_OF_COMMON_TERM", 0)
    accepts_sparse = issubclass(BACKENDS[request.param], PostingsBackend)
    return sparse.csr_array if accepts_sparse else np.asarray


@cache
def compute_expected_pass(kind, n_features, metric):
    # Under cosine, all rows would tie at the default offset.
    X = make_rows(kind, 500, n_features, distance=1e-3 if metric == "cosine" else 1)
    distances = compute_pairwise_distances(X[:200], metric)
    threshold = np.quantile(distances[distances > 0], 0.004, method="lower")
    labels, means = run_pass(X, threshold, metric)
    return X, threshold, labels, predict_labels(X[::3], means, metric)


@pytest.mark.usefixtures("_threads")
@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_features", [5, 15])
def test_backend_matches_reference(container, kind, n_features, metric):
    X, threshold, labels, predicted = compute_expected_pass(kind, n_features, metric)
    model = LeaderClustering(threshold, metric=metric).partial_fit(container(X[:300]))
    assert_array_equal(model.labels_, labels[:300])
    assert_array_equal(model.partial_fit(container(X[300:])).labels_, labels[300:])
    assert_array_equal(model.predict(container(X[::3])), predicted)


@pytest.mark.parametrize("scale", [1e-60, 1e-22, 2e18, 1e19, 1e60])
def test_scales_outside_float32_range(container, scale):
    X = make_rows("random", 300, 9)
    X[::3] *= scale
    threshold = 3 * max(scale, 1)
    model = LeaderClustering(threshold, metric="euclidean").fit(container(X))
    labels, means = run_pass(X, threshold, "euclidean")
    assert_array_equal(model.labels_, labels)
    assert_array_equal(model.predict(X), predict_labels(X, means, "euclidean"))
    near = model.set_params(reject_distant=True, threshold=threshold / 2).predict(X)
    assert_array_equal(near, predict_labels(X, means, "euclidean", threshold / 2))


@pytest.mark.parametrize("sentinel", [-999_999, 2**31 - 1])
def test_sentinel_value_in_many_rows(container, sentinel):
    X = make_rows("random", 600, 5)
    X[::3, 0] = sentinel
    X[1::6, 1:] = X[::6, 1:]  # These rows differ only in the sentinel.
    model = LeaderClustering(0.9, metric="euclidean")
    for batch in np.split(X, 3):
        model = pickle.loads(pickle.dumps(model)).partial_fit(container(batch))
    labels, means = run_pass(np.where(sentinel == X, 99, X), 0.9, "euclidean")
    assert_array_equal(model.labels_, labels[400:])
    expected = predict_labels(np.where(sentinel == X, 99, X), means, "euclidean")
    assert_array_equal(model.predict(container(X)), expected)
    backend = model._clusters.centers._store
    if isinstance(backend, BoxBackend):
        assert backend._dtype is np.float64
    if isinstance(backend, ProjectionBackend):
        assert_array_equal(np.isnan(backend.basis.origin), [1, 0, 0, 0, 0])


def test_axes_are_dropped_if_they_prune_too_little(monkeypatch):
    monkeypatch.setattr(tuning, "COMPILATION_STEPS", 0)
    means = make_rows("random", 600, 40)
    X = make_rows("random", 2000, 40, 1)
    axes = np.eye(40, dtype=np.float32)[:4]
    index = Centers(
        means,
        np.ones(600),
        "euclidean",
        ProjectionBasis(False, np.zeros(40), axes, True),
    )
    expected = predict_labels(X, means, "euclidean")
    assert_array_equal(index.find_nearest(X).labels, expected)
    assert (
        index._query_backends[ProjectionBackend]._backend_without_axes.basis.axes
        is None
    )


def test_axes_are_computed_once_amortized(monkeypatch):
    force_backend(ProjectionBackend, monkeypatch)
    monkeypatch.setattr(tuning, "MIN_CENTERS_FOR_AXES", 100)
    monkeypatch.setattr(projections, "select_principal_axes", select_random_axes)
    monkeypatch.setattr(
        ProjectionBackend, "get_spare_capacity", staticmethod(lambda *_: 10_000)
    )
    means = make_rows("random", 120, 20)
    X = np.tile(means, (20, 1))
    assert LeaderClustering(0.01).fit(X)._clusters.centers._store.basis.axes is not None
    model = LeaderClustering(0.01).fit(means)
    assert_array_equal(model.predict(X), np.tile(np.arange(120), 20))
    assert model._clusters.centers._store.basis.axes is None
    assert (
        model._clusters.centers._query_backends[ProjectionBackend].basis.axes
        is not None
    )


@pytest.mark.usefixtures("_threads")
@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_rows_are_projected_once_for_all_iterations(metric, monkeypatch):
    force_backend(ProjectionBackend, monkeypatch)
    X = make_rows("random", 700, 20)
    row_counts = []
    project_rows = ProjectionBasis.project_rows
    labels = predict_labels(X, X[:9], metric)

    def count_rows(basis, rows, *args):
        row_counts.append(len(rows))
        return project_rows(basis, rows, *args)

    monkeypatch.setattr(ProjectionBasis, "project_rows", count_rows)
    start = Centers(X[:9], np.ones(9), metric)
    actual = refine_clusters(start, X, np.ones(len(X)), 5)[1]
    assert_array_equal(actual, refine_labels(X, labels, metric, 4))
    assert sum(row_counts) == len(X) + 6 * 9


@pytest.mark.parametrize(("distance", "aborts"), [(0, False), (1e5, True)])
def test_brute_force_aborts_on_distant_groups(distance, aborts, monkeypatch):
    monkeypatch.setattr(tuning, "COMPILATION_STEPS", 0)
    X = make_rows("random", 3000, 2)
    X[1::3] += distance
    index = Centers(X[:200], np.ones(200), "euclidean")
    expected = predict_labels(X, X[:200], "euclidean")
    assert_array_equal(index.find_nearest(X).labels, expected)
    assert list(index._query_backends) == [BruteForceBackend, BoxBackend][: 1 + aborts]


def test_small_query_falls_back_after_brute_force_aborts(monkeypatch):
    X = np.arange(64.0)[:, None] * 2
    with monkeypatch.context() as patch:
        force_backend(BruteForceBackend, patch)
        model = LeaderClustering(1, metric="euclidean").fit(X)
    halfway = np.resize(X[:-1] + 1, (70, 1))  # Each row is an ambiguous tie.
    assert_array_equal(model.predict(halfway), np.arange(70) % 63)
    assert list(model._clusters.centers._query_backends) == [BlasBackend]


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("kind", KINDS)
def test_partial_lloyd_iterations_match_reference(container, kind, metric, monkeypatch):
    monkeypatch.setattr(tuning, "MIN_CENTERS_FOR_INCREMENTAL_LLOYD", 0)
    monkeypatch.setattr(tuning, "MAX_MOVED_FRACTION", 2)
    X, threshold, labels, _ = compute_expected_pass(kind, 5, metric)
    model = LeaderClustering(threshold, metric=metric, n_refinements=4).fit(
        container(X)
    )
    assert_array_equal(model.labels_, refine_labels(X, labels, metric, 4))


def test_zero_center_has_cosine_distance_one(container):
    means, rows = np.abs(np.split(make_rows("random", 80, 9), 2))
    means[7] = 0
    for sign in (1, -1):
        expected = predict_labels(sign * rows, means, "cosine")
        index = Centers(container(means), np.ones(40), "cosine")
        assert_array_equal(index.find_nearest(sign * rows).labels, expected)
    assert set(expected) == {7}


@pytest.mark.usefixtures("_threads")
@pytest.mark.parametrize(
    ("metric", "threshold"), [("cosine", 0.12), ("euclidean", 1.7)]
)
def test_principal_axes_with_precomputed_bounds(metric, threshold, monkeypatch):
    monkeypatch.setattr(tuning, "COMPILATION_STEPS", 0)
    monkeypatch.setattr(tuning, "MIN_CENTERS_FOR_AXES", 100)
    monkeypatch.setattr(tuning, "AXES_COST", 0)
    monkeypatch.setattr(tuning, "MAX_CACHED_CODES", 0)
    monkeypatch.setattr(ProjectionBackend, "get_block_size", lambda n_centers: 300)
    X = make_rows("random", 2000, 96) * np.where(np.arange(96) < 8, 1, 0.05)
    model = LeaderClustering(threshold, metric=metric).fit(X)
    refined_model = LeaderClustering(threshold, metric=metric, n_refinements=1).fit(X)
    labels, _ = run_pass(X, threshold, metric)
    assert len(model._clusters.centers._store.basis.axes) < 48
    assert len(refined_model._clusters.centers._store.basis.axes) < 48
    assert_array_equal(model.labels_, labels)
    assert_array_equal(refined_model.labels_, refine_labels(X, labels, metric, 1))


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("n_features", [2, 30])
@pytest.mark.parametrize("seed", range(3))
def test_brute_force_with_drifting_centers_matches_reference(
    n_features, metric, seed, monkeypatch
):
    force_backend(BruteForceBackend, monkeypatch)
    X = make_rows("random", 1500, n_features, seed)
    weights = 1 + 40 * (np.arange(len(X)) % 97 == 0)
    quantile = 0.5 if n_features == 2 else 0.03 if metric == "euclidean" else 0.3
    threshold = np.quantile(compute_pairwise_distances(X[:200], metric), quantile)
    model = LeaderClustering(threshold, metric=metric).fit(X, sample_weight=weights)
    labels, _ = run_pass(X.repeat(weights, axis=0), threshold, metric)
    assert model.n_clusters_ > 1
    assert_array_equal(model.labels_.repeat(weights), labels)


def make_rows_with_common_terms(seed, signed):
    """Return rows with a few rare terms each, and three common terms."""
    rng = np.random.default_rng(seed)
    X = rng.integers(1, 4, (500, 300)) * (rng.random((500, 300)) < 0.012)
    X[250:] += X[:250] * (rng.random((250, 1)) < 0.5)
    X[:, :3] = rng.integers(1, 3, (500, 3)) * (rng.random((500, 3)) < [1, 0.6, 0.3])
    return X * rng.choice([-1.0, 1.0] if signed else [1.0], X.shape)


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("threshold", [0.1, 0.35, 0.6, 1.0, 1.05])
@pytest.mark.parametrize(
    ("metric", "center"), [("cosine", "mean"), ("jaccard", "first")]
)
def test_deferred_common_terms_match_reference(
    metric, center, threshold, signed, monkeypatch
):
    force_backend(RareTermsBackend, monkeypatch)
    monkeypatch.setattr(tuning, "MIN_CENTERS_OF_COMMON_TERM", 3)
    X = make_rows_with_common_terms(0, signed)
    threshold = min(threshold, 1 + (center == "mean"))
    model = LeaderClustering(threshold, metric=metric, center=center)
    labels, centers_by_id = run_stream(X, threshold, metric, center=center)
    assert_array_equal(model.fit_predict(sparse.csr_array(X)), labels)
    new = np.vstack([X[::5], make_rows_with_common_terms(1, signed)[::5]])
    expected = predict_labels(new, np.array(list(centers_by_id.values())), metric)
    assert_array_equal(model.predict(sparse.csr_array(new)), expected)


def test_hash_collisions_between_terms():
    X = make_rows("sparse", 300, 40)
    narrow = sparse.csr_array(X)
    wide = sparse.csr_array((narrow.data, narrow.indices * 2**20, narrow.indptr))
    labels = LeaderClustering(0.5).fit_predict(wide)
    assert_array_equal(labels, run_pass(X, 0.5, "cosine")[0])


def test_permuted_sparse_centers_far_from_origin():
    means = 1000 + make_rows("random", 20, 5)
    sums = sparse.csc_array(means)[np.arange(20)[::-1]]
    index = Centers(sums, np.ones(20), "euclidean")
    labels = index.find_nearest(check_rows(sparse.csr_array(means))).labels
    assert_array_equal(labels, np.arange(20)[::-1])


@pytest.mark.parametrize("seed", range(4))
def test_refined_sparse_rows_far_from_origin(seed):
    X = 30 + make_rows("random", 600, 5, seed)
    model = LeaderClustering(1.5, metric="euclidean", n_refinements=3)
    expected = refine_labels(X, run_pass(X, 1.5, "euclidean")[0], "euclidean", 3)
    assert_array_equal(model.fit_predict(sparse.csr_array(X)), expected)
    assert_array_equal(model.predict(sparse.csr_array(X)), expected)


@cache
def compute_expected_stream(metric, kind, center, max_idle, max_clusters):
    X = make_rows_for_metric(metric, kind, 400)
    weights = np.random.default_rng(0).choice([1, 1, 1, 3], len(X))
    distances = compute_pairwise_distances(X[:200], metric)
    threshold = np.quantile(distances[distances > 1e-9], 0.03, method="lower")
    # On the sphere, two formulas do not agree to the 12 digits of a tie.
    threshold *= 1.001 if metric == "haversine" else 1
    options = {"center": center, "max_idle": max_idle, "max_clusters": max_clusters}
    copies = X.repeat(weights, axis=0)
    expected = run_stream(copies, threshold, metric, **options)
    return X, weights, LeaderClustering(threshold, metric=metric, **options), expected


@pytest.mark.parametrize(
    "options",
    [
        ("mean", None, None),
        ("first", None, None),
        ("mean", 30, None),
        ("mean", None, 1),
        ("first", 60, 25),
    ],
    ids=str,
)
@pytest.mark.parametrize("kind", ["random", "tied"])
def test_stream_matches_reference(container, kind, options):
    metrics = ["euclidean", "cosine"]
    if container is np.asarray:
        metrics += ["correlation", "haversine"]
    elif options[0] == "first":
        metrics += ["jaccard"]
    for seed, metric in enumerate(metrics):
        X, weights, model, (labels, centers_by_id) = compute_expected_stream(
            metric, kind, *options
        )
        model = clone(model)
        actual = []
        rng = np.random.default_rng(seed)
        for rows in np.split(np.arange(len(X)), np.unique(rng.integers(1, 400, 6))):
            n_created = max(actual, default=-1) + 1
            actual.extend(
                model.partial_fit(container(X[rows]), None, weights[rows]).labels_
            )
            assert_array_equal(model.new_clusters_, range(n_created, max(actual) + 1))
            if rng.random() < 0.4:
                model = pickle.loads(pickle.dumps(model))
        assert_array_equal(np.repeat(actual, weights), labels)
        ids = np.array(list(centers_by_id))
        means = np.array(list(centers_by_id.values()))
        assert_array_equal(model.cluster_ids_, ids)
        assert_array_equal(model.cluster_sizes_, np.bincount(labels + 1)[ids + 1])
        assert_allclose(to_dense(model.cluster_centers_), means, atol=1e-9)
        nearest = predict_labels(X[:40], means, metric)
        assert_array_equal(
            model.predict(container(X[:40])), np.append(ids, -1)[nearest]
        )
        expected_distances = compute_distances(X[:40], means, metric)
        assert_allclose(
            model.transform(container(X[:40])), expected_distances, atol=1e-7
        )
        batch_model = clone(model).fit(container(X), sample_weight=weights)
        assert_array_equal(batch_model.labels_, actual)
