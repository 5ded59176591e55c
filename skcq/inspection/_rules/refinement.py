"""Pruning a rule list, and optimizing and rounding its thresholds."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from skcq._typing import FloatArray, IntArray
from skcq.inspection._rules.conditions import (
    Comparison,
    Condition,
    Membership,
    Rule,
    VariableValues,
    evaluate_conditions,
    find_first_matches,
)
from skcq.inspection._rules.variables import UNSEEN

_PASS_COUNT = 2
# Unless it is the only rule of its cluster, a rule must correct this fraction of the
# rows, and more than one row.
_MIN_GAIN_FRACTION = 0.001
_MIN_GAIN = 1.5
# Gains that differ by less than this are equal up to rounding errors.
_GAIN_TOLERANCE = 1e-7
# A threshold stays away from the ends of a distance gap that is wider than this
# fraction of the standard deviation, because new rows will fall into the gap.
_WIDE_GAP_FRACTION = 0.1


class TrainingSet(NamedTuple):
    """The values of the variables, cluster indices or -1, and weights with mean 1."""

    values: VariableValues
    labels: IntArray
    weights: FloatArray

    def select_rows(self, rows: IntArray) -> Self:
        values = {variable: column[rows] for variable, column in self.values.items()}
        return type(self)(values, self.labels[rows], self.weights[rows])


def compute_min_gain(row_count: int) -> float:
    """Return the weight of rows that a second rule for a cluster must correct."""
    return max(_MIN_GAIN, _MIN_GAIN_FRACTION * row_count)


def refine_rules(rules: list[Rule[int]], data: TrainingSet) -> list[Rule[int]]:
    """Optimize each rule given all others, and remove those that gain too little."""
    for _ in range(_PASS_COUNT):
        rules = _refine_backward(rules, data)
    return rules


def _refine_backward(rules: list[Rule[int]], data: TrainingSet) -> list[Rule[int]]:
    row_count = len(data.labels)
    min_gain = compute_min_gain(row_count)
    first_matches = find_first_matches(rules, data.values, row_count)
    rule_counts = Counter(rule.label for rule in rules)
    refined = [rules[-1]]
    # Whether the rules after the current one give a row its label.
    is_correct_later = data.labels == rules[-1].label
    for index in reversed(range(len(rules) - 1)):
        conditions, label = rules[index]
        is_correct = data.labels == label
        # The change in weighted agreement if the rule covers a row.
        gains = data.weights * (is_correct.astype(int) - is_correct_later)
        gains[first_matches < index] = 0
        conditions = _refine_conditions(conditions, data, gains)
        mask = evaluate_conditions(conditions, data.values, row_count)
        if gains[mask].sum() < (
            min_gain if rule_counts[label] > 1 else _GAIN_TOLERANCE
        ):
            rule_counts[label] -= 1
            continue
        if not conditions:
            refined.clear()
        refined.append(Rule(conditions, label))
        is_correct_later = np.where(mask, is_correct, is_correct_later)
    return refined[::-1]


def _refine_conditions(
    conditions: tuple[Condition, ...],
    data: TrainingSet,
    gains: FloatArray,
) -> tuple[Condition, ...]:
    """Return the conditions with each one optimized, or removed if it is redundant."""
    pending = list(conditions)
    refined: list[Condition] = []
    while pending:
        condition = pending.pop()
        mask = evaluate_conditions(pending + refined, data.values, len(gains))
        mask &= gains != 0
        all_values = data.values[condition.variable]
        values = all_values[mask]
        row_gains = gains[mask]
        if row_gains[~condition.evaluate(values)].sum() > -_GAIN_TOLERANCE:
            continue
        if isinstance(condition, Membership):
            refined.append(_simplify_membership(condition, values, row_gains))
        else:
            refined.append(
                _optimize_comparison(condition, values, row_gains, all_values)
            )
    return tuple(refined[::-1])


def _simplify_membership(
    condition: Membership, codes: FloatArray, gains: FloatArray
) -> Membership:
    """Return the shorter of a list of included levels and a list of excluded levels."""
    level_count = len(condition.variable.levels)
    level_gains = np.bincount(
        codes.astype(np.intp) - UNSEEN, gains, level_count - UNSEEN
    )
    included = np.flatnonzero(level_gains > _GAIN_TOLERANCE) + UNSEEN
    excluded = np.flatnonzero(level_gains < -_GAIN_TOLERANCE) + UNSEEN
    if UNSEEN in included:
        return replace(condition, codes=frozenset(excluded.tolist())).negate()
    return replace(condition, codes=frozenset(included.tolist()))


def _optimize_comparison(
    condition: Comparison, values: FloatArray, gains: FloatArray, all_values: FloatArray
) -> Comparison:
    """Return the comparison with the roundest threshold among those of highest gain."""
    if condition.threshold == np.inf:
        return condition
    is_missing = np.isnan(values)
    includes_missing = bool(gains[is_missing].sum() > _GAIN_TOLERANCE)
    distinct_values, ranks = np.unique(values[~is_missing], return_inverse=True)
    # Entry i is the gain of a threshold with i distinct values below it.
    totals = np.append(0, np.bincount(ranks, gains[~is_missing]).cumsum())
    totals = totals if condition.is_less else totals[-1] - totals
    optima = np.flatnonzero(totals > totals.max() - _GAIN_TOLERANCE)
    current = np.searchsorted(distinct_values, condition.threshold)
    best = optima[np.abs(optima - current).argmin()]
    if best in (0, len(distinct_values)):
        includes_present = (best > 0) == condition.is_less
        return Comparison(
            condition.variable, np.inf, includes_present, not includes_present
        )
    low, high = distinct_values[best - 1 : best + 1].tolist()
    finite_values = np.unique(all_values[np.isfinite(all_values)])
    resolution = np.diff(finite_values).min()
    is_wide = high - low > max(
        1.5 * resolution, _WIDE_GAP_FRACTION * finite_values.std()
    )
    margin = (high - low) / 4 if is_wide else 0
    threshold = condition.variable.round_threshold(low, high, margin)
    return replace(condition, threshold=threshold, includes_missing=includes_missing)
