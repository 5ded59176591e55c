"""Comparing the clusters of a table, column by column."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from sklearn.base import BaseEstimator

from skcq._columns.base import (
    RARE_FRACTION,
    AmountColumn,
    CategoryColumn,
    Column,
    TagColumn,
    TextColumn,
    VectorColumn,
)
from skcq._columns.formatting import SECONDS_PER_DAY, compute_time_of_day
from skcq._runtime.threads import map_threads, split_into_tasks
from skcq._typing import FloatArray, IntArray
from skcq.inspection._describe.categorical import (
    CategoryStatistics,
    IndicatorStatistics,
    compute_tag_statistics,
)
from skcq.inspection._describe.cyclic import CyclicStatistics
from skcq.inspection._describe.neighborhoods import (
    PositionStatistics,
    VectorStatistics,
)
from skcq.inspection._describe.numeric import NumericStatistics
from skcq.inspection._describe.selection import TableContrast
from skcq.inspection._describe.statistics import MIN_EFFECT, ColumnStatistics
from skcq.inspection._describe.terms import Vocabulary

# Only the most frequent levels are named, so that a contingency table stays this small.
_MAX_TABLE_CELLS = 10**6
# One topic has many wordings, so a term is named from half the usual effect.
_TERM_WEIGHT = 2.0
_BOOLEAN_LEVELS = {"true": "yes", "false": "no"}


class TableContrastFactory:
    """A `ContrastFactory` for the parsed columns of a table."""

    def __init__(
        self, columns: list[Column], vectorizer: BaseEstimator | None = None
    ) -> None:
        self._columns = columns
        self._vectorizer = vectorizer

    @cached_property
    def _vocabularies(self) -> dict[str, Vocabulary]:
        return {
            column.name: Vocabulary.from_texts(column.texts, self._vectorizer)
            for column in self._columns
            if isinstance(column, TextColumn)
        }

    def __call__(self, rows: slice | IntArray, labels: IntArray) -> TableContrast:
        sizes = np.bincount(labels + 1)[1:]
        # Every column permutes the labels, which is faster with a small dtype.
        small_labels = labels.astype(np.int16) if len(sizes) < 2**15 - 1 else labels

        def compute_block(block: slice) -> list[ColumnStatistics]:
            return [
                statistics
                for column in self._columns[block]
                for compute in (_compute_value_statistics, _compute_missing_statistics)
                for statistics in compute(column, rows, small_labels, sizes)
            ]

        blocks = split_into_tasks(len(self._columns), 200 * len(labels))
        results = map_threads(compute_block, blocks)
        statistics = [each for result in results for each in result]
        for name, vocabulary in self._vocabularies.items():
            statistics += [
                IndicatorStatistics(
                    name, f'"{term}" in {name}', mask, labels, sizes, _TERM_WEIGHT
                )
                for term, mask in vocabulary(rows, labels).find_leading_terms().items()
            ]
        return TableContrast(statistics, labels)


def _compute_value_statistics(
    column: Column, rows: slice | IntArray, labels: IntArray, sizes: IntArray
) -> Iterator[ColumnStatistics]:
    """Yield the statistics of a column's values. Texts are handled by the caller."""
    if column.missing_mask[rows].all():
        return
    max_levels = max(_MAX_TABLE_CELLS // max(len(sizes), 1), 20)
    match column:
        case AmountColumn():
            yield from _compute_amount_statistics(column, rows, labels, sizes)
        case CategoryColumn(name=name, codes=codes):
            levels = [
                _BOOLEAN_LEVELS.get(level.lower(), level)
                for level in column.levels[:max_levels]
            ]
            is_ordered = column.is_ordered and len(column.levels) <= max_levels
            yield CategoryStatistics(
                name, levels, codes[rows], labels, sizes, is_ordered=is_ordered
            )
        case TagColumn(name=name, tags=tags, indicators=indicators):
            yield from compute_tag_statistics(
                name, tags[:max_levels], indicators[rows], labels, sizes
            )
        case VectorColumn(name=name, vectors=vectors):
            indices = np.arange(len(vectors))[rows]
            yield VectorStatistics(name, vectors[rows], indices, labels, sizes)


def _compute_amount_statistics(
    column: AmountColumn, rows: slice | IntArray, labels: IntArray, sizes: IntArray
) -> Iterator[ColumnStatistics]:
    name = column.name
    values = column.values[rows]
    if column.partner is not None:
        longitudes = column.partner.values[rows]
        # The latitude column reports the position once, for both columns.
        if column.axis == "latitude" and not np.isnan(longitudes).all():
            names = name, column.partner.name
            yield PositionStatistics(names, values, longitudes, labels, sizes)
    elif column.period is not None:
        is_clock = column.quantity == "duration" and column.period == SECONDS_PER_DAY
        yield CyclicStatistics(
            name, values, column.period, labels, sizes, is_clock=is_clock
        )
    elif column.quantity == "number" and _is_binary(values):
        codes = np.nan_to_num(values, nan=-1).astype(np.int64)
        yield CategoryStatistics(name, ("no", "yes"), codes, labels, sizes)
    else:
        yield NumericStatistics(
            name, values, labels, sizes, column.quantity, column.time_zone
        )
    if column.quantity == "date":
        times = compute_time_of_day(values, column.time_zone)
        # Dates that were converted between time zones vary by the DST shift only.
        if len(np.unique(times[~np.isnan(times)])) > 2:
            yield CyclicStatistics(
                name, times, SECONDS_PER_DAY, labels, sizes, is_clock=True
            )


def _compute_missing_statistics(
    column: Column, rows: slice | IntArray, labels: IntArray, sizes: IntArray
) -> Iterator[ColumnStatistics]:
    """Yield the statistics of a column's missing values, if they mark a cluster."""
    mask = column.missing_mask[rows]
    if 0 < np.count_nonzero(mask) < (1 - RARE_FRACTION) * len(mask):
        condition = f"{column.name} is missing"
        statistics = IndicatorStatistics(column.name, condition, mask, labels, sizes)
        if statistics.strengths.max(initial=0) >= MIN_EFFECT:
            yield statistics


def _is_binary(values: FloatArray) -> bool:
    # The first values rule out most columns without a full pass.
    return all(
        ((part == 0) | (part == 1) | np.isnan(part)).all()
        for part in (values[:64], values)
    )
