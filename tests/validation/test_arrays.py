"""The choice of metric="auto"."""

import numpy as np
import pytest
from sklearn.preprocessing import normalize

from skcq._validation.arrays import choose_metric, resolve_metric

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("X", "search_metric", "graph_metric"),
    [
        (RNG.normal(size=(200, 4)), "euclidean", "euclidean"),
        (normalize(RNG.normal(size=(200, 4))), "cosine", "cosine"),
        (RNG.normal(size=(200, 64)), "euclidean", "cosine"),
        (RNG.poisson(0.2, (200, 64)) * 1.0, "cosine", "cosine"),
        (RNG.poisson(0.2, (200, 6)) * 1.0, "cosine", "euclidean"),
        (np.zeros((5, 3)), "euclidean", "euclidean"),
        (np.ones((5, 1)), "euclidean", "euclidean"),
    ],
    ids=["table", "unit", "embeddings", "counts", "few-counts", "zeros", "one-column"],
)
def test_auto_metric(X, search_metric, graph_metric):
    assert choose_metric(X) == search_metric
    assert resolve_metric("auto", X) == graph_metric
