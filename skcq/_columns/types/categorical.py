"""Categories without an order, booleans and numeric codes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skcq._columns.base import (
    RARE_FRACTION,
    CategoryColumn,
    ColumnType,
    FitContext,
    UninformativeColumnError,
)
from skcq._columns.containers import RawColumn, RawTable
from skcq._columns.identifiers import is_code_name
from skcq._columns.levels import (
    find_category_drop_reason,
    is_na_a_level,
    read_categories,
)
from skcq._columns.parsing import HIGH_CARDINALITY, MISSING_MARKERS, get_level_key
from skcq._typing import FloatArray

_MAX_LEVELS = 50


@dataclass(frozen=True, eq=False)
class CategoricalType(ColumnType[CategoryColumn]):
    """One indicator for each frequent level, or a single one for two levels.

    Attributes
    ----------
    has_na_level : bool
        Whether "NA" is a level and not a missing value.
    levels : tuple of str
        The encoded levels.
    pools_others : bool
        Whether rare and unseen levels set no indicator; otherwise they are missing.
    """

    name = "categorical"

    has_na_level: bool = False
    levels: tuple[str, ...] = ()
    pools_others: bool = False

    @classmethod
    def detect(
        cls, raw: RawColumn, table: RawTable, *, force: bool = False
    ) -> CategoryColumn | None:
        if not force and (column := cls._read_if_all_rare(raw)):
            return column
        return cls(is_na_a_level(raw.spellings)).read(raw, table)

    @classmethod
    def matches_name(cls, name: str) -> bool:
        return is_code_name(name)

    def read(self, raw: RawColumn, table: RawTable) -> CategoryColumn:
        extra_markers = set() if self.has_na_level else {"na"}
        return read_categories(raw, self, MISSING_MARKERS | extra_markers)

    def find_drop_reason(self, column: CategoryColumn, column_count: int) -> str:
        return find_category_drop_reason(column)

    def fit(self, column: CategoryColumn, context: FitContext) -> Self:
        totals = np.bincount(column.codes + 1, context.weights)[1:]
        fractions = totals / totals.sum()
        # Among many levels of similar frequency, a small fraction is not rare.
        cutoff = min(context.min_fraction, max(fractions.max() / 10, RARE_FRACTION))
        candidates = np.flatnonzero(fractions >= cutoff).tolist()
        keys = {i: get_level_key(column.levels[i]) for i in candidates}
        frequent = sorted(keys, key=lambda i: (-fractions[i], keys[i]))[:_MAX_LEVELS]
        other_fraction = 1 - fractions[frequent].sum()
        if context.min_fraction and other_fraction > 0.5:
            raise UninformativeColumnError("mostly rare values")
        pools_others = bool(other_fraction > max(2 * context.min_fraction, 1e-9))
        if len(frequent) + pools_others < 2:
            raise UninformativeColumnError("nearly constant")
        levels = tuple(column.levels[i] for i in sorted(frequent, key=keys.__getitem__))
        return replace(self, levels=levels, pools_others=pools_others)

    def transform(self, column: CategoryColumn) -> FloatArray:
        level_count = len(self.levels)
        # The last two rows are for pooled levels and for missing values.
        encodings = np.eye(level_count + 2, level_count, dtype=np.float32)
        encodings[-1] = np.nan
        if self._is_binary:
            encodings = encodings[:, 1:] * 2**0.5
        known = {get_level_key(level): i for i, level in enumerate(self.levels)}
        other = level_count if self.pools_others else -1
        indices = [known.get(get_level_key(level), other) for level in column.levels]
        return encodings[[*indices, -1]].take(column.codes, axis=0)

    def get_feature_names(self, name: str) -> list[str]:
        return [f"{name}_{level}" for level in self.levels[self._is_binary :]]

    def describe(self, column: CategoryColumn) -> str:
        description = f"category: {len(self.levels)} levels encoded"
        if rare_count := len(column.levels) - len(self.levels):
            treatment = "pooled" if self.pools_others else "treated as missing"
            description += f", {rare_count:,} rare {treatment}"
        return description

    @property
    def _is_binary(self) -> bool:
        return len(self.levels) == 2 and not self.pools_others

    @classmethod
    def _read_if_all_rare(cls, raw: RawColumn) -> CategoryColumn | None:
        """Skip normalizing many values that would be rare even when merged."""
        if raw.kind == "number":
            distinct_count = len(np.unique(raw.values))
            if distinct_count <= max(HIGH_CARDINALITY, len(raw.values) / 2):
                return None
            codes = np.full(len(raw.values), -1)
            return CategoryColumn(raw.name, cls(), codes, (), drop_reason="identifier")
        if len(raw.spellings) <= HIGH_CARDINALITY:
            return None
        is_frequent = raw.counts > max(RARE_FRACTION**2 * len(raw.values), 1)
        keys = {get_level_key(raw.spellings[i]) for i in np.flatnonzero(is_frequent)}
        if not keys <= MISSING_MARKERS | {"na"}:
            return None
        codes = np.where(is_frequent[raw.values], -1, raw.values)
        return CategoryColumn(raw.name, cls(), codes, raw.spellings, from_strings=True)
