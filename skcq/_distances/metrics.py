"""The table of metrics: how each maps rows and distances, and what it supports.

Internally a metric is a name, a callable, or a pair of either with keyword arguments.
Metrics that are not in the table are *external*, and scikit-learn computes them.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from skcq._arrays.rows import Rows, compute_squared_norms, normalize_rows
from skcq._typing import Metric, MetricLike


def _identity[T](values: T) -> T:
    return values


def _center_rows(X: np.ndarray) -> np.ndarray:
    # Constant rows map to exact zeros, regardless of rounding.
    varies = np.ptp(X, axis=1, keepdims=True) > 0
    return (X - X.mean(axis=1, keepdims=True, dtype=np.float64)) * varies


def _to_unit_vectors(X: np.ndarray) -> np.ndarray:
    latitudes, longitudes = X.T.astype(np.float64)
    radii = np.cos(latitudes)
    coordinates = (
        radii * np.cos(longitudes),
        radii * np.sin(longitudes),
        np.sin(latitudes),
    )
    return np.column_stack(coordinates)


def _to_angles(points: np.ndarray) -> np.ndarray:
    x, y, z = points.T
    return np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])


class MetricProperties(NamedTuple):
    """A metric is `from_base` of the `base` metric between rows after `map_rows`."""

    base: Any  # A name for the metrics in the table, and otherwise any `Metric`.
    # The metric by which the leader assigns mapped rows to centers, if it supports one.
    leader_metric: str | None = None
    # Whether mapped rows have means, which seeds and centroids require.
    has_means: bool = True
    accepts_sparse: bool = True
    # Whether distances are undefined for a row that maps to zeros.
    needs_nonzero_norm: bool = False
    max_distance: float = np.inf
    map_rows: Callable[[Rows], Rows] = _identity
    unmap_rows: Callable[[Rows], Rows] = _identity
    to_base: Callable[[Any], Any] = _identity
    from_base: Callable[[Any], Any] = _identity

    @property
    def has_base_distances(self) -> bool:
        return self.from_base is _identity

    @property
    def has_centroids(self) -> bool:
        """Whether the criteria that use distances to centroids are defined."""
        return self.has_means and self.has_base_distances


_COSINE = MetricProperties("cosine", "cosine", needs_nonzero_norm=True, max_distance=2)
METRICS = {
    "euclidean": MetricProperties("euclidean", "euclidean"),
    "cosine": _COSINE,
    "manhattan": MetricProperties("manhattan"),
    "chebyshev": MetricProperties("chebyshev", accepts_sparse=False),
    "correlation": _COSINE._replace(accepts_sparse=False, map_rows=_center_rows),
    "haversine": MetricProperties(
        "euclidean",
        "sphere",
        accepts_sparse=False,
        max_distance=np.pi,
        map_rows=_to_unit_vectors,
        unmap_rows=_to_angles,
        to_base=lambda angle: 2 * np.sin(np.minimum(angle, np.pi) / 2),
        from_base=lambda chord: 2 * np.arcsin(np.minimum(chord / 2, 1)),
    ),
    "jaccard": MetricProperties("jaccard", "jaccard", has_means=False, max_distance=1),
    "precomputed": MetricProperties(
        "precomputed", has_means=False, accepts_sparse=False
    ),
}
# These are not part of the public API.
_INTERNAL = {
    # Ward linkage under cosine is Euclidean on unit rows.
    "chord": MetricProperties(
        "euclidean", needs_nonzero_norm=True, map_rows=normalize_rows
    ),
    "inner": MetricProperties("inner"),
}
METRIC_ALIASES = {
    "l2": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "infinity": "chebyshev",
}
# The metrics under which the leader's centers can be means.
LEADER_METRICS = [
    name
    for name, properties in METRICS.items()
    if properties.leader_metric and properties.has_means
]


def get_metric_properties(metric: object) -> MetricProperties:
    properties = isinstance(metric, str) and (
        METRICS.get(metric) or _INTERNAL.get(metric)
    )
    return properties or MetricProperties(
        metric, has_means=False, accepts_sparse=callable(metric)
    )


def is_external_metric(metric: Metric) -> bool:
    return not isinstance(metric, str) or metric not in METRICS | _INTERNAL


def get_canonical_metric[T](metric: T) -> T | str:
    return METRIC_ALIASES.get(metric, metric) if isinstance(metric, str) else metric


def strip_metric_params(metric: Metric) -> MetricLike:
    return metric[0] if isinstance(metric, tuple) else metric


def bind_metric_params(
    metric: MetricLike, X: Rows, arguments: dict[str, object] | None = None
) -> Metric:
    """Pair `metric` with `arguments`; estimate V or VI from X if they are missing."""
    if not arguments and metric == "seuclidean":
        arguments = {"V": X.var(axis=0, ddof=1, dtype=np.float64)}
    if not arguments and metric == "mahalanobis":
        arguments = {"VI": np.linalg.pinv(np.atleast_2d(np.cov(X.T)))}
    return (metric, arguments) if arguments else metric


def has_nonzero_norm(X: Rows, metric: Metric) -> np.ndarray:
    """Return a mask of the rows whose distances are defined, as under cosine."""
    properties = get_metric_properties(metric)
    if not properties.needs_nonzero_norm:
        return np.ones(X.shape[0], bool)
    return compute_squared_norms(properties.map_rows(X)) > 0


def format_zero_norm_error(metric: Metric) -> str:
    """Return the error message for data in which `has_nonzero_norm` is all False."""
    description = "constant" if metric == "correlation" else "all zeros"
    return f"Every row is {description}, so metric={metric!r} is undefined."


def select_targets(X: Rows, rows: np.ndarray, metric: Metric) -> Rows:
    """Return the `rows` of X as targets for `PairwiseDistances`."""
    return rows if metric == "precomputed" else X[rows]


def select_samples(X: Rows, rows: np.ndarray, metric: Metric) -> Rows:
    """Return the `rows` of X as a data set; under "precomputed", also the columns."""
    return X[np.ix_(rows, rows)] if metric == "precomputed" else X[rows]
