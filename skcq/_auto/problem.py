"""The validated input of the selection."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from skcq._arrays.rows import Rows
from skcq._auto.constraints import Constraints
from skcq._distances.metrics import select_samples
from skcq._typing import Metric


class Bounds(NamedTuple):
    """The user's limits on the number and the size of the clusters."""

    min_clusters: int = 1
    max_clusters: float = np.inf
    # The least weight of a cluster, as a fraction of the total. None means "auto".
    min_fraction: float | None = None
    max_fraction: float = 1.0
    # The parameters as the user gave them, for error messages.
    description: str = ""

    def clip_count(self, n_clusters: int) -> int:
        """Return the permitted number of clusters that is nearest to `n_clusters`."""
        return int(min(max(n_clusters, self.min_clusters), self.max_clusters))

    def get_min_size(self, weights: np.ndarray) -> float:
        return round((self.min_fraction or 0) * weights.sum(), 6)

    def get_max_size(self, weights: np.ndarray) -> float:
        return self.max_fraction * weights.sum() * (1 + 1e-9)


@dataclass(frozen=True)
class Problem:
    """Prepared rows, and what the selection may do with them.

    Attributes
    ----------
    variables : ndarray of shape (n_features,) or None
        The input variable that each column encodes, if the views may rescale columns.
    unit_scales : ndarray of shape (n_features,) or None
        The factors that restore the columns' original relative scales.
    is_metric_open : bool
        Whether the views may use either cosine or Euclidean distance.
    constraints : Constraints or None
        The known labels and the pairwise constraints. A sample has none.
    previous_labels : ndarray of shape (n_samples,) or None
        The cluster that an earlier model predicts for each row, or -1. The selection
        prefers candidates that agree with them. A sample has none.
    source_rows : ndarray
        If this is a sample of another problem, the index of each row in that problem.
    """

    X: Rows
    weights: np.ndarray
    metric: Metric
    seed: int = 0
    bounds: Bounds = field(default_factory=Bounds)
    variables: np.ndarray | None = None
    unit_scales: np.ndarray | None = None
    is_metric_open: bool = False
    constraints: Constraints | None = None
    previous_labels: np.ndarray | None = None
    source_rows: np.ndarray = field(default_factory=lambda: np.arange(0))

    def select_rows(self, rows: np.ndarray, weights: np.ndarray) -> Self:
        X = select_samples(self.X, rows, self.metric)
        return replace(
            self,
            X=X,
            weights=weights,
            constraints=None,
            previous_labels=None,
            source_rows=rows,
        )
