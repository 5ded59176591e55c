"""Split clusters along the communities of their own subgraphs."""

import numpy as np

from skcq._arrays.labels import find_outlier_clusters, renumber_labels
from skcq._auto.steering.cluster_graph import get_adjacency, sum_by_cluster
from skcq._auto.steering.links import Links
from skcq._auto.steering.merging import merge_clusters
from skcq._auto.views import View
from skcq._graph.louvain import Graph, optimize_modularity

_RESOLUTION_GROWTH = 4


def split_clusters(
    view: View, labels: np.ndarray, n_clusters: int, links: Links, max_size: float
) -> np.ndarray:
    """Split until there are at least `n_clusters`, and none is above `max_size`.

    The clusters are divided into more communities than necessary. Merging these again
    leaves the most prominent divisions.
    """
    weights = view.nodes.weights
    sizes = sum_by_cluster(labels, weights)
    is_split = (sizes > max_size) | (len(sizes) < n_clusters)
    if not is_split.any():
        return labels
    nodes = np.flatnonzero(np.append(is_split, False)[labels])
    graph = _build_subgraph(view, labels, nodes)
    resolution = max(n_clusters, sizes[is_split].sum() / max_size)
    while True:
        communities = np.arange(len(nodes))
        is_finest = resolution > len(nodes)
        if not is_finest:
            resolutions = np.array([resolution], np.float64)
            communities = optimize_modularity(graph, resolutions, communities, 1)[0][0]
        parts = labels.copy()
        parts[nodes] = len(sizes) + communities
        parts = renumber_labels(_separate_groups(parts, links))
        part_sizes = sum_by_cluster(parts, weights)
        n_parts = np.count_nonzero(~find_outlier_clusters(part_sizes))
        if is_finest or (n_parts >= n_clusters and part_sizes.max() <= max_size):
            return merge_clusters(view, parts, n_clusters, links, max_size, labels)
        resolution *= _RESOLUTION_GROWTH


def _separate_groups(parts: np.ndarray, links: Links) -> np.ndarray:
    """Join each group in one part, which it shares only if it lay there whole."""
    clusters = links.find_clusters(parts)
    is_moved = links.assign_groups(parts, clusters) != parts
    divided = np.unique(links.groups[is_moved])
    clusters[divided] = parts.max() + 1 + divided
    return links.assign_groups(parts, clusters)


def _build_subgraph(view: View, labels: np.ndarray, nodes: np.ndarray) -> Graph:
    """Return the graph of `nodes` without the edges between clusters."""
    adjacency = get_adjacency(view)[nodes][:, nodes]
    clusters = labels[nodes]
    adjacency.data *= (
        clusters.repeat(np.diff(adjacency.indptr)) == clusters[adjacency.indices]
    )
    adjacency.eliminate_zeros()
    return Graph(
        adjacency.indptr.astype(np.int64),
        adjacency.indices.astype(np.uint32),
        adjacency.data,
        view.communities.graph.degrees[nodes],
    )
