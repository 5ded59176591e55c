"""The index of centers, which delegates each query and insertion to a backend."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from skcq._arrays.rows import Rows, normalize_rows
from skcq._distances.moments import divide_sums
from skcq._distances.pairwise import PairwiseDistances
from skcq._neighbors.centers.backend import (
    Backend,
    CenterStore,
    QueryCache,
    WorkloadEstimate,
)
from skcq._neighbors.centers.checkpoint import Checkpoint
from skcq._neighbors.centers.lru_queue import LRUQueue
from skcq._neighbors.centers.matching import Assignment
from skcq._neighbors.centers.projections import ProjectionBackend
from skcq._neighbors.centers.selection import select_backend
from skcq._neighbors.projections import ProjectionBasis
from skcq._runtime.compilation import as_writable
from skcq._runtime.progress import ProgressCallback, ignore_progress
from skcq._runtime.threads import slice_fields


class Centers:
    """Cluster centers, each stored as a weighted sum of rows and their total weight.

    `metric` is "euclidean", "cosine", "sphere" (chord lengths between unit vectors) or
    "jaccard". Under all but the first, a zero row matches no center and changes none.
    `sums` is shared with the caller and never modified.
    """

    def __init__(
        self,
        sums: Rows,
        weights: np.ndarray,
        metric: str,
        basis: ProjectionBasis | None = None,
    ) -> None:
        sums = as_writable(sums) if isinstance(sums, np.ndarray) else sums.tocsr()
        self.metric = metric
        # The first insertion replaces the store with a backend.
        self._store = CenterStore(sums, as_writable(weights), metric, basis)
        # Further backends over the same centers, valid until the next insertion.
        self._query_backends: dict[type[Backend], Backend] = {}
        self._checkpoint: Checkpoint | None = None

    def __len__(self) -> int:
        return len(self._store)

    @property
    def weights(self) -> np.ndarray:
        """The total weight of each center's rows."""
        return self._store.weights

    @property
    def sums(self) -> Rows:
        """The weighted sum of each center's rows."""
        return self._store.sums

    @cached_property
    def means(self) -> Rows:
        """The coordinates of the centers."""
        if self.metric == "sphere":
            return normalize_rows(self.sums)
        return divide_sums(self.sums, self.weights)

    @cached_property
    def distances(self) -> PairwiseDistances:
        """The function that computes distances to all centers."""
        return PairwiseDistances(
            self.means, "euclidean" if self.metric == "sphere" else self.metric
        )

    def replace_centers(self, sums: Rows, weights: np.ndarray) -> Centers:
        """Return an index of similar centers that reuses the projection basis."""
        basis = self._query_backends.get(ProjectionBackend, self._store).basis
        return Centers(sums, weights, self.metric, basis)

    def select_centers(self, labels: np.ndarray) -> Centers:
        """Return an index of the centers that `labels` (indices or a mask) selects."""
        return self.replace_centers(self.sums[labels], self.weights[labels])

    @contextmanager
    def rollback_on_error(self, n_rows: int) -> Iterator[None]:
        """Undo the insertion of up to `n_rows` rows if the block raises."""
        self._checkpoint = checkpoint = Checkpoint(self._store, n_rows)
        try:
            yield
            self._checkpoint = None
        except BaseException:
            sums = checkpoint.restore_sums(self._store)
            self.__dict__ = vars(self.replace_centers(sums, checkpoint.weights))
            raise

    def insert(
        self,
        X: Rows,
        weights: np.ndarray,
        threshold: float,
        advance: ProgressCallback = ignore_progress,
        queue: LRUQueue | None = None,
    ) -> np.ndarray:
        """Add each row to the nearest center within `threshold`, or to a new center.

        Rows are inserted in order. Return their labels, with -1 for a weight of 0.
        """
        vars(self).pop("means", None)
        vars(self).pop("distances", None)
        self._query_backends = {}
        out = Assignment(np.full(len(weights), -1), weights=weights)
        start = 0
        while n_remaining := X.shape[0] - start:
            store = self._store
            backend_type = select_backend(store, X, n_remaining, inserts=True)
            block_size = min(backend_type.get_block_size(len(store)), n_remaining)
            block = slice(start, start + block_size)
            rows = store.get_block(X, block)
            if (
                type(store) is backend_type
                and store.has_capacity(rows)
                and store.is_reusable(n_remaining)
            ):
                backend = store
            else:
                spare = backend_type.get_spare_capacity(len(store), n_remaining)
                workload = WorkloadEstimate(
                    rows, n_remaining, threshold, block_size + spare
                )
                self._store = store = backend = backend_type(store, workload)
            params = backend.build_parameters(threshold, rows.size)
            if self._checkpoint and not (queue and queue.fixed_centers):
                self._checkpoint.log_block(rows, out.labels[block], params.old_sums)
            backend.assign_rows(rows, slice_fields(out, block), params, queue)
            advance(block_size)
            start = block.stop
        return out.labels

    def find_nearest(
        self,
        X: Rows,
        threshold: float = np.inf,
        cache: QueryCache | None = None,
        *,
        return_distances: bool = False,
    ) -> Assignment:
        """Return the nearest center of each row within `threshold`, or the label -1.

        The result includes the distances only if `return_distances` is true.
        """
        n_rows = X.shape[0]
        store = self._store
        cache = cache or QueryCache(1)
        out = Assignment(
            np.empty(n_rows, np.int64),
            np.empty(n_rows if return_distances else 0),
            np.empty(n_rows, bool),
        )
        if not len(store) or not n_rows:
            out.labels[:] = -1
            out.tied[:] = False
            return out
        workload = WorkloadEstimate(X, n_rows * cache.n_queries, threshold, 0)
        # The brute-force backend aborts if its bound prunes too little.
        for allow_abort in (True, False):
            backend_type = select_backend(
                store, X, n_rows, inserts=False, allow_abort=allow_abort
            )
            existing = self._query_backends.get(backend_type, store)
            if type(existing) is backend_type and existing.is_reusable(workload.n_rows):
                backend = existing
            else:
                backend = backend_type(store, workload)
                self._query_backends[backend_type] = backend
            params = backend.build_parameters(threshold, None, return_distances)
            if backend.query_rows(X, out, params, cache):
                break
        return out
