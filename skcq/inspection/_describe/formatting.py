"""Formatting of a column's values in the user's units."""

import math
import re
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
lazy import pandas as pd

from skcq._columns.formatting import SECONDS_PER_DAY, Quantity, format_amount
from skcq._columns.parsing import split_name
from skcq._typing import FloatArray

# Matches column names such as "Year_Birth" and "yrBuilt", but not "units_per_year".
_YEAR_NAME = re.compile(
    r"(?<!per )\b(year|yr|yob|birthyear|born|built|founded|vintage|jahr|\w+jahr"
    r"|a[nñ]o|anno|ann[eé]e)\b"
)


class ValueFormat(NamedTuple):
    """How the values of a column are shown. Times are stored in seconds.

    Attributes
    ----------
    kind : {"fraction", "year", "clock", "number", "date", "duration"}
        "clock" is a time of day.
    resolution : float
        The smallest difference that must be visible.
    time_zone : str or None
        The time zone in which dates are shown.
    """

    kind: Quantity | Literal["fraction", "year", "clock"]
    resolution: float = math.inf
    time_zone: str | None = None

    def format_value(self, value: float) -> str:
        """Return `value` as text, or "" for NaN."""
        if math.isnan(value):
            return ""
        if self.kind == "year":
            return f"{value:.0f}"
        if self.kind == "clock":
            return "{:02.0f}:{:02.0f}".format(*divmod(value // 60, 60))
        if self.kind != "fraction":
            return format_amount(value, self.kind, self.resolution, self.time_zone)
        # "0%" and "100%" are reserved for exactly 0 and 1.
        if 0 < value <= 0.005:
            return "<1%"
        return ">99%" if 0.995 <= value < 1 else f"{value:.0%}"

    def to_native(self, values: FloatArray | float) -> ArrayLike:
        """Return dates and durations as pandas objects, and other values as is."""
        if self.kind not in ("date", "duration", "clock"):
            return values
        milliseconds = np.round(np.multiply(values, 1e3))
        if self.kind != "date":
            return pd.to_timedelta(milliseconds.astype("m8[ms]"))
        dates = pd.to_datetime(milliseconds.astype("M8[ms]"), utc=True)
        return dates.tz_convert(self.time_zone)


FRACTION = ValueFormat("fraction")


def infer_value_format(
    name: str,
    sorted_values: FloatArray,
    quantity: Quantity = "number",
    time_zone: str | None = None,
) -> ValueFormat:
    """Return the format of a column, from its name and its sorted values."""
    if quantity == "number" and _are_years(name, sorted_values):
        return ValueFormat("year")
    n_values = len(sorted_values)
    iqr = sorted_values[3 * n_values // 4] - sorted_values[n_values // 4]
    resolution = (iqr or sorted_values[-1] - sorted_values[0]) / 4 or math.inf
    if quantity == "date" and resolution < SECONDS_PER_DAY:
        # Whole days have no time to show. A day with a DST change has 23 hours.
        steps = np.diff(sorted_values)
        if steps[steps > 0].min() >= SECONDS_PER_DAY * 23 / 24:
            resolution = SECONDS_PER_DAY
    return ValueFormat(quantity, float(resolution), time_zone)


def _are_years(name: str, sorted_values: FloatArray) -> bool:
    # The range alone is no evidence: counts and prices can lie near 2,000 too.
    return bool(
        1000 <= sorted_values[0] <= sorted_values[-1] <= 2200
        and _YEAR_NAME.search(" ".join(split_name(name)))
        and not (sorted_values % 1).any()
    )
