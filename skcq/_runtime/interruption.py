"""Keyboard interrupts during long calls into compiled code."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

from skcq._runtime import tuning


def run_interruptibly[Result](function: Callable[[], Result], n_steps: float) -> Result:
    """Call a `function` that releases the GIL and writes only to its own arrays.

    If `n_steps` is large, it runs on another thread while the main thread waits. After
    a `KeyboardInterrupt` it finishes in the background, and its result is discarded.
    """
    is_long = n_steps > 50 * tuning.TASK_STEPS
    if not is_long or threading.current_thread() is not threading.main_thread():
        return function()
    executor = ThreadPoolExecutor(1, thread_name_prefix="skcq")
    try:
        future = executor.submit(function)
        while not future.done():
            wait([future], timeout=0.1)  # On Windows, signals do not interrupt a wait.
        return future.result()
    finally:
        executor.shutdown(wait=False)
