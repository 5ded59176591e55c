"""JIT decorators. Python calls *kernels*, and kernels call inlined JIT functions."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy.typing import DTypeLike

from skcq._runtime.numba_private import Pipeline, enable_cache, register_inline_function

# Compiled code follows numba's typing rules, which annotations cannot express.
type JitFunction = Callable[..., Any]

# Kernels allocate nothing, so reference counting is off. Its atomic updates would cause
# contention between threads that read the same array.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}


def jit_kernel(function: JitFunction) -> JitFunction:
    """Compile a function that Python calls on first use, and cache it on disk."""
    return enable_cache(numba.njit(function, pipeline_class=Pipeline, **_OPTIONS))


def inline_jit(
    function: JitFunction, *, fastmath: bool | set[str] = False
) -> JitFunction:
    """Inline `function` into kernels, which must pass its arguments by position.

    Called from Python, it runs uncompiled.
    """
    options = _OPTIONS | {"forceinline": True, "fastmath": fastmath}
    register_inline_function(function, options)
    return function


def inline_reduction(function: JitFunction) -> JitFunction:
    """Like `inline_jit`, but allow reassociation, so that sums are vectorized."""
    return inline_jit(function, fastmath={"reassoc", "contract", "nsz"})


def as_readonly(array: np.ndarray, dtype: DTypeLike = np.ndarray) -> np.ndarray:
    """Return a contiguous read-only view, so that a kernel needs one signature."""
    view = np.ascontiguousarray(array).view(dtype)
    view.setflags(False)  # type: ignore[call-arg]  # Keywords are slower.
    return view


def as_writable(array: np.ndarray) -> np.ndarray:
    """Return a contiguous writable float64 array, copying only if necessary."""
    array = np.ascontiguousarray(array, np.float64)
    return array if array.flags.writeable else array.copy()


def pad_with_zeros(array: np.ndarray, length: int) -> np.ndarray:
    """Return a copy that is padded to `length` rows with lazily allocated zeros."""
    padded = np.zeros((length, *array.shape[1:]), array.dtype)
    padded[: len(array)] = array
    return padded
