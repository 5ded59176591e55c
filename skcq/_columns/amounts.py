"""What the types of numbers, dates and durations share."""

import re
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from skcq._columns.base import AmountColumn, ColumnType, FitContext
from skcq._columns.containers import RawColumn, RawTable
from skcq._columns.formatting import Quantity
from skcq._columns.parsing import (
    MISSING_AMOUNT_MARKERS,
    NOTATIONS,
    get_unit,
    is_tolerable,
    parse_strings,
)
from skcq._columns.scaling import Scaling, fit_scaling
from skcq._columns.sentinels import find_sentinels
from skcq._runtime.errors import warn_caller
from skcq._typing import BoolArray, FloatArray

_CONVERSION_HINTS = {
    "number": "pandas.read_csv(..., decimal=..., thousands=...)",
    "date": "pandas.to_datetime(..., dayfirst=...)",
}


class ParsedAmounts(NamedTuple):
    """The values of a column, and the notation that was needed to parse them."""

    values: FloatArray
    notation: str = ""
    invalid_count: int = 0
    first_invalid_row: int = 0


def find_quantity(raw: RawColumn) -> str:
    """Return the quantity that `raw` stores or spells, or else its storage kind."""
    if raw.kind == "string" and raw.canonical:
        return raw.canonical[0]
    return next((NOTATIONS[key].quantity for key in raw.parsed), raw.kind)


def parse_amounts(
    raw: RawColumn, table: RawTable, quantity: Quantity, notation: str = ""
) -> ParsedAmounts:
    """Parse a column as `quantity`, with NaN for missing and unparsable cells."""
    if not raw.spellings:
        if raw.kind == quantity:
            return ParsedAmounts(_check_not_infinite(raw.name, raw.values))
        if raw.kind != "collection" and np.isnan(raw.values).all():
            return ParsedAmounts(raw.values)
        raise ValueError(
            f"The column {raw.name!r} holds {raw.kind}s, but {quantity}s are expected."
        )
    if notation != "decimal comma" and raw.canonical and raw.canonical[0] == quantity:
        values = raw.canonical[1][raw.values]
        return ParsedAmounts(_check_not_infinite(raw.name, values))
    keys = [key for key in NOTATIONS if NOTATIONS[key].quantity == quantity]
    if notation:
        parsed = {notation: parse_strings(raw.normalized, notation)}
    else:
        parsed = {key: raw.parsed[key] for key in keys if key in raw.parsed}
        parsed = parsed or _parse_with_best(raw, keys)
        notation = _select_notation(raw, table, parsed)
    values = parsed[notation]
    is_invalid = np.isnan(values)
    is_invalid[is_invalid] = [
        raw.normalized[i] not in MISSING_AMOUNT_MARKERS for i in is_invalid.nonzero()[0]
    ]
    _check_consistent(raw, is_invalid, keys, notation)
    # A notation that gives the same values as another is not established for new rows.
    equal_count = sum(
        np.array_equal(values, v, equal_nan=True) for v in parsed.values()
    )
    return ParsedAmounts(
        values[raw.values],
        notation if equal_count == 1 else "",
        int(raw.counts[is_invalid].sum()),
        int(is_invalid[raw.values].argmax()),
    )


def _parse_with_best(raw: RawColumn, keys: list[str]) -> dict[str, FloatArray]:
    parsed = {key: parse_strings(raw.normalized, key) for key in keys}
    fewest = min(np.isnan(values).sum() for values in parsed.values())
    return {key: v for key, v in parsed.items() if np.isnan(v).sum() == fewest}


def _check_not_infinite(name: str, values: FloatArray) -> FloatArray:
    if (is_infinite := np.isinf(values)).any():
        raise ValueError(
            f"Input X contains infinity, in row {is_infinite.argmax()} of the column "
            f"{name!r}. Replace it with a number, or with NaN for a missing value."
        )
    return values


def _select_notation(
    raw: RawColumn, table: RawTable, parsed: dict[str, FloatArray]
) -> str:
    """Return one of the notations that parse equally many cells, or raise."""
    if len(parsed) == 1:
        return next(iter(parsed))
    first, second = parsed
    differs = np.abs(parsed[first] - parsed[second]) > 0
    if not differs.any():
        return first
    # A column that only one notation parses establishes it for the table.
    established = {
        key
        for other in table.values()
        if len(other.parsed) == 1
        for key in other.parsed
    }
    if (first in established) != (second in established):
        return first if first in established else second
    # "1,200" is over a thousand. "1.200" is ambiguous only beside values like "950".
    example = raw.normalized[differs.argmax()]
    quantity = NOTATIONS[first].quantity
    has_equal = (parsed[first] == parsed[second]).any()
    if quantity == "number" and ("," in example or not has_equal):
        return first
    raise ValueError(
        f"The column {raw.name!r} is ambiguous: {example!r} can be read with the "
        f"{first} or with the {second}. Convert it to {quantity}s, as with "
        f"{_CONVERSION_HINTS[quantity]}."
    )


def _check_consistent(
    raw: RawColumn, is_invalid: BoolArray, keys: list[str], notation: str
) -> None:
    """Raise if the column mixes notations or units."""
    invalid = [raw.normalized[i] for i in np.flatnonzero(is_invalid)]
    quantity = NOTATIONS[notation].quantity
    for key in keys:
        if (is_parsed := np.isfinite(parse_strings(invalid, key))).any():
            raise ValueError(
                f"The column {raw.name!r} is ambiguous: it is written with the "
                f"{notation}, but {invalid[is_parsed.argmax()]!r} with the {key}. "
                f"Convert it to {quantity}s, as with {_CONVERSION_HINTS[quantity]}."
            )
    if quantity == "number":
        units = sorted(set(map(get_unit, raw.normalized)) - {""})
        if len(units) > 1:
            raise ValueError(
                f"The column {raw.name!r} mixes the units {units[0]!r} and "
                f"{units[1]!r}. Convert it to one unit or, if the values are codes, "
                'declare it "categorical" in column_types.'
            )


def _describe_invalid(raw: RawColumn, parsed: ParsedAmounts, quantity: Quantity) -> str:
    example = raw.spellings[raw.values[parsed.first_invalid_row]]
    return (
        f"The column {raw.name!r} holds {quantity}s, but {parsed.invalid_count:,} of "
        f"its {len(raw.values):,} cells cannot be parsed, such as {example[:40]!r} in "
        f"row {parsed.first_invalid_row}."
    )


@dataclass(frozen=True, eq=False)
class AmountType(ColumnType[AmountColumn]):
    """Parses amounts, and by default encodes them as one scaled feature.

    Attributes
    ----------
    notation : str
        The key in `NOTATIONS` that parses strings, or "" if the data did not fix one.
    sentinels : tuple of float
    time_zone : str or None
    scaling : dict or None
        The fields of a `Scaling`. With None, `transform` keeps the values.
    """

    quantity: ClassVar[Quantity] = "number"

    notation: str = ""
    sentinels: tuple[float, ...] = ()
    time_zone: str | None = None
    scaling: dict[str, float] | None = None

    @classmethod
    def detect(
        cls, raw: RawColumn, table: RawTable, *, force: bool = False
    ) -> AmountColumn | None:
        if not force and find_quantity(raw) != cls.quantity:
            return None
        return cls()._parse_training_data(raw, table, force=force)

    def read(self, raw: RawColumn, table: RawTable) -> AmountColumn:
        parsed = parse_amounts(raw, table, self.quantity, self.notation)
        return self._build_column(raw, parsed)

    def find_drop_reason(self, column: AmountColumn, column_count: int) -> str:
        minimum = np.fmin.reduce(column.values)
        if np.isnan(minimum):
            return "empty"
        return "constant" if minimum == np.fmax.reduce(column.values) else ""

    def fit(self, column: AmountColumn, context: FitContext) -> Self:
        scaling = fit_scaling(column.values, context, column.name)
        return replace(self, scaling=scaling._asdict())

    def transform(self, column: AmountColumn) -> FloatArray:
        if self.scaling is None:
            return column.values[:, None]
        return Scaling(**self.scaling).apply(column.values)[:, None]

    def get_feature_names(self, name: str) -> list[str]:
        return [name]

    def describe(self, column: AmountColumn) -> str:
        steps = [f"parsed ({self.notation})"] if self.notation else []
        steps += [f"{sentinel:.10g} treated as missing" for sentinel in self.sentinels]
        if column.invalid_count:
            steps.append(f"{column.invalid_count:,} unparsable treated as missing")
        return (
            f"{self.quantity}: {', '.join([*steps, self._describe_encoding(column)])}"
        )

    def _describe_encoding(self, column: AmountColumn) -> str:
        if self.scaling is None:
            return "left alone"
        return Scaling(**self.scaling).describe(column.values)

    def _parse_training_data(
        self, raw: RawColumn, table: RawTable, *, force: bool
    ) -> AmountColumn | None:
        parsed = parse_amounts(raw, table, self.quantity)
        if parsed.invalid_count and np.isnan(parsed.values).all():
            return None
        if not force and not is_tolerable(parsed.invalid_count, len(parsed.values)):
            raise ValueError(
                f"{_describe_invalid(raw, parsed, self.quantity)} In column_types, "
                f'declare it "{self.name}" to treat them as missing values, or '
                '"categorical" if the values are codes.'
            )
        reader = replace(
            self,
            notation=parsed.notation,
            sentinels=find_sentinels(parsed.values)
            if self.quantity == "number"
            else (),
            time_zone=_find_time_zone(raw) if self.quantity == "date" else None,
        )
        return reader._build_column(raw, parsed)

    def _build_column(self, raw: RawColumn, parsed: ParsedAmounts) -> AmountColumn:
        if parsed.invalid_count:
            cause = _describe_invalid(raw, parsed, self.quantity)
            warn_caller(f"{cause} They are treated as missing values.")
        values = parsed.values
        if self.sentinels:
            values = np.where(np.isin(values, self.sentinels), np.nan, values)
        return AmountColumn(
            raw.name,
            self,
            values,
            self.quantity,
            self.time_zone,
            self.sentinels,
            invalid_count=parsed.invalid_count,
            from_strings=bool(raw.spellings),
        )


def _find_time_zone(raw: RawColumn) -> str | None:
    """Return the time zone of the dtype, or the UTC offset of the first string."""
    first = next(filter(None, raw.spellings), "")
    offset = re.search(r":\d\d(?:\.\d+)?([-+]\d\d:\d\d)$", first)
    return raw.time_zone or (offset[1] if offset else None)
