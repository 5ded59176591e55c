"""The default search on extreme values, isolated rows, small groups and heavy tails."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.cluster import AgglomerativeClustering
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.metrics import adjusted_rand_score

from skcq import LeaderClustering, SeededAgglomerative, ThresholdSearchCV
from tests.samples import (
    TEXTS,
    make_rows,
    make_separated_blobs,
    make_spaced_blobs,
    make_unit_groups,
    measure_peak_megabytes,
)

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("n_rows", "n_blobs", "n_features"), [(300, 3, 2), (1500, 8, 4)]
)
@pytest.mark.parametrize(
    "outliers",
    [[999], [99999], [1e20], [-9999] * 4, [1e3, -1e4, 1e6, 1e9, -1e12]],
    ids=str,
)
@pytest.mark.parametrize(
    "estimator",
    [None, SeededAgglomerative(), AgglomerativeClustering(linkage="average")],
)
def test_extreme_values_do_not_hide_blobs(
    n_rows, n_blobs, n_features, outliers, estimator
):
    X, y = make_spaced_blobs(n_rows, n_blobs, n_features, 0)
    X[: len(outliers), 0] = outliers
    labels = ThresholdSearchCV(estimator).fit_predict(X)
    assert adjusted_rand_score(y[len(outliers) :], labels[len(outliers) :]) == 1


def test_outlier_clusters_do_not_count_towards_min_clusters():
    X = make_rows("random", 600, 6)
    X[:9] = 30 * X[:3].repeat(3, axis=0) + X[9:18]
    for low in (2, 4):
        labels = ThresholdSearchCV(min_clusters=low).fit_predict(X)
        assert np.count_nonzero(np.bincount(labels) > 9) >= low


def test_outlier_cluster_does_not_count_towards_max_clusters():
    X, y = make_spaced_blobs(300, 3, 2, 0)
    X[7, 0] = 9999
    search = ThresholdSearchCV(min_clusters=3, max_clusters=3).fit(X)
    assert search.n_clusters_ == 3
    assert adjusted_rand_score(y[8:], search.labels_[8:]) == 1


@pytest.mark.parametrize("max_samples", [None, 600])
def test_many_small_groups_are_found(max_samples):
    X, y = make_unit_groups([5] * 800, 32, 0.05)
    labels = ThresholdSearchCV(max_samples=max_samples).fit_predict(X)
    assert adjusted_rand_score(y, labels) > 0.99


@pytest.mark.parametrize("sizes", [[12] * 8 + [1] * 100, [20] * 5 + [1] * 400])
@pytest.mark.parametrize("seed", range(8))
def test_groups_among_isolated_rows_are_found(sizes, seed):
    X, y = make_unit_groups(sizes, 128, 0.04, seed)
    assert adjusted_rand_score(y, ThresholdSearchCV().fit_predict(X)) == 1


def test_refit_keeps_heavy_tailed_blobs_and_finds_rare_groups():
    rng = np.random.default_rng(0)
    y = rng.integers(10, size=100_000)
    X = rng.uniform(-15, 15, (10, 5))[y] + rng.standard_t(3, (len(y), 5))
    X[:5] = 500 + rng.normal(size=(5, 5))
    search = ThresholdSearchCV(max_samples=1000).fit(X)
    assert adjusted_rand_score(y, search.labels_) > 0.9
    assert_array_equal(np.flatnonzero(search.labels_ == 0), range(5))
    assert_array_equal(search.predict(X), search.labels_)


def test_default_fits_are_deterministic():
    X = make_rows("random", 11_000, 3)
    for model in (ThresholdSearchCV(max_samples=300), SeededAgglomerative(9)):
        assert_array_equal(model.fit_predict(X), model.fit_predict(X))


@pytest.mark.parametrize(("low", "high"), [(10, 20), (7, 7)])
def test_max_clusters_holds_if_no_threshold_satisfies_it(low, high):
    rng = np.random.default_rng(0)
    terms = rng.integers(600, size=(1500, 3))
    X = sparse.csr_array((np.ones(terms.size), terms.ravel(), np.arange(1501) * 3))
    assert LeaderClustering(1).fit(X).n_clusters_ > high
    search = ThresholdSearchCV(min_clusters=low, max_clusters=high).fit(X)
    assert low <= search.n_clusters_ <= high
    assert_array_equal(search.predict(X), search.labels_)


@pytest.mark.parametrize("n_columns", [2**20, 2**30])
def test_memory_is_independent_of_unused_columns(n_columns):
    X = HashingVectorizer(n_features=n_columns).transform(TEXTS)
    search = ThresholdSearchCV()
    assert search.fit(X).n_clusters_ == 3
    assert measure_peak_megabytes(lambda: search.fit(X).predict(X)) < 2


def test_memory_is_bounded_on_wide_rows():
    X = make_separated_blobs(300, 9, 12_000)[0].astype(np.float32)
    ThresholdSearchCV().fit(X[:100])
    assert (
        measure_peak_megabytes(lambda: ThresholdSearchCV().fit(X)) < 8 * X.nbytes / 1e6
    )
