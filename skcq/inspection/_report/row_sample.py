"""Choosing and formatting the rows that a report embeds."""

import json
from collections.abc import Sequence
from datetime import datetime

import numpy as np

from skcq._arrays.labels import argsort_labels, is_missing_label
from skcq._typing import IntArray
from skcq._validation.frames import Frame

MAX_COLUMN_COUNT = 40
_MAX_TEXT_LENGTH = 600
_MAX_BYTE_COUNT = 4_000_000
_MAX_LIST_LENGTH = 20
_BATCH_SIZE = 1000
# In a script element, each of these characters is escaped to six bytes.
_ESCAPED_CHARACTERS = "<>&'"


class CellReader:
    """Formats the cells of `documents` and of some columns of a table."""

    def __init__(
        self,
        table: Frame | np.ndarray | None,
        column_names: Sequence[str],
        column_indices: Sequence[int],
        documents: np.ndarray | None,
    ) -> None:
        self._table = table
        self._column_indices = column_indices
        self._documents = documents
        self.columns = ["text"] * (documents is not None)
        self.columns += [column_names[index] for index in column_indices]

    def read_within_budget(self, rows: IntArray) -> list[list[str]]:
        """Return the cells of as many leading `rows` as fit in the byte budget."""
        result: list[list[str]] = []
        byte_count = 0
        for start in range(0, len(rows), _BATCH_SIZE):
            for cells in self._read(rows[start : start + _BATCH_SIZE]):
                text = json.dumps(cells, ensure_ascii=False)
                byte_count += len(text.encode(errors="replace"))
                byte_count += 5 * sum(map(text.count, _ESCAPED_CHARACTERS))
                if byte_count > _MAX_BYTE_COUNT:
                    return result
                result.append(cells)
        return result

    def _read(self, rows: IntArray) -> list[list[str]]:
        columns = [] if self._documents is None else [self._documents[rows].tolist()]
        if isinstance(self._table, np.ndarray):
            columns += [
                list(self._table[rows, index]) for index in self._column_indices
            ]
        elif self._table is not None and self._column_indices:
            selection = self._table[rows, list(self._column_indices)]
            columns += [series.to_list() for series in selection.iter_columns()]
        return [
            [_format_cell(column[i]) for column in columns] for i in range(len(rows))
        ]


def order_by_priority(codes: IntArray) -> IntArray:
    """Return a permutation whose every prefix is a stratified sample of `codes`."""
    shuffled = np.random.default_rng(0).permutation(len(codes))
    grouped = shuffled[argsort_labels(codes[shuffled])]
    groups = codes[grouped] + 1
    sizes = np.bincount(groups)
    ranks = np.arange(len(codes)) - (sizes.cumsum() - sizes)[groups]
    return grouped[np.argsort(ranks / sizes[groups], kind="stable")]


def _format_cell(cell: object) -> str:
    match cell:
        case str():
            text = str(cell)
        case float() | np.floating():
            return _format_float(float(cell))
        case list() | tuple() | np.ndarray():
            text = ", ".join(map(_format_cell, cell[:_MAX_LIST_LENGTH]))
            text += ", …" * (len(cell) > _MAX_LIST_LENGTH)
        case _ if is_missing_label(cell):
            return ""
        case datetime():
            return str(cell).removesuffix(" 00:00:00")
        case _:
            text = str(cell)
    return text if len(text) <= _MAX_TEXT_LENGTH else text[:_MAX_TEXT_LENGTH] + "…"


def _format_float(value: float) -> str:
    """Show the digits that float32 has, and all digits down to the hundredths."""
    if value != value:
        return ""
    return f"{round(value, 2):.15g}" if abs(value) >= 1e5 else f"{value:.7g}"
