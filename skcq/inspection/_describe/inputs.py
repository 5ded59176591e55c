"""Reading any X: its rows under a metric, and the values that name its clusters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator

from skcq._arrays.labels import is_missing_label
from skcq._arrays.rows import Rows, compute_squared_norms, get_stored_values
from skcq._columns.base import Column
from skcq._columns.containers import as_table
from skcq._columns.reading import read_columns
from skcq._text.detection import is_text_sequence
from skcq._typing import Data, Metric
from skcq._validation.arrays import (
    check_rows,
    choose_metric,
    looks_like_embeddings,
    resolve_metric,
)
from skcq._validation.dask import is_dask_array
from skcq._validation.frames import Frame, collect_if_lazy
from skcq.inspection._describe.models import apply_model
from skcq.inspection._describe.terms import Vocabulary
from skcq.preprocessing import ClusterPreprocessor

# A matrix with more columns than this is no table, unless the columns have names.
MAX_UNNAMED_COLUMNS = 64


@dataclass(eq=False)
class InspectionInput:
    """X in the forms that summaries and plots need.

    Attributes
    ----------
    table : narwhals frame, ndarray or None
        X, unless it is sparse. Texts are a 1-D array.
    numbers : ndarray, sparse matrix or None
        X, if it holds only finite numbers.
    column_names : sequence or None
        The names of the columns of a frame, of any type.
    requested_metric : str or callable
        The metric, which is "auto" or refers to `prepared_rows`.
    prepared_rows : ndarray, sparse matrix or None
        None leaves it to `rows` to preprocess the table.
    vocabulary : Vocabulary or None
        The terms of X, if it is texts and `prepared_rows` were computed from them.
    preprocessor : ClusterPreprocessor or None
        The fitted preprocessor with which a model reads X.
    cluster_names : mapping
        A model's names for its labels.
    """

    table: Frame | NDArray[Any] | None
    numbers: Rows | None
    column_names: Sequence[object] | None
    requested_metric: Metric = "auto"
    prepared_rows: Rows | None = None
    vocabulary: Vocabulary | None = None
    preprocessor: ClusterPreprocessor | None = None
    cluster_names: Mapping[Any, str] = field(default_factory=dict)

    @property
    def shape(self) -> tuple[int, ...]:
        source = self.numbers if self.table is None else self.table
        assert source is not None
        return source.shape

    @property
    def n_columns(self) -> int:
        return self.shape[1] if len(self.shape) == 2 else 1

    @cached_property
    def is_text(self) -> bool:
        table = self.table
        return (
            isinstance(table, np.ndarray)
            and table.ndim == 1
            and is_text_sequence(table)
        )

    @property
    def rows(self) -> Rows:
        """The rows between which distances are measured."""
        return self._rows_and_metric[0]

    @property
    def metric(self) -> Metric:
        """The resolved metric for `rows`."""
        return self._rows_and_metric[1]

    @cached_property
    def table_copy(self) -> Data:
        """A copy for deferred reads, since users often add the labels to the frame."""
        assert self.table is not None
        if isinstance(self.table, np.ndarray):
            return self.table.copy()
        return self.table.clone().to_native()

    def read_columns(self, names: Sequence[str] | None = None) -> list[Column]:
        """Return the informative columns, parsed as the model parses them."""
        if self.preprocessor is not None and names is None:
            return self.preprocessor._read_columns(self.table_copy)
        columns = read_columns(self.table_copy, names)
        return [column for column in columns if not column.drop_reason]

    @cached_property
    def _rows_and_metric(self) -> tuple[Rows, Metric]:
        rows = self.prepared_rows
        metric = self.requested_metric
        if rows is None:
            preprocessor = ClusterPreprocessor(drop_unrelated=True)
            preprocessor.set_output(transform="default")
            rows = check_rows(preprocessor.fit_transform(self.table_copy))
            metric = preprocessor.metric_ if metric == "auto" else metric
        return rows, resolve_metric(metric, rows)


def read_input(
    X: Data, metric: Metric, vectorizer: BaseEstimator | None = None
) -> InspectionInput:
    """Read X as `AutoClustering` does, unless it is numbers under a given `metric`."""
    X = _load_in_memory(X)
    data = _wrap_input(X, metric)
    if metric not in ("auto", "euclidean", "cosine"):
        data.prepared_rows = check_rows(X, metric)
    elif data.is_text:
        # Unlike a model, this keeps rare words, which make a text less typical.
        data.vocabulary = Vocabulary.from_texts(to_texts(data.table), vectorizer)
        data.prepared_rows = check_rows(data.vocabulary.get_weights())
        data.requested_metric = "cosine" if metric == "auto" else metric
    elif data.numbers is not None and (metric != "auto" or _is_prepared(data.numbers)):
        data.prepared_rows = data.numbers
    return data


def read_model_input(
    model: BaseEstimator, X: Data, metric: Metric = "auto"
) -> tuple[InspectionInput, NDArray[Any]]:
    """Return X as a fitted `model` prepares it, and the labels of its rows."""
    X = _load_in_memory(X)
    output = apply_model(model, X)
    data = _wrap_input(X, output.metric if metric == "auto" else metric)
    data.prepared_rows = output.rows
    data.preprocessor = output.preprocessor
    data.cluster_names = output.cluster_names
    return data, output.labels


def to_texts(cells: Any) -> NDArray[np.object_]:
    """Return a 1-D array as `str` objects, with "" for a missing value."""
    if set(map(type, cells)) == {str}:
        return cells.astype(object)
    texts = ["" if is_missing_label(cell) else str(cell) for cell in cells]
    return np.array(texts, object)


def has_term_weights(X: Rows) -> bool:
    """Return whether X is nonnegative, and has unit rows or is mostly zeros."""
    values = get_stored_values(X)
    # The first values rule out most embeddings without a full pass.
    is_signed = any(part.min(initial=0) < 0 for part in (values[:10], values))
    return not is_signed and choose_metric(X) == "cosine"


def has_unit_rows(X: Rows) -> bool:
    """Return whether no row of X is longer than 1, as with TF-IDF."""
    return bool(compute_squared_norms(X).max() < 1.01)


def _load_in_memory(X: Any) -> Data:
    return X.compute() if is_dask_array(X) else collect_if_lazy(X)


def _wrap_input(X: Data, metric: Metric) -> InspectionInput:
    table = as_table(X)
    if sparse.issparse(table):
        names = getattr(X, "columns", None)
        return InspectionInput(None, check_rows(table), names, metric)
    if isinstance(table, np.ndarray):
        names = None
        is_numeric = table.dtype.kind in "biuf"
    else:
        names = table.columns
        dtypes = table.schema.dtypes()
        is_numeric = all(dtype.is_numeric() or dtype == nw.Boolean for dtype in dtypes)
    try:
        numbers = (
            check_rows(nw.to_native(table, pass_through=True)) if is_numeric else None
        )
    except ValueError:  # The preprocessor imputes NaN, and raises for other faults.
        numbers = None
    return InspectionInput(table, numbers, names, metric)


def _is_prepared(X: Rows) -> bool:
    """Return whether X is term weights or embeddings, or has only equal rows."""
    if sparse.issparse(X) or looks_like_embeddings(X):
        return True
    if has_term_weights(X) and (X.shape[1] > MAX_UNNAMED_COLUMNS or has_unit_rows(X)):
        return True
    return all((part == X[0]).all() for part in (X[:2], X))
