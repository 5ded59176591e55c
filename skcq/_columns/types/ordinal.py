"""Categories whose levels have an order."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from skcq._columns.base import (
    CategoryColumn,
    ColumnType,
    FitContext,
    UninformativeColumnError,
)
from skcq._columns.containers import RawColumn, RawTable
from skcq._columns.levels import find_category_drop_reason, read_categories, sort_levels
from skcq._columns.parsing import MISSING_AMOUNT_MARKERS, is_tolerable, normalize_string
from skcq._columns.scaling import Scaling, fit_scaling
from skcq._typing import FloatArray

_MAX_SPELLINGS = 60
# Levels in increasing order. A slash separates synonyms.
_SCALES = (
    "none, very low, low, medium/med/mid/middle/moderate/normal/average, high,"
    " very high/vhigh, urgent/critical/extreme",
    "none, very small/tiny, small, medium/med, large/big, very large/extra large/huge",
    "xxs, xs, s, m, l, xl, xxl/2xl, xxxl/3xl",
    "none, minimal, mild/minor/slight, moderate, severe/major/serious, critical",
    "terrible/very poor/very bad, poor/bad, fair/average/ok/okay, good,"
    " very good/great, excellent, outstanding",
    "never, rarely/seldom, sometimes/occasionally, often/frequently,"
    " usually/very often, always",
    "never, yearly/annually, quarterly, monthly, weekly, daily",
    "strongly disagree, disagree, somewhat disagree/slightly disagree,"
    " neutral/neither agree nor disagree/undecided, somewhat agree/slightly agree,"
    " agree, strongly agree",
    "very dissatisfied/very unsatisfied, dissatisfied/unsatisfied,"
    " somewhat dissatisfied, neutral, somewhat satisfied, satisfied, very satisfied",
    "very unlikely, unlikely, neutral, likely, very likely",
    "very negative, negative, neutral, positive, very positive",
    "beginner/novice, intermediate, advanced, expert",
    "bronze, silver, gold, platinum, diamond",
)
_SCALE_RANKS = [
    {
        synonym: float(rank)
        for rank, level in enumerate(scale.split(", "))
        for synonym in level.split("/")
    }
    for scale in _SCALES
]
_BOUND = r"[$£€]?\d[\d,.]*k?"
_INTERVAL = re.compile(
    rf"(?P<below><|≤|under|less than|up to)?=?(?P<above>>|≥|over|more than)?=? ?"
    rf"(?P<low>{_BOUND})(?P<rest> ?(\+|or more|(-|\u2013|to) ?(?P<high>{_BOUND})))?"
    r"( [a-z]+)?"
)
_BRACKETED = re.compile(r"[(\[](\S+), (\S+)[)\]]")


def _get_key(level: str) -> str:
    return normalize_string(level.replace("_", " "))


def _parse_bound(text: str) -> float:
    digits = re.match(r"\d+(\.\d+)?", re.sub(r"[^\d.]", "", text))
    assert digits is not None
    return float(digits[0]) * (1000 if text.endswith("k") else 1)


def _rank_intervals(keys: Iterable[str]) -> dict[str, float]:
    """Rank disjoint intervals such as "<18", "18-24" and "65+", or return {}."""
    intervals = {}
    has_interval = False
    for key in keys:
        if not (match := _INTERVAL.fullmatch(_BRACKETED.sub(r"\1-\2", key))):
            return {}
        low = _parse_bound(match["low"])
        high = _parse_bound(match["high"]) if match["high"] else low
        intervals[key] = low, high, bool(match["above"]) - bool(match["below"])
        has_interval |= any(match.group("below", "above", "rest"))
    order = sorted(intervals, key=intervals.__getitem__)
    # Months such as "2024-01" and scores such as "2-1" are not sorted bounds.
    bounds = [bound for key in order for bound in intervals[key][:2]]
    if not has_interval or bounds != sorted(bounds):
        return {}
    return {key: float(rank) for rank, key in enumerate(order)}


@dataclass(frozen=True, eq=False)
class OrdinalType(ColumnType[CategoryColumn]):
    """The scaled rank of each level.

    Attributes
    ----------
    ranks : dict of str to float
        The rank of each normalized level. Other levels are missing values.
    scaling : dict
        The fields of a `Scaling`.
    """

    name = "ordinal"

    ranks: dict[str, float] = field(default_factory=dict)
    scaling: dict[str, float] = field(default_factory=dict)

    @classmethod
    def detect(
        cls, raw: RawColumn, table: RawTable, *, force: bool = False
    ) -> CategoryColumn | None:
        if raw.order:
            return cls(cls._rank_keys(raw.order)).read(raw, table)
        if force and raw.kind == "number":
            return cls(cls._rank_keys(raw.convert_to_strings().spellings)).read(raw, {})
        if not 0 < len(raw.spellings) <= _MAX_SPELLINGS or raw.kind == "text":
            return None
        keys = set(map(_get_key, raw.spellings))
        for ranks in (*_SCALE_RANKS, _rank_intervals(keys - MISSING_AMOUNT_MARKERS)):
            used = sorted({ranks[key] for key in keys & ranks.keys()})
            if len(used) < (2 if force else 3):
                continue
            # Observed levels are equally spaced, and the others are interpolated.
            spaced = np.interp(list(ranks.values()), used, np.arange(len(used)))
            reader = cls(dict(zip(ranks, spaced.tolist(), strict=True)))
            if column := reader._read_if_covered(raw):
                return column
        return None

    def read(self, raw: RawColumn, table: RawTable) -> CategoryColumn:
        column = read_categories(raw, self, MISSING_AMOUNT_MARKERS - self.ranks.keys())
        return sort_levels(column, self._get_level_ranks(column))

    def find_drop_reason(self, column: CategoryColumn, column_count: int) -> str:
        return find_category_drop_reason(column) if len(column.levels) < 2 else ""

    def fit(self, column: CategoryColumn, context: FitContext) -> Self:
        ranks = self._get_row_ranks(column)
        if np.isnan(ranks).all():
            raise UninformativeColumnError("empty")
        scaling = fit_scaling(ranks, replace(context, is_linear=True), column.name)
        return replace(self, scaling=scaling._asdict())

    def transform(self, column: CategoryColumn) -> FloatArray:
        return Scaling(**self.scaling).apply(self._get_row_ranks(column))[:, None]

    def get_feature_names(self, name: str) -> list[str]:
        return [name]

    def describe(self, column: CategoryColumn) -> str:
        levels = [level for level in column.levels if _get_key(level) in self.ranks]
        shown = levels if len(levels) <= 7 else [*levels[:3], "...", levels[-1]]
        return f"ordinal: {' < '.join(shown)}"

    @staticmethod
    def _rank_keys(levels: Iterable[str]) -> dict[str, float]:
        return {_get_key(level): float(i) for i, level in enumerate(levels) if level}

    def _read_if_covered(self, raw: RawColumn) -> CategoryColumn | None:
        """Read `raw` if `ranks` has the levels of nearly all its rows."""
        if not 0 < len(raw.spellings) <= _MAX_SPELLINGS or raw.kind == "text":
            return None
        keys = list(map(_get_key, raw.spellings))
        known_count = raw.counts[[key in self.ranks for key in keys]].sum()
        is_unknown = [
            key not in self.ranks and key not in MISSING_AMOUNT_MARKERS for key in keys
        ]
        if known_count and is_tolerable(raw.counts[is_unknown].sum(), known_count):
            return self.read(raw, {})
        return None

    def _get_level_ranks(self, column: CategoryColumn) -> FloatArray:
        keys = map(_get_key, column.levels)
        return np.array([self.ranks.get(key, np.nan) for key in keys])

    def _get_row_ranks(self, column: CategoryColumn) -> FloatArray:
        return np.append(self._get_level_ranks(column), np.nan)[column.codes]
