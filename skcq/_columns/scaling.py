"""Map amounts to the common scale of all columns.

On that scale, the mean squared difference of two unequal values is 2. A continuous
column has variance 1, and a binary one has the weight of a category with two levels.
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import skew

from skcq._columns.base import FitContext, UninformativeColumnError
from skcq._columns.sampling import compute_quantiles
from skcq._typing import FloatArray

_QUANTILE_COUNT = 1024
_MAX_SKEW = 1.0
# As a fraction of the central range.
_MIN_GAP_WIDTH = 0.3
# A column with more distinct values keeps its minority, however small that is.
_MAX_FLAG_VALUES = 5
_MAX_RATING_VALUES = 7
# Squared distances between scaled values must be finite in float32.
_MAX_SCALED = 1e15


class Scaling(NamedTuple):
    """A strictly increasing map, so distinct values stay distinct.

    With u = (x - origin) / width, skew is reduced by asinh(compression * u) unless
    `compression` is 0. Beyond `low` and `high`, the result continues as an asinh of
    scale `tail_scale`, which bounds the influence of outliers. It is then standardized.
    """

    origin: float = 0.0
    width: float = 1.0
    compression: float = 0.0
    low: float = -np.inf
    high: float = np.inf
    tail_scale: float = 1.0
    mean: float = 0.0
    std: float = 1.0

    def apply(self, values: FloatArray) -> FloatArray:
        """Return the scaled values in a new array."""
        scaled = self._reduce_skew(values)
        tails = np.flatnonzero((scaled < self.low) | (scaled > self.high))
        bounds = scaled[tails].clip(self.low, self.high)
        excess = (scaled[tails] - bounds) / self.tail_scale
        scaled[tails] = bounds + self.tail_scale * np.arcsinh(excess)
        scaled -= self.mean
        scaled /= self.std
        return scaled.clip(-_MAX_SCALED, _MAX_SCALED, out=scaled)

    def get_center(self) -> float:
        """Return the value that is scaled to 0."""
        if not self.compression:
            return self.origin + self.width * self.mean
        return self.origin + self.width * np.sinh(self.mean) / self.compression

    def describe(self, values: FloatArray) -> str:
        """Return what `apply` does with `values`."""
        scaled = self._reduce_skew(values)
        outlier_count = np.count_nonzero((scaled < self.low) | (scaled > self.high))
        steps = ["scaled"]
        if self.compression:
            steps.append("skew reduced")
        if outlier_count:
            steps.append(f"{outlier_count:,} extreme compressed")
        return ", ".join(steps)

    def _reduce_skew(self, values: FloatArray) -> FloatArray:
        with np.errstate(over="ignore"):
            scaled = (values - self.origin) / self.width
        scaled.clip(-1e250, 1e250, out=scaled)
        return np.arcsinh(self.compression * scaled) if self.compression else scaled


def fit_scaling(values: FloatArray, context: FitContext, name: str) -> Scaling:
    """Return the scaling of a column. It is invariant to the unit and the offset."""
    quantiles = compute_quantiles(values, context.weights, _QUANTILE_COUNT)
    distinct, counts = np.unique(quantiles, return_counts=True)
    fractions = counts / len(quantiles)
    if len(counts) <= _MAX_FLAG_VALUES and 1 - fractions.max() <= context.min_fraction:
        raise UninformativeColumnError("nearly constant")
    is_rating = _is_rating_scale(distinct)
    low, high = (
        distinct[[0, -1]].tolist() if is_rating else _find_central_range(quantiles)
    )
    if high - low > 1e300:
        raise ValueError(f"The column {name!r} has values too large. Rescale it.")
    scaling = Scaling(low, high - low)
    if not is_rating and not context.is_linear:
        bulk = _find_bulk(scaling._reduce_skew(quantiles).clip(-0.5, 1.5))
        if np.ptp(bulk) > 1e-6 and abs(bulk_skew := skew(bulk)) > _MAX_SKEW:
            # The origin is the end of the central range that the tail points away from.
            scaling = scaling._replace(
                origin=high if bulk_skew < 0 else low,
                compression=_find_compression(bulk if bulk_skew > 0 else 1 - bulk),
            )
    if not context.is_linear:
        low, high = scaling._reduce_skew(np.array([low, high])).tolist()
        width = high - low
        scaling = scaling._replace(
            low=low - width / 2, high=high + width / 2, tail_scale=width
        )
    winsorized = scaling._reduce_skew(quantiles).clip(scaling.low, scaling.high)
    probability_unequal = 1 - np.sum(fractions**2)
    std = np.sqrt(winsorized.var() / probability_unequal)
    return scaling._replace(mean=float(winsorized.mean()), std=float(std))


def compute_total_variance(features: FloatArray, weights: FloatArray) -> float:
    """Return the weighted sum of the variances of the features, ignoring NaN rows."""
    is_present = ~np.isnan(features[:, 0]) & (weights > 0)
    rows = features[is_present]
    weights = weights[is_present] / weights[is_present].sum()
    deviations = rows - (weights @ rows).astype(rows.dtype)
    return float(weights @ np.vecdot(deviations, deviations))


def fit_isotropic_scale(features: FloatArray, weights: FloatArray) -> float:
    """Return the factor that gives `features` a total variance of 1."""
    rows = features[weights > 0]
    if not (np.fmin.reduce(rows) < np.fmax.reduce(rows)).any():
        raise UninformativeColumnError("constant")
    return compute_total_variance(features, weights) ** -0.5


def _is_rating_scale(distinct: FloatArray) -> bool:
    """Return whether sorted values are few and about evenly spaced."""
    steps = np.diff(distinct)
    return len(distinct) <= _MAX_RATING_VALUES and bool(steps.max() < 2.5 * steps.min())


def _find_central_range(ordered: FloatArray) -> tuple[float, float]:
    """Return the range of the central 90% of sorted values."""
    median = ordered[len(ordered) // 2]
    # In a zero-inflated column, every nonzero value would otherwise be an outlier.
    if np.mean(ordered == median) > 0.5:
        ordered = ordered[ordered != median]
    trim = len(ordered) // 20
    return float(min(ordered[trim], median)), float(max(ordered[-1 - trim], median))


def _find_bulk(ordered: FloatArray) -> FloatArray:
    """Return the values around the median, up to the nearest wide distance gaps.

    The skew that a separate group causes is structure, and must not be reduced.
    """
    segments = np.cumsum(np.diff(ordered, prepend=ordered[0]) > _MIN_GAP_WIDTH)
    return ordered[segments == segments[len(ordered) // 2]]


def _find_compression(values: FloatArray) -> float:
    """Return the smallest compression that brings a positive skew to `_MAX_SKEW`."""
    # A larger one would only open a distance gap between the origin and other values.
    limit = 1 / max(np.quantile(np.abs(values[values != 0]), 0.25), 1e-12)
    candidates = np.geomspace(1, max(limit, 1), 16)
    is_sufficient = skew(np.arcsinh(np.outer(candidates, values)), axis=1) <= _MAX_SKEW
    return float(candidates[is_sufficient.argmax() if is_sufficient.any() else -1])
