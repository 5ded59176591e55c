"""Exact t-SNE of a small distance matrix.

The objective and the optimizer are those of scikit-learn's `TSNE`. For up to a few
thousand rows, summing all pairs with SIMD is faster than the Barnes-Hut approximation.
"""

import numpy as np
from scipy import sparse

from skcq._runtime.compilation import inline_reduction, jit_kernel
from skcq._typing import FloatArray

_PERPLEXITY = 30
_N_BISECTION_STEPS = 20
_LEARNING_RATE = 50
# The number of iterations, the exaggeration and the momentum of each phase.
_PHASES = ((60, 4, 0.5), (240, 1, 0.8))


def compute_tsne(distances: FloatArray, initial: FloatArray) -> FloatArray:
    """Return positions of shape (n_rows, 2), starting from those in `initial`."""
    n_rows = len(distances)
    affinities = compute_affinities(distances, min(_PERPLEXITY, n_rows / 5))
    positions = np.array(initial.T, np.float32, order="C")
    for n_iterations, exaggeration, momentum in _PHASES:
        update = np.zeros_like(positions)
        gains = np.ones_like(positions)
        for _ in range(n_iterations):
            gradient = compute_gradient(positions, affinities, exaggeration)
            gains = np.where(update * gradient < 0, gains + 0.2, gains * 0.8).clip(0.01)
            update = momentum * update - _LEARNING_RATE * gains * gradient
            positions += update
            # Exaggeration can contract the map below the rounding error of its mean.
            positions -= positions.mean(axis=1, keepdims=True)
    return positions.T.astype(np.float64)


def compute_affinities(distances: FloatArray, perplexity: float) -> sparse.csr_array:
    """Return the joint probabilities of the pairs of near neighbors."""
    n_rows = len(distances)
    n_neighbors = min(n_rows - 1, int(3 * perplexity + 1))
    others = distances.copy()
    np.fill_diagonal(others, np.inf)
    indices = np.argpartition(others, n_neighbors - 1, axis=1)[:, :n_neighbors]
    squares = np.take_along_axis(others, indices, axis=1) ** 2
    squares -= squares.min(axis=1, keepdims=True)
    squares /= squares.max(axis=1, keepdims=True) + 1e-300
    # Bisection on the logarithm of each row's precision, from -32 to 32.
    log_precisions = np.zeros((n_rows, 1))
    for step in 16 * 0.5 ** np.arange(_N_BISECTION_STEPS):
        exponents = np.minimum(np.exp(log_precisions) * squares, 80)
        weights = np.exp(-exponents)
        totals = weights.sum(axis=1, keepdims=True)
        entropies = np.log(totals) + np.vecdot(weights, exponents)[:, None] / totals
        log_precisions += np.where(entropies > np.log(perplexity), step, -step)
    indptr = n_neighbors * np.arange(n_rows + 1)
    conditional = sparse.csr_array(
        ((weights / totals).ravel(), indices.ravel(), indptr), distances.shape
    )
    return ((conditional + conditional.T) / (2 * n_rows)).astype(np.float32)


def compute_gradient(
    positions: np.ndarray, affinities: sparse.csr_array, exaggeration: float
) -> np.ndarray:
    """Return the gradient of the Kullback-Leibler divergence, of shape (2, n_rows)."""
    forces = np.empty((5, positions.shape[1]), np.float32)
    indptr = affinities.indptr.astype(np.int64, copy=False)
    indices = affinities.indices.astype(np.int64, copy=False).view(np.uint64)
    _compute_forces(*positions, indptr, indices, affinities.data, forces)
    # Each row's similarity to itself is 1.
    total_similarity = (forces[4] - 1).sum()
    return 4 * (exaggeration * forces[:2] - forces[2:4] / total_similarity)


@jit_kernel
def _compute_forces(
    x: np.ndarray,
    y: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    affinities: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write each row's attraction (x, y), repulsion (x, y) and total similarity."""
    for i in range(len(x)):
        start, stop = indptr[i], indptr[i + 1]
        out[0, i], out[1, i] = _sum_attractions(
            x, y, i, indices[start:stop], affinities[start:stop]
        )
        out[2, i], out[3, i], out[4, i] = _sum_repulsions(x, y, i)


@inline_reduction
def _sum_attractions(
    x: np.ndarray, y: np.ndarray, i: int, indices: np.ndarray, affinities: np.ndarray
) -> tuple[np.float32, np.float32]:
    force_x = force_y = np.float32(0)
    for k in range(len(indices)):
        dx = x[i] - x[indices[k]]
        dy = y[i] - y[indices[k]]
        weight = affinities[k] / (np.float32(1) + dx * dx + dy * dy)
        force_x += weight * dx
        force_y += weight * dy
    return force_x, force_y


@inline_reduction
def _sum_repulsions(
    x: np.ndarray, y: np.ndarray, i: int
) -> tuple[np.float32, np.float32, np.float32]:
    force_x = force_y = total = np.float32(0)
    for j in range(len(x)):
        dx = x[i] - x[j]
        dy = y[i] - y[j]
        similarity = np.float32(1) / (np.float32(1) + dx * dx + dy * dy)
        total += similarity
        force_x += similarity * similarity * dx
        force_y += similarity * similarity * dy
    return force_x, force_y, total
