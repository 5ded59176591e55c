"""Per-cluster statistics of a column of numbers, dates or durations."""

import numpy as np
from scipy.stats import rankdata

from skcq._columns.formatting import Quantity
from skcq._typing import BoolArray, FloatArray, IntArray
from skcq.inspection._describe.contrasts import DistinguishingFeature, FeatureProfile
from skcq.inspection._describe.formatting import infer_value_format
from skcq.inspection._describe.sorted_column import SortedColumn
from skcq.inspection._describe.statistics import (
    MIN_EFFECT,
    ColumnStatistics,
    build_fraction_feature,
    compute_fraction_effects,
    find_comparable,
    zero_insignificant,
)

_ADJECTIVES = {
    "number": ("low", "medium", "high"),
    "year": ("early", "middle", "late"),
    "date": ("early", "middle", "late"),
    "duration": ("short", "medium", "long"),
}
_OPERATORS = {"=": np.equal, "<": np.less, ">": np.greater}
# The fraction of the rows at each end of a distribution that is ignored.
_TAIL = 0.05
# A median is "high" only from this fraction of the way to the highest clusters.
_MIN_RELATIVE_DISTANCE = 0.1
_MIN_ISOLATION = 0.5
_MIN_ROWS_FOR_ISOLATION = 10


class NumericStatistics(ColumnStatistics):
    """Medians and effect sizes of a column with NaN for missing values.

    A cluster gets one of three statements:

    - "high" or "low", if most other rows are strictly on one side of its median.
    - "medium", if other rows lie on both sides of its range and few lie within it.
    - A comparison such as "spend > 0 (45%)", if its median equals that of all rows, as
      in a column that is mostly zeros.
    """

    def __init__(
        self,
        name: str,
        values: FloatArray,
        labels: IntArray,
        sizes: IntArray,
        quantity: Quantity = "number",
        time_zone: str | None = None,
    ) -> None:
        self.name = name
        self._values = values
        column = SortedColumn(values, labels, len(sizes))
        self._format = infer_value_format(name, column.values, quantity, time_zone)
        self._overall = column.compute_overall_median()
        self._medians = column.compute_medians()
        # Values that differ only by rounding errors separate nothing.
        varies = column.values[-1] - column.values[0] > 1e-14 * abs(self._overall)
        is_comparable = find_comparable(column.counts, sizes) & varies

        self._n_inside = np.maximum(column.counts[1:], 1)
        self._n_outside = np.maximum(len(column.values) - self._n_inside, 1)
        mean_ranks, rank_variance = column.compute_mean_ranks()
        self._effects = zero_insignificant(
            mean_ranks * len(column.values) / self._n_outside * is_comparable,
            rank_variance * (1 / self._n_inside + 1 / self._n_outside),
        )
        low, high = (values[column.get_quantile_rows(q)] for q in (_TAIL, 1 - _TAIL))
        self._margins = _compute_margins(self._medians, high - low, column.counts[1:])
        isolation = self._compute_isolation(column, low, high) * is_comparable
        self._choose_adjectives(column, isolation, mean_ranks)
        self._choose_comparisons(column, is_comparable)

    def _compute_isolation(
        self, column: SortedColumn, low: FloatArray, high: FloatArray
    ) -> FloatArray:
        """Return 1 minus the relative frequency of other rows in each cluster's range.

        Unlike Cliff's delta, this is also 1 for a separated cluster between two others.
        """
        inside, total = column.count_between(low, high)
        outside_fractions = (total - inside) / self._n_outside
        isolation = 1 - outside_fractions * self._n_inside / np.maximum(inside, 1)
        variances = (1 / self._n_inside + 1 / self._n_outside) / 2
        is_measurable = (
            np.minimum(self._n_inside, self._n_outside) >= _MIN_ROWS_FOR_ISOLATION
        )
        isolation[~is_measurable | (isolation < _MIN_ISOLATION)] = 0
        return zero_insignificant(isolation, variances)

    def _choose_adjectives(
        self, column: SortedColumn, isolation: FloatArray, mean_ranks: FloatArray
    ) -> None:
        """Set `strengths`, and each cluster's side: -1 (low), 0 (medium) or 1."""
        inside, total = column.count_below(self._medians)
        others_below = (total - inside) / self._n_outside
        inside, total = column.count_below(self._medians, inclusive=True)
        others_above = 1 - (total - inside) / self._n_outside
        is_high = (self._effects >= MIN_EFFECT) & (others_below > 0.5)
        is_low = (self._effects <= -MIN_EFFECT) & (others_above > 0.5)
        is_between = np.minimum(others_below, others_above) >= _TAIL
        is_negligible = is_between & self._find_negligible(column.counts[1:])
        self._sides = (1 * is_high - is_low) * ~is_negligible
        self.strengths = np.where(
            self._sides,
            np.maximum(np.abs(self._effects), isolation),
            isolation * is_between,
        )
        # Two distant clusters on the same side are "high" and "very high".
        mildest = np.where(
            self._sides > 0,
            mean_ranks[self._sides > 0].min(initial=1),
            mean_ranks[self._sides < 0].max(initial=-1),
        )
        self._is_extreme = np.abs(mean_ranks) > np.maximum(np.abs(mildest) + 0.3, 0.7)

    def _find_negligible(self, counts: IntArray) -> BoolArray:
        """Return which medians are near the overall one, beside the other clusters'."""
        offsets = np.nan_to_num(self._medians - self._overall)
        if not counts.any():
            return np.ones(len(counts), bool)
        lowest, highest = np.quantile(
            offsets, [_TAIL, 1 - _TAIL], weights=counts, method="inverted_cdf"
        )
        extents = np.where(offsets > 0, highest, -lowest)
        return np.abs(offsets) < _MIN_RELATIVE_DISTANCE * extents

    def _choose_comparisons(
        self, column: SortedColumn, is_comparable: BoolArray
    ) -> None:
        """Replace the adjective where a comparison with the median says as much."""
        self._comparisons: dict[int, tuple[str, float, float]] = {}
        is_tied = is_comparable & (self._medians == self._overall)
        if not is_tied.any():
            return
        n_values = len(column.values)
        counts = column.counts[1:]
        below, total_below = column.count_below(self._medians)
        equal, total_equal = column.count_between(self._medians, self._medians)
        # One row for each of `_OPERATORS`.
        inside = np.array([equal, below, counts - below - equal])
        total = np.array(
            [total_equal, total_below, n_values - total_below - total_equal]
        )
        effects = compute_fraction_effects(inside, total, counts, n_values)
        for cluster in np.flatnonzero(is_tied).tolist():
            best = effects[:, cluster].argmax()
            if effects[best, cluster] >= 0.9 * self.strengths[cluster]:
                self.strengths[cluster] = effects[best, cluster]
                self._comparisons[cluster] = (
                    list(_OPERATORS)[best],
                    inside[best, cluster] / counts[cluster],
                    total[best, cluster] / n_values,
                )

    def format_condition(self, cluster: int) -> str:
        if cluster not in self._comparisons:
            return ""
        value_format = self._format
        if value_format.kind != "date":  # Rounding the limit would falsify the count.
            value_format = value_format._replace(resolution=1e-6 * abs(self._overall))
        limit = value_format.format_value(self._overall)
        return f"{self.name} {self._comparisons[cluster][0]} {limit}"

    def build_feature(self, cluster: int) -> DistinguishingFeature:
        if condition := self.format_condition(cluster):
            _, fraction, overall = self._comparisons[cluster]
            return build_fraction_feature(condition, self.name, fraction, overall)
        adjective = _ADJECTIVES[self._format.kind][self._sides[cluster] + 1]
        if self._sides[cluster] and self._is_extreme[cluster]:
            adjective = f"very {adjective}"
        median = self._medians[cluster]
        text, overall_text = map(self._format.format_value, (median, self._overall))
        return DistinguishingFeature(
            f"{adjective} {self.name} ({text})",
            f"median {self.name} {text} against {overall_text}",
            self.name,
            self._format,
            median,
            self._overall,
        )

    def evaluate_rows(self, cluster: int, rows: IntArray) -> FloatArray | BoolArray:
        values = self._values[rows]
        if cluster in self._comparisons:
            return _OPERATORS[self._comparisons[cluster][0]](values, self._overall)
        return rankdata(np.where(np.isnan(values), self._overall, values))

    def get_margin(self, cluster: int) -> float:
        return self._margins[cluster]

    def compute_profiles(self) -> list[FeatureProfile]:
        return [
            FeatureProfile(
                self.name,
                self.name,
                self._format,
                self._medians,
                self._overall,
                self._effects,
            )
        ]


def _compute_margins(
    medians: FloatArray, ranges: FloatArray, counts: IntArray
) -> FloatArray:
    """Return each median's distance to the nearest other, in mean cluster ranges."""
    order = medians.argsort()
    gaps = np.diff(medians[order], prepend=np.nan, append=np.nan)
    margins = np.empty(len(medians))
    margins[order] = np.nan_to_num(np.fmin(gaps[:-1], gaps[1:]))
    mean_range = ranges @ counts / max(int(counts.sum()), 1)
    return margins / mean_range if mean_range else np.where(margins, np.inf, 0)
