"""Missing values keep rows in their cluster, and create no structure."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.impute import KNNImputer
from sklearn.neighbors import NearestNeighbors

from skcq.preprocessing._imputation import DonorIndex
from tests.preprocessing.tables import (
    compute_kmeans_ari,
    get_decisions,
    make_customers,
    preprocess_table,
)

TABLE, GROUPS = make_customers(600)


def test_nearest_donor_matches_knn_imputer():
    rng = np.random.default_rng(0)
    donors = rng.normal(size=(40, 6))
    rows = donors[rng.integers(40, size=200)] + rng.normal(0, 0.1, (200, 6))
    rows[np.arange(200), rng.integers(6, size=200)] = np.nan
    expected = KNNImputer(n_neighbors=1).fit(donors).transform(rows)
    DonorIndex(donors).impute(rows)
    assert_allclose(rows, expected)


def test_values_are_imputed_from_the_same_group():
    mask = np.random.default_rng(0).random(600) < 0.4
    rows = preprocess_table(
        TABLE.assign(income=TABLE.income.mask(mask), plan=TABLE.plan.mask(mask))
    )
    assert np.abs(rows - preprocess_table(TABLE)).max() < 1
    assert len(np.unique(rows[mask, 1])) > 30


@pytest.mark.parametrize("marker", [np.nan, -999, -99.9, 9999])
def test_a_matrix_with_many_missing_cells_keeps_its_groups(marker):
    rng = np.random.default_rng(0)
    X = rng.normal(12 * GROUPS[:, None], size=(600, 8))
    mask = rng.random(X.shape) < 0.3
    rows = preprocess_table(np.where(mask, marker, X).astype(np.float32))
    assert_array_equal(rows[~mask], X[~mask].astype(np.float32))
    assert compute_kmeans_ari(rows, GROUPS) == 1


@pytest.mark.parametrize(
    ("name", "value", "is_sentinel"),
    [("age", -999, True), ("income", -999, True), ("income", 9999, False)],
)
def test_sentinels_are_outside_the_range_of_their_column(name, value, is_sentinel):
    table = TABLE.assign(**{name: TABLE[name].mask(TABLE.index < 60, value)})
    assert (f"{value} treated as missing" in get_decisions(table)[name]) == is_sentinel


def test_imputation_does_not_concentrate_independent_columns():
    def compute_mean_neighbor_distance(rows):
        return NearestNeighbors(n_neighbors=5).fit(rows).kneighbors()[0].mean()

    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 6))
    rows = preprocess_table(np.where(rng.random(X.shape) < 0.3, np.nan, X))
    expected = compute_mean_neighbor_distance(rng.permuted(rows, axis=0))
    assert compute_mean_neighbor_distance(rows) == pytest.approx(expected, rel=0.03)
