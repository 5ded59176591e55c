"""Each cluster's most central row, its spread and its exemplars."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skcq._arrays.labels import group_indices
from skcq._arrays.rows import Rows
from skcq._criteria.partitions import MetricSpace, Partition
from skcq._distances.kernels import TIE_TOLERANCE
from skcq._distances.metrics import (
    get_metric_properties,
    is_external_metric,
    strip_metric_params,
)
from skcq._distances.moments import compute_group_weights
from skcq._distances.pairwise import PairwiseDistances, compute_distance_matrix
from skcq._typing import FloatArray, IntArray, Metric
from skcq.inspection._describe.inputs import InspectionInput

# A medoid is selected among this many rows of its cluster, by all their distances.
_MAX_MEDOID_CANDIDATES = 500
_MAX_EXTERNAL_MEDOID_CANDIDATES = 100
# Exemplars are selected among this many rows of the most central third of a cluster.
_MAX_EXEMPLAR_CANDIDATES = 30
_TYPICAL_FRACTION = 1 / 3
# Equal rows can be this far apart under cosine distance, by rounding.
_MAX_DUPLICATE_COSINE_DISTANCE = 1e-9


class Centrality(NamedTuple):
    """Distances to each cluster's centroid or, under a metric without one, medoid."""

    representatives: IntArray  # The row nearest to each center.
    spreads: FloatArray  # The mean distance to each center.
    distances: FloatArray  # Each row's distance to its cluster's center.


class RepresentativeFinder:
    """Find the central rows of the clusters 0, 1, ... on demand."""

    def __init__(
        self, data: InspectionInput, labels: IntArray, n_exemplars: int
    ) -> None:
        self._data = data
        self._labels = labels
        self._n_exemplars = n_exemplars

    @cached_property
    def _cluster_rows(self) -> list[IntArray]:
        return group_indices(self._labels, self._labels.max() + 1)

    @cached_property
    def centrality(self) -> Centrality:
        X = self._data.rows
        metric = self._data.metric
        properties = get_metric_properties(metric)
        if properties.has_means and properties.has_base_distances:
            return _measure_from_centroids(X, self._labels, metric)
        return _measure_from_medoids(X, self._cluster_rows, metric)

    def find_exemplars(self) -> list[IntArray]:
        """Return typical, mutually different rows of each cluster."""
        X = self._data.rows
        metric = self._data.metric
        representatives, _, distances = self.centrality
        return [
            _select_exemplars(
                X, rows, representative, distances[rows], metric, self._n_exemplars
            )
            for rows, representative in zip(
                self._cluster_rows, representatives, strict=True
            )
        ]


def _measure_from_centroids(X: Rows, labels: IntArray, metric: Metric) -> Centrality:
    sizes = np.bincount(labels + 1)[1:]
    partition = Partition(MetricSpace(X, strip_metric_params(metric)), labels)
    distances = partition.centroid_distances
    minima = np.full(len(sizes) + 1, np.inf)
    np.minimum.at(minima, labels, distances)
    # Of the rows that are nearest up to rounding, the first is the representative.
    limits = minima[labels] * (1 + TIE_TOLERANCE) + partition.centroid_errors[labels]
    nearest = np.flatnonzero((distances <= limits) & (labels >= 0))
    first = np.unique(labels[nearest], return_index=True)[1]
    spreads = compute_group_weights(labels, len(sizes), distances) / sizes
    return Centrality(nearest[first], spreads, distances)


def _measure_from_medoids(
    X: Rows, cluster_rows: list[IntArray], metric: Metric
) -> Centrality:
    max_candidates = (
        _MAX_EXTERNAL_MEDOID_CANDIDATES
        if is_external_metric(metric)
        else _MAX_MEDOID_CANDIDATES
    )
    medoids = np.array([rows[0] for rows in cluster_rows], np.int64)
    distances = np.zeros(X.shape[0])
    rng = np.random.default_rng(0)
    for cluster, rows in enumerate(cluster_rows):
        if len(rows) == 1:
            continue
        candidates = rows
        if len(rows) > max_candidates:
            candidates = np.sort(rng.choice(rows, max_candidates, replace=False))
        matrix = compute_distance_matrix(X, candidates, metric)
        totals = matrix.sum(axis=1)
        best = np.argmax(totals <= totals.min() * (1 + TIE_TOLERANCE))
        medoids[cluster] = medoid = candidates[best]
        if len(candidates) == len(rows):
            distances[rows] = matrix[best]
        elif metric == "precomputed":
            distances[rows] = X[medoid, rows]
        else:
            distances[rows] = PairwiseDistances(X[[medoid]], metric)(X[rows])[:, 0]
    spreads = np.array([distances[rows].mean() for rows in cluster_rows])
    return Centrality(medoids, spreads, distances)


def _select_exemplars(
    X: Rows,
    rows: IntArray,
    representative: int,
    center_distances: FloatArray,
    metric: Metric,
    count: int,
) -> IntArray:
    """Return up to `count` distinct rows of a cluster, the representative first.

    Farthest-point sampling selects among the typical rows. If too many of those are
    duplicates, the most central of the remaining rows follow.
    """
    if count == 1 or len(rows) == 1:
        return np.array([representative])
    max_candidates = max(_MAX_EXEMPLAR_CANDIDATES, 2 * count)
    order = center_distances.argsort(kind="stable")
    n_typical = max(math.ceil(_TYPICAL_FRACTION * len(rows)), count)
    typical = order[: n_typical : math.ceil(n_typical / max_candidates)]
    # Duplicates have equal distances, so only a few rows at each distance are reserves.
    starts = np.unique(center_distances[order], return_index=True)[1][: 2 * count]
    reserves = order.take(starts[:, None] + np.arange(count), mode="clip").ravel()
    candidates = np.append(representative, rows[np.concatenate([typical, reserves])])
    matrix = compute_distance_matrix(X, candidates, metric)
    matrix[candidates[:, None] == candidates] = 0
    tolerance = _MAX_DUPLICATE_COSINE_DISTANCE * (metric in ("cosine", "correlation"))

    selected = [0]
    while len(selected) < count:
        gaps = matrix[selected].min(axis=0)
        if gaps.max() <= tolerance:
            break
        largest_typical_gap = gaps[: len(typical) + 1].max()
        is_eligible = gaps > tolerance
        if largest_typical_gap > tolerance:
            is_eligible = gaps >= largest_typical_gap * (1 - TIE_TOLERANCE)
        selected.append(int(is_eligible.argmax()))
    return candidates[selected]
