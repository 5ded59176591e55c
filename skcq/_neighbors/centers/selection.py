"""Selection of the search backend for a workload."""

from collections import defaultdict

import numpy as np

from skcq._arrays.rows import Rows, count_values_per_row
from skcq._distances.postings import is_table_efficient
from skcq._neighbors.centers.backend import Backend, CenterStore
from skcq._neighbors.centers.blas import BlasBackend
from skcq._neighbors.centers.boxes import BoxBackend
from skcq._neighbors.centers.brute_force import BruteForceBackend
from skcq._neighbors.centers.postings import (
    PostingsBackend,
    TermTableBackend,
    get_table_width,
)
from skcq._neighbors.centers.projections import ProjectionBackend
from skcq._neighbors.centers.rare_terms import RareTermsBackend
from skcq._runtime import tuning
from skcq._runtime.numba_private import is_compiled

# For each uncompiled backend, the steps that this process ran on a default backend.
_deferred_steps: defaultdict[type[Backend], float] = defaultdict(float)


def select_backend(
    store: CenterStore, X: Rows, n_rows: int, *, inserts: bool, allow_abort: bool = True
) -> type[Backend]:
    """Return the fastest backend for `n_rows` rows like X, counting compilation time.

    A backend is compiled only once the steps that ran without it, including this call,
    cost as much as its compilation. So small workloads never wait for it, and no
    workload takes more than about twice its optimal time. If `allow_abort` is false,
    the backend completes every query.
    """
    steps_per_row = len(store) * (store.n_features * store.is_dense + 6)
    if n_rows * steps_per_row <= tuning.MAX_DIRECT_SEARCH_STEPS:
        if allow_abort and isinstance(store, Backend):
            return type(store)
        return _get_default_backend(store)
    if store.is_dense:
        limit = (
            tuning.MAX_DRIFTING_CENTERS if inserts else tuning.MAX_BRUTE_FORCE_CENTERS
        )
        fastest = _select_dense_backend(store, n_rows, limit if allow_abort else 0)
    else:
        n_values = n_rows * count_values_per_row(X)
        fastest = _select_sparse_backend(store, n_values, inserts)
    if fastest is type(store) or _is_compilation_amortized(fastest):
        return fastest
    default = _get_default_backend(store)
    row_cost = default.estimate_row_cost(len(store), store.count_row_values(X))
    if _is_compilation_amortized(fastest, n_rows * row_cost):
        return fastest
    block_size = min(n_rows, default.get_block_size(len(store))) if inserts else n_rows
    _deferred_steps[fastest] += block_size * row_cost
    return default


def _get_default_backend(store: CenterStore) -> type[Backend]:
    return BlasBackend if store.is_dense else PostingsBackend


def _select_dense_backend(
    store: CenterStore, n_rows: int, max_brute_force_centers: int
) -> type[Backend]:
    # Brute force converts all centers in each call, which few rows do not amortize.
    has_few_centers = len(store) <= min(max_brute_force_centers, 4 * n_rows)
    if has_few_centers and store.n_features <= tuning.MAX_BRUTE_FORCE_FEATURES:
        return BruteForceBackend
    if store.n_features <= tuning.MAX_BOX_FEATURES:
        return BoxBackend
    return ProjectionBackend


def _select_sparse_backend(
    store: CenterStore, n_values: float, inserts: bool
) -> type[Backend]:
    if type(store) is TermTableBackend:
        n_values = np.inf  # An existing table has no build cost to amortize.
    width = get_table_width(len(store), inserts)
    if is_table_efficient(width, store.n_features, n_values):
        return TermTableBackend
    if store.angular and len(store) > tuning.MAX_CENTERS_FOR_TABLE:
        return RareTermsBackend
    return PostingsBackend


def _is_compilation_amortized(backend_type: type[Backend], n_steps: float = 0) -> bool:
    """Return whether a backend is compiled, or `n_steps` more steps justify that."""
    compile_steps = backend_type.compile_cost * tuning.COMPILATION_STEPS
    total_steps = _deferred_steps[backend_type] + n_steps
    return total_steps >= compile_steps or is_compiled(backend_type.kernel)
