"""Nested partitions of the nodes, coarser and finer than the chosen one."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from skcq._arrays.labels import (
    compute_same_cluster_fraction,
    map_labels,
    renumber_labels,
)
from skcq._graph.construction import Nodes
from skcq._graph.voting import Votes

MAX_LEVELS = 4
# Partitions whose adjusted Rand index is above this are the same level.
_MAX_SIMILARITY = 0.85
# The temperature of the softmax that turns predicted scores into plausibilities.
_TEMPERATURE = 0.12
_MIN_COVERAGE_GAIN = 0.01
# Of the candidates that differ this much from the winner, the one with the best
# silhouette is a level whatever its score, if that silhouette is high enough.
_MAX_THEME_SIMILARITY = 0.6
_MIN_SILHOUETTE = 0.25


def choose_alternatives(
    scores: np.ndarray,
    silhouettes: np.ndarray,
    similarities: np.ndarray,
    is_eligible: np.ndarray,
    winner: int,
) -> list[int]:
    """Greedily pick the candidates that best cover the plausible ones."""
    # Similar candidates share one plausibility.
    plausibilities = np.exp((scores - scores.max()) / _TEMPERATURE)
    plausibilities /= (similarities > _MAX_SIMILARITY).sum(axis=1)
    coverage = similarities[winner]
    chosen: list[int] = []
    silhouettes = np.where(
        is_eligible & (coverage < _MAX_THEME_SIMILARITY), silhouettes, -1
    )
    if silhouettes[separated := int(silhouettes.argmax())] > _MIN_SILHOUETTE:
        chosen.append(separated)
        coverage = np.maximum(coverage, similarities[separated])
    while len(chosen) < MAX_LEVELS - 1:
        gains = np.maximum(similarities - coverage, 0) @ plausibilities
        gains *= is_eligible & (coverage < _MAX_SIMILARITY)
        if gains.max() < _MIN_COVERAGE_GAIN * plausibilities.sum():
            break
        chosen.append(int(gains.argmax()))
        coverage = np.maximum(coverage, similarities[chosen[-1]])
    return chosen


def nest_levels(
    labels: np.ndarray,
    alternatives: Iterable[np.ndarray],
    nodes: Nodes,
    min_size: float,
) -> tuple[list[np.ndarray], int]:
    """Return nested levels from coarse to fine, and the index of `labels` in them."""
    fraction = compute_same_cluster_fraction(labels)
    others = sorted(alternatives, key=compute_same_cluster_fraction)
    n_finer = sum(compute_same_cluster_fraction(other) < fraction for other in others)
    levels = [labels]
    for other in others[n_finer:]:
        coarser = _merge_clusters(levels[0], other, nodes)
        if 0 < coarser.max() < levels[0].max():
            levels.insert(0, coarser)
    index = len(levels) - 1
    for other in reversed(others[:n_finer]):
        finer = divide_clusters(levels[-1], other, nodes, min_size)
        if finer.max() > levels[-1].max():
            levels.append(finer)
    return levels, index


class _Refinement:
    """The cells of the common refinement of two partitions."""

    def __init__(
        self, labels: np.ndarray, other: np.ndarray, weights: np.ndarray
    ) -> None:
        width = other.max() + 1
        keys, self.cell_of_node = np.unique(labels * width + other, return_inverse=True)
        self.labels, self.other_labels = np.divmod(keys, width)
        self.sizes = np.bincount(self.cell_of_node, weights)

    def find_largest_cells(self) -> np.ndarray:
        """Return the largest cell of each cluster of the first partition."""
        order = np.lexsort((-self.sizes, self.labels))
        return order[self.labels.searchsorted(np.arange(self.labels.max() + 1))]


def _merge_clusters(labels: np.ndarray, coarse: np.ndarray, nodes: Nodes) -> np.ndarray:
    """Assign each whole cluster to the cluster of `coarse` that holds most of it."""
    cells = _Refinement(labels, coarse, nodes.weights)
    return renumber_labels(
        map_labels(cells.other_labels[cells.find_largest_cells()], labels)
    )


def divide_clusters(
    labels: np.ndarray, fine: np.ndarray, nodes: Nodes, min_size: float
) -> np.ndarray:
    """Divide each cluster along `fine`, without the small cells at its boundary."""
    cells = _Refinement(labels, fine, nodes.weights)
    fine_sizes = np.bincount(cells.other_labels, cells.sizes)[cells.other_labels]
    is_kept = (3 * cells.sizes >= fine_sizes) & (cells.sizes >= max(min_size, 2))
    largest = cells.find_largest_cells()
    is_kept[largest] = True
    divided = np.where(
        is_kept[cells.cell_of_node] & (labels >= 0), cells.cell_of_node, -1
    )
    # The other nodes follow their nearest labeled neighbor in the same cluster.
    unlabeled = np.flatnonzero((divided < 0) & (labels >= 0))
    neighbors = nodes.neighbors.indices[unlabeled]
    is_valid = (map_labels(divided, neighbors) >= 0) & (
        labels[neighbors] == labels[unlabeled, None]
    )
    nearest = neighbors[np.arange(len(unlabeled)), is_valid.argmax(axis=1)]
    divided[unlabeled] = np.where(
        is_valid.any(axis=1), divided[nearest], largest[labels[unlabeled]]
    )
    return renumber_labels(divided)


def vote_at_level(
    votes: Votes, levels: list[np.ndarray], main_level: int, level: int
) -> np.ndarray:
    """Label rows at `level`, consistently with their labels at `main_level`."""
    labels = votes.count_votes(levels[main_level])[0]
    if level < main_level:
        parents = np.empty(levels[main_level].max() + 2, np.int64)
        parents[levels[main_level]] = levels[level]
        parents[-1] = -1
        return parents[labels]
    for coarse, fine in pairwise(levels[main_level : level + 1]):
        is_sibling = map_labels(coarse, votes.neighbors.indices) == labels[:, None]
        labels = votes.count_votes(fine, is_sibling)[0]
    return labels
