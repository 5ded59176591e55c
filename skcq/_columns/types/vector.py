"""Embeddings in cells: arrays, lists of numbers, or their string form."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skcq._columns.base import ColumnType, FitContext, VectorColumn
from skcq._columns.containers import RawColumn, RawTable, get_spelling
from skcq._columns.parsing import MISSING_AMOUNT_MARKERS, normalize_string
from skcq._columns.scaling import fit_isotropic_scale
from skcq._typing import FloatArray

_VECTOR_START = re.compile(r"\s*[\[({]\s*(np\.float\d+\()?[-+]?[\d.]")
_PUNCTUATION = re.compile(r"np\.float\d+|[\[\](){},;]")


def _parse_cell(cell: object) -> FloatArray | None:
    """Return the numbers in a cell, none if it is missing, or None if it has others."""
    if not isinstance(cell, list | tuple | np.ndarray):
        text = get_spelling(cell)
        # Mismatched brackets denote an interval, as from pandas.cut.
        if not _VECTOR_START.match(text) or text[0] + text[-1] in ("(]", "[)"):
            is_missing = normalize_string(text) in MISSING_AMOUNT_MARKERS | {"[]"}
            return np.empty(0) if is_missing else None
        cell = _PUNCTUATION.sub(" ", text).split()
    elif len(cell) and isinstance(cell[0], str):
        return None
    try:
        vector = np.asarray(cell, getattr(cell, "dtype", np.float64))
        return vector.ravel().astype(np.result_type(vector, np.float32), copy=False)
    except TypeError, ValueError:
        return None


def _get_cells(raw: RawColumn) -> Sequence[object]:
    return raw.spellings or raw.values  # type: ignore[return-value]


@dataclass(frozen=True, eq=False)
class VectorType(ColumnType[VectorColumn]):
    """The vector itself, times one factor."""

    name = "vector"
    is_embedding = True

    dimension: int = 0
    scale: float = 1.0

    @classmethod
    def detect(
        cls, raw: RawColumn, table: RawTable, *, force: bool = False
    ) -> VectorColumn | None:
        if raw.kind not in ("collection", "string", "text") and not force:
            return None
        if raw.parsed and not force:  # "(1,200)" is a negative amount.
            return None
        vectors = []
        for cell in _get_cells(raw):
            if isinstance(cell, str) and _VECTOR_START.match(cell) and " ... " in cell:
                raise ValueError(
                    f"The column {raw.name!r} holds arrays that were abbreviated with "
                    '"..." when they were saved. Save them as lists or as Parquet, or '
                    'declare the column "drop" in column_types.'
                )
            if (vector := _parse_cell(cell)) is None:
                return None
            if len(vector):
                vectors.append(vector)
            if len(vectors) == 200:
                break
        lengths = set(map(len, vectors))
        if not lengths or (lengths == {1} and not force):
            return None
        # Integer lists of different lengths are sets of codes.
        has_fractions = any((vector % 1 > 0).any() for vector in vectors)
        if len(lengths) > 1 and not (force or has_fractions):
            return None
        return cls(len(vectors[0])).read(raw, table)

    def read(self, raw: RawColumn, table: RawTable) -> VectorColumn:
        if raw.values.shape[1:] == (self.dimension,):  # A polars Array.
            vectors = raw.values.astype(np.result_type(raw.values, np.float32))
        else:
            vectors = self._stack_cells(raw)
        if np.isinf(vectors).any():
            raise ValueError(
                f"Input X contains infinity, in the column {raw.name!r}. Replace it "
                "with a number, or the vector with a missing value."
            )
        vectors[np.isnan(vectors).any(axis=1)] = np.nan
        return VectorColumn(raw.name, self, vectors, from_strings=bool(raw.spellings))

    def fit(self, column: VectorColumn, context: FitContext) -> Self:
        scale = fit_isotropic_scale(column.vectors, context.weights)
        return self if context.is_standalone else replace(self, scale=scale)

    def transform(self, column: VectorColumn) -> FloatArray:
        return self.scale * column.vectors

    def get_feature_names(self, name: str) -> list[str]:
        return [f"{name}_{i}" for i in range(self.dimension)]

    def describe(self, column: VectorColumn) -> str:
        return f"vector: {self.dimension:,} dimensions"

    def _stack_cells(self, raw: RawColumn) -> FloatArray:
        missing = np.full(self.dimension, np.nan, np.float32)
        vectors = []
        for index, cell in enumerate(_get_cells(raw)):
            vector = _parse_cell(cell)
            if vector is None or len(vector) not in (0, self.dimension):
                row = np.argmax(raw.values == index) if raw.spellings else index
                raise ValueError(
                    f"The column {raw.name!r} holds vectors of {self.dimension} "
                    f"numbers, but row {row} does not. Correct or empty that cell."
                )
            vectors.append(vector if len(vector) else missing)
        return np.stack(vectors)[raw.values] if raw.spellings else np.stack(vectors)
