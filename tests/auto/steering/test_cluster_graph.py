import numpy as np
from numpy.testing import assert_array_equal
from scipy import sparse

from skcq._auto.steering.cluster_graph import find_heaviest_columns


def test_heaviest_columns_match_argmax_with_ties_and_unsorted_indices():
    weights = np.random.default_rng(0).integers(3, size=(50, 6)) + np.eye(6)[2]
    reversed_columns = sparse.csr_array(weights)[:, np.arange(6)[::-1]]
    expected = weights[:, ::-1].argmax(axis=1)
    assert_array_equal(find_heaviest_columns(reversed_columns), expected)
