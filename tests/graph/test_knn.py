"""Nearest neighbors, compared with sorting all distances."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skcq._graph import knn
from skcq._graph.knn import (
    brute_force,
    build_neighbor_index,
    detach_neighbor_index,
    extend_neighbor_index,
    query_neighbors,
)
from skcq._runtime import tuning
from tests.distances.reference import compute_distances
from tests.samples import (
    KINDS,
    count_calls,
    make_rows,
    make_separated_blobs,
    make_unit_groups,
)

K = 6


def find_neighbors(X, metric):
    index = build_neighbor_index(X, metric, 0)
    return query_neighbors(index, None, K)


def compute_recall(neighbors, X, metric):
    """Return the recall, after checking that the reported distances are exact."""
    matrix = compute_distances(X, X, metric)
    expected = np.take_along_axis(matrix, neighbors.indices, axis=1)
    is_filled = neighbors.indices >= 0
    assert_allclose(
        neighbors.distances[is_filled], expected[is_filled], rtol=1e-6, atol=1e-11
    )
    return np.mean(is_filled & (expected <= np.sort(matrix)[:, [K - 1]] * (1 + 1e-9)))


@pytest.mark.usefixtures("_threads")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_features", [3, 20])
def test_exact_search_matches_reference(kind, metric, container, n_features):
    X = make_rows(kind, 90, n_features, distance=1e-3)
    indices, distances = find_neighbors(container(X), metric)
    matrix = compute_distances(X, X, metric)
    assert_allclose(distances, np.sort(matrix)[:, :K], atol=1e-11)
    if kind in ("tied", "duplicated", "random"):
        assert_array_equal(indices, matrix.round(10).argsort(kind="stable")[:, :K])


@pytest.mark.usefixtures("_threads")
@pytest.mark.parametrize("kind", [*KINDS, "outlier", "compact"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_screening_does_not_change_exact_search(kind, metric, monkeypatch):
    X = make_rows(kind, 300, 64, distance=1e-4)
    if kind == "outlier":
        X[7, 0] = 1e30
    elif kind == "compact":
        X, _ = make_unit_groups([30] * 5 + [5] * 30, 64, 1e-3)
    expected = find_neighbors(X, metric)
    monkeypatch.setattr(tuning, "MIN_STEPS_FOR_SCREENING", 0)
    monkeypatch.setattr(tuning, "COMPILATION_STEPS", 0)
    screenings = count_calls(monkeypatch, brute_force, "_query_float32")
    indices, distances = find_neighbors(X, metric)
    assert screenings
    assert_array_equal(indices, expected.indices)
    assert_allclose(distances, expected.distances, atol=1e-13)


def test_screening_proves_most_results_exact():
    X = make_rows("random", 500, 64)
    _, is_exact = brute_force._query_float32(X, "euclidean", X, 16)
    assert is_exact.mean() > 0.9


@pytest.mark.usefixtures("_threads", "_approximate_search")
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("n_features", [2, 30, 70])
@pytest.mark.parametrize("outlier", [0, 1e30])
def test_inverted_file_recall(metric, n_features, outlier):
    X, _ = make_separated_blobs(1800, 25, n_features)
    X[7, 0] += outlier
    assert "inverted_file" in build_neighbor_index(X, metric, 0)
    assert compute_recall(find_neighbors(X, metric), X, metric) > 0.9


@pytest.mark.usefixtures("_approximate_search")
@pytest.mark.parametrize("noise", [1e-3, 1e-2])
def test_inverted_file_resolves_compact_groups(noise):
    X, _ = make_unit_groups([40] * 30, 64, noise)
    assert compute_recall(find_neighbors(X, "euclidean"), X, "euclidean") > 0.95


@pytest.mark.usefixtures("_approximate_search")
@pytest.mark.parametrize("scale", [1e-12, 1, 1e30])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_inverted_file_is_independent_of_units(scale, metric):
    X = (make_rows("random", 600, 64) * scale).astype(np.float32)
    assert compute_recall(find_neighbors(X, metric), X, metric) > 0.99


@pytest.mark.usefixtures("_threads", "_approximate_search")
def test_inverted_file_recall_under_jaccard():
    rng = np.random.default_rng(0)
    X = rng.choice(rng.random((30, 200)) < 0.1, 900) ^ (rng.random((900, 200)) < 0.03)
    neighbors = find_neighbors(sparse.csr_array(X, dtype=float), "jaccard")
    assert compute_recall(neighbors, X, "jaccard") == 1


@pytest.mark.usefixtures("_approximate_search")
@pytest.mark.parametrize("metric", ["euclidean", "correlation"])
def test_index_of_subset_equals_index_of_copy(metric):
    X = make_rows("random", 5000, 60)
    subset = np.random.default_rng(0).permutation(5000)[:4000]
    index = build_neighbor_index(X, metric, 0, subset)
    detached = detach_neighbor_index(index)
    assert np.shares_memory(index["rows"], X) == (metric == "euclidean")
    assert not np.shares_memory(detached["rows"], X)
    expected = find_neighbors(X[subset], metric)
    for candidate in (index, detached):
        assert_array_equal(query_neighbors(candidate, None, K), expected)
        first = query_neighbors(candidate, detached["rows"][:50], K)
        assert_array_equal(first.indices, expected.indices[:50])


@pytest.mark.usefixtures("_approximate_search")
@pytest.mark.parametrize(("max_length", "min_recall"), [(1000, 0.99), (12, 0.69)])
@pytest.mark.parametrize("metric", ["cosine", "jaccard"])
def test_inverted_index_recall(max_length, min_recall, metric, monkeypatch):
    monkeypatch.setattr(tuning, "MAX_ROWS_PER_TERM", max_length)
    calls = count_calls(monkeypatch, knn, "InvertedIndexSearch")
    rng = np.random.default_rng(0)
    X = (rng.random((900, 900)) < 0.012) * rng.uniform(1, 2, (900, 900))
    X = X[X.any(axis=1)] if metric == "cosine" else np.sign(X[X.any(axis=1)])
    index = build_neighbor_index(sparse.csr_array(X), metric, 0)
    neighbors = query_neighbors(index, None, K)
    assert calls
    assert compute_recall(neighbors, X, metric) >= min_recall
    subset = query_neighbors(index, index["rows"][:3], K)
    assert_array_equal(subset.indices, neighbors.indices[:3])


@pytest.mark.usefixtures("_approximate_search")
@pytest.mark.parametrize("backend", ["InvertedFileSearch", "InvertedIndexSearch"])
def test_backend_is_built_once_and_not_pickled(backend, monkeypatch):
    calls = count_calls(monkeypatch, knn, backend)
    X = make_rows("random", 600, 200)
    if backend == "InvertedIndexSearch":
        X = sparse.csr_array(X * (X > 1.8))
    index = build_neighbor_index(X, "cosine", 0)
    expected = query_neighbors(index, X, K).indices
    assert_array_equal(query_neighbors(index, X[:1], K).indices, expected[:1])
    assert len(calls) == 1
    payload = pickle.dumps(index)
    assert b"skcq" not in payload
    assert_array_equal(query_neighbors(pickle.loads(payload), X, K).indices, expected)


def test_brute_force_raises_above_row_limit():
    with pytest.raises(ValueError, match="limited to 100,000"):
        build_neighbor_index(np.arange(100_001.0)[:, None], "canberra", 0)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation"])
def test_extended_index_finds_old_and_new_rows(metric, monkeypatch):
    monkeypatch.setattr("skcq._runtime.tuning.MAX_ROWS_FOR_EXACT_NEIGHBORS", 100)
    X = np.random.default_rng(0).normal(size=(600, 8))
    index = extend_neighbor_index(build_neighbor_index(X[:500], metric, 0), X[500:])
    assert "inverted_file" in index
    for queries in None, index["rows"]:
        assert query_neighbors(index, queries, 3).indices[:, 0].tolist() == [
            *range(600)
        ]
