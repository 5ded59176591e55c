"""ClusterPreprocessor as a scikit-learn transformer."""

import pickle
import pickletools
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.utils import estimator_checks
from threadpoolctl import threadpool_limits

from skcq import ClusterPreprocessor
from tests.preprocessing.tables import TEXTS, make_customers, preprocess_table

PICKLE_PATH = Path(__file__).parents[1] / "pickles" / "preprocessor-0.2.0.pickle"


def make_incomplete_table(n_rows):
    table = make_customers(n_rows)[0]
    return table.mask(np.random.default_rng(0).random(table.shape) < 0.05)


def densify(rows):
    return rows.toarray() if sparse.issparse(rows) else rows


INPUTS = {
    "table": make_incomplete_table(200),
    "table with a text": make_incomplete_table(200).assign(note=TEXTS[:200]),
    "texts": pd.Series(TEXTS[:200]),
}


@estimator_checks.parametrize_with_checks([ClusterPreprocessor()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_global_output_transform_pandas,
    ],
)
def test_checks_of_names(check):
    check("ClusterPreprocessor", ClusterPreprocessor())


@pytest.mark.parametrize("name", INPUTS)
def test_weights_act_like_copies_in_any_order(name):
    X = INPUTS[name]
    rng = np.random.default_rng(0)
    weights = rng.integers(4, size=200)
    copies = X.iloc[rng.permutation(np.repeat(np.arange(200), weights))]
    expected = ClusterPreprocessor().fit(copies).transform(X)
    assert_allclose(
        densify(preprocess_table(X, sample_weight=weights)),
        densify(expected),
        atol=1e-5,
    )


@pytest.mark.parametrize("name", INPUTS)
def test_a_row_is_independent_of_its_batch(name):
    X = INPUTS[name]
    model = ClusterPreprocessor()
    rows = densify(model.fit_transform(X))
    for start in range(0, 20):
        assert_array_equal(
            densify(model.transform(X[start : start + 1]))[0], rows[start]
        )


def test_result_is_independent_of_thread_count():
    table = make_incomplete_table(40_000)
    with threadpool_limits(1):
        expected = preprocess_table(table)
    assert_array_equal(preprocess_table(table), expected)


def test_input_is_not_modified():
    table = make_incomplete_table(200)
    preprocess_table(table)
    pd.testing.assert_frame_equal(table, make_incomplete_table(200))


def test_feature_names_out():
    names = (
        ClusterPreprocessor()
        .fit(make_customers()[0].reset_index())
        .get_feature_names_out()
    )
    assert (
        " ".join(names)
        == "age income plan_Basic plan_Family plan_Gold renews_True joined"
    )


def test_html_shows_the_decisions_as_text():
    model = ClusterPreprocessor()
    assert "3 levels" not in model._repr_html_()
    model.fit(make_customers()[0].rename(columns={"plan": "<b>plan"}))
    for page in model._repr_html_(), model._repr_mimebundle_()["text/html"]:
        assert "&lt;b&gt;plan" in page
        assert "<b>plan" not in page
        assert "category: 3 levels encoded" in page
    with config_context(display="text"):
        assert not hasattr(model, "_repr_html_")
        assert "text/html" not in model._repr_mimebundle_()


def make_pickled_inputs():
    """Inputs that between them need every stored column type."""
    table = make_incomplete_table(40).astype({"joined": str}).assign(note=TEXTS[:40])
    rows = table.astype(object).where(table.notna(), None).to_numpy().tolist()
    return [rows, TEXTS[:40], [[0.5, 1.5], [1.5, 0.5]]]


def test_stored_models_load_and_work():
    stored = pickle.loads(PICKLE_PATH.read_bytes())
    for (model, X, expected), current_input in zip(
        stored, make_pickled_inputs(), strict=True
    ):
        assert set(vars(ClusterPreprocessor().fit(current_input))) <= set(vars(model))
        assert_allclose(densify(model.transform(X)), expected, atol=1e-5)


def test_pickles_name_only_what_is_public():
    data = pickle.dumps([ClusterPreprocessor().fit(X) for X in INPUTS.values()])
    texts = {text for _, text, _ in pickletools.genops(data) if isinstance(text, str)}
    assert {text for text in texts if text.startswith("skcq")} == {
        ClusterPreprocessor.__module__
    }


@pytest.mark.parametrize(
    ("name", "container"), [("frame", pd.DataFrame), ("texts", list)]
)
def test_preprocessors_of_stored_models_transform_as_they_did(name, container):
    stored = pickle.loads(
        PICKLE_PATH.with_name(f"auto-{name}-0.2.0.pickle").read_bytes()
    )
    model = stored["model"].preprocessor_
    rows = model.transform(container(stored["new"]))
    assert_allclose(densify(rows), densify(stored["transformed"]), atol=1e-6)
    assert model.get_feature_names_out().tolist() == stored["feature_names"]
    assert max(each.stop for each in model.output_indices_.values()) == rows.shape[1]


def test_layout_attributes():
    model = ClusterPreprocessor().fit(make_customers()[0].reset_index())
    assert model.column_types_ == {
        "index": "drop",
        "age": "numeric",
        "income": "numeric",
        "plan": "categorical",
        "renews": "categorical",
        "joined": "datetime",
    }
    assert model.output_indices_["index"] == slice(0, 0)
    assert model.output_indices_["plan"] == slice(2, 5)


@pytest.mark.parametrize(
    "container", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas]
)
def test_dropped_columns_are_optional_and_extra_columns_are_ignored(container):
    table = make_customers()[0]
    model = ClusterPreprocessor()
    rows = model.fit_transform(container(table.reset_index()))
    assert_array_equal(model.transform(container(table)), rows)
    extended = table.assign(cluster=1)[["cluster", *table]]
    assert_array_equal(model.transform(container(extended)), rows)
    with pytest.raises(ValueError, match="income"):
        model.transform(container(table.drop(columns="income")))


def test_extra_columns_are_ignored_for_a_matrix_that_is_left_alone():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3))).add_prefix("c")
    model = ClusterPreprocessor().fit(table)
    assert_array_equal(model.transform(table.assign(note="a")), table)


def test_column_weights_scale_the_squared_distance():
    table = make_customers()[0]
    expected = preprocess_table(table.drop(columns="age")) * [1, 2, 2, 2, 1, 1]
    model = ClusterPreprocessor(column_weights={"age": 0, "plan": 4})
    assert_allclose(model.fit_transform(table), expected)
    assert_allclose(model.transform(table.drop(columns="age")), expected)
    assert model.decisions_["plan"].endswith("weight 4")


def test_column_weights_apply_to_a_matrix_that_is_left_alone():
    X = np.random.default_rng(0).normal(size=(50, 3))
    model = ClusterPreprocessor(column_weights={-1: 9})
    assert_allclose(model.fit_transform(X), X * [1, 1, 3])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"column_types": {"incme": "drop"}}, "'incme'.*Did you mean 'income'"),
        ({"column_weights": {"Age": 2}}, "'Age'.*Did you mean 'age'"),
        ({"column_types": {"age": "number"}}, "must be a transformer or one of"),
        ({"column_types": {"plan": "ordinal"}}, "'plan'.*ordered categorical dtype"),
        ({"column_types": {"plan": "numeric"}}, "'plan'.*cannot be read"),
        ({"column_types": ["age"]}, "column_types must be None or a dict"),
        ({"column_weights": {"age": -1}}, "from 0 to"),
        ({"column_weights": {"age": np.nan}}, "from 0 to"),
        ({"column_weights": dict.fromkeys(range(5), 0)}, "no column to cluster by"),
        ({"encoder": 3}, "encoder"),
    ],
)
def test_invalid_parameters_raise(parameters, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ClusterPreprocessor(**parameters).fit(make_customers()[0])


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_transform_output_changes_only_the_container(library):
    table = INPUTS["table with a text"]
    expected = preprocess_table(table)
    with config_context(transform_output=library):
        assert_array_equal(preprocess_table(table).to_numpy(), expected)


def test_verbose_shows_progress(capsys):
    ClusterPreprocessor(verbose=1).fit(make_customers()[0])
    assert "Detecting column types" in capsys.readouterr().err
