"""The state of the leader algorithm between batches."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self, TypedDict

import numpy as np
from scipy import sparse

from skcq._arrays.labels import map_labels
from skcq._arrays.rows import Rows, get_empty_rows
from skcq._distances.metrics import get_metric_properties
from skcq._neighbors.centers import Centers


class History(NamedTuple):
    """Per-center records, for passes in which `Centers` alone cannot give them."""

    ids: np.ndarray
    sizes: np.ndarray
    update_times: np.ndarray  # The clock when a row last joined; NaN once evicted.
    clock: float  # The total weight of all rows so far.
    n_created: int

    @property
    def active_mask(self) -> np.ndarray:
        """A mask of the centers that are not evicted."""
        return ~np.isnan(self.update_times)


class StoredClusters(TypedDict):
    """`Clusters` as arrays and builtins, for pickles. The index is not stored."""

    sums: Rows
    weights: np.ndarray
    metric: str
    refined_sizes: np.ndarray | None
    history: dict[str, np.ndarray | float] | None


@dataclass
class Clusters:
    """The centers of mapped rows, with their cluster ids and sizes.

    An update modifies `centers` in place and returns a new instance.

    Attributes
    ----------
    centers : Centers
        Includes evicted centers until `drop_evicted` removes them.
    refined_sizes : ndarray or None
        After refinement, the cluster sizes in the final assignment. The weights of
        `centers` are those of the assignment before it.
    history : History or None
        None if each cluster's id is the index of its center.
    """

    centers: Centers
    refined_sizes: np.ndarray | None = None
    history: History | None = None

    @classmethod
    def create_empty(cls, X: Rows, metric: str) -> Self:
        """Return zero clusters with the width and the format of the mapped rows X."""
        center_metric = get_metric_properties(metric).leader_metric
        assert center_metric is not None
        sums = get_empty_rows(X.shape[1], sparse.issparse(X))
        return cls(Centers(sums, np.empty(0), center_metric))

    @classmethod
    def from_stored(cls, stored: StoredClusters) -> Self:
        """Invert `to_stored`."""
        centers = Centers(stored["sums"].copy(), stored["weights"], stored["metric"])
        fields = stored["history"]
        history = History._make(map(fields.get, History._fields)) if fields else None
        return cls(centers, stored["refined_sizes"], history)

    def to_stored(self) -> StoredClusters:
        """Return the active clusters as arrays and builtins."""
        active = self.active
        return StoredClusters(
            sums=active.centers.sums,
            weights=active.centers.weights,
            metric=active.centers.metric,
            refined_sizes=active.refined_sizes,
            history=active.history._asdict() if active.history else None,
        )

    @property
    def n_created(self) -> int:
        """The number of clusters ever created, which is also the next id."""
        return self.history.n_created if self.history else len(self.centers)

    @property
    def active(self) -> Clusters:
        """The clusters that are not evicted."""
        return self._cached_active if self.history else self

    @cached_property
    def _cached_active(self) -> Clusters:
        return self.drop_evicted()

    def get_history(self) -> History:
        """Return `history`, or an equivalent one if there is none."""
        if self.history:
            return self.history
        sizes = self.refined_sizes
        if sizes is None:
            sizes = self.centers.weights.copy()
        count = len(sizes)
        return History(np.arange(count), sizes, np.zeros(count), 0.0, count)

    def drop_evicted(self) -> Clusters:
        """Return the clusters without the evicted centers."""
        history = self.get_history()
        mask = history.active_mask
        if mask.all():
            return Clusters(self.centers, history=history)
        history = history._replace(
            ids=history.ids[mask],
            sizes=history.sizes[mask],
            update_times=history.update_times[mask],
        )
        return Clusters(
            self.centers.select_centers(np.flatnonzero(mask)), history=history
        )

    def predict_labels(self, X: Rows, threshold: float) -> np.ndarray:
        """Return the id of the nearest active center within `threshold`, or -1."""
        active = self.active
        labels = active.centers.find_nearest(X, threshold).labels
        return map_labels(active.history.ids, labels) if active.history else labels
