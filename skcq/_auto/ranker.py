"""The trained models: two rank the candidates, and one judges the structure.

`python -m tests.training` rebuilds their weights.
"""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, softmax

from skcq._auto.candidates import GENERATORS
from skcq._auto.features.base import Features
from skcq._auto.features.context import compute_context_features
from skcq._auto.network import Ensemble

# The stored ensembles, by name.
type Models = Mapping[str, Ensemble]

# Divides the scores in the softmax that weights the candidates in the consensus.
TEMPERATURE = 0.08
# On a continuum many numbers of segments nearly tie. The fewest are the most stable, so
# that softmax subtracts this much per unit of log(number of clusters).
_COUNT_PENALTY = 0.1
# Scores are less certain under cosine, so there the softmax is flatter. It favors
# candidates that cut less than the null model: without this untrained term, unfamiliar
# corpora get too few clusters.
_COSINE_TEMPERATURE = 0.15
_NULL_GAIN_WEIGHT = 0.75
# The ARI hardly notices small clusters. The scores do, and so they break near ties.
_TIE_BREAK_WEIGHT = 0.05
# The probabilities from which the verdict is "none", and from which it is "clear".
_MIN_NULL_PROBABILITY = 0.5
_MIN_CLEAR_PROBABILITY = 0.7
_MAX_NULL_PROBABILITY_IF_CLEAR = 0.05
# The verdict also sees the maxima of these features over the pool.
_POOLED_FEATURES = (
    "null_statistic",
    "null_gain",
    "stability",
    "separation_min",
    "gap_min",
    "saddle_min",
    "silhouette",
)


class Ranking(NamedTuple):
    """The ranker's result for each candidate of a pool."""

    # The predicted adjusted Rand index (ARI), as a fraction of the best in the pool.
    scores: np.ndarray
    # Their softmax weights the candidates in the consensus.
    logits: np.ndarray
    # The weighted mean ARI with all candidates. Choosing by it is more stable than
    # choosing by score, where several scores nearly tie.
    consensus: np.ndarray

    @classmethod
    def from_logits(
        cls, scores: np.ndarray, logits: np.ndarray, similarities: np.ndarray
    ) -> Self:
        agreements = similarities @ softmax(logits)
        # Equal partitions stay tied, so that the first wins: that of the prepared view.
        tie_breaks = np.where(similarities > 1 - 1e-9, scores, scores[:, None]).max(1)
        return cls(scores, logits, agreements + _TIE_BREAK_WEIGHT * (tie_breaks - 1))

    def add_bonuses(self, bonuses: np.ndarray, similarities: np.ndarray) -> Self:
        """Return the ranking after `bonuses` are added to the scores."""
        logits = self.logits + bonuses / TEMPERATURE
        return self.from_logits(self.scores + bonuses, logits, similarities)

    @property
    def best(self) -> int:
        return int(self.consensus.round(9).argmax())


@cache
def load_models() -> Models:
    models = {}
    for name in "general_ranker", "cosine_ranker", "verdict":
        with (files("skcq._auto") / "weights" / f"{name}.npz").open("rb") as file:
            models[name] = Ensemble(**np.load(file))
    return models


def uses_cosine_ranker(features: Features) -> bool:
    """Return whether the pool is of texts, embeddings or other rows under cosine."""
    return bool(features["data_is_cosine"][0] or features["data_is_text"][0])


def build_ranker_inputs(features: Features, similarities: np.ndarray) -> Features:
    return features | compute_context_features(features, similarities)


def rank_candidates(
    features: Features, similarities: np.ndarray, models: Models | None = None
) -> Ranking:
    """Score the candidates of a pool, by default with the shipped models."""
    if not features:
        return Ranking(np.empty(0), np.empty(0), np.empty(0))
    models = models or load_models()
    inputs = build_ranker_inputs(features, similarities)
    if uses_cosine_ranker(features):
        scores = models["cosine_ranker"].predict_outputs(inputs)[:, 0]
        priors = _NULL_GAIN_WEIGHT * features["null_gain"]
        # This ranker does not see most generators, so each has a vote of its own.
        votes = sum(features[f"from_{each.name}"] > 0 for each in GENERATORS)
        logits = (scores + priors) / _COSINE_TEMPERATURE + np.log(votes)
    else:
        scores = models["general_ranker"].predict_outputs(inputs)[:, 0]
        logits = (scores - _COUNT_PENALTY * features["log_n_clusters"]) / TEMPERATURE
    return Ranking.from_logits(scores, logits, similarities)


def build_verdict_inputs(features: Features, ranking: Ranking) -> Features:
    """Summarize a pool in one row, mainly by the features of its best candidates."""
    weights = softmax(ranking.scores / TEMPERATURE)
    inputs = {name: weights @ values for name, values in features.items()}
    inputs |= {f"pool_{name}": features[name].max() for name in _POOLED_FEATURES}
    inputs |= {"score": ranking.scores.max(), "consensus": ranking.consensus.max()}
    return {name: np.array([value]) for name, value in inputs.items()}


def judge_structure(
    features: Features, ranking: Ranking, models: Models | None = None
) -> str:
    """Return "clear", "weak" or "none", by default with the shipped models."""
    if not features:
        return "none"
    inputs = build_verdict_inputs(features, ranking)
    null, clear = expit((models or load_models())["verdict"].predict_outputs(inputs)[0])
    if null >= _MIN_NULL_PROBABILITY:
        return "none"
    is_clear = (
        clear >= _MIN_CLEAR_PROBABILITY and null <= _MAX_NULL_PROBABILITY_IF_CLEAR
    )
    return "clear" if is_clear else "weak"
