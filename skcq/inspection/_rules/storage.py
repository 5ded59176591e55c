"""Columns as a database would store them, without any cleaning."""

from collections.abc import Callable
from datetime import UTC, date, datetime
from decimal import Decimal
from enum import StrEnum
from numbers import Real
from typing import NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from skcq._arrays.labels import is_missing_label
from skcq._typing import FloatArray
from skcq._validation.frames import Frame

type Table = Frame | np.ndarray


class Storage(StrEnum):
    """The SQL type of a column. The values are used in error messages."""

    NUMBER = "numbers"
    BOOLEAN = "booleans"
    STRING = "strings"
    TIMESTAMP = "dates without a time zone"
    ZONED_TIMESTAMP = "dates with a time zone"
    NULL = "only missing values"
    OTHER = "values of mixed or unsupported types"


class StoredColumn(NamedTuple):
    """A column with NaN for NULL.

    `values` holds numbers, 0 and 1 for booleans, whole seconds since 1970 (rounded
    down) for timestamps, and indices into `strings` for strings.
    """

    storage: Storage
    values: FloatArray
    strings: tuple[str, ...] = ()

    def map_strings(self, convert: Callable[[str], float]) -> FloatArray:
        """Return `convert(string)` for each row, and NaN for NULL."""
        table = np.array([*map(convert, self.strings), np.nan])
        return table[np.nan_to_num(self.values, nan=-1).astype(np.intp)]


def read_stored_column(table: Table, index: int) -> StoredColumn:
    """Return the column of `table` at `index`."""
    if isinstance(table, np.ndarray):
        return _read_array(table[:, index])
    series = table.get_column(table.columns[index])
    dtype = series.dtype
    if dtype.is_numeric():
        return _read_array(series.cast(nw.Float64).to_numpy())
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return _read_array(series.to_numpy())._replace(storage=Storage.ZONED_TIMESTAMP)
    if dtype == nw.Datetime:
        return _read_array(series.to_numpy())
    cells = zip(series.to_list(), series.is_null().to_list(), strict=True)
    return _read_objects([None if is_null else cell for cell, is_null in cells])


def _read_array(values: np.ndarray) -> StoredColumn:
    if values.dtype.kind == "M":
        seconds = values.astype("M8[s]").astype(np.int64)
        return StoredColumn(
            Storage.TIMESTAMP, np.where(np.isnat(values), np.nan, seconds)
        )
    if values.dtype.kind in "iuf":
        return StoredColumn(Storage.NUMBER, values.astype(np.float64))
    cells = values.tolist()
    return _read_objects([None if is_missing_label(cell) else cell for cell in cells])


def _read_objects(cells: list) -> StoredColumn:
    """Return the column of Python objects, with None for NULL."""
    types = set(map(type, cells)) - {type(None)}

    def has_only(*bases: type) -> bool:
        return all(issubclass(cell_type, bases) for cell_type in types)

    if has_only(Real, Decimal, np.bool_):
        storage = Storage.BOOLEAN if has_only(bool, np.bool_) else Storage.NUMBER
        return StoredColumn(storage if types else Storage.NULL, np.array(cells, float))
    if has_only(str, int, float):
        strings: dict[str, int] = {}
        codes = [
            None if cell is None else strings.setdefault(str(cell), len(strings))
            for cell in cells
        ]
        return StoredColumn(Storage.STRING, np.array(codes, float), tuple(strings))
    if has_only(date):
        is_zoned = {bool(getattr(cell, "tzinfo", None)) for cell in cells if cell}
        if len(is_zoned) == 1:
            storage = Storage.ZONED_TIMESTAMP if is_zoned.pop() else Storage.TIMESTAMP
            seconds = [cell and _compute_epoch_seconds(cell) for cell in cells]
            return StoredColumn(storage, np.array(seconds, float))
    return StoredColumn(Storage.OTHER, np.zeros(len(cells)))


def _compute_epoch_seconds(moment: date) -> float:
    if not isinstance(moment, datetime):
        moment = datetime(moment.year, moment.month, moment.day)
    return moment.replace(microsecond=0, tzinfo=moment.tzinfo or UTC).timestamp() // 1
