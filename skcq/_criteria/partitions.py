"""Validated samples under a metric, and their partitions."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from skcq._arrays.labels import (
    convert_noise_to_singletons,
    encode_labels,
    factorize_labels,
)
from skcq._arrays.rows import (
    Rows,
    compute_squared_norms,
    convert_format,
    count_values_per_row,
    drop_empty_columns,
    replace_sparse_data,
    scale_rows,
    take_rows,
)
from skcq._distances.kernels import TIE_TOLERANCE
from skcq._distances.metrics import (
    bind_metric_params,
    get_canonical_metric,
    get_metric_properties,
    select_samples,
)
from skcq._distances.moments import (
    compute_group_means,
    compute_group_weights,
    estimate_median_point,
)
from skcq._distances.paired import build_pair_metric, compute_paired_distances
from skcq._distances.pairwise import PairwiseDistances, build_sample_distances
from skcq._runtime import tuning
from skcq._typing import Data, MetricLike
from skcq._validation.arrays import check_rows, check_weights

# Under cosine, a mean below this fraction of its samples' mean norm counts as zero.
_MIN_RELATIVE_NORM = 1e-6


class MetricSpace:
    """Validated samples or their distance matrix, with what all partitions share.

    Samples of weight 0 are dropped; `sample_mask` marks the others.
    """

    def __init__(
        self,
        X: Data,
        metric: MetricLike,
        metric_params: dict[str, object] | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> None:
        metric = get_canonical_metric(metric)
        rows = check_rows(X, metric)
        weights = check_weights(sample_weight, rows.shape[0])
        self.sample_mask = weights > 0
        self.weights = take_rows(weights, self.sample_mask)
        if not self.sample_mask.all():
            rows = select_samples(rows, np.flatnonzero(self.sample_mask), metric)
        self.metric = bind_metric_params(metric, rows, metric_params)
        properties = get_metric_properties(self.metric)
        # The same as `metric` if there are centroids, in which case it is a name.
        self.centroid_metric: str = properties.base
        self.has_centroids = properties.has_centroids
        if self.has_centroids:
            rows = drop_empty_columns(properties.map_rows(rows))
            self.metric = properties.base
        self.X = rows
        self.n_samples: int = len(self.weights)
        self.is_weighted = bool((self.weights != 1).any())

    def build_partition(
        self, labels: ArrayLike, noise_label: object = None
    ) -> Partition:
        """Validate `labels`, and return their partition."""
        codes, _ = encode_labels(labels, len(self.sample_mask), noise_label)
        return Partition(self, factorize_labels(take_rows(codes, self.sample_mask))[0])

    def zero_rounding_errors(self, distances: np.ndarray) -> np.ndarray:
        """Return `distances`, with 0 for cosine distances within rounding error."""
        if self.metric != "cosine":
            return distances
        return np.where(distances <= TIE_TOLERANCE, 0.0, distances)

    @cached_property
    def X_shifted(self) -> Rows:
        """X, moved to the origin if its means would otherwise lose precision."""
        X = self.X
        if X.shape[0] * X.shape[1] <= tuning.MAX_DENSIFIED_VALUES:
            X = convert_format(X, dense=True)
        if self.metric == "cosine":
            return X
        sample = X[:: self.n_samples // 32 + 1]
        can_shift = np.ones(X.shape[1], bool)
        if not isinstance(X, np.ndarray):  # Only columns without zeros can shift.
            can_shift = np.bincount(X.indices, minlength=X.shape[1]) == self.n_samples
            if not can_shift.any():
                return X
            sample = convert_format(sample[:, can_shift], dense=True)
        origin = np.zeros(X.shape[1])
        origin[can_shift] = estimate_median_point(sample)
        deviations = np.sort(np.abs(sample - origin[can_shift]).max(axis=1))
        # `np.median` would dominate the time on small input.
        median_deviation = deviations[(len(deviations) - 1) // 2]
        if np.abs(origin).max() <= 100 * median_deviation:
            return X
        if isinstance(X, np.ndarray):
            return X - origin
        return replace_sparse_data(X, X.data - origin[X.indices])

    @cached_property
    def norms(self) -> np.ndarray:
        """The Euclidean norm of each row of `X_shifted`."""
        return np.sqrt(compute_squared_norms(self.X_shifted))

    @cached_property
    def distances_to_mean(self) -> Callable[..., np.ndarray]:
        """The `build_pair_metric` function of the centroid of all samples."""
        mean = Partition(self, np.zeros(self.n_samples, np.int64)).centroids
        return build_pair_metric(mean, self.centroid_metric)

    @cached_property
    def self_distances(self) -> np.ndarray:
        """Each sample's distance to the copies that a weight above 1 stands for."""
        if self.metric != "cosine":
            return np.zeros(self.n_samples)
        return (self.norms == 0) * (self.weights > 1) * 1.0

    @cached_property
    def _distances(self) -> PairwiseDistances:
        return build_sample_distances(self.X, self.metric)

    @property
    def row_cost(self) -> float:
        """The approximate number of operations in one row of the distance matrix."""
        n_values = 0 if self.metric == "precomputed" else count_values_per_row(self.X)
        return self.n_samples * (4 + n_values / 8)

    def compute_distances(self, rows: slice) -> np.ndarray:
        """Return `rows` of the distance matrix."""
        block = self._distances(take_rows(self.X, rows))
        np.fill_diagonal(block[:, rows], self.self_distances[rows])
        return block


def is_trivial(labels: np.ndarray, weights: np.ndarray | float = 1.0) -> bool:
    """Return whether there are under two clusters or only singletons, noise aside."""
    n_clusters = labels.max() + 1
    is_clustered = labels >= 0
    if n_clusters < 2:
        return True
    has_one_sample_each = n_clusters == np.count_nonzero(is_clustered)
    return bool(has_one_sample_each and not np.any(is_clustered & (weights > 1)))


class Partition:
    """The labels 0, 1, ... of the samples of a space, with -1 for noise.

    A *group* is a cluster or a single noise sample; the attribute `labels` numbers the
    groups. Sizes are total weights.
    """

    def __init__(self, space: MetricSpace, labels: np.ndarray) -> None:
        weights = space.weights
        self.space = space
        self.n_clusters = int(labels.max()) + 1
        self.is_trivial = is_trivial(labels, weights)
        self.is_noise = labels < 0
        self.labels = convert_noise_to_singletons(labels)
        self.sizes = np.bincount(self.labels, weights)
        self.n_groups = len(self.sizes)
        self.own_cluster_sizes = self.sizes[self.labels]
        # The weight of the rest of each sample's cluster, including its own copies.
        self.peer_weights = self.own_cluster_sizes - np.minimum(weights, 1)
        self.peer_weights *= ~self.is_noise
        # The copies of such a sample are coincident singletons.
        self.is_repeated_noise = self.is_noise & (weights > 1)

    def compute_group_averages(self, values: np.ndarray) -> np.ndarray:
        """Return the weighted mean of per-sample `values` in each group."""
        weighted = self.space.weights * values
        return compute_group_weights(self.labels, self.n_groups, weighted) / self.sizes

    @cached_property
    def centroids(self) -> Rows:
        """The mean of each group's rows of `X_shifted`."""
        space = self.space
        means = compute_group_means(
            space.X_shifted, self.labels, self.n_groups, space.weights
        )
        if space.metric != "cosine":
            return means
        min_norms = _MIN_RELATIVE_NORM * self.compute_group_averages(space.norms)
        is_nonzero = np.sqrt(compute_squared_norms(means)) >= min_norms
        return means if is_nonzero.all() else scale_rows(means, is_nonzero * 1.0)

    @cached_property
    def centroid_errors(self) -> np.ndarray:
        """A bound on each centroid's rounding error, independent of other groups.

        The sum of n rows errs by at most n / 2**53 of their total norm.
        """
        if self.space.metric == "cosine":
            return np.full(self.n_groups, TIE_TOLERANCE)
        fractions = np.minimum(np.bincount(self.labels) * 2.0**-50, TIE_TOLERANCE)
        return fractions * self.compute_group_averages(self.space.norms)

    @cached_property
    def centroid_distances(self) -> np.ndarray:
        """Each sample's distance to the centroid of its group."""
        distances = compute_paired_distances(
            self.space.X_shifted,
            self.centroids,
            self.labels,
            self.space.centroid_metric,
        )
        exceeds_error = distances > self.centroid_errors[self.labels]
        return distances * (self.peer_weights > 0) * exceeds_error
