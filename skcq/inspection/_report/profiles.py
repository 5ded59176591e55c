"""The profile of each cluster: its medians and fractions beside those of all rows."""

from collections.abc import Mapping

import numpy as np

from skcq._typing import FloatArray, IntArray
from skcq.inspection._describe.formatting import FRACTION, ValueFormat
from skcq.inspection._describe.summary import ClusterSummary
from skcq.inspection._report.content import Feature, ProfileEntry
from skcq.inspection._text import to_single_line

_MAX_ENTRY_COUNT = 8
_MAX_LEVELS_PER_COLUMN = 2
_BIN_COUNT = 16
# Values beyond these quantiles are counted in the first and last bins.
_HISTOGRAM_QUANTILES = (0.01, 0.99)
_MAX_TEXT_LENGTH = 80


class ProfileBuilder:
    """Builds profile entries, and collects the `features` that they refer to.

    `amounts` maps column names to their values, and `cluster_indices` gives the index
    in `summary` of each row's cluster, or -1.
    """

    def __init__(
        self,
        summary: ClusterSummary,
        amounts: Mapping[str, FloatArray],
        cluster_indices: IntArray,
    ) -> None:
        self.features: list[Feature] = []
        self._summary = summary
        self._amounts = amounts
        self._cluster_indices = cluster_indices
        self._feature_indices: dict[tuple[str, ValueFormat], int] = {}
        self._histograms: dict[str, IntArray] = {}

    def build_term_entries(self, cluster: int) -> list[ProfileEntry]:
        """Return the terms in the name of a cluster."""
        return [
            self._build_entry(cluster, term.phrase, FRACTION, term.value, term.overall)
            for term in self._summary._distinguishing_features[cluster]
        ]

    def build_column_entries(self, cluster: int) -> list[ProfileEntry]:
        """Return the medians and levels that differ most from the other rows."""
        profiles = self._summary._feature_profiles
        effects = np.array([profile.effects[cluster] for profile in profiles])
        entries: list[ProfileEntry] = []
        columns: list[str] = []
        for index in np.argsort(-np.abs(effects), kind="stable"):
            title, column, value_format, values, overall = profiles[index][:5]
            # A level without an effect is shown only as its column's first entry.
            max_count = _MAX_LEVELS_PER_COLUMN if effects[index] else 1
            if np.isnan(values[cluster]) or columns.count(column) >= max_count:
                continue
            columns.append(column)
            entries.append(
                self._build_entry(
                    cluster, title, value_format, values[cluster], overall
                )
            )
            if len(entries) == _MAX_ENTRY_COUNT:
                break
        return entries

    def _build_entry(
        self,
        cluster: int,
        title: str,
        value_format: ValueFormat,
        value: float,
        overall: float,
    ) -> ProfileEntry:
        is_fraction = value_format == FRACTION
        counts = None if is_fraction else self._get_histograms(title)
        index = self._feature_indices.setdefault(
            (title, value_format), len(self.features)
        )
        if index == len(self.features):
            self.features.append(
                Feature(
                    to_single_line(title, _MAX_TEXT_LENGTH),
                    value_format.format_value(overall),
                    round(float(overall), 3) if is_fraction else None,
                    None if counts is None else _scale_to_peak(counts.sum(axis=0)),
                )
            )
        return ProfileEntry(
            index,
            value_format.format_value(value),
            round(float(value), 3) if is_fraction else None,
            None if counts is None else _scale_to_peak(counts[cluster + 1]),
        )

    def _get_histograms(self, column: str) -> IntArray | None:
        """Return the bin counts of the noise and each cluster in a numeric `column`."""
        if column in self._amounts and column not in self._histograms:
            values = self._amounts[column]
            is_present = np.isfinite(values)
            bins, bin_count = _assign_bins(values[is_present])
            cells = (self._cluster_indices[is_present] + 1) * bin_count + bins
            counts = np.bincount(cells, minlength=(len(self._summary) + 1) * bin_count)
            self._histograms[column] = counts.reshape(-1, bin_count)
        return self._histograms.get(column)


def _assign_bins(values: FloatArray) -> tuple[IntArray, int]:
    """Return the index of each value among bins of equal width, and the bin count."""
    low, high = np.quantile(values, _HISTOGRAM_QUANTILES, method="nearest")
    if low == high:
        low = values.min()
        high = values.max()
    width = (high - low) / _BIN_COUNT or 1
    if not (values % 1).any():  # Each bin must hold equally many integers.
        width = np.ceil((high - low + 1) / _BIN_COUNT)
    bin_count = min(int((high - low) / width) + 1, _BIN_COUNT)
    return np.clip((values - low) / width, 0, bin_count - 1).astype(np.intp), bin_count


def _scale_to_peak(counts: IntArray) -> list[int]:
    """Return `counts` in percent of the largest."""
    return np.ceil(100 * counts / counts.max(initial=1)).astype(int).tolist()
