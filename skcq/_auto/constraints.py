"""Validation of `known_labels`, `must_link` and `cannot_link`."""

from collections.abc import Hashable, Iterator, Set, Sized
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skcq._arrays.labels import is_missing_label
from skcq._validation.parameters import is_integer


class Constraints(NamedTuple):
    """The user's constraints on the rows of X."""

    classes: np.ndarray  # An index into `names` for each row, or -1.
    names: list[Hashable]
    must_link: np.ndarray  # Pairs of row indices.
    cannot_link: np.ndarray

    def find_rows(self) -> np.ndarray:
        """Return the sorted indices of the constrained rows."""
        pairs = np.concatenate([self.must_link, self.cannot_link])
        return np.union1d(np.flatnonzero(self.classes >= 0), pairs)

    def list_arguments(self) -> list[str]:
        """Return the names of the arguments of `fit` that constrain any row."""
        arrays: dict[str, Sized] = {
            "known_labels": self.names,
            "must_link": self.must_link,
            "cannot_link": self.cannot_link,
        }
        return [name for name, values in arrays.items() if len(values)]


def check_constraints(
    n_samples: int,
    known_labels: ArrayLike | None,
    must_link: ArrayLike | None,
    cannot_link: ArrayLike | None,
) -> Constraints | None:
    """Return the validated constraints, or None if they constrain nothing."""
    constraints = Constraints(
        *_encode_known_labels(known_labels, n_samples),
        _check_pairs("must_link", must_link, n_samples),
        _check_pairs("cannot_link", cannot_link, n_samples),
    )
    return constraints if constraints.list_arguments() else None


def _encode_known_labels(
    known_labels: ArrayLike | None, n_samples: int
) -> tuple[np.ndarray, list[Hashable]]:
    if known_labels is None:
        return np.full(n_samples, -1), []
    values = np.asarray(known_labels, dtype=object)
    if values.shape not in ((n_samples,), (n_samples, 1)):
        raise ValueError(
            f"known_labels must have one entry for each of the {n_samples} rows of X, "
            f"with None, NaN or -1 for unknown; got shape {values.shape}."
        )
    cells = values.ravel().tolist()
    try:
        codes = dict.fromkeys(cells, -1)
    except TypeError as error:
        raise ValueError(
            f"known_labels must hold one number or string per row: {error}."
        ) from None
    labels = [label for label in codes if not _is_unknown(label)]
    codes.update(zip(labels, range(len(labels)), strict=True))
    names = [name.item() if isinstance(name, np.generic) else name for name in labels]
    return np.fromiter(map(codes.__getitem__, cells), np.int64), names


def _is_unknown(label: object) -> bool:
    """NumPy and CSV files turn -1, NaN and None into strings among string labels."""
    return is_missing_label(label) or label in (-1, "-1", "nan", "")


def _check_pairs(name: str, pairs: ArrayLike | None, n_samples: int) -> np.ndarray:
    if isinstance(pairs, Set | Iterator):
        pairs = list(pairs)
    values = np.asarray([] if pairs is None else pairs, dtype=object)
    if not values.size:
        return np.empty((0, 2), np.int64)
    if values.shape[1:] != (2,):
        raise ValueError(
            f"{name} must hold pairs of row indices, such as [(0, 5), (2, 7)]; got "
            f"shape {values.shape}."
        )
    for pair in values.tolist():
        if not all(_is_row_index(value, n_samples) for value in pair):
            raise ValueError(
                f"{name} must hold row indices (positions) from 0 to {n_samples - 1}; "
                f"got the pair ({pair[0]}, {pair[1]})."
            )
    return values.astype(np.int64)


def _is_row_index(value: Any, n_samples: int) -> bool:
    is_number = isinstance(value, float) or is_integer(value)
    return is_number and 0 <= value < n_samples and value % 1 == 0
