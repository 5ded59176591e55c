"""Construction of the weighted k-nearest-neighbor graph of the distinct rows."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skcq._arrays.labels import map_labels, renumber_labels
from skcq._arrays.rows import Rows, get_stored_values, is_mostly_zeros, take_rows
from skcq._distances.duplicates import find_distinct_rows
from skcq._distances.kernels import TIE_TOLERANCE
from skcq._distances.metrics import (
    format_zero_norm_error,
    has_nonzero_norm,
    select_samples,
)
from skcq._distances.moments import compute_group_weights
from skcq._graph.knn import (
    NeighborIndex,
    Neighbors,
    build_neighbor_index,
    detach_neighbor_index,
    query_neighbors,
)
from skcq._graph.louvain import Graph
from skcq._runtime.interruption import run_interruptibly
from skcq._runtime.progress import ProgressCallback, ignore_progress
from skcq._runtime.threads import (
    map_pipelined,
    map_threads,
    slice_fields,
    split_into_tasks,
    split_range,
)
from skcq._typing import Metric

# The stretch of an edge is its length over the k-NN radius of its target. Edges with a
# stretch above 1 are downweighted, and those above this value are dropped.
_MAX_STRETCH = 3
# The cosine or Jaccard distance between rows that share no term.
DISJOINT_DISTANCE = 1.0
# Denser rows, such as images, are not texts.
_MAX_TEXT_DENSITY = 0.125
# Beyond this many edges, texts get fewer neighbors.
_MAX_TEXT_EDGES = 1_500_000
# In-place updates take blocks of this many nodes, which bounds their temporaries.
_NODES_PER_BLOCK = 4096


class Nodes(NamedTuple):
    """The distinct rows with a positive weight, in a random order.

    Under cosine and correlation, rows whose norm is zero are excluded.
    """

    node_of_row: np.ndarray  # -1 for the excluded rows.
    first_rows: np.ndarray  # The index of the first row of each node.
    zero_weight_rows: np.ndarray  # The rows that are excluded only by their weight.
    weights: np.ndarray  # The total sample weight of each node.
    neighbor_index: NeighborIndex
    neighbors: Neighbors  # A node is not its own neighbor.
    are_texts: bool


def choose_n_neighbors(n_nodes: int, are_texts: bool) -> int:
    """Return the default k. Fewer neighbors split clusters; more hide small ones."""
    if not are_texts:
        return min(round(1.3 * math.sqrt(n_nodes)), 22)
    # The nearest neighbors of a text share a rare word, and not always its topic.
    return min(round(3 * math.sqrt(n_nodes)), 100, max(_MAX_TEXT_EDGES // n_nodes, 45))


def is_term_matrix(X: Rows, metric: Metric) -> bool:
    """Return whether distances depend on the few columns that two rows share."""
    return metric in ("cosine", "jaccard") and is_mostly_zeros(X)


def is_text_matrix(X: Rows, metric: Metric) -> bool:
    """Return whether X is a term matrix that is as sparse as texts are."""
    max_count = _MAX_TEXT_DENSITY * X.shape[0] * X.shape[1]
    return (
        is_term_matrix(X, metric)
        and np.count_nonzero(get_stored_values(X)) <= max_count
    )


def build_nodes(
    X: Rows,
    weights: np.ndarray,
    metric: Metric,
    n_neighbors: int | None,
    rng: np.random.Generator,
    advance: ProgressCallback = ignore_progress,
    *,
    copy: bool = True,
) -> Nodes:
    """Merge equal rows into nodes, and find the nearest neighbors of each node.

    With ``copy=False``, `neighbor_index` may reference X until `detach_neighbor_index`.
    """
    has_norm = has_nonzero_norm(X, metric)
    included = np.flatnonzero(has_norm & (weights > 0))
    if not len(included):
        raise ValueError(format_zero_norm_error(metric))
    subset = X if len(included) == len(weights) else select_samples(X, included, metric)
    distinct, inverse = find_distinct_rows(subset, metric)
    n_nodes = len(distinct)
    # Louvain visits nodes in this order, which does not depend on the order of rows.
    order = rng.permutation(n_nodes)
    node_of_row = np.full(len(weights), -1)
    node_of_row[included] = order.argsort()[inverse]
    first_rows = included[distinct[order]]
    index = build_neighbor_index(X, metric, int(rng.integers(2**31)), first_rows)
    are_texts = metric == "cosine" and is_text_matrix(X[first_rows[:1000]], metric)
    k = max(1, min(n_neighbors or choose_n_neighbors(n_nodes, are_texts), n_nodes - 1))
    if metric == "precomputed":
        indices, distances = query_related_neighbors(index, X, k + 1, advance)
        neighbors = Neighbors(indices[first_rows], distances[first_rows])
    else:
        neighbors = query_related_neighbors(index, None, k + 1, advance)
    index.pop("cache", None)  # Free the search backend before the graph is built.
    return Nodes(
        node_of_row=node_of_row,
        first_rows=first_rows,
        zero_weight_rows=np.flatnonzero(has_norm & (weights == 0)),
        weights=compute_group_weights(node_of_row, n_nodes, weights),
        neighbor_index=detach_neighbor_index(index) if copy else index,
        neighbors=_drop_self_matches(neighbors),
        are_texts=are_texts,
    )


def _drop_self_matches(neighbors: Neighbors) -> Neighbors:
    """Remove each node from its own neighbors, reusing the memory of `neighbors`."""
    n_nodes, length = neighbors.indices.shape
    shape = n_nodes, length - 1
    result = Neighbors(
        *(array.ravel()[: math.prod(shape)].reshape(shape) for array in neighbors)
    )
    for block in split_range(n_nodes, _NODES_PER_BLOCK):
        mask = neighbors.indices[block] != np.arange(block.start, block.stop)[:, None]
        # Under some metrics a row is not among its own nearest neighbors.
        mask[mask.all(axis=1), -1] = False
        for source, target in zip(neighbors, result, strict=True):
            target[block] = source[block][mask].reshape(-1, length - 1)
    return result


def renumber_by_first_row(node_labels: np.ndarray, nodes: Nodes) -> np.ndarray:
    """Return the labels of the nodes, numbered by first appearance among the rows."""
    order = nodes.first_rows.argsort()
    result = np.empty(len(node_labels), np.int64)
    result[order] = renumber_labels(node_labels[order])
    return result


def query_related_neighbors(
    index: NeighborIndex,
    X: Rows | None,
    n_neighbors: int,
    advance: ProgressCallback = ignore_progress,
) -> Neighbors:
    """Call `query_neighbors`, and drop neighbors that share no term with the query."""
    neighbors = query_neighbors(index, X, n_neighbors, advance)
    if index["base_metric"] in ("cosine", "jaccard"):
        is_disjoint = neighbors.distances >= DISJOINT_DISTANCE - TIE_TOLERANCE
        is_disjoint &= neighbors.distances <= DISJOINT_DISTANCE + TIE_TOLERANCE
        neighbors.indices[is_disjoint] = -1
        neighbors.distances[is_disjoint] = np.inf
    return neighbors


def compute_edge_weights(distances: np.ndarray) -> np.ndarray:
    """Return exp(-excess / mean excess) for each neighbor, and 0 at infinite distance.

    The excess is the distance minus the row's minimum, since in many dimensions the
    distances themselves are nearly equal.
    """
    is_finite = distances < np.inf
    with np.errstate(invalid="ignore"):
        excess = np.where(is_finite, distances - distances.min(axis=1)[:, None], 0)
    # Neighbors that tie up to rounding get equal weights.
    excess *= excess > 1e-9 * distances
    mean_excess = excess.sum(axis=1) / np.maximum(is_finite.sum(axis=1), 1)
    excess /= -np.where(mean_excess > 0, mean_excess, 1)[:, None]
    return np.exp(excess, dtype=np.float32) * is_finite


def find_low_density_nodes(nodes: Nodes, block: slice) -> np.ndarray:
    """Return a mask of the nodes whose neighbors mostly lie in much denser regions."""
    indices, distances = slice_fields(nodes.neighbors, block)
    radii = nodes.neighbors.distances[indices, -1]
    return ((distances > _MAX_STRETCH * radii) & (indices >= 0)).mean(axis=1) > 0.5


def _weight_by_similarity(cosine_distances: np.ndarray) -> np.ndarray:
    similarities = np.maximum(1 - cosine_distances, 0)
    return similarities * np.sqrt(similarities)


def _weight_by_local_scale(lengths: np.ndarray, target_radii: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore", divide="ignore"):
        stretch = np.fmax(lengths / target_radii, 1)
    weights = compute_edge_weights(np.where(stretch <= _MAX_STRETCH, lengths, np.inf))
    squared_stretch = np.minimum(stretch, _MAX_STRETCH) ** 2
    return weights / squared_stretch**2


def _build_directed_graph(nodes: Nodes, mask: np.ndarray) -> sparse.csr_array:
    """Return the weights of the edges from each node in `mask` to its neighbors."""
    radii = nodes.neighbors.distances[:, -1].copy()
    new_ids = np.where(mask, mask.cumsum() - 1, -1)
    indices, distances = (take_rows(array, mask) for array in nodes.neighbors)
    targets = indices if mask.all() else map_labels(new_ids, indices)
    n_nodes, n_neighbors = indices.shape
    edge_weights = np.empty(indices.shape, np.float32)

    def weight_edges(block: slice) -> None:
        lengths = np.where(targets[block] >= 0, distances[block], np.inf)
        edge_weights[block] = (
            _weight_by_similarity(lengths)
            if nodes.are_texts
            else _weight_by_local_scale(lengths, radii.take(indices[block]))
        )

    map_threads(weight_edges, split_into_tasks(n_nodes, 200 * n_neighbors))
    if targets.min() < 0:  # These edges have a weight of zero.
        targets = np.maximum(targets, 0)
    indptr = np.arange(0, targets.size + 1, n_neighbors, dtype=np.int32)
    return sparse.csr_array(
        (edge_weights.ravel(), targets.astype(np.int32, copy=False).ravel(), indptr),
        (n_nodes, n_nodes),
    )


def _symmetrize(directed: sparse.csr_array) -> sparse.csr_array:
    """Return ``directed + directed.T``, which is summed in parallel blocks of rows."""
    n_nodes = directed.shape[0]
    transposed = run_interruptibly(directed.T.tocsr, 30 * directed.nnz)
    # The pages beyond the last edge are never allocated.
    data = np.empty(2 * directed.nnz, np.float32)
    indices = np.empty(len(data), np.int32)
    indptr = np.zeros(n_nodes + 1, np.int32)

    def add_block(block: slice) -> sparse.csr_array:
        return take_rows(directed, block) + take_rows(transposed, block)

    def append_block(block: slice, part: sparse.csr_array) -> None:
        start = indptr[block.start]
        indptr[block.start : block.stop + 1] = start + part.indptr
        data[start : start + part.nnz] = part.data
        indices[start : start + part.nnz] = part.indices

    # Each sum allocates arrays of length n_nodes, so the number of blocks is bounded.
    blocks = split_range(n_nodes, max(_NODES_PER_BLOCK, n_nodes // 32 + 1))
    map_pipelined(add_block, blocks, append_block)
    return sparse.csr_array(
        (data[: indptr[-1]], indices[: indptr[-1]], indptr), directed.shape
    )


def build_graph(nodes: Nodes, mask: np.ndarray | None = None) -> Graph:
    """Return the symmetric graph of all nodes, or the subgraph of those in `mask`."""
    if mask is None:
        mask = np.ones(len(nodes.weights), bool)
    node_weights = take_rows(nodes.weights, mask)
    adjacency = _symmetrize(_build_directed_graph(nodes, mask))
    # Normalize by degree, or hubs (neighbors of many nodes) would merge clusters.
    ones = np.ones(len(node_weights), np.float32)
    degrees = np.maximum(adjacency @ ones, 1e-30)
    factors = np.sqrt(node_weights / node_weights.mean() / degrees).astype(np.float32)

    def normalize_block(block: slice) -> None:
        bounds = adjacency.indptr[block.start : block.stop + 1]
        edges = slice(bounds[0], bounds[-1])
        adjacency.data[edges] *= factors.take(adjacency.indices[edges])
        adjacency.data[edges] *= factors[block].repeat(np.diff(bounds))

    map_threads(normalize_block, split_range(len(factors), _NODES_PER_BLOCK))
    adjacency.eliminate_zeros()
    return Graph(
        indptr=adjacency.indptr.astype(np.int64),
        indices=adjacency.indices.astype(np.int32, copy=False).view(np.uint32),
        weights=adjacency.data,
        degrees=(adjacency @ ones).astype(np.float64),
    )
