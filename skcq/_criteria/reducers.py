"""Kernels that reduce distances to per-sample sums, minima and maxima.

A *cell* is a set of samples that no partition divides: a cell of the partitions' common
refinement. A *table* has a row for each cell and a column for each sample, and holds
the sum, minimum or maximum of their distances. The kernels read a SIMD vector of
columns at a time, so that every inner loop is elementwise.
"""

from typing import NamedTuple

import numpy as np

from skcq._runtime.compilation import inline_jit, inline_reduction, jit_kernel
from skcq._runtime.simd import (
    LANES,
    broadcast_scalar,
    compute_min,
    fast_max,
    fast_min,
    load_vector,
    store_vector,
    where_less,
)

# The kernels' outputs, in order. The module `statistics` defines them.
STATISTIC_NAMES = (
    "own_sum",
    "other_sum",
    "nearest_mean",
    "farthest_own",
    "nearest_other",
    "farthest",
)

SUM, MINIMUM, MAXIMUM = range(3)

# The tables of sums, minima and maxima.
type Tables = tuple[np.ndarray, np.ndarray, np.ndarray]


class CellGroups(NamedTuple):
    """The groups of all partitions, as runs of cells."""

    cells: np.ndarray  # Shape (n_partitions, n_cells), sorted by group.
    offsets: np.ndarray  # The index of each partition's first group in the next two.
    stops: np.ndarray  # The end of each group in its row of `cells`.
    inverse_sizes: np.ndarray
    cell_weights: np.ndarray  # The factor of each cell's sums.
    labels: np.ndarray  # Shape (n_partitions, n_samples).


@inline_jit
def _reduce_groups(
    tables: Tables, column: int, groups: CellGroups, partition: int, buffer: np.ndarray
) -> None:
    """Write to `buffer` the statistics of the `LANES` columns from `column` on.

    On entry, `buffer[0]` holds the labels of those columns.
    """
    sums, minima, maxima = tables
    cells = groups.cells[partition]
    labels = load_vector(buffer, 0)
    first_group = groups.offsets[partition]
    own_sum = other_sum = farthest_own = farthest = zero = broadcast_scalar(0.0)
    nearest_mean = nearest_other = infinity = broadcast_scalar(np.inf)
    start = 0
    for group in range(first_group, groups.offsets[partition + 1]):
        total = maximum = zero
        minimum = infinity
        for cell in cells[start : groups.stops[group]]:
            index = cell * sums.shape[1] + column
            total = total + load_vector(sums, index) * groups.cell_weights[cell]
            minimum = fast_min(minimum, load_vector(minima, index))
            maximum = fast_max(maximum, load_vector(maxima, index))
        start = groups.stops[group]
        mean = total * groups.inverse_sizes[group]
        # 0 in the lanes of this group's samples, and at least 1 in the others.
        difference = labels - (group - first_group)
        mismatch = difference * difference
        own_sum = where_less(mismatch, 1, total, own_sum)
        other_sum = other_sum + where_less(mismatch, 1, zero, total)
        nearest_mean = fast_min(nearest_mean, where_less(mismatch, 1, infinity, mean))
        farthest_own = where_less(mismatch, 1, maximum, farthest_own)
        other_minimum = where_less(mismatch, 1, infinity, minimum)
        nearest_other = fast_min(nearest_other, other_minimum)
        farthest = fast_max(farthest, maximum)
    store_vector(buffer, 0, own_sum)
    store_vector(buffer, LANES, other_sum)
    store_vector(buffer, 2 * LANES, nearest_mean)
    store_vector(buffer, 3 * LANES, farthest_own)
    store_vector(buffer, 4 * LANES, nearest_other)
    store_vector(buffer, 5 * LANES, farthest)


@inline_jit
def _reduce_partitions(
    tables: Tables,
    column: int,
    samples: np.ndarray,
    groups: CellGroups,
    buffer: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write to `out` the statistics of up to `LANES` samples, for every partition."""
    for partition in range(len(out)):
        for lane in range(len(samples)):
            buffer[0, lane] = groups.labels[partition, samples[lane]]
        _reduce_groups(tables, column, groups, partition, buffer)
        for statistic in range(len(buffer)):
            for lane in range(len(samples)):
                out[partition, statistic, samples[lane]] = buffer[statistic, lane]


@jit_kernel
def reduce_tables(
    tables: Tables,
    first_column: int,
    samples: np.ndarray,
    groups: CellGroups,
    buffer: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write to `out` the statistics of `samples`, from tables padded to `LANES`."""
    for start in range(0, len(samples), LANES):
        batch = samples[start : start + LANES]
        _reduce_partitions(tables, first_column + start, batch, groups, buffer, out)


@jit_kernel
def reduce_block(
    block: np.ndarray,
    samples: np.ndarray,
    groups: CellGroups,
    table: np.ndarray,
    buffer: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write to `out` the statistics of `samples`, from their distances to the cells.

    `LANES` rows of `block` at a time are transposed into the scratch array `table`.
    """
    for start in range(0, len(samples), LANES):
        rows = block[start : start + LANES]
        for first_cell in range(0, len(table), 64):
            for lane in range(len(rows)):
                values = rows[lane, first_cell : first_cell + 64]
                column = table[first_cell:, lane]
                for j in range(len(values)):
                    column[j] = values[j]
        batch = samples[start : start + LANES]
        _reduce_partitions((table, table, table), 0, batch, groups, buffer, out)


@inline_reduction
def _reduce_values(values: np.ndarray, reduction: int) -> float:
    if reduction == MINIMUM:
        return compute_min(values)
    result = 0.0
    if reduction == SUM:
        for j in range(len(values)):
            result += values[j]
    else:
        for j in range(len(values)):
            result = fast_max(result, values[j])
    return result


@jit_kernel
def reduce_rows(
    block: np.ndarray,
    bounds: np.ndarray,
    reduction: int,
    table: np.ndarray,
    first_column: int,
) -> None:
    """Reduce the rows `bounds[c]:bounds[c + 1]` of `block` into `table[c]`."""
    for cell in range(len(bounds) - 1):
        out = table[cell, first_column : first_column + block.shape[1]]
        out[:] = np.inf if reduction == MINIMUM else 0.0
        for i in range(bounds[cell], bounds[cell + 1]):
            values = block[i]
            if reduction == SUM:
                for j in range(len(out)):
                    out[j] += values[j]
            elif reduction == MINIMUM:
                for j in range(len(out)):
                    out[j] = fast_min(values[j], out[j])
            else:
                for j in range(len(out)):
                    out[j] = fast_max(values[j], out[j])


@jit_kernel
def reduce_columns(
    block: np.ndarray,
    bounds: np.ndarray,
    reduction: int,
    table: np.ndarray,
    first_column: int,
) -> None:
    """Reduce the columns `bounds[c]:bounds[c + 1]` of `block` into `table[c]`."""
    for i in range(len(block)):
        for cell in range(len(bounds) - 1):
            values = block[i, bounds[cell] : bounds[cell + 1]]
            table[cell, first_column + i] = _reduce_values(values, reduction)
