"""Per-cluster statistics of a cyclic column, such as an hour or a bearing."""

import math

import numpy as np

from skcq._typing import BoolArray, FloatArray, IntArray
from skcq.inspection._describe.categorical import IndicatorStatistics
from skcq.inspection._describe.contrasts import FeatureProfile
from skcq.inspection._describe.formatting import ValueFormat
from skcq.inspection._describe.sorted_column import SortedColumn
from skcq.inspection._describe.statistics import (
    MAX_CONDITION_PROFILES,
    MIN_EFFECT,
    ConditionStatistics,
)

# The quantiles along the circle that bound a cluster's arc.
_ARC_QUANTILES = 0.05, 0.95
# The ends of an arc are fitted to the cluster, so a few rows always look concentrated.
_MIN_ROWS = 10


class CyclicStatistics(ConditionStatistics):
    """The arc that holds most of each cluster, such as "hour from 22 to 2 (93%)".

    If `is_clock`, the values are seconds since midnight.
    """

    def __init__(
        self,
        name: str,
        values: FloatArray,
        period: float,
        labels: IntArray,
        sizes: IntArray,
        *,
        is_clock: bool = False,
    ) -> None:
        self.name = name
        self._values = values
        self._period = period
        self._labels = labels
        self._sizes = sizes
        self._format = ValueFormat("clock" if is_clock else "number", period / 100)
        low, high = compute_circular_quantiles(values, period, labels, _ARC_QUANTILES)
        # Rounding outward before counting keeps the stated fraction exact.
        step = 3600 if is_clock else 10.0 ** math.floor(math.log10(period / 20))
        self._low = (np.floor((low / step).round(9)) * step).round(12)
        self._high = (np.ceil((high / step).round(9)) * step).round(12)
        column = SortedColumn(values, labels, len(sizes))
        inside, total = column.count_between(self._low, self._high)
        self._set_counts(inside, total, column.counts, sizes)
        self.strengths[(column.counts[1:] < _MIN_ROWS) & (low != high)] = 0

    def format_condition(self, cluster: int) -> str:
        low = self._format.format_value(self._low[cluster])
        high = self._format.format_value(self._high[cluster])
        if low == high:
            return f"{self.name} = {low}"
        return f"{self.name} from {low} to {high}"

    def evaluate_rows(self, cluster: int, rows: IntArray | slice) -> BoolArray:
        low = self._low[cluster]
        high = self._high[cluster]
        combine = np.logical_or if low > high else np.logical_and
        return combine(self._values[rows] >= low, self._values[rows] <= high)

    def compute_profiles(self) -> list[FeatureProfile]:
        """Return the circular medians, and the fractions within the named arcs."""
        medians, overall = compute_circular_medians(
            self._values, self._period, self._labels
        )
        title = self.name + " (time of day)" * (self._format.kind == "clock")
        # Cliff's delta needs an order, which a circle lacks.
        effects = np.zeros(len(medians))
        profiles = [
            FeatureProfile(title, self.name, self._format, medians, overall, effects)
        ]
        named = np.flatnonzero(self.strengths >= MIN_EFFECT)[:MAX_CONDITION_PROFILES]
        arcs = {self.format_condition(cluster): cluster for cluster in named}
        rows = np.flatnonzero(~np.isnan(self._values))
        labels = self._labels[rows]
        sizes = np.bincount(labels + 1, minlength=len(self._sizes) + 1)[1:]
        for condition, cluster in arcs.items():
            mask = self.evaluate_rows(cluster, rows)
            arc = IndicatorStatistics(self.name, condition, mask, labels, sizes)
            profiles += arc.compute_profiles()
        return profiles


def compute_circular_quantiles(
    values: FloatArray, period: float, labels: IntArray, quantiles: tuple[float, ...]
) -> list[FloatArray]:
    """Return each cluster's value at each quantile, or NaN if it has no values.

    A cluster's circle is cut opposite its mean direction.
    """
    angles = values * (2 * np.pi / period)
    sines = np.bincount(labels + 1, np.nan_to_num(np.sin(angles)))
    cosines = np.bincount(labels + 1, np.nan_to_num(np.cos(angles)))
    offsets = (angles - np.arctan2(sines, cosines)[labels + 1] + np.pi) % (2 * np.pi)
    column = SortedColumn(offsets, labels, len(sines) - 1)
    return [
        np.where(column.counts[1:], values[column.get_quantile_rows(quantile)], np.nan)
        for quantile in quantiles
    ]


def compute_circular_medians(
    values: FloatArray, period: float, labels: IntArray
) -> tuple[FloatArray, float]:
    """Return the circular median of each cluster, and that of all rows."""
    (medians,) = compute_circular_quantiles(values, period, labels, (0.5,))
    (overall,) = compute_circular_quantiles(values, period, 0 * labels, (0.5,))
    return medians, overall[0]
