"""The formula of each criterion, and the table of criteria."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial, reduce, wraps
from itertools import islice
from operator import or_
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config

from skcq._criteria.partitions import MetricSpace, Partition
from skcq._criteria.statistics import Requires, Statistics, compute_statistics
from skcq._distances.kernels import get_tie_tolerance
from skcq._distances.moments import compute_group_maxima
from skcq._distances.pairwise import PairwiseDistances
from skcq._runtime.threads import dot_serial

type Formula[Result] = Callable[[Partition, Statistics], Result]

# A partition and its statistics hold about 16 float64 values per sample.
_BYTES_PER_SAMPLE = 16 * 8


def _memoize_formula(formula: Formula[np.ndarray]) -> Formula[np.ndarray]:
    """Store the result in the statistics, since several criteria use it."""

    @wraps(formula)
    def get_result(partition: Partition, statistics: Statistics) -> np.ndarray:
        if formula.__name__ not in statistics:
            statistics[formula.__name__] = formula(partition, statistics)
        return statistics[formula.__name__]

    return get_result


def _compute_c1(partition: Partition, statistics: Statistics) -> float:
    space = partition.space
    groups = np.arange(partition.n_groups)
    to_mean = space.distances_to_mean(partition.centroids, groups, 0 * groups)
    to_mean *= to_mean > partition.centroid_errors
    # A noise sample of weight w stands for w singletons.
    to_mean[partition.n_clusters :] *= partition.sizes[partition.n_clusters :]
    return dot_serial(space.weights, partition.centroid_distances) + to_mean.sum()


def _reduce_centroid_distances(
    partition: Partition, reduce_rows: Callable[[slice, np.ndarray], np.ndarray]
) -> np.ndarray:
    """Reduce each row of the centroids' distance matrix, whose diagonal is infinite."""
    result = np.empty(partition.n_groups)
    errors = partition.centroid_errors
    max_error = 2 * errors.max()

    def reduce_block(rows: slice, block: np.ndarray) -> None:
        np.fill_diagonal(block[:, rows], np.inf)
        if block.min() <= max_error:
            block[block <= errors[rows, None] + errors] = 0
        result[rows] = reduce_rows(rows, block)

    distances = PairwiseDistances(partition.centroids, partition.space.metric)
    distances.reduce_blocks(partition.centroids, reduce_block)
    return result


def _compute_c2(partition: Partition, statistics: Statistics) -> float:
    farthest = statistics["farthest_own"] * ~partition.is_noise
    diameters = compute_group_maxima(partition.labels, partition.n_groups, farthest)
    separations = _reduce_centroid_distances(
        partition, lambda _, block: block.min(axis=1)
    )
    has_extent = diameters > 0
    if not has_extent.any() or separations[has_extent].min() == 0:
        return np.inf
    return 1 / np.sum(diameters[has_extent] / separations[has_extent])


def _compute_c3(
    partition: Partition, statistics: Statistics, penalize_singletons: bool = False
) -> float:
    penalty = statistics["farthest"] if penalize_singletons else 0
    terms = np.where(partition.peer_weights > 0, statistics["farthest_own"], penalty)
    if partition.n_groups > 1:
        terms -= statistics["nearest_other"] * ~partition.is_repeated_noise
    return dot_serial(partition.space.weights, terms)


@_memoize_formula
def _compute_own_means(partition: Partition, statistics: Statistics) -> np.ndarray:
    """Return each sample's mean distance to the rest of its cluster, or 0 if none."""
    divisors = np.where(partition.peer_weights > 0, partition.peer_weights, np.inf)
    return partition.space.zero_rounding_errors(statistics["own_sum"] / divisors)


@_memoize_formula
def _find_correct_samples(partition: Partition, statistics: Statistics) -> np.ndarray:
    """Return a mask of the samples that count in C4."""
    space = partition.space
    is_correct = partition.peer_weights > 0
    if partition.n_groups > 1:
        other_weights = partition.sizes.sum() - partition.own_cluster_sizes
        others = space.zero_rounding_errors(statistics["other_sum"] / other_weights)
        tolerance = get_tie_tolerance(others, space.metric == "cosine")
        is_correct &= _compute_own_means(partition, statistics) < others - tolerance
    return is_correct


def _compute_c4(partition: Partition, statistics: Statistics) -> float:
    is_correct = _find_correct_samples(partition, statistics)
    return dot_serial(partition.space.weights, is_correct)


def _compute_dunn(partition: Partition, statistics: Statistics) -> float:
    separation = statistics["nearest_other"].min()
    diameter = statistics["farthest_own"].max()
    if separation <= 0 or partition.is_repeated_noise.any():
        return 0.0
    return separation / diameter if diameter > 0 else np.inf


def _compute_davies_bouldin(partition: Partition, statistics: Statistics) -> float:
    scatters = partition.compute_group_averages(partition.centroid_distances)

    def compute_max_ratios(rows: slice, block: np.ndarray) -> np.ndarray:
        if not block.all() or partition.is_repeated_noise.any():
            return np.array(np.inf)
        return np.divide(scatters[rows, None] + scatters, block, out=block).max(axis=1)

    return _reduce_centroid_distances(partition, compute_max_ratios).mean()


@_memoize_formula
def compute_silhouettes(partition: Partition, statistics: Statistics) -> np.ndarray:
    """Return the silhouette of each sample."""
    own = _compute_own_means(partition, statistics)
    nearest = partition.space.zero_rounding_errors(statistics["nearest_mean"])
    scales = np.maximum(own, nearest)
    is_defined = (partition.peer_weights > 0) & (scales > 0)
    return np.divide(nearest - own, scales, out=np.zeros(len(own)), where=is_defined)


def _compute_mean_silhouette(partition: Partition, statistics: Statistics) -> float:
    silhouettes = compute_silhouettes(partition, statistics)
    return dot_serial(partition.space.weights, silhouettes) / partition.sizes.sum()


class Criterion(NamedTuple):
    """The formula of a criterion and its properties."""

    title: str
    formula: Formula[float]
    requires: Requires
    greater_is_better: bool
    # Whether it has a value for a single cluster, and for only singletons.
    always_defined: bool = False


# C3 as Raskutti and Leckie print it, without a penalty for singletons.
UNPENALIZED_C3 = Criterion("C3", _compute_c3, Requires.EXTREMES, False, True)
CRITERIA = {
    "c1": Criterion("C1", _compute_c1, Requires.CENTROIDS, False, True),
    "c2": Criterion("C2", _compute_c2, Requires.CENTROIDS | Requires.EXTREMES, False),
    "c3": UNPENALIZED_C3._replace(
        formula=partial(_compute_c3, penalize_singletons=True)
    ),
    "c4": Criterion("C4", _compute_c4, Requires.SUMS, True, True),
    "dunn": Criterion("Dunn", _compute_dunn, Requires.OVERALL_EXTREMES, True),
    "davies_bouldin": Criterion(
        "Davies-Bouldin", _compute_davies_bouldin, Requires.CENTROIDS, False
    ),
    "silhouette": Criterion(
        "Silhouette", _compute_mean_silhouette, Requires.NEAREST_MEAN, True
    ),
}


def _iter_statistics(
    criteria: Iterable[Criterion], space: MetricSpace, partitions: Iterable[Partition]
) -> Iterator[tuple[Partition, Statistics]]:
    """Yield each partition with its statistics, in batches that fit working memory."""
    requires = reduce(or_, (criterion.requires for criterion in criteria), Requires(0))
    if Requires.CENTROIDS in requires and not space.has_centroids:
        raise ValueError(
            "C1, C2 and Davies-Bouldin need centroids, which are undefined for "
            f"metric={space.metric!r}. Use C3, C4, Dunn or the silhouette."
        )
    available_bytes = get_config()["working_memory"] * 2**20 / 2
    batch_size = max(1, int(available_bytes / (_BYTES_PER_SAMPLE * space.n_samples)))
    partitions = iter(partitions)
    while batch := list(islice(partitions, batch_size)):
        for statistics in compute_statistics(space, batch, requires):
            yield batch.pop(0), statistics  # Popping frees the cached centroids.


def prepare_partition(
    criterion: Criterion, space: MetricSpace, labels: ArrayLike, noise_label: object
) -> tuple[Partition, Statistics]:
    """Return the arguments of `criterion.formula`, or raise if it is undefined."""
    partition = space.build_partition(labels, noise_label)
    if partition.is_trivial and not criterion.always_defined:
        raise ValueError(
            f"{criterion.title} needs at least 2 clusters, one of them with at least 2 "
            f"samples. Number of labels is {partition.n_clusters} (excluding noise), "
            f"for n_samples={space.n_samples}."
        )
    return next(_iter_statistics([criterion], space, [partition]))


def evaluate_labels(
    criterion: Criterion, space: MetricSpace, labels: ArrayLike, noise_label: object
) -> float:
    """Return the value of `criterion` for unvalidated `labels`."""
    partition, statistics = prepare_partition(criterion, space, labels, noise_label)
    return float(criterion.formula(partition, statistics))


def evaluate_partitions(
    criteria: Mapping[str, Criterion],
    space: MetricSpace,
    partitions: Iterable[Partition],
) -> dict[str, np.ndarray]:
    """Return each criterion's value for each partition, NaN where it is undefined."""
    values: dict[str, list[float]] = {name: [] for name in criteria}
    for partition, statistics in _iter_statistics(criteria.values(), space, partitions):
        for name, criterion in criteria.items():
            is_defined = criterion.always_defined or not partition.is_trivial
            value = criterion.formula(partition, statistics) if is_defined else np.nan
            values[name].append(value)
    return {name: np.array(column, float) for name, column in values.items()}
