import sys
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sqlglot

from skcq import extract_rules
from tests.inspection.rules.databases import assert_sql_matches_predict

ROW_COUNT = 400


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit_column(values, labels, name="value"):
    """Return the rules of one column, after checking that they reproduce `labels`."""
    frame = pd.DataFrame({name: values})
    rules = extract_rules(frame, labels)
    assert assert_sql_matches_predict(rules, frame) == list(labels)
    return rules


def predict_column(rules, values):
    return assert_sql_matches_predict(rules, pa.table({"value": values}))


def make_mixed_frame(rng):
    """Return columns of many kinds with missing values, and a score of each."""
    scores = rng.random((ROW_COUNT, 9))
    moments = pd.Timestamp("2021-01-01") + pd.to_timedelta(scores[:, 3] * 900, unit="D")
    days = pd.Timestamp("2021-01-01") + pd.to_timedelta(scores[:, 4] * 900, unit="D")
    frame = pd.DataFrame(
        {
            "float": scores[:, 0] * 1e-3,
            "float32": np.float32(scores[:, 1].round(1)),
            "integer": pd.array((scores[:, 2] * 20).astype(int) - 10),
            "zoned": moments.tz_localize("UTC").tz_convert("Asia/Kolkata"),
            "day": days.strftime("%d/%m/%Y"),
            "price": [f"${5000 * score:,.2f}" for score in scores[:, 5]],
            "plan": np.array(["a", "A ", "b", "it's", "é"])[
                (scores[:, 6] * 5).astype(int)
            ],
            "flag": pd.array(scores[:, 7] > 0.5),
            "store_id": (scores[:, 8] * 6).astype(int),
        }
    )
    return frame.mask(rng.random(frame.shape) < 0.1), scores


@pytest.mark.parametrize("seed", range(6))
def test_random_rules_match_predict_on_new_rows(seed):
    rng = np.random.default_rng(seed)
    frame, scores = make_mixed_frame(rng)
    labels = (
        (scores @ rng.normal(size=(9, 5)))
        .argsort(axis=0)
        .argsort(axis=0)
        .argmax(axis=1)
    )
    labels[frame.iloc[:, seed].isna()] = 5
    rules = extract_rules(frame, labels)
    assert not rules.excluded_columns
    assert len(set(assert_sql_matches_predict(rules, make_mixed_frame(rng)[0]))) >= 4
    for dialect in ("postgres", "snowflake", "bigquery", "spark", "trino"):
        assert isinstance(
            sqlglot.parse_one(rules.to_sql(dialect), dialect), sqlglot.exp.Case
        )


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("threshold", [0.1, 0.7, -2.3, 3e-9, 4e21])
def test_values_at_the_threshold(rng, dtype, threshold):
    values = dtype(threshold * rng.uniform(0.99, 1.01, ROW_COUNT))
    rules = fit_column(values, (values >= threshold) * 1)
    assert rules.rules[0].conditions[0].threshold == threshold
    nearest = dtype(threshold)
    probes = np.array(
        [np.nextafter(nearest, -np.inf), nearest, np.nextafter(nearest, np.inf)], dtype
    )
    assert predict_column(rules, probes) == [0, int(float(nearest) >= threshold), 1]


def test_threshold_between_adjacent_floats():
    values = np.tile([0.1234567890123456, np.nextafter(0.1234567890123456, 1)], 20)
    fit_column(values, [0, 1] * 20)


@pytest.mark.parametrize("missing_label", [0, 1, 2])
def test_nan_and_null_are_missing(rng, missing_label):
    values = rng.normal(size=ROW_COUNT)
    values[:60] = np.nan
    rules = fit_column(values, np.where(np.isnan(values), missing_label, values > 0))
    predicted = predict_column(rules, [None, np.nan, -np.inf, np.inf])
    assert predicted == [missing_label, missing_label, 0, 1]
    assert rules.predict(pd.DataFrame({"value": [None]})).tolist() == [missing_label]


def test_sentinel_is_missing(rng):
    values = rng.normal(50, 5, ROW_COUNT)
    labels = (values > 50) * 1
    values[np.flatnonzero(labels)[:40]] = -999
    rules = fit_column(values, labels)
    assert predict_column(rules, [-999, None, -998]) == [1, 1, 0]


def test_decimals(rng):
    cents = rng.integers(0, 300, ROW_COUNT)
    values = [Decimal(int(cent)) / 100 for cent in cents]
    rules = fit_column(values, (cents >= 110) * 1)
    probes = [Decimal("1.09"), Decimal("1.10")]
    assert predict_column(rules, probes) == [0, 1]


@pytest.mark.parametrize("dtype", ["str", "object", "category"])
def test_spelling_variants_and_unseen_categories(dtype):
    spellings = ["free", "FREE ", "Pro", "pro\t", "Istanbul", "N/A", None]
    labels = [0, 0, 1, 1, 2, 3, 3]
    rules = fit_column(pd.Series(spellings * 20, dtype=dtype), labels * 20)
    predicted = predict_column(
        rules, [" Free", "PRO", "ISTANBUL", "İstanbul", "new", "1"]
    )
    assert predicted == [0, 1, 2, *[rules.rules[-1].label] * 3]


@pytest.mark.parametrize(
    "text",
    [
        "select",
        "it's",
        'a "quoted" name',
        "x'); DROP TABLE data; --",
        "back\\slash\\",
        "two\nlines",
        "/* 100% */ ?",
        "`a`.[b]",
        "__SQLGLOT__LB__",
        "客户 🙂",
    ],
)
def test_quotes_and_keywords_stay_text(text):
    frame = pd.DataFrame({text: [text, "b", "c"] * 20, "other": 1})
    labels = [text, "NULL", "o'clock"] * 20
    assert assert_sql_matches_predict(extract_rules(frame, labels), frame) == labels


@pytest.mark.parametrize("dtype", ["boolean", "object"])
def test_booleans(dtype):
    rules = fit_column(pd.Series([True, False, None] * 20, dtype=dtype), [0, 1, 2] * 20)
    assert predict_column(rules, [1.0, 0.0, None]) == [0, 1, 2]


@pytest.mark.parametrize("join", ["; ".join, "|".join, str])
def test_delimited_tags(rng, join):
    tags = ["art", "Modern art", "o'clock", "50%", "jazz"]
    cells = [rng.permutation(tags)[: rng.integers(1, 4)].tolist() for _ in range(200)]
    labels = [int("art" in cell and "50%" not in cell) for cell in cells]
    rules = fit_column([*map(join, cells)], labels)
    assert "'art'" in str(rules)
    probes = [["new", "ART"], ["Modern art"], ["party"], ["art", "50%"], []]
    assert predict_column(rules, [*map(join, probes), None]) == [1, 0, 0, 0, 0, 0]


def test_numeric_codes_are_categories():
    frame = pd.DataFrame({"store_id": [10, 20, 30, 40] * 20})
    rules = extract_rules(frame, [0, 1, 0, 1] * 20)
    assert len(rules) == 2
    probes = pl.DataFrame({"store_id": [10.0, 20.0, 25.0, None, np.nan]})
    assert assert_sql_matches_predict(rules, probes)[:2] == [0, 1]


@pytest.mark.parametrize("unit", ["s", "us", "ns"])
@pytest.mark.parametrize("time_zone", [None, "UTC", "America/New_York", "Asia/Kolkata"])
def test_timestamps_at_local_midnight(rng, unit, time_zone):
    boundary = pd.Timestamp("2024-07-01", tz=time_zone)
    offsets = pd.to_timedelta(rng.integers(-3e7, 3e7, ROW_COUNT), unit="s")
    values = (boundary + offsets).as_unit(unit)
    rules = fit_column(values, (values >= boundary) * 1)
    assert "2024-07-01" in str(rules)
    probes = pd.Series([boundary - pd.Timedelta(1, unit), boundary, pd.NaT]).dt.as_unit(
        unit
    )
    assert predict_column(rules, probes)[:2] == [0, 1]
    if time_zone:
        assert predict_column(rules, probes.dt.tz_convert("Asia/Tokyo"))[:2] == [0, 1]


def test_date_objects_before_1970(rng):
    boundary = date(1961, 3, 17)
    values = [boundary + timedelta(days) for days in [*range(-50, 50)] * 2]
    rules = fit_column(values, [int(value >= boundary) for value in values])
    assert "1961-03-17" in str(rules)
    probes = [datetime(1961, 3, 16, 23, 59, 59, 999_999), datetime(1961, 3, 17), None]
    assert predict_column(rules, probes)[:2] == [0, 1]


@pytest.mark.parametrize(
    "layout", [None, "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S+09:00"]
)
def test_hour_of_day(rng, layout):
    moments = pd.to_datetime(rng.integers(1.6e9, 1.7e9, ROW_COUNT), unit="s")
    probes = pd.to_datetime(
        ["2024-01-01 17:59:59.999999999", "2024-01-01 18:00:00.0", None]
    )
    labels = (moments.hour >= 18) * 1
    if layout:
        moments = moments.strftime(layout)
        probes = probes.strftime(layout)
    rules = fit_column(moments, labels)
    assert "hour of value" in str(rules)
    assert predict_column(rules, probes)[:2] == [0, 1]


@pytest.mark.parametrize(
    "layout", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%Y/%m/%d %H:%M"]
)
def test_dates_stored_as_strings(layout):
    days = pd.date_range("2023-10-01", "2024-03-01").repeat(2)
    rules = fit_column(days.strftime(layout), (days.year == 2024) * 1)
    assert "2024-01-01" in str(rules)
    invalid = ["", "soon", None, "9999-99-99", "1/1/2024", " 2024-01-01", "00.00.0000"]
    predict_column(rules, invalid)


@pytest.mark.parametrize(
    "format_number",
    [
        "${:,.2f}".format,
        "{:.1f} kg".format,
        "{:.6e}".format,
        lambda x: f"{x:,.2f} €".translate(str.maketrans(",.", ".,")),
    ],
)
def test_numbers_stored_as_strings(rng, format_number):
    numbers = rng.uniform(0, 4000, ROW_COUNT)
    values = [*map(format_number, numbers), "N/A", None]
    rules = fit_column(values, [*((numbers >= 2000) * 1), 1, 1])
    assert predict_column(rules, [format_number(1999), format_number(2000)]) == [0, 1]
    probes = [
        *("", " ", "-", ".", "e", "5e", "1e999", "-1e999", "1e-999", "+5", "5.", ".5"),
        *("\t5\n", "\v5\f", "5 5", "5x", "0x10", "1_0", "inf", "-inf", "nan", "--5"),
        *("(5)", "1.2.3", "\u0665", "\xa05", "9" * 30, "-" + "9" * 30, "0005", "5e+2"),
    ]
    predict_column(rules, probes)


@pytest.mark.parametrize(
    "labels", [[7, -1], [0.5, 2.0], [True, False], ["a", "b"], [2**62, 1], [3, 3]]
)
def test_label_types(labels):
    fit_column([1.5, 9.5] * 20, labels * 20)


def test_names_that_differ_by_case_raise():
    frame = pd.DataFrame({"Age": [1.5, 9.5] * 20, "age": 0})
    with pytest.raises(ValueError, match=r"'Age'.*only by case"):
        extract_rules(frame, [0, 1] * 20).to_sql()


def test_nul_character_raises():
    rules = extract_rules(pd.DataFrame({"a\0b": [1.5, 9.5] * 20}), [0, 1] * 20)
    with pytest.raises(ValueError, match="NUL character"):
        rules.to_sql()


def test_invalid_dialect_raises():
    rules = extract_rules([[1.5], [9.5]] * 20, [0, 1] * 20)
    with pytest.raises(ValueError, match="Did you mean duckdb"):
        rules.to_sql("duckbd")
    with pytest.raises(TypeError, match="dialect must be a string"):
        rules.to_sql(None)


def test_missing_sqlglot_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sqlglot", None)
    monkeypatch.delitem(sys.modules, "skcq.inspection._rules.sql", raising=False)
    with pytest.raises(ImportError, match="sql extra"):
        extract_rules([[1.5], [9.5]] * 20, [0, 1] * 20).to_sql()
