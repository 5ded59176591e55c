"""Detection and encoding of each column type."""

import calendar
import io
import pickle
from datetime import time

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics.pairwise import haversine_distances
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder

from skcq import ClusterPreprocessor
from skcq._columns.reading import read_columns
from skcq._columns.sampling import compute_quantiles
from tests.preprocessing.tables import preprocess_table

RNG = np.random.default_rng(0)
ROW_COUNT = 336
AMOUNTS = RNG.normal(size=ROW_COUNT)
VECTORS = RNG.normal(size=(ROW_COUNT, 8))
TAG_LISTS = [
    RNG.choice(["red", "dark green", "blue", "pink", "gray"], size, False).tolist()
    for size in RNG.integers(1, 4, ROW_COUNT)
]


def make_table(name, cells):
    """Return a frame with `cells` repeated, and a numeric column."""
    column = pd.Series(cells).iloc[np.arange(ROW_COUNT) % len(cells)]
    return pd.DataFrame({name: column.reset_index(drop=True), "amount": AMOUNTS})


def encode_column(table, name, **parameters):
    """Return the type and features of a column, which must not depend on the batch."""
    model = ClusterPreprocessor(**parameters)
    rows = model.fit_transform(table)
    model = pickle.loads(pickle.dumps(model))
    assert_allclose(model.transform(table[:1]), rows[:1], atol=1e-6)
    assert len(model.get_feature_names_out()) == rows.shape[1]
    return model.column_types_[name], rows[:, model.output_indices_[name]]


def read_csv_copy(table):
    return pd.read_csv(io.StringIO(table.to_csv(index=False)))


@pytest.mark.parametrize(
    ("name", "cells", "declared"),
    [
        ("hour", range(24), None),
        ("pickupHour", np.arange(0, 24, 0.5), None),
        ("DAY_OF_WEEK", range(1, 8), None),
        ("month", range(1, 13), None),
        ("wind direction (deg)", range(0, 360, 10), None),
        ("heading", range(-180, 180, 15), None),
        ("day", list(calendar.day_name), None),
        ("day", pd.Categorical(*[list(calendar.day_abbr)] * 2, ordered=True), None),
        ("season", [name.upper() for name in calendar.month_abbr[1:]], None),
        ("wind", ["N", "NE", "E", "SE", "S", "SW", "W", "NW"], None),
        ("start_time", [f"{hour}:30" for hour in range(24)], None),
        ("opens", [time(hour) for hour in range(24)], None),
        ("quarter", range(1, 5), "cyclic"),
        ("phase", np.arange(16) * np.pi / 8, "cyclic"),
        ("shift", pd.Categorical(*[list("dbca")] * 2, ordered=True), "cyclic"),
    ],
)
def test_cyclic_values_are_evenly_spaced_on_a_circle(name, cells, declared):
    column_types = {name: declared} if declared else None
    type_name, rows = encode_column(
        make_table(name, cells), name, column_types=column_types
    )
    assert type_name == "cyclic"
    steps = np.linalg.norm(np.diff(rows[: len(cells) + 1], axis=0), axis=1)
    assert_allclose(steps, steps[0], rtol=1e-4)
    assert rows.var(axis=0).sum() == pytest.approx(1, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("hours", range(24), "numeric"),
        ("wage_per_hour", range(24), "numeric"),
        ("month", range(1, 37), "numeric"),
        ("hour", range(9, 18), "numeric"),
        ("lap_time", [f"{minute}:30" for minute in range(24)], "duration"),
        ("latitude", range(-60, 60, 5), "numeric"),
        ("loss", ["(1,200.50)", "(3,450.00)", "(7,000.25)"], "numeric"),
        ("sex", ["M", "F", "S"], "categorical"),
        ("score", ["2-1", "0-3", "1-1"], "categorical"),
        ("city", ["Austin, TX", "Dallas, TX", "Reno, NV"], "categorical"),
        ("store_id", [7, 19, 400], "categorical"),
    ],
)
def test_similar_columns_keep_the_plain_type(name, cells, expected):
    assert encode_column(make_table(name, cells), name)[0] == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["Low", "MEDIUM", "high", "very_high"],
        ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"],
        ["S", "M", "L", "XL"],
        ["<18", "18-24", "25-64", "65+"],
        ["under $25k", "$25k to $100k", "$100k or more"],
        ["0", "1", "2", "3+"],
        ["(0, 9]", "(9, 10]", "(10, 50]"],
        pd.Categorical(*[["trainee", "associate", "principal"]] * 2, ordered=True),
        pd.cut([1, 20, 300], [0, 10, 100, 1000]),
    ],
)
@pytest.mark.parametrize("container", [pd.DataFrame, pa.Table.from_pandas])
def test_ordinal_levels_are_evenly_spaced_in_order(cells, container):
    table = make_table("level", cells)
    if container is not pd.DataFrame and isinstance(cells[0], pd.Interval):
        table["level"] = table.level.cat.rename_categories(str)
    type_name, rows = encode_column(container(table), "level")
    assert type_name == "ordinal"
    steps = np.diff(rows[: len(cells), 0])
    assert_allclose(steps, np.abs(steps[0]), rtol=1e-4)
    assert read_columns(container(table))[0].levels == tuple(map(str, cells))


def test_polars_enum_is_ordinal():
    table = pl.from_pandas(make_table("level", list("cab")))
    table = table.cast({"level": pl.Enum(list("cab"))})
    assert np.all(np.diff(encode_column(table, "level")[1][:3, 0]) > 0)


def test_time_of_day_is_local_and_only_encoded_if_it_is_not_uniform():
    days = pd.date_range("2024-01-01", periods=ROW_COUNT)
    hours = pd.to_timedelta(np.resize([23, 1, 12], ROW_COUNT), "h")
    table = make_table(
        "at", (days + hours).tz_localize("America/Halifax", ambiguous=True)
    )
    points = encode_column(table, "at")[1][:, 1:]
    assert_allclose(points[3:], points[:-3], atol=1e-5)
    near, *far = pdist(points[:3])
    assert near < min(far) / 3
    table["at"] = days + pd.to_timedelta(RNG.uniform(0, 24, ROW_COUNT), "h")
    assert encode_column(table, "at")[1].shape[1] == 1


@pytest.mark.parametrize(("std", "feature_count"), [(0.3, 2), (25, 3)])
@pytest.mark.parametrize(
    "names", [["Latitude", "Longitude"], ["pickup_lat", "pickup_lng"]]
)
def test_positions_keep_their_chord_distances(std, feature_count, names):
    positions = np.random.default_rng(0).normal([40, 180], std, (200, 2))
    positions[:, 0] = positions[:, 0].clip(-90, 90)
    positions[:, 1] = (positions[:, 1] + 180) % 360 - 180
    table = pd.DataFrame(positions, columns=names)[names[::-1]]
    model = ClusterPreprocessor()
    rows = model.fit_transform(table)
    assert rows.shape[1] == feature_count
    assert_array_equal(model.transform(table), rows)
    angles = haversine_distances(np.radians(positions))[np.triu_indices(200, 1)]
    ratios = pdist(rows) / np.sin(angles / 2)
    assert_allclose(ratios, ratios.mean(), rtol=1e-3)
    assert [column.axis for column in read_columns(table)] == ["longitude", "latitude"]


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table,
        lambda table: table.assign(tags=table.tags.map(set)),
        lambda table: table.assign(tags=table.tags.map(" ; ".join).str.upper()),
        lambda table: table.assign(tags=table.tags.map(",".join)),
        lambda table: table.assign(tags=table.tags.map("|".join).astype("category")),
        read_csv_copy,
        pl.from_pandas,
        pa.Table.from_pandas,
    ],
)
def test_tags_are_unit_indicators(convert):
    table = convert(make_table("tags", [*TAG_LISTS]))
    type_name, rows = encode_column(table, "tags")
    names = sorted(set().union(*TAG_LISTS))
    expected = [
        [(name in tags) / len(tags) ** 0.5 for name in names] for tags in TAG_LISTS
    ]
    assert type_name == "multilabel"
    assert_allclose(rows, expected, rtol=1e-6)


def test_missing_and_unseen_tags_are_imputed():
    model = ClusterPreprocessor().fit(make_table("tags", [*TAG_LISTS[1:], None]))
    for cell in (None, [], ["unseen"]):
        rows = model.transform(make_table("tags", [cell])[:2])
        assert_allclose(np.linalg.norm(rows[:, :5], axis=1), 1, rtol=1e-6)


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table,
        lambda table: table.assign(
            vector=table.vector.map(np.ndarray.tolist, "ignore")
        ),
        read_csv_copy,
        lambda table: read_csv_copy(
            table.assign(vector=table.vector.map(list, "ignore"))
        ),
        pl.from_pandas,
        lambda table: pl.from_pandas(table).cast({"vector": pl.Array(pl.Float64, 8)}),
        pa.Table.from_pandas,
    ],
)
def test_vectors_keep_their_geometry(convert):
    table = make_table("vector", [*VECTORS[:-1], None])
    type_name, rows = encode_column(convert(table), "vector")
    assert type_name == "vector"
    assert_allclose(rows[:-1] / rows[0, 0], VECTORS[:-1] / VECTORS[0, 0], atol=1e-4)
    model = ClusterPreprocessor()
    rows = model.fit_transform(convert(table.assign(amount=1)))
    assert_allclose(rows[:-1], VECTORS[:-1], atol=1e-6)
    assert model.empty_rows_.tolist() == [ROW_COUNT - 1]


def test_a_series_of_vectors_is_a_matrix():
    assert_array_equal(preprocess_table(pd.Series(list(VECTORS))), VECTORS)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (np.ones(7) / 2, "vectors of 8 numbers, but row 1"),
        (np.full(8, np.inf), "infinity"),
        ("[0.1 0.2 ... 0.9]", "abbreviated"),
    ],
)
def test_invalid_vectors_raise(cell, message):
    with pytest.raises(ValueError, match=message):
        preprocess_table(make_table("vector", [VECTORS[0], cell, VECTORS[1]]))


@pytest.mark.parametrize(
    ("cells", "declared", "feature_count"),
    [
        ([1, 2, 30], "categorical", 3),
        ([1, 2, 30], "ordinal", 1),
        (range(ROW_COUNT), "numeric", 1),
        (["red car", "blue car", "red bus"], "multilabel", 3),
        (["a;b", "c"], "multilabel", 3),
        (["2024-01-05", "2024-03-01"], "datetime", 1),
        ([[1, 2], [3, 4]], "multilabel", 4),
        ([{"a": 1}], "drop", 0),
    ],
)
def test_declared_types_override_detection(cells, declared, feature_count):
    table = make_table("column", cells)
    type_name, rows = encode_column(table, "column", column_types={"column": declared})
    assert type_name == declared
    assert rows.shape[1] == feature_count


@pytest.mark.parametrize(
    ("cells", "transformer", "expected"),
    [
        ([2, 4, 10], MinMaxScaler(), [[0], [0.25], [1]]),
        ([1, 100], FunctionTransformer(np.log10), [[0], [2]]),
        (["b", "a"], OneHotEncoder(), [[0, 1], [1, 0]]),
        (["aa bb", "bb bb"], make_pipeline(CountVectorizer()), [[1, 1], [0, 2]]),
    ],
)
@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas])
def test_a_transformer_is_cloned_and_its_output_is_kept(
    cells, transformer, expected, container
):
    state = pickle.dumps(transformer)
    table = container(make_table("column", cells))
    type_name, rows = encode_column(
        table, "column", column_types={"column": transformer}
    )
    assert type_name == "transformer"
    assert_allclose(rows[: len(cells)], expected)
    assert pickle.dumps(transformer) == state


def test_unweighted_quantiles_match_numpy():
    values = np.r_[AMOUNTS[:128], np.nan]
    expected = np.nanquantile(values, (np.arange(64) + 0.5) / 64, method="inverted_cdf")
    assert_array_equal(compute_quantiles(values, np.ones(129), 64), expected)
    assert_array_equal(compute_quantiles(values, np.full(129, 2), 64), expected)
