"""Operations on Dask arrays. Dask is imported only when the input is one."""

from collections.abc import Callable, Hashable, Iterator
from itertools import batched
from typing import Any

import numpy as np
from joblib.parallel import effective_n_jobs, get_active_backend
from scipy import sparse
lazy from dask import compute, delayed
lazy from dask.array.core import Array
lazy from dask.core import flatten
lazy from dask.delayed import Delayed
lazy from dask.optimization import cull

from skcq._arrays.labels import map_labels
from skcq._arrays.rows import Rows, stack_rows
from skcq._typing import Data, FloatArray, IntArray

# Dask is optional, and has a second array class under "array.query-planning".
type DaskArray = Any
# One chunk of a Dask array: usually a NumPy array or a sparse matrix.
type Block = Any

_MERGE_FAN_IN = 16


def is_dask_array(X: Data) -> bool:
    return type(X).__module__.startswith("dask.array")


def check_not_dask(X: Data, hint: str) -> None:
    """Raise a `ValueError` that ends with `hint` if X is a Dask array."""
    if is_dask_array(X):
        raise ValueError(f"X must be in memory; got a Dask array. {hint}")


def _convert_to_graph_array(X: DaskArray) -> DaskArray:
    """Convert an expression array of "array.query-planning" to a task graph array."""
    if isinstance(X, Array):
        return X
    X = X.optimize()
    name, *_ = next(flatten(X.__dask_keys__()))
    return Array(dict(X.__dask_graph__()), name, X.chunks, meta=X._meta)


def _merge_column_chunks(X: DaskArray) -> DaskArray:
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D array, got a Dask array of shape {X.shape}.")
    X = _convert_to_graph_array(X)
    if np.isnan(X.shape[1]):
        X = X.copy().compute_chunk_sizes()
    return X.rechunk({1: -1})


def rechunk_by_rows(X: DaskArray) -> DaskArray:
    """Return X with blocks of whole rows, whose sizes are known and positive."""
    X = _merge_column_chunks(X)
    if np.isnan(X.shape[0]):
        X = X.copy().compute_chunk_sizes()
    if 0 in X.shape:
        raise ValueError(f"X is empty: its shape is {X.shape}.")
    return X.rechunk({0: tuple(size for size in X.chunks[0] if size)})


def iter_blocks(X: DaskArray) -> Iterator[Block]:
    """Compute the blocks in order. Shared dependencies, such as a mean, run once."""
    blocks = X.to_delayed().ravel()
    graph = dict(blocks[0].dask)
    first = cull(graph, blocks[0].key)[1]
    last = cull(graph, blocks[-1].key)[1]
    shared_keys = list(_find_own_inputs(first, last) & _find_own_inputs(last, first))
    values = compute(*(Delayed(key, graph) for key in shared_keys))
    graph.update(zip(shared_keys, values, strict=True))
    for block in blocks:
        yield Delayed(block.key, cull(graph, block.key)[0]).compute()


def _find_own_inputs(
    dependencies: dict[Any, Any], other_dependencies: dict[Any, Any]
) -> set[Hashable]:
    """Return the inputs of the tasks that are only in the first dependency graph."""
    own_keys = dependencies.keys() - other_dependencies.keys()
    return {dependency for key in own_keys for dependency in dependencies[key]}


def as_indexable(block: Block) -> Block:
    """Return `block` in a format that supports row indexing."""
    return sparse.csr_array(block) if sparse.issparse(block) else block


def gather_rows(
    X: DaskArray, indices: IntArray, check: Callable[[Block], Rows]
) -> Rows:
    """Fetch the rows at sorted `indices`, calling `check` on each block's worker."""
    starts = np.cumsum([0, *X.chunks[0][:-1]])
    groups = np.split(indices, np.searchsorted(indices, starts[1:]))
    select = delayed(lambda block, block_indices: check(block)[block_indices])
    selections = [
        select(block, group - start)
        for block, group, start in zip(
            X.to_delayed().ravel(), groups, starts, strict=True
        )
    ]
    return stack_rows(list(compute(*selections)))


def map_reduce[Shared, Result](
    X: DaskArray,
    weights: FloatArray | None,
    function: Callable[[Block, Any, Shared], Result],
    shared: Shared,
    merge: Callable[[list[Result]], Result],
) -> Result:
    """Call `function(block, weights, shared)` on the workers, and merge in order."""
    shared_task = delayed(shared, traverse=False)
    ends = np.cumsum(X.chunks[0])
    chunks = [None] * len(ends) if weights is None else np.split(weights, ends[:-1])
    tasks = [
        delayed(function)(block, block_weights, shared_task)
        for block, block_weights in zip(X.to_delayed().ravel(), chunks, strict=True)
    ]
    while len(tasks) > 1:
        batches = batched(tasks, _MERGE_FAN_IN, strict=False)
        tasks = [delayed(merge)(list(batch)) for batch in batches]
    return tasks[0].compute()


def map_row_blocks[Shared](
    X: DaskArray,
    function: Callable[[Shared, Block], np.ndarray],
    shared: Shared,
    dtype: type = np.int64,
) -> DaskArray:
    """Return the lazy 1D array of `function(shared, block)` over the blocks of X."""

    def map_block(block: Block, shared: Shared) -> np.ndarray:
        return function(shared, block) if block.shape[0] else np.empty(0, dtype)

    X = _merge_column_chunks(X) if X.ndim > 1 else _convert_to_graph_array(X)
    return X.map_blocks(
        map_block,
        delayed(shared, traverse=False),
        drop_axis=range(1, X.ndim),
        meta=np.empty(0, dtype),
    )


def remap_lazy_labels(table: IntArray, labels: IntArray | DaskArray) -> Any:
    """Apply `map_labels`, lazily if `labels` is a Dask array."""
    if is_dask_array(labels):
        return map_row_blocks(labels, map_labels, table)
    return map_labels(table, labels)


def scatter_to_workers(data: Data, n_jobs: int | None) -> Data:
    """Under joblib's Dask backend, send `data` to the workers and return its future.

    joblib would otherwise send the data again with each round of tasks.
    """
    client = getattr(get_active_backend()[0], "client", None)
    if client is None or effective_n_jobs(n_jobs) == 1:  # The tasks run locally.
        return data
    return client.scatter([data], hash=False)[0]
