import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans

from skcq._kmeans import lloyd
from skcq._neighbors.centers import Centers
from skcq._runtime import tuning
from tests.samples import count_calls, make_rows


@pytest.mark.parametrize("is_incremental", [False, True])
def test_iterations_match_sklearn(is_incremental, monkeypatch):
    if is_incremental:
        monkeypatch.setattr(tuning, "MIN_CENTERS_FOR_INCREMENTAL_LLOYD", 0)
        monkeypatch.setattr(tuning, "MAX_MOVED_FRACTION", 2)
    calls = count_calls(monkeypatch, lloyd, "_update_assignment")
    X = make_rows("random", 400, 3)
    weights = np.random.default_rng(0).uniform(1, 3, 400)
    initial = Centers(X[:12].copy(), np.ones(12), "euclidean")
    centers, assignment = lloyd.run_lloyd(X, weights, initial, 6)
    expected = KMeans(12, init=X[:12], max_iter=6, tol=0).fit(X, sample_weight=weights)
    assert bool(calls) == is_incremental
    assert_allclose(
        centers.means[assignment.labels], expected.cluster_centers_[expected.labels_]
    )
    assert_array_equal(np.unique(assignment.labels), np.arange(12))
