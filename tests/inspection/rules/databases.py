"""Executing rules in DuckDB and SQLite."""

import sqlite3
from contextlib import closing
from datetime import date
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa


def execute_in_duckdb(rules, frame):
    table = convert_to_arrow(frame)
    with duckdb.connect() as connection:
        connection.execute("SET threads = 1; SET TimeZone = 'Pacific/Auckland'")
        connection.from_arrow(table).create("data")
        query = f"SELECT {rules.to_sql(dialect='duckdb')} FROM data ORDER BY rowid"
        return [label for (label,) in connection.execute(query).fetchall()]


def execute_in_sqlite(rules, frame):
    table = convert_to_arrow(frame)
    names = ['"' + name.replace('"', '""') + '"' for name in table.column_names]
    columns = [map(convert_for_sqlite, column.to_pylist()) for column in table.columns]
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f"CREATE TABLE data ({', '.join(names)})")
        connection.executemany(
            f"INSERT INTO data VALUES ({', '.join('?' * len(names))})",
            zip(*columns, strict=True),
        )
        query = f"SELECT {rules.to_sql(dialect='sqlite')} FROM data ORDER BY rowid"
        return [label for (label,) in connection.execute(query)]


def convert_to_arrow(frame):
    if isinstance(frame, pd.DataFrame):
        return pa.Table.from_pandas(frame, preserve_index=False)
    return pa.table(frame)


def convert_for_sqlite(cell):
    if isinstance(cell, Decimal):
        return float(cell)
    return str(cell) if isinstance(cell, date) else cell


def assert_sql_matches_predict(rules, frame):
    """Compare both databases with `predict` row by row, and return the labels."""
    expected = rules.predict(frame).tolist()
    np.testing.assert_equal(execute_in_duckdb(rules, frame), expected)
    np.testing.assert_equal(execute_in_sqlite(rules, frame), expected)
    return expected
