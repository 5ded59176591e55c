import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from threadpoolctl import threadpool_limits

from skcq import SeededAgglomerative
from skcq._hierarchy import linkage as linkage_module
from skcq._hierarchy.linkage import agglomeration, means, pruning
from skcq._runtime import tuning
from tests.hierarchy.reference import (
    compute_distance_matrix,
    compute_merge_heights,
)
from tests.samples import count_calls, make_rows, measure_peak_megabytes

METHODS = [
    (linkage, metric)
    for linkage in ("average", "complete", "single")
    for metric in ("euclidean", "cosine", "manhattan", "chebyshev")
] + [("ward", "euclidean")]


def build_tree(X, linkage, metric, **fit_options):
    model = SeededAgglomerative(linkage=linkage, metric=metric)
    return model.fit(X, **fit_options).linkage_matrix_


def build_scipy_tree(X, linkage, metric):
    return hierarchy.linkage(X, linkage, {"manhattan": "cityblock"}.get(metric, metric))


@pytest.fixture
def _small_matrix_limit(monkeypatch):
    """Use the algorithms for many seeds on small input."""
    monkeypatch.setattr(linkage_module, "MAX_SEEDS_FOR_MATRIX", 5)
    monkeypatch.setattr(pruning, "BLOCK_SIZE", 48)


@pytest.fixture
def _small_row_cache(monkeypatch, _small_matrix_limit):
    """Shrink the cache, so that rows are evicted and recomputed often."""
    monkeypatch.setattr(linkage_module, "can_link_by_means", lambda *_: False)
    monkeypatch.setattr(tuning, "LINKAGE_BATCH", 8)
    monkeypatch.setattr(
        agglomeration, "get_cache_capacity", lambda n, linkage: min(n, 24)
    )


@pytest.mark.parametrize(("linkage", "metric"), METHODS)
@pytest.mark.parametrize(
    ("n_rows", "n_features"), [(2, 3), (60, 3), (2100, 3), (700, 70)]
)
def test_exact_tree_matches_scipy(linkage, metric, n_rows, n_features):
    X = make_rows("random", n_rows, n_features)
    expected = build_scipy_tree(X, linkage, metric)
    assert_allclose(build_tree(X, linkage, metric), expected, atol=1e-12)
    if metric != "chebyshev" and n_rows < 1500:
        assert_allclose(
            build_tree(sparse.csr_array(X), linkage, metric), expected, atol=1e-12
        )


@pytest.mark.usefixtures("_small_row_cache", "_threads")
@pytest.mark.parametrize("linkage", ["average", "complete", "single", "ward"])
@pytest.mark.parametrize("kind", ["random", "far", "scattered"])
@pytest.mark.parametrize("n_features", [14, 70])
def test_small_row_cache_matches_scipy(linkage, kind, n_features):
    X = make_rows(kind, 250, n_features)
    assert_allclose(
        build_tree(X, linkage, "euclidean"), build_scipy_tree(X, linkage, "euclidean")
    )


@pytest.mark.usefixtures("_small_row_cache")
@pytest.mark.parametrize("direction", [1, -1])
def test_chain_longer_than_row_cache(direction):
    X = (np.arange(300.0) ** 1.5)[::direction, None]
    assert_allclose(
        build_tree(X, "average", "euclidean"),
        build_scipy_tree(X, "average", "euclidean"),
    )


@pytest.mark.usefixtures("_small_row_cache")
@pytest.mark.parametrize("linkage", ["average", "complete", "single"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("kind", ["tied", "duplicated", "sparse"])
def test_ties_go_to_lowest_indices_for_dense_and_sparse(linkage, metric, kind):
    X = make_rows(kind, 40, 14)
    X[:, 0] += ~X.any(axis=1)
    D = compute_distance_matrix(X, metric)
    matrix = build_tree(X, linkage, metric)
    expected = compute_merge_heights(D, np.ones(40), linkage)
    assert_allclose(matrix[:, 2], expected, atol=1e-12)
    assert hierarchy.is_valid_linkage(matrix)
    assert_array_equal(
        build_tree(sparse.csr_array(X), linkage, metric)[:, :2], matrix[:, :2]
    )


@pytest.mark.parametrize(("linkage", "metric"), METHODS)
def test_weights_equal_repeated_rows(linkage, metric):
    X = make_rows("random", 50, 3)
    weights = 1 + np.arange(50) % 3
    heights = build_tree(X, linkage, metric, sample_weight=weights)[:, 2]
    copies = build_scipy_tree(X.repeat(weights, axis=0), linkage, metric)[:, 2]
    assert_allclose(heights, copies[-49:], atol=1e-12)


@pytest.mark.parametrize("linkage", ["average", "single"])
def test_peak_memory_is_below_full_matrix(linkage):
    X = make_rows("random", 6000, 14)
    build_tree(X[:3000], linkage, "euclidean")
    assert (
        measure_peak_megabytes(lambda: build_tree(X, linkage, "euclidean"))
        < 6000**2 * 8 / 1e6 / 2.5
    )


@pytest.mark.usefixtures("_threads", "_small_matrix_limit")
@pytest.mark.parametrize("linkage", ["average", "complete", "single", "ward"])
@pytest.mark.parametrize("kind", ["random", "far", "scattered"])
@pytest.mark.parametrize("n_features", [1, 2, 12])
def test_low_dimensional_tree_matches_scipy(linkage, kind, n_features, monkeypatch):
    monkeypatch.setattr(tuning, "MIN_POINTS_FOR_BOXES", 0)
    X = make_rows(kind, 600, n_features)
    matrix = build_tree(X, linkage, "euclidean")
    expected = build_scipy_tree(X, linkage, "euclidean")
    assert_allclose(matrix[:, 2], expected[:, 2], atol=1e-9)
    assert_allclose(hierarchy.cophenet(matrix), hierarchy.cophenet(expected), atol=1e-9)


@pytest.mark.usefixtures("_small_matrix_limit")
@pytest.mark.parametrize("linkage", ["average", "complete", "single", "ward"])
@pytest.mark.parametrize("kind", ["random", "tied", "duplicated", "sparse"])
@pytest.mark.parametrize("n_seeds", [1.0, 0.5])
def test_box_search_matches_search_without_boxes(linkage, kind, n_seeds, monkeypatch):
    X = make_rows(kind, 2500, 7)
    weights = 1 + np.arange(2500) % 3
    model = SeededAgglomerative(linkage=linkage, n_seeds=n_seeds, random_state=0)
    matrix = model.fit(X, sample_weight=weights).linkage_matrix_
    monkeypatch.setattr(tuning, "MIN_POINTS_FOR_BOXES", len(X))
    expected = model.fit(X, sample_weight=weights).linkage_matrix_
    assert_allclose(matrix[:, 2], expected[:, 2], atol=1e-9)
    assert_allclose(hierarchy.cophenet(matrix), hierarchy.cophenet(expected), atol=1e-9)


@pytest.mark.parametrize("kind", ["tied", "duplicated"])
def test_tied_spanning_tree_is_independent_of_thread_count(kind):
    X = make_rows(kind, 5000, 8)
    with threadpool_limits(1):
        expected = build_tree(X, "single", "euclidean")
    assert_array_equal(build_tree(X, "single", "euclidean"), expected)


@pytest.mark.parametrize("linkage", ["average", "complete", "single", "ward"])
@pytest.mark.parametrize("n_features", [4, 20])
@pytest.mark.parametrize("n_extreme", [1, 40])
@pytest.mark.parametrize("n_rows", [300, 2200])
def test_extreme_value_preserves_precision_of_other_heights(
    linkage, n_features, n_extreme, n_rows
):
    X = make_rows("random", n_rows, n_features)
    X[:n_extreme, 0] = 1e20
    expected = build_scipy_tree(X, linkage, "euclidean")
    assert_allclose(
        build_tree(X, linkage, "euclidean")[:, 2], expected[:, 2], rtol=1e-9
    )


def test_extreme_value_keeps_seeds_balanced():
    X = make_rows("random", 500, 3)
    X[0, 0] = 1e20
    assert SeededAgglomerative(n_seeds=50).fit(X).seed_sizes_.max() < 30


BY_MEANS = pytest.mark.parametrize(
    ("linkage", "metric"), [("average", "cosine"), ("ward", "euclidean")]
)


@BY_MEANS
@pytest.mark.usefixtures("_small_matrix_limit", "_threads")
@pytest.mark.parametrize("kind", ["random", "far", "scattered"])
@pytest.mark.parametrize("list_length", [2, 24])
def test_linkage_by_means_matches_scipy(
    linkage, metric, kind, list_length, monkeypatch
):
    monkeypatch.setattr(means, "LIST_LENGTH", list_length)
    monkeypatch.setattr(means, "_CACHE_SETUP_COST", np.inf)
    searches = count_calls(monkeypatch, pruning.CandidateSearch, "fill_lists")
    X = make_rows(kind, 400, 20, distance=1e-4 if metric == "cosine" else 1)
    expected = build_scipy_tree(X, linkage, metric)
    assert_allclose(build_tree(X, linkage, metric), expected, rtol=1e-9, atol=1e-14)
    assert len(searches) > 1


@BY_MEANS
@pytest.mark.parametrize("kind", ["random", "tied", "duplicated", "sparse"])
@pytest.mark.parametrize("n_seeds", [1.0, 0.4])
@pytest.mark.parametrize("setup_cost", [0, np.inf], ids=["fallback", "no-fallback"])
def test_linkage_by_means_matches_full_matrix(
    linkage, metric, kind, n_seeds, setup_cost, monkeypatch
):
    X = make_rows(kind, 500, 14)
    weights = 10.0 ** (np.arange(500) % 4 - 1)
    model = SeededAgglomerative(linkage=linkage, metric=metric, n_seeds=n_seeds)
    expected = model.fit(X, sample_weight=weights).linkage_matrix_
    monkeypatch.setattr(linkage_module, "MAX_SEEDS_FOR_MATRIX", 5)
    monkeypatch.setattr(means, "LIST_LENGTH", 4)
    monkeypatch.setattr(means, "_CACHE_SETUP_COST", setup_cost)
    for rows in (X, sparse.csr_array(X)):
        matrix = model.fit(rows, sample_weight=weights).linkage_matrix_
        assert_allclose(matrix, expected, atol=1e-11)


@pytest.mark.usefixtures("_small_matrix_limit")
@pytest.mark.parametrize("scale", [1e-90, 1, 1e60])
def test_linkage_by_means_at_extreme_scales(scale):
    X = scale * make_rows("random", 200, 14)
    X[:3, 0] = 1e30 * scale
    X[3:6] = X[3:6] / 1e30
    expected = build_scipy_tree(X, "ward", "euclidean")[:, 2]
    assert_allclose(
        build_tree(X, "ward", "euclidean")[:, 2], expected, atol=1e-14 * scale
    )


@BY_MEANS
@pytest.mark.usefixtures("_small_matrix_limit")
def test_candidate_lists_fall_back_when_all_distances_tie(linkage, metric, monkeypatch):
    searches = count_calls(monkeypatch, pruning.CandidateSearch, "fill_lists")
    heights = build_tree(np.eye(300), linkage, metric)[:, 2]
    assert_allclose(heights, 1 if metric == "cosine" else np.sqrt(2))
    assert 0 < len(searches) < 60


@BY_MEANS
@pytest.mark.usefixtures("_small_matrix_limit")
def test_duplicates_need_one_candidate_search(linkage, metric, monkeypatch):
    searches = count_calls(monkeypatch, pruning.CandidateSearch, "fill_lists")
    X = np.tile(make_rows("random", 20, 14), (50, 1))
    expected = build_scipy_tree(X, linkage, metric)[:, 2]
    assert_allclose(build_tree(X, linkage, metric)[:, 2], expected, atol=1e-12)
    assert len(searches) == 1


@BY_MEANS
def test_linkage_by_means_uses_linear_memory_and_preserves_input(linkage, metric):
    X = make_rows("random", 6000, 14)
    with threadpool_limits(1):
        expected = build_tree(X, linkage, metric)
        assert measure_peak_megabytes(lambda: build_tree(X, linkage, metric)) < 15
    assert_array_equal(build_tree(X, linkage, metric), expected)
    assert_array_equal(X, make_rows("random", 6000, 14))


@pytest.mark.parametrize("shape", [(1500,), (40, 40), (12, 11, 10)])
@pytest.mark.parametrize("power", [1, 1.5])
def test_ward_on_sorted_grids_needs_few_products(shape, power, monkeypatch):
    X = np.indices(shape).reshape(len(shape), -1).T ** float(power)
    expected = build_tree(X, "ward", "euclidean")
    monkeypatch.setattr(linkage_module, "MAX_SEEDS_FOR_MATRIX", 5)
    monkeypatch.setattr(tuning, "MIN_POINTS_FOR_BOXES", len(X))
    blocks = count_calls(monkeypatch, pruning.CandidateSearch, "_scan_block")
    assert_allclose(build_tree(X, "ward", "euclidean"), expected)
    assert len(blocks) < 30


@pytest.mark.parametrize(
    ("n_seeds", "linkage", "n_rows"),
    [(20_000, "average", 2800), (50_000, "average", 6250), (200_000, "single", 2800)],
)
def test_documented_cache_capacity(n_seeds, linkage, n_rows):
    assert agglomeration.get_cache_capacity(n_seeds, linkage) == n_rows
