"""Find the parts of a cluster that are disconnected from the rest, and far from it."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skcq._arrays.labels import drop_small_clusters, group_indices, map_labels
from skcq._auto.steering.cluster_graph import (
    aggregate_edges,
    compute_node_distances,
    find_first_nodes,
    get_adjacency,
)
from skcq._auto.steering.links import find_modes
from skcq._auto.views import View
from skcq._graph.propagation import propagate_labels

# The cores of the parts are connected by mutual neighbors among this many.
_N_MUTUAL_NEIGHBORS = 10
# The mean distance between two distant parts, relative to that within either.
_MIN_DISTANCE_RATIO = 3
_N_MEASURED_NODES = 64


def find_distant_parts(view: View, labels: np.ndarray) -> np.ndarray:
    """Label 0, 1, ... the parts that are far from the main part of their cluster.

    Other nodes are -1. Discrete columns also disconnect a cluster, but less widely.
    """
    parts = _find_disconnected_parts(view, labels)
    is_part = parts >= 0
    main_parts = find_modes(labels[is_part], parts[is_part], labels.max() + 1)
    members = group_indices(parts, parts.max() + 1)
    is_distant = np.zeros(len(members), bool)
    for part, nodes in enumerate(members):
        if (main_part := main_parts[labels[nodes[0]]]) != part:
            is_distant[part] = _are_distant(view, nodes, members[main_part])
    return np.where(map_labels(is_distant, parts) > 0, parts, -1)


def _are_distant(view: View, first: np.ndarray, second: np.ndarray) -> bool:
    first, second = first[:_N_MEASURED_NODES], second[:_N_MEASURED_NODES]
    between, *within = (
        compute_node_distances(view, *pair).mean()
        for pair in ((first, second), (first, first), (second, second))
    )
    return bool(between > _MIN_DISTANCE_RATIO * max(within))


def _find_disconnected_parts(view: View, labels: np.ndarray) -> np.ndarray:
    """Return a refinement of the node `labels` into parts 0, 1, ...

    Between two parts of a cluster there is less edge weight than at an average node. A
    part has more nodes than a node has neighbors; nodes outside all parts are -1.
    """
    neighbors = view.nodes.neighbors
    n_nodes, n_neighbors = neighbors.indices.shape
    indices = neighbors.indices[:, :_N_MUTUAL_NEIGHBORS]
    is_edge = (map_labels(labels, indices) == labels[:, None]) & (labels[:, None] >= 0)
    pairs = is_edge.nonzero()[0], indices[is_edge]
    graph = sparse.csr_array((np.ones(is_edge.sum()), pairs), (n_nodes, n_nodes))
    cores = connected_components(graph * graph.T, directed=False)[1].astype(np.int64)
    cores = drop_small_clusters(cores, np.ones(n_nodes), n_neighbors + 1)
    if cores.max() < 0:
        return cores
    clusters = labels[find_first_nodes(cores)]
    parts = propagate_labels(neighbors, cores)
    parts[map_labels(clusters, parts) != labels] = -1

    adjacency = get_adjacency(view)
    edges = aggregate_edges(adjacency, parts).tocoo()
    edges.data *= edges.data >= adjacency.sum() / n_nodes
    edges.data *= clusters[edges.row] == clusters[edges.col]
    edges.eliminate_zeros()
    return map_labels(connected_components(edges, directed=False)[1], parts)
