"""The results of comparing clusters, for any kind of data."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from skcq._arrays.labels import group_indices
from skcq._typing import FloatArray, IntArray
from skcq.inspection._describe.formatting import ValueFormat


class DistinguishingFeature(NamedTuple):
    """One way in which a cluster differs from the rows that it is compared with.

    Stored pickles depend on the order of the fields.
    """

    phrase: str  # For a name: "high income (52,000)".
    description: str  # For a profile: "median income 52,000 against 31,000".
    column: str
    value_format: ValueFormat
    value: float
    overall: float


class FeatureProfile(NamedTuple):
    """A column's median or a level's fraction, in each cluster and in all rows.

    The effect size is Cliff's delta: the probability that a row of the cluster has a
    greater value than another row, minus the probability of the opposite. For a level
    this is a difference of two fractions, so numbers and levels share one scale from
    -1 to 1, which is independent of units and robust to outliers.

    Stored pickles depend on the order of the fields.
    """

    title: str
    column: str
    value_format: ValueFormat
    values: FloatArray
    overall: float
    effects: FloatArray  # 0 where not significant.


class Contrast(Protocol):
    """A comparison of the clusters 0, 1, ... with each other."""

    def find_features(self, cluster: int, count: int) -> list[DistinguishingFeature]:
        """Return up to `count` features of a cluster, strongest first."""

    def compute_profiles(self) -> list[FeatureProfile]:
        """Return the profiles for a table of all clusters."""


# Builds a contrast from a selection of rows and the labels of those rows.
type ContrastFactory = Callable[[slice | IntArray, IntArray], Contrast]


class FeatureFinder:
    """Compare each cluster with all rows or with its siblings, on demand.

    `parents` has the parent of each row. Siblings have consecutive labels.
    """

    def __init__(
        self,
        build_contrast: ContrastFactory,
        labels: IntArray,
        n_features: int,
        parents: IntArray | None = None,
    ) -> None:
        self._build_contrast = build_contrast
        self._labels = labels
        self._n_features = n_features
        self._parents = parents
        # Maps a parent to the contrast of its children and the first child's label.
        self._sibling_contrasts: dict[int, tuple[Contrast, int]] = {}

    @cached_property
    def _overall_contrast(self) -> Contrast:
        return self._build_contrast(slice(None), self._labels)

    @cached_property
    def _rows_by_parent(self) -> list[IntArray]:
        assert self._parents is not None
        return group_indices(self._parents, self._parents.max() + 1)

    def find_features(
        self, cluster: int, parent: int | None = None
    ) -> list[DistinguishingFeature]:
        """Return the features of `cluster` within `parent`, or among all rows."""
        if parent is None:
            return self._overall_contrast.find_features(cluster, self._n_features)
        if parent not in self._sibling_contrasts:
            rows = self._rows_by_parent[parent]
            labels = self._labels[rows]
            first_label = int(labels[labels >= 0].min())
            contrast = self._build_contrast(rows, np.maximum(labels - first_label, -1))
            self._sibling_contrasts[parent] = contrast, first_label
        contrast, first_label = self._sibling_contrasts[parent]
        return contrast.find_features(cluster - first_label, self._n_features)

    def compute_profiles(self) -> list[FeatureProfile]:
        return self._overall_contrast.compute_profiles()
