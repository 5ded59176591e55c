"""Conversion of lazy frames, Arrow batches and tensors to in-memory containers."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
lazy import pyarrow as pa

from skcq._typing import Data, IntArray
from skcq._validation.sklearn_private import safe_indexing
from skcq._validation.tensors import convert_tensor, is_tensor

# The type of the native frame depends on the user's library.
type Frame = nw.DataFrame[Any]


def collect_if_lazy(X: Data) -> Any:
    """Return X in an in-memory container that supports repeated reads and indexing.

    A lazy frame or Dask Series is executed, an Arrow batch or stream becomes a table,
    and a tensor becomes a NumPy or sparse array. Anything else is returned unchanged,
    including Dask arrays. Call this once at the start of a public function: two
    executions of a query can return the rows in different orders.
    """
    if type(X) is np.ndarray:
        return X
    if is_tensor(X):
        return convert_tensor(X)
    X = _materialize_table(X)
    frame = as_frame(X)
    return X if frame is None else frame.to_native()


def as_frame(X: Data) -> Frame | None:
    """Return X as an eager narwhals frame, or None if it is not a data frame.

    Decimal and 128-bit integer columns, which NumPy cannot store, become float64.
    """
    X = _materialize_table(X)
    # A lazy frame warns when `columns` is read from the instance.
    if not hasattr(type(X), "columns"):
        return None
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    return _cast_wide_numbers(frame) if isinstance(frame, nw.DataFrame) else None


def _materialize_table(X: Any) -> Any:
    """Convert the tabular containers that narwhals does not support."""
    module = type(X).__module__
    if module.startswith("dask.dataframe"):
        return X.compute()
    if module.startswith("pyarrow"):
        if isinstance(X, pa.RecordBatch):
            return pa.Table.from_batches([X])
        if isinstance(X, pa.RecordBatchReader):
            return X.read_all()
    return X


def _cast_wide_numbers(frame: Frame) -> Frame:
    """Cast the decimal and 128-bit integer columns to float64."""
    native = frame.to_native()
    # narwhals reports some Arrow decimals as Unknown, so this reads the native dtypes.
    dtypes = native.schema.types if frame.implementation.is_pyarrow() else native.dtypes
    wide_dtypes = {
        dtype
        for dtype in set(dtypes)
        if str(dtype).lower().startswith(("decimal", "int128", "uint128"))
    }
    if not wide_dtypes:
        return frame
    # Parsing the digits gives the nearest float, which a direct cast can miss.
    return frame.with_columns(
        frame.get_column(name).cast(nw.String).cast(nw.Float64)
        for name, dtype in zip(frame.columns, dtypes, strict=True)
        if dtype in wide_dtypes
    )


def select_rows(X: Data, indices: IntArray) -> Any:
    """Return the rows of X at `indices`, in the same type of container."""
    if (frame := as_frame(X)) is not None:
        return frame[indices].to_native()
    return safe_indexing(collect_if_lazy(X), indices)


def get_frame_values(frame: Frame) -> Data:
    """Return the values of a numeric frame in a form that `check_array` accepts."""
    for name, dtype in frame.schema.items():
        if dtype.is_temporal():
            raise ValueError(
                f"X contains dates or durations, in the column {name!r}. Convert them "
                "to numbers, or drop them."
            )
    # check_array handles pandas' nullable and sparse columns.
    return frame.to_native() if frame.implementation.is_pandas() else frame.to_numpy()
