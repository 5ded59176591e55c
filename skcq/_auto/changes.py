"""Comparison of two labelings of the same rows (`compare_clusters`)."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
lazy import pandas as pd

from skcq._arrays.labels import as_counts, encode_labels, group_indices
from skcq._validation.arrays import check_weights

_CHANGES = ("matched", "split", "merged", "added", "removed")
_MAX_PRINTED_RECORDS = 40


class ClusterChange(NamedTuple):
    """One record of a :class:`ClusterChanges`."""

    change: str
    before: tuple[Hashable, ...]
    after: tuple[Hashable, ...]
    size_before: float
    size_after: float


class ClusterChanges:
    """How the clusters of one labeling correspond to those of another.

    :func:`compare_clusters` returns it, and a warm start of :class:`AutoClustering`
    stores it in `changes_`. Print it to see a table.

    Parameters
    ----------
    records : iterable of tuple
        The fields of each record.

    Attributes
    ----------
    records : tuple of named tuples
        Each has `change` ("matched", "split", "merged", "added" or "removed"), the
        tuples of cluster ids `before` and `after`, and the total sizes of those
        clusters, `size_before` and `size_after`.
    matched, split, merged, added, removed : tuple of named tuples
        The records of each kind.
    """

    def __init__(self, records: Iterable[tuple]) -> None:
        # Plain tuples, so that a pickle names no private class.
        self._records = tuple(map(tuple, records))

    @property
    def records(self) -> tuple[ClusterChange, ...]:
        return tuple(map(ClusterChange._make, self._records))

    @property
    def matched(self) -> tuple[ClusterChange, ...]:
        return self._select_records("matched")

    @property
    def split(self) -> tuple[ClusterChange, ...]:
        return self._select_records("split")

    @property
    def merged(self) -> tuple[ClusterChange, ...]:
        return self._select_records("merged")

    @property
    def added(self) -> tuple[ClusterChange, ...]:
        return self._select_records("added")

    @property
    def removed(self) -> tuple[ClusterChange, ...]:
        return self._select_records("removed")

    def to_frame(self) -> pd.DataFrame:
        """Return the records as a table. This requires pandas.

        Returns
        -------
        pandas.DataFrame
            One row per record, and one column per field.
        """
        return pd.DataFrame(list(self._records), columns=ClusterChange._fields)

    def _select_records(self, change: str) -> tuple[ClusterChange, ...]:
        return tuple(record for record in self.records if record.change == change)

    def __repr__(self) -> str:
        counts = (f"{len(self._select_records(name)):,} {name}" for name in _CHANGES)
        records = sorted(self.records, key=lambda record: record.change == "matched")
        rows = [ClusterChange._fields] + [
            (
                record.change,
                _format_ids(record.before),
                _format_ids(record.after),
                f"{record.size_before:,.10g}",
                f"{record.size_after:,.10g}",
            )
            for record in records[:_MAX_PRINTED_RECORDS]
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        template = "{{:<{}}}  {{:<{}}}  {{:<{}}}  {{:>{}}}  {{:>{}}}".format(*widths)
        lines = [template.format(*row) for row in rows]
        if (omitted_count := len(records) - _MAX_PRINTED_RECORDS) > 0:
            lines.append(f"... and {omitted_count:,} more; see to_frame()")
        return "\n".join([", ".join(counts), *lines])


def _format_ids(ids: Sequence[Hashable]) -> str:
    return ", ".join(map(str, ids[:8])) + ", ..." * (len(ids) > 8) or "-"


def compare_clusters(
    labels_before: ArrayLike,
    labels_after: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
) -> ClusterChanges:
    """Report which clusters were matched, split, merged, added and removed.

    Two clusters correspond if their common rows are more than half of either. A cluster
    that corresponds to several later ones was split, and one that corresponds to
    several earlier ones was merged. A cluster that corresponds to none was added or
    removed. The values of the ids have no effect.

    Parameters
    ----------
    labels_before : array-like of shape (n_samples,)
        Numbers or strings. -1 is noise, and never a cluster.
    labels_after : array-like of shape (n_samples,)
        Another labeling of the same rows, in the same order.
    sample_weight : array-like of shape (n_samples,), default=None
        A weight w acts like w copies of the row.

    Returns
    -------
    ClusterChanges
        The records. A cluster that is part of a split and a merge appears in both.

    Examples
    --------
    >>> from skcq import compare_clusters
    >>> compare_clusters([0, 0, 1, 1, 1, 1, -1], [5, 5, 6, 6, 7, 7, 8])
    1 matched, 1 split, 0 merged, 1 added, 0 removed
    change   before  after  size_before  size_after
    split    1       6, 7             4           4
    added    -       8                0           1
    matched  0       5                2           2
    """
    shapes = np.shape(labels_before), np.shape(labels_after)
    if not all(shapes) or shapes[0][0] != shapes[1][0] or not shapes[0][0]:
        raise ValueError(
            "labels_before and labels_after must label the same rows, at least one; "
            f"got shapes {shapes[0]} and {shapes[1]}. For different rows, predict them "
            "with the earlier model, or refit it with warm_start=True."
        )
    n_samples = shapes[0][0]
    before, ids_before = encode_labels(labels_before, n_samples, noise_label=-1)
    after, ids_after = encode_labels(labels_after, n_samples, noise_label=-1)
    weights = check_weights(sample_weight, n_samples)
    return summarize_changes(
        find_correspondences(before, after, weights),
        ClusterSizes(ids_before.tolist(), sum_weights(before, weights)),
        ClusterSizes(ids_after.tolist(), sum_weights(after, weights)),
    )


class ClusterSizes(NamedTuple):
    """The id and the total weight of each label. A label of weight 0 is unused."""

    ids: Sequence[Hashable]
    sizes: np.ndarray


def sum_weights(labels: np.ndarray, weights: np.ndarray, length: int = 0) -> np.ndarray:
    """Return the total weight of each label from 0 on, for at least `length` labels."""
    return np.bincount(labels + 1, weights, minlength=length + 1)[1:]


def compute_fractions(
    labels: np.ndarray, mask: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return for each node the fraction of its cluster that is in `mask`; 0 for -1."""
    totals = np.bincount(labels + 1, weights)[labels + 1]
    return np.bincount(labels + 1, weights * mask)[labels + 1] / totals * (labels >= 0)


def count_overlaps(
    first: np.ndarray, second: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the pairs of labels, other than -1, that share rows, and their weight."""
    table = sparse.coo_array((weights, (first + 1, second + 1))).tocsr().tocoo()
    is_pair = (table.row > 0) & (table.col > 0) & (table.data > 0)
    return table.row[is_pair] - 1, table.col[is_pair] - 1, table.data[is_pair]


def find_correspondences(
    before: np.ndarray, after: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the (n, 2) pairs of corresponding labels, the largest overlap first."""
    sources, targets, overlaps = count_overlaps(before, after, weights)
    smaller_sizes = np.minimum(
        sum_weights(before, weights)[sources], sum_weights(after, weights)[targets]
    )
    order = np.argsort(-overlaps, kind="stable")
    pairs = np.column_stack([sources, targets]).astype(np.int64)
    return pairs[order[(2 * overlaps > smaller_sizes)[order]]]


def summarize_changes(
    pairs: np.ndarray, before: ClusterSizes, after: ClusterSizes
) -> ClusterChanges:
    """Return the changes that the `pairs` of corresponding labels imply."""
    sizes_before = as_counts(before.sizes)
    sizes_after = as_counts(after.sizes)

    def build_record(change: str, sources: list[int], targets: list[int]) -> tuple:
        return (
            change,
            tuple(before.ids[source] for source in sources),
            tuple(after.ids[target] for target in targets),
            sizes_before[sources].sum().item(),
            sizes_after[targets].sum().item(),
        )

    targets_of = _list_partners(pairs, len(sizes_before))
    sources_of = _list_partners(pairs[:, ::-1], len(sizes_after))
    records = []
    for source, targets in enumerate(targets_of):
        if len(targets) > 1:
            records.append(build_record("split", [source], targets))
        elif targets and len(sources_of[targets[0]]) == 1:
            records.append(build_record("matched", [source], targets))
        elif not targets and sizes_before[source]:
            records.append(build_record("removed", [source], []))
    for target, sources in enumerate(sources_of):
        if len(sources) > 1:
            records.append(build_record("merged", sources, [target]))
        elif not sources and sizes_after[target]:
            records.append(build_record("added", [], [target]))
    return ClusterChanges(sorted(records, key=lambda record: _CHANGES.index(record[0])))


def _list_partners(pairs: np.ndarray, n_labels: int) -> list[list[int]]:
    groups = group_indices(pairs[:, 0], n_labels)
    return [sorted(pairs[group, 1].tolist()) for group in groups]
