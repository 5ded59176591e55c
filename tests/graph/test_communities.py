import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import adjusted_rand_score

from skcq._graph.communities import Communities
from skcq._graph.construction import build_graph, build_nodes
from skcq._graph.louvain import aggregate_graph, optimize_modularity, split_disconnected
from skcq._runtime import tuning
from tests.graph import reference
from tests.samples import make_rows, make_separated_blobs


def build_test_graph(X):
    rng = np.random.default_rng(0)
    return build_graph(build_nodes(X, np.ones(len(X)), "euclidean", 8, rng))


@pytest.fixture(params=["nodes", "blocks", "repeated blocks"])
def _either_size(request, monkeypatch):
    if request.param != "nodes":
        monkeypatch.setattr(tuning, "MAX_NODES_WITHOUT_BLOCKS", 100)
    if request.param == "repeated blocks":
        monkeypatch.setattr(tuning, "MAX_EDGES_BETWEEN_BLOCKS", 800)


@pytest.mark.parametrize("resolution", [0.3, 1, 8])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("max_nodes", [50, np.inf], ids=["blocks", "nodes"])
def test_modularity_reaches_that_of_reference_louvain(
    resolution, seed, max_nodes, monkeypatch
):
    monkeypatch.setattr(tuning, "MAX_NODES_WITHOUT_BLOCKS", max_nodes)
    graph = build_test_graph(make_rows("random", 300, 3, seed))
    adjacency = reference.to_dense(graph)
    expected = reference.run_louvain(adjacency, resolution)
    labels = Communities(graph).compute_refined_labels(resolution)
    assert (
        reference.compute_modularity(adjacency, labels, resolution)
        > reference.compute_modularity(adjacency, expected, resolution) - 0.01
    )


def test_separated_groups_match_reference_louvain():
    graph = build_test_graph(make_separated_blobs(160, 8)[0])
    expected = reference.run_louvain(reference.to_dense(graph), 0.5)
    labels = Communities(graph).compute_refined_labels(0.5)
    assert labels.max() == 7
    assert adjusted_rand_score(labels, expected) == 1


def test_aggregated_graph_sums_edges_between_communities():
    graph = build_test_graph(make_rows("random", 300, 3))
    (labels,), _, aggregated = optimize_modularity(graph, np.ones(1), np.arange(300), 1)
    membership = np.eye(labels.max() + 1)[labels]
    expected = membership.T @ reference.to_dense(graph) @ membership
    assert_allclose(aggregated.degrees, expected.sum(axis=1), rtol=1e-5)
    np.fill_diagonal(expected, 0)
    for actual in (aggregated, aggregate_graph(graph, labels)):
        assert_allclose(reference.to_dense(actual), expected, rtol=1e-5)


@pytest.mark.usefixtures("_either_size", "_threads")
def test_cut_fractions_match_coarse_labels():
    graph = build_test_graph(make_rows("random", 500, 3))
    adjacency = reference.to_dense(graph)
    communities = Communities(graph)
    expected = [
        adjacency[labels != labels[:, None]].sum() / adjacency.sum()
        for labels in communities.get_coarse_labels()
    ]
    assert expected[0] > expected[-1] == 0
    assert_allclose(communities.cut_fractions, expected, rtol=1e-5)


@pytest.mark.usefixtures("_either_size")
@pytest.mark.parametrize("resolution", [0.1, 1, 8])
def test_communities_are_connected_and_no_merge_raises_modularity(resolution):
    graph = build_test_graph(make_rows("random", 500, 3))
    adjacency = reference.to_dense(graph)
    labels = Communities(graph).compute_refined_labels(resolution)
    internal = adjacency * (labels == labels[:, None])
    assert connected_components(internal)[0] == labels.max() + 1
    membership = np.eye(labels.max() + 1)[labels]
    aggregated = membership.T @ adjacency @ membership
    gains = reference.compute_modularity_matrix(aggregated, resolution)
    assert np.triu(gains, 1).max() < 1e-4 * aggregated.sum(axis=1).max()


@pytest.mark.usefixtures("_either_size")
def test_refined_labels_do_not_depend_on_stored_path():
    graph = build_test_graph(make_rows("random", 500, 3))
    fresh = Communities(graph)
    with_path = Communities(graph)
    with_path.get_coarse_labels()
    for resolution in fresh.resolutions:
        assert_array_equal(
            with_path.compute_refined_labels(resolution),
            fresh.compute_refined_labels(resolution),
        )


@pytest.mark.usefixtures("_either_size")
def test_refinement_splits_disconnected_communities(monkeypatch):
    X, y = make_separated_blobs(400, 8)
    nodes = build_nodes(X, np.ones(400), "euclidean", 8, np.random.default_rng(0))
    monkeypatch.setattr(
        Communities, "_find_initial_labels", lambda *_: np.zeros(400, np.uint32)
    )
    labels = Communities(build_graph(nodes)).compute_refined_labels(0.5)
    assert adjusted_rand_score(labels, y[nodes.first_rows]) == 1


def test_split_disconnected_matches_scipy():
    graph = build_test_graph(make_rows("random", 300, 3))
    labels = np.random.default_rng(0).integers(6, size=300).astype(np.uint32)
    internal = reference.to_dense(graph) * (labels == labels[:, None])
    expected = connected_components(internal)[1]
    assert adjusted_rand_score(split_disconnected(graph, labels), expected) == 1
