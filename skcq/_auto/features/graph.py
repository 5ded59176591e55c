"""Features of partitions on the nearest-neighbor graph."""

import numpy as np

from skcq._auto.features.base import Clusters, Features
from skcq._graph.construction import DISJOINT_DISTANCE, Nodes
from skcq._graph.louvain import Graph
from skcq._runtime.compilation import jit_kernel


@jit_kernel
def _measure_boundaries(
    graph: Graph,
    neighbors: np.ndarray,
    labelings: np.ndarray,
    cuts: np.ndarray,
    ranks: np.ndarray,
) -> None:
    """Write each node's cut weight, and the rank of its first neighbor outside."""
    for p in range(len(labelings)):
        labels = labelings[p]
        for node in range(len(labels)):
            cut = 0.0
            for edge in range(graph.indptr[node], graph.indptr[node + 1]):
                is_cut = labels[graph.indices[np.uint64(edge)]] != labels[node]
                cut += graph.weights[np.uint64(edge)] * is_cut
            cuts[p, node] = cut
            rank = 0
            while rank < neighbors.shape[1] and (
                neighbors[node, rank] < 0
                or labels[neighbors[node, rank]] == labels[node]
            ):
                rank += 1
            ranks[p, node] = rank


def compute_log_distances(nodes: Nodes) -> np.ndarray:
    """Return the logarithms of the distances to the neighbors; under cosine, chords."""
    distances = nodes.neighbors.distances
    distances = np.where(distances < np.inf, distances, DISJOINT_DISTANCE)
    logs = np.log(distances + 1e-6 * np.median(distances[:, -1]) + 1e-300)
    return logs / 2 if nodes.neighbor_index["base_metric"] == "cosine" else logs


def estimate_dimension(log_distances: np.ndarray) -> float:
    """Estimate the intrinsic dimension from neighbor distances (Levina and Bickel)."""
    growth = np.median((log_distances[:, -1:] - log_distances).mean(axis=1))
    return 1 / max(float(growth), 0.01)


def compute_graph_features(
    nodes: Nodes, graph: Graph, labelings: np.ndarray
) -> Features:
    """Measure how little each labeling cuts, and at how low a density."""
    n_nodes, n_neighbors = nodes.neighbors.indices.shape
    cuts = np.empty(labelings.shape)
    ranks = np.empty(labelings.shape, np.int64)
    neighbors = np.ascontiguousarray(nodes.neighbors.indices)
    _measure_boundaries(graph, neighbors, labelings, cuts, ranks)

    clusters = Clusters(labelings, nodes.weights)
    total = graph.degrees.sum() + 1e-300
    volumes = clusters.sum_nodes(graph.degrees) / total
    cluster_cuts = clusters.sum_nodes(cuts) / total
    cut = clusters.sum_clusters(cluster_cuts)
    expected_cut = 1 - clusters.sum_clusters(volumes**2)
    conductances = cluster_cuts / (np.minimum(volumes, 1 - volumes) + 1e-9)

    log_distances = compute_log_distances(nodes)
    dimension = min(estimate_dimension(log_distances), 12)
    log_radii = log_distances.mean(axis=1)
    # Beyond the list of neighbors, assume one and a half times the last distance.
    padded = np.column_stack([log_distances, log_distances[:, -1] + 0.4])
    log_outside = padded[np.arange(n_nodes), ranks]
    mean_radii = clusters.average_nodes(log_radii)
    # The densest point at which a cluster touches another.
    saddles = clusters.minimize_nodes(np.maximum(log_outside, log_radii))
    peaks = clusters.minimize_nodes(log_radii)
    spacings = clusters.average_nodes(log_distances[:, min(1, n_neighbors - 1)])
    boundary_radii = (clusters.sum_nodes(cuts * log_radii) / total + 1e-9 * saddles) / (
        cluster_cuts + 1e-9
    )
    radius_variance = clusters.sum_clusters(
        clusters.fractions * (clusters.average_nodes(log_radii**2) - mean_radii**2)
    )
    return {
        "cut": cut,
        "log_cut": np.log(cut + 0.3 / n_nodes),
        "modularity": expected_cut - cut,
        "relative_cut": np.log((cut + 0.3 / n_nodes) / (expected_cut + 1 / n_nodes)),
        "first_neighbor_cut": np.sqrt((ranks < 1).mean(axis=1)),
        "third_neighbor_cut": np.sqrt((ranks < min(3, n_neighbors)).mean(axis=1)),
        "boundary_fraction": (ranks < n_neighbors).mean(axis=1),
        "density_variation": radius_variance / (log_radii.var() + 1e-6),
        **clusters.summarize_clusters("conductance", np.log(conductances + 0.002)),
        **clusters.summarize_clusters(
            "saddle", np.arcsinh(dimension * (saddles - peaks))
        ),
        **clusters.summarize_clusters(
            "boundary_density", np.arcsinh(dimension * (boundary_radii - mean_radii))
        ),
        **clusters.summarize_clusters(
            "gap", np.arcsinh(2 * (clusters.minimize_nodes(log_outside) - spacings))
        ),
    }
