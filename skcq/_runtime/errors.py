"""Warnings, allocation errors, and rollback of failed calls."""

import contextlib
import functools
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import cast

import joblib
import numpy as np
import sklearn

# The code that can lie on the stack between a user's call and a warning.
_LIBRARY_PREFIXES = (
    f"{Path(__file__).parents[1]}{os.sep}",
    *(f"{package.__path__[0]}{os.sep}" for package in (sklearn, joblib)),
    contextlib.contextmanager.__code__.co_filename,
    functools.wraps.__code__.co_filename,
)


def warn_caller(message: str, category: type[Warning] = UserWarning) -> None:
    """Issue a warning that is attributed to the user's code."""
    warnings.warn(message, category, skip_file_prefixes=_LIBRARY_PREFIXES)


def allocate_array(shape: tuple[int, int], subject: str, hint: str) -> np.ndarray:
    """Allocate a float64 array of `shape`, or raise `MemoryError` with `hint`."""
    try:
        return np.empty(shape)
    except MemoryError:
        gigabytes = 8 * shape[0] * shape[1] / 1e9
        raise MemoryError(
            f"{subject} needs {gigabytes:,.1f} GB of memory, more than is available. "
            f"{hint}"
        ) from None


def rollback_on_error[Method: Callable[..., object]](method: Method) -> Method:
    """Decorate a method to restore the instance's attributes on any exception."""

    @functools.wraps(method)
    def wrapper(self: object, *args: object, **kwargs: object) -> object:
        snapshot = vars(self).copy()
        try:
            return method(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = snapshot
            raise

    return cast(Method, wrapper)
