"""The interface of per-cluster statistics of one column, and their thresholds."""

import math
from abc import ABC, abstractmethod

import numpy as np

from skcq._typing import BoolArray, FloatArray, IntArray
from skcq.inspection._describe.contrasts import DistinguishingFeature, FeatureProfile
from skcq.inspection._describe.formatting import FRACTION

# The smallest effect that is named: half a standard deviation, or 28 percentage points.
MIN_EFFECT = 0.28
# An effect is significant from this many standard errors. A large effect needs no
# test, so that a cluster of a few rows can be described.
_MIN_STANDARD_ERRORS = 3.5
_LARGE_EFFECT = 0.7
# At most this many clusters add their own condition to a table of all clusters.
MAX_CONDITION_PROFILES = 15


class ColumnStatistics(ABC):
    """What one column shows about each of the clusters 0, 1, ...

    Attributes
    ----------
    name : str
        The column's name.
    strengths : ndarray of shape (n_clusters,)
        How well the column separates each cluster from the other rows, from 0 to 1.
    weight : float
        Multiplies `strengths` when they are compared with the threshold for naming.
    """

    name: str
    strengths: FloatArray
    weight = 1.0

    @abstractmethod
    def build_feature(self, cluster: int) -> DistinguishingFeature:
        """Return the statement about `cluster`."""

    @abstractmethod
    def format_condition(self, cluster: int) -> str:
        """Return the statement's condition, such as "plan = free"; "" for a median."""

    @abstractmethod
    def evaluate_rows(self, cluster: int, rows: IntArray) -> FloatArray | BoolArray:
        """Return whether each of `rows` meets the condition, or else their ranks."""

    @abstractmethod
    def compute_profiles(self) -> list[FeatureProfile]:
        """Return the column's entries in a table of all clusters."""

    def get_margin(self, cluster: int) -> float:
        """Return the gap to the nearest cluster, which orders equal `strengths`."""
        return math.inf


class ConditionStatistics(ColumnStatistics):
    """Statistics that state, for each cluster, the fraction that meets a condition."""

    _fractions: FloatArray
    _overall: FloatArray

    def _set_counts(
        self, inside: IntArray, total: IntArray, counts: IntArray, sizes: IntArray
    ) -> None:
        """Store how many rows meet each cluster's condition, in it and in all rows.

        `counts` are the rows with a value, starting with those of the noise.
        """
        self._fractions = inside / np.maximum(counts[1:], 1)
        n_rows = int(counts.sum())
        self._overall = total / max(n_rows, 1)
        effects = compute_fraction_effects(inside, total, counts[1:], n_rows)
        self.strengths = np.maximum(effects, 0) * find_comparable(counts, sizes)

    def build_feature(self, cluster: int) -> DistinguishingFeature:
        return build_fraction_feature(
            self.format_condition(cluster),
            self.name,
            self._fractions[cluster],
            self._overall[cluster],
        )


def build_fraction_feature(
    condition: str, column: str, fraction: float, overall: float
) -> DistinguishingFeature:
    """Return the statement that a `fraction` of a cluster meets `condition`."""
    text, overall_text = map(FRACTION.format_value, (fraction, overall))
    return DistinguishingFeature(
        condition if fraction == 1 else f"{condition} ({text})",
        f"{condition} in {text} against {overall_text}",
        column,
        FRACTION,
        fraction,
        overall,
    )


def compute_fraction_effects(
    inside: IntArray, total: IntArray, cluster_counts: IntArray, n_rows: int
) -> FloatArray:
    """Return the fraction inside a cluster minus that outside; 0 if not significant.

    Of `cluster_counts` rows in each cluster, `inside` meet a condition, and of `n_rows`
    in all, `total` do. The arrays are broadcast.
    """
    n_inside = np.maximum(cluster_counts, 1)
    n_outside = np.maximum(n_rows - n_inside, 1)
    overall = total / max(n_rows, 1)
    variances = overall * (1 - overall) * (1 / n_inside + 1 / n_outside)
    return zero_insignificant(
        inside / n_inside - (total - inside) / n_outside, variances
    )


def zero_insignificant(effects: FloatArray, variances: FloatArray) -> FloatArray:
    """Return `effects`, with 0 for those that sampling error could explain."""
    thresholds = np.minimum(_MIN_STANDARD_ERRORS * np.sqrt(variances), _LARGE_EFFECT)
    return np.where(np.abs(effects) >= thresholds, effects, 0)


def find_comparable(counts: IntArray, sizes: IntArray) -> BoolArray:
    """Return which clusters have values in most rows, and other rows to compare with.

    `counts` are the rows with a value, starting with those of the noise.
    """
    return (2 * counts[1:] >= sizes) & (counts[1:] < counts.sum())
