"""The consensus rule of the threshold search, and the scaling of criterion curves."""

from collections.abc import Callable
from functools import partial

import numpy as np

from skcq._arrays.labels import find_outlier_clusters
from skcq._criteria.formulas import CRITERIA, Criterion, compute_silhouettes
from skcq._criteria.partitions import Partition
from skcq._criteria.statistics import Statistics
from skcq._typing import BoolArray, FloatArray

CONSENSUS_CRITERIA = ("c1", "c2", "c3", "c4", "silhouette")
# The keys of the consensus inputs. They contain a space to differ from scorer names.
SELECTION_SCORE = "selection score"
SEPARATED_COUNT = "separated count"
HAS_COVERAGE = "has coverage"
GROUP_COUNT = "group count"

# As in Raskutti and Leckie, section 5.
_NEAR_OPTIMAL = 0.95

# The penalty for each cluster equals the C4 contribution of this many rows.
ROWS_PER_CLUSTER = 1.5
# Without a minimum penalty, larger samples of one corpus give ever finer partitions.
LEAST_COST = 0.001
# At this silhouette, the nearest other cluster is 1.5 times as far as a row's own.
_MIN_SILHOUETTE = 1 / 3
# The fraction of a well-separated cluster that can be below `_MIN_SILHOUETTE`.
_MAX_TAIL_FRACTION = 0.1
# Well-separated clusters that cover a smaller fraction of the rows can be mere
# near-duplicates within a coarser structure.
_MIN_COVERAGE = 0.1
# Without that coverage, they count only if they contain this weighted number of rows.
_MIN_SEPARATED_SIZE = 10


def scale_curve(scores: FloatArray) -> FloatArray:
    """Map the finite scores to [0, 1], with the best at 1, and all others to NaN."""
    is_finite = np.isfinite(scores)
    scaled = np.where(is_finite, 1.0, np.nan)
    values = scores[is_finite]
    if len(values) and np.ptp(values) > 1e-12 * np.abs(values).max():
        scaled[is_finite] = (values - values.min()) / np.ptp(values)
    return scaled


def find_near_optimal(scores: FloatArray) -> BoolArray:
    """Return a mask of the scores within 5% of the best on the scaled curve."""
    if np.inf in scores:
        return scores == np.inf
    return scale_curve(scores) >= _NEAR_OPTIMAL


def _compute_selection_score(partition: Partition, statistics: Statistics) -> float:
    n_rows = partition.sizes.sum()
    silhouette = CRITERIA["silhouette"].formula(partition, statistics)
    c4_fraction = CRITERIA["c4"].formula(partition, statistics) / n_rows
    # The silhouette is biased towards partitions with one dominant cluster.
    same_cluster_fraction = partition.sizes @ partition.sizes / n_rows**2
    score = c4_fraction + silhouette * (2 - 1.5 * same_cluster_fraction)
    # C4 is biased towards small clusters. A high silhouette reduces their penalty.
    penalty = max(ROWS_PER_CLUSTER / n_rows, LEAST_COST) * (1 - silhouette)
    return float(score - partition.n_clusters * penalty)


def _measure_separation(
    partition: Partition, statistics: Statistics, sample_fraction: float
) -> dict[str, float]:
    """Return the inputs `SEPARATED_COUNT` and `HAS_COVERAGE`.

    The count is the weighted number of well-separated clusters minus that of the
    others, and 0 unless nearly all clusters are well separated.
    """
    sizes = partition.sizes
    is_tail = compute_silhouettes(partition, statistics) <= _MIN_SILHOUETTE
    tail_fractions = partition.compute_group_averages(is_tail)
    is_separated = tail_fractions <= _MAX_TAIL_FRACTION
    # An isolated row that joined a well-separated cluster adds no weight to it.
    core_sizes = np.where(is_separated, sizes * (1 - tail_fractions), sizes)
    # Two rows of a cluster can be close by chance, unless sampling has shrunk it.
    weights = np.maximum(1 - 2 / core_sizes, 0.05 / sample_fraction)
    weights *= ~find_outlier_clusters(sizes)
    # A cluster of identical rows counts as a singleton.
    weights *= partition.compute_group_averages(statistics["own_sum"]) > 0
    weighted_sizes = weights * sizes
    separated_size = weighted_sizes @ is_separated
    has_coverage = separated_size >= _MIN_COVERAGE * sizes.sum()
    is_large_enough = has_coverage or separated_size >= _MIN_SEPARATED_SIZE
    count = 0.0
    if is_large_enough and separated_size >= 0.95 * weighted_sizes.sum():
        count = float(weights @ np.where(is_separated, 1, -1))
    return {SEPARATED_COUNT: count, HAS_COVERAGE: float(has_coverage)}


def build_consensus_inputs(sample_fraction: float) -> dict[str, Criterion]:
    """Return the inputs of the consensus, for a sample of this fraction of the rows."""

    def get_separation(key: str, partition: Partition, statistics: Statistics) -> float:
        if key not in statistics:  # One call computes both keys.
            values = _measure_separation(partition, statistics, sample_fraction)
            statistics |= {name: np.array(value) for name, value in values.items()}
        return float(statistics[key])

    formulas: dict[str, Callable[[Partition, Statistics], float]] = {
        SELECTION_SCORE: _compute_selection_score,
        SEPARATED_COUNT: partial(get_separation, SEPARATED_COUNT),
        HAS_COVERAGE: partial(get_separation, HAS_COVERAGE),
        GROUP_COUNT: lambda partition, statistics: partition.n_groups,
    }
    return {
        key: CRITERIA["silhouette"]._replace(formula=formula)
        for key, formula in formulas.items()
    }


def compute_consensus(
    scores: FloatArray, separated_counts: FloatArray, group_counts: FloatArray
) -> FloatArray:
    """Return the selection scores, capped for partitions that merge separated clusters.

    The silhouette favors merging clusters that are far from all others, and C4 favors
    attaching isolated rows to any cluster.
    """
    if not np.any(separated_counts > 0):
        return scores
    tied = np.flatnonzero(separated_counts >= np.nanmax(separated_counts) - 1e-9)
    reference = tied[group_counts[tied].argmax()]
    is_coarser = group_counts < group_counts[reference]
    return np.minimum(scores, np.where(is_coarser, scores[reference] - 0.1, np.inf))
