"""The arguments of `describe_clusters`, and which data names the clusters."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer

from skcq import ClusterPreprocessor, describe_clusters
from tests.inspection.samples import (
    LABELS,
    TOPICS,
    get_features,
    make_customers,
    make_logged_query,
)
from tests.samples import (
    TEXTS,
    count_calls,
    make_separated_blobs,
    make_unit_groups,
    measure_peak_megabytes,
)

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    "options",
    [
        {"documents": ["a"]},
        {"feature_names": "abc"},
        {"n_features": 0},
        {"n_exemplars": 0},
        {"metric": "x"},
        {"parents": [0]},
        {"name_generator": "flan-t5"},
        {"name_generator": lambda terms, profile, exemplars: None},
    ],
)
def test_invalid_arguments_are_named(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        describe_clusters(np.eye(3), [0, 0, 1], **options)


@pytest.mark.parametrize(
    ("values", "message"), [([1, np.inf, 2], "infinity"), (["a"] * 3, "no column")]
)
def test_invalid_table_raises_in_the_call(values, message):
    with pytest.raises(ValueError, match=message):
        describe_clusters(pd.DataFrame({"a": values}), [0, 0, 1])


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        pa.RecordBatch.from_pandas,
        lambda frame: pl.from_pandas(frame).lazy(),
    ],
)
def test_summary_is_independent_of_container(convert):
    expected = repr(describe_clusters(make_customers(), LABELS))
    assert repr(describe_clusters(convert(make_customers()), LABELS)) == expected


def test_arrow_decimals_with_nulls_are_numbers():
    frame = make_customers()
    decimals = [None if np.isnan(x) else Decimal(int(x)) for x in frame.income]
    income = pd.array(decimals, pd.ArrowDtype(pa.decimal128(10, 2)))
    summary = describe_clusters(frame.assign(income=income), LABELS)
    assert repr(summary) == repr(describe_clusters(frame, LABELS))


@pytest.mark.parametrize("metric", ["auto", "euclidean", "manhattan"])
def test_lazy_frame_is_collected_once(metric):
    X, labels = make_separated_blobs(60)
    query, executions = make_logged_query(X)
    repr(describe_clusters(query, labels, metric=metric))
    assert len(executions) == 1


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize(
    "X", [TEXTS, pd.DataFrame({"text": TEXTS}), pd.DataFrame({"a": TEXTS, "b": TOPICS})]
)
def test_summary_is_independent_of_transform_output(library, X):
    expected = repr(describe_clusters(X, TOPICS))
    with config_context(transform_output=library):
        assert repr(describe_clusters(X, TOPICS)) == expected


def test_later_changes_to_the_frame_do_not_affect_the_summary():
    frame = make_customers()
    summary = describe_clusters(frame, LABELS)
    frame.loc[:, "income"] = 0.0
    frame["cluster"] = LABELS
    assert repr(summary) == repr(describe_clusters(make_customers(), LABELS))


def test_profile_of_a_table_needs_no_preprocessing(monkeypatch):
    calls = count_calls(monkeypatch, ClusterPreprocessor, "fit_transform")
    summary = describe_clusters(make_customers(), LABELS, parents=LABELS == 2)
    assert len(summary.profile())
    assert not calls
    repr(summary)
    assert len(calls) == 1


def test_representatives_need_no_terms(monkeypatch):
    calls = count_calls(monkeypatch, CountVectorizer, "fit_transform")
    summary = describe_clusters(
        make_separated_blobs(30)[0],
        TOPICS,
        documents=TEXTS,
        vectorizer=CountVectorizer(),
    )
    assert summary.documents == [TEXTS[row] for row in summary.representatives]
    assert not calls
    assert all(summary.features)
    assert len(calls) == 1


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame, lambda X: 7 * X])
def test_documents_name_the_clusters_of_any_rows(convert):
    X = make_unit_groups([10] * 3, 8, 0.1)[0]
    documents = pd.Series(TEXTS, index=range(30, 0, -1))
    summary = describe_clusters(convert(X), TOPICS, documents=documents)
    assert summary.names == describe_clusters(TEXTS, TOPICS).names


def test_frame_with_one_text_column_is_named_like_texts():
    summary = describe_clusters(pd.DataFrame({"id": range(30), "body": TEXTS}), TOPICS)
    assert summary.names == describe_clusters(TEXTS, TOPICS).names
    assert summary.documents == [TEXTS[row] for row in summary.representatives]


def test_dense_word_counts_are_terms_with_their_documents():
    vectorizer = CountVectorizer().fit(TEXTS)
    X = vectorizer.transform(TEXTS)
    names = vectorizer.get_feature_names_out()
    expected = get_features(X, TOPICS, feature_names=names)
    assert "rain" in expected[2]
    for options in [
        {"feature_names": names, "documents": TEXTS},
        {"vectorizer": vectorizer},
    ]:
        assert get_features(X.toarray(), TOPICS, **options) == expected
        spreads = describe_clusters(X.toarray(), TOPICS, **options).spreads
        assert spreads == pytest.approx(describe_clusters(X, TOPICS).spreads)


@pytest.mark.parametrize("n_columns", [5, 80])
def test_mostly_zero_counts_of_a_table_are_not_terms(n_columns):
    counts = np.random.default_rng(0).poisson(0.1, (600, n_columns))
    frame = pd.DataFrame(counts).add_prefix("event").assign(orders=1 + 4 * LABELS)
    assert get_features(frame) == [
        ["low orders (1)"],
        ["orders = 5"],
        ["high orders (9)"],
    ]


def test_sparse_frame_is_named_by_its_columns():
    flags = pd.get_dummies(np.array(list("abc"))[LABELS], sparse=True, dtype=int)
    assert describe_clusters(flags, LABELS).names == ["a", "b", "c"]


def test_embeddings_without_documents_are_named_by_signs():
    X, labels = make_unit_groups([40] * 3, 96, 0.05)
    summary = describe_clusters(X, labels, n_features=1)
    for row in summary.profile().itertuples():
        values = X[:, int(row.column[1:])]
        assert row.value == pytest.approx(values[labels == row.cluster].mean())
        sign = "+" if row.value > values.mean() else "-"
        assert summary.names[row.Index] == sign + row.column
    assert summary.profile(wide=True).shape[0] == 4


def test_signed_sparse_rows_are_named_by_signs():
    X = np.random.default_rng(0).normal(size=(600, 3)) * [1, 1, 1e6]
    X += np.outer(LABELS == 1, [9, -5, 0])
    assert get_features(sparse.csr_array(X))[1] == ["+x0", "-x1"]


def test_memory_for_hashed_rows_is_independent_of_their_width():
    X = HashingVectorizer(n_features=2**30).transform(TEXTS)
    summary = describe_clusters(X, TOPICS, n_features=1)
    assert measure_peak_megabytes(lambda: describe_clusters(X, TOPICS)) < 1
    for label, (name,) in zip(summary.labels, summary.features, strict=True):
        assert set(TOPICS[X.tocoo().row[X.indices == int(name[2:])]]) == {label}


def test_subtopics_are_compared_with_their_siblings():
    frame = make_customers()
    summary = describe_clusters(frame, LABELS, parents=np.where(LABELS == 2, "b", "a"))
    assert not any("income" in name for name in summary.names[:2])
    assert "low income" in summary.themes.names[0]
    assert_array_equal(summary.to_frame().parent, ["a", "a", "b"])
    profile = summary.profile()
    assert profile.description[0].endswith("in its parent")
    assert profile.overall[0] == frame.joined[LABELS < 2].median()
    with pytest.raises(ValueError, match="coarser"):
        describe_clusters(frame, LABELS == 2, parents=LABELS)


def test_name_generator_receives_terms_profile_and_exemplar_texts():
    calls = []

    def generate_name(terms, profile, exemplars):
        calls.append((terms, profile, exemplars))
        return ["Pets\n", "", "Weather"][len(calls) - 1]

    summary = describe_clusters(TEXTS, TOPICS, name_generator=generate_name)
    default = describe_clusters(TEXTS, TOPICS)
    assert summary.names == ["Pets", default.names[1], "Weather"]
    assert "Weather" in repr(summary)
    assert calls[0] == (
        default.features[0],
        default.profile().query("cluster == 0").description.tolist(),
        [TEXTS[row] for row in default.exemplars[0]],
    )


@pytest.mark.parametrize(
    ("convert", "expected"),
    [
        (np.array, {"x0": 9, "x1": 0}),
        (sparse.csr_array, {"x0": 9}),
        (lambda X: pd.DataFrame(X, columns=["a", "b"]), {"a": 9, "b": 0}),
        (lambda X: pl.DataFrame(X, schema=["a", "b"], orient="row"), {"a": 9, "b": 0}),
    ],
)
def test_name_generator_receives_rows_as_dicts(convert, expected):
    received = []
    X = convert([[0, 5], [0, 6], [9, 0]])
    describe_clusters(X, [0, 0, 1], name_generator=lambda *a: received.append(a) or "")
    assert received[1][2] == [expected]


def test_name_generator_also_names_themes():
    summary = describe_clusters(
        TEXTS, TOPICS, parents=TOPICS == 2, name_generator=lambda *arguments: "mine"
    )
    assert set(summary.to_frame()[["name", "parent_name"]].values.flat) == {"mine"}
    assert "whole theme" not in repr(summary)
