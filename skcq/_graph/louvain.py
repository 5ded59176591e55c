"""Modularity optimization by the Louvain method.

Nodes move to the neighboring community with the highest modularity gain. The
communities are then aggregated into the nodes of a smaller graph, and both steps
repeat. Under the null model, the expected weight between two nodes is the product of
their weighted degrees times ``null_factor = resolution / total degree``.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from skcq._arrays.labels import find_root, renumber_labels
from skcq._runtime.compilation import inline_jit, jit_kernel
from skcq._runtime.interruption import run_interruptibly
from skcq._runtime.simd import fast_max, fast_min

# The approximate number of operations per edge in one optimization.
STEPS_PER_EDGE = 30
# A move must gain this fraction of the node's degree, so that rounding moves no node.
_MIN_RELATIVE_GAIN = 1e-5


class Graph(NamedTuple):
    """A symmetric adjacency matrix in CSR form. Self-loops count only in `degrees`."""

    indptr: np.ndarray  # int64
    indices: np.ndarray  # uint32
    weights: np.ndarray  # float32
    degrees: np.ndarray  # The weighted degree of each node, in float64.


class _Workspace(NamedTuple):
    """Preallocated arrays with one entry per node or community."""

    weight_to: np.ndarray  # Edge weight to each community; all zeros between uses.
    adjacent: np.ndarray  # The communities for which `weight_to` is not zero.
    community_degrees: np.ndarray
    # The gain of a node's community over the runner-up. Below 0, the node is revisited.
    margins: np.ndarray
    heads: np.ndarray  # With `successors`, a linked list of each community's nodes.
    successors: np.ndarray


def _allocate_workspace(n_nodes: int) -> _Workspace:
    size = n_nodes + 1
    return _Workspace(
        weight_to=np.zeros(size),
        adjacent=np.empty(size, np.uint32),
        community_degrees=np.zeros(size),
        margins=np.zeros(size),
        heads=np.empty(size, np.int64),
        successors=np.empty(size, np.int64),
    )


def _allocate_like(graph: Graph) -> Graph:
    return Graph(np.zeros_like(graph.indptr), *map(np.empty_like, graph[1:]))


def _trim_graph(buffer: Graph, n_nodes: int) -> Graph:
    """Return the first `n_nodes` of `buffer`, without keeping its edge arrays alive."""
    n_edges = buffer.indptr[n_nodes]
    return Graph(
        buffer.indptr[: n_nodes + 1],
        buffer.indices[:n_edges].copy(),
        buffer.weights[:n_edges].copy(),
        buffer.degrees[:n_nodes],
    )


@inline_jit
def _accumulate_edges(
    graph: Graph, node: int, labels: np.ndarray, workspace: _Workspace, n_adjacent: int
) -> int:
    """Add the edges of `node` to `weight_to`; return the new length of `adjacent`."""
    for edge in range(graph.indptr[node], graph.indptr[node + 1]):
        label = labels[graph.indices[np.uint64(edge)]]
        workspace.adjacent[np.uint64(n_adjacent)] = label
        n_adjacent += workspace.weight_to[label] == 0
        workspace.weight_to[label] += graph.weights[np.uint64(edge)]
    return n_adjacent


@inline_jit
def _get_change_tolerance(n_nodes: int) -> int:
    """Return the number of moves or merges up to which a pass counts as converged."""
    return n_nodes // 8 if n_nodes > 50_000 else 0


@inline_jit
def _move_nodes(
    graph: Graph, null_factor: float, labels: np.ndarray, workspace: _Workspace
) -> int:
    """Move nodes until convergence, renumber `labels`, and count the communities."""
    weight_to, adjacent, community_degrees, margins, new_ids, _ = workspace
    n_nodes = len(labels)
    for node in range(n_nodes):
        community_degrees[node] = 0.0
        margins[node] = -1.0
        new_ids[node] = -1
    for node in range(n_nodes):
        community_degrees[labels[node]] += graph.degrees[node]
    n_moves = n_nodes
    while n_moves > _get_change_tolerance(n_nodes):
        n_moves = 0
        for node in range(n_nodes):
            if margins[node] >= 0:
                continue
            current = best = labels[node]
            degree = graph.degrees[node]
            null_weight = null_factor * degree
            n_adjacent = _accumulate_edges(graph, node, labels, workspace, np.int64(0))
            community_degrees[current] -= degree
            best_gain = weight_to[current] - null_weight * community_degrees[current]
            second_gain = weight_to[current] = 0.0
            for i in range(n_adjacent):
                label = adjacent[i]
                gain = weight_to[label] - null_weight * community_degrees[label]
                weight_to[label] = 0.0
                second_gain = fast_max(second_gain, fast_min(gain, best_gain))
                if gain > best_gain + _MIN_RELATIVE_GAIN * degree:
                    best = label
                    best_gain = gain
            labels[node] = best
            margins[node] = fast_max(best_gain - second_gain, 0.0)
            community_degrees[best] += degree
            if best != current:
                n_moves += 1
                # The move lowers a neighbor's margin by up to twice the edge weight.
                for edge in range(graph.indptr[node], graph.indptr[node + 1]):
                    neighbor = graph.indices[np.uint64(edge)]
                    factor = (labels[neighbor] != best) + (labels[neighbor] == current)
                    margins[neighbor] -= factor * graph.weights[np.uint64(edge)]
    n_communities = 0
    for node in range(n_nodes):
        if new_ids[labels[node]] < 0:
            new_ids[labels[node]] = n_communities
            n_communities = n_communities + 1
        labels[node] = new_ids[labels[node]]
    return n_communities


@inline_jit
def _aggregate_communities(
    graph: Graph,
    labels: np.ndarray,
    n_communities: int,
    workspace: _Workspace,
    out: Graph,
) -> None:
    """Write to `out` the graph whose nodes are the communities of `graph`."""
    for community in range(n_communities):
        workspace.heads[community] = -1
    for node in range(len(labels)):
        workspace.successors[node] = workspace.heads[labels[node]]
        workspace.heads[labels[node]] = node
    n_edges = 0
    for community in range(n_communities):
        node = workspace.heads[community]
        n_adjacent = np.int64(0)
        out.degrees[community] = 0.0
        while node >= 0:
            n_adjacent = _accumulate_edges(graph, node, labels, workspace, n_adjacent)
            out.degrees[community] += graph.degrees[node]
            node = workspace.successors[node]
        for i in range(n_adjacent):
            label = workspace.adjacent[i]
            if label != community:
                out.indices[n_edges] = label
                out.weights[n_edges] = workspace.weight_to[label]
                n_edges += 1
            workspace.weight_to[label] = 0.0
        out.indptr[community + 1] = n_edges


@jit_kernel
def _run_louvain(
    graph: Graph,
    null_factors: np.ndarray,
    n_iterations: int,
    workspace: _Workspace,
    buffers: tuple[Graph, Graph],
    aggregate_labels: np.ndarray,
    labelings: np.ndarray,
    cuts: np.ndarray,
) -> int:
    """Optimize each row of `labelings`, and write its cut weight to `cuts`.

    `null_factors` is descending. Aggregated graphs alternate between the two `buffers`;
    return the index of the buffer that holds the last one.
    """
    buffer = 0
    for step in range(len(null_factors) * n_iterations):
        i = step // n_iterations
        labels = level_labels = labelings[i]
        if i and cuts[i - 1] == 0:  # Each connected component is already one community.
            cuts[i] = 0.0
            for node in range(len(labels)):
                labels[node] = labelings[i - 1, node]
            continue
        level = graph
        depth = 0
        while True:
            n_communities = _move_nodes(level, null_factors[i], level_labels, workspace)
            n_merges = len(level_labels) - n_communities
            if depth and not n_merges:
                break
            buffer = depth % 2
            _aggregate_communities(
                level, level_labels, n_communities, workspace, buffers[buffer]
            )
            for node in range(len(labels) if depth else 0):
                labels[node] = level_labels[labels[node]]
            level = buffers[buffer]
            if n_merges <= _get_change_tolerance(len(level_labels)) and depth:
                break
            level_labels = aggregate_labels[:n_communities]
            depth = depth + 1
            for community in range(n_communities):
                level_labels[community] = community
        cuts[i] = 0.0
        for edge in range(level.indptr[n_communities]):
            cuts[i] += level.weights[edge]
    return buffer


def optimize_modularity(
    graph: Graph, resolutions: np.ndarray, initial_labels: np.ndarray, n_iterations: int
) -> tuple[np.ndarray, np.ndarray, Graph]:
    """Find communities at each of the descending `resolutions`.

    Returns
    -------
    labelings : ndarray of shape (n_resolutions, n_nodes)
        The communities, optimized from `initial_labels` (shared, or a row each).
    cut_fractions : ndarray of shape (n_resolutions,)
        The fraction of the total edge weight that lies between communities.
    aggregated : Graph
        The graph whose nodes are the communities of the last labeling.
    """
    n_nodes = len(graph.degrees)
    total_degree = graph.degrees.sum() or 1.0
    labelings = np.empty((len(resolutions), n_nodes), np.uint32)
    labelings[:] = initial_labels
    buffers = _allocate_like(graph), _allocate_like(graph)
    cuts = np.empty(len(resolutions))
    run = partial(
        _run_louvain,
        graph,
        resolutions / total_degree,
        n_iterations,
        _allocate_workspace(n_nodes),
        buffers,
        np.empty(n_nodes, np.uint32),
        labelings,
        cuts,
    )
    last = buffers[run_interruptibly(run, STEPS_PER_EDGE * len(graph.indices))]
    aggregated = _trim_graph(last, int(labelings[-1].max()) + 1)
    return labelings, cuts / total_degree, aggregated


@jit_kernel
def _run_aggregation(
    graph: Graph,
    labels: np.ndarray,
    n_communities: int,
    workspace: _Workspace,
    out: Graph,
) -> None:
    _aggregate_communities(graph, labels, n_communities, workspace, out)


def aggregate_graph(graph: Graph, labels: np.ndarray) -> Graph:
    """Return the graph whose nodes are the communities `labels`."""
    n_communities = int(labels.max()) + 1
    out = _allocate_like(graph)
    workspace = _allocate_workspace(len(labels))
    _run_aggregation(graph, labels.astype(np.uint32), n_communities, workspace, out)
    return _trim_graph(out, n_communities)


@jit_kernel
def _find_component_roots(
    graph: Graph, labels: np.ndarray, parents: np.ndarray
) -> None:
    """Run union-find over the edges within communities; write roots to `parents`."""
    for node in range(len(labels)):
        for edge in range(graph.indptr[node], graph.indptr[node + 1]):
            neighbor = graph.indices[np.uint64(edge)]
            is_internal = neighbor < node and labels[neighbor] == labels[node]
            if is_internal and parents[neighbor] != parents[node]:
                a = find_root(parents, np.int64(neighbor))
                b = find_root(parents, node)
                parents[max(a, b)] = min(a, b)
    for node in range(len(labels)):
        parents[node] = find_root(parents, node)


def split_disconnected(graph: Graph, labels: np.ndarray) -> np.ndarray:
    """Return labels in which each community is split into its connected components."""
    parents = np.arange(len(labels))
    _find_component_roots(graph, labels, parents)
    return renumber_labels(parents)
