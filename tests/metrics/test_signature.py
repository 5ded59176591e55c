import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

from skcq import SeededAgglomerative
from skcq._criteria.formulas import CRITERIA
from skcq._distances.pairwise import PairwiseDistances
from skcq.metrics import cluster_signature, signature_correlation
from tests.metrics.reference import compute_criteria
from tests.samples import make_rows


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("nested", [True, False])
def test_signature_matches_reference(metric, nested):
    X = make_rows("random", 700, 3)
    rng = np.random.default_rng(0)
    model = SeededAgglomerative(metric=metric).fit(X)
    counts = [2, 5, 9, 30]
    cuts = [model.cut(k) if nested else rng.integers(0, k, 700) for k in counts]
    signature = cluster_signature(X, cuts, metric=metric, criteria=CRITERIA)
    assert_array_equal(signature.n_clusters, counts)
    for index, labels in enumerate(cuts):
        expected = compute_criteria(X, labels, metric)
        for name in CRITERIA:
            assert signature[name][index] == pytest.approx(expected[name])


def test_default_curves_and_undefined_points():
    X = make_rows("random", 6, 2)
    y = list("aabbcc")
    cuts = [[0] * 6, [0, 0, 0, 1, 1, 1], range(6)]
    signature = cluster_signature(X, cuts, y)
    assert list(signature) == [
        "n_clusters",
        "davies_bouldin",
        "dunn",
        "silhouette",
        "adjusted_rand",
    ]
    assert_array_equal(np.isnan(signature.dunn), [True, False, True])
    assert_allclose(
        signature.adjusted_rand, [adjusted_rand_score(y, cut) for cut in cuts]
    )
    with pytest.raises(ValueError, match="needs the true classes"):
        cluster_signature(X, cuts, criteria=["adjusted_rand"])


def test_distances_are_computed_once_for_all_partitions(monkeypatch):
    X = make_rows("random", 300, 3)
    computed = []
    compute = PairwiseDistances.__call__

    def record_call(*args):
        computed.append(compute(*args))
        return computed[-1]

    monkeypatch.setattr(PairwiseDistances, "__call__", record_call)
    cuts = [np.arange(300) % k for k in range(2, 12)]
    cluster_signature(X, cuts, criteria=["c3", "c4", "dunn", "silhouette"])
    assert sum(block.size for block in computed) == 300**2


def test_correlation_excludes_undefined_values():
    a = {"n_clusters": [2, 3, 4, 5], "dunn": [1, 2, 3, np.inf], "c1": [1] * 4}
    b = {"n_clusters": [5, 3, 4, 2], "dunn": [3, 2, 1, 0], "c1": [1, 2, 3, 4]}
    with pytest.warns(UserWarning, match=r"1 point.*'dunn'.*'c1' \(constant"):
        assert signature_correlation(a, b) == pytest.approx(-1)
    with pytest.raises(ValueError, match="equally many"):
        signature_correlation(a, {"dunn": [1]})
    with pytest.raises(ValueError, match="share no criterion"):
        signature_correlation(a, {"c4": [1]})
