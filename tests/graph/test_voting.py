import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skcq._graph.construction import build_nodes
from skcq._graph.voting import collect_node_votes, collect_votes
from tests.distances.reference import compute_distances
from tests.graph import reference
from tests.samples import make_rows

N_NEIGHBORS = 5


def build_labeled_nodes(metric):
    rng = np.random.default_rng(0)
    X = make_rows("duplicated", 300, 3)
    nodes = build_nodes(X, rng.uniform(1, 9, 300), metric, N_NEIGHBORS, rng)
    return nodes, rng.integers(-4, 4, len(nodes.weights)).clip(-1)


@pytest.mark.usefixtures("_threads")
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_votes_match_reference(metric):
    nodes, node_labels = build_labeled_nodes(metric)
    rows = nodes.neighbor_index["rows"]
    queries = np.vstack([rows, make_rows("random", 200, 3, seed=1)])
    expected_labels, expected_fractions = np.transpose(
        [
            reference.count_votes(distances, node_labels, nodes.weights, N_NEIGHBORS)
            for distances in compute_distances(queries, rows, metric)
        ]
    )
    votes = collect_votes(nodes.neighbor_index, nodes.weights, N_NEIGHBORS, queries)
    counts = np.zeros((len(queries), 4))
    for out in (None, counts):
        labels, fractions = votes.count_votes(node_labels, out=out)
        assert_array_equal(labels, expected_labels)
        assert_allclose(fractions, expected_fractions, rtol=1e-5)
    assert_array_equal(counts.argmax(axis=1)[labels >= 0], labels[labels >= 0])
    node_votes = collect_node_votes(nodes)
    assert_allclose(node_votes.count_votes(node_labels)[1], fractions[: len(rows)])
    assert_allclose(node_votes.mean_distances, votes.mean_distances[: len(rows)])


def test_only_masked_neighbors_of_included_rows_vote():
    nodes, node_labels = build_labeled_nodes("euclidean")
    queries = make_rows("random", 50, 3, seed=1)
    index = nodes.neighbor_index
    votes = collect_votes(index, nodes.weights, N_NEIGHBORS, queries, np.arange(10))
    mask = np.tile(np.arange(N_NEIGHBORS) == 2, (50, 1))
    labels, _ = votes.count_votes(node_labels, mask)
    assert_array_equal(labels[:10], -1)
    assert_array_equal(labels[10:], node_labels[votes.neighbors.indices[10:, 2]])
