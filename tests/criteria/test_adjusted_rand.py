import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score

from skcq._criteria.adjusted_rand import compute_ari, compute_ari_matrix


def test_ari_matrix_matches_scikit_learn():
    rng = np.random.default_rng(0)
    A = np.array([rng.integers(count, size=60) for count in (1, 2, 5, 40, 900)])
    expected = [[adjusted_rand_score(a, b) for b in A[:4]] for a in A]
    assert_allclose(compute_ari_matrix(A, A[:4]), expected, atol=1e-12)


def test_ari_treats_noise_as_singletons():
    a = np.array([0, 0, 1, 1, -1, -1])
    b = np.array([0, 0, 0, 1, 1, 1])
    expected = adjusted_rand_score([0, 0, 1, 1, 2, 3], b)
    assert compute_ari(a, b) == pytest.approx(expected)
