"""The nearest point in another component, against all pairwise distances."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from skcq._neighbors.other_components import OtherComponentIndex
from tests.samples import KINDS, make_rows


@pytest.mark.usefixtures("_threads")
@pytest.mark.parametrize("kind", KINDS)
def test_component_minima_match_reference_while_components_merge(kind):
    X = make_rows(kind, 400, 3)
    index = OtherComponentIndex(X)
    all_distances = cdist(X[index.order], X[index.order], "sqeuclidean")
    for size in (1, 4, 40, 200):
        components = np.arange(400) // size
        nearest, distances = index.find_nearest(components, components)
        expected = np.where(components[:, None] == components, np.inf, all_distances)
        (rows,) = np.nonzero(nearest >= 0)
        assert_allclose(distances[rows], expected[rows, nearest[rows]])
        minima = np.where(nearest >= 0, distances, np.inf).reshape(-1, size).min(axis=1)
        assert_allclose(minima, expected.min(axis=1).reshape(-1, size).min(axis=1))
