"""Free text."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from skcq._columns.base import (
    ColumnType,
    Features,
    FitContext,
    TextColumn,
    UninformativeColumnError,
)
from skcq._columns.containers import RawColumn, RawTable
from skcq._columns.scaling import fit_isotropic_scale
from skcq._text.detection import is_free_text
from skcq._text.encoders import Encoder, encode_texts, fit_encoder
from skcq._text.lsa import fit_lsa, project_lsa
from skcq._text.tfidf import TfidfModel, fit_tfidf
from skcq._typing import FloatArray


@dataclass(frozen=True, eq=False)
class TextType(ColumnType[TextColumn]):
    """TF-IDF or the output of `encoder`. Beside other columns, LSA makes it dense.

    Attributes
    ----------
    encoder : object
        The fitted encoder, or None for TF-IDF.
    dimension : int
        The number of features of `encoder`.
    is_sparse : bool
        Whether `encoder` returns a sparse matrix.
    tfidf : dict or None
        The fields of a `TfidfModel`.
    components : ndarray of shape (n_components, n_terms) or None
    scale : float
    """

    name = "text"
    is_embedding = True

    encoder: Encoder | None = None
    dimension: int = 0
    is_sparse: bool = False
    tfidf: dict[str, Any] | None = None
    components: FloatArray | None = None
    scale: float = 1.0

    @classmethod
    def detect(
        cls, raw: RawColumn, table: RawTable, *, force: bool = False
    ) -> TextColumn | None:
        if force or raw.kind == "text":
            return cls().read(raw, table)
        if not raw.spellings:
            return None
        distinct = [text for text in raw.spellings if text]
        present_count = int(raw.counts[list(map(bool, raw.spellings))].sum())
        return cls().read(raw, table) if is_free_text(distinct, present_count) else None

    def read(self, raw: RawColumn, table: RawTable) -> TextColumn:
        strings = raw.convert_to_strings()
        texts = np.array(strings.spellings, dtype=object)[strings.values]
        return TextColumn(raw.name, self, texts, from_strings=bool(raw.spellings))

    def fit(self, column: TextColumn, context: FitContext) -> Self:
        return self.fit_transform(column, context)[0]

    def fit_transform(
        self, column: TextColumn, context: FitContext
    ) -> tuple[Self, Features]:
        if context.encoder is not None and any(map(str.strip, column.texts)):
            encoder, rows = fit_encoder(context.encoder, column.texts, context.task)
            fitted = replace(
                self,
                encoder=encoder,
                dimension=rows.shape[1],
                is_sparse=sparse.issparse(rows),
            )
        elif result := fit_tfidf(column.texts, context.weights):
            model, rows = result
            fitted = replace(self, tfidf=model._asdict())
        else:
            raise UninformativeColumnError("no words")
        if context.is_standalone:
            return fitted, rows
        if sparse.issparse(rows):
            components = fit_lsa(rows, context.weights)
            fitted = replace(fitted, components=components)
            rows = project_lsa(rows, components)
        scale = fit_isotropic_scale(rows, context.weights)
        return replace(fitted, scale=scale), scale * rows

    def transform(self, column: TextColumn) -> Features:
        if self.tfidf is not None:
            rows = TfidfModel(**self.tfidf).transform(column.texts)
        else:
            assert self.encoder is not None
            rows = encode_texts(self.encoder, column.texts, n_features=self.dimension)
            if self.is_sparse and not sparse.issparse(rows):  # All texts are blank.
                rows = sparse.csr_matrix(rows.shape, dtype=rows.dtype)
        if self.components is not None:
            rows = project_lsa(rows, self.components)
        return self.scale * rows

    def get_feature_names(self, name: str) -> list[str]:
        if self.components is not None:
            return [f"{name}_topic{i}" for i in range(len(self.components))]
        if self.tfidf is not None:
            return [f"{name}_{term}" for term in TfidfModel(**self.tfidf).terms]
        return [f"{name}_{i}" for i in range(self.dimension)]

    def describe(self, column: TextColumn) -> str:
        source = f"{self.dimension:,} features from the encoder"
        if self.tfidf is not None:
            source = f"TF-IDF of {len(TfidfModel(**self.tfidf).terms):,} terms"
        if self.components is None:
            return f"text: {source}"
        return f"text: {source}, reduced to {len(self.components)} topics"
