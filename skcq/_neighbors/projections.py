"""Quantized projections of dense vectors, whose dot products bound their distances.

A projection stores the leading components p of a point as 16-bit integers, which
processors multiply twice as fast as float32. It also stores a bound r on the norm of
the residual, which includes the rounding error. By the Cauchy-Schwarz inequality,

    lower = |x|^2 + |c|^2 - 2 p_x . p_c - 2 r_x r_c
    lower <= |x - c|^2 <= lower + 2 (r_x + r_c)^2.

The projections of centers are stored in slots, interleaved in panels of `LANES` slots.
"""

import math
from typing import NamedTuple

import numpy as np

from skcq._arrays.rows import compute_scale_factor, compute_squared_norm
from skcq._runtime.compilation import (
    as_readonly,
    inline_jit,
    inline_reduction,
    jit_kernel,
)
from skcq._runtime.simd import LANES, allocate_aligned, round_up_to_lanes

# The maximum norm of a vector of codes. Dot products of two such vectors fit in int32.
_CODE_NORM = 32_000
# The squares of norms between this and its inverse fit in float32.
_MAX_NORM = 1e18


class Projections(NamedTuple):
    """The projections of rows, or of slots, whose `codes` are (panel, pair, lane)."""

    codes: np.ndarray  # (row, pair): each int32 holds two int16
    scales: np.ndarray  # The quantization step; float32, like the fields below.
    squared_norms: np.ndarray  # Minus the rounding error; infinite in an empty slot.
    residual_norms: np.ndarray  # 0 in an empty slot.


class ProjectionBasis(NamedTuple):
    """The coordinate system of projections."""

    angular: bool  # Whether points are normalized first.
    origin: np.ndarray  # NaN excludes a feature: it is 0 in all points.
    axes: np.ndarray | None  # Orthonormal rows, or None to use the features.
    axes_evaluated: bool = False  # Whether `axes` comes from `select_principal_axes`.

    @property
    def n_components(self) -> int:
        return len(self.origin if self.axes is None else self.axes)

    def allocate_rows(self, n_rows: int) -> Projections:
        """Return uninitialized projections of `n_rows` rows."""
        codes = np.empty((n_rows, (self.n_components + 1) // 2), np.int32)
        return Projections(codes, *(np.empty(n_rows, np.float32) for _ in range(3)))

    def allocate_slots(self, n_slots: int) -> Projections:
        """Return at least `n_slots` empty slots, in whole panels."""
        n_slots = round_up_to_lanes(n_slots)
        shape = n_slots // LANES, (self.n_components + 1) // 2, LANES
        codes = allocate_aligned(shape, 0, np.int32)
        scales, squared_norms, residual_norms = np.zeros((3, n_slots), np.float32)
        return Projections(codes, scales, squared_norms + np.inf, residual_norms)

    def center_rows(
        self, X: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Apply `center_point` to X / weights; return the points and squared norms."""
        points = np.empty(X.shape, np.float32)
        squared_norms = np.empty(len(X))
        _center_rows(as_readonly(X), weights, *self[:2], points, squared_norms, None)
        return points, squared_norms

    def project_rows(
        self, X: np.ndarray, out: Projections, weights: np.ndarray | None = None
    ) -> np.ndarray | None:
        """Project X / weights into `out`. With axes, return the float32 components."""
        weights = np.ones(len(X)) if weights is None else weights
        if self.axes is None:
            point = np.empty((1, X.shape[1]), np.float32)
            squared_norms = np.empty(len(X))
            _center_rows(as_readonly(X), weights, *self[:2], point, squared_norms, out)
            return None
        points, squared_norms = self.center_rows(X, weights)
        with np.errstate(all="ignore"):  # `quantize_point` handles overflow.
            components = points @ self.axes.T
            _quantize_rows(components, squared_norms, X.shape[1], out)
        return components


@inline_reduction
def center_point(
    x: np.ndarray, scale: float, origin: np.ndarray, out: np.ndarray
) -> float:
    """Write `x * scale - origin` to `out`, and return its squared norm.

    Return NaN if `scale` is 0, which marks a zero vector under an angular metric.
    """
    squared_norm = 0.0
    for f in range(len(x)):
        offset = x[f] * scale - origin[f]  # An unconditional load vectorizes.
        value = 0.0 if math.isnan(offset) else offset
        out[f] = value
        squared_norm = squared_norm + value * value
    return squared_norm if scale else np.nan


@inline_jit
def quantize_point(
    components: np.ndarray,
    squared_norm: float,
    norm_bound: float,
    n_features: int,
    out: Projections,
    i: int,
) -> None:
    """Write the projection of a point to row `i` of `out`.

    `norm_bound` bounds the norms of the points from which `components` was computed.
    """
    codes = out.codes[i].view(np.int16)
    codes[len(codes) - 1] = 0
    if math.isnan(squared_norm) or not 1 / _MAX_NORM < norm_bound < _MAX_NORM:
        # Store only a residual, large enough to make every lower bound negative.
        norm = 1 / _MAX_NORM if squared_norm < 1 and norm_bound < 1 else _MAX_NORM
        codes[:] = 0
        out.scales[i] = 0.0
        out.squared_norms[i] = 0.0
        out.residual_norms[i] = 1e3 * norm
        return
    scale = np.float32(_CODE_NORM / norm_bound)
    for f in range(len(components)):
        codes[f] = np.int32(np.rint(np.float32(components[f]) * scale))
    # Each code has an error of at most 1/2, so the vector has one of
    # sqrt(n_components) / (2 * _CODE_NORM) * norm_bound. Twice a dot product then has
    # that fraction of each side's squared norm bound, plus a margin of 10%. Projecting
    # in float32 adds n_features / 2**24 on each side.
    relative_error = (
        1.1 * math.sqrt(len(components)) / _CODE_NORM + 2.0**-22 * n_features
    )
    squared_residual = 0.0
    if len(components) < n_features:
        squared_residual = max(squared_norm - compute_squared_norm(components), 0.0)
    error = relative_error * norm_bound * norm_bound + 1e-36
    out.scales[i] = norm_bound / _CODE_NORM
    out.squared_norms[i] = squared_norm - error
    out.residual_norms[i] = math.sqrt(squared_residual + error)


@inline_jit
def get_norm_bound(projections: Projections, i: int | slice) -> np.ndarray:
    """Return the `norm_bound` of row `i`. Only Python callers can pass a slice."""
    overflows = projections.residual_norms[i] > 10 * _MAX_NORM
    return np.float64(projections.scales[i]) * _CODE_NORM + 1e300 * overflows


@jit_kernel
def _center_rows(
    X: np.ndarray,
    weights: np.ndarray,
    angular: bool,
    origin: np.ndarray,
    points: np.ndarray,
    squared_norms: np.ndarray,
    projections: Projections | None,
) -> None:
    """Fill `points`, or fill `projections` and use `points[0]` as scratch space."""
    for i in range(len(X)):
        point = points[i if projections is None else 0]
        scale = compute_scale_factor(X[i], weights[i], angular)
        squared_norms[i] = center_point(X[i], scale, origin, point)
        if projections is not None:
            norm = math.sqrt(squared_norms[i])
            quantize_point(point, squared_norms[i], norm, len(point), projections, i)


@jit_kernel
def _quantize_rows(
    components: np.ndarray, squared_norms: np.ndarray, n_features: int, out: Projections
) -> None:
    for i in range(len(components)):
        norm = math.sqrt(squared_norms[i])
        quantize_point(components[i], squared_norms[i], norm, n_features, out, i)


@inline_jit
def copy_to_slot(rows: Projections, i: int, slots: Projections, slot: int) -> None:
    """Copy the projection of row `i` into a slot."""
    source = rows.codes[i]
    target = slots.codes[slot // LANES, :, slot % LANES]
    for f in range(len(source)):
        target[f] = source[f]
    slots.scales[slot] = rows.scales[i]
    slots.squared_norms[slot] = rows.squared_norms[i]
    slots.residual_norms[slot] = rows.residual_norms[i]


@jit_kernel
def copy_to_slots(rows: Projections, slots: Projections) -> None:
    """Copy the projections of all rows into the first slots."""
    for i in range(len(rows.codes)):
        copy_to_slot(rows, i, slots, i)
