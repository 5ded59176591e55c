"""Label propagation, compared with a loop over the nodes."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skcq._graph.knn import Neighbors
from skcq._graph.propagation import propagate_labels


def propagate_by_loops(indices, labels):
    for n_neighbors in (3, 8, None):
        previous = None
        while labels != previous:
            previous = labels
            labels = [
                next((previous[j] for j in (i, *row) if j >= 0 <= previous[j]), -1)
                for i, row in enumerate(indices[:, :n_neighbors])
            ]
    return labels


@pytest.mark.parametrize("labeled_fraction", [0, 0.02, 0.5, 1])
def test_propagation_matches_reference(labeled_fraction):
    rng = np.random.default_rng(0)
    indices = (np.arange(300)[:, None] + rng.integers(-4, 5, (300, 12))) % 300
    indices[rng.random(indices.shape) < 0.3] = -1
    indices[:10] = -1
    labels = np.where(rng.random(300) < labeled_fraction, rng.integers(5, size=300), -1)
    neighbors = Neighbors(indices.astype(np.int32), np.ones(indices.shape))
    expected = propagate_by_loops(indices, labels.tolist())
    assert_array_equal(propagate_labels(neighbors, labels), expected)
