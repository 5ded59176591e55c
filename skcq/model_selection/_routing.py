"""Routing of metadata to pipeline steps, the clusterer, the splitter and scorers.

The search itself consumes `sample_weight` for the consumers that users cannot
configure: the default clusterer, and the criteria that `scoring` gives by name.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    process_routing,
)
from sklearn.utils.validation import has_fit_parameter

from skcq._typing import Data, FloatArray, IntArray, Params
from skcq._validation.arrays import check_weights, rescale_to_counts
from skcq._validation.frames import collect_if_lazy, select_rows
from skcq._validation.pipelines import (
    check_final_clusterer,
    clone_unfitted,
    get_final_step,
    is_active_step,
    iter_steps,
)
from skcq.model_selection._scoring import Scoring


@dataclass(frozen=True)
class FitMetadata:
    """The metadata of a call of `fit`, by consumer.

    Attributes
    ----------
    weights, criteria_weights : array-like or None
        The sample weights of the clusterer, and of the built-in criteria.
    repeats_rows : bool
        Whether `weights` applies to all scorers too. Subsets of the rows then repeat
        each row according to its weight, and have no weights.
    clusterer_params, split_params : dict
        The arguments of the clusterer's `fit` besides the weights, and of `split`.
    step_params : dict
        The arguments of `fit` for each transformer, by step name.
    scorer_params : dict
        The arguments of each scorer, by key. A criterion without an entry uses
        `criteria_weights`.
    """

    weights: Any = None
    criteria_weights: Any = None
    repeats_rows: bool = False
    clusterer_params: Params = field(default_factory=dict)
    split_params: Params = field(default_factory=dict)
    step_params: dict[str, Params] = field(default_factory=dict)
    scorer_params: dict[str, Params] = field(default_factory=dict)

    def validate_weights(self, n_rows: int) -> FitMetadata:
        """Return a copy with validated weights, which are None if all equal 1."""
        return replace(
            self,
            weights=_check_counts(self.weights, n_rows),
            criteria_weights=_check_counts(self.criteria_weights, n_rows),
        )

    def select(self, indices: IntArray, n_rows: int) -> FitMetadata:
        """Return the metadata of the rows at `indices`, out of `n_rows`."""

        def select_value(value: Any) -> Any:
            shape = getattr(value, "shape", None)
            if isinstance(value, list | tuple):
                shape = (len(value),)
            is_per_row = shape and shape[0] == n_rows
            return select_rows(value, indices) if is_per_row else value

        def select_params(params: Params) -> Params:
            return {name: select_value(value) for name, value in params.items()}

        return FitMetadata(
            weights=None if self.repeats_rows else select_value(self.weights),
            criteria_weights=select_value(self.criteria_weights),
            clusterer_params=select_params(self.clusterer_params),
            step_params={k: select_params(p) for k, p in self.step_params.items()},
            scorer_params={k: select_params(p) for k, p in self.scorer_params.items()},
        )


def _check_counts(sample_weight: ArrayLike | None, n_rows: int) -> FloatArray | None:
    if sample_weight is None:
        return None
    weights = check_weights(sample_weight, n_rows)
    return None if np.all(weights == 1) else rescale_to_counts(weights)


def add_consumers(
    router: MetadataRouter, search: BaseEstimator, scoring: Scoring
) -> MetadataRouter:
    """Add the sub-estimators, the splitter and the scorers of `search` to `router`."""
    if search.estimator is not None:
        to_fit = MethodMapping().add(caller="fit", callee="fit")
        transformers = _get_trainable_transformers(search.estimator)
        for name, step in transformers.items():
            mapping = MethodMapping().add(caller="fit", callee="fit_transform")
            if not hasattr(step, "fit_transform"):
                mapping = to_fit
            router.add(**{f"step_{name}": step}, method_mapping=mapping)
        clusterer = get_final_step(clone_unfitted(search.estimator))
        router.add(clusterer=clusterer, method_mapping=to_fit)
    to_split = MethodMapping().add(caller="fit", callee="split")
    router.add(splitter=search.cv, method_mapping=to_split)
    for key in scoring.scorers.keys() - scoring.builtin_keys:
        mapping = MethodMapping().add(caller="fit", callee="score")
        if key == scoring.refit_key:
            mapping.add(caller="score", callee="score")
        router.add(**{f"scorer_{key}": scoring.scorers[key]}, method_mapping=mapping)
    return router


def _get_trainable_transformers(estimator: BaseEstimator) -> dict[str, BaseEstimator]:
    *transformers, _ = iter_steps(clone_unfitted(estimator))
    return {
        name: step
        for name, step in transformers
        if is_active_step(step) and not isinstance(step, FrozenEstimator)
    }


def route_fit_metadata(
    search: BaseEstimator, scoring: Scoring, params: Params
) -> FitMetadata:
    """Distribute the metadata in `params` among the consumers of `search.fit`."""
    params = _collect_params(params)
    if not params:
        return FitMetadata()
    if not get_config()["enable_metadata_routing"]:
        return _route_without_requests(search, params)

    routed = process_routing(search, "fit", **params)
    own_weights = _get_own_weights(search, "fit", params)
    clusterer_params = {"sample_weight": own_weights}
    step_params = {}
    if search.estimator is not None:
        clusterer_params = dict(routed.clusterer.fit)
        for name in _get_trainable_transformers(search.estimator):
            (step_params[name],) = routed[f"step_{name}"].values()
    weights = clusterer_params.pop("sample_weight", None)
    scorer_params = {
        key: dict(routed[f"scorer_{key}"].score)
        for key in scoring.scorers.keys() - scoring.builtin_keys
    }
    scorer_weights = [each.get("sample_weight") for each in scorer_params.values()]
    if scoring.builtin_keys:
        scorer_weights.append(own_weights)
    # Steps are refitted on each split, where repeated rows would override requests.
    repeats_rows = (
        weights is not None
        and all(each is weights for each in scorer_weights)
        and not (step_params and search.cv is not None)
    )
    if repeats_rows:
        own_weights = None
        for each in scorer_params.values():
            del each["sample_weight"]
    return FitMetadata(
        weights=weights,
        criteria_weights=own_weights,
        repeats_rows=repeats_rows,
        clusterer_params=clusterer_params,
        split_params=dict(routed.splitter.split),
        step_params=step_params,
        scorer_params=scorer_params,
    )


def route_score_metadata(
    search: BaseEstimator, scoring: Scoring, params: Params
) -> Params:
    """Return the metadata in `params` for the scorer that `search.score` calls."""
    params = _collect_params(params)
    if not params or not get_config()["enable_metadata_routing"]:
        _check_no_extra_params(params, "score", {"sample_weight"})
        return params
    routed = process_routing(search, "score", **params)
    if (name := f"scorer_{scoring.refit_key}") in routed:
        return dict(routed[name].score)
    return _collect_params({"sample_weight": _get_own_weights(search, "score", params)})


def _collect_params(params: Params) -> Params:
    return {
        name: collect_if_lazy(value)
        for name, value in params.items()
        if value is not None
    }


def _get_own_weights(search: BaseEstimator, method: str, params: Params) -> Data:
    """Return `sample_weight`, unless the search itself has declined it."""
    request = dict(search.get_metadata_routing())["$self_request"].router
    is_declined = getattr(request, method).requests.get("sample_weight") is False
    return None if is_declined else params.get("sample_weight")


def _route_without_requests(search: BaseEstimator, params: Params) -> FitMetadata:
    """Send the weights to the clusterer and all scorers, and groups to the splitter."""
    _check_no_extra_params(params, "fit", {"sample_weight", "groups"})
    weights = params.pop("sample_weight", None)
    if weights is not None and search.estimator is not None:
        _, clusterer = check_final_clusterer(search.estimator)
        if not has_fit_parameter(clusterer, "sample_weight"):
            raise ValueError(
                f"{type(clusterer).__name__} takes no sample_weight. Repeat the rows "
                "instead."
            )
    return FitMetadata(weights, repeats_rows=weights is not None, split_params=params)


def _check_no_extra_params(params: Params, method: str, allowed: set[str]) -> None:
    if extra_names := sorted(params.keys() - allowed):
        raise TypeError(
            f"ThresholdSearchCV.{method} got the unexpected arguments {extra_names}. "
            "To route them, call sklearn.set_config(enable_metadata_routing=True)."
        )
