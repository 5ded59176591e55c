"""Selection of the search backend."""

from collections import defaultdict

import numpy as np
import pytest
from scipy import sparse

from skcq._neighbors.centers import selection
from skcq._neighbors.centers.backend import CenterStore
from skcq._neighbors.centers.blas import BlasBackend
from skcq._neighbors.centers.boxes import BoxBackend
from skcq._neighbors.centers.brute_force import BruteForceBackend
from skcq._neighbors.centers.postings import PostingsBackend, TermTableBackend
from skcq._neighbors.centers.projections import ProjectionBackend
from skcq._neighbors.centers.rare_terms import RareTermsBackend
from skcq._runtime import tuning


@pytest.mark.parametrize(
    ("shape", "n_rows", "expected"),
    [
        ((8, 4), 1, BlasBackend),
        ((8, 4), 10_000, BruteForceBackend),
        ((500, 40), 10_000, BruteForceBackend),
        ((500, 40), 10, ProjectionBackend),
        ((5000, 4), 10_000, BoxBackend),
        ((5000, 40), 10_000, ProjectionBackend),
        ((8, 400), 10_000, ProjectionBackend),
    ],
)
def test_dense_backend_selection(shape, n_rows, expected, monkeypatch):
    monkeypatch.setattr(tuning, "COMPILATION_STEPS", 0)
    X = np.ones(shape)
    store = CenterStore(X, np.ones(len(X)), "euclidean")
    assert selection.select_backend(store, X, n_rows, inserts=False) is expected


@pytest.mark.parametrize(
    ("n_centers", "n_rows", "expected"),
    [
        (8, 10_000, TermTableBackend),
        (60, 600, PostingsBackend),
        (99, 9999, RareTermsBackend),
    ],
)
def test_sparse_backend_selection(n_centers, n_rows, expected, monkeypatch):
    monkeypatch.setattr(tuning, "COMPILATION_STEPS", 0)
    X = sparse.eye_array(n_centers, 5000, format="csr")
    store = CenterStore(X, np.ones(n_centers), "cosine")
    assert selection.select_backend(store, X, n_rows, inserts=False) is expected


def test_hashed_features_do_not_use_term_table_for_insertion():
    X = sparse.eye_array(2, 2**20, format="csr")
    store = CenterStore(X, np.ones(2), "cosine")
    assert selection.select_backend(store, X, 10**7, inserts=True) is PostingsBackend


@pytest.mark.parametrize(
    ("container", "default", "fastest"),
    [
        (np.asarray, BlasBackend, BoxBackend),
        (sparse.csr_array, PostingsBackend, RareTermsBackend),
    ],
)
def test_compilation_is_deferred_until_amortized(
    container, default, fastest, monkeypatch
):
    monkeypatch.setattr(selection, "is_compiled", lambda kernel: False)
    monkeypatch.setattr(selection, "_deferred_steps", defaultdict(float))
    X = container(np.ones((5000, 4)))
    store = CenterStore(X, np.ones(5000), "cosine")
    assert selection.select_backend(store, X, 10**7, inserts=False) is fastest
    selected = [
        selection.select_backend(store, X, 10_000, inserts=False) for _ in range(99)
    ]
    assert selected[:5] == [default] * 5
    assert selected[-5:] == [fastest] * 5
