"""Read the columns of any container as they are stored."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array

from skcq._columns.formatting import Quantity
from skcq._columns.parsing import (
    find_notations,
    normalize_string,
    parse_canonical,
    parse_strings,
)
from skcq._runtime.threads import map_threads, split_into_tasks
from skcq._text.detection import is_text_sequence
from skcq._typing import FloatArray, IntArray
from skcq._validation.dask import check_not_dask
from skcq._validation.frames import as_frame, collect_if_lazy

# A narwhals frame, a 2-D array, a 1-D array that is one column, or a sparse matrix.
type Table = Any
type RawTable = Mapping[int, RawColumn]
type StorageKind = Quantity | Literal["string", "category", "text", "collection"]

COLLECTION_TYPES = (list, tuple, set, frozenset, np.ndarray)
_SECOND = np.timedelta64(1, "s")
_NULL_SPELLINGS = {"None", "nan", "NaN", "<NA>", "NaT"}


@dataclass(frozen=True, eq=False)
class RawColumn:
    """A column as it is stored.

    Attributes
    ----------
    name : str
    kind : str
        "category" is a categorical dtype, and "text" a 1-D container of strings.
    values : ndarray
        float64 for numbers, dates and durations. Objects, or a matrix, for collections.
        Otherwise indices into `spellings`.
    spellings : tuple of str
        The distinct strings. A null is "".
    order : tuple of str
        The categories of an ordered dtype.
    time_zone : str or None
    is_time_of_day : bool
        Whether the strings were `datetime.time` values.
    source : narwhals Series or ndarray
    """

    name: str
    kind: StorageKind
    values: NDArray[Any]
    spellings: tuple[str, ...] = ()
    order: tuple[str, ...] = ()
    time_zone: str | None = None
    is_time_of_day: bool = False
    source: Any = None

    @cached_property
    def counts(self) -> IntArray:
        """The number of rows with each spelling."""
        return np.bincount(self.values, minlength=len(self.spellings))

    @cached_property
    def normalized(self) -> list[str]:
        """The normalized form of each spelling."""
        return list(map(normalize_string, self.spellings))

    @cached_property
    def canonical(self) -> tuple[Quantity, FloatArray] | None:
        """The quantity and the value of each spelling, if none needs a notation."""
        return parse_canonical(self.spellings)

    @cached_property
    def parsed(self) -> dict[str, FloatArray]:
        """The value of each spelling under the notations that parse the most."""
        if self.kind != "string" or self.canonical:
            return {}
        notations = find_notations(self.spellings, self.counts)
        parsed = {key: parse_strings(self.normalized, key) for key in notations}
        failures = {key: np.isnan(values).sum() for key, values in parsed.items()}
        return {
            k: v for k, v in parsed.items() if failures[k] == min(failures.values())
        }

    def convert_to_strings(self) -> RawColumn:
        """Return the column with `spellings`, also if it stores numbers."""
        if self.spellings:
            return self
        if self.kind == "collection":
            raise TypeError(
                f"The column {self.name!r} holds collections, but one value per cell "
                'is expected. Declare it "multilabel" or "vector" in column_types.'
            )
        distinct, codes = np.unique(self.values, return_inverse=True)
        spellings = tuple(map(get_spelling, distinct.tolist()))
        return RawColumn(self.name, "category", codes, spellings)


def as_table(X: Any) -> Table:
    """Validate the container and the shape of X, and return it as a `Table`."""
    X = collect_if_lazy(X)
    check_not_dask(X, "Fit to a sample, and transform with map_blocks.")
    if sparse.issparse(X):
        return _check_sparse(X)
    if hasattr(X, "sparse") and getattr(X, "ndim", 0) == 2 and X.size:  # pandas
        return check_array(X, accept_sparse="csr", input_name="X")
    if isinstance(X, str | bytes):
        raise ValueError("X is one string. Pass a list of texts, or a table.")
    frame = as_frame(X)
    if frame is not None and 0 not in frame.shape:
        _check_separator(frame)
        return frame
    X = _convert_to_array(X) if frame is None else np.empty(frame.shape)
    is_column = X.ndim == 1 and X.dtype.kind in "OUT" and X.size
    if is_column and (is_text_sequence(X) or any(map(_is_collection, X))):
        return X
    if X.ndim != 2 or not X.size or X.dtype.kind == "c":
        check_array(X, ensure_all_finite=False)  # Raises scikit-learn's usual error.
    return X


def _convert_to_array(X: Any) -> NDArray[Any]:
    if isinstance(X, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(X), np.nan, X.data)
    if isinstance(X, np.ndarray) and X.dtype.names:
        raise ValueError("X is a structured array. Pass pandas.DataFrame(X).")
    if hasattr(X, "__array__") or not hasattr(X, "__iter__"):
        return np.asarray(X)
    rows = list(X)
    cells = rows[0] if rows and isinstance(rows[0], list | tuple) else rows
    # A string dtype would pad every text to the length of the longest.
    return np.array(rows, object if any(isinstance(x, str) for x in cells) else None)


def _check_separator(frame: nw.DataFrame[Any]) -> None:
    name = str(frame.columns[0])
    if frame.shape[1] == 1 and (match := re.search(r"\S([;\t|])\S", name)):
        raise ValueError(
            f"X has only the column {name[:60]!r}, so its file was not split into "
            f"columns. Read it with the separator {match[1]!r}, or rename the column."
        )


def _check_sparse(X: Any) -> Any:
    is_valid = X.format in ("csr", "csc", "coo") and X.ndim == 2 and 0 not in X.shape
    if is_valid and X.dtype.kind in "biuf" and is_finite(X):
        return X
    return check_array(X, accept_sparse="csr", input_name="X")


def get_column_names(table: Table) -> list[str]:
    """Return a frame's names, "text" for a 1-D array, or else "x0", "x1" and so on."""
    if hasattr(table, "columns"):
        return list(map(str, table.columns))
    return ["text"] if table.ndim == 1 else [f"x{j}" for j in range(table.shape[1])]


def as_numeric_array(table: Table) -> NDArray[Any] | None:
    """Return a dense table as an array, if it stores only numbers or only booleans."""
    if not isinstance(table, np.ndarray):
        dtypes = set(table.schema.dtypes())
        if dtypes != {nw.Boolean()} and not all(dtype.is_numeric() for dtype in dtypes):
            return None
        is_pandas = table.implementation.is_pandas()
        table = np.asarray(table.to_native()) if is_pandas else table.to_numpy()
    return table if table.ndim == 2 and table.dtype.kind in "biuf" else None


def is_finite(matrix: Any) -> bool:
    """Return whether a dense or sparse matrix has no NaN and no infinity."""
    values = matrix.data if sparse.issparse(matrix) else matrix
    if values.dtype.kind != "f" or not values.size:
        return True
    return bool(np.isfinite(values.min()) and np.isfinite(values.max()))


def extract_columns(
    table: Table, names: Sequence[str], indices: Iterable[int]
) -> dict[int, RawColumn]:
    """Return the columns of a dense table at `indices`."""
    if not isinstance(table, np.ndarray):
        labels = table.columns
        sources = {j: table.get_column(labels[j]) for j in indices}
        keys = list(sources)
        blocks = map_threads(
            lambda block: {j: _read_series(sources[j], names[j]) for j in keys[block]},
            split_into_tasks(len(keys), 50 * len(table)),
        )
        columns = {j: column for block in blocks for j, column in block.items()}
    elif table.ndim == 1:
        sources = dict.fromkeys(indices, table)
        columns = {j: _read_objects(table.tolist(), names[j], "text") for j in sources}
    else:
        sources = {j: table[:, j] for j in indices}
        columns = {j: _read_array(sources[j], names[j]) for j in sources}
    return {j: replace(column, source=sources[j]) for j, column in columns.items()}


def _read_series(series: nw.Series[Any], name: str) -> RawColumn:
    dtype = series.dtype
    if dtype == nw.Date:
        return _read_array(series.cast(nw.Datetime("ms")).to_numpy(), name)
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        naive = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return replace(_read_array(naive.to_numpy(), name), time_zone=dtype.time_zone)
    if dtype.is_numeric() or dtype in (nw.Datetime, nw.Duration):
        return _read_array(series.to_numpy(), name)
    if dtype in (nw.Array, nw.List):
        return RawColumn(name, "collection", series.to_numpy())
    if dtype in (nw.String, nw.Boolean):
        return _factorize_series(series, name, "string")
    if dtype not in (nw.Categorical, nw.Enum):
        return _read_objects(series.to_list(), name, "string")
    column = _factorize_series(series, name, "category")
    if not nw.is_ordered_categorical(series):
        return column
    order = series.cat.get_categories().to_list()
    return replace(column, order=tuple(map(get_spelling, order)))


def _factorize_series(
    series: nw.Series[Any], name: str, kind: StorageKind
) -> RawColumn:
    """Factorize with the frame's own library, which is faster than a dict."""
    if series.implementation.is_pandas():
        try:
            codes, distinct = series.to_native().factorize(use_na_sentinel=False)
        except TypeError:  # narwhals infers String from the first objects only.
            return _read_objects(series.to_list(), name, kind)
        return RawColumn(name, kind, codes, tuple(map(get_spelling, distinct.tolist())))
    strings = series.cast(nw.String).fill_null("")
    distinct = strings.unique(maintain_order=True).to_list()
    codes = strings.replace_strict(
        distinct, range(len(distinct)), return_dtype=nw.Int64
    )
    spellings = map(str.title, distinct) if series.dtype == nw.Boolean else distinct
    return RawColumn(name, kind, codes.to_numpy(), tuple(spellings))


def _read_array(values: NDArray[Any], name: str) -> RawColumn:
    if values.dtype.kind == "M":
        return RawColumn(name, "date", (values - np.datetime64(0, "s")) / _SECOND)
    if values.dtype.kind == "m":
        return RawColumn(name, "duration", values / _SECOND)
    if values.dtype.kind in "iuf":
        return RawColumn(name, "number", values.astype(np.float64, copy=False))
    return _read_objects(values.tolist(), name, "string")


def _read_objects(cells: list[Any], name: str, kind: StorageKind) -> RawColumn:
    cell_types = set(map(type, cells))
    if any(issubclass(cell_type, COLLECTION_TYPES) for cell_type in cell_types):
        return RawColumn(name, "collection", np.fromiter(cells, object, len(cells)))
    if any(issubclass(cell_type, complex) for cell_type in cell_types):
        raise ValueError(f"Complex data not supported, as in the column {name!r}.")
    try:
        indices = {cell: i for i, cell in enumerate(dict.fromkeys(cells))}
    except TypeError as error:
        raise TypeError(
            f"The column {name!r} holds nested values ({error}), but each argument "
            "must be a string, a number, a date or a list. Expand it into columns, or "
            'declare it "drop" in column_types.'
        ) from None
    codes = np.fromiter(map(indices.__getitem__, cells), np.intp, len(cells))
    spellings = tuple(map(get_spelling, indices))
    present = [cell for cell, text in zip(indices, spellings, strict=True) if text]
    if kind == "string" and all(map(_is_number, present)):
        values = np.array([float(text or "nan") for text in spellings])
        return RawColumn(name, "number", values[codes])
    first = present[0] if present else None
    return RawColumn(
        name,
        kind,
        codes,
        spellings,
        time_zone=getattr(first.tzinfo, "key", None)
        if isinstance(first, datetime)
        else None,
        is_time_of_day=isinstance(first, time),
    )


def _is_number(cell: object) -> bool:
    return isinstance(cell, Real | Decimal) and not isinstance(cell, bool)


def _is_collection(cell: object) -> bool:
    return isinstance(cell, COLLECTION_TYPES)


def get_spelling(cell: object) -> str:
    """Return a cell as a string, with "" for a null."""
    if isinstance(cell, str):
        return str(cell)
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    text = str(cell)
    if isinstance(cell, float):  # A missing value turns integers into floats.
        text = text.removesuffix(".0")
    return "" if text in _NULL_SPELLINGS else text
