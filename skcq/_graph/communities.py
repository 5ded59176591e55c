"""The communities of a weighted graph along a path of resolutions."""

import math
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from skcq._graph.louvain import (
    STEPS_PER_EDGE,
    Graph,
    aggregate_graph,
    optimize_modularity,
    split_disconnected,
)
from skcq._runtime import tuning
from skcq._runtime.threads import map_threads, split_into_tasks, split_range

# The number of tasks that run between two checks of whether the path is complete.
_TASKS_PER_BATCH = 4
# The ratio between the resolutions of successive levels.
_LEVEL_RATIO = 4
# A level serves resolutions that are this many times below its own. With a smaller
# margin, its communities constrain the result and modularity drops.
_LEVEL_MARGIN = 8

type _Selection = slice | list[int] | np.ndarray


class _Level(NamedTuple):
    """An aggregation of the blocks, from which optimizations can start."""

    max_resolution: float
    block_labels: np.ndarray
    graph: Graph


def _coarsen_graph(graph: Graph, resolution: float) -> tuple[np.ndarray, Graph]:
    """Return the communities at `resolution`, and the graph that has them as nodes."""
    singletons = np.arange(len(graph.degrees))
    (labels,), _, aggregated = optimize_modularity(
        graph, np.array([resolution]), singletons, 1
    )
    return labels, aggregated


class Communities:
    """Community detection at any resolution, with the finest level computed once.

    In a large graph, communities of a few dozen nodes are aggregated into *blocks*. A
    *coarse* partition moves whole blocks. A *refined* one also moves single nodes.
    Low resolutions are first optimized on a still smaller graph of groups of blocks.

    Attributes
    ----------
    graph : Graph
        The graph.
    resolutions : ndarray of shape (n_resolutions,)
        The resolution path, descending.
    """

    def __init__(self, graph: Graph, step: int = 1) -> None:
        """`step` is the number of half octaves between resolutions."""
        n_nodes = len(graph.degrees)
        self.graph = graph
        self._has_blocks = n_nodes > tuning.MAX_NODES_WITHOUT_BLOCKS
        # Above this, communities would be smaller than a node's neighborhood. Well
        # separated communities stay apart at far lower resolutions.
        self._max_resolution = min(n_nodes / 4, max(n_nodes / 100, 128), 1000)
        self._block_of_node = np.arange(n_nodes)
        self._block_graph = graph
        if self._has_blocks:
            self._aggregate_blocks()
        # Fine communities with this many edges between them show no structure.
        while len(self._block_graph.indices) > tuning.MAX_EDGES_BETWEEN_BLOCKS:
            self._max_resolution /= 8
            self._aggregate_blocks()
        # Resolutions fall by factors of sqrt(2), or of 2 where each is expensive.
        is_large = len(self._block_graph.indices) > tuning.MAX_EDGES_BETWEEN_BLOCKS / 2
        max_exponent = int(2 * math.log2(max(self._max_resolution, 1)))
        exponents = np.arange(max_exponent, -17, -max(step, 1 + is_large))
        self.resolutions = 2 ** (exponents / 2)
        self._n_iterations = 1 if is_large else 2
        self._levels = self._build_levels()

    def _aggregate_blocks(self) -> None:
        labels, self._block_graph = _coarsen_graph(
            self._block_graph, 2 * self._max_resolution
        )
        self._block_of_node = labels[self._block_of_node]

    def _build_levels(self) -> list[_Level]:
        """Return successively coarser aggregations, starting with the blocks."""
        labels = np.arange(len(self._block_graph.degrees))
        graph = self._block_graph
        levels = [_Level(np.inf, labels, graph)]
        resolution = self._max_resolution
        while self._has_blocks and resolution >= 1:
            coarser_labels, graph = _coarsen_graph(graph, resolution)
            labels = coarser_labels[labels]
            levels.append(_Level(resolution / _LEVEL_MARGIN, labels, graph))
            resolution /= _LEVEL_RATIO
        return levels

    def _select_level(self, resolution: float) -> int:
        return sum(resolution <= level.max_resolution for level in self._levels) - 1

    def _optimize_blocks(
        self, resolutions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return block labels and cut fractions at `resolutions` that share a level."""
        level = self._levels[self._select_level(resolutions[0])]
        singletons = np.arange(len(level.graph.degrees))
        labelings, cuts, _ = optimize_modularity(
            level.graph, resolutions, singletons, self._n_iterations
        )
        labelings = labelings[:, level.block_labels]
        if level is not self._levels[0] and cuts.any():
            labelings, cuts, _ = optimize_modularity(
                self._block_graph, resolutions, labelings, 1
            )
        return labelings, cuts

    @cached_property
    def _path(self) -> tuple[np.ndarray, np.ndarray]:
        """The labels of the blocks and the cut fraction, for each resolution."""
        cost = STEPS_PER_EDGE * len(self._block_graph.indices)
        tasks = []
        for _, group in groupby(self.resolutions, self._select_level):
            resolutions = np.array(list(group))
            tasks += [
                resolutions[task] for task in split_into_tasks(len(resolutions), cost)
            ]
        labelings: list[np.ndarray] = []
        cuts: list[float] = []
        for batch in split_range(len(tasks), _TASKS_PER_BATCH):
            for result in map_threads(self._optimize_blocks, tasks[batch]):
                labelings.extend(result[0])
                cuts.extend(result[1])
            if cuts[-1] == 0:  # Lower resolutions give the same partition.
                break
        indices = np.minimum(np.arange(len(self.resolutions)), len(cuts) - 1)
        return np.array(labelings)[indices], np.array(cuts)[indices]

    @property
    def cut_fractions(self) -> np.ndarray:
        """The fraction of the edge weight between communities, for each resolution."""
        return self._path[1]

    def get_coarse_labels(
        self,
        resolution_indices: _Selection = slice(None),
        nodes: _Selection = slice(None),
    ) -> np.ndarray:
        """Return uint32 labels of shape (n_selected_resolutions, n_selected_nodes)."""
        return self._path[0][resolution_indices][:, self._block_of_node[nodes]]

    def _find_initial_labels(self, resolution: float) -> np.ndarray:
        """Return the coarse labels at `resolution`, from the path if it has them."""
        if resolution > 2 * self._max_resolution:
            return np.arange(len(self._block_of_node))
        if "_path" in vars(self):
            is_stored = (self.resolutions == resolution) & (self.cut_fractions > 0)
            if is_stored.any():
                return self.get_coarse_labels(is_stored)[0]
        return self._optimize_blocks(np.array([resolution]))[0][0, self._block_of_node]

    def compute_refined_labels(self, resolution: float) -> np.ndarray:
        """Return the communities at `resolution`, each of which is connected."""
        resolutions = np.array([resolution])
        graph = self.graph
        labels = self._find_initial_labels(resolution)
        aggregate_of_node = np.arange(len(labels))
        while True:
            (labels,), _, _ = optimize_modularity(graph, resolutions, labels, 1)
            n_communities = labels.max() + 1
            labels = split_disconnected(graph, labels)
            if labels.max() + 1 == n_communities:
                return labels[aggregate_of_node]
            # Moving whole components avoids further passes over all edges.
            if self._has_blocks:
                graph = aggregate_graph(graph, labels)
                aggregate_of_node = labels[aggregate_of_node]
                labels = np.arange(len(graph.degrees))
