import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from skcq._distances.duplicates import find_distinct_rows
from tests.samples import make_rows


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_order_of_distinct_rows_is_independent_of_row_order(container):
    X = make_rows("tied", 200, 4)
    distinct, inverse = find_distinct_rows(container(X), "euclidean")
    assert_array_equal(X[distinct][inverse], X)
    assert len(distinct) == len(np.unique(X, axis=0))
    reversed_distinct, _ = find_distinct_rows(container(X[::-1]), "euclidean")
    assert_array_equal(X[::-1][reversed_distinct], X[distinct])
