"""Poisson learning, which classifies the nodes of a graph from very few labels.

See Calder and others, "Poisson learning: graph based semi-supervised learning at very
low label rates".
"""

import numpy as np
from scipy import sparse

# Added to the normalized Laplacian, so that a disconnected graph has a solution.
_REGULARIZATION = 1e-4
_TOLERANCE = 0.02
_MAX_ITER = 100


def solve_poisson(adjacency: sparse.csr_array, sources: np.ndarray) -> np.ndarray:
    """Return the solution U of L U = `sources`, for the graph Laplacian L.

    This is the method of conjugate gradients on all columns at once; SciPy's takes one.
    """
    scales = 1 / np.sqrt(adjacency.sum(axis=1) + 1e-6)[:, None].astype(np.float32)
    normalized = sparse.csr_array(adjacency * scales * scales.T, dtype=np.float32)
    residuals = (sources * scales).astype(np.float32)
    solution = np.zeros_like(residuals)
    directions = residuals.copy()
    norms = _dot_columns(residuals, residuals)
    limits = _TOLERANCE**2 * norms
    for _ in range(_MAX_ITER):
        if (norms <= limits).all():
            break
        products = (1 + _REGULARIZATION) * directions - normalized @ directions
        steps = norms / (_dot_columns(directions, products) + 1e-30)
        solution += steps * directions
        residuals -= steps * products
        previous_norms = norms
        norms = _dot_columns(residuals, residuals)
        directions = residuals + norms / (previous_norms + 1e-30) * directions
    return solution * scales


def _dot_columns(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", A, B)
