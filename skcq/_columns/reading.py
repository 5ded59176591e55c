"""Detect the type of each column of a table, and parse its values."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from numbers import Integral
from typing import Any

import numpy as np

from skcq._columns.base import AmountColumn, CategoryColumn, Column, ColumnType
from skcq._columns.containers import (
    RawColumn,
    RawTable,
    Table,
    as_table,
    extract_columns,
    get_column_names,
)
from skcq._columns.identifiers import is_row_index_name
from skcq._columns.parsing import sample_strings
from skcq._columns.registry import COLUMN_TYPES
from skcq._columns.types.categorical import CategoricalType
from skcq._columns.types.text import TextType
from skcq._columns.types.transformer import TransformerType
from skcq._text.scripts import is_unspaced
from skcq._typing import Data

# Maps a column's name or index to the name of a type, or to a transformer.
type TypeDeclarations = Mapping[Any, Any]

_TYPE_NAMES = sorted(
    {"drop", *(each.name for each in COLUMN_TYPES.values())} - {TransformerType.name}
)


def read_columns(
    X: Data,
    names: Sequence[str] | None = None,
    column_types: TypeDeclarations | None = None,
) -> list[Column]:
    """Return the parsed columns of a frame, a dense array or a list of rows.

    A list, array or Series of strings is one column of text, named "text". Without
    `names`, columns have a frame's names or else "x0", "x1" and so on.
    """
    table = as_table(X)
    names = get_column_names(table) if names is None else list(map(str, names))
    return detect_columns(table, names, check_column_types(column_types, names))


def parse_columns(
    table: Table,
    types: Mapping[int, ColumnType[Any]],
    locations: Sequence[int] | Mapping[int, int],
) -> dict[int, Column]:
    """Parse new data. `locations` maps a training column's index to that in `table`."""
    required = get_required_indices(types)
    extracted = extract_columns(
        table, get_column_names(table), [locations[j] for j in required]
    )
    raw_table = {j: extracted[locations[j]] for j in required}
    return {j: each.read(raw_table[j], raw_table) for j, each in types.items()}


def get_required_indices(types: Mapping[int, ColumnType[Any]]) -> list[int]:
    """Return the indices of the columns that `types` read."""
    return sorted(set(types).union(*(each.dependencies for each in types.values())))


def detect_columns(
    table: Table, names: Sequence[str], declared: Mapping[int, Any]
) -> list[Column]:
    """Return the parsed columns, with the types in `declared` by column index."""
    indices = [j for j in range(len(names)) if declared.get(j) != "drop"]
    raw_table = extract_columns(table, names, indices)
    columns = {
        j: _detect_column(raw, raw_table, declared.get(j), len(names))
        for j, raw in raw_table.items()
    }
    if all(column.drop_reason for column in columns.values()):
        columns = {
            j: _restore_column(column, raw_table[j]) for j, column in columns.items()
        }
    no_codes = np.broadcast_to(-1, table.shape[0])
    dropped = CategoryColumn(
        "", CategoricalType(), no_codes, (), drop_reason="requested"
    )
    return [
        columns.get(j) or replace(dropped, name=name) for j, name in enumerate(names)
    ]


def resolve_column_keys[Value](
    parameter: str, mapping: Mapping[Any, Value] | None, names: Sequence[str]
) -> dict[int, Value]:
    """Return `mapping` with column indices in place of names or indices as keys."""
    if mapping is None:
        return {}
    if not isinstance(mapping, Mapping):
        raise TypeError(
            f"{parameter} must be None or a dict with columns as keys; got {mapping!r}."
        )
    indices = {name: j for j, name in enumerate(names)}
    resolved = {}
    for key, value in mapping.items():
        if str(key) in indices:
            resolved[indices[str(key)]] = value
        elif isinstance(key, Integral) and -len(names) <= int(key) < len(names):
            resolved[int(key) % len(names)] = value
        else:
            nearest = get_close_matches(str(key), names, 1, 0)[0]
            raise ValueError(
                f"{parameter} names the column {key!r}, which X does not have. Did you "
                f"mean {nearest!r}?"
            )
    return resolved


def check_column_types(
    column_types: TypeDeclarations | None, names: Sequence[str]
) -> dict[int, Any]:
    """Validate `column_types`, and return it by column index."""
    declared = resolve_column_keys("column_types", column_types, names)
    for j, value in declared.items():
        is_transformer = hasattr(value, "transform") and not isinstance(value, type)
        if not is_transformer and not (isinstance(value, str) and value in _TYPE_NAMES):
            raise ValueError(
                f"column_types[{names[j]!r}] must be a transformer or one of "
                f"{_TYPE_NAMES}; got {value!r}."
            )
    return declared


def has_typed_names(names: Sequence[str]) -> bool:
    """Return whether any name suggests that its numbers are not plain amounts."""
    types = COLUMN_TYPES.values()
    # Generated names such as "x0" and "17" are common in wide tables.
    given = (name for name in names if not name.removeprefix("x").isdecimal())
    return any(each.matches_name(name) for name in given for each in types)


def _detect_column(
    raw: RawColumn, table: RawTable, declared: Any, column_count: int
) -> Column:
    if declared is not None and not isinstance(declared, str):
        return TransformerType(declared).read(raw, table)
    for column_type in COLUMN_TYPES.values():
        if declared not in (None, column_type.name):
            continue
        if column := column_type.detect(raw, table, force=declared is not None):
            reason = column.drop_reason or column.type.find_drop_reason(
                column, column_count
            )
            is_kept = declared and reason not in ("empty", "constant")
            return replace(column, drop_reason="" if is_kept else reason)
    hint = " Give it an ordered categorical dtype." if declared == "ordinal" else ""
    raise ValueError(
        f"column_types declares the column {raw.name!r} as {declared!r}, but its "
        f"values cannot be read as that type.{hint}"
    )


def _restore_column(column: Column, raw: RawColumn) -> Column:
    """Keep short titles and evenly spaced numbers, in a table with nothing else."""
    if isinstance(column, CategoryColumn) and len(column.levels) > 1:
        word_counts = [
            len(level) / 2 if is_unspaced(level) else len(level.split())
            for level in sample_strings(column.levels)
        ]
        return TextType().read(raw, {}) if np.mean(word_counts) > 1.2 else column
    is_serial = isinstance(column, AmountColumn) and column.drop_reason == "identifier"
    if is_serial and not is_row_index_name(column.name):
        return replace(column, drop_reason="")
    return column
