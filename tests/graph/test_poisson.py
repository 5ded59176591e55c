import numpy as np
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.csgraph import laplacian

from skcq._graph import poisson


def test_solution_matches_a_direct_solver(monkeypatch):
    monkeypatch.setattr(poisson, "_TOLERANCE", 1e-5)
    rng = np.random.default_rng(0)
    weights = rng.random((30, 30)) * (rng.random((30, 30)) < 0.2)
    weights += weights.T
    sources = np.zeros((30, 3))
    sources[:3] = np.eye(3) - 1 / 3
    system = laplacian(weights) + poisson._REGULARIZATION * np.diag(weights.sum(axis=1))
    solution = poisson.solve_poisson(sparse.csr_array(weights), sources)
    assert_allclose(solution, np.linalg.solve(system, sources), atol=1e-3)


def test_a_path_is_divided_halfway_between_its_sources():
    path = sparse.diags_array([np.ones(19)] * 2, offsets=[-1, 1], format="csr")
    sources = np.zeros((20, 2))
    sources[[0, 19]] = np.eye(2) - 0.5
    classes = poisson.solve_poisson(path, sources).argmax(axis=1)
    assert classes.tolist() == [0] * 10 + [1] * 10
