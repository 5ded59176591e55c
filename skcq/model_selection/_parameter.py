"""The clusterer inside a search's estimator, and the parameter that is searched."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone

from skcq._validation.parameters import check_count, check_distance, is_integer
from skcq._validation.pipelines import check_final_clusterer
from skcq.cluster import CommunityClustering

# Usually a number, but a list of candidates can hold any value of any parameter.
type ParameterValue = Any

_DISTANCE_NAMES = ("threshold", "distance_threshold", "eps")
_DEFAULT_NAMES = (*_DISTANCE_NAMES, "resolution")
_COUNT_NAMES = ("n_clusters", "n_components")
_CUT_NAMES = ("distance_threshold", "n_clusters")


class SearchParameter:
    """The searched parameter of the clusterer at the end of an estimator.

    Attributes
    ----------
    clusterer : estimator
        An unfitted clone of the clusterer.
    name, full_name : str
        The name of the parameter in the clusterer, and with its pipeline prefix.
    is_count, is_distance : bool
        Whether the parameter is a number of clusters, or a distance.
    is_cut : bool
        Whether it selects a cut of a hierarchy.
    increases_cluster_count : bool
        Whether a greater value gives more clusters.
    """

    def __init__(self, estimator: BaseEstimator, param_name: str | None) -> None:
        step_name, clusterer = check_final_clusterer(estimator)
        prefix = f"{step_name}__" if step_name else ""
        params = clusterer.get_params()
        if param_name is None:
            param_name = next((name for name in _DEFAULT_NAMES if name in params), "")
        self.name = str(param_name).removeprefix(prefix)
        if self.name not in params:
            missing = f"parameter {param_name!r}" if param_name else "threshold"
            raise ValueError(
                f"{type(clusterer).__name__} has no {missing}. Set param_name to one "
                f"of {sorted(params)}."
            )
        self.full_name = prefix + self.name
        self.is_count = self.name in _COUNT_NAMES
        self.increases_cluster_count = self.is_count or self.name == "resolution"
        self.is_distance = self.name in _DISTANCE_NAMES or (
            not self.increases_cluster_count and not is_integer(params[self.name])
        )
        self.is_cut = self.name in _CUT_NAMES and params.keys() >= set(_CUT_NAMES)
        self.clusterer = clone(clusterer)
        if self.is_cut:  # The two cut parameters are mutually exclusive.
            self.clusterer.set_params(**dict.fromkeys(_CUT_NAMES))

    @property
    def is_community_resolution(self) -> bool:
        """Whether this is the resolution of a `CommunityClustering`."""
        return type(self.clusterer) is CommunityClustering and self.name == "resolution"

    def check_thresholds(self, thresholds: Any) -> int | list[ParameterValue]:
        """Return `thresholds` as a number of candidates or a list of values."""
        if is_integer(thresholds):
            if not (self.is_count or self.is_distance or self.is_community_resolution):
                raise ValueError(
                    f"{self.name!r} is neither a distance nor a number of clusters, so "
                    "pass its candidates as a list in thresholds."
                )
            return check_count("thresholds", thresholds)
        is_list = hasattr(thresholds, "__len__") and not isinstance(thresholds, str)
        if not (is_list and len(thresholds)):
            raise ValueError(
                "thresholds must be a number of candidates or a non-empty list of "
                f"values; got {thresholds!r}."
            )
        values = [
            value.item() if isinstance(value, np.generic) else value
            for value in thresholds
        ]
        if self.name in _DISTANCE_NAMES:
            return [check_distance("Each of thresholds", value) for value in values]
        return values

    def make_clusterer(self, value: ParameterValue) -> BaseEstimator:
        """Return an unfitted clusterer with the parameter set to `value`."""
        return clone(self.clusterer).set_params(**{self.name: value})
