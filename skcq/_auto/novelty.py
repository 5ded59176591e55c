"""Find the regions of new data in which the previous training data had no rows.

This is a nearest-neighbor two-sample test. Where both samples have the same density, a
new node has on average one new neighbor that is nearer than every previous row. Unlike
a distance, that count depends neither on the density nor on the dimension.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skcq._arrays.labels import group_indices, map_labels, renumber_labels
from skcq._auto.changes import compute_fractions, sum_weights
from skcq._auto.identity import find_constrained_clusters
from skcq._auto.prior import Prior
from skcq._auto.steering.cluster_graph import aggregate_edges, get_adjacency
from skcq._auto.views import View
from skcq._graph.construction import Nodes
from skcq._graph.voting import collect_node_votes

# Counts are averaged over this many neighbors, which also connect a novel region.
_N_AVERAGED_NEIGHBORS = 10
# The least score in a novel region, and in its core.
_MIN_SCORE = 2.5
_MIN_CORE_SCORE = 5
# The first decile of the mean counts in an unchanged cluster is seldom above this.
_MAX_NULL_DECILE = 1.2
# Unless clusters are trusted, one is novel as a whole above this fraction of its rows.
_MIN_NOVEL_FRACTION = 0.8
# Scores are also high where a populated region got denser. So most rows of a new group
# must exceed this quantile of the other rows' relative distances, or this score.
_ATYPICAL_QUANTILE = 0.6
_CONCLUSIVE_SCORE = 10
# A cluster has drifted if it grew by less than this fraction of its novel rows.
_MIN_GROWTH = 0.25
# A cluster whose other rows grew by this factor has expanded into its novel ones.
_EXPANSION_FACTOR = 2.5
# A cluster has left its region if its rows there fell by this factor.
VANISHING_FACTOR = 4
# Two new groups are joined if this fraction of either's edge weight leads to the other,
# up to this multiple of the size of the largest previous cluster.
_MIN_JOINING_FRACTION = 0.02
_MAX_JOINED_SIZE_RATIO = 2


def find_novel_groups(
    view: View, labels: np.ndarray, prior: Prior, is_trusted: bool
) -> np.ndarray:
    """Label the groups of nodes that continue no previous cluster, and others -1.

    They are whole clusters of `labels` or, unless those are trusted, also parts and
    unions of them.
    """
    nodes = view.nodes
    weights = nodes.weights
    scores = _compute_novelty_scores(nodes, prior)
    regions = _find_novel_regions(nodes, scores)
    is_novel = regions >= 0
    is_drift = _find_drifted_nodes(
        prior, is_novel | (compute_fractions(labels, is_novel, weights) > 0.5), weights
    )
    is_novel &= compute_fractions(regions, is_drift, weights) <= 0.5

    is_unrelated = prior.is_unrelated | (prior.labels < 0)
    is_whole = compute_fractions(labels, is_unrelated, weights) > 0.5
    min_fraction = 0.5 if is_trusted else _MIN_NOVEL_FRACTION
    is_whole |= compute_fractions(labels, is_novel, weights) > min_fraction
    if is_trusted:
        return np.where(is_whole, labels, -1)
    is_whole &= np.bincount(labels + 1, weights)[labels + 1] > np.log2(len(labels))
    parts = _find_novel_regions(nodes, scores * (is_novel & ~is_whole & (labels >= 0)))
    groups = np.where(parts < 0, -1, labels.max() + 1 + parts)
    groups = _drop_typical_groups(np.where(is_whole, labels, groups), prior, scores)
    largest_size = (
        weights.sum() * prior.sizes.max(initial=0) / max(prior.sizes.sum(), 1)
    )
    return _join_adjacent_groups(view, groups, _MAX_JOINED_SIZE_RATIO * largest_size)


def _compute_novelty_scores(nodes: Nodes, prior: Prior) -> np.ndarray:
    """Return about 1 for each familiar node, and more for a novel one."""
    own_distances = collect_node_votes(nodes).mean_distances
    scale = np.median(prior.distances / np.maximum(own_distances, 1e-30))
    limits = prior.nearest_distances / max(scale, 1e-30)
    counts = (nodes.neighbors.distances < limits[:, None]).sum(axis=1)
    indices = nodes.neighbors.indices[:, :_N_AVERAGED_NEIGHBORS]
    totals = counts + np.where(indices < 0, counts[:, None], counts[indices]).sum(
        axis=1
    )
    scores = totals / (indices.shape[1] + 1)
    # In a cluster that has grown or moved as a whole, all counts are high. The square
    # allows for their variance, which grows too.
    for members in group_indices(prior.labels, prior.labels.max() + 1):
        if len(members) > _N_AVERAGED_NEIGHBORS:
            decile = np.quantile(scores[members], 0.1)
            scores[members] /= max(decile / _MAX_NULL_DECILE, 1) ** 2
    return scores


def _find_novel_regions(nodes: Nodes, scores: np.ndarray) -> np.ndarray:
    """Label the connected regions of high `scores` that are too large for chance."""
    n_nodes = len(scores)
    is_candidate = scores >= _MIN_SCORE
    indices = nodes.neighbors.indices[:, :_N_AVERAGED_NEIGHBORS]
    is_edge = is_candidate[:, None] & (map_labels(is_candidate, indices) > 0)
    edges = is_edge.nonzero()[0], indices[is_edge]
    graph = sparse.coo_array((np.ones(is_edge.sum()), edges), (n_nodes, n_nodes))
    regions = connected_components(graph, directed=False)[1]
    core_sizes = np.bincount(regions, scores >= _MIN_CORE_SCORE)[regions]
    # By chance, m adjacent nodes are all new with a probability of 2**-m.
    return renumber_labels(np.where(core_sizes > np.log2(n_nodes), regions, -1))


def _find_drifted_nodes(
    prior: Prior, is_novel: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return a mask of the nodes whose cluster has moved or expanded.

    A new group instead adds rows to the cluster that is predicted for it, and leaves
    that cluster's own rows in place.
    """
    sizes = sum_weights(prior.labels, weights, len(prior.sizes))
    novel_sizes = sum_weights(prior.labels, weights * is_novel, len(sizes))
    is_present = sizes > 0
    ratios = sizes[is_present] / prior.sizes[is_present]
    expected_sizes = prior.sizes * (np.median(ratios) if len(ratios) else 0)
    has_drifted = sizes - expected_sizes < _MIN_GROWTH * novel_sizes
    has_drifted |= VANISHING_FACTOR * (sizes - novel_sizes) < expected_sizes
    has_drifted |= sizes - novel_sizes > _EXPANSION_FACTOR * expected_sizes
    return map_labels(has_drifted, prior.labels) > 0


def _drop_typical_groups(
    groups: np.ndarray, prior: Prior, scores: np.ndarray
) -> np.ndarray:
    """Label -1 the `groups` that are as near to the previous rows as other nodes."""
    if (groups >= 0).all():
        return groups
    limit = np.quantile(prior.relative_distances[groups < 0], _ATYPICAL_QUANTILE)
    ones = np.ones(len(groups))
    is_kept = compute_fractions(groups, prior.relative_distances >= limit, ones) > 0.5
    is_kept |= compute_fractions(groups, scores >= _CONCLUSIVE_SCORE, ones) > 0.5
    return np.where(is_kept, groups, -1)


def _join_adjacent_groups(
    view: View, groups: np.ndarray, max_size: float
) -> np.ndarray:
    """Join the `groups` that share many edges, the most closely connected first."""
    groups = renumber_labels(groups)
    if groups.max() < 1:
        return groups
    adjacency = get_adjacency(view)
    degrees = sum_weights(groups, adjacency.sum(axis=1))
    edges = sparse.triu(aggregate_edges(adjacency, groups), 1)
    pairs = np.column_stack(edges.coords)
    fractions = edges.data / degrees[pairs].min(axis=1)
    fractions[np.isin(pairs, find_constrained_clusters(view, groups)).any(axis=1)] = 0
    order = np.argsort(-fractions, kind="stable")
    sizes = sum_weights(groups, view.nodes.weights)
    joined = np.arange(len(sizes))
    for pair in pairs[order[fractions[order] >= _MIN_JOINING_FRACTION]]:
        is_member = np.isin(joined, joined[pair])
        if sizes[is_member].sum() <= max_size:
            joined[is_member] = joined[pair].min()
    return map_labels(joined, groups)
