"""Apply `must_link` and `cannot_link` to a partition.

A broken constraint means that the clusters are wrong, or only that a node lies on the
wrong side of a boundary. The other constraints on the same clusters tell which.
"""

import numpy as np
from scipy import sparse

from skcq._arrays.labels import renumber_labels
from skcq._auto.steering.cluster_graph import (
    aggregate_edges,
    build_indicator,
    find_heaviest_columns,
    get_adjacency,
)
from skcq._auto.steering.coloring import color_greedily, resolve_conflicts
from skcq._auto.steering.links import Links
from skcq._auto.steering.propagation import classify_nodes, smooth_labels
from skcq._auto.views import View


def apply_pairs(view: View, labels: np.ndarray, links: Links) -> np.ndarray:
    """Return a partition in which `links` hold. Constrained nodes must not be -1."""
    labels = _merge_linked_clusters(view, labels, links)
    joined = _join_groups(view, labels, links)
    labels = _pull_neighbors(view, labels, joined, links)
    if not links.has_conflict(labels):
        return labels
    pairs = links.find_clusters(labels)[links.conflicts]
    is_broken = pairs[:, 0] == pairs[:, 1]
    is_adjacent = aggregate_edges(get_adjacency(view), labels)[*pairs.T] > 0
    n_clusters = labels.max() + 1
    n_broken = np.bincount(pairs[is_broken, 0], minlength=n_clusters)
    n_confirmed = np.bincount(
        pairs[is_adjacent & ~is_broken].ravel(), minlength=n_clusters
    )
    labels = _split_at_conflicts(view, labels, links, n_broken >= n_confirmed)
    labels = _pull_neighbors(
        view, labels, resolve_conflicts(view, labels, links), links
    )
    return _split_at_conflicts(view, labels, links, np.ones(labels.max() + 1, bool))


def _merge_linked_clusters(view: View, labels: np.ndarray, links: Links) -> np.ndarray:
    """Merge two clusters if as many links join their interiors as lie within either."""
    n_clusters = labels.max() + 1
    homes = links.find_clusters(labels)
    nodes = np.flatnonzero(links.groups >= 0)
    targets = homes[links.groups[nodes]]
    is_home = labels[nodes] == targets
    n_inside = np.bincount(targets[is_home], minlength=n_clusters)
    n_inside -= np.bincount(homes, minlength=n_clusters)
    # A group is at a boundary if its nodes all have neighbors in one cluster.
    is_interior = _count_reaching_nodes(view, labels, links).max(
        axis=1
    ).toarray() < np.bincount(links.groups[nodes])
    is_counted = ~is_home & is_interior[links.groups[nodes]]
    pairs = np.sort(np.column_stack([labels[nodes], targets])[is_counted])
    pairs, counts = np.unique(pairs, axis=0, return_counts=True)
    is_supported = counts >= n_inside[pairs].max(axis=1)
    merged = np.arange(n_clusters)
    for first, second in pairs[is_supported]:
        pair = np.sort(merged[[first, second]])
        is_inside = np.isin(merged[homes], pair)
        conflicts = np.sort(merged[homes[links.conflicts]])
        if (links.classes[is_inside] >= 0).sum() < 2 and not (conflicts == pair).all(
            axis=1
        ).any():
            merged[merged == pair[1]] = pair[0]
    return renumber_labels(np.append(merged, -1)[labels])


def _compute_affinities(view: View, labels: np.ndarray) -> sparse.csr_array:
    """Return the edge weight from each node to each cluster, positive for its own."""
    clusters = build_indicator(labels, labels.max() + 1)
    return get_adjacency(view) @ clusters + 1e-6 * clusters


def _count_reaching_nodes(
    view: View, labels: np.ndarray, links: Links
) -> sparse.csr_array:
    members = build_indicator(links.groups, len(links.classes))
    return members.T @ (_compute_affinities(view, labels) > 0)


def _join_groups(view: View, labels: np.ndarray, links: Links) -> np.ndarray:
    """Move each group to the cluster of its class, or to that of most neighbors."""
    members = build_indicator(links.groups, len(links.classes))
    affinities = members.T @ _compute_affinities(view, labels)
    is_occupied = members.T @ build_indicator(labels, labels.max() + 1) > 0
    clusters = find_heaviest_columns((affinities * is_occupied).tocsr())
    return links.assign_groups(labels, clusters)


def _pull_neighbors(
    view: View, labels: np.ndarray, moved_labels: np.ndarray, links: Links
) -> np.ndarray:
    """Let the neighbors of the nodes that moved choose their cluster again."""
    is_neighbor = get_adjacency(view) @ (labels != moved_labels) > 0
    return renumber_labels(
        smooth_labels(view, moved_labels, links.groups >= 0, is_neighbor)
    )


def _split_at_conflicts(
    view: View, labels: np.ndarray, links: Links, is_divisible: np.ndarray
) -> np.ndarray:
    """Divide each cluster in `is_divisible` among the conflicting groups in it."""
    pairs = links.find_clusters(labels)[links.conflicts]
    is_broken = (pairs[:, 0] == pairs[:, 1]) & is_divisible[pairs[:, 0]]
    for cluster in np.unique(pairs[is_broken, 0]):
        conflicts = links.conflicts[is_broken & (pairs[:, 0] == cluster)]
        colors = color_greedily(view, links, conflicts)
        seeds = links.assign_groups(np.full(view.n_nodes, -1), colors)
        parts = classify_nodes(view, np.where(labels == cluster, 0, -1), seeds)
        labels = links.join_groups(np.where(parts > 0, labels.max() + parts, labels))
    return labels
