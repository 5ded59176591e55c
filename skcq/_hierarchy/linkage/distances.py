"""The distances at which seeds are linked."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skcq._arrays.rows import Rows, count_values_per_row, drop_empty_columns
from skcq._distances.metrics import (
    get_metric_properties,
    is_external_metric,
    select_targets,
)
from skcq._distances.pairwise import PairwiseDistances
from skcq._hierarchy.seeds import convert_to_distance, convert_to_length
from skcq._runtime import tuning
from skcq._runtime.compilation import jit_kernel
from skcq._typing import Metric

# A block that takes longer would delay a KeyboardInterrupt.
_MAX_BLOCK_NANOSECONDS = 2e8

# Maps the indices of seeds to a block of their distances to fixed columns.
type BlockFunction = Callable[[np.ndarray], np.ndarray]


class SeedDistances(NamedTuple):
    """`bind_columns(columns)(rows)` is a block of distances between seeds."""

    bind_columns: Callable[[np.ndarray], BlockFunction]
    is_expensive: bool  # Whether computing a distance is slower than copying it.
    max_block_rows: int
    use_threads: bool


class Leaves(NamedTuple):
    """The seeds as a linkage uses them. Moments that it does not use are zero."""

    points: Rows
    weights: np.ndarray
    variances: np.ndarray
    radii: np.ndarray


@jit_kernel
def _add_variances(
    block: np.ndarray, row_variances: np.ndarray, column_variances: np.ndarray
) -> None:
    """Convert distances between means to root mean squared distances, in place."""
    for i in range(len(block)):
        row = block[i]
        for j in range(len(row)):
            variance = row_variances[i] + column_variances[j]
            row[j] = math.sqrt(row[j] * row[j] + variance)


def _estimate_nanoseconds(metric: Metric, n_values: float) -> float:
    """Estimate the time of one distance between rows of `n_values` stored values."""
    if callable(metric):
        return 20_000
    if is_external_metric(metric):
        return 10 + 2 * n_values
    if metric == "precomputed":
        return 5
    return 2 + n_values / (20 if metric in ("euclidean", "cosine") else 4)


def build_seed_distances(
    leaves: Leaves, linkage: str, input_metric: Metric
) -> SeedDistances:
    """Return the distances between `leaves`, squared under Ward's linkage."""
    points, _, variances, radii = leaves
    properties = get_metric_properties(input_metric)
    metric = properties.base
    points = points if is_external_metric(metric) else drop_empty_columns(points)
    has_variances = variances.any()
    has_radii = radii.any()

    def bind_columns(columns: np.ndarray) -> BlockFunction:
        is_all = len(columns) == points.shape[0] and metric != "precomputed"
        targets = points if is_all else select_targets(points, columns, metric)
        pairwise = PairwiseDistances(targets, "inner" if metric == "cosine" else metric)
        column_variances = variances[columns]
        column_radii = radii[columns]

        def compute_block(rows: np.ndarray) -> np.ndarray:
            block = pairwise(points[rows])
            if linkage == "ward":
                block *= block
            elif has_variances:
                _add_variances(block, variances[rows], column_variances)
            elif has_radii:
                row_radii = radii[rows, None]
                between = convert_to_length(block, metric) + (row_radii + column_radii)
                within = 2 * np.maximum(row_radii, column_radii)
                block = convert_to_distance(np.maximum(between, within), metric)
            return properties.from_base(block)

        return compute_block

    n_values = count_values_per_row(points)
    row_nanoseconds = len(radii) * _estimate_nanoseconds(metric, n_values)
    max_block_rows = _MAX_BLOCK_NANOSECONDS / row_nanoseconds
    return SeedDistances(
        bind_columns,
        is_expensive=n_values > tuning.MIN_EXPENSIVE_FEATURES
        or is_external_metric(metric),
        max_block_rows=int(np.clip(max_block_rows, 1, tuning.LINKAGE_BATCH)),
        use_threads=not callable(metric),  # A Python function holds the GIL.
    )
