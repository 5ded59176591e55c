"""Parallel execution of blocks of rows on a thread pool."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, partial
from operator import length_hint
from typing import NamedTuple, Protocol

import numpy as np
from joblib import cpu_count
from sklearn import config_context, get_config
from threadpoolctl import ThreadpoolController

from skcq._runtime import tuning

# Held by the outermost call that runs in parallel. Calls on the user's other threads
# run serially, so that BLAS limits never overlap.
_pool_lock = threading.Lock()
# Within that call and its tasks, the count of the threads that it leaves idle.
_idle_threads: ContextVar[threading.Semaphore] = ContextVar("idle_threads")


class MapFunction(Protocol):
    """The signature of `map_threads`."""

    def __call__[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> list[Result]: ...


@cache
def _get_blas_controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _get_blas_limits() -> list[int]:
    return [library.num_threads for library in _get_blas_controller().lib_controllers]


@cache
def get_core_count() -> int:
    """Return the number of cores, which unlike `get_thread_count` is constant."""
    return cpu_count()


def get_thread_count() -> int:
    """Return the BLAS thread limit, which joblib and threadpoolctl control."""
    if limits := _get_blas_limits():
        return min(limits)
    # threadpoolctl does not detect Apple's Accelerate.
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(int(limit), get_core_count()) if limit.isdigit() else get_core_count()


@cache
def _get_executor(process_id: int) -> ThreadPoolExecutor:
    """Return a persistent pool, since starting a thread takes longer than many tasks.

    Threads do not survive a fork, so each `process_id` has its own pool.
    """
    return ThreadPoolExecutor(get_core_count(), thread_name_prefix="skcq")


def _map_serial[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    return list(map(function, items))


def _map_parallel[Item, Result](
    function: Callable[[Item], Result],
    items: Sequence[Item],
    idle_threads: threading.Semaphore,
) -> list[Result]:
    """Consume `items` from a queue, on the calling thread and on idle pool threads."""
    results: dict[int, Result] = {}
    queue = iter(list(enumerate(items)))
    futures: list[Future[None]] = []
    config = get_config()

    def consume_queue(before_item: Callable[[], None] = lambda: None) -> None:
        try:
            for index, item in queue:
                before_item()
                results[index] = function(item)
        finally:
            deque(queue, maxlen=0)  # After an error, this stops the other threads.

    def run_worker() -> None:
        # Under MKL and OpenMP, the limit is thread-local.
        with (
            config_context(**config),
            _get_blas_controller().limit(limits=1),
            _idle_threads.set(idle_threads),
        ):
            consume_queue()

    def start_workers() -> None:
        # `submit` raises after the main thread has exited.
        with suppress(RuntimeError):
            while len(futures) < length_hint(queue) and idle_threads.acquire(False):
                futures.append(_get_executor(os.getpid()).submit(run_worker))
                futures[-1].add_done_callback(lambda _: idle_threads.release())

    try:
        consume_queue(start_workers)
    finally:
        if started := [future for future in futures if not future.cancel()]:
            idle_threads.release()  # Nested calls of the workers can use this core.
            wait(started)
            idle_threads.acquire()
    for future in started:
        future.result()
    return [results[index] for index in range(len(items))]


@contextmanager
def open_thread_pool(parallel: bool = True) -> Iterator[MapFunction]:
    """Yield a `map_threads` function, and limit BLAS to one thread until exit.

    BLAS threads busy-wait after each call, and would compete with the pool for cores.
    Nested calls share the threads of the outermost call, as they become idle.
    """
    if parallel and (idle_threads := _idle_threads.get(None)):
        yield partial(_map_parallel, idle_threads=idle_threads)
        return
    n_threads = get_thread_count() if parallel and not _pool_lock.locked() else 1
    if n_threads < 2 or not _pool_lock.acquire(blocking=False):
        yield _map_serial
        return
    try:
        with _get_blas_controller().limit(limits=1):
            # The limit has no effect while another thread holds one on OpenBLAS.
            is_limited = max(_get_blas_limits(), default=1) == 1
            idle_threads = threading.Semaphore(n_threads - 1 if is_limited else 0)
            with _idle_threads.set(idle_threads):
                yield partial(_map_parallel, idle_threads=idle_threads)
    finally:
        _pool_lock.release()


def dot_serial(a: np.ndarray, b: np.ndarray) -> float:
    """Return the dot product of two vectors, without starting BLAS threads."""
    return np.einsum("i,i", a, b) if len(a) > tuning.MAX_UNTHREADED_DOT else a @ b


def map_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """Apply a `function` that releases the GIL to each item, in parallel."""
    if len(items) < 2:
        return _map_serial(function, items)
    with open_thread_pool() as map_items:
        return map_items(function, items)


def map_pipelined[Item, Result](
    prepare: Callable[[Item], Result],
    items: Sequence[Item],
    finish: Callable[[Item, Result], None],
) -> None:
    """Call `prepare` in parallel, and `finish` in order on the calling thread."""
    if len(items) == 1:
        return finish(items[0], prepare(items[0]))
    caller_id = threading.get_ident()
    pending = deque(range(len(items)))
    prepared: dict[int, Result] = {}

    def finish_prepared() -> None:
        while pending and pending[0] in prepared:
            finish(items[pending[0]], prepared.pop(pending.popleft()))

    def prepare_item(index: int) -> None:
        prepared[index] = prepare(items[index])
        if threading.get_ident() == caller_id:
            finish_prepared()

    map_threads(prepare_item, range(len(items)))
    finish_prepared()


def split_range(n_rows: int, size: int) -> list[slice]:
    """Return consecutive slices of `size` rows."""
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def split_into_tasks(n_rows: int, row_cost: float, min_size: int = 1) -> list[slice]:
    """Return slices that amortize a task's overhead and keep interrupts responsive."""
    size = int(tuning.TASK_STEPS / max(row_cost, 1))
    if 0 < n_rows <= size:
        return [slice(0, n_rows)]
    # Large jobs get larger tasks, since threads contend for the GIL between tasks.
    size = max(1, size, min(8 * size, n_rows // 16))
    # An even number of equal tasks balances the load on pairs of threads.
    n_pairs = -(-n_rows // (2 * size)) or 1
    return split_range(n_rows, max(min_size, 1, -(-n_rows // (2 * n_pairs))))


def split_distance_blocks(n_rows: int, n_columns: int, row_cost: float) -> list[slice]:
    """Return row slices whose distance blocks suit BLAS and fit `working_memory`."""
    n_columns = max(n_columns, 1)
    task_size = tuning.TASK_STEPS / max(row_cost, 1)
    blas_size = min(256, max(32, 2**22 / n_columns))
    # Each thread holds one float64 block and up to three temporaries of its size.
    bytes_per_row = 4 * 8 * n_columns * get_core_count()
    max_size = get_config()["working_memory"] * 2**20 / bytes_per_row
    return split_range(n_rows, max(1, int(min(max(task_size, blas_size), max_size))))


def slice_fields[Arrays: NamedTuple](arrays: Arrays, block: slice) -> Arrays:
    """Return a named tuple with the `block` of each array in `arrays`."""
    return arrays._make([array[block] for array in arrays])
