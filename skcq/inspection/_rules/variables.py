"""Variables: values that NumPy and SQL derive from a stored column in the same way.

The parsers in `skcq._columns` accept more notations than SQL can express. Each class
here defines a smaller grammar, which `sql.py` implements a second time.
"""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo

import numpy as np

from skcq._typing import FloatArray
from skcq.inspection._rules.storage import Storage, StoredColumn

# The category codes of a missing value, and of a value that is not among the levels.
MISSING = -1
UNSEEN = -2

# The strings that SQLite converts to numbers.
NUMBER_PATTERN = (
    r"[ \t-\r]*[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)?[ \t-\r]*"
)
_NUMBER = re.compile(NUMBER_PATTERN)
_MAX_SIGNIFICANT_DIGITS = 17


@dataclass(frozen=True, eq=False)
class Variable(ABC):
    """A function of the column with this name, index and storage in training."""

    column: str
    index: int
    storage: Storage

    @property
    def title(self) -> str:
        """The name in printed rules."""
        return self.column

    def read(self, stored: StoredColumn) -> FloatArray:
        """Return the value of each row, or raise if the storage type has changed."""
        if np.isnan(stored.values).all():
            stored = StoredColumn(self.storage, stored.values)
        if not self._accepts(stored.storage):
            raise ValueError(
                f"The column {self.column!r} contains {stored.storage}, but the rules "
                f"were extracted from {self.storage}. Convert it to {self.storage}."
            )
        return self._convert(stored)

    def _accepts(self, storage: Storage) -> bool:
        numeric = {Storage.NUMBER, Storage.BOOLEAN}
        return storage == self.storage or {storage, self.storage} == numeric

    @abstractmethod
    def _convert(self, stored: StoredColumn) -> FloatArray: ...


@dataclass(frozen=True, eq=False)
class CategoryVariable(Variable):
    """The index of a level in `levels`, or MISSING or UNSEEN.

    `codes` maps stored numbers, or stored strings without outer spaces, to indices.
    """

    levels: tuple[str, ...]
    codes: dict[str | float, int]

    def _convert(self, stored: StoredColumn) -> FloatArray:
        if stored.storage == Storage.STRING:
            codes = stored.map_strings(lambda s: self.codes.get(s.strip(" "), UNSEEN))
        else:
            numbers, inverse = np.unique(stored.values, return_inverse=True)
            codes = np.array(
                [self.codes.get(x, UNSEEN) for x in numbers.tolist()], float
            )
            codes = codes[inverse]
        return np.where(np.isnan(stored.values), MISSING, codes)


@dataclass(frozen=True, eq=False)
class OrderedVariable(Variable):
    """A number that is compared with thresholds, or NaN for a missing value."""

    def round_threshold(self, low: float, high: float, margin: float) -> float:
        """Return a round value in (low, high], if possible `margin` from both ends."""
        center = low / 2 + high / 2
        for start, stop in [self._shrink_interval(low, high, margin), (low, high)]:
            for candidates in self._generate_round_values(center):
                if inside := [value for value in candidates if start < value <= stop]:
                    return min(inside, key=lambda value: abs(value - center))
        return high

    def _shrink_interval(
        self, low: float, high: float, margin: float
    ) -> tuple[float, float]:
        return low + margin, high - margin

    def format_comparison(self, threshold: float, is_less: bool) -> str:
        operator = "<" if is_less else ">="
        return f"{self.title} {operator} {self.format_threshold(threshold)}"

    def format_threshold(self, threshold: float) -> str:
        return repr(threshold).removesuffix(".0")

    def _generate_round_values(self, center: float) -> Iterator[tuple[float, ...]]:
        """Yield the nearest values on both sides of `center`, on ever finer grids."""
        yield (0.0,)
        leading = math.floor(math.log10(abs(center) or 1))
        for exponent in range(leading + 1, leading - _MAX_SIGNIFICANT_DIGITS, -1):
            for step in (5, 1) if exponent <= leading else (1,):
                multiple = math.floor(center / float(f"{step}e{exponent}"))
                yield tuple(
                    float(f"{step * (multiple + i)}e{exponent}") for i in (0, 1)
                )


@dataclass(frozen=True, eq=False)
class NumberVariable(OrderedVariable):
    """A number. A string must match NUMBER_PATTERN after `replacements`.

    Other strings, and the values in `sentinels`, are missing.
    """

    sentinels: tuple[float, ...] = ()
    replacements: tuple[tuple[str, str], ...] = ()

    def _shrink_interval(
        self, low: float, high: float, margin: float
    ) -> tuple[float, float]:
        # Prefer a threshold that separates the same rows in float32 and float64.
        with np.errstate(over="ignore"):
            above_low = float(np.nextafter(np.float32(low), np.float32(np.inf)))
            return max(low + margin, above_low), min(
                high - margin, float(np.float32(high))
            )

    def _accepts(self, storage: Storage) -> bool:
        # A CSV reader infers numbers for a batch in which every string is a number.
        keeps_point = (".", "") not in self.replacements
        return super()._accepts(storage) or (storage == Storage.NUMBER and keeps_point)

    def _convert(self, stored: StoredColumn) -> FloatArray:
        values = stored.map_strings(self._parse) if stored.strings else stored.values
        return np.where(np.isin(values, self.sentinels), np.nan, values)

    def _parse(self, string: str) -> float:
        for old, new in self.replacements:
            string = string.replace(old, new)
        return float(string) if _NUMBER.fullmatch(string) else math.nan


@dataclass(frozen=True, eq=False)
class TimestampVariable(OrderedVariable):
    """Whole seconds since 1970. Thresholds are round in `time_zone`."""

    time_zone: tzinfo = UTC

    def format_threshold(self, threshold: float) -> str:
        moment = convert_to_datetime(threshold, self.time_zone)
        if self.storage == Storage.ZONED_TIMESTAMP:
            return str(moment)
        return str(moment.replace(tzinfo=None)).removesuffix(" 00:00:00")

    def _convert(self, stored: StoredColumn) -> FloatArray:
        return stored.values

    def _generate_round_values(self, center: float) -> Iterator[tuple[float, ...]]:
        moment = convert_to_datetime(center, self.time_zone)
        for boundaries in _generate_calendar_boundaries(moment):
            yield tuple(boundary.timestamp() for boundary in boundaries)
        for step in (3600, 60, 1):
            yield center // step * step, (center // step + 1) * step


@dataclass(frozen=True, eq=False)
class DateStringVariable(OrderedVariable):
    """The integer YYYYMMDD from strings that start with a `layout` like DD/MM/YYYY."""

    layout: str

    def format_threshold(self, threshold: float) -> str:
        digits = f"{threshold:08.0f}"
        return f"{digits[:4]}-{digits[4:6]}-{digits[6:]}"

    def _convert(self, stored: StoredColumn) -> FloatArray:
        return _parse_digits(stored, self.layout, ("YYYY", "MM", "DD"))

    def _generate_round_values(self, center: float) -> Iterator[tuple[float, ...]]:
        year, remainder = divmod(int(center), 10_000)
        month = min(max(remainder // 100, 1), 12)
        month_start = datetime(min(max(year, 1), 9999), month, 1)
        day_offset = timedelta(days=min(max(remainder - 100 * month - 1, 0), 30))
        for boundaries in _generate_calendar_boundaries(month_start + day_offset):
            yield tuple(float(f"{boundary:%Y%m%d}") for boundary in boundaries)


@dataclass(frozen=True, eq=False)
class HourVariable(OrderedVariable):
    """The hour of a timestamp without a time zone, or of a string with `layout`."""

    layout: str = ""

    @property
    def title(self) -> str:
        return f"hour of {self.column}"

    def _convert(self, stored: StoredColumn) -> FloatArray:
        if self.layout:
            return _parse_digits(stored, self.layout, ("hh",))
        return stored.values // 3600 % 24


@dataclass(frozen=True, eq=False)
class TagVariable(OrderedVariable):
    """1 if a delimited string has one of the `spellings` of `tag`, and otherwise 0.

    `ignored_characters`, such as spaces and brackets, are removed first.
    """

    tag: str
    spellings: tuple[str, ...]
    delimiter: str
    ignored_characters: str

    def format_comparison(self, threshold: float, is_less: bool) -> str:
        return f"{self.title} {'lacks' if is_less else 'has'} {self.tag!r}"

    def _convert(self, stored: StoredColumn) -> FloatArray:
        deletions = str.maketrans("", "", self.ignored_characters)
        spellings = set(self.spellings)

        def has_tag(string: str) -> float:
            tags = string.translate(deletions).split(self.delimiter)
            return float(not spellings.isdisjoint(tags))

        return np.nan_to_num(stored.map_strings(has_tag))


def convert_to_datetime(seconds: float, time_zone: tzinfo = UTC) -> datetime:
    """Return the moment at `seconds` since 1970."""
    epoch = datetime(1970, 1, 1, tzinfo=UTC)
    return (epoch + timedelta(seconds=seconds)).astimezone(time_zone)


def convert_layout_to_pattern(layout: str) -> str:
    """Return the pattern of `layout`, valid as a regular expression and as a glob."""
    return "".join("[0-9]" if char in "YMDh" else f"[{char}]" for char in layout)


def _parse_digits(
    stored: StoredColumn, layout: str, fields: tuple[str, ...]
) -> FloatArray:
    """Return the concatenated `fields` of the strings that start with `layout`."""
    pattern = re.compile(convert_layout_to_pattern(layout))
    slices = [slice(layout.index(f), layout.index(f) + len(f)) for f in fields]

    def parse(string: str) -> float:
        is_valid = pattern.match(string)
        return float("".join([string[s] for s in slices])) if is_valid else math.nan

    return stored.map_strings(parse)


def _generate_calendar_boundaries(moment: datetime) -> Iterator[tuple[datetime, ...]]:
    """Yield the start and end of the year, the month and the day of `moment`."""
    day = moment.replace(hour=0, minute=0, second=0, microsecond=0)
    month = day.replace(day=1)
    year = month.replace(month=1)
    if year.year == datetime.max.year:
        yield year, month, day
        return
    yield year, year.replace(year=year.year + 1)
    yield month, (month + timedelta(days=31)).replace(day=1)
    yield day, day + timedelta(days=1)
