"""Parameters of the leader algorithm, their validation and diagnostics."""

from typing import NamedTuple

import numpy as np

from skcq._arrays.rows import Rows
from skcq._distances.metrics import LEADER_METRICS, METRICS, get_metric_properties
from skcq._distances.scales import estimate_distance_quantiles
from skcq._validation.metrics import check_metric
from skcq._validation.parameters import (
    check_bool,
    check_count,
    check_distance,
    check_option,
)

_SUPPORTED_METRICS = [
    name for name, properties in METRICS.items() if properties.leader_metric
]


class LeaderParameters(NamedTuple):
    """Validated parameters of `LeaderClustering`. An absent limit is infinite."""

    threshold: float
    metric: str
    n_refinements: int = 0
    fixed_centers: bool = False  # center="first"
    max_idle: float = np.inf
    max_clusters: float = np.inf
    reject_distant: bool = False

    @property
    def base_threshold(self) -> float:
        """The threshold as a distance between mapped rows."""
        return convert_threshold(self.threshold, self.metric)

    @property
    def evicts(self) -> bool:
        """Whether `max_idle` or `max_clusters` is set."""
        return self.max_idle < np.inf or self.max_clusters < np.inf


def convert_threshold(threshold: float, metric: str) -> float:
    """Convert a distance under `metric` to a distance between mapped rows."""
    return float(get_metric_properties(metric).to_base(threshold))


def check_parameters(
    threshold: float,
    metric: str,
    *,
    center: str,
    max_idle: int | None = None,
    max_clusters: int | None = None,
    n_refinements: int = 0,
    reject_distant: bool = False,
) -> LeaderParameters:
    """Validate the parameters of `LeaderClustering`, or raise `ValueError`."""
    fixed_centers = check_option("center", center, ("mean", "first")) == "first"
    metric = check_metric(metric, _SUPPORTED_METRICS)
    if not fixed_centers and metric not in LEADER_METRICS:
        raise ValueError(
            f"metric={metric!r} defines no mean, so it requires center='first'; got "
            f"center={center!r}."
        )
    parameters = LeaderParameters(
        _check_threshold(threshold, metric),
        metric,
        check_count("n_refinements", n_refinements, minimum=0),
        fixed_centers,
        _check_limit("max_idle", max_idle),
        _check_limit("max_clusters", max_clusters),
        check_bool("reject_distant", reject_distant),
    )
    if n_refinements and (fixed_centers or parameters.evicts):
        raise ValueError(
            "n_refinements must be 0 with center='first', max_idle or max_clusters; "
            f"got {n_refinements}."
        )
    return parameters


def _check_threshold(threshold: float, metric: str) -> float:
    distance = check_distance("threshold", threshold)
    max_distance = get_metric_properties(metric).max_distance
    if distance > max_distance:
        hint = "Did you mean metric='euclidean'?"
        if metric == "haversine":
            hint = "The unit is radians: divide kilometers by 6371."
        raise ValueError(
            f"threshold={threshold!r} is above {max_distance:.3g}, the maximum "
            f"{metric} distance. {hint}"
        )
    return distance


def _check_limit(name: str, limit: int | None) -> float:
    return np.inf if limit is None else float(check_count(name, limit))


def format_threshold_warning(
    threshold: float, X: Rows, metric: str, n_clusters: int
) -> str:
    """Return the warning for a fit that gave one cluster, or only singletons."""
    properties = get_metric_properties(metric)
    quantiles = estimate_distance_quantiles(
        properties.map_rows(X), properties.base, np.array([0.05, 0.5, 0.95])
    )
    low, median, high = properties.from_base(quantiles)
    outcome = "in one cluster" if n_clusters == 1 else "in its own cluster"
    other_metric = {"euclidean": "cosine", "cosine": "euclidean"}.get(metric)
    hint = f" try metric={other_metric!r}," if other_metric else ""
    return (
        f"threshold={threshold!r} left every row {outcome}. Typical {metric} "
        f"distances in X are {low:.3g} to {high:.3g} (median {median:.3g}). "
        f"Choose a threshold on that scale,{hint} or use ThresholdSearchCV."
    )
