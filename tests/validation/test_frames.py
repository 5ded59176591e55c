"""Lazy frames, Arrow containers and dtypes that NumPy cannot store."""

from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from skcq._validation.arrays import check_rows
from skcq._validation.frames import as_frame, collect_if_lazy, select_rows

COLUMNS = {"a": [1.0, 2.0, 3.0], "b": [4.0, 5.0, 6.0]}
DECIMALS = [Decimal("0.07"), None, Decimal("-1234.56")]


@pytest.mark.parametrize(
    "make_container",
    [
        lambda: pl.LazyFrame(COLUMNS),
        lambda: dd.from_pandas(pd.DataFrame(COLUMNS), npartitions=2),
        lambda: pa.record_batch(COLUMNS),
        lambda: pa.table(COLUMNS).to_reader(),
    ],
)
def test_container_is_converted_to_eager_frame(make_container):
    assert as_frame(make_container()).to_dict(as_series=False) == COLUMNS
    collected = collect_if_lazy(make_container())
    assert_array_equal(
        check_rows(select_rows(collected, np.array([2, 0]))), [[3, 6], [1, 4]]
    )


def test_dask_series_is_computed():
    series = pd.Series(["a", "b", "c"])
    collected = collect_if_lazy(dd.from_pandas(series, npartitions=2))
    assert collected.tolist() == ["a", "b", "c"]


@pytest.mark.parametrize(
    "X",
    [
        np.eye(2),
        ["a"],
        pd.DataFrame(COLUMNS),
        pl.DataFrame(COLUMNS),
        pa.table(COLUMNS),
        pa.array(["a"]),
        pl.Series(["a"]),
        None,
    ],
)
def test_in_memory_container_is_returned_unchanged(X):
    assert collect_if_lazy(X) is X


@pytest.mark.parametrize(
    "dtype", [pa.decimal32, pa.decimal64, pa.decimal128, pa.decimal256]
)
@pytest.mark.parametrize("library", ["pyarrow", "pandas"])
def test_arrow_decimal_is_cast_to_nearest_float(dtype, library):
    X = pa.table({"a": pa.array(DECIMALS, dtype(8, 2)), "b": COLUMNS["b"]})
    if library == "pandas":
        X = X.to_pandas(types_mapper=pd.ArrowDtype)
    assert_array_equal(as_frame(X)["a"].to_numpy(), [0.07, np.nan, -1234.56])
    assert "decimal" in str(X["a"].dtype if library == "pandas" else X["a"].type)


def test_polars_decimal_is_cast_to_nearest_float():
    frame = as_frame(pl.DataFrame({"a": DECIMALS}))
    assert_array_equal(frame["a"].to_numpy(), [0.07, np.nan, -1234.56])


@pytest.mark.parametrize("dtype", [pl.Int128, pl.UInt128])
def test_polars_128_bit_integer_is_cast_to_float(dtype):
    X = pl.DataFrame({"a": pl.Series([1, 2**100], dtype=dtype), "b": [3, 4]})
    assert_array_equal(check_rows(X), [[1, 3], [2.0**100, 4]])
