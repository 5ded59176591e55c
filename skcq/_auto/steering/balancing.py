"""Move boundary nodes between clusters until all have a permitted size."""

import numpy as np

from skcq._arrays.labels import group_indices
from skcq._auto.steering.cluster_graph import compute_node_distances, sum_by_cluster
from skcq._auto.steering.links import Links
from skcq._auto.views import View

# The distance to a cluster is the mean distance to this many of its nodes.
_N_REPRESENTATIVES = 32


def balance_sizes(
    view: View, labels: np.ndarray, links: Links, min_size: float, max_size: float
) -> np.ndarray:
    """Let each cluster of a forbidden size exchange nodes with its nearest ones.

    The number of clusters stays, and constrained nodes do not move. With unequal
    weights this is bin packing, and a size may remain outside the bounds.
    """
    sizes = sum_by_cluster(labels, view.nodes.weights)
    is_invalid = (sizes < min_size) | (sizes > max_size)
    if not is_invalid.any():
        return labels
    labels = labels.copy()
    members = group_indices(labels, len(sizes))
    for cluster in np.flatnonzero(is_invalid).tolist():
        for other in _sort_by_distance(view, members, cluster):
            if sizes[cluster] > max_size:
                source = cluster
                target = other
                required = sizes[source] - max_size
            elif sizes[cluster] < min_size:
                source = other
                target = cluster
                required = min_size - sizes[target]
            else:
                break
            limit = min(max_size - sizes[target], sizes[source] - min_size)
            if limit <= 0:
                continue
            nodes = _sort_by_preference(view, members[source], members[target])
            nodes = nodes[links.groups[nodes] < 0][: len(nodes) - 1]
            moved = nodes[_pack_weights(view.nodes.weights[nodes], required, limit)]
            labels[moved] = target
            members[target] = np.union1d(members[target], moved)
            members[source] = np.setdiff1d(members[source], moved)
            for changed in source, target:
                sizes[changed] = view.nodes.weights[members[changed]].sum()
    return labels


def _sort_by_distance(
    view: View, members: list[np.ndarray], cluster: int
) -> np.ndarray:
    """Return the other clusters, from the nearest to `cluster` to the farthest."""
    representatives = np.array([nodes[0] for nodes in members])
    distances = _compute_mean_distances(view, representatives, members[cluster])
    order = distances.argsort(kind="stable")
    return order[order != cluster]


def _sort_by_preference(
    view: View, source: np.ndarray, target: np.ndarray
) -> np.ndarray:
    """Sort the nodes of `source` by how much farther they are from `target`."""
    costs = _compute_mean_distances(view, source, target)
    costs -= _compute_mean_distances(view, source, source)
    return source[costs.argsort(kind="stable")]


def _compute_mean_distances(
    view: View, nodes: np.ndarray, members: np.ndarray
) -> np.ndarray:
    return compute_node_distances(view, nodes, members[:_N_REPRESENTATIVES]).mean(
        axis=1
    )


def _pack_weights(weights: np.ndarray, required: float, limit: float) -> list[int]:
    """Pick the first weights that stay within `limit`, until they reach `required`."""
    picked = []
    total = 0.0
    for index, weight in enumerate(weights.tolist()):
        if total >= required:
            break
        if total + weight <= limit:
            picked.append(index)
            total += weight
    return picked
