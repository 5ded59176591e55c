"""Merge clusters on the neighbor graph.

The linkage is that of Bonald and others, "Hierarchical graph clustering using node pair
sampling": the edge weight between two clusters over the product of their degrees, which
is the resolution below which modularity would merge them.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from skcq._arrays.labels import find_outlier_clusters, map_labels, renumber_labels
from skcq._auto.steering.cluster_graph import (
    aggregate_edges,
    compute_node_distances,
    find_first_nodes,
    get_adjacency,
    sum_by_cluster,
)
from skcq._auto.steering.links import Links
from skcq._auto.views import View

# Clusters without edges between them merge by distance, this many at a time.
_MAX_MEASURED_CLUSTERS = 256


class _Clusters(NamedTuple):
    """The state of the agglomeration, with one entry per cluster."""

    edges: sparse.csr_array
    degrees: np.ndarray
    sizes: np.ndarray
    parents: np.ndarray
    has_class: np.ndarray
    conflicts: np.ndarray  # Pairs of clusters.

    def relabel(self, labels: np.ndarray) -> _Clusters:
        return _Clusters(
            aggregate_edges(self.edges, labels),
            np.bincount(labels, self.degrees),
            np.bincount(labels, self.sizes),
            self.parents[find_first_nodes(labels)],
            np.bincount(labels, self.has_class) > 0,
            labels[self.conflicts],
        )


def _find_small_clusters(view: View, sizes: np.ndarray) -> np.ndarray:
    """Return a mask of the clusters that are too small to count toward the bounds."""
    min_size = view.problem.bounds.get_min_size(view.nodes.weights)
    return find_outlier_clusters(sizes) | (sizes < min_size)


def merge_clusters(
    view: View,
    labels: np.ndarray,
    n_clusters: float,
    links: Links,
    max_size: float = np.inf,
    parent_labels: np.ndarray | None = None,
) -> np.ndarray:
    """Merge clusters until `n_clusters` remain, or no merge is permitted.

    A merge is permitted if it respects `links` and `max_size`, and stays within one
    cluster of the coarser partition `parent_labels`.
    """
    if parent_labels is None:
        parent_labels = np.zeros_like(labels)
    while (count := labels.max() + 1) > n_clusters:
        clusters = _describe_clusters(view, labels, links, parent_labels)
        merged = np.arange(count)
        while (excess := int(len(clusters.sizes) - n_clusters)) > 0:
            is_small = _find_small_clusters(view, clusters.sizes)
            kept, absorbed = _choose_pairs(clusters, is_small, max_size, excess)
            if not len(kept):
                break
            step = np.arange(len(clusters.sizes))
            step[absorbed] = kept
            step = renumber_labels(step)
            clusters = clusters.relabel(step)
            merged = step[merged]
        labels = map_labels(merged, labels)
        if count <= _MAX_MEASURED_CLUSTERS or len(clusters.sizes) == count:
            break
    return labels


def _describe_clusters(
    view: View, labels: np.ndarray, links: Links, parent_labels: np.ndarray
) -> _Clusters:
    nodes = find_first_nodes(labels)
    sizes = sum_by_cluster(labels, view.nodes.weights)
    degrees = sum_by_cluster(labels, view.communities.graph.degrees + 1e-6)
    # Edges of negligible weight, by which the linkage is the mean inverse distance.
    measured = sizes.argsort(kind="stable")[:_MAX_MEASURED_CLUSTERS]
    distances = compute_node_distances(view, nodes[measured], nodes[measured])
    distances = (distances + distances.T) / (distances.max() or 1) + 1e-6
    weights = 1e-18 * np.outer(degrees[measured], degrees[measured]) / distances
    pairs = measured.repeat(len(measured)), np.tile(measured, len(measured))
    edges = aggregate_edges(get_adjacency(view), labels).astype(np.float64)
    edges += sparse.csr_array((weights.ravel(), pairs), edges.shape)
    return _Clusters(
        edges,
        degrees,
        sizes,
        parent_labels[nodes],
        sum_by_cluster(labels, links.node_classes >= 0) > 0,
        links.find_clusters(labels)[links.conflicts],
    )


def _choose_pairs(
    clusters: _Clusters, is_small: np.ndarray, max_size: float, max_pairs: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return disjoint pairs of mutually nearest clusters; small clusters go first."""
    edges = clusters.edges.tocoo()
    first, second = (index.astype(np.int64) for index in edges.coords)
    keys = np.sort(clusters.conflicts) @ [len(is_small), 1]
    is_permitted = (
        (first < second)
        & (clusters.parents[first] == clusters.parents[second])
        & (clusters.sizes[first] + clusters.sizes[second] <= max_size)
        & ~(clusters.has_class[first] & clusters.has_class[second])
        & ~np.isin(first * len(is_small) + second, keys)
    )
    is_urgent = is_permitted & (is_small[first] | is_small[second])
    is_chosen = is_urgent if is_urgent.any() else is_permitted
    first = first[is_chosen]
    second = second[is_chosen]
    linkages = edges.data[is_chosen] / (
        clusters.degrees[first] * clusters.degrees[second]
    )
    pairs = np.column_stack([first, second])[np.argsort(-linkages, kind="stable")]
    # An edge is the best of a cluster where that cluster first occurs in `pairs`.
    best_edges = np.unique(pairs, return_index=True)[1] // 2
    ranked, n_votes = np.unique(best_edges, return_counts=True)
    # Merging one pair at a time could stop before it reaches the later edges.
    limit = (max_pairs + 1) // 2
    kept, absorbed = pairs[ranked[:limit][n_votes[:limit] == 2]].T
    return kept, absorbed
