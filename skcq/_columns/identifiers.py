"""Distinguish identifiers from measurements."""

import re

import numpy as np

from skcq._typing import FloatArray

_ROW_INDEX_NAME = re.compile(
    r"(|unnamed: 0(\.\d+)?|row[ _]?(names?|num(ber)?)|__index.*)"
)
_CODE_NAME = re.compile(
    r"(?i:(^|[\W_])(u?u?id|zip|zip.?code|post(al)?.?code))$|[a-z]I[dD]$"
)


def is_row_index_name(name: str) -> bool:
    """Return whether `name` is one that libraries give to a saved index."""
    return _ROW_INDEX_NAME.fullmatch(name.strip().lower()) is not None


def is_code_name(name: str) -> bool:
    """Return whether a name such as "store_id" marks numbers as nominal."""
    return _CODE_NAME.search(name.strip()) is not None


def are_integers(values: FloatArray) -> bool:
    """Return whether all values except NaN are integers."""
    return not any((np.floor(part) < part).any() for part in (values[:64], values))


def are_serial_numbers(values: FloatArray, column_count: int) -> bool:
    """Return whether `values`, in any order, are assigned and not measured.

    Measured integers collide by chance, and serial numbers do not. Large integers have
    no collisions either way: they must be uniform and, since coordinates can be uniform
    too, belong to a table of more than three columns.
    """
    if not are_integers(values):
        return False
    values = np.sort(values)
    values = values[: np.searchsorted(values, np.inf)]
    count = len(values)
    if count < 8:
        return False
    span = values[-1] - values[0] + 1
    collisions = np.count_nonzero(np.diff(values) == 0)
    expected_collisions = count + span * np.expm1(-count / span)
    if (span == count and not collisions) or expected_collisions > 10 + 5 * collisions:
        return True
    is_large = column_count > 3 and count >= 100 and span > 1e5
    if not is_large or collisions > 2 * expected_collisions + 3:
        return False
    statistic = np.abs((values - values[0]) / span - np.arange(count) / count).max()
    return bool(statistic < 2 / np.sqrt(count))  # Kolmogorov's test at the 0.1% level.


def has_serial_numbers(matrix: FloatArray, sample: FloatArray) -> bool:
    """Return whether any column is serial. `sample` is a sample of the rows."""
    head = sample[:16].astype(np.float64)
    integer_columns = np.flatnonzero((np.floor(head) == head).all(axis=0))
    ordered = np.sort(sample[:, integer_columns], axis=0)
    distinct_counts = 1 + np.count_nonzero(ordered[1:] != ordered[:-1], axis=0)
    # The bound is low because rows with large weights are repeated in the sample.
    candidates = integer_columns[distinct_counts > min(len(sample), len(matrix)) / 4]
    return any(
        are_serial_numbers(matrix[:, j].astype(np.float64), matrix.shape[1])
        for j in candidates
    )
