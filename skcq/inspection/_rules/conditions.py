"""Conditions and rules, and their evaluation in NumPy."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from skcq._typing import BoolArray, FloatArray, IntArray
from skcq.inspection._rules.variables import (
    MISSING,
    UNSEEN,
    CategoryVariable,
    OrderedVariable,
    Variable,
)

type Condition = Comparison | Membership
type VariableValues = Mapping[Variable, FloatArray]


@dataclass(frozen=True)
class Comparison:
    """`variable < threshold` if `is_less`, otherwise `variable >= threshold`.

    An infinite `threshold` only tests whether the value is missing.
    """

    variable: OrderedVariable
    threshold: float
    is_less: bool
    includes_missing: bool

    def evaluate(self, values: FloatArray) -> BoolArray:
        if self.threshold == np.inf:
            return np.isnan(values) == self.includes_missing
        # Every comparison with NaN is false, so a negated one includes missing values.
        compare = np.less if self.is_less != self.includes_missing else np.greater_equal
        return compare(values, self.threshold) != self.includes_missing

    def negate(self) -> Self:
        return replace(
            self, is_less=not self.is_less, includes_missing=not self.includes_missing
        )

    def __str__(self) -> str:
        title = self.variable.title
        if self.threshold == np.inf:
            return f"{title} is {'missing' if self.includes_missing else 'not missing'}"
        text = self.variable.format_comparison(self.threshold, self.is_less)
        return f"({text} or missing)" if self.includes_missing else text


@dataclass(frozen=True)
class Membership:
    """The code of `variable` is among `codes`, which may hold MISSING and UNSEEN."""

    variable: CategoryVariable
    codes: frozenset[int]

    def evaluate(self, values: FloatArray) -> BoolArray:
        table = np.zeros(len(self.variable.levels) - UNSEEN, bool)
        table[list(self.codes)] = True
        return table[values.astype(np.intp)]

    def negate(self) -> Self:
        all_codes = frozenset(range(UNSEEN, len(self.variable.levels)))
        return replace(self, codes=all_codes - self.codes)

    def __str__(self) -> str:
        is_negated = UNSEEN in self.codes
        codes = self.negate().codes if is_negated else self.codes
        names = [repr(self.variable.levels[code]) for code in sorted(codes - {MISSING})]
        names += ["missing"] * (MISSING in codes)
        title = self.variable.title
        if len(names) == 1:
            return f"{title} {'is not' if is_negated else 'is'} {names[0]}"
        return f"{title} {'not in' if is_negated else 'in'} ({', '.join(names)})"


class Rule[Label: Hashable](NamedTuple):
    """Rows that satisfy all `conditions` get `label`."""

    conditions: tuple[Condition, ...]
    label: Label


def evaluate_conditions(
    conditions: Sequence[Condition], values: VariableValues, row_count: int
) -> BoolArray:
    """Return a mask of the rows that satisfy all `conditions`."""
    mask = np.ones(row_count, bool)
    for condition in conditions:
        mask &= condition.evaluate(values[condition.variable])
    return mask


def find_first_matches[Label: Hashable](
    rules: Sequence[Rule[Label]], values: VariableValues, row_count: int
) -> IntArray:
    """Return the index of the first rule that each row satisfies."""
    indices = np.full(row_count, len(rules) - 1)
    for index in reversed(range(len(rules) - 1)):
        indices[evaluate_conditions(rules[index].conditions, values, row_count)] = index
    return indices
