import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from skcq._distances.moments import compute_group_means
from skcq._distances.paired import compute_paired_distances
from skcq._distances.pairwise import PairwiseDistances
from skcq._runtime import tuning
from skcq._validation.arrays import check_rows
from tests.distances.reference import compute_distances
from tests.samples import KINDS, make_rows, to_dense

METRICS = ["euclidean", "cosine", "manhattan", "chebyshev"]


def iterate_containers(X, metric):
    yield X
    if metric != "chebyshev":
        yield check_rows(sparse.csr_array(X))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_features", [1, 5, 40])
@pytest.mark.parametrize("by_differences", [0, 10**6])
def test_blocks_and_pairs_match_reference(
    by_differences, kind, n_features, metric, monkeypatch
):
    monkeypatch.setattr(tuning, "MAX_VALUES_BY_DIFFERENCES", by_differences)
    X = make_rows(kind, 300, n_features)
    expected = compute_distances(X[:40], X, metric)
    labels = np.random.default_rng(0).integers(0, 300, 40)
    tolerances = {"rtol": 1e-12, "atol": 2e-12 * (metric == "cosine")}
    for rows in iterate_containers(X, metric):
        assert_allclose(
            PairwiseDistances(rows, metric)(rows[:40]), expected, **tolerances
        )
        subset = rows[:40]
        assert_allclose(
            PairwiseDistances(subset, metric)(subset), expected[:, :40], **tolerances
        )
        pairs = compute_paired_distances(rows[:40], rows, labels, metric)
        assert_allclose(pairs, expected[np.arange(40), labels], **tolerances)


@pytest.mark.usefixtures("_threads")
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan", "jaccard"])
@pytest.mark.parametrize("spacing", [1, 2**20], ids=["offset table", "binary search"])
def test_sparse_pairs_with_repeated_targets(spacing, metric):
    X = make_rows("sparse", 300, 40)
    X[2] = 0
    compact = check_rows(sparse.csr_array(X), metric)
    arrays = compact.data, compact.indices * spacing, compact.indptr
    rows = sparse.csr_array(arrays, (300, 40 * spacing))
    labels = np.random.default_rng(0).integers(-1, 9, 300)
    expected = compute_distances(X, X, metric)[np.arange(300), labels] * (labels >= 0)
    assert_allclose(
        compute_paired_distances(rows, rows, labels, metric), expected, atol=1e-11
    )


@pytest.mark.parametrize("kind", KINDS)
def test_group_means_are_weighted_and_skip_noise(kind):
    X = make_rows(kind, 200, 6)
    rng = np.random.default_rng(0)
    labels = rng.integers(-1, 5, 200)
    weights = rng.random(200)
    expected = [np.average(X[labels == k], 0, weights[labels == k]) for k in range(5)]
    for rows in iterate_containers(X, "euclidean"):
        assert_allclose(
            to_dense(compute_group_means(rows, labels, 5, weights)), expected
        )
