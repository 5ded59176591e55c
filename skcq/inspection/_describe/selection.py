"""Selecting the strongest statements about a cluster, without redundant ones."""

from typing import NamedTuple

import numpy as np

from skcq._typing import FloatArray, IntArray
from skcq.inspection._describe.contrasts import DistinguishingFeature, FeatureProfile
from skcq.inspection._describe.sampling import sample_stratified
from skcq.inspection._describe.statistics import MIN_EFFECT, ColumnStatistics

# A statement needs this fraction of the strength of the cluster's strongest.
_MIN_RELATIVE_STRENGTH = 0.4
# Statements whose values correlate this strongly over the rows are redundant.
_MIN_REDUNDANT_CORRELATION = 0.85
# Two numeric columns are both worth reporting up to a higher rank correlation.
_MIN_REDUNDANT_RANK_CORRELATION = 0.95
_N_SAMPLED_ROWS = 2000


class _Candidate(NamedTuple):
    """A statement, and its values over a sample of the rows as unit vectors."""

    feature: DistinguishingFeature
    is_condition: bool
    deviations: FloatArray  # From the mean of all rows.
    residuals: FloatArray  # From the mean of each row's cluster.


class TableContrast:
    """Select each cluster's features among the statistics of all columns."""

    def __init__(self, statistics: list[ColumnStatistics], labels: IntArray) -> None:
        self._statistics = statistics
        self._strengths = np.array([each.strengths for each in statistics]).round(9)
        self._weights = np.array([each.weight for each in statistics])
        self._sample = sample_stratified(labels, _N_SAMPLED_ROWS, 2)
        self._sample_groups = labels[self._sample].astype(np.intp) + 1
        self._sample_sizes = np.maximum(np.bincount(self._sample_groups), 1)
        self._vectors: dict[tuple[int, str], tuple[FloatArray, FloatArray]] = {}

    def find_features(self, cluster: int, count: int) -> list[DistinguishingFeature]:
        selected: list[_Candidate] = []
        for index in self._rank_statistics(cluster, 10 * count):
            candidate = self._build_candidate(index, cluster)
            if not any(
                _are_redundant(named, candidate) or _is_implied(named, candidate)
                for named in selected
            ):
                selected.append(candidate)
            if len(selected) == count:
                break
        return [candidate.feature for candidate in selected]

    def compute_profiles(self) -> list[FeatureProfile]:
        return [
            profile for each in self._statistics for profile in each.compute_profiles()
        ]

    def _rank_statistics(self, cluster: int, count: int) -> list[int]:
        """Return the indices of up to `count` statistics, the most separating first."""
        if not self._statistics:
            return []
        strengths = self._strengths[:, cluster]
        threshold = max(MIN_EFFECT, _MIN_RELATIVE_STRENGTH * strengths.max())
        eligible = np.flatnonzero(strengths * self._weights >= threshold)

        def get_sort_key(index: int) -> tuple[float, bool, float]:
            # Strengths saturate at 1, so near ties are ordered by their margins. Of
            # one-hot columns, the one that is set comes first.
            statistics = self._statistics[index]
            is_negation = statistics.format_condition(cluster).endswith(" = no")
            margin = statistics.get_margin(cluster)
            return -round(float(strengths[index]), 2), is_negation, -round(margin, 6)

        return sorted(eligible.tolist(), key=get_sort_key)[:count]

    def _build_candidate(self, index: int, cluster: int) -> _Candidate:
        statistics = self._statistics[index]
        condition = statistics.format_condition(cluster)
        if (index, condition) not in self._vectors:
            values = statistics.evaluate_rows(cluster, self._sample)
            means = np.bincount(self._sample_groups, values) / self._sample_sizes
            self._vectors[index, condition] = (
                _normalize_vector(values - values.mean()),
                _normalize_vector(values - means[self._sample_groups]),
            )
        feature = statistics.build_feature(cluster)
        return _Candidate(feature, bool(condition), *self._vectors[index, condition])


def _normalize_vector(vector: FloatArray) -> FloatArray:
    norm = np.linalg.norm(vector)
    return vector / norm if norm > 1e-9 else np.zeros(len(vector))


def _are_redundant(first: _Candidate, second: _Candidate) -> bool:
    min_correlation = (
        _MIN_REDUNDANT_CORRELATION
        if first.is_condition or second.is_condition
        else _MIN_REDUNDANT_RANK_CORRELATION
    )
    if abs(first.deviations @ second.deviations) < min_correlation:
        return False
    if first.is_condition and second.is_condition:
        return True
    # Numeric columns that merely differ between the same clusters are separate facts.
    is_constant_within = not (first.residuals.any() or second.residuals.any())
    correlation_within = abs(float(first.residuals @ second.residuals))
    return is_constant_within or correlation_within >= _MIN_REDUNDANT_CORRELATION / 2


def _is_implied(named: _Candidate, other: _Candidate) -> bool:
    """Return whether the condition of `other` is expected, given that of `named`."""
    if not (named.is_condition and other.is_condition):
        return False
    meets_named = named.deviations > 0
    meets_other = other.deviations > 0
    n_named = meets_named.sum()
    n_both = np.sum(meets_named & meets_other)
    if not n_both:
        return False
    # All gold members are "not silver". And only members can be "not renewed", so that
    # is informative only if it is more frequent in the cluster than among members.
    is_expected = other.feature.value - n_both / n_named < MIN_EFFECT / 2
    return bool(n_both == n_named or (n_both == meets_other.sum() and is_expected))
