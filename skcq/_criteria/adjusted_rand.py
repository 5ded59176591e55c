"""The adjusted Rand index (ARI) between many labelings at once.

The search compares hundreds of pairs, for which scikit-learn's function is too slow.
"""

import numpy as np

from skcq._arrays.labels import (
    argsort_labels,
    convert_noise_to_singletons,
    renumber_labels,
)
from skcq._runtime.compilation import jit_kernel


@jit_kernel
def _count_shared_pairs(
    A: np.ndarray,
    orders: np.ndarray,
    B: np.ndarray,
    is_symmetric: bool,
    counts: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write to `out[i, j]` the pairs of samples that both A[i] and B[j] put together.

    `orders[i]` sorts A[i]. For each label of B, `counts` holds its number of samples in
    the current cluster of A, and a stamp of that cluster, so it is never cleared.
    """
    for i in range(len(A)):
        for j in range(i if is_symmetric else 0, len(B)):
            n_pairs = 0
            labels = B[j]
            stamp_offset = (i * len(B) + j) * A.shape[1] + 1
            for sample in orders[i]:
                label = labels[sample]
                stamp = stamp_offset + A[i, sample]
                count = counts[label, 0] if counts[label, 1] == stamp else 0
                counts[label, 0] = count + 1
                counts[label, 1] = stamp
                n_pairs += count
            out[i, j] = n_pairs
            if is_symmetric:
                out[j, i] = n_pairs


def count_same_cluster_pairs(labelings: np.ndarray) -> np.ndarray:
    """Return the number of same-cluster pairs of samples in each labeling."""
    n_labelings = len(labelings)
    n_labels = int(labelings.max()) + 1
    bins = labelings + n_labels * np.arange(n_labelings)[:, None]
    sizes = np.bincount(bins.ravel(), minlength=n_labelings * n_labels)
    return (sizes * (sizes - 1)).reshape(-1, n_labels).sum(axis=1) / 2


def compute_ari_matrix(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """Return the ARI of each row of A with each row of B, for non-negative labels."""
    n_samples = A.shape[1]
    is_symmetric = A is B
    if A.max() >= n_samples:
        A = np.array([renumber_labels(labels) for labels in A])
    orders = np.ascontiguousarray(argsort_labels(A), np.uint32)
    A = np.ascontiguousarray(A, np.uint32)
    B = np.ascontiguousarray(B, np.uint32)
    shared_pairs = np.empty((len(A), len(B)))
    counts = np.zeros((B.max() + 1, 2), np.int64)
    _count_shared_pairs(A, orders, B, is_symmetric, counts, shared_pairs)
    pairs_a = count_same_cluster_pairs(A)[:, None]
    pairs_b = count_same_cluster_pairs(B)
    expected = pairs_a * pairs_b / max(n_samples * (n_samples - 1) / 2, 1)
    scale = (pairs_a + pairs_b) / 2 - expected
    return np.divide(
        shared_pairs - expected, scale, out=np.ones_like(scale), where=scale > 0
    )


def compute_ari(a: np.ndarray, b: np.ndarray) -> float:
    """Return the ARI of two labelings, in which each -1 is a singleton."""
    return compute_ari_matrix(
        convert_noise_to_singletons(a)[None], convert_noise_to_singletons(b)[None]
    ).item()
