"""Dates and timestamps."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.stats import chisquare

from skcq._columns.amounts import AmountType
from skcq._columns.base import AmountColumn, FitContext
from skcq._columns.formatting import SECONDS_PER_DAY, compute_time_of_day
from skcq._columns.sampling import sample_rows
from skcq._columns.scaling import Scaling, fit_isotropic_scale
from skcq._columns.types.cyclic import embed_on_circle
from skcq._typing import FloatArray

_SAMPLE_SIZE = 5000
# Beyond this scaled median, dates are of another period. Uniform dates end at 1.7.
_MAX_SCALED_MEDIAN = 2


@dataclass(frozen=True, eq=False)
class DatetimeType(AmountType):
    """The scaled time since 1970 and, unless it is uniform, the local time of day.

    Attributes
    ----------
    daily_radius : float
        The radius of the circle that encodes the time of day, or 0 without one.
    """

    name = "datetime"
    quantity = "date"

    daily_radius: float = 0.0

    def fit(self, column: AmountColumn, context: FitContext) -> Self:
        fitted = super().fit(column, context)
        rows = sample_rows(context.weights * ~column.missing_mask, _SAMPLE_SIZE)
        sample = column.values[rows]
        times = compute_time_of_day(sample, self.time_zone)
        # Dates that were converted between time zones vary by the DST shift only.
        is_timestamp = len(np.unique(times)) > 2
        if not is_timestamp or np.ptp(sample) < 2 * SECONDS_PER_DAY:
            return fitted
        counts = np.histogram(times, 24, (0, SECONDS_PER_DAY))[0]
        if chisquare(counts).pvalue > 1e-4:
            return fitted
        points = embed_on_circle(times, SECONDS_PER_DAY)
        # A time of day that hardly varies, as of a nightly job, is not magnified.
        radius = min(fit_isotropic_scale(points, np.ones(len(points))), 2.0)
        return replace(fitted, daily_radius=radius)

    def transform(self, column: AmountColumn) -> FloatArray:
        features = super().transform(column)
        if not self.daily_radius:
            return features
        times = compute_time_of_day(column.values, self.time_zone)
        points = self.daily_radius * embed_on_circle(times, SECONDS_PER_DAY)
        return np.hstack([features, points])

    def align_period(self, column: AmountColumn) -> Self:
        if self.scaling is None or column.missing_mask.all():
            return self
        scaling = Scaling(**self.scaling)
        median = np.nanmedian(column.values)
        if abs(scaling.apply(np.array([median]))[0]) <= _MAX_SCALED_MEDIAN:
            return self
        origin = scaling.origin + median - scaling.get_center()
        return replace(self, scaling=self.scaling | {"origin": float(origin)})

    def get_feature_names(self, name: str) -> list[str]:
        if not self.daily_radius:
            return [name]
        return [name, f"{name}_time_cos", f"{name}_time_sin"]

    def _describe_encoding(self, column: AmountColumn) -> str:
        suffix = ", time of day on a circle" if self.daily_radius else ""
        return super()._describe_encoding(column) + suffix
