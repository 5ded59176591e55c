"""The exact t-SNE against its definition and against scikit-learn's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist, squareform
from sklearn.datasets import load_digits
from sklearn.manifold import TSNE, trustworthiness
from sklearn.manifold._t_sne import _joint_probabilities

from skcq.inspection._plot.tsne import (
    compute_affinities,
    compute_gradient,
    compute_tsne,
)


def test_affinities_match_scikit_learn():
    X = np.random.default_rng(0).normal(size=(60, 5))
    distances = cdist(X, X)
    expected = squareform(_joint_probabilities(distances**2, 20, verbose=0))
    assert_allclose(compute_affinities(distances, 20).toarray(), expected, atol=1e-6)


@pytest.mark.parametrize("n_rows", [10, 67])
def test_gradient_matches_its_definition(n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 5)).astype(np.float32)
    affinities = compute_affinities(cdist(X, X), 2)
    differences = X[:, None, :2] - X[:, :2]
    similarities = 1 / (1 + (differences**2).sum(axis=2)) - np.eye(n_rows)
    excess = 3 * affinities.toarray() - similarities / similarities.sum()
    expected = 4 * np.einsum("ij,ijk->ki", excess * similarities, differences)
    actual = compute_gradient(X[:, :2].T.copy(), affinities, 3)
    assert_allclose(actual, expected, atol=1e-6)


def test_neighbors_are_kept_as_by_scikit_learn():
    X = load_digits().data[:200]
    initial = np.random.default_rng(0).normal(0, 1e-4, (200, 2))
    expected = trustworthiness(X, TSNE(init=initial).fit_transform(X))
    assert trustworthiness(X, compute_tsne(cdist(X, X), initial)) > expected - 0.01


@pytest.mark.parametrize("n_rows", [200, 1000])
def test_rows_without_clusters_do_not_collapse(n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 300))
    positions = compute_tsne(cdist(X, X), 1e-4 * (X[:, :2] + 1))
    assert np.linalg.eigvalsh(np.cov(positions.T)).min() > 1
