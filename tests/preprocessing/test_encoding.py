"""No single column, level or outlier decides the clusters."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import skew
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import adjusted_rand_score

from skcq import ClusterPreprocessor, CommunityClustering
from skcq._text.tfidf import fit_tfidf
from tests.preprocessing.tables import (
    TEXTS,
    compute_kmeans_ari,
    get_decisions,
    make_customers,
    preprocess_table,
)

TABLE, GROUPS = make_customers(600)


def test_unequal_values_are_equally_distant_in_every_column():
    table = TABLE.assign(flag=1 * (GROUPS == 1), visits=np.arange(600) % 7)
    rows = ClusterPreprocessor().set_output(transform="pandas").fit_transform(table)
    for name in table:
        probability_unequal = 1 - (table[name].value_counts(normalize=True) ** 2).sum()
        variance = rows.filter(like=name).var(ddof=0).sum()
        assert variance == pytest.approx(probability_unequal, rel=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_result_is_independent_of_units_offsets_and_column_order(seed):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.lognormal(size=(600, 2)), rng.normal(5 * GROUPS, size=(3, 600)).T]
    X[rng.random(X.shape) < 0.1] = np.nan
    order = rng.permutation(5)
    converted = (X + rng.uniform(0, 100, 5)) * 10.0 ** rng.permutation(5)
    assert_allclose(
        preprocess_table(converted[:, order]),
        preprocess_table(X * [1, 99, 1, 1, 1])[:, order],
        atol=1e-4,
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_skew_is_reduced_monotonically(sign):
    amounts = sign * np.sort(np.random.default_rng(0).lognormal(3, 2, 600))
    rows = preprocess_table(TABLE.assign(spent=amounts))
    assert abs(skew(rows[:, -1])) < 1.5 < 5 < abs(skew(amounts))
    assert np.all(sign * np.diff(rows[:, -1]) > 0)
    assert compute_kmeans_ari(rows, GROUPS) == 1


@pytest.mark.parametrize("fraction", [0.04, 0.15])
def test_a_separate_group_does_not_count_as_skew(fraction):
    amounts = np.random.default_rng(0).normal(30 * (np.arange(600) < 600 * fraction))
    assert "skew" not in get_decisions(TABLE.assign(amount=amounts))["amount"]


def test_a_rating_scale_stays_evenly_spaced():
    ratings = np.repeat([1, 2, 3, 4, 5], [10, 10, 30, 100, 450])
    steps = np.diff(np.unique(preprocess_table(TABLE.assign(rating=ratings))[:, -1]))
    assert_allclose(steps, steps[0], rtol=1e-5)


@pytest.mark.parametrize("outlier", [1e7, -1e9, 1e300])
def test_outliers_stay_distant_and_hardly_move_the_other_rows(outlier):
    rows = preprocess_table(
        TABLE.assign(income=TABLE.income.mask(TABLE.index < 6, outlier))
    )
    assert np.all((np.abs(rows[:6, 1]) > 10) & np.isfinite(rows[:6, 1]))
    assert_allclose(rows[6:], preprocess_table(TABLE)[6:], atol=0.1)


def test_small_distant_groups_stay_distinct():
    groups = np.repeat([0, 1, 2], [576, 12, 12])
    amounts = np.random.default_rng(0).normal(np.array([50, 5000, 90_000])[groups], 3)
    scaled = preprocess_table(TABLE.assign(amount=amounts))[:, -1]
    for group in (0, 1):
        assert scaled[groups == group + 1].min() > scaled[groups == group].max() + 3


def test_a_small_group_in_a_column_of_zeros_is_kept():
    amounts = np.r_[np.linspace(100, 200, 18), np.zeros(582)]
    assert get_decisions(TABLE.assign(refund=amounts))["refund"].startswith("number")


def test_rare_and_unseen_levels_are_imputed():
    table = TABLE.assign(plan=TABLE.plan.mask(TABLE.index < 6, "Staff"))
    assert_array_equal(preprocess_table(table)[:, 2:5], preprocess_table(TABLE)[:, 2:5])
    assert_array_equal(
        ClusterPreprocessor().fit(TABLE).transform(table), preprocess_table(TABLE)
    )


def test_many_rare_levels_are_pooled():
    table = TABLE.assign(
        plan=TABLE.plan.mask(TABLE.index < 120, "p" + TABLE.index.astype(str))
    )
    model = ClusterPreprocessor().fit(table)
    assert model.decisions_["plan"] == "category: 3 levels encoded, 120 rare pooled"
    assert_array_equal(model.transform(table)[:, 2:5].sum(axis=1), TABLE.index >= 120)


def test_rare_flags_are_kept_if_nothing_else_varies():
    table = pd.DataFrame(np.where(np.eye(40)[:, :3], "yes", "no"))
    assert_array_equal(preprocess_table(table) > 0, np.eye(40)[:, :3])


def test_latent_classes_of_a_wide_incomplete_survey_are_kept():
    rng = np.random.default_rng(0)
    answers = rng.integers(3, size=(3, 60))[GROUPS]
    answers = np.where(
        rng.random((600, 60)) < 0.5, answers, rng.integers(3, size=(600, 60))
    )
    table = pd.DataFrame(np.array(list("abc"))[answers]).mask(
        rng.random((600, 60)) < 0.3
    )
    assert compute_kmeans_ari(preprocess_table(table), GROUPS) > 0.9


@pytest.mark.parametrize("levels", [["f", "m"], [0, 1], list("abcdefgh")])
def test_an_unrelated_category_does_not_split_the_groups(levels):
    table = TABLE.assign(other=np.random.default_rng(2).choice(levels, 600))
    model = ClusterPreprocessor(drop_unrelated=True)
    labels = CommunityClustering(0.05).fit_predict(model.fit_transform(table))
    assert adjusted_rand_score(GROUPS, labels) == 1
    assert [name for name in table if "unrelated" in model.decisions_[name]] == [
        "other"
    ]
    assert "left out" not in get_decisions(table)["other"]
    # Without any dependence, the category is the only structure.
    assert "left out" not in model.fit(table[["age", "other"]]).decisions_["other"]
    model.set_params(column_weights={"other": 1})
    assert "left out" not in model.fit(table).decisions_["other"]


@pytest.mark.parametrize(
    "container",
    [
        list,
        iter,
        np.array,
        pd.Series,
        pl.Series,
        pa.array,
        lambda texts: pd.DataFrame({"id": range(600), "text": texts}),
    ],
)
def test_texts_give_tfidf(container):
    expected = fit_tfidf(TEXTS, np.ones(600))[1].toarray()
    model = ClusterPreprocessor()
    assert_allclose(model.fit_transform(container(TEXTS)).toarray(), expected)
    assert_allclose(model.transform(container(TEXTS)).toarray(), expected)
    assert model.metric_ == "cosine"
    assert model.get_feature_names_out()[0] == "text_account"


def test_topics_survive_beside_noise_columns():
    rng = np.random.default_rng(3)
    table = pd.DataFrame(rng.normal(size=(600, 4))).add_prefix("noise")
    table = table.assign(channel=rng.choice(list("abc"), 600), note=[None, *TEXTS[1:]])
    model = ClusterPreprocessor(drop_unrelated=True)
    assert compute_kmeans_ari(model.fit_transform(table), GROUPS) > 0.99
    assert model.column_types_["channel"] == "drop"
    assert (
        model.fit(table.assign(channel=TABLE.plan)).column_types_["channel"] != "drop"
    )


def test_several_texts_give_unit_rows():
    rows = preprocess_table(pd.DataFrame({"title": TEXTS, "body": TEXTS[::-1]}))
    assert_allclose(rows.power(2).sum(axis=1), 1)


@pytest.mark.parametrize("other_columns", [[], ["age"]])
def test_encoder_embeds_each_distinct_text_once(other_columns):
    encoded = []

    def count_letters(texts):
        encoded.extend(texts)
        return [[text.count(letter) for letter in "abcdefiklmnoprsw"] for text in texts]

    table = TABLE[other_columns].assign(note=[None, *TEXTS[1:]])
    model = ClusterPreprocessor(encoder=count_letters)
    rows = model.fit_transform(table)
    assert sorted(encoded) == sorted(set(TEXTS[1:]))
    assert rows.shape == (600, 16 + len(other_columns))
    assert model.metric_ == ("euclidean" if other_columns else "cosine")
    assert model.empty_rows_.tolist() == ([] if other_columns else [0])
    assert_array_equal(model.transform(table[:1]), rows[:1])
    assert_array_equal(model.transform(table), rows)


@pytest.mark.parametrize("other_columns", [[], ["age"]])
def test_encoder_may_return_sparse_rows(other_columns):
    table = TABLE[other_columns].assign(note=TEXTS)
    model = ClusterPreprocessor(encoder=TfidfVectorizer())
    rows = model.fit_transform(table)
    assert sparse.issparse(rows) == (not other_columns)
    assert compute_kmeans_ari(rows, GROUPS) > 0.99
    assert abs(model.transform(table) - rows).max() < 1e-5
    assert np.isfinite(model.transform(table[:1].assign(note="")).sum())


def test_text_is_not_reduced_if_all_other_columns_are_dropped():
    table = pd.DataFrame({"is_staff": np.arange(600) < 9, "note": TEXTS})
    model = ClusterPreprocessor()
    assert_array_equal(
        model.fit_transform(table).toarray(), preprocess_table(TEXTS).toarray()
    )
    assert model.metric_ == "cosine"
