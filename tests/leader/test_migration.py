"""Pickled `LeaderClustering` models of earlier releases."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from tests.samples import to_dense

PICKLE_DIRECTORY = Path(__file__).parents[1] / "pickles"


@pytest.mark.parametrize(
    "name", ["leader-0.1.0", "sparse-leader-0.1.0", "forgetful-leader-0.2.0"]
)
def test_stored_model_continues_like_new_model(name):
    stored, X = pickle.loads((PICKLE_DIRECTORY / f"{name}.pickle").read_bytes())
    expected = clone(stored).fit(sparse.csr_array(X) if "sparse" in name else X)
    assert vars(stored).keys() == vars(expected).keys()
    # The second batch is long enough for max_idle=100 to evict the stored clusters.
    for batch in (X[:5], np.tile(-X[:1], (120, 1)), X):
        assert_array_equal(stored.new_clusters_, expected.new_clusters_)
        assert_array_equal(stored.cluster_ids_, expected.cluster_ids_)
        assert_array_equal(stored.cluster_sizes_, expected.cluster_sizes_)
        assert_allclose(
            to_dense(stored.cluster_centers_), to_dense(expected.cluster_centers_)
        )
        assert_array_equal(
            stored.partial_fit(batch).labels_, expected.partial_fit(batch).labels_
        )
