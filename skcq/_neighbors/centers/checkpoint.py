"""Restoring the centers after an insertion that failed."""

import numpy as np

from skcq._arrays.rows import Rows
from skcq._neighbors.centers.backend import CenterStore
from skcq._runtime import tuning


class Checkpoint:
    """A copy of the sums, or an undo log if `n_rows` rows are cheaper to record."""

    def __init__(self, store: CenterStore, n_rows: int) -> None:
        self.weights = store.weights.copy()
        min_rows_for_copy = 0 if store.is_dense else tuning.SUM_EXTRACTION_COST
        needs_copy = n_rows > max(len(store), min_rows_for_copy)
        self._sums = store.sums.copy() if needs_copy else None
        self._undo_log: list[tuple[Rows, np.ndarray, np.ndarray]] = []

    def log_block(self, rows: Rows, labels: np.ndarray, old_sums: np.ndarray) -> None:
        """Record `labels` and `old_sums`, which the insertion of `rows` will fill."""
        if self._sums is None:
            self._undo_log.append((rows, labels, old_sums))

    def restore_sums(self, store: CenterStore) -> Rows:
        """Return the sums that `store` had at the checkpoint."""
        if self._sums is not None:
            return self._sums
        sums = store.sums.copy()
        # In reverse order, so that the earliest value is written last.
        for rows, labels, old_sums in reversed(self._undo_log):
            if isinstance(rows, np.ndarray):
                indices = np.flatnonzero(labels >= 0)[::-1]
                sums[labels[indices]] = old_sums.reshape(rows.shape)[indices]
            else:
                labels = labels.repeat(np.diff(rows.indptr))
                indices = np.flatnonzero(labels >= 0)[::-1]
                sums[labels[indices], rows.indices[indices]] = old_sums[indices]
        if not isinstance(sums, np.ndarray):
            sums.eliminate_zeros()
        return sums[: len(self.weights)]
