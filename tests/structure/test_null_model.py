import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import pairwise_distances

from skcq._structure.null_model import NullModel
from skcq._structure.significance import has_related_terms, has_structure


@pytest.mark.parametrize("n_features", [3, 150])
def test_null_rows_keep_the_covariance_and_lose_the_gap(n_features):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, n_features)) + 5 * (np.arange(600) % 2 - 0.5)[:, None]
    rows = NullModel(X, "euclidean").draw_rows(rng)
    assert np.corrcoef(rows[:, :2].T)[0, 1] > 0.5
    assert np.mean(np.abs(rows[:, 0]) < 0.7) > 2 * np.mean(np.abs(X[:, 0]) < 0.7)


def test_discrete_variables_keep_their_rows_of_indicators():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=90), np.eye(3)[np.arange(90) % 3]])
    rows = NullModel(X, "euclidean", [np.arange(1, 4)]).draw_rows(rng)
    assert_array_equal(rows[:, 1:].sum(axis=1), 1)
    assert_array_equal(rows[:, 1:].sum(axis=0), 30)


@pytest.mark.parametrize("n_topics", [1, 10])
def test_terms_are_related_only_if_texts_have_topics(n_topics):
    rng = np.random.default_rng(0)
    is_topical = np.arange(1000) % n_topics == rng.integers(n_topics, size=(800, 1))
    X = sparse.csr_array(
        rng.random((800, 1000))
        < np.where(is_topical, 0.1 / 10 ** (n_topics == 1), 0.001),
        dtype=float,
    )
    assert has_related_terms(X, "cosine", 0) == (n_topics > 1)


def test_null_texts_keep_the_term_totals():
    rng = np.random.default_rng(0)
    X = sparse.random_array((80, 200), density=0.03, format="csr", rng=rng)
    assert_allclose(NullModel(X, "cosine").draw_rows(rng).sum(axis=0), X.sum(axis=0))


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
@pytest.mark.parametrize("distance", [0, 8])
def test_only_separated_groups_have_structure(metric, distance):
    X = np.random.default_rng(0).normal(size=(300, 3)) + distance * np.eye(3).repeat(
        100, axis=0
    )
    X = pairwise_distances(X) if metric == "precomputed" else X
    assert has_structure(X, np.ones(300), metric, 0) == (distance > 0)
