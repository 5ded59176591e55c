"""Hours, weekdays, months and bearings, whose last value is adjacent to the first."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from skcq._columns.amounts import AmountType, ParsedAmounts, find_quantity
from skcq._columns.base import AmountColumn, CategoryColumn, FitContext
from skcq._columns.containers import RawColumn, RawTable
from skcq._columns.formatting import SECONDS_PER_DAY
from skcq._columns.identifiers import are_integers
from skcq._columns.parsing import split_name
from skcq._columns.scaling import fit_isotropic_scale
from skcq._columns.types.ordinal import OrdinalType
from skcq._typing import FloatArray


class _Cycle(NamedTuple):
    name_pattern: str
    period: float
    minimum: float = 0


# The patterns match the end of a column name, with its words separated by spaces.
_CYCLES = (
    _Cycle(r"hour( of( the)? day)?|hourofday|hr", 24),
    _Cycle(r"week ?day|day ?of ?week|dow|wday", 7),
    _Cycle(r"month( of( the)? year)?|mnth", 12),
    _Cycle(r"day ?of ?year|doy|yday", 366),
    _Cycle(r"bearing|heading|azimuth|aspect|wind ?dir(ection)?|hue", 360, -180),
)
_NAME_SUFFIX = r"( (deg|degrees|num|number|no|index|utc|local))?"
# A rate or an elapsed time has the same unit, but does not wrap around.
_LINEAR_WORDS = {"per", "last", "past", "this", "total", "age", "tenure", "duration"}
_LINEAR_WORDS |= {"elapsed", "since", "by", "a", "each", "lap", "finish", "wait"}
_CLOCK_WORDS = {"time", "hour", "clock", "at", "start", "end", "arrival", "departure"}

_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_MONTHS = (
    "january february march april may june july august september october november "
    "december"
)
_COMPASS_POINTS = "n nne ne ene e ese se sse s ssw sw wsw w wnw nw nnw"


def embed_on_circle(values: FloatArray, period: float) -> FloatArray:
    """Return the points on the unit circle, with NaN rows for NaN."""
    angles = (values % period * (2 * np.pi / period)).astype(np.float32)
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _find_cycle(name: str) -> _Cycle | None:
    words = split_name(name)
    if _LINEAR_WORDS.intersection(words):
        return None
    for cycle in _CYCLES:
        pattern = rf"(.* )?({cycle.name_pattern}){_NAME_SUFFIX}"
        if re.fullmatch(pattern, " ".join(words)):
            return cycle
    return None


@dataclass(frozen=True, eq=False)
class CyclicType(AmountType):
    """A number as a point on a circle."""

    name = "cyclic"

    period: float = 0.0
    radius: float = 1.0

    @classmethod
    def detect(
        cls, raw: RawColumn, table: RawTable, *, force: bool = False
    ) -> AmountColumn | None:
        cycle = _find_cycle(raw.name)
        if not (cycle or force) or find_quantity(raw) != "number":
            return None
        column = cls()._parse_training_data(raw, table, force=force)
        if column is None or column.missing_mask.all():
            return column if force else None
        low = float(np.nanmin(column.values))
        high = float(np.nanmax(column.values))
        if cycle and cycle.minimum <= low and high <= cycle.period:
            # Values on less than half of the circle are ordered alike on a line.
            if not force and not cycle.period / 2 < high - low <= cycle.period:
                return None
            period = cycle.period
        elif not force:
            return None
        elif are_integers(column.values):
            period = high - low + 1
        else:
            periods = (1, 2 * np.pi, 7, 12, 24, 360)
            period = next((p for p in periods if p >= high - low), high - low)
        assert isinstance(column.type, cls)
        return replace(column, type=replace(column.type, period=period), period=period)

    @classmethod
    def matches_name(cls, name: str) -> bool:
        return _find_cycle(name) is not None

    def fit(self, column: AmountColumn, context: FitContext) -> Self:
        points = embed_on_circle(column.values, self.period)
        return replace(self, radius=fit_isotropic_scale(points, context.weights))

    def transform(self, column: AmountColumn) -> FloatArray:
        return self.radius * embed_on_circle(column.values, self.period)

    def get_feature_names(self, name: str) -> list[str]:
        return [f"{name}_cos", f"{name}_sin"]

    def _describe_encoding(self, column: AmountColumn) -> str:
        return f"on a circle of period {column.format_value(self.period)}"

    def _build_column(self, raw: RawColumn, parsed: ParsedAmounts) -> AmountColumn:
        return replace(super()._build_column(raw, parsed), period=self.period)


@dataclass(frozen=True, eq=False)
class TimeOfDayType(CyclicType):
    """A clock time, such as "23:45", as a point on a circle."""

    quantity = "duration"

    period: float = SECONDS_PER_DAY

    @classmethod
    def detect(
        cls, raw: RawColumn, table: RawTable, *, force: bool = False
    ) -> AmountColumn | None:
        if find_quantity(raw) != "duration":
            return None
        if not (force or raw.is_time_of_day):
            words = set(split_name(raw.name))
            has_meridiem = any(text.endswith(("am", "pm")) for text in raw.normalized)
            has_name = words & _CLOCK_WORDS and not words & _LINEAR_WORDS
            if not raw.spellings or not (has_meridiem or has_name):
                return None
            values = next(iter(raw.parsed.values()))
            high = np.nanmax(values)
            if not np.nanmin(values) + SECONDS_PER_DAY / 2 < high <= SECONDS_PER_DAY:
                return None
        return cls()._parse_training_data(raw, table, force=force)


@dataclass(frozen=True, eq=False)
class CyclicLevelType(OrdinalType):
    """The name of a weekday, a month or a compass point as a point on a circle."""

    name = "cyclic"

    period: float = 0.0
    radius: float = 1.0

    @classmethod
    def detect(
        cls, raw: RawColumn, table: RawTable, *, force: bool = False
    ) -> CategoryColumn | None:
        for names in (_WEEKDAYS.split(), _MONTHS.split(), _COMPASS_POINTS.split()):
            ranks = {
                spelling: float(rank)
                for rank, name in enumerate(names)
                for spelling in (name, name[:3], name[:4], f"{name[:3]}.")
            }
            column = cls(ranks=ranks, period=len(names))._read_if_covered(raw)
            if column is not None and (force or len(column.levels) > 3):
                return column
        if not (force and raw.order):
            return None
        reader = cls(ranks=cls._rank_keys(raw.order), period=len(raw.order))
        return reader.read(raw, table)

    def fit(self, column: CategoryColumn, context: FitContext) -> Self:
        radius = fit_isotropic_scale(self.transform(column), context.weights)
        return replace(self, radius=radius)

    def transform(self, column: CategoryColumn) -> FloatArray:
        return self.radius * embed_on_circle(self._get_row_ranks(column), self.period)

    def get_feature_names(self, name: str) -> list[str]:
        return [f"{name}_cos", f"{name}_sin"]

    def describe(self, column: CategoryColumn) -> str:
        return f"category: {len(column.levels)} levels on a circle"
