"""Assembling, cutting and pruning SciPy linkage matrices."""

import numpy as np

from skcq._arrays.labels import drop_small_clusters, factorize_labels, find_root
from skcq._distances.kernels import get_strict_bound, get_tie_tolerance
from skcq._runtime.compilation import jit_kernel, pad_with_zeros


@jit_kernel
def _fill_matrix(
    pairs: np.ndarray,
    heights: np.ndarray,
    order: np.ndarray,
    parents: np.ndarray,
    matrix: np.ndarray,
) -> None:
    """Write the merges to `matrix` in `order`. `parents` is a union-find forest."""
    n_leaves = len(pairs) + 1
    height = 0.0
    for m in range(len(pairs)):
        height = max(height, heights[order[m]])
        a = find_root(parents, pairs[order[m], 0])
        b = find_root(parents, pairs[order[m], 1])
        parents[a] = parents[b] = n_leaves + m
        matrix[m, 0] = min(a, b)
        matrix[m, 1] = max(a, b)
        matrix[m, 2] = height
        for child in (a, b):
            matrix[m, 3] += 1 if child < n_leaves else matrix[child - n_leaves, 3]


def build_linkage_matrix(
    pairs: np.ndarray, heights: np.ndarray, is_cosine: bool, *, sort_ties: bool
) -> np.ndarray:
    """Return the linkage matrix of merges, each given by a leaf from either side.

    Merges at tied heights are sorted by `pairs` if `sort_ties`, and else keep their
    order.
    """
    order = heights.argsort(kind="stable")
    sorted_heights = heights[order]
    tolerance = get_tie_tolerance(sorted_heights[1:], is_cosine)
    is_increase = sorted_heights[1:] - sorted_heights[:-1] > tolerance
    if not is_increase.all():
        tie_breakers = pairs[order].T[::-1] if sort_ties else [order]
        order = order[np.lexsort((*tie_breakers, np.append(0, is_increase.cumsum())))]
    matrix = np.zeros((len(pairs), 4))
    _fill_matrix(pairs, heights, order, np.arange(2 * len(pairs) + 1), matrix)
    return matrix


def count_clusters_at(matrix: np.ndarray, height: float, is_cosine: bool) -> int:
    """Return the number of clusters without the merges at or above `height`."""
    bound = get_strict_bound(height, is_cosine)
    return 1 + int(np.count_nonzero(matrix[:, 2] >= bound))


@jit_kernel
def _propagate_ids(pairs: np.ndarray, ids: np.ndarray) -> None:
    for m in range(len(pairs) - 1, -1, -1):
        ids[pairs[m, 1]] = ids[pairs[m, 0]]


def find_surviving_ids(pairs: np.ndarray, n_clusters: int) -> np.ndarray:
    """Return the final id of each cluster, if each pair's first absorbs its second."""
    ids = np.arange(n_clusters)
    _propagate_ids(pairs.astype(np.uint32), ids)
    return ids


@jit_kernel
def _propagate_roots(matrix: np.ndarray, n_merges: int, roots: np.ndarray) -> None:
    for m in range(n_merges - 1, -1, -1):
        root = roots[len(matrix) + 1 + m]
        roots[int(matrix[m, 0])] = roots[int(matrix[m, 1])] = root


def find_cut_roots(matrix: np.ndarray, n_clusters: int) -> np.ndarray:
    """Return the root node of each leaf's subtree, in a cut into `n_clusters`."""
    n_leaves = len(matrix) + 1
    roots = np.arange(2 * n_leaves)
    _propagate_roots(matrix, n_leaves - n_clusters, roots)
    return roots[:n_leaves]


def cut_leaves(matrix: np.ndarray, n_clusters: int) -> np.ndarray:
    """Return each leaf's label, numbered by first appearance."""
    return factorize_labels(find_cut_roots(matrix, n_clusters))[0]


@jit_kernel
def _accumulate_weights(matrix: np.ndarray, weights: np.ndarray) -> None:
    """Fill the entries of the inner nodes in `weights` from those of the leaves."""
    for m in range(len(matrix)):
        total = weights[int(matrix[m, 0])] + weights[int(matrix[m, 1])]
        weights[len(matrix) + 1 + m] = total


def count_subtrees(
    matrix: np.ndarray, leaf_weights: np.ndarray, n_clusters: int, min_size: float = 0
) -> int:
    """Return the fewest subtrees of which `n_clusters` weigh at least `min_size`.

    If no cut has that many, count the subtrees of the coarsest cut with the most.
    """
    n_leaves = len(leaf_weights)
    if not min_size or not n_leaves:
        return max(1, min(n_clusters, n_leaves))
    weights = pad_with_zeros(leaf_weights.astype(np.float64), 2 * n_leaves - 1)
    _accumulate_weights(matrix, weights)
    is_large = weights >= min_size
    children = matrix[:, :2].astype(np.int64)
    gains = is_large[children].sum(axis=1) - is_large[n_leaves:]
    large_counts = np.append(is_large[-1], gains[::-1]).cumsum()
    return 1 + int(np.minimum(large_counts, n_clusters).argmax())


def label_subtrees(
    matrix: np.ndarray, leaf_weights: np.ndarray, n_subtrees: int, min_size: float
) -> np.ndarray:
    """Label the leaves of a cut into `n_subtrees`, with -1 below `min_size`."""
    # An empty matrix stands for one leaf or for none.
    labels = cut_leaves(matrix, n_subtrees)[: len(leaf_weights)]
    return drop_small_clusters(labels, leaf_weights, min_size) if min_size else labels


def cut_tree(
    matrix: np.ndarray, leaf_weights: np.ndarray, n_clusters: int, min_size: float = 0
) -> np.ndarray:
    """Label the leaves with up to `n_clusters` clusters of at least `min_size`."""
    n_subtrees = count_subtrees(matrix, leaf_weights, n_clusters, min_size)
    return label_subtrees(matrix, leaf_weights, n_subtrees, min_size)


def prune_tree(matrix: np.ndarray, leaf_mask: np.ndarray) -> np.ndarray:
    """Return the tree of the leaves in `leaf_mask`, without its column of counts."""
    new_nodes = np.where(leaf_mask, leaf_mask.cumsum() - 1, -1).tolist()
    n_leaves = np.count_nonzero(leaf_mask)
    merges: list[tuple[int, int, float]] = []
    for left, right, height, _ in matrix.tolist():
        a = new_nodes[int(left)]
        b = new_nodes[int(right)]
        if min(a, b) < 0:
            new_nodes.append(max(a, b))
        else:
            new_nodes.append(n_leaves + len(merges))
            merges.append((a, b, height))
    return np.reshape(merges, (-1, 3))
