"""k-means on importance samples. Under cosine it is spherical k-means."""

import numpy as np

from skcq._arrays.rows import Rows, compute_inverse_norms, take_rows
from skcq._distances.pairwise import PairwiseDistances
from skcq._kmeans.lloyd import run_lloyd
from skcq._neighbors.centers import Assignment, Centers
from skcq._runtime.compilation import inline_reduction, jit_kernel
from skcq._runtime.simd import fast_min
from skcq._runtime.threads import dot_serial, open_thread_pool

LLOYD_ITERATIONS = 6

_TRAINING_ROWS_PER_CENTER = 128
_INIT_ROWS_PER_CENTER = 5
# Potentials within this relative tolerance tie, so that rounding selects no center.
_POTENTIAL_RTOL = 1e-9


@inline_reduction
def _compute_potential(
    weights: np.ndarray, errors: np.ndarray, candidate_errors: np.ndarray
) -> float:
    """Return the total error after a candidate center is added."""
    total = 0.0
    for j in range(len(weights)):
        total += weights[j] * fast_min(errors[j], candidate_errors[j])
    return total


@jit_kernel
def _select_kmeans_plusplus(
    pairwise_errors: np.ndarray,
    weights: np.ndarray,
    uniforms: np.ndarray,
    min_errors: np.ndarray,
    selected: np.ndarray,
) -> int:
    """Write the rows that greedy k-means++ selects to `selected`; return their count.

    `uniforms` holds a random number for each trial of each step. Selection stops early
    once every row equals a center.
    """
    potential = _compute_potential(weights, min_errors, min_errors)
    for step in range(len(selected)):
        best = 0
        best_potential = np.inf
        for uniform in uniforms[step]:
            candidate = -1
            remainder = uniform * potential
            while remainder >= 0 and candidate < len(weights) - 1:
                candidate += 1
                remainder -= weights[candidate] * min_errors[candidate]
            trial = _compute_potential(weights, min_errors, pairwise_errors[candidate])
            if trial < best_potential * (1 - _POTENTIAL_RTOL):
                best = candidate
                best_potential = trial
        selected[step] = best
        potential = best_potential
        errors = pairwise_errors[best]
        for j in range(len(weights)):
            min_errors[j] = fast_min(errors[j], min_errors[j])
        if potential == 0:
            return step + 1
    return len(selected)


def compute_errors(distances: np.ndarray, metric: str) -> np.ndarray:
    """Return the k-means loss of `distances`. Cosine distances are already squares."""
    return distances if metric == "cosine" else distances**2


def compute_update_weights(X: Rows, weights: np.ndarray, metric: str) -> np.ndarray:
    """Return the weights of the rows in the center update."""
    return weights * compute_inverse_norms(X) if metric == "cosine" else weights


def _draw_importance_sample(
    weights: np.ndarray, errors: np.ndarray, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return a mask of about `size` rows, and their inverse-probability weights.

    Half of the probability is proportional to `errors`, so that small distant groups
    are sampled (Bachem, Lucic and Krause, *Scalable k-means clustering via lightweight
    coresets*).
    """
    if size >= len(weights):
        return np.ones(len(weights), bool), weights
    total_error = max(dot_serial(weights, errors), 1e-300)
    importances = weights * (1 / weights.sum() + errors / total_error)
    probabilities = np.minimum(size * importances / 2, 1)
    mask = rng.random(len(weights)) < probabilities
    mask[np.argmax(probabilities.astype(np.float32))] = True
    return mask, weights[mask] / probabilities[mask]


def _initialize_centers(
    X: Rows, weights: np.ndarray, n_centers: int, metric: str, rng: np.random.Generator
) -> Centers:
    with open_thread_pool():
        errors = compute_errors(PairwiseDistances(X, metric)(X), metric)
    selected = np.empty(n_centers, np.int64)
    min_errors = np.full(len(errors), errors.max())
    uniforms = rng.random((n_centers, 2 + int(np.log(n_centers))))
    count = _select_kmeans_plusplus(errors, weights, uniforms, min_errors, selected)
    return Centers(X[selected[:count]], np.ones(count), metric)


def fit_kmeans(
    X: Rows,
    weights: np.ndarray,
    errors: np.ndarray,
    n_centers: int,
    metric: str,
    rng: np.random.Generator,
) -> tuple[Centers, Assignment]:
    """Return up to `n_centers` centers, and the assignment of all rows to them.

    `errors` holds the loss of each row about the global mean, and guides the sampling.
    """
    size = _INIT_ROWS_PER_CENTER * n_centers + 64
    mask, sample_weights = _draw_importance_sample(weights, errors, size, rng)
    centers = _initialize_centers(
        take_rows(X, mask), sample_weights, n_centers, metric, rng
    )

    size = _TRAINING_ROWS_PER_CENTER * max(n_centers, 16)
    mask, sample_weights = _draw_importance_sample(weights, errors, size, rng)
    sample = take_rows(X, mask)
    update_weights = compute_update_weights(sample, sample_weights, metric)
    centers, assignment = run_lloyd(sample, update_weights, centers, LLOYD_ITERATIONS)
    return centers, assignment if sample is X else centers.find_nearest(X)
