"""Learning a rule list by sequential covering with decision trees."""

import heapq
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier

from skcq._typing import BoolArray, FloatArray, IntArray
from skcq.inspection._rules.conditions import (
    Comparison,
    Condition,
    Membership,
    Rule,
    evaluate_conditions,
)
from skcq.inspection._rules.refinement import (
    TrainingSet,
    compute_min_gain,
    refine_rules,
)
from skcq.inspection._rules.variables import UNSEEN, CategoryVariable, OrderedVariable

# A tree is fitted to at most this many rows inside and outside its cluster.
_MAX_POSITIVE_COUNT = 500
_MAX_NEGATIVE_COUNT = 1500
# The prior weight m of the m-estimate of precision, as a fraction of the rows and as a
# minimum. A larger m prefers general rules to pure ones.
_PRIOR_FRACTION = 0.002
_MIN_PRIOR_WEIGHT = 8.0
# Each rule of a cluster multiplies its m by this factor, which keeps the list short.
_PRIOR_GROWTH = 1.25
_MAX_RULES_PER_CLUSTER = 20


class _Candidate(NamedTuple):
    score: float
    conditions: tuple[Condition, ...]
    # The length of the rule list for which the score is valid.
    rule_count: int


def learn_rules(data: TrainingSet, max_conditions: int) -> list[Rule]:
    """Return rules whose labels are cluster indices. The last has no condition.

    Each step appends the most precise node of a one-versus-rest tree, and removes the
    rows that it covers. A tree is refitted only when its candidate's score has dropped.
    """
    learner = _RuleLearner(data, max_conditions)
    # A cluster without a candidate may get one once other clusters are covered.
    rule_count = -1
    while rule_count < len(learner.rules):
        rule_count = len(learner.rules)
        learner.append_rules()
    default = _find_plurality_label(data, learner.remaining)
    return refine_rules([*learner.rules, Rule((), default)], data)


def _find_plurality_label(data: TrainingSet, rows: IntArray) -> int:
    return int(np.bincount(data.labels[rows] + 1, data.weights[rows]).argmax()) - 1


class _RuleLearner:
    """Builds `rules`, and tracks the `remaining` rows that none of them covers."""

    def __init__(self, data: TrainingSet, max_conditions: int) -> None:
        self.rules: list[Rule[int]] = []
        self._data = data
        self._max_conditions = max_conditions
        self._variables = list(data.values)
        self._prior_weight = max(_MIN_PRIOR_WEIGHT, _PRIOR_FRACTION * len(data.labels))
        # In random order, so that any prefix is a sample.
        self.remaining = np.random.default_rng(0).permutation(len(data.labels))
        # Trees compute in float32, which represents ranks exactly but not values.
        self._ranks = np.empty((len(data.labels), len(data.values)), np.float32)
        self._distinct_values = []
        for index, values in enumerate(data.values.values()):
            distinct_values, ranks = np.unique(values, return_inverse=True)
            self._ranks[:, index] = np.where(np.isnan(values), np.nan, ranks)
            self._distinct_values.append(distinct_values)

    def append_rules(self) -> None:
        """Append the best candidate until no cluster has one."""
        clusters = np.unique(self._data.labels[self.remaining]).tolist()
        queue = [(-np.inf, cluster) for cluster in clusters if cluster >= 0]
        candidates: dict[int, _Candidate | None] = {}
        while queue:
            cluster = heapq.heappop(queue)[1]
            candidate = candidates.get(cluster)
            if candidate is not None and candidate.rule_count == len(self.rules):
                self.rules.append(Rule(candidate.conditions, cluster))
                self.remaining = self.remaining[~self._evaluate(candidate.conditions)]
            else:
                candidate = candidates[cluster] = self._find_candidate(
                    cluster, candidate
                )
            if candidate is not None:
                heapq.heappush(queue, (-candidate.score, cluster))

    def _find_candidate(
        self, cluster: int, previous: _Candidate | None
    ) -> _Candidate | None:
        """Return the best rule whose most frequent label is `cluster`, if any."""
        is_positive = self._data.labels[self.remaining] == cluster
        own_rule_count = sum(rule.label == cluster for rule in self.rules)
        if (
            is_positive.all()
            or not is_positive.any()
            or own_rule_count == _MAX_RULES_PER_CLUSTER
        ):
            return None
        weights = self._data.weights[self.remaining]
        positive_weights = weights * is_positive
        min_weight = compute_min_gain(len(self._data.labels)) if own_rule_count else 0
        if positive_weights.sum() < min_weight:
            return None
        prior = positive_weights.sum() / weights.sum()
        prior_weight = self._prior_weight * _PRIOR_GROWTH**own_rule_count

        def score_rule(conditions: tuple[Condition, ...]) -> _Candidate | None:
            covered = np.flatnonzero(self._evaluate(conditions))
            correct_weight = positive_weights[covered].sum()
            if correct_weight <= min_weight or len(covered) == len(self.remaining):
                return None
            if _find_plurality_label(self._data, self.remaining[covered]) != cluster:
                return None
            score = (correct_weight + prior_weight * prior) / (
                weights[covered].sum() + prior_weight
            )
            return _Candidate(score, conditions, len(self.rules))

        rescored = previous and score_rule(previous.conditions)
        if previous and rescored and rescored.score >= previous.score:
            return rescored
        candidates = [
            *map(score_rule, self._generate_tree_paths(is_positive)),
            rescored,
        ]
        return max(filter(None, candidates), key=lambda each: each.score, default=None)

    def _evaluate(self, conditions: Sequence[Condition]) -> BoolArray:
        row_count = len(self._data.labels)
        mask = evaluate_conditions(conditions, self._data.values, row_count)
        return mask[self.remaining]

    def _generate_tree_paths(
        self, is_positive: BoolArray
    ) -> Iterator[tuple[Condition, ...]]:
        """Fit a tree, and yield the conditions of nodes enriched in positives."""
        positives = self.remaining[is_positive]
        negatives = self.remaining[~is_positive]
        samples = positives[:_MAX_POSITIVE_COUNT], negatives[:_MAX_NEGATIVE_COUNT]
        rows = np.concatenate(samples)
        target = np.arange(len(rows)) < len(samples[0])
        weights = self._data.weights[rows] * np.where(
            target, len(positives) / len(samples[0]), len(negatives) / len(samples[1])
        )
        features = self._ranks[rows]
        level_scores = {}
        for index, variable in enumerate(self._variables):
            if isinstance(variable, CategoryVariable):
                codes = self._data.values[variable][rows].astype(np.intp) - UNSEEN
                level_scores[index] = _rank_levels(variable, codes, target, weights)
                features[:, index] = level_scores[index][codes]
        model = DecisionTreeClassifier(
            criterion="entropy", max_depth=self._max_conditions, random_state=0
        )
        with config_context(skip_parameter_validation=True):
            tree = model.fit(features, target, sample_weight=weights).tree_

        stack: list[tuple[int, tuple[Condition, ...]]] = [(0, ())]
        while stack:
            node, path = stack.pop()
            if path and tree.value[node, 0, 1] > tree.value[0, 0, 1]:
                yield path
            if tree.children_left[node] < 0:
                continue
            index = tree.feature[node]
            condition = self._convert_split(
                index,
                tree.threshold[node],
                bool(tree.missing_go_to_left[node]),
                level_scores.get(index),
            )
            stack.append((tree.children_left[node], (*path, condition)))
            stack.append((tree.children_right[node], (*path, condition.negate())))

    def _convert_split(
        self,
        index: int,
        rank: float,
        includes_missing: bool,
        level_scores: IntArray | None,
    ) -> Condition:
        """Return the condition of the left child of a split at `rank`."""
        variable = self._variables[index]
        if isinstance(variable, CategoryVariable):
            assert level_scores is not None
            codes = np.flatnonzero(level_scores <= rank) + UNSEEN
            return Membership(variable, frozenset(codes.tolist()))
        assert isinstance(variable, OrderedVariable)
        # An infinite rank separates the missing values from all others.
        threshold = (
            self._distinct_values[index][int(rank) + 1] if rank < np.inf else rank
        )
        return Comparison(variable, float(threshold), True, includes_missing)


def _rank_levels(
    variable: CategoryVariable, codes: IntArray, target: BoolArray, weights: FloatArray
) -> IntArray:
    """Rank the levels by their fraction of positive rows.

    The best subset of levels for a binary target is a prefix of this order (Breiman et
    al., Classification and Regression Trees). Levels without rows rank lowest.
    """
    code_count = len(variable.levels) - UNSEEN
    totals = np.bincount(codes, weights, code_count)
    positives = np.bincount(codes, weights * target, code_count)
    return np.unique(positives / (totals + 1), return_inverse=True)[1]
