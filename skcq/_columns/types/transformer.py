"""Columns for which the user supplies a scikit-learn transformer."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array, get_tags
from sklearn.utils.validation import has_fit_parameter

from skcq._columns.base import (
    AmountColumn,
    CategoryColumn,
    Column,
    ColumnType,
    Features,
    FitContext,
    TextColumn,
)
from skcq._columns.containers import RawColumn, RawTable, get_spelling
from skcq._columns.levels import read_categories


@dataclass(frozen=True, eq=False)
class TransformerType(ColumnType[Any]):
    """The unscaled output of `transformer`.

    The transformer gets the stored values as a table of one column, or as a 1-D array
    of strings if it takes no 2-D input, as text vectorizers do.
    """

    name = "transformer"

    transformer: Any = None
    feature_count: int = 0

    @classmethod
    def detect(cls, raw: RawColumn, table: RawTable, *, force: bool = False) -> None:
        return None

    def read(self, raw: RawColumn, table: RawTable) -> Column:
        column: AmountColumn | CategoryColumn | TextColumn
        if raw.kind in ("number", "date", "duration"):
            column = AmountColumn(raw.name, self, raw.values, raw.kind, raw.time_zone)
        elif raw.kind == "collection" or self._takes_strings:
            cells = raw.spellings or list(map(get_spelling, raw.values))
            texts = np.array(cells, dtype=object)
            texts = texts[raw.values] if raw.spellings else texts
            column = TextColumn(raw.name, self, texts, from_strings=bool(raw.spellings))
        else:
            column = read_categories(raw, self)
        return replace(column, source=raw.source)

    def fit(self, column: Column, context: FitContext) -> Self:
        return self.fit_transform(column, context)[0]

    def fit_transform(
        self, column: Column, context: FitContext
    ) -> tuple[Self, Features]:
        transformer = clone(self.transformer)
        is_weighted = (context.weights[context.weights > 0] != 1).any()
        parameters = {}
        if is_weighted and has_fit_parameter(transformer, "sample_weight"):
            parameters["sample_weight"] = context.weights
        with config_context(transform_output="default"):
            output = transformer.fit_transform(self._get_input(column), **parameters)
        features = self._check_output(output, column)
        fitted = replace(self, transformer=transformer, feature_count=features.shape[1])
        return fitted, features

    def transform(self, column: Column) -> Features:
        with config_context(transform_output="default"):
            output = self.transformer.transform(self._get_input(column))
        return self._check_output(output, column)

    def get_feature_names(self, name: str) -> list[str]:
        if self.feature_count == 1:
            return [name]
        return [f"{name}_{i}" for i in range(self.feature_count)]

    def describe(self, column: Column) -> str:
        class_name = type(self.transformer).__name__
        return f"transformer: {self.feature_count:,} features from {class_name}"

    @property
    def _takes_strings(self) -> bool:
        first_step = self.transformer
        while isinstance(first_step, Pipeline):
            first_step = first_step[0]
        return not get_tags(first_step).input_tags.two_d_array

    def _get_input(self, column: Column) -> object:
        if isinstance(column, TextColumn) and self._takes_strings:
            return column.texts
        if isinstance(column.source, np.ndarray):
            return column.source[:, None].copy()
        return column.source.to_frame().clone().to_native()

    @staticmethod
    def _check_output(output: object, column: Column) -> Features:
        features = check_array(
            output,
            accept_sparse="csr",
            dtype=(np.float64, np.float32),
            ensure_all_finite=True if sparse.issparse(output) else "allow-nan",
            input_name=f"column_types[{column.name!r}]",
        )
        return sparse.csr_matrix(features) if sparse.issparse(features) else features
