"""One pass over the pairwise distances, shared by any number of partitions.

It gives each partition some of these statistics, with one entry per sample:

=================  ================================================================
``own_sum``        The total distance to the rest of its cluster
``other_sum``      The total distance to the samples outside its cluster
``nearest_mean``   The minimum mean distance to another cluster
``farthest_own``   The maximum distance to a sample of its cluster
``nearest_other``  The minimum distance to a sample outside its cluster
``farthest``       The maximum distance to any sample
=================  ================================================================

The module `reducers` defines cells and tables.
"""

from enum import Flag, auto
from functools import cache
from itertools import combinations_with_replacement

import numpy as np
from sklearn import get_config

from skcq._arrays.rows import Rows, compute_squared_norms, normalize_rows, take_rows
from skcq._criteria.partitions import MetricSpace, Partition
from skcq._criteria.reducers import (
    MAXIMUM,
    MINIMUM,
    STATISTIC_NAMES,
    SUM,
    CellGroups,
    reduce_block,
    reduce_columns,
    reduce_rows,
    reduce_tables,
)
from skcq._distances.moments import (
    compute_group_maxima,
    compute_group_sums,
    divide_sums,
)
from skcq._distances.paired import compute_paired_distances
from skcq._distances.pairwise import PairwiseDistances
from skcq._neighbors.boxes import is_box_search_efficient
from skcq._neighbors.other_components import OtherComponentIndex
from skcq._runtime import tuning
from skcq._runtime.simd import LANES, allocate_aligned, round_up_to_lanes
from skcq._runtime.threads import (
    map_threads,
    split_distance_blocks,
    split_into_tasks,
    split_range,
)

type Statistics = dict[str, np.ndarray]

_MAX_TABLE_MIB = 256


class Requires(Flag):
    """The statistics from which a criterion is computed."""

    CENTROIDS = auto()
    SUMS = auto()
    NEAREST_MEAN = auto()
    EXTREMES = auto()
    # Only the minimum `nearest_other` and the maximum `farthest_own` must be exact.
    OVERALL_EXTREMES = auto()


def compute_statistics(
    space: MetricSpace, partitions: list[Partition], requires: Requires
) -> list[Statistics]:
    """Return the required statistics of each partition, by the fastest method."""
    requires &= ~Requires.CENTROIDS
    if not requires or not partitions:
        return [{} for _ in partitions]
    is_dense = isinstance(space.X, np.ndarray) and space.has_centroids
    use_boxes = is_dense and is_box_search_efficient(
        space.X.shape, space.centroid_metric
    )
    if requires == Requires.OVERALL_EXTREMES and use_boxes and len(partitions) == 1:
        return [_compute_overall_extremes(partitions[0])]

    reductions = [SUM] if requires & (Requires.SUMS | Requires.NEAREST_MEAN) else []
    if requires & (Requires.EXTREMES | Requires.OVERALL_EXTREMES):
        reductions += [MINIMUM, MAXIMUM]
    if space.metric == "cosine" and reductions == [SUM]:
        if Requires.NEAREST_MEAN not in requires:
            return [_compute_cosine_sums(partition) for partition in partitions]
        if sum(partition.n_groups for partition in partitions) <= space.n_samples:
            return [_compute_cosine_means(partition) for partition in partitions]
    if is_dense and not space.is_weighted:
        return _compute_by_tables(space, partitions, reductions)
    return _compute_by_row_blocks(space, partitions)


class _Accumulator:
    """Reduces distances between samples and cells to the partitions' statistics."""

    def __init__(
        self,
        partitions: list[Partition],
        representatives: np.ndarray,
        cell_weights: np.ndarray,
    ) -> None:
        """`representatives` holds the index of one sample of each cell."""
        labels = np.array([partition.labels for partition in partitions])
        cell_labels = labels[:, representatives]
        sizes = np.concatenate([partition.sizes for partition in partitions])
        self._groups = CellGroups(
            cells=np.argsort(cell_labels, kind="stable").astype(np.uint32, order="C"),
            offsets=np.cumsum([0, *(partition.n_groups for partition in partitions)]),
            stops=np.concatenate([np.bincount(row).cumsum() for row in cell_labels]),
            inverse_sizes=1 / sizes,
            cell_weights=cell_weights,
            labels=labels,
        )
        self._out = np.empty((len(partitions), len(STATISTIC_NAMES), labels.shape[1]))

    def add_tables(
        self, tables: tuple[np.ndarray, ...], first_column: int, samples: np.ndarray
    ) -> None:
        """Reduce the tables' columns of `samples`, which start at `first_column`."""
        buffer = np.zeros((len(STATISTIC_NAMES), LANES))
        reduce_tables(tables, first_column, samples, self._groups, buffer, self._out)

    def add_block(self, rows: slice, block: np.ndarray) -> None:
        """Reduce the distances from the samples `rows` to all cells."""
        table = np.zeros((block.shape[1], LANES))
        buffer = np.zeros((len(STATISTIC_NAMES), LANES))
        samples = np.arange(rows.start, rows.stop)
        reduce_block(block, samples, self._groups, table, buffer, self._out)

    def collect_statistics(
        self, reductions: list[int], self_distances: np.ndarray | float = 0.0
    ) -> list[Statistics]:
        """Return the statistics of `reductions`, without the `self_distances`."""
        self._out[:, STATISTIC_NAMES.index("own_sum")] -= self_distances
        valid = slice(0 if SUM in reductions else 3, 6 if MINIMUM in reductions else 3)
        names = STATISTIC_NAMES[valid]
        return [dict(zip(names, out[valid], strict=True)) for out in self._out]


def _compute_by_row_blocks(
    space: MetricSpace, partitions: list[Partition]
) -> list[Statistics]:
    """Treat each sample as a cell: little memory, but each distance computed twice."""
    n_samples = space.n_samples
    accumulator = _Accumulator(partitions, np.arange(n_samples), space.weights)
    map_threads(
        lambda rows: accumulator.add_block(rows, space.compute_distances(rows)),
        split_distance_blocks(n_samples, n_samples, space.row_cost),
    )
    return accumulator.collect_statistics([SUM, MINIMUM, MAXIMUM], space.self_distances)


def _compute_by_tables(
    space: MetricSpace, partitions: list[Partition], reductions: list[int]
) -> list[Statistics]:
    """Compute each distance once, if the cells are few enough for tables."""
    n_samples = space.n_samples
    memory_mib = get_config()["working_memory"]
    if n_samples <= tuning.DISTANCE_BLOCK_SIZE or memory_mib < 16:
        return _compute_by_row_blocks(space, partitions)
    labelings = np.array([partition.labels for partition in partitions])
    order = np.lexsort(labelings)
    is_start = np.diff(labelings[:, order], prepend=-1).any(axis=0)
    is_start[:: tuning.DISTANCE_BLOCK_SIZE] = True  # No cell may span two blocks.
    starts = np.flatnonzero(is_start)
    n_cells = len(starts)
    table_mib = 8 * len(reductions) * n_cells * n_samples / 2**20
    if 3 * n_cells > n_samples or table_mib > min(memory_mib / 2, _MAX_TABLE_MIB):
        return _compute_by_row_blocks(space, partitions)

    by_reduction = _build_tables(
        space.X[order], space.centroid_metric, starts, reductions
    )
    # The kernel reads three tables; the statistics of a placeholder are discarded.
    placeholder = by_reduction[reductions[0]]
    tables = tuple(
        by_reduction.get(reduction, placeholder)
        for reduction in (SUM, MINIMUM, MAXIMUM)
    )
    accumulator = _Accumulator(partitions, order[starts], np.ones(n_cells))

    def add_vectors(vectors: slice) -> None:
        start = vectors.start * LANES
        accumulator.add_tables(tables, start, order[start : vectors.stop * LANES])

    vector_cost = 4 * LANES * n_cells * len(partitions)
    map_threads(add_vectors, split_into_tasks(-(-n_samples // LANES), vector_cost))
    return accumulator.collect_statistics(reductions)


def _build_tables(
    X: np.ndarray, metric: str, starts: np.ndarray, reductions: list[int]
) -> dict[int, np.ndarray]:
    """Return a table for each reduction, for the cells that begin at rows `starts`."""
    n_samples, n_features = X.shape
    distances = PairwiseDistances(X, metric)
    shape = len(starts), round_up_to_lanes(n_samples)
    tables = {reduction: np.zeros(shape) for reduction in reductions}
    bounds = np.append(starts, n_samples)
    batches = split_range(n_samples, tuning.DISTANCE_BLOCK_SIZE)
    blocks = list(combinations_with_replacement(batches, 2))

    @cache
    def find_cells(start: int, stop: int) -> tuple[np.ndarray, int]:
        """Return the cells' bounds within a range of samples, and the first cell."""
        first, last = np.searchsorted(bounds, (start, stop))
        return bounds[first : last + 1] - start, first

    def add_block(rows: slice, columns: slice, buffer: np.ndarray) -> None:
        row_bounds, row_cell = find_cells(rows.start, rows.stop)
        column_bounds, column_cell = find_cells(columns.start, columns.stop)
        block_shape = rows.stop - rows.start, columns.stop - columns.start
        block = distances(X[rows], columns, np.ndarray(block_shape, buffer=buffer))
        if rows == columns:
            np.fill_diagonal(block, 0)
        for reduction, table in tables.items():
            reduce_rows(block, row_bounds, reduction, table[row_cell:], columns.start)
            if rows != columns:
                out = table[column_cell:]
                reduce_columns(block, column_bounds, reduction, out, rows.start)

    def add_blocks(task: slice) -> None:
        # The blocks of a task share one buffer, to avoid page faults.
        buffer = allocate_aligned((tuning.DISTANCE_BLOCK_SIZE**2,), 0, np.float64)
        for rows, columns in blocks[task]:
            add_block(rows, columns, buffer)

    block_cost = tuning.DISTANCE_BLOCK_SIZE**2 * (1 + n_features / 16)
    map_threads(add_blocks, split_into_tasks(len(blocks), block_cost))
    return tables


def _compute_overall_extremes(partition: Partition) -> Statistics:
    """Evaluate only the samples that can attain the overall Euclidean extremes."""
    X = partition.space.X
    labels = partition.labels
    index = OtherComponentIndex(X)
    _, squares = index.find_nearest(labels[index.order], np.zeros_like(labels))

    # Any same-cluster pair bounds the largest diameter from below. By the triangle
    # inequality, only samples far enough from their centroid can exceed that bound.
    distances = partition.centroid_distances
    radii = compute_group_maxima(labels, partition.n_groups, distances)
    is_outermost = distances == radii[labels]
    outermost = np.empty(partition.n_groups, np.int64)
    outermost[labels[is_outermost]] = np.flatnonzero(is_outermost)
    lower_bound = compute_paired_distances(X, X[outermost], labels, "euclidean").max()
    upper_bounds = distances + (radii + 2 * partition.centroid_errors)[labels]
    mask = upper_bounds >= lower_bound * (1 - 1e-9)
    subset = MetricSpace(X[mask], "euclidean").build_partition(labels[mask])
    (extremes,) = compute_statistics(subset.space, [subset], Requires.EXTREMES)
    return {"nearest_other": np.sqrt(squares), "farthest_own": extremes["farthest_own"]}


def _compute_unit_means(
    space: MetricSpace, labels: np.ndarray, sizes: np.ndarray
) -> Rows:
    """Return the weighted mean of each group's normalized rows."""
    is_nonzero = space.norms > 0
    factors = space.weights * is_nonzero / np.where(is_nonzero, space.norms, 1)
    return divide_sums(compute_group_sums(space.X, labels, len(sizes), factors), sizes)


def _compute_zero_row_terms(space: MetricSpace) -> np.ndarray:
    """Return what a product with a mean adds for a zero row's distance to itself."""
    return (space.norms == 0) * np.minimum(space.weights, 1)


def _compute_cosine_sums(partition: Partition) -> Statistics:
    """Compute `own_sum` and `other_sum` in linear time, from the unit means."""
    space = partition.space

    def sum_within_groups(labels: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        means = _compute_unit_means(space, labels, sizes)
        cosines = 1 - compute_paired_distances(space.X, means, labels, "cosine")
        norms = np.sqrt(compute_squared_norms(means))
        return sizes[labels] * (1 - cosines * norms[labels])

    own = sum_within_groups(partition.labels, partition.sizes)
    single_group = np.zeros_like(partition.labels)
    total = sum_within_groups(single_group, partition.sizes.sum(keepdims=True))
    return {"own_sum": own - _compute_zero_row_terms(space), "other_sum": total - own}


def _compute_cosine_means(partition: Partition) -> Statistics:
    """Compute the sums and `nearest_mean` from products with all unit means."""
    space = partition.space
    representatives = np.empty(partition.n_groups, np.int64)
    representatives[partition.labels] = np.arange(space.n_samples)
    accumulator = _Accumulator([partition], representatives, partition.sizes)
    means = _compute_unit_means(space, partition.labels, partition.sizes)
    distances = PairwiseDistances(means, "inner")

    def add_rows(rows: slice) -> None:
        accumulator.add_block(rows, distances(normalize_rows(take_rows(space.X, rows))))

    map_threads(add_rows, distances.split_rows(space.X))
    return accumulator.collect_statistics([SUM], _compute_zero_row_terms(space))[0]
