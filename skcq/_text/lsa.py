"""Latent semantic analysis: a few dense features for a text beside other columns."""

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd, svd_flip

from skcq._runtime.threads import open_thread_pool
from skcq._typing import FloatArray

_N_COMPONENTS = 32
_SAMPLE_SIZE = 20_000
_TOLERANCE = 1e-6


def fit_lsa(rows: sparse.csr_matrix, weights: FloatArray) -> FloatArray:
    """Return the leading right singular vectors of the weighted TF-IDF `rows`."""
    if len(weights) > _SAMPLE_SIZE:
        rng = np.random.default_rng(0)
        rows = rows[rng.choice(len(weights), _SAMPLE_SIZE, p=weights / weights.sum())]
    else:
        rows = sparse.diags_array(np.sqrt(weights)) @ rows
    with open_thread_pool():  # On one thread, BLAS always rounds the same way.
        # Without transposition, the result does not depend on the order of the rows.
        left, singular_values, components = randomized_svd(
            rows, _N_COMPONENTS, n_iter=5, transpose=False, random_state=0
        )
    components = svd_flip(left, components, u_based_decision=False)[1]
    return components[singular_values > _TOLERANCE * singular_values[0]]


def project_lsa(rows: sparse.csr_matrix, components: FloatArray) -> FloatArray:
    """Return the unit projection of each row, or NaN where the projection is zero."""
    scores = rows @ components.T
    is_nonzero = np.abs(scores).max(axis=1, keepdims=True) > _TOLERANCE
    return np.where(is_nonzero, normalize(scores), np.nan)
