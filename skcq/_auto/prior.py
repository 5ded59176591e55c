"""What the previous model of a warm start makes of the new rows."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from skcq._auto.changes import compute_fractions, sum_weights
from skcq._auto.edits import EditableClusterer
from skcq._distances.metrics import get_metric_properties
from skcq._typing import Data

# A row is unrelated to the previous clusters at this multiple of their rejection
# distance. The second value is for cosine and Jaccard distances, which are bounded.
_UNRELATED_RATIO = 2.5
_BOUNDED_UNRELATED_RATIO = 1.25
# A cluster has changed its shape if the previous model rejects this fraction of it.
MIN_REJECTED_FRACTION = 0.15


class Prior(NamedTuple):
    """The previous model's clusters, and what it makes of each new row."""

    labels: np.ndarray
    distances: np.ndarray  # The mean distance to the nearest previous rows.
    nearest_distances: np.ndarray
    relative_distances: np.ndarray  # `distances` over the local rejection distance.
    is_rejected: np.ndarray  # As by `reject_distant`, or nearest to a row labeled -1.
    is_unrelated: np.ndarray
    sizes: np.ndarray  # The previous weight of each id that was ever used.
    names: dict[int, Hashable]
    steered_ids: list[int]
    structure: str

    @property
    def steering_labels(self) -> np.ndarray:
        """The labels that set the level of detail.

        Edited clusters persist anyway, and those that changed their shape may split.
        """
        weights = np.ones(len(self.labels))
        fractions = compute_fractions(self.labels, self.is_rejected, weights)
        is_ignored = self.is_rejected | (fractions > MIN_REJECTED_FRACTION)
        is_ignored |= np.isin(self.labels, self.steered_ids)
        return np.where(is_ignored, -1, self.labels)

    def select_rows(self, rows: np.ndarray) -> Prior:
        return self._replace(
            labels=self.labels[rows],
            distances=self.distances[rows],
            nearest_distances=self.nearest_distances[rows],
            relative_distances=self.relative_distances[rows],
            is_rejected=self.is_rejected[rows],
            is_unrelated=self.is_unrelated[rows],
        )


def predict_prior(model: EditableClusterer, X: Data) -> Prior:
    """Apply the previous `model` to the new training data."""
    try:
        rows, empty_rows = model._prepare_rows(X, aligns_periods=True)
    except ValueError as error:
        raise ValueError(
            "warm_start=True requires that the previous model can predict X. Set "
            f"warm_start=False to start anew. {error}"
        ) from error
    votes = model._collect_votes(rows, empty_rows)
    distances = votes.mean_distances
    nearest_nodes = votes.neighbors.indices[:, 0]
    limits = model._rejection_distances[nearest_nodes]
    is_atypical = (distances > limits) | (model._node_labels[nearest_nodes] < 0)
    is_new = votes.equal_nodes < 0
    is_bounded = get_metric_properties(model.metric_).base in ("cosine", "jaccard")
    ratio = _BOUNDED_UNRELATED_RATIO if is_bounded else _UNRELATED_RATIO
    weights = model._reference["node_weights"]
    return Prior(
        labels=votes.count_votes(model._node_labels)[0],
        distances=distances,
        nearest_distances=np.where(is_new, votes.neighbors.distances[:, 0], 0),
        relative_distances=distances / np.maximum(limits, 1e-30),
        is_rejected=is_new & is_atypical,
        is_unrelated=is_new & (distances > ratio * limits),
        sizes=sum_weights(model._node_labels, weights, model._next_id),
        names=model.cluster_names_,
        steered_ids=model._steered_ids,
        structure=model.structure_,
    )
