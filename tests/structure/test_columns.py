import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from skcq._structure.columns import compute_column_statistics, group_discrete_columns


def test_only_columns_with_separate_modes_are_multimodal():
    rng = np.random.default_rng(0)
    normal = rng.normal(size=600)
    columns = [
        normal + 8 * (np.arange(600) % 3),
        np.round(2 * normal) + 16 * (np.arange(600) % 2),
        normal,
        np.round(4 * normal),
        rng.random(600),
        rng.lognormal(size=600),
        np.arange(600) % 3,
    ]
    statistics = compute_column_statistics(np.column_stack(columns), np.arange(7))
    assert_array_equal(statistics.is_multimodal, [1, 1, 0, 0, 0, 0, 0])
    assert_array_equal(statistics.is_discrete, [0, 0, 0, 0, 0, 0, 1])
    assert_allclose(statistics.widths[[0, 2]], [3 * 3.15, 3.15], rtol=0.2)


def test_indicators_of_one_category_are_not_dependent():
    rng = np.random.default_rng(0)
    amounts = rng.normal(size=(400, 3))
    amounts[:, 1] += amounts[:, 0]
    X = np.hstack([amounts, np.eye(3)[rng.integers(3, size=400)]])
    variables = np.array([0, 1, 2, 3, 3, 3])
    statistics = compute_column_statistics(X, variables)
    assert_array_equal(statistics.is_dependent, [1, 1, 0, 0, 0, 0])
    assert_array_equal(group_discrete_columns(statistics, variables), [[3, 4, 5]])
