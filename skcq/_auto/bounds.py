"""Validation of the limits on the number and the size of the clusters."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from skcq._auto.problem import Bounds
from skcq._validation.parameters import (
    check_cluster_bounds,
    check_count,
    check_min_size,
    is_auto,
    is_count_or_fraction,
    is_integer,
)

_DEFAULTS = {
    "n_clusters": None,
    "min_clusters": 1,
    "max_clusters": None,
    "min_cluster_size": "auto",
    "max_cluster_size": None,
}


def check_bounds(params: Mapping[str, Any], total_weight: float) -> Bounds:
    """Return the bounds that the parameters of `AutoClustering` set."""
    low, high = _check_counts(
        params["n_clusters"], params["min_clusters"], params["max_clusters"]
    )
    min_fraction = None
    if not is_auto(min_size := params["min_cluster_size"]):
        min_fraction = check_min_size(min_size, total_weight) / total_weight
    max_fraction = _check_max_fraction(params["max_cluster_size"], total_weight)
    description = ", ".join(
        f"{name}={params[name]}"
        for name, default in _DEFAULTS.items()
        if params[name] != default
    )
    return Bounds(low, high, min_fraction, max_fraction, description)


def _check_counts(
    n_clusters: int | None, min_clusters: int, max_clusters: int | None
) -> tuple[int, float]:
    check_cluster_bounds(min_clusters, max_clusters)
    high = max_clusters or np.inf
    if n_clusters is None:
        return min_clusters, high
    count = check_count("n_clusters", n_clusters)
    if not min_clusters <= count <= high:
        raise ValueError(
            f"n_clusters={count} is outside the range from min_clusters={min_clusters} "
            f"to max_clusters={max_clusters}. Set either n_clusters or the range."
        )
    return count, count


def _check_max_fraction(max_size: float | None, total_weight: float) -> float:
    if max_size is None:
        return 1.0
    if not is_count_or_fraction(max_size):
        raise ValueError(
            "max_cluster_size must be None, a positive integer, or a fraction of the "
            f"rows in (0, 1]; got {max_size!r}."
        )
    return min(max_size / total_weight, 1.0) if is_integer(max_size) else max_size
