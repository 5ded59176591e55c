"""Extend the labels of a few nodes over the neighbor graph."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from skcq._arrays.labels import map_labels, renumber_labels
from skcq._auto.steering.cluster_graph import (
    aggregate_edges,
    build_indicator,
    find_heaviest_columns,
    get_adjacency,
    sum_by_cluster,
)
from skcq._auto.views import View
from skcq._graph.poisson import solve_poisson

# With more nodes, small communities are classified in place of single nodes.
_MAX_CLASSIFIED_NODES = 4096
# Poisson learning only decides between classes whose votes are nearly equal.
_POISSON_WEIGHT = 0.03
# A constrained node counts as this many nodes in the vote of its neighbors.
_SEED_WEIGHT = 3
_N_SMOOTHING_STEPS = 2
# If the clusters without a label hold at most this fraction of the rows, the labels
# seem to cover most classes, and a small such cluster is probably part of one.
_MAX_UNCOVERED_FRACTION = 0.2
# It is then a new class only if it has this fraction of the mean size of a class, or if
# at most this fraction of its edge weight leads to the known classes.
_MIN_NEW_CLASS_SIZE = 0.5
_MAX_NEW_CLASS_CONDUCTANCE = 0.05

# Partitions of all nodes, each with its probability.
type Ensemble = Sequence[tuple[np.ndarray, float]]


def classify_nodes(
    view: View, labels: np.ndarray, seeds: np.ndarray, ensemble: Ensemble = ()
) -> np.ndarray:
    """Return a class for each node in a cluster of `labels`, and -1 for the others.

    `seeds` holds the classes 0, 1, ... of a few nodes, and -1. Each partition of
    `ensemble` votes for the classes of the seeds that share a node's cluster.
    """
    blocks = np.arange(view.n_nodes)
    if np.count_nonzero(labels >= 0) > _MAX_CLASSIFIED_NODES:
        finest = view.communities.get_coarse_labels([0])[0]
        blocks = np.unique(labels * view.n_nodes + finest, return_inverse=True)[1]
    blocks = renumber_labels(np.where(labels < 0, -1, blocks))
    members = build_indicator(blocks, int(blocks.max()) + 1).T.tocsr()
    n_classes = seeds.max() + 1
    known = build_indicator(seeds, n_classes)
    known = sparse.csr_array(known / np.maximum(known.sum(axis=0), 1))

    sources = (members @ known).toarray()
    sources -= sources.mean(axis=1, keepdims=True)
    scores = solve_poisson(aggregate_edges(get_adjacency(view), blocks), sources)
    scores *= _POISSON_WEIGHT / (scores.std() + 1e-30)
    members = sparse.csr_array(members / members.sum(axis=1)[:, None])
    for partition, probability in ensemble:
        clusters = build_indicator(partition, partition.max() + 1)
        votes = clusters.T @ known
        votes = votes / (votes.sum(axis=1)[:, None] + 0.1)
        scores += probability * ((members @ clusters) @ votes).toarray()
    return np.where(seeds < 0, map_labels(scores.argmax(axis=1), blocks), seeds)


def smooth_labels(
    view: View, labels: np.ndarray, is_seed: np.ndarray, is_free: np.ndarray
) -> np.ndarray:
    """Give each free node in a cluster the label that most of its neighbors have."""
    nodes = np.flatnonzero(is_free & ~is_seed & (labels >= 0))
    if not len(nodes):
        return labels
    ballots = build_indicator(labels, labels.max() + 1)
    ballots.data[is_seed[labels >= 0]] = _SEED_WEIGHT
    votes = get_adjacency(view)[nodes] @ ballots + 1e-6 * ballots[nodes]
    labels = labels.copy()
    labels[nodes] = find_heaviest_columns(votes)
    return labels


def apply_known_classes(
    view: View, labels: np.ndarray, classes: np.ndarray, ensemble: Ensemble
) -> np.ndarray:
    """Return one cluster for each class, and the clusters that belong to no class."""
    is_seed = classes >= 0
    is_new = _find_new_clusters(view, labels, classes, ensemble)
    is_kept = map_labels(is_new, labels) != 0
    known_labels = np.where(is_kept, -1, labels)
    seeds = renumber_labels(classes)
    predicted = classify_nodes(view, known_labels, seeds, ensemble)
    for _ in range(_N_SMOOTHING_STEPS):
        predicted = smooth_labels(view, predicted, is_seed, ~is_kept)
    new_labels = np.where(labels < 0, -1, seeds.max() + 1 + labels)
    return renumber_labels(np.where(is_kept, new_labels, predicted))


def _find_new_clusters(
    view: View, labels: np.ndarray, classes: np.ndarray, ensemble: Ensemble
) -> np.ndarray:
    """Return a mask of the clusters without a seed that are not part of a class."""
    weights = view.nodes.weights
    is_seed = classes >= 0
    sizes = sum_by_cluster(labels, weights)
    has_seed = sum_by_cluster(labels, is_seed) > 0
    # The probability that a node shares its cluster with a seed.
    coverage = np.zeros(view.n_nodes)
    for partition, probability in ensemble:
        coverage += probability * (sum_by_cluster(partition, is_seed) > 0)[partition]
    is_new = ~has_seed & (2 * sum_by_cluster(labels, coverage * weights) < sizes)
    if sizes[is_new].sum() > _MAX_UNCOVERED_FRACTION * sizes.sum():
        return is_new
    class_size = sizes[has_seed].sum() / len(np.unique(classes[is_seed]))
    edges = aggregate_edges(get_adjacency(view), labels)
    is_separate = edges @ has_seed <= _MAX_NEW_CLASS_CONDUCTANCE * edges.sum(axis=1)
    return is_new & (is_separate | (sizes >= _MIN_NEW_CLASS_SIZE * class_size))
