"""Sets of tags: lists in cells, or strings with a delimiter."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

import numpy as np
from scipy import sparse

from skcq._columns.base import (
    RARE_FRACTION,
    ColumnType,
    FitContext,
    TagColumn,
    UninformativeColumnError,
)
from skcq._columns.containers import (
    COLLECTION_TYPES,
    RawColumn,
    RawTable,
    get_spelling,
)
from skcq._columns.levels import merge_spellings
from skcq._columns.parsing import MISSING_MARKERS, get_level_key, normalize_string
from skcq._typing import FloatArray

_DELIMITERS = (";", "|", ",", "/", "\n", "+")
_MAX_TAGS = 200
_MAX_MEAN_WORDS = 3
_SAMPLE_SIZE = 2000
_QUOTED_ITEM = re.compile(r"""'([^']*)'|"([^"]*)\"""")


def _is_list_literal(text: str) -> bool:
    return text[:1] + text[-1:] in ("[]", "{}") and ":" not in _QUOTED_ITEM.sub(
        "", text
    )


def _split_cell(cell: object, delimiter: str | None) -> list[str]:
    if isinstance(cell, COLLECTION_TYPES):
        return list(map(get_spelling, cell))
    text = get_spelling(cell).strip()
    if normalize_string(text) in MISSING_MARKERS:
        return []
    if _is_list_literal(text):  # A list that was saved to a CSV file.
        quoted = ["".join(groups) for groups in _QUOTED_ITEM.findall(text)]
        return quoted or text[1:-1].split(",")
    return text.split(delimiter) if delimiter else [text]


def _find_delimiter(strings: list[str]) -> str:
    return max(_DELIMITERS, key=lambda mark: sum(mark in text for text in strings))


def _are_tag_sets(cells: Iterable[list[str]]) -> bool:
    """Return whether distinct cells are combinations of a few short, recurring tags."""
    tag_sets = [set(map(normalize_string, cell)) for cell in cells if cell]
    counts = Counter(chain.from_iterable(tag_sets))
    if sum(len(tags) > 1 for tags in tag_sets) <= len(tag_sets) / 5:
        return False
    word_count = sum(len(tag.split()) * count for tag, count in counts.items())
    is_short = word_count <= _MAX_MEAN_WORDS * counts.total()
    return is_short and len(counts) < len(tag_sets)


@dataclass(frozen=True, eq=False)
class MultilabelType(ColumnType[TagColumn]):
    """Indicators of the frequent tags, with unit norm as those of a category have.

    Attributes
    ----------
    delimiter : str or None
    tags : tuple of str
        The encoded tags.
    """

    name = "multilabel"

    delimiter: str | None = None
    tags: tuple[str, ...] = ()

    @classmethod
    def detect(
        cls, raw: RawColumn, table: RawTable, *, force: bool = False
    ) -> TagColumn | None:
        if raw.kind == "collection":
            return cls().read(raw, table)
        if not force and raw.kind not in ("string", "category"):
            return None
        spellings = raw.convert_to_strings().spellings
        sample = [s for s in spellings[:: len(spellings) // _SAMPLE_SIZE + 1] if s]
        if sample and all(map(_is_list_literal, sample)):
            return cls().read(raw, table)
        delimiter = _find_delimiter(sample)
        if force or _are_tag_sets(_split_cell(text, delimiter) for text in sample):
            return cls(delimiter).read(raw, table)
        return None

    def read(self, raw: RawColumn, table: RawTable) -> TagColumn:
        cells: Iterable[object] = raw.values
        cell_indices = np.arange(len(raw.values))
        if raw.kind != "collection":
            strings = raw.convert_to_strings()
            cells = strings.spellings
            cell_indices = strings.values
        tag_lists = [_split_cell(cell, self.delimiter) for cell in cells]
        indices: dict[str, int] = {}
        entries = np.array(
            [
                indices.setdefault(tag, len(indices))
                for tags in tag_lists
                for tag in tags
            ],
            np.intp,
        )
        entry_cells = np.repeat(np.arange(len(tag_lists)), list(map(len, tag_lists)))
        cell_counts = np.bincount(cell_indices, minlength=len(tag_lists))
        counts = np.bincount(entries, cell_counts[entry_cells]).astype(np.intp)
        tags, codes = merge_spellings(list(indices), counts, MISSING_MARKERS)
        is_tag = codes[entries] >= 0
        indicators = sparse.csr_array(
            (is_tag[is_tag], (entry_cells[is_tag], codes[entries][is_tag])),
            shape=(len(tag_lists), len(tags)),
        )
        return TagColumn(
            raw.name,
            self,
            indicators[cell_indices],
            tags,
            self.delimiter,
            from_strings=bool(raw.spellings),
        )

    def find_drop_reason(self, column: TagColumn, column_count: int) -> str:
        return "" if column.tags else "empty"

    def fit(self, column: TagColumn, context: FitContext) -> Self:
        weights = context.weights * ~column.missing_mask
        fractions = weights @ column.indicators / weights.sum()
        if fractions.min() > 1 - 1e-9:
            raise UninformativeColumnError("constant")
        cutoff = min(RARE_FRACTION, context.min_fraction)
        keys = {
            i: get_level_key(column.tags[i])
            for i in np.flatnonzero(fractions >= cutoff).tolist()
        }
        frequent = sorted(keys, key=lambda i: (-fractions[i], keys[i]))[:_MAX_TAGS]
        has_frequent = column.indicators[:, frequent].sum(axis=1) > 0
        if cutoff and weights @ has_frequent < weights.sum() / 2:
            raise UninformativeColumnError("mostly rare values")
        frequent.sort(key=keys.__getitem__)
        return replace(self, tags=tuple(column.tags[i] for i in frequent))

    def transform(self, column: TagColumn) -> FloatArray:
        known = {get_level_key(tag): i for i, tag in enumerate(self.tags)}
        targets = np.array([known.get(get_level_key(t), -1) for t in column.tags], int)
        rows, codes = column.indicators.nonzero()
        is_known = targets[codes] >= 0
        features = np.zeros((column.indicators.shape[0], len(known)), np.float32)
        features[rows[is_known], targets[codes[is_known]]] = 1
        with np.errstate(invalid="ignore"):  # A row without a known tag is missing.
            features /= np.sqrt(features.sum(axis=1, keepdims=True))
        return features

    def get_feature_names(self, name: str) -> list[str]:
        return [f"{name}_{tag}" for tag in self.tags]

    def describe(self, column: TagColumn) -> str:
        steps = [f"split at {self.delimiter!r}"] if self.delimiter else []
        steps.append(f"{len(self.tags)} tags encoded")
        if rare_count := len(column.tags) - len(self.tags):
            steps.append(f"{rare_count:,} rare ignored")
        return f"multilabel: {', '.join(steps)}"
