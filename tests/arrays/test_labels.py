import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from skcq._arrays.labels import compute_weighted_ari


@pytest.mark.parametrize("n_clusters", [1, 3, 40])
def test_weighted_ari_equals_ari_of_repeated_rows(n_clusters):
    rng = np.random.default_rng(0)
    a = rng.integers(n_clusters, size=80)
    b = np.where(rng.random(80) < 0.7, a, rng.integers(n_clusters, size=80))
    counts = rng.integers(0, 4, 80)
    expected = adjusted_rand_score(a.repeat(counts), b.repeat(counts))
    assert compute_weighted_ari(a, b, counts.astype(float)) == pytest.approx(expected)
