"""The backend for small dense workloads: it prunes with BLAS, and compiles quickly.

It visits the centers in order, and skips those that a float64 dot product excludes. A
center that has moved since the products were computed is never skipped.
"""

import math
from typing import NamedTuple

import numpy as np

from skcq._arrays.rows import compute_squared_norm, compute_squared_norms
from skcq._distances.kernels import get_tie_tolerance
from skcq._neighbors.centers.backend import Backend
from skcq._neighbors.centers.lru_queue import LRUQueue, is_evicted
from skcq._neighbors.centers.matching import (
    ZERO_NORM,
    Insertion,
    Match,
    SearchParameters,
    add_dense_row,
    build_assign_kernel,
    compare_dense_center,
    to_squared_euclidean,
)
from skcq._runtime import tuning
from skcq._runtime.compilation import inline_jit
from skcq._runtime.threads import open_thread_pool

_EMPTY = np.empty(0)


class _State(NamedTuple):
    sums: np.ndarray
    products: np.ndarray  # (row, center): with the sums before this block of rows
    scales: np.ndarray  # (center,): as from `compute_scale_factor`
    squared_norms: np.ndarray  # (center,): after scaling; NaN once the center moves


@inline_jit
def _find_match(
    state: _State,
    params: SearchParameters,
    X: np.ndarray,
    i: int,
    match: Match,
    queue: LRUQueue | None,
) -> Match:
    _, _, scales, squared_norms = state
    x = X[i]
    products = state.products[i]
    row_squared_norm = compute_squared_norm(x)
    row_scale = 2.0
    if params.angular:
        if row_squared_norm == 0:
            return Match(ZERO_NORM, 0.0, False)
        row_scale = 2 / math.sqrt(row_squared_norm)
        row_squared_norm = 1.0
    # A dot product of n terms has an error of at most n / 2**53 of the two squared
    # norms, and so do the squared norms themselves.
    shrinkage = 1 - (len(x) + 16) * 2.0**-50
    label = 0
    while label < params.n_centers[0]:
        tolerance = get_tie_tolerance(match.distance, params.angular)
        limit = to_squared_euclidean(match.distance + 2 * tolerance, params.angular)
        limit = limit + 1e-300 - shrinkage * row_squared_norm
        while label < len(squared_norms) and (
            shrinkage * squared_norms[label]
            - row_scale * scales[label] * products[label]
            > limit
        ):
            label += 1
        if label < params.n_centers[0] and not is_evicted(queue, label):
            match = compare_dense_center(match, x, label, state.sums, params)
        label += 1
    return match


@inline_jit
def _insert_row(
    state: _State, params: SearchParameters, X: np.ndarray, insertion: Insertion
) -> None:
    add_dense_row(state.sums, params, X, insertion)
    if insertion.label < len(state.squared_norms):
        state.squared_norms[insertion.label] = np.nan


class BlasBackend(Backend):
    kernel = staticmethod(build_assign_kernel(_find_match, _insert_row))

    @staticmethod
    def get_block_size(n_centers: int) -> int:
        return 64

    @staticmethod
    def estimate_row_cost(n_centers: int, n_values: float) -> float:
        # BLAS does several multiplications per step.
        return 200 + 16 * n_values + n_centers * (4 + n_values / 4)

    def _build_state(self, X: np.ndarray, params: SearchParameters) -> _State:
        if len(X) < 4 or X.size * len(self) <= tuning.MAX_DIRECT_SEARCH_STEPS:
            return _State(self._sums, np.empty((len(X), 0)), _EMPTY, _EMPTY)
        with open_thread_pool():
            products = X @ self.sums.T
            squared_norms = compute_squared_norms(self.sums)
        divisors = np.sqrt(squared_norms) if self.angular else self.weights
        scales = 1 / np.where(divisors > 0, divisors, np.inf)
        return _State(self._sums, products, scales, squared_norms * scales * scales)
