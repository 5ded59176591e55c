"""Satisfy `cannot_link` within a fixed set of clusters, which is graph coloring."""

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from skcq._auto.steering.cluster_graph import (
    build_indicator,
    compute_node_distances,
    find_first_nodes,
    get_adjacency,
)
from skcq._auto.steering.links import Links
from skcq._auto.views import View

# Limits the branch and bound. Unlike a time limit, it gives reproducible results.
_MAX_SEARCH_NODES = 1000


def resolve_conflicts(view: View, labels: np.ndarray, links: Links) -> np.ndarray:
    """Reassign groups so that no conflict remains, or else return `labels`.

    The groups keep as much edge weight to their clusters as they can. Those with a
    known class stay where they are.
    """
    if not links.has_conflict(labels):
        return labels
    clusters = links.find_clusters(labels)
    groups, pairs = np.unique(links.conflicts, return_inverse=True)
    gains = _compute_gains(view, labels, links, groups)
    is_current = clusters[groups, None] == np.arange(gains.shape[1])
    is_fixed = is_current & (links.classes[groups, None] >= 0)
    colors = _move_greedily(clusters[groups], pairs, gains, is_fixed.any(axis=1))
    if colors is None:
        colors = _solve_coloring(pairs, gains + is_current, is_fixed)
    if colors is None:
        return labels
    clusters[groups] = colors
    return links.assign_groups(labels, clusters)


def _compute_gains(
    view: View, labels: np.ndarray, links: Links, groups: np.ndarray
) -> np.ndarray:
    """Return the edge weight from groups to clusters; the nearest wins a tie."""
    members = build_indicator(links.groups, len(links.classes))[:, groups]
    edges = members.T @ get_adjacency(view) @ build_indicator(labels, labels.max() + 1)
    distances = compute_node_distances(
        view, find_first_nodes(links.groups)[groups], find_first_nodes(labels)
    )
    return edges.toarray() - 1e-3 * distances / (distances.max() or 1)


def _move_greedily(
    colors: np.ndarray, pairs: np.ndarray, gains: np.ndarray, is_fixed: np.ndarray
) -> np.ndarray | None:
    """Repair each conflict by the best move that causes no other, if there is one."""
    colors = colors.copy()
    for pair in pairs[colors[pairs[:, 0]] == colors[pairs[:, 1]]]:
        if colors[pair[0]] != colors[pair[1]]:
            continue
        changes = gains[pair] - gains[pair, colors[pair], None]
        changes[is_fixed[pair]] = -np.inf
        for side, group in enumerate(pair):
            changes[side, colors[pairs[(pairs == group).any(axis=1)]]] = -np.inf
        if changes.max() == -np.inf:
            return None
        side, color = divmod(int(changes.argmax()), gains.shape[1])
        colors[pair[side]] = color
    return colors


def _solve_coloring(
    pairs: np.ndarray, gains: np.ndarray, is_fixed: np.ndarray
) -> np.ndarray | None:
    """Solve the integer program with a binary variable for each group and cluster."""
    n_groups, n_clusters = gains.shape
    incidence = sum(build_indicator(side, n_groups) for side in pairs.T)
    assignment = sparse.kron(sparse.eye_array(n_groups), np.ones((1, n_clusters)))
    separation = sparse.kron(incidence, sparse.eye_array(n_clusters))
    result = milp(
        -gains.ravel(),
        integrality=1,
        bounds=Bounds(is_fixed.ravel(), 1),
        constraints=[
            LinearConstraint(assignment, 1, 1),
            LinearConstraint(separation, 0, 1),
        ],
        options={"node_limit": _MAX_SEARCH_NODES},
    )
    return None if result.x is None else result.x.reshape(gains.shape).argmax(axis=1)


def color_greedily(view: View, links: Links, conflicts: np.ndarray) -> np.ndarray:
    """Color the groups in `conflicts`, each like the nearest one that it may join."""
    groups, pairs = np.unique(conflicts, return_inverse=True)
    nodes = find_first_nodes(links.groups)[groups]
    colors = np.full(len(groups), -1)
    for group in dict.fromkeys(pairs.ravel().tolist()):
        forbidden = colors[pairs[(pairs == group).any(axis=1)]]
        permitted = np.flatnonzero(~np.isin(colors, forbidden))
        if len(permitted):
            distances = compute_node_distances(view, nodes[[group]], nodes[permitted])
            colors[group] = colors[permitted[distances.argmin()]]
        else:
            colors[group] = colors.max() + 1
    group_colors = np.full(len(links.classes), -1)
    group_colors[groups] = colors
    return group_colors
