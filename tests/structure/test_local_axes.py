import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from skcq._structure.local_axes import compute_local_axes


def test_long_clusters_become_separable_by_kmeans():
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    X = rng.normal(size=(400, 3)) * [6, 6, 0.3] + np.outer(y, [0, 0, 4])
    X = X @ np.linalg.qr(rng.normal(size=(3, 3)))[0]
    kmeans = KMeans(2, n_init=10, random_state=0)
    assert adjusted_rand_score(y, kmeans.fit_predict(X)) < 0.1
    assert adjusted_rand_score(y, kmeans.fit_predict(X @ compute_local_axes(X))) == 1


def test_round_cluster_stays_round():
    axes = compute_local_axes(np.random.default_rng(0).normal(size=(500, 4)))
    assert np.linalg.cond(axes) < 1.3
