"""Validation of the `scoring` and `refit` parameters, and calls of scorers."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import sklearn.metrics
from sklearn.base import BaseEstimator

from skcq._criteria.consensus import CONSENSUS_CRITERIA
from skcq._criteria.formulas import CRITERIA
from skcq._criteria.scoring import (
    get_criterion_name,
    predict_pipeline_labels,
    score_labels,
)
from skcq._distances.metrics import get_metric_properties
from skcq._typing import Data, IntArray, MetricLike, MetricWithParams, Params
from skcq._validation.parameters import check_option
from skcq._validation.pipelines import unwrap_estimator
from skcq.metrics import ClusterScorer, get_scorer

type Scorer = Callable[..., float]
type ScoringLike = str | Scorer | Collection[str | Scorer] | Mapping[str, str | Scorer]
type RefitLike = bool | str | Callable[[dict[str, Any]], int]

# The class of scikit-learn's scorers, which compare `predict` with y.
_SupervisedScorer = type(sklearn.metrics.make_scorer(sklearn.metrics.rand_score))


class Scoring(NamedTuple):
    """The scores of a search. A key is the suffix of a column of `cv_results_`.

    Attributes
    ----------
    scorers : dict
        The scorer for each key, except the consensus.
    consensus_key : str or None
        The key of the consensus, if it was requested.
    refit_key : str
        The key of the score that selects the best candidate.
    single_name : str or None
        The name of the scorer, if its key "score" is the only one.
    builtin_keys : frozenset
        The keys of the criteria that were requested by name or through the consensus.
    """

    scorers: dict[str, Scorer]
    consensus_key: str | None
    refit_key: str
    single_name: str | None
    builtin_keys: frozenset[str]

    @property
    def is_supervised(self) -> bool:
        return any(isinstance(s, _SupervisedScorer) for s in self.scorers.values())

    def drop_unsupported_criteria(self, metric: MetricLike) -> Scoring:
        """Drop C1 and C2 from a consensus if `metric` has no centroids."""
        if self.consensus_key is None or get_metric_properties(metric).has_centroids:
            return self
        dropped_keys = {"c1", "c2"} - {self.refit_key}
        scorers = {k: s for k, s in self.scorers.items() if k not in dropped_keys}
        return self._replace(scorers=scorers)


class _FixedLabelPredictor(BaseEstimator):
    """Pass precomputed labels to a supervised scorer, which calls `predict`."""

    def __init__(self, labels: IntArray) -> None:
        self.labels = labels

    def predict(self, X: Data) -> IntArray:
        return self.labels


def apply_scorer(
    scorer: Scorer,
    estimator: BaseEstimator,
    X: Data,
    y: Data,
    metric: MetricWithParams,
    params: Params,
    *,
    features: Data = None,
    labels: IntArray | None = None,
) -> float:
    """Score `estimator` on X, with the metadata in `params`.

    `features` and `labels` are the clusterer's input and output for X, if known.
    """
    if not isinstance(scorer, ClusterScorer | _SupervisedScorer):
        return scorer(estimator, X, *[] if y is None else [y], **params)
    if labels is None:
        clusterer, features, _ = unwrap_estimator(estimator, X)
        labels = predict_pipeline_labels(estimator, X, clusterer, features)
    if not isinstance(scorer, ClusterScorer):
        return scorer(_FixedLabelPredictor(labels), X, y, **params)
    if scorer.after_step is not None:
        *_, features = unwrap_estimator(estimator, X, scorer.after_step)
    return score_labels(scorer, features, labels, metric, **params)


def check_scoring(scoring: ScoringLike, refit: RefitLike) -> Scoring:
    """Validate `scoring` and `refit`, with the semantics of `GridSearchCV`."""
    is_multimetric = isinstance(scoring, dict | list | tuple | set) and len(scoring) > 0
    requested = _assign_keys(scoring) if is_multimetric else {"score": scoring}
    scorers = {}
    builtin_keys = set()
    consensus_key = None
    for key, scorer in requested.items():
        if isinstance(scorer, str) and scorer == "consensus":
            consensus_key = consensus_key or key
            continue
        scorers[key] = _resolve_scorer(scorer)
        if isinstance(scorer, str) and scorer in CRITERIA:
            builtin_keys.add(key)
    if consensus_key is not None:
        scorers |= {name: get_scorer(name) for name in CONSENSUS_CRITERIA}
        builtin_keys.update(CONSENSUS_CRITERIA)
    single_name = None if is_multimetric or consensus_key else _get_scorer_name(scoring)

    refit_key = next(iter(requested))
    if isinstance(refit, str):
        if is_multimetric or refit != (single_name or "consensus"):
            refit_key = check_option("refit", refit, [*(requested | scorers)])
    elif not (callable(refit) or isinstance(refit, bool | np.bool_)):
        raise ValueError(f"refit must be a bool, a name or a callable; got {refit!r}.")
    elif len(requested) > 1 and refit and not callable(refit):
        raise ValueError(
            f"With several scorers, refit must name one of {list(requested)}, or be a "
            f"callable or False; got {refit!r}."
        )
    return Scoring(
        scorers, consensus_key, refit_key, single_name, frozenset(builtin_keys)
    )


def _assign_keys(scoring: Any) -> dict[str, Any]:
    if isinstance(scoring, dict):
        return scoring
    scorers = sorted(scoring) if isinstance(scoring, set) else scoring
    requested = {_get_scorer_name(scorer): scorer for scorer in scorers}
    if len(requested) < len(scorers):
        raise ValueError(f"scoring has duplicate names; pass a dict. Got {scoring!r}.")
    return requested


def _resolve_scorer(scorer: object) -> Scorer:
    if isinstance(scorer, str):
        if scorer in CRITERIA:
            return get_scorer(scorer)
        if scorer in sklearn.metrics.get_scorer_names():
            return sklearn.metrics.get_scorer(scorer)
    elif callable(scorer):
        module = getattr(scorer, "__module__", "")
        name = getattr(scorer, "__name__", None)
        if name and module.startswith(("skcq.", "sklearn.metrics.")):
            raise ValueError(
                f"scoring got the function {name}, not a scorer. Pass its name, or "
                "wrap it in make_cluster_scorer or make_scorer."
            )
        return scorer
    raise ValueError(
        f"scoring must be 'consensus', one of {list(CRITERIA)}, the name of a "
        f"scikit-learn scorer, a scorer, or a list or dict of these; got {scorer!r}."
    )


def _get_scorer_name(scorer: object) -> str:
    if isinstance(scorer, str):
        return scorer
    function = getattr(scorer, "score_func", scorer)
    return get_criterion_name(scorer) or str(getattr(function, "__name__", "score"))
