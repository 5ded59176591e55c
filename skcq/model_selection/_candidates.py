"""Generation of candidates that are evenly spaced in the log of the cluster count."""

import math
from bisect import insort
from collections.abc import Iterable, Iterator
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from skcq._distances.metrics import has_nonzero_norm
from skcq._runtime.threads import dot_serial
from skcq._validation.arrays import check_weights
from skcq.model_selection._sweeps import Sweep
from skcq.model_selection._trials import ClusterBounds, Trial

_MAX_ROUNDS = 12
_N_INITIAL_ESTIMATES = 5
# An interval with a smaller relative width is not subdivided.
_MIN_RELATIVE_STEP = 1e-3


class _Granularity(NamedTuple):
    """How fine the partition of a trial is. Instances sort by `value`."""

    value: float
    label_bytes: bytes
    inlier_cluster_count: int
    outlier_fraction: float  # Of the rows, in outlier clusters or noise.
    # Outlier clusters and noise rows count with a weight of `outlier_fraction`.
    effective_cluster_count: float
    is_fine_enough: bool
    is_too_coarse: bool


class CandidateGenerator:
    """Propose parameter values, given the partitions that earlier values produced."""

    def __init__(self, sweep: Sweep, bounds: ClusterBounds) -> None:
        rows = sweep.inputs.rows
        high = max(bounds.low, int(min(bounds.high, sweep.max_cluster_count)))
        self._sweep = sweep
        self._bounds = bounds._replace(high=high)
        # Finer partitions are expensive, so only the gap values produce them.
        n_rows = int(sweep.inputs.total_weight)
        self._max_cluster_count = min(
            high, max(n_rows // 3, min(n_rows // 2, 1000), 4 * bounds.low)
        )
        weights = check_weights(sweep.inputs.weights, rows.shape[0])
        # Rows with zero norm under cosine are noise at every value.
        self._valid_weight = dot_serial(weights, has_nonzero_norm(rows, sweep.metric))
        self._trials: dict[float, Trial] = {}
        self._granularities: list[_Granularity] = []
        self._trials_by_partition: dict[bytes, list[Trial]] = {}
        self._returned_partitions: set[bytes] = set()
        self.gap_values = self.filter_new_values(sweep.find_gap_values())

    def record_trials(self, trials: list[Trial]) -> None:
        """Store the trials of the proposed values."""
        for trial in trials:
            self._trials[trial.value] = trial
            if trial.error is None:
                insort(self._granularities, self._measure_granularity(trial))
            is_candidate = (
                trial.n_clusters <= self._max_cluster_count
                or trial.value in self.gap_values
                or self._bounds.is_enforced_by_refit
            )
            if is_candidate and self._bounds.is_eligible(trial):
                key = trial.labels.tobytes()
                self._trials_by_partition.setdefault(key, []).append(trial)

    def iter_rounds(self, n_candidates: int) -> Iterator[list[float]]:
        """Yield lists of values. Record the trials of each before taking the next."""
        is_exact = self._sweep.parameter.is_count or self._sweep.has_exact_estimates
        n_estimates = n_candidates
        max_count: float = self._max_cluster_count
        if not is_exact:
            n_estimates = min(n_candidates, _N_INITIAL_ESTIMATES)
            # Inexact estimates give too many clusters, and fine fits are expensive.
            max_count = max(self._bounds.low, max_count / 3)
        counts = np.geomspace(self._bounds.low, max_count, n_estimates)
        estimates = self._sweep.estimate_values(counts)
        yield self.filter_new_values([*estimates, *self.gap_values])
        for _ in range(_MAX_ROUNDS):
            n_missing = n_candidates - len(self._trials_by_partition)
            values = [] if is_exact else self._extend_range()
            # Each round takes two thirds, so that later rounds can correct it.
            values = values or self._subdivide_intervals(n_missing - n_missing // 3)
            values = self.filter_new_values(values)
            if not values or len(self._trials) > 3 * n_candidates + 2 * _MAX_ROUNDS:
                return
            yield values

    def propose_neighbors(self, best: Trial, n_values: int) -> list[float]:
        """Return values on both sides of the range that gives the best partition."""
        equivalent = self._trials_by_partition.get(best.labels.tobytes(), [best])
        low = min(trial.value for trial in equivalent)
        high = max(trial.value for trial in equivalent)
        intervals = []
        if smaller := [value for value in self._trials if value < low]:
            intervals.append((max(smaller), low))
        if greater := [value for value in self._trials if value > high]:
            intervals.append((high, min(greater)))
        return self.filter_new_values(
            value
            for i, interval in enumerate(intervals)
            for value in _interpolate_values(
                *interval, (n_values + i) // len(intervals)
            )
        )

    def take_candidates(self, n_candidates: int) -> list[Trial]:
        """Return up to `n_candidates` distinct partitions that were not returned yet.

        If no trial was eligible, return all trials.
        """
        if not self._trials_by_partition:
            return _sort_by_value(self._trials.values())
        keys = self._trials_by_partition.keys() - self._returned_partitions
        self._returned_partitions |= keys
        # Among the values that give one partition, the median generalizes best.
        groups = (_sort_by_value(self._trials_by_partition[key]) for key in keys)
        trials = _sort_by_value(group[len(group) // 2] for group in groups)
        indices = np.linspace(0, len(trials) - 1, min(n_candidates, len(trials)))
        return [trials[int(index)] for index in indices.round()]

    def filter_new_values(self, values: Iterable[float]) -> list[float]:
        """Round and sort `values`, and drop those that are invalid or were tried."""
        rounded: set[float]
        if self._sweep.parameter.is_count:
            rounded = {round(value) for value in values}
        else:  # Six digits are readable, and hide the rounding error of distances.
            max_value = self._sweep.max_value
            rounded = {min(float(f"{value:.6g}"), max_value) for value in values}
        return sorted(
            value for value in rounded - self._trials.keys() if 0 < value < np.inf
        )

    def _measure_granularity(self, trial: Trial) -> _Granularity:
        inlier_count = len(trial.inlier_sizes)
        noise_weight = self._valid_weight - trial.sizes.sum()
        outlier_count = trial.n_clusters - inlier_count + max(noise_weight, 0)
        outlier_fraction = 1 - trial.inlier_sizes.sum() / max(self._valid_weight, 1)
        has_too_few = inlier_count < self._bounds.low
        is_fine = trial.n_clusters + noise_weight >= 0.7 * self._max_cluster_count
        return _Granularity(
            trial.value,
            trial.labels.tobytes(),
            inlier_count,
            float(outlier_fraction),
            effective_cluster_count=float(
                inlier_count + outlier_count * outlier_fraction
            ),
            is_fine_enough=bool(is_fine and not has_too_few),
            # Few clusters among many outliers mean that the threshold is too small.
            is_too_coarse=bool(has_too_few and outlier_fraction < 0.5),
        )

    def _extend_range(self) -> list[float]:
        """Return a value beyond each end of the range that is short of its bound."""
        if not self._granularities:
            return []
        finest = self._granularities[0]
        coarsest = self._granularities[-1]
        # Duplicate rows can keep the cluster count below the bound at any threshold.
        n_equal = sum(g.label_bytes == finest.label_bytes for g in self._granularities)
        has_converged = (
            self._granularities[n_equal - 1].value > 30 * finest.value
            and finest.inlier_cluster_count > 1
        )
        values = []
        if not (
            finest.is_fine_enough or has_converged or finest.outlier_fraction > 0.7
        ):
            values.append(finest.value / (1.5 if n_equal == 1 else 2**n_equal))
        if not coarsest.is_too_coarse and coarsest.value < self._sweep.max_value:
            values.append(coarsest.value * 2)
        return values

    def _subdivide_intervals(self, n_values: int) -> list[float]:
        """Return values that divide the widest intervals between adjacent trials."""
        widths = {}
        for left, right in pairwise(self._granularities):
            min_count, max_count = sorted(
                min(max(count, self._bounds.low - 1), self._max_cluster_count)
                for count in (
                    left.effective_cluster_count,
                    right.effective_cluster_count,
                )
            )
            is_divisible = (
                right.value >= left.value * (1 + _MIN_RELATIVE_STEP)
                and max_count - min_count > 1.5
            )
            if is_divisible and not left.is_too_coarse and not right.is_fine_enough:
                # A wide range of values can contain a plateau of separated clusters.
                ratio = max_count / max(min_count, 1) * right.value / left.value
                widths[left.value, right.value] = math.log(ratio)
        counts = dict.fromkeys(widths, 0)
        for _ in range(n_values if widths else 0):
            counts[max(widths, key=lambda key: widths[key] / (counts[key] + 1))] += 1
        return [
            value
            for interval, count in counts.items()
            for value in _interpolate_values(*interval, count)
        ]


def _sort_by_value(trials: Iterable[Trial]) -> list[Trial]:
    return sorted(trials, key=attrgetter("value"))


def _interpolate_values(start: float, stop: float, count: int) -> list[float]:
    """Return `count` geometrically spaced values strictly between the two ends."""
    return [start * (stop / start) ** ((i + 1) / (count + 1)) for i in range(count)]
