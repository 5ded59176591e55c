"""Low-precision distance blocks and top-k selection, compared with exact ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skcq._graph.knn.screening import (
    PANEL_SIZE,
    BitsetTargets,
    FloatTargets,
    Points,
    QuantizedTargets,
)
from skcq._graph.knn.selection import TopKSelector
from tests.distances.reference import compute_distances
from tests.samples import KINDS, make_rows


@pytest.mark.parametrize(
    ("precision", "tolerance"), [(FloatTargets, 1e-5), (QuantizedTargets, 0.02)]
)
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("kind", ["random", "tied", "far"])
@pytest.mark.parametrize(("n_targets", "n_features"), [(1, 49), (32, 64), (45, 131)])
def test_squared_distances(precision, tolerance, metric, kind, n_targets, n_features):
    X = make_rows(kind, 60, n_features, distance=1e-3)
    rows = X / np.linalg.norm(X, axis=1, keepdims=True) if metric == "cosine" else X
    expected = compute_distances(rows[:7], rows[:n_targets], "sqeuclidean") / 9
    points = Points(X, metric, 3.0)
    targets = precision(points, np.arange(n_targets), rows.mean(axis=0))
    matrix = targets.compute_distances(points, np.arange(7))
    assert_allclose(matrix[:, :n_targets], expected, atol=tolerance * expected.max())
    assert matrix.shape[1] % PANEL_SIZE == 0
    assert (matrix[:, n_targets:] > 1e38).all()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_features", [48, 3000])
def test_float32_error_is_bounded(kind, n_features):
    X = make_rows(kind, 64, n_features)
    indices = np.arange(64)
    points = Points(X, "euclidean", 1.0)
    targets = FloatTargets(points, indices, np.median(X, axis=0))
    matrix = targets.compute_distances(points, indices)
    errors = np.abs(matrix - compute_distances(X, X, "sqeuclidean"))
    assert (errors.max(axis=1) <= targets.compute_error_bounds(points, indices)).all()


@pytest.mark.parametrize(("offset", "is_shared"), [(0.5, True), (100, False)])
def test_only_lists_near_origin_use_shared_codes(offset, is_shared):
    X = make_rows("random", 64, 50)
    center = X.mean(axis=0)
    points = Points(X, "euclidean", 1.0, origin=center + offset * X.std())
    targets = QuantizedTargets(points, np.arange(64), center)
    queries = points.select_points(slice(10, 30))
    indices = np.array([19, 3, 7])
    matrix = targets.compute_distances(queries, indices)
    expected = compute_distances(X[10 + indices], X, "sqeuclidean")
    assert_allclose(matrix, expected, atol=0.02 * expected.max())
    assert ("shared_codes" in vars(queries)) == is_shared


@pytest.mark.parametrize("n_features", [32, 383, 774, 2**13])
def test_quantized_products_do_not_overflow(n_features):
    # In rows of equal magnitudes, all codes are rounded in the same direction.
    rows = np.tri(n_features)[np.linspace(0, n_features - 1, 32).astype(int)]
    X = np.vstack([rows, -rows])
    indices = np.arange(64)
    points = Points(X, "cosine", 1.0)
    targets = QuantizedTargets(points, indices, np.zeros(n_features))
    matrix = targets.compute_distances(points, indices)
    assert_allclose(matrix, 2 * compute_distances(X, X, "cosine"), atol=1e-4)


@pytest.mark.parametrize("n_features", [5, 32, 77])
def test_jaccard_distances(n_features):
    X = make_rows("sparse", 45, n_features) > 0
    X[3] = False
    points = Points(sparse.csr_array(X, dtype=float), "cosine", 1.0)
    targets = BitsetTargets(points, np.arange(45), np.zeros(n_features))
    matrix = targets.compute_distances(points, np.arange(7))
    assert_allclose(matrix[:, :45], compute_distances(X[:7], X, "jaccard"), rtol=1e-6)
    assert (matrix[:, 45:] > 1e38).all()


@pytest.mark.parametrize("k", [1, 16, 23, 100])
def test_selector_matches_stable_sort(k):
    rng = np.random.default_rng(0)
    matrix = rng.integers(50, size=(20, 96)).astype(np.float32)
    selector = TopKSelector(20, k)
    for targets in rng.permutation(96).reshape(3, 32):
        queries = rng.permutation(20)
        selector.update(matrix[np.ix_(queries, targets)], queries, targets)
    indices = selector.get_indices()
    assert_array_equal(indices[:, :96], matrix.argsort(kind="stable")[:, :k])
    assert_array_equal(indices[:, 96:], -1)
