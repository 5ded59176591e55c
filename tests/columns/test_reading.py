"""However a table is held or typed, it gives the clean result or a clear error."""

import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skcq import ClusterPreprocessor
from skcq._columns import parsing
from skcq._columns.base import AmountColumn
from skcq._columns.containers import as_table
from skcq._columns.reading import parse_columns, read_columns
from skcq._columns.types import categorical
from tests.preprocessing.tables import get_decisions, make_customers, preprocess_table

TABLE = make_customers()[0]
CONTAINERS = {
    "polars": pl.from_pandas,
    "lazy": lambda table: pl.from_pandas(table).lazy(),
    "polars dates": lambda table: pl.from_pandas(table).cast({"joined": pl.Date}),
    "pyarrow": pa.Table.from_pandas,
    "categorical": lambda table: table.astype({"plan": "category"}),
    "polars categorical": lambda table: pl.from_pandas(
        table.astype({"plan": "category"})
    ),
    "pyarrow dictionary": lambda table: pa.Table.from_pandas(
        table.astype({"plan": "category"})
    ),
    "nullable": lambda table: table.convert_dtypes(),
    "pyarrow dtypes": lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
    "object columns": lambda table: table.astype(object),
    "object array": lambda table: table.to_numpy(object),
    "rows": lambda table: table.to_numpy(object).tolist(),
    "numbered columns": lambda table: table.set_axis(range(5), axis=1),
    "record batch": pa.RecordBatch.from_pandas,
    "polars Int128": lambda table: pl.from_pandas(table).cast({"age": pl.Int128}),
    "polars decimal": lambda table: pl.from_pandas(table).cast(
        {"income": pl.Decimal(12, 2)}
    ),
    "csv": lambda table: pd.read_csv(io.StringIO(table.to_csv())),
    "csv as text": lambda table: pl.read_csv(
        io.StringIO(table.to_csv()), infer_schema=False
    ),
}


@pytest.mark.parametrize("name", CONTAINERS)
@pytest.mark.parametrize("missing_fraction", [0, 0.05])
def test_containers_agree(name, missing_fraction):
    is_missing = np.random.default_rng(0).random(TABLE.shape) < missing_fraction
    table = TABLE.astype({"renews": "boolean"}).mask(is_missing)
    X = CONTAINERS[name](table)
    model = ClusterPreprocessor()
    assert_allclose(model.fit_transform(X), preprocess_table(table), atol=1e-5)
    assert_array_equal(model.transform(X), preprocess_table(X))


def format_european(amount):
    return f"{amount:,.2f} €".translate(str.maketrans(",.", ".,"))


SPELLINGS = [
    ("income", "${:,.2f}".format),
    ("income", format_european),
    ("income", lambda amount: Decimal(f"{amount:.3f}")),
    ("income", lambda amount: amount / 1000),
    ("age", " {:.0f} years".format),
    ("age", lambda age: pd.Timedelta(days=age)),
    ("age", lambda age: f"{age // 60:.0f}:{age % 60:02.0f}"),
    ("joined", "{:%d/%m/%Y}".format),
    ("joined", "{:%m/%d/%y}".format),
    ("joined", "{:%B %d, %Y}".format),
    ("joined", lambda day: day.tz_localize("UTC").tz_convert("Asia/Tokyo")),
    ("renews", int),
]


@pytest.mark.parametrize(("name", "format_cell"), SPELLINGS)
def test_spellings_give_the_clean_result(name, format_cell):
    table = TABLE.assign(**{name: TABLE[name].map(format_cell)})
    model = ClusterPreprocessor()
    rows = model.fit_transform(table)
    clean = preprocess_table(TABLE)
    assert_allclose(rows - rows[0], clean - clean[0], atol=1e-5)
    assert_array_equal(model.transform(table[:1]), rows[:1])


def test_case_whitespace_and_synonyms_are_normalized():
    rng = np.random.default_rng(0)
    styles = rng.choice([str.upper, str.lower, " {}\xa0".format], len(TABLE))
    table = TABLE.assign(
        plan=[style(plan) for style, plan in zip(styles, TABLE.plan, strict=True)],
        renews=[
            rng.choice(["Yes", "yes ", "Y", "TRUE"] if x else ["No", "n"])
            for x in TABLE.renews
        ],
    )
    assert_array_equal(preprocess_table(table), preprocess_table(TABLE))
    assert_array_equal(
        ClusterPreprocessor().fit(TABLE).transform(table), preprocess_table(TABLE)
    )


@pytest.mark.parametrize("marker", ["", " ", "N/A", "-", "#DIV/0!", None])
def test_missing_markers_are_missing_values(marker):
    income = TABLE.income.astype(str).astype(object)
    income[3] = marker
    clean = TABLE.assign(income=TABLE.income.drop(3))
    assert_array_equal(
        preprocess_table(TABLE.assign(income=income)), preprocess_table(clean)
    )


def test_empty_rows_do_not_affect_the_fit():
    model = ClusterPreprocessor()
    rows = model.fit_transform(TABLE.reindex(range(-2, 400)))
    assert_array_equal(model.empty_rows_, np.r_[:2, 302:402])
    assert_array_equal(rows[2:302], preprocess_table(TABLE))
    assert np.isfinite(rows).all()


RNG = np.random.default_rng(0)
UNINFORMATIVE = [
    ("n", np.arange(300), "identifier"),
    ("n", 5000 + RNG.permutation(400)[:300], "identifier"),
    ("account", RNG.integers(10**9, size=300), "identifier"),
    ("customer_id", RNG.integers(10**4, size=300), "identifier"),
    ("key", [f"C-{i}" for i in range(300)], "identifier"),
    ("year", 2024, "constant"),
    ("country", "Chile", "constant"),
    ("note", None, "empty"),
    (
        "note",
        np.where(np.arange(300) < 20, RNG.normal(size=300), np.nan),
        "mostly empty",
    ),
    ("staff", np.arange(300) < 9, "nearly constant"),
    ("staff", 1.0 * (np.arange(300) < 9), "nearly constant"),
    ("town", [f"t{i // 2}" for i in range(300)], "only rare values"),
    ("town", [f"t{i // 2 * (i > 60)}" for i in range(300)], "mostly rare values"),
]


@pytest.mark.parametrize(("name", "values", "reason"), UNINFORMATIVE)
def test_uninformative_columns_are_dropped(name, values, reason):
    table = TABLE.assign(**{name: values})
    assert get_decisions(table)[name] == f"left out: {reason}"
    assert_array_equal(preprocess_table(table), preprocess_table(TABLE))


def replace_cell(name, cell):
    column = TABLE[name].astype(object)
    column.iat[200] = cell
    return TABLE.assign(**{name: column})


INVALID_INPUTS = [
    (
        TABLE.assign(age=TABLE.age.astype(str).mask(TABLE.index >= 270, "old")),
        "'age'.*30 of its 300 cells.*'old' in row 270.*column_types",
    ),
    (
        TABLE.assign(day=["25/12/2024"] * 298 + ["26/12/2024", "12/25/2024"]),
        "'day' is ambiguous.*'12/25/2024'",
    ),
    (replace_cell("age", np.inf), "infinity, in row 200 of the column 'age'"),
    (np.array([[1, 2], [3, -np.inf]]), "infinity.*'x1'"),
    (replace_cell("plan", {"a": 1}), "'plan' holds nested values"),
    (TABLE.assign(day=["01/02/2024", "03/04/2024"] * 150), "'day' is ambiguous"),
    (TABLE.assign(fee=["1.200", "950"] * 150), "'fee' is ambiguous"),
    (
        TABLE.assign(mass=[f"{i} {'kg' if i % 2 else 'lb'}" for i in range(300)]),
        "'mass' mixes",
    ),
    (pd.read_csv(io.StringIO(TABLE.to_csv(sep="\t", index=False))), "separator"),
    (TABLE.assign(age=1, plan="a")[["age", "plan"]], "'age' is left out: constant"),
    (["", "?"], "no words"),
    ("one text", "one string"),
    (TABLE[:0], "0 sample"),
]


@pytest.mark.parametrize(("X", "message"), INVALID_INPUTS)
def test_errors_name_the_cause_and_keep_the_model(X, message):
    model = ClusterPreprocessor().fit(TABLE)
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(X)
    assert_array_equal(model.transform(TABLE), preprocess_table(TABLE))


def test_iso_dates_do_not_establish_a_notation():
    model = ClusterPreprocessor().fit(TABLE.astype({"joined": str}))
    with pytest.raises(ValueError, match="'joined' is ambiguous"):
        model.transform(TABLE[:1].assign(joined="01/02/2021"))


@pytest.mark.parametrize(
    "container", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas]
)
def test_reordered_columns_raise(container):
    model = ClusterPreprocessor().fit(container(TABLE))
    with pytest.raises(ValueError, match=r"same order|in fit"):
        model.transform(container(TABLE.iloc[:, ::-1]))


def test_high_cardinality_fast_paths_match_the_general_path(monkeypatch):
    table = TABLE.astype(str).assign(
        user_id=np.arange(300) * 7,
        key=[f"k{i}" if i % 5 else "" for i in range(300)],
        code=[f"{i:05}" for i in range(300)],
    )
    table.loc[3, ["income", "joined"]] = ""
    slow = read_columns(table)
    for module in parsing, categorical:
        monkeypatch.setattr(module, "HIGH_CARDINALITY", 100)
    fast = read_columns(table)
    assert (slow[1].type.notation, fast[1].type.notation) == ("decimal point", "")
    assert slow[5].levels != fast[5].levels
    assert slow[6].levels != fast[6].levels
    for one, other in zip(slow, fast, strict=True):
        assert one.type.name == other.type.name
        assert one.drop_reason == other.drop_reason
        if isinstance(one, AmountColumn):
            assert_array_equal(one.values, other.values)


@pytest.mark.parametrize("pattern", ["%Y %b", "%Y %B", "%b %Y"])
@pytest.mark.parametrize("n_months", [12, 60])
def test_month_names_are_not_units(pattern, n_months):
    months = pd.date_range("2020", periods=n_months, freq="MS")
    (typed,) = read_columns(pd.DataFrame({"month": months}))
    (written,) = read_columns(pd.DataFrame({"month": months.strftime(pattern)}))
    assert written.quantity == "date"
    assert_array_equal(written.values, typed.values)


@pytest.mark.parametrize(
    ("name", "cell"), [("age", "T"), ("income", "about 40"), ("joined", "soon")]
)
def test_an_unparsable_cell_is_missing_with_a_warning(name, cell):
    table = replace_cell(name, cell)
    model = ClusterPreprocessor()
    with pytest.warns(UserWarning, match=f"{name!r}.*1 of its 300 cells.*row 200"):
        rows = model.fit_transform(table)
    assert "1 unparsable treated as missing" in model.decisions_[name]
    assert_array_equal(rows, preprocess_table(replace_cell(name, None)))
    with pytest.warns(UserWarning, match=name):
        assert_array_equal(model.transform(table[200:201]), rows[200:201])


def test_new_data_is_parsed_with_the_training_notation():
    (column,) = read_columns(pd.DataFrame({"day": ["25/12/2024", "01/02/2024"]}))
    table = as_table(pd.DataFrame({"day": ["03/04/2024"]}))
    new = parse_columns(table, {0: column.type}, [0])[0]
    assert new.from_strings
    assert new.format_value(new.values[0]) == "2024-04-03"


def test_spellings_map_to_codes():
    cells = ["Red", "red ", "Blue", None, "Red", "n/a"]
    (column,) = read_columns(pd.DataFrame({"color": cells}))
    assert column.levels == ("Red", "Blue")
    assert column.codes.tolist() == [0, 0, 1, -1, 0, -1]
    assert column.spellings == {"Red": 0, "red ": 0, "Blue": 1, "": -1, "n/a": -1}


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table,
        lambda table: table.astype(str),
        lambda table: table.astype(object),
        pl.from_pandas,
        pa.Table.from_pandas,
    ],
)
def test_dates_are_formatted_in_their_time_zone(convert):
    days = pd.to_datetime(["2024-01-01", "2024-07-01"]).tz_localize("Asia/Tokyo")
    (column,) = read_columns(convert(pd.DataFrame({"day": days})))
    assert column.format_value(column.values[0], 60) == "2024-01-01 00:00"
    assert column.convert_value(column.values[1]) == days[1]
