"""Operations on arrays of cluster labels, in which -1 marks noise."""

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from skcq._runtime.compilation import inline_jit, jit_kernel
from skcq._runtime.threads import dot_serial


@jit_kernel
def _factorize_in_place(
    labels: np.ndarray, new_ids: np.ndarray, old_ids: np.ndarray
) -> int:
    n_seen = 0
    new_ids[:] = -1
    for i in range(len(labels)):
        label = labels[i]
        if label >= 0 and new_ids[label] < 0:
            new_ids[label] = n_seen
            old_ids[n_seen] = label
            n_seen += 1
        labels[i] = new_ids[label] if label >= 0 else -1
    return n_seen


def factorize_labels(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return labels numbered by first appearance, and the old id of each new one."""
    labels = np.array(labels, np.int64)
    n_ids = labels.max(initial=-1) + 1
    new_ids = np.empty(n_ids, np.int64)
    old_ids = np.empty(n_ids, np.int64)
    return labels, old_ids[: _factorize_in_place(labels, new_ids, old_ids)]


def renumber_labels(labels: np.ndarray) -> np.ndarray:
    """Return labels numbered by first appearance, with all negative ones as -1."""
    return factorize_labels(labels)[0]


def drop_small_clusters(
    labels: np.ndarray, weights: np.ndarray | None, min_size: float
) -> np.ndarray:
    """Renumber `labels`, with -1 for clusters whose weight is below `min_size`."""
    sizes = np.bincount(labels + 1, weights)
    return renumber_labels(np.where(sizes[labels + 1] < min_size, -1, labels))


def build_size_filter_table(
    labels: np.ndarray, weights: np.ndarray | None, min_size: float
) -> np.ndarray:
    """Return the table from old to new ids that `drop_small_clusters` applies."""
    labels = np.maximum(labels, -1)
    ids = np.full(labels.max() + 2, -1)
    ids[labels] = drop_small_clusters(labels, weights, min_size)
    return ids[:-1]


def map_labels(table: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return table[labels], with -1 staying -1."""
    return np.concatenate([table, [-1]])[labels]


def argsort_labels(labels: np.ndarray) -> np.ndarray:
    """Return the indices that sort `labels` stably."""
    # NumPy uses radix sort for 16-bit keys.
    keys = labels.astype(np.int16) if labels.max(initial=0) < 2**15 else labels
    return keys.argsort(kind="stable")


def group_indices(labels: np.ndarray, n_groups: int) -> list[np.ndarray]:
    """Return the sorted row indices of each group."""
    ends = np.cumsum(np.bincount(labels + 1, minlength=n_groups + 1))
    order = argsort_labels(labels)
    return [order[start:stop] for start, stop in pairwise(ends.tolist())]


def as_counts(weights: np.ndarray) -> np.ndarray:
    """Return a copy of `weights`, as int64 if all values are integers."""
    if weights.max(initial=0) < 2**53:
        counts = weights.astype(np.int64)
        if (counts == weights).all():
            return counts
    return weights.copy()


def encode_labels(
    labels: ArrayLike, n_samples: int, noise_label: object = None
) -> tuple[np.ndarray, np.ndarray]:
    """Encode user labels as 0, 1, ... and -1 for noise; also return the classes."""
    values = np.asarray(labels)
    if values.dtype.kind == "U" and not isinstance(labels, np.ndarray):
        values = np.asarray(labels, dtype=object)  # Keep -1 from becoming "-1".
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.shape != (n_samples,):
        raise ValueError(
            f"labels must have one entry for each of the {n_samples} rows of X; got "
            f"shape {values.shape}."
        )
    if values.dtype == object:
        ids: dict[object, int] = {}
        codes = np.array([ids.setdefault(value, len(ids)) for value in values])
        names = np.fromiter(ids, dtype=object)
    else:
        names, codes = np.unique(values, return_inverse=True)
    if names.dtype.kind in "fO" and any(map(is_missing_label, names)):
        raise ValueError(
            "labels has missing values (NaN or None). Drop those rows, or give them a "
            "separate label and pass it as noise_label."
        )
    if noise_label is not None:
        is_cluster = np.asarray(names != noise_label)
        codes = np.where(is_cluster, np.cumsum(is_cluster) - 1, -1)[codes]
        names = names[is_cluster]
    return codes, names


def is_missing_label(value: object) -> bool:
    # Comparing pandas' NA gives NA, which has no truth value.
    """Return whether `value` is None, NaN, NaT or pandas' NA."""
    is_equal = value == value
    return value is None or not (isinstance(is_equal, bool | np.bool_) and is_equal)


def compute_weighted_ari(a: np.ndarray, b: np.ndarray, weights: np.ndarray) -> float:
    """Return the adjusted Rand index of labels 0, 1, ...; a weight counts as copies.

    scikit-learn's `contingency_matrix` takes no weights, so SciPy sums them here.
    """
    contingency = sparse.csr_array((weights, (a, b)))
    self_pairs = dot_serial(weights, np.minimum(weights, 1))
    pairs_in_both, pairs_in_a, pairs_in_b = (
        dot_serial(sizes, sizes) - self_pairs
        for sizes in (
            contingency.data,
            contingency.sum(axis=1),
            contingency.sum(axis=0),
        )
    )
    expected = pairs_in_a * pairs_in_b / (weights.sum() ** 2 - self_pairs or 1)
    max_excess = (pairs_in_a + pairs_in_b) / 2 - expected
    return float((pairs_in_both - expected) / max_excess) if max_excess > 0 else 1.0


def convert_noise_to_singletons(labels: np.ndarray) -> np.ndarray:
    """Return labels in which each noise row is a singleton cluster."""
    is_noise = labels < 0
    return np.where(is_noise, max(labels.max(), -1) + is_noise.cumsum(), labels)


def compute_same_cluster_fraction(labels: np.ndarray) -> float:
    """Return the fraction of row pairs that lie in the same cluster."""
    sizes = np.bincount(labels + 1)[1:]
    return float(sizes @ (sizes - 1)) / max(len(labels) * (len(labels) - 1), 1)


def find_outlier_clusters(sizes: np.ndarray) -> np.ndarray:
    """Return a mask of the clusters that are negligible relative to the others.

    These are singletons and clusters of fewer than sqrt(m / 2) rows, where m is the
    size of the median row's cluster: 7 rows for m = 100, and 70 for m = 10,000.
    """
    ascending = np.sort(sizes)
    totals = ascending.cumsum()
    median = ascending[totals.searchsorted(totals[-1] / 2)] if len(sizes) else 0
    return (sizes <= 1) | (2 * sizes**2 < median)


@inline_jit
def find_root(parents: np.ndarray, node: int) -> int:
    """Return the root of `node` in a union-find forest, with path halving."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node
