"""`deduplicate`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from skcq import deduplicate
from tests.neighbors.reference import (
    compute_pairwise_distances,
    has_defined_distances,
)
from tests.samples import make_column, make_rows, make_rows_for_metric


def test_haversine_resolves_one_meter():
    meter = 1 / 6_371_000
    X = np.radians([48.86, 2.35]) + make_column(0, 0.99, 1.01, 1.5) * [meter, 0]
    assert_array_equal(deduplicate(X, meter, metric="haversine"), [0, 0, 2, 2])
    with pytest.raises(ValueError, match=r"np\.radians"):
        deduplicate(np.degrees(X), meter, metric="haversine")


@pytest.mark.parametrize(
    "metric", ["cosine", "euclidean", "correlation", "haversine", "jaccard"]
)
@pytest.mark.parametrize("kind", ["random", "tied", "duplicated"])
@pytest.mark.parametrize("quantile", [0.002, 0.05])
def test_guarantees(metric, kind, quantile):
    X = make_rows_for_metric(metric, kind, 500)
    X[::50] = 0
    distances = compute_pairwise_distances(X, metric)
    indices = np.arange(len(X))
    threshold = np.quantile(distances[distances > 1e-9], quantile, method="lower")
    is_defined = np.array([has_defined_distances(x, metric) for x in X * 1.0])
    representatives = deduplicate(X, threshold, metric=metric)
    retained = np.flatnonzero((representatives == indices) & is_defined)

    assert_array_equal(representatives[~is_defined], indices[~is_defined])
    assert np.isin(representatives[is_defined], retained).all()
    assert (representatives <= indices).all()
    assert (distances[indices, representatives] < threshold).all()
    assert (
        distances[np.ix_(retained, retained)][np.triu_indices(len(retained), 1)].min()
        > threshold - 1e-9
    )
    is_equal = (X[:, None] == X).all(axis=2) & is_defined
    assert (representatives[:, None] == representatives)[is_equal].all()
    dense_only = metric in ("correlation", "haversine")
    for container in [pd.DataFrame, *[sparse.coo_matrix] * (not dense_only)]:
        assert_array_equal(
            deduplicate(container(X), threshold, metric=metric), representatives
        )


def test_equal_rows_share_representative_when_nearer_one_appears():
    X = make_column(0, 0.9, 1.1, 0.9)
    assert_array_equal(deduplicate(X, 1, metric="euclidean"), [0, 0, 2, 0])
    X = make_rows("duplicated", 60, 30)
    assert len(set(deduplicate(X, 1e-15))) == len(np.unique(X, axis=0))
