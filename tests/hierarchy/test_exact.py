import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from skcq import SeededAgglomerative
from skcq._hierarchy.exact import build_exact_tree
from skcq._hierarchy.tree import cut_tree
from skcq._validation.arrays import check_rows
from tests.samples import make_rows


@pytest.mark.filterwarnings("ignore:No cut has")
@pytest.mark.parametrize("linkage", ["average", "single", "ward"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_drivers_match_estimator(linkage, metric, container):
    X = check_rows(container(make_rows("random", 60, 4)))
    weights = 1.0 + np.arange(60) % 3
    model = SeededAgglomerative(3, linkage=linkage, metric=metric, min_cluster_size=8)
    model.fit(X, sample_weight=weights)
    matrix = build_exact_tree(X, weights, linkage, metric)
    assert_array_equal(matrix, model.linkage_matrix_)
    assert_array_equal(cut_tree(matrix, weights, 3, min_size=8), model.labels_)
