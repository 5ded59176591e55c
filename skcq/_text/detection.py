"""Decide whether strings are free text."""

from collections.abc import Sequence

import numpy as np

from skcq._text.scripts import is_unspaced

_MAX_CATEGORIES = 100
_MIN_MEAN_WORD_COUNT = 3
_SAMPLE_SIZE = 200


def is_free_text(distinct_values: Sequence[str], n_present: int) -> bool:
    """Return whether a column of `n_present` strings is text and not a category.

    Text has many distinct values, of several words each.
    """
    if len(distinct_values) <= min(_MAX_CATEGORIES, max(n_present / 2, 3)):
        return False
    sample = distinct_values[:: 1 + len(distinct_values) // _SAMPLE_SIZE]
    return sum(map(_count_words, sample)) >= _MIN_MEAN_WORD_COUNT * len(sample)


def is_text_sequence(values: np.ndarray) -> bool:
    """Return whether an array is a vector of strings, some or all of them missing."""
    if values.ndim != 1 or values.dtype.kind not in "OUT" or not len(values):
        return False
    return any(isinstance(value, str) for value in values) or all(
        value is None for value in values
    )


def _count_words(text: str) -> float:
    return len(text) / 2 if is_unspaced(text) else len(text.split())
