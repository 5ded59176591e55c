"""Per-cluster statistics of categories, tags and boolean indicators."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from skcq._columns.base import RARE_FRACTION
from skcq._typing import BoolArray, FloatArray, IntArray
from skcq.inspection._describe.contrasts import DistinguishingFeature, FeatureProfile
from skcq.inspection._describe.formatting import FRACTION
from skcq.inspection._describe.statistics import (
    MIN_EFFECT,
    ColumnStatistics,
    ConditionStatistics,
    build_fraction_feature,
    compute_fraction_effects,
    find_comparable,
)

_MAX_NAMED_LEVELS = 3
# Each further level in a condition multiplies its effect by this, to favor short ones.
_LENGTH_PENALTY = 0.7
_MAX_TAGS_PER_CLUSTER = 3


class LevelTable:
    """The fraction and the effect size of each level in each cluster.

    `table` counts the rows with each level, and `counts` those with any value. Both
    start with the noise.
    """

    def __init__(self, table: IntArray, counts: IntArray, sizes: IntArray) -> None:
        self.inside = table[1:]
        self.totals = table.sum(axis=0)
        self.counts = counts[1:]
        self.n_rows = max(int(counts.sum()), 1)
        self._is_comparable = find_comparable(counts, sizes)
        self.effects = self.compute_effects(self.inside, self.totals)

    def compute_effects(self, inside: IntArray, totals: IntArray) -> FloatArray:
        """Return the effects of conditions, from their counts in each cluster."""
        counts = self.counts[:, None]
        effects = compute_fraction_effects(inside, totals, counts, self.n_rows)
        return effects * self._is_comparable[:, None]

    def find_reported_levels(self) -> BoolArray:
        """Return a mask of the levels that are frequent or distinguish a cluster."""
        is_informative = np.abs(self.effects).max(axis=0, initial=0) >= MIN_EFFECT
        return is_informative | (self.totals >= RARE_FRACTION * self.n_rows)

    def build_profile(self, title: str, column: str, level: int) -> FeatureProfile:
        fractions = self.inside[:, level] / np.where(self.counts, self.counts, np.nan)
        overall = self.totals[level] / self.n_rows
        effects = self.effects[:, level]
        return FeatureProfile(title, column, FRACTION, fractions, overall, effects)


class CategoryStatistics(ColumnStatistics):
    """The fractions of the levels of a column, such as "city = Bern or Oslo (80%)".

    `codes` are indices into `levels`, with -1 for a missing value. Codes past the last
    level are counted but never named. If `is_ordered`, a condition can also be a
    range, such as "size >= medium".
    """

    def __init__(
        self,
        name: str,
        levels: Sequence[str],
        codes: IntArray,
        labels: IntArray,
        sizes: IntArray,
        *,
        is_ordered: bool = False,
    ) -> None:
        self.name = name
        self._levels = levels
        self._codes = codes
        # The codes are dense, so this needs none of `contingency_matrix`'s sorting.
        shape = len(sizes) + 1, len(levels) + 2
        cells = np.multiply(labels, shape[1], dtype=np.intp)
        cells += np.minimum(codes, len(levels))
        cells += shape[1] + 1
        table = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)[:, 1:]
        self._table = LevelTable(table[:, :-1], table.sum(axis=1), sizes)
        self._lowercase_levels = [level.lower() for level in levels]
        self._is_boolean = {"yes", "no"} <= set(self._lowercase_levels)

        effects = self._table.effects
        max_levels = 1 if self._is_boolean else _MAX_NAMED_LEVELS  # Not "yes or no".
        best = np.argsort(-effects, axis=1, kind="stable")[:, :max_levels]
        gains = np.take_along_axis(effects, best, axis=1).cumsum(axis=1)
        scores = gains * _LENGTH_PENALTY ** np.arange(gains.shape[1])
        n_named = scores.argmax(axis=1) + 1
        self.strengths = np.maximum(gains[np.arange(len(sizes)), n_named - 1], 0)
        self._named_levels = [
            row[:count] for row, count in zip(best.tolist(), n_named, strict=True)
        ]
        self._is_range = np.zeros(len(sizes), bool)
        if is_ordered:
            self._choose_ranges()

    def _choose_ranges(self) -> None:
        """Name consecutive levels where they separate a cluster better."""
        table = self._table
        inside = np.pad(table.inside.cumsum(axis=1), ((0, 0), (1, 0)))
        totals = np.pad(table.totals.cumsum(), (1, 0))
        for length in range(2, len(self._levels)):
            effects = table.compute_effects(
                inside[:, length:] - inside[:, :-length],
                totals[length:] - totals[:-length],
            )
            # A longer condition must add more than a few rows.
            lengths = np.array(list(map(len, self._named_levels)))
            min_effects = self.strengths + np.where(lengths < length, 0.05, -1e-9)
            for cluster in np.flatnonzero(effects.max(axis=1) > min_effects):
                start = int(effects[cluster].argmax())
                self.strengths[cluster] = effects[cluster, start]
                self._named_levels[cluster] = list(range(start, start + length))
                self._is_range[cluster] = True

    def format_condition(self, cluster: int) -> str:
        indices = self._named_levels[cluster]
        levels = [self._levels[index] for index in indices]
        if not self._is_range[cluster]:
            return f"{self.name} = {' or '.join(levels)}"
        if indices[0] == 0:
            return f"{self.name} <= {levels[-1]}"
        if indices[-1] == len(self._levels) - 1:
            return f"{self.name} >= {levels[0]}"
        return f"{self.name} from {levels[0]} to {levels[-1]}"

    def build_feature(self, cluster: int) -> DistinguishingFeature:
        table = self._table
        levels = self._named_levels[cluster]
        return build_fraction_feature(
            self.format_condition(cluster),
            self.name,
            table.inside[cluster, levels].sum() / table.counts[cluster],
            table.totals[levels].sum() / table.n_rows,
        )

    def evaluate_rows(self, cluster: int, rows: IntArray) -> BoolArray:
        return (self._codes[rows, None] == self._named_levels[cluster]).any(axis=1)

    def compute_profiles(self) -> list[FeatureProfile]:
        is_reported = self._table.find_reported_levels()
        # The fraction of one level follows from those of the others.
        if self._is_boolean:
            is_reported[self._lowercase_levels.index("yes")] = True
            is_reported[self._lowercase_levels.index("no")] = False
        elif len(self._levels) == 2:
            is_reported[1] = False
        return [
            self._table.build_profile(
                f"{self.name} = {self._levels[level]}", self.name, level
            )
            for level in np.flatnonzero(is_reported).tolist()
        ]


class IndicatorStatistics(ConditionStatistics):
    """The fraction of each cluster that meets one `condition`, given as a row mask."""

    def __init__(
        self,
        name: str,
        condition: str,
        mask: BoolArray,
        labels: IntArray,
        sizes: IntArray,
        weight: float = 1.0,
    ) -> None:
        self.name = name
        self.weight = weight
        self._condition = condition
        self._mask = mask
        counts = np.append(len(labels) - sizes.sum(), sizes)
        table = np.bincount(labels[mask] + 1, minlength=len(counts))
        self._table = LevelTable(table[:, None], counts, sizes)
        self._set_counts(table[1:], np.full(len(sizes), table.sum()), counts, sizes)

    def format_condition(self, cluster: int) -> str:
        return self._condition

    def evaluate_rows(self, cluster: int, rows: IntArray) -> BoolArray:
        return self._mask[rows]

    def compute_profiles(self) -> list[FeatureProfile]:
        if not self._table.find_reported_levels()[0]:
            return []
        return [self._table.build_profile(self._condition, self.name, 0)]


def compute_term_profiles(
    term: str, has_term: BoolArray, labels: IntArray
) -> list[FeatureProfile]:
    """Return the profile of a term, or nothing if it is rare and uninformative."""
    sizes = np.bincount(labels + 1)[1:]
    return IndicatorStatistics(term, term, has_term, labels, sizes).compute_profiles()


class TagStatistics(ConditionStatistics):
    """The fraction of each cluster with its `rank`-th most distinguishing tag."""

    def __init__(
        self,
        name: str,
        tags: Sequence[str],
        indicators: sparse.csc_array,
        table: LevelTable,
        rank: int,
    ) -> None:
        self.name = name
        self._tags = tags
        self._indicators = indicators
        self._table = table
        self._rank = rank
        self._named_tags = np.argsort(-table.effects, axis=1, kind="stable")[:, rank]
        cells = np.arange(len(table.counts)), self._named_tags
        self.strengths = np.maximum(table.effects[cells], 0)
        self._fractions = table.inside[cells] / table.counts
        self._overall = table.totals[self._named_tags] / table.n_rows

    def _format_tag(self, tag: int) -> str:
        return f"{self.name} has {self._tags[tag]}"

    def format_condition(self, cluster: int) -> str:
        return self._format_tag(self._named_tags[cluster])

    def evaluate_rows(self, cluster: int, rows: IntArray) -> BoolArray:
        return self._indicators[:, [self._named_tags[cluster]]].toarray()[rows, 0]

    def compute_profiles(self) -> list[FeatureProfile]:
        if self._rank > 0:  # The first rank reports all tags.
            return []
        return [
            self._table.build_profile(self._format_tag(tag), self.name, tag)
            for tag in np.flatnonzero(self._table.find_reported_levels()).tolist()
        ]


def compute_tag_statistics(
    name: str,
    tags: Sequence[str],
    indicators: sparse.csr_array,
    labels: IntArray,
    sizes: IntArray,
) -> list[TagStatistics]:
    """Return statistics that name each cluster's best tags. No tag is a value too."""
    by_tag = indicators[:, : len(tags)].tocsc()
    rows, columns = by_tag.nonzero()
    counts = np.append(len(labels) - sizes.sum(), sizes)
    shape = len(counts), len(tags)
    cells = np.ravel_multi_index((labels[rows] + 1, columns), shape)
    tag_counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
    table = LevelTable(tag_counts, counts, sizes)
    ranks = range(min(_MAX_TAGS_PER_CLUSTER, len(tags)))
    return [TagStatistics(name, tags, by_tag, table, rank) for rank in ranks]
