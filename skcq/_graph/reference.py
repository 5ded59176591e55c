"""The reference set: the training rows that a fitted model keeps for prediction.

Up to a limit, all nodes are kept. Above it, a sample votes on new rows, and a table of
row hashes recognizes the training rows.
"""

from typing import NotRequired, TypedDict

import numpy as np

from skcq._arrays.labels import argsort_labels, map_labels
from skcq._arrays.rows import (
    Rows,
    copy_rows,
    count_values_per_row,
)
from skcq._graph.construction import Nodes, query_related_neighbors
from skcq._graph.knn import (
    NeighborIndex,
    Neighbors,
    build_neighbor_index,
    detach_neighbor_index,
    extend_neighbor_index,
)
from skcq._graph.voting import Votes, collect_votes, separate_equal_nodes
from skcq._runtime import tuning
from skcq._runtime.compilation import as_readonly, jit_kernel
from skcq._runtime.threads import map_threads, split_into_tasks

# A sample takes this fraction of the limit, which leaves space for the hash table.
_SAMPLED_FRACTION_OF_LIMIT = 0.7
# A sample has this many nodes of each cluster, or all nodes of a smaller cluster.
_MIN_NODES_PER_CLUSTER = 64


class ReferenceSet(TypedDict):
    """What labels new rows. It is a plain dict, since fitted models store it."""

    index: NeighborIndex
    n_neighbors: int
    node_weights: np.ndarray
    # These are present only if `index` holds a sample of the nodes.
    sampled_nodes: NotRequired[np.ndarray]  # The node of each indexed row.
    row_hashes: NotRequired[np.ndarray]  # Of all training rows, in ascending order.
    hashed_nodes: NotRequired[np.ndarray]  # The node of each hash.


def is_sampled(reference: ReferenceSet) -> bool:
    return "sampled_nodes" in reference


def reference_all_nodes(nodes: Nodes) -> ReferenceSet:
    """Return the reference set that shares the index of `nodes`, without a limit."""
    return ReferenceSet(
        index=nodes.neighbor_index,
        n_neighbors=nodes.neighbors.indices.shape[1],
        node_weights=nodes.weights,
    )


def build_reference_set(X: Rows, nodes: Nodes, node_labels: np.ndarray) -> ReferenceSet:
    """Return a bounded reference set of the `nodes` of X, which owns its rows."""
    reference = reference_all_nodes(nodes)
    metric = nodes.neighbor_index["metric"]
    max_rows = tuning.MAX_REFERENCE_VALUES / max(count_values_per_row(X), 1)
    max_rows = max(max_rows, tuning.MIN_REFERENCE_LIMIT)
    if len(node_labels) <= max_rows or metric == "precomputed":
        reference["index"] = detach_neighbor_index(nodes.neighbor_index)
        return reference
    sample_size = int(_SAMPLED_FRACTION_OF_LIMIT * max_rows)
    quota = min(_MIN_NODES_PER_CLUSTER, sample_size // (2 * node_labels.max() + 3) + 1)
    is_required = (node_labels >= 0) & (_rank_within_clusters(node_labels) < quota)
    # The nodes are in a random order, so the others are a uniform sample.
    sampled_nodes = np.sort(np.argsort(~is_required, kind="stable")[:sample_size])
    rows = copy_rows(X, nodes.first_rows[sampled_nodes])
    is_included = nodes.node_of_row >= 0
    hashes, first = np.unique(hash_rows(X)[is_included], return_index=True)
    reference["index"] = build_neighbor_index(rows, metric, seed=0)
    reference["node_weights"] = nodes.weights.astype(np.float32)
    reference["sampled_nodes"] = sampled_nodes
    reference["row_hashes"] = hashes
    reference["hashed_nodes"] = nodes.node_of_row[is_included][first].astype(np.int32)
    return reference


def extend_reference_set(
    reference: ReferenceSet, X: Rows, node_ids: np.ndarray, labels: np.ndarray
) -> ReferenceSet:
    """Add rows of X, which are the nodes `node_ids`, for clusters that have too few."""
    if not is_sampled(reference):
        return reference
    is_present = np.isin(node_ids, reference["sampled_nodes"])
    order = np.lexsort((node_ids, ~is_present))
    is_required = _rank_within_clusters(labels[order]) < _MIN_NODES_PER_CLUSTER
    added = order[is_required & ~is_present[order]]
    if not len(added):
        return reference
    extended = reference.copy()
    extended["index"] = extend_neighbor_index(reference["index"], X[added])
    extended["sampled_nodes"] = np.append(reference["sampled_nodes"], node_ids[added])
    return extended


def _rank_within_clusters(labels: np.ndarray) -> np.ndarray:
    """Return for each element the number of earlier elements with the same label."""
    order = argsort_labels(labels)
    ranks = np.empty(len(labels), np.int64)
    ranks[order] = np.arange(len(labels)) - labels[order].searchsorted(labels[order])
    return ranks


def query_reference_set(
    reference: ReferenceSet, X: Rows, excluded_rows: np.ndarray | None = None
) -> Votes:
    """Find the nearest nodes of validated rows; `excluded_rows` get no neighbors."""
    votes = collect_votes(
        reference["index"],
        reference["node_weights"],
        reference["n_neighbors"],
        X,
        excluded_rows,
    )
    if not is_sampled(reference):
        return votes
    sampled_nodes = reference["sampled_nodes"]
    table = reference["row_hashes"]
    hashes = hash_rows(X)
    slots = np.minimum(table.searchsorted(hashes), len(table) - 1)
    is_known = table[slots] == hashes
    if excluded_rows is not None:
        is_known[excluded_rows] = False
    equal_nodes = map_labels(sampled_nodes, votes.equal_nodes)
    equal_nodes[is_known] = reference["hashed_nodes"][slots[is_known]]
    indices, distances = votes.neighbors
    neighbors = Neighbors(map_labels(sampled_nodes, indices), distances)
    return Votes(equal_nodes, neighbors, votes.node_weights)


def query_all_nodes(reference: ReferenceSet) -> Votes:
    """Return the votes on the nodes of a reference set that is not sampled."""
    n_neighbors = reference["n_neighbors"] + 1
    neighbors = query_related_neighbors(reference["index"], None, n_neighbors)
    votes = separate_equal_nodes(neighbors, reference["node_weights"])
    return votes._replace(equal_nodes=np.arange(len(votes.equal_nodes)))


def compact_labels(labels: np.ndarray) -> np.ndarray:
    """Return `labels` in a small integer type, for storage."""
    return labels.astype(np.int16 if labels.max() < 2**15 - 2 else np.int32)


@jit_kernel
def _hash_dense_rows(X: np.ndarray, multipliers: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(X)):
        total = np.uint64(0)
        for j in range(X.shape[1]):
            bits = np.float64(X[i, j] + 0.0).view(np.uint64)  # -0.0 becomes 0.0.
            total += (bits ^ (bits >> np.uint64(32))) * multipliers[j]
        out[i] = total


def _hash_columns(columns: np.ndarray) -> np.ndarray:
    """Return an odd pseudorandom multiplier for each column, as in SplitMix64."""
    bits = (columns.astype(np.uint64) + 1) * 0x9E3779B97F4A7C15
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return (bits ^ (bits >> 31)) | 1


def hash_rows(X: Rows) -> np.ndarray:
    """Return a 64-bit hash of each row's values, whatever their dtype and format."""
    if not isinstance(X, np.ndarray):
        bits = (X.data.astype(np.float64) + 0.0).view(np.uint64)
        terms = (bits ^ (bits >> 32)) * _hash_columns(X.indices)
        return np.diff(np.cumulative_sum(terms, include_initial=True)[X.indptr])
    multipliers = _hash_columns(np.arange(X.shape[1]))
    hashes = np.empty(len(X), np.uint64)
    map_threads(
        lambda block: _hash_dense_rows(
            as_readonly(X[block]), multipliers, hashes[block]
        ),
        split_into_tasks(*X.shape),
    )
    return hashes
