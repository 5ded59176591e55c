"""`SortedColumn` against NumPy and SciPy, one cluster at a time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata

from skcq.inspection._describe.sorted_column import SortedColumn


@pytest.mark.parametrize("decimals", [0, 12])
@pytest.mark.parametrize("empty_cluster", [0, 2, 4])
def test_statistics_equal_reference(decimals, empty_cluster):
    rng = np.random.default_rng(empty_cluster)
    labels = rng.integers(-1, 5, 300)
    values = rng.normal(labels, 2).round(decimals)
    values[(labels == empty_cluster) | (rng.random(300) < 0.1)] = np.nan
    column = SortedColumn(values, labels, 5)
    low, high = rng.integers(-2, 6, (2, 5)).astype(float)
    inside, total = column.count_between(low, high)
    mean_ranks, rank_variance = column.compute_mean_ranks()

    is_present = ~np.isnan(values)
    present = values[is_present]
    ranks = (2 * rankdata(present) - 1) / len(present) - 1
    assert_allclose(rank_variance, ranks.var())
    assert column.compute_overall_median() == np.median(present)
    assert np.isnan(column.compute_medians()[empty_cluster])
    for cluster in set(range(5)) - {empty_cluster}:
        mask = labels[is_present] == cluster
        assert column.compute_medians()[cluster] == np.median(present[mask])
        assert_allclose(mean_ranks[cluster], ranks[mask].mean())
        expected = np.quantile(present[mask], 0.9, method="higher")
        assert values[column.get_quantile_rows(0.9)[cluster]] == expected
        combine = np.logical_or if low[cluster] > high[cluster] else np.logical_and
        is_between = combine(present >= low[cluster], present <= high[cluster])
        assert_array_equal(
            [inside[cluster], total[cluster]],
            [is_between[mask].sum(), is_between.sum()],
        )


@pytest.mark.parametrize("offset", [0, 1e15, -1e15])
def test_values_that_differ_in_the_last_bits_are_sorted(offset):
    values = np.random.default_rng(0).integers(-9, 9, 500) / 4 + offset
    values = np.append(values, [0.0, -0.0, 5e-324, -5e-324, 1e308, -1e308])
    column = SortedColumn(values, np.zeros(len(values), int), 1)
    assert_array_equal(column.values, np.sort(values))
    assert values[column.get_quantile_rows(0)] == values.min()
