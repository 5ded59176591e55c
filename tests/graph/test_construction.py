import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skcq._graph import construction
from skcq._graph.construction import build_graph, build_nodes, renumber_by_first_row
from tests.distances.reference import compute_distances
from tests.graph import reference
from tests.samples import make_rows


@pytest.mark.usefixtures("_threads")
@pytest.mark.parametrize("kind", ["random", "tied", "duplicated", "far", "outliers"])
@pytest.mark.parametrize("fraction", [1, 0.5])
@pytest.mark.parametrize("block_size", [16, 4096])
def test_graph_matches_reference(kind, fraction, block_size, monkeypatch):
    monkeypatch.setattr(construction, "_NODES_PER_BLOCK", block_size)
    rng = np.random.default_rng(0)
    X = make_rows(kind, 150, 4)
    if kind == "outliers":
        X[:15] *= rng.uniform(2, 20, (15, 1))
    nodes = build_nodes(X, rng.uniform(1, 3, 150), "euclidean", 7, rng)
    mask = rng.random(len(nodes.weights)) < fraction
    distances = compute_distances(X[nodes.first_rows], X[nodes.first_rows], "euclidean")
    expected = reference.build_adjacency(distances, nodes.weights, 7, mask)
    graph = build_graph(nodes, None if fraction == 1 else mask)
    assert_allclose(reference.to_dense(graph), expected, rtol=1e-5)
    assert_allclose(graph.degrees, expected.sum(axis=1), rtol=1e-5)
    assert (graph.weights > 0).all()


def test_graph_of_texts_matches_reference():
    rng = np.random.default_rng(0)
    X = sparse.random_array((120, 200), density=0.06, format="csr", rng=rng)
    nodes = build_nodes(X, np.ones(120), "cosine", None, rng)
    rows = X[nodes.first_rows].toarray()
    similarities = np.maximum(1 - compute_distances(rows, rows, "cosine"), 0)
    np.fill_diagonal(similarities, 0)
    is_neighbor = (-similarities).argsort().argsort() < round(3 * np.sqrt(120))
    directed = is_neighbor * similarities**1.5
    degrees = (directed + directed.T).sum(axis=1)
    expected = (directed + directed.T) / np.sqrt(np.outer(degrees, degrees))
    assert_allclose(reference.to_dense(build_graph(nodes)), expected, atol=1e-6)


def test_rows_without_shared_terms_have_no_edge():
    X = np.kron(np.eye(5), make_rows("random", 4, 3) ** 2)
    rng = np.random.default_rng(0)
    nodes = build_nodes(sparse.csr_array(X), np.ones(20), "cosine", 8, rng)
    groups = nodes.first_rows // 4
    sources, targets = reference.to_dense(build_graph(nodes)).nonzero()
    assert len(sources) == 20 * 3
    assert_array_equal(groups[sources], groups[targets])


def test_nodes_merge_duplicates_and_exclude_rows():
    X = np.array([[1.0, 0], [0, 0], [1, 1], [2, 0], [3, 1], [1, 2]])
    weights = np.array([1.0, 1, 2, 3, 0, 5])
    nodes = build_nodes(X, weights, "cosine", None, np.random.default_rng(0))
    assert_array_equal(nodes.node_of_row < 0, [0, 1, 0, 0, 1, 0])
    assert_array_equal(nodes.zero_weight_rows, [4])
    node_ids = nodes.node_of_row[[0, 2, 3, 5]]
    assert_array_equal(nodes.first_rows[node_ids], [0, 2, 0, 5])
    assert_array_equal(nodes.weights[node_ids], [4, 2, 4, 5])
    labels = renumber_by_first_row(np.array([7, 3, 5]), nodes)
    assert_array_equal(labels[node_ids], [0, 1, 0, 2])
