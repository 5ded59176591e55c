"""The colors of clusters, and the points on a map at which they are labeled."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from skcq._arrays.labels import group_indices
from skcq._typing import FloatArray, IntArray

# Okabe and Ito's palette, which color-blind readers can distinguish.
COLORS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9")
NEUTRAL_COLOR = "#666666"
NOISE_COLOR = "#c8c8c8"
_MAP_COLORS = (
    *COLORS,
    *("#6F4C9B", "#8C613C", "#A6B41E", "#B2182B", "#17BECF", "#1B5E20"),
    *("#E7298A", "#332288"),
)
_MAX_ANCHOR_CANDIDATES = 200
_N_NEIGHBOR_CLUSTERS = 40


def find_label_anchors(
    positions: FloatArray, codes: IntArray, n_clusters: int
) -> FloatArray:
    """Return a position in the densest part of each cluster; NaN if it has no rows."""
    anchors = np.full((n_clusters, 2), np.nan)
    extent = np.ptp(positions, axis=0)
    extent[extent == 0] = 1
    for cluster, rows in enumerate(group_indices(codes, n_clusters)):
        if len(rows):
            candidates = positions[rows[:: len(rows) // _MAX_ANCHOR_CANDIDATES + 1]]
            distances = cdist(candidates / extent, candidates / extent)
            # With square roots, a cluster in two parts is labeled on one of them.
            anchors[cluster] = candidates[np.sqrt(distances).sum(axis=1).argmin()]
    return anchors


def assign_cluster_colors(anchors: FloatArray) -> list[str]:
    """Return a hex color for each cluster, so that adjacent clusters differ.

    Once the palette is exhausted, a cluster gets the color whose nearest use is the
    most distant.
    """
    n_clusters = len(anchors)
    n_colors = len(_MAP_COLORS)
    indices = np.arange(n_clusters) % n_colors
    if n_clusters > n_colors:
        anchors = np.nan_to_num(anchors)
        scaled = anchors / np.maximum(np.ptp(anchors, axis=0), 1e-300)
        n_neighbors = min(n_clusters, _N_NEIGHBOR_CLUSTERS)
        neighbors = np.asarray(KDTree(scaled).query(scaled, n_neighbors)[1])
        for cluster in range(n_colors, n_clusters):
            colored = neighbors[cluster][neighbors[cluster] < cluster]
            nearest_first = list(dict.fromkeys(indices[colored].tolist()))
            unused = set(range(n_colors)).difference(nearest_first)
            if indices[cluster] not in unused:
                indices[cluster] = min(unused) if unused else nearest_first[-1]
    return [_MAP_COLORS[index] for index in indices]
