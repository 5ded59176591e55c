"""Per-cluster reductions over many labelings at once."""

from typing import Self

import numpy as np
from scipy import sparse

from skcq._arrays.labels import renumber_labels

# Maps the name of a feature to its value for each candidate.
type Features = dict[str, np.ndarray]


class Clusters:
    """The clusters of several labelings of the same nodes, numbered consecutively.

    Parameters
    ----------
    labelings : ndarray of shape (n_labelings, n_nodes)
        Labels 0, 1, ... without gaps.
    weights : ndarray of shape (n_nodes,)
        The positive weights of the nodes.
    """

    def __init__(self, labelings: np.ndarray, weights: np.ndarray) -> None:
        self.labelings = labelings
        self.counts = labelings.max(axis=1).astype(np.int64) + 1
        self.starts = self.counts.cumsum() - self.counts
        self.ids = labelings + self.starts[:, None]
        self.weights = weights
        self.sizes = self.sum_nodes(weights)
        self.fractions = self.sizes / weights.sum()
        # Singletons are outliers, and have no spread or density.
        self.is_proper = self.sizes >= 2

    @classmethod
    def from_sample(cls, labelings: np.ndarray, weights: np.ndarray) -> Self:
        """Return the clusters of the first nodes, one for each of `weights`."""
        sampled = [renumber_labels(labels[: len(weights)]) for labels in labelings]
        return cls(np.array(sampled), weights)

    def average_rows(self, X: np.ndarray) -> np.ndarray:
        """Return each cluster's mean of X, which has one row per node."""
        n_labelings, n_nodes = self.ids.shape
        memberships = sparse.csc_array(
            (
                self.weights.repeat(n_labelings),
                self.ids.T.ravel(),
                np.arange(n_nodes + 1) * n_labelings,
            )
        )
        return memberships @ X / self.sizes[:, None]

    def sum_nodes(self, values: np.ndarray) -> np.ndarray:
        """Sum values of shape (n_labelings, n_nodes) or (n_nodes,) in each cluster."""
        return np.bincount(
            self.ids.ravel(), np.broadcast_to(values, self.ids.shape).ravel()
        )

    def average_nodes(self, values: np.ndarray) -> np.ndarray:
        return self.sum_nodes(values * self.weights) / self.sizes

    def minimize_nodes(self, values: np.ndarray) -> np.ndarray:
        minima = np.full(len(self.sizes), np.inf)
        np.minimum.at(
            minima, self.ids.ravel(), np.broadcast_to(values, self.ids.shape).ravel()
        )
        return minima

    def sum_clusters(self, values: np.ndarray) -> np.ndarray:
        """Sum one value per cluster in each labeling."""
        return np.add.reduceat(values, self.starts)

    def summarize_clusters(self, name: str, values: np.ndarray) -> Features:
        """Return the weighted mean, the mean and the extremes over proper clusters."""
        is_proper = self.is_proper
        counts = self.sum_clusters(is_proper * 1.0)
        sizes = self.sizes * is_proper
        values = np.where(is_proper, values, 0)
        minima = np.minimum.reduceat(np.where(is_proper, values, np.inf), self.starts)
        maxima = np.maximum.reduceat(np.where(is_proper, values, -np.inf), self.starts)
        return {
            name: self.sum_clusters(values * sizes)
            / np.maximum(self.sum_clusters(sizes), 1),
            f"{name}_mean": self.sum_clusters(values) / np.maximum(counts, 1),
            f"{name}_min": np.where(counts > 0, minima, 0),
            f"{name}_max": np.where(counts > 0, maxima, 0),
        }
