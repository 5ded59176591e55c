"""Translating parsed columns to the variables that SQL can compute exactly."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np

from skcq._columns.base import (
    RARE_FRACTION,
    AmountColumn,
    CategoryColumn,
    Column,
    TagColumn,
)
from skcq._columns.parsing import get_level_key
from skcq._typing import FloatArray
from skcq.inspection._rules.storage import Storage, StoredColumn
from skcq.inspection._rules.variables import (
    MISSING,
    CategoryVariable,
    DateStringVariable,
    HourVariable,
    NumberVariable,
    TagVariable,
    TimestampVariable,
    Variable,
)

# Less frequent levels are treated like unseen ones.
_MAX_LEVEL_COUNT = 200
_MAX_TAG_COUNT = 50
# Spaces, and the punctuation of a list that was saved to a CSV file.
_IGNORED_IN_TAGS = " []{}'\""
# At most this many currency symbols, units and separators are removed from a number.
_MAX_AFFIX_COUNT = 8
# The fraction of parsed strings that a variable may read as missing.
_MAX_UNREADABLE_FRACTION = 0.01
_EXPONENT = re.compile(r"(?<=[0-9.])[eE][+-]?[0-9]+")
_AFFIX = re.compile(r"[^0-9.,()+-]+")
_DATE_LAYOUTS = tuple(
    separator.join(fields)
    for fields in (("YYYY", "MM", "DD"), ("DD", "MM", "YYYY"), ("MM", "DD", "YYYY"))
    for separator in "-/."
)
_SECONDS_PER_DAY = 86_400
TEXT_OR_VECTOR = "rules do not apply to texts and vectors"


class UnsupportedColumnError(Exception):
    """Raised with the reason why rules cannot use a column."""


def create_variables(
    column: Column, stored: StoredColumn, index: int
) -> dict[Variable, FloatArray]:
    """Return the variables of the column at `index`, with their training values."""
    if column.drop_reason:
        raise UnsupportedColumnError(column.drop_reason)
    source = column.name, index, stored.storage
    variables: list[Variable]
    match column, stored.storage:
        case CategoryColumn(), Storage.STRING | Storage.NUMBER | Storage.BOOLEAN:
            variables = [_create_category(column, stored, index)]
        case AmountColumn(quantity="number"), Storage.NUMBER | Storage.BOOLEAN:
            variables = [NumberVariable(*source, column.sentinels)]
        case AmountColumn(quantity="number"), Storage.STRING:
            return _match_number_strings(column, stored, index)
        case AmountColumn(quantity="date"), Storage.TIMESTAMP:
            variables = [TimestampVariable(*source), HourVariable(*source)]
        case AmountColumn(quantity="date"), Storage.ZONED_TIMESTAMP:
            epoch = column.convert_value(0)
            assert isinstance(epoch, datetime)
            variables = [TimestampVariable(*source, epoch.tzinfo or UTC)]
        case AmountColumn(quantity="date"), Storage.STRING:
            return _match_date_strings(column, stored, index)
        case TagColumn(), Storage.STRING:
            return _match_tags(column, stored, index)
        case AmountColumn() | CategoryColumn() | TagColumn(), _:
            raise UnsupportedColumnError(
                "databases differ on this type; convert it to numbers or strings"
            )
        case _:
            raise UnsupportedColumnError(TEXT_OR_VECTOR)
    return {variable: variable.read(stored) for variable in variables}


def _create_category(
    column: CategoryColumn, stored: StoredColumn, index: int
) -> CategoryVariable:
    """Return a variable that maps each stored value to its parsed level."""
    counts = np.bincount(column.codes + 1, minlength=len(column.levels) + 1)[1:]
    retained = np.sort(np.argsort(-counts, kind="stable")[:_MAX_LEVEL_COUNT]).tolist()
    new_codes = {old: new for new, old in enumerate(retained)} | {-1: MISSING}
    values, first_rows = np.unique(stored.values, return_index=True)
    is_string = stored.storage == Storage.STRING
    codes: dict[str | float, int] = {
        stored.strings[int(value)].strip(" ") if is_string else value: new_codes[code]
        for value, code in zip(
            values.tolist(), column.codes[first_rows].tolist(), strict=True
        )
        if code in new_codes and not np.isnan(value)
    }
    levels = tuple(column.levels[code] for code in retained)
    for code, level in enumerate(levels if is_string else ()):
        for spelling in _list_case_variants(level):
            codes.setdefault(spelling, code)
    return CategoryVariable(column.name, index, stored.storage, levels, codes)


def _match_tags(
    column: TagColumn, stored: StoredColumn, index: int
) -> dict[Variable, FloatArray]:
    """Return a variable for each frequent tag that SQL finds in the parsed rows."""
    delimiter = column.delimiter or ","
    text = " " + delimiter.join(stored.strings)
    ignored = "".join(char for char in _IGNORED_IN_TAGS if char in text)
    deletions = str.maketrans("", "", ignored)
    spellings = defaultdict(set)
    for spelling in set(text.translate(deletions).split(delimiter)):
        spellings[get_level_key(spelling)].add(spelling)
    variables: dict[Variable, FloatArray] = {}
    indicators = column.indicators[:, :_MAX_TAG_COUNT].toarray().T
    for tag, has_tag in zip(column.tags, indicators, strict=False):
        if has_tag.mean() < RARE_FRACTION:
            continue
        name = tag.translate(deletions)
        variants = spellings[get_level_key(name)].union(_list_case_variants(name))
        variable = TagVariable(
            column.name,
            index,
            stored.storage,
            tag,
            tuple(sorted(variants)),
            delimiter,
            ignored,
        )
        values = variable.read(stored)
        if np.sum(values != has_tag) <= _MAX_UNREADABLE_FRACTION * has_tag.sum():
            variables[variable] = values
    if not variables:
        raise UnsupportedColumnError("it has no frequent tag that SQL can find")
    return variables


def _list_case_variants(text: str) -> list[str]:
    # SQL lists these, because LOWER differs between databases outside ASCII.
    return [text, text.lower(), text.upper(), text.title()]


def _match_number_strings(
    column: AmountColumn, stored: StoredColumn, index: int
) -> dict[Variable, FloatArray]:
    parsed_codes = np.unique(stored.values[~column.missing_mask]).astype(np.intp)
    text = "0".join([stored.strings[code] for code in parsed_codes.tolist()])
    affixes = set(_AFFIX.findall(_EXPONENT.sub("", text)))
    removals = [(affix, "") for affix in sorted(affixes, key=lambda a: (-len(a), a))]
    notations = [[(",", "")], [(".", ""), (",", ".")]]
    for separators in notations if len(affixes) <= _MAX_AFFIX_COUNT else ():
        replacements = tuple(removals + separators)
        variable = NumberVariable(
            column.name, index, stored.storage, column.sentinels, replacements
        )
        values = variable.read(stored)
        if _matches_parsed_values(values, column.values, tolerance=0):
            return {variable: values}
    raise UnsupportedColumnError("SQL cannot parse its notation; convert it to numbers")


def _match_date_strings(
    column: AmountColumn, stored: StoredColumn, index: int
) -> dict[Variable, FloatArray]:
    source = column.name, index, stored.storage
    # The date as written differs from the date in UTC if the string has an offset.
    tolerance = _SECONDS_PER_DAY * 1.6
    for layout in _DATE_LAYOUTS:
        variable = DateStringVariable(*source, layout)
        values = variable.read(stored)
        if _matches_parsed_values(
            _compute_noon_seconds(values), column.values, tolerance
        ):
            return {variable: values} | dict(_match_hours(variable, stored))
    raise UnsupportedColumnError("SQL cannot parse its notation; convert it to dates")


def _match_hours(
    date: DateStringVariable, stored: StoredColumn
) -> Iterator[tuple[Variable, FloatArray]]:
    """Yield the hour, if the dates are followed by a time on the 24-hour clock."""
    if any(string[-1:] in ("m", "M") for string in stored.strings):
        return
    for separator in " T":
        layout = f"{date.layout}{separator}hh:"
        variable = HourVariable(date.column, date.index, date.storage, layout)
        values = variable.read(stored)
        if np.isfinite(values).sum() > np.isfinite(stored.values).sum() / 2:
            yield variable, values


def _compute_noon_seconds(dates: FloatArray) -> FloatArray:
    """Convert YYYYMMDD to seconds since 1970 at noon."""
    digits = np.nan_to_num(dates).astype(np.int64)
    months = ((digits // 10_000 - 1970) * 12 + digits // 100 % 100 - 1).astype("M8[M]")
    days = months.astype("M8[D]").astype(np.int64) + digits % 100 - 1
    return np.where(np.isnan(dates), np.nan, (days + 0.5) * _SECONDS_PER_DAY)


def _matches_parsed_values(
    values: FloatArray, parsed_values: FloatArray, tolerance: float
) -> bool:
    """Return whether no value is wrong, and nearly none is missing."""
    errors = np.abs(values - parsed_values)[~np.isnan(parsed_values)]
    is_complete = np.isnan(errors).mean() <= _MAX_UNREADABLE_FRACTION
    return bool(is_complete and not (errors > tolerance).any())
