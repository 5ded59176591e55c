"""Choosing what names the clusters: terms, coordinates or the columns of a table."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator

from skcq._arrays.rows import Rows, compress_columns, is_very_wide
from skcq._columns.base import TextColumn
from skcq._validation.arrays import looks_like_embeddings
from skcq.inspection._describe.contrasts import ContrastFactory
from skcq.inspection._describe.coordinates import CoordinateContrast
from skcq.inspection._describe.inputs import (
    MAX_UNNAMED_COLUMNS,
    InspectionInput,
    has_term_weights,
    has_unit_rows,
    to_texts,
)
from skcq.inspection._describe.tables import TableContrastFactory
from skcq.inspection._describe.terms import Vocabulary

_MAX_NAMED_COLUMNS = 1000


class NameSource(NamedTuple):
    """The data by which clusters are named.

    Attributes
    ----------
    build_contrast : callable
    texts : ndarray of shape (n_samples,) or None
        The text of each row.
    column_names : list of str or None
    is_parsed_table : bool
        Whether X was copied and parsed, and has an informative column.
    """

    build_contrast: ContrastFactory
    texts: NDArray[np.object_] | None = None
    column_names: list[str] | None = None
    is_parsed_table: bool = False


def choose_name_source(
    data: InspectionInput,
    documents: ArrayLike | None,
    feature_names: ArrayLike | None,
    vectorizer: BaseEstimator | None,
) -> NameSource:
    """Validate the arguments of `describe_clusters` that names depend on."""
    texts = _check_strings("documents", documents, data.shape[0], "rows")
    names = _check_strings("feature_names", feature_names, data.n_columns, "columns")
    if texts is None and data.is_text:
        texts = to_texts(data.table)
        vocabulary = data.vocabulary or Vocabulary.from_texts(texts, vectorizer)
        return NameSource(vocabulary, texts)
    has_columns = data.requested_metric != "precomputed" and not data.is_text
    if texts is not None and (names is None or not has_columns):
        return NameSource(Vocabulary.from_texts(texts, vectorizer), texts)
    if not has_columns:
        return NameSource(TableContrastFactory([]))
    if vectorizer is not None and names is None and data.numbers is not None:
        if len(getattr(vectorizer, "vocabulary_", ())) != data.n_columns:
            raise ValueError(
                "vectorizer has no texts to read, and X is not its output. Pass the "
                "texts as documents."
            )
        names = vectorizer.get_feature_names_out()
    given_names = None if names is None else names.tolist()
    return _choose_column_source(data, texts, given_names, vectorizer)


def _choose_column_source(
    data: InspectionInput,
    texts: NDArray[np.object_] | None,
    feature_names: list[str] | None,
    vectorizer: BaseEstimator | None,
) -> NameSource:
    labels = data.column_names if feature_names is None else feature_names
    names = None if labels is None else list(map(str, labels))
    has_names = labels is not None and any(isinstance(each, str) for each in labels)
    if (X := data.numbers) is not None:
        # Mostly-zero counts are terms only with further evidence: a table of events
        # per customer has the same values.
        has_header = has_names and feature_names is None
        max_columns = _MAX_NAMED_COLUMNS if has_header else MAX_UNNAMED_COLUMNS
        is_matrix = data.table is None or X.shape[1] > max_columns
        is_from_text = texts is not None or vectorizer is not None
        if has_term_weights(X) and (is_matrix or is_from_text or has_unit_rows(X)):
            if data.prepared_rows is None:  # Term counts are compared without scaling.
                data.prepared_rows = X
            return NameSource(
                Vocabulary.from_matrix(partial(_name_columns, X, names)), texts, names
            )
        max_columns = _MAX_NAMED_COLUMNS if has_names else MAX_UNNAMED_COLUMNS
        if data.table is None or X.shape[1] > max_columns or looks_like_embeddings(X):
            factory = partial(CoordinateContrast, *_name_columns(X, names))
            return NameSource(factory, texts, names)
    match columns := data.read_columns(feature_names):
        case [TextColumn() as column] if texts is None:
            vocabulary = Vocabulary.from_texts(column.texts, vectorizer)
            return NameSource(vocabulary, column.texts, names, is_parsed_table=True)
    table = TableContrastFactory(columns, vectorizer)
    return NameSource(table, texts, names, is_parsed_table=bool(columns))


def _name_columns(X: Rows, names: list[str] | None) -> tuple[Rows, NDArray[np.object_]]:
    """Return X, without its empty columns if it is very wide, and their names."""
    columns, X = compress_columns(X) if is_very_wide(X) else (np.arange(X.shape[1]), X)
    if names is None:
        return X, np.char.add("x", columns.astype(str)).astype(object)
    return X, np.array(names, dtype=object)[columns]


def _check_strings(
    parameter: str, values: Any, length: int, axis_name: str
) -> NDArray[np.object_] | None:
    if values is None:
        return None
    if isinstance(values, str) or len(values) != length:
        received = "one string" if isinstance(values, str) else len(values)
        raise ValueError(
            f"{parameter} must have an entry for each of the {length} {axis_name} of "
            f"X; got {received}."
        )
    cells = np.asarray(values, dtype=object)
    if cells.ndim > 1 and cells.shape[1:] != (1,):  # Such as lists of tokens.
        cells = np.fromiter(map(list, cells), object, length)
    return to_texts(cells.ravel())
