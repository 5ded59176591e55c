"""The transformer from raw data to rows that can be clustered."""

import html
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skcq._base import StoredEstimator
from skcq._columns.base import Column, ColumnType, Features, FitContext
from skcq._columns.containers import (
    Table,
    as_numeric_array,
    as_table,
    get_column_names,
    is_finite,
)
from skcq._columns.reading import (
    TypeDeclarations,
    check_column_types,
    detect_columns,
    get_required_indices,
    parse_columns,
    resolve_column_keys,
)
from skcq._columns.registry import TypeState, dump_type, load_type
from skcq._columns.sampling import sample_rows
from skcq._columns.types.numeric import NumericType
from skcq._runtime.tasks import FitTask, fit_method, report_fit
from skcq._text.encoders import Encoder, check_encoder
from skcq._typing import Data, FloatArray, IntArray
from skcq._validation.arrays import check_features, check_weights
from skcq._validation.parameters import check_bool, check_verbose
from skcq.preprocessing._encoding import (
    TableEncoding,
    assemble_features,
    describe_columns,
    fit_encoding,
    select_passthrough_metric,
)
from skcq.preprocessing._geometry import select_metric
from skcq.preprocessing._imputation import (
    DONOR_COUNT,
    complete_donors,
    find_independent_columns,
    impute_rows,
    sample_donors,
)
from skcq.preprocessing._layout import describe_layout, locate_columns
from skcq.preprocessing._migration import migrate_state

_MAX_HTML_ROWS = 100
_MAX_COLUMN_WEIGHT = 1e6


class ClusterPreprocessor(TransformerMixin, StoredEstimator):
    """Turn a raw table or a list of texts into rows that can be clustered.

    Each column is encoded by its type, so that all columns have about the same weight.
    Missing values are imputed from a similar row, and identifiers and constants are
    dropped. Sparse input and balanced matrices, such as embeddings, pixels and
    standardized tables, are left alone.

    Time is about linear in the number of cells. The model stores up to 256 encoded rows
    for imputation. :doc:`/preprocessing` gives the rules.

    Parameters
    ----------
    encoder : str, transformer, callable or object with `encode`, default=None
        Embeds texts. A string is the name or directory of a sentence-transformers
        model, and needs the `text` extra. None is TF-IDF.
    column_types : dict, default=None
        Maps a column's name or index to "numeric", "categorical", "ordinal", "cyclic",
        "multilabel", "datetime", "duration", "text", "vector", "drop" or a
        scikit-learn transformer. The types of other columns are detected.
    column_weights : dict, default=None
        Maps a column's name or index to a factor on its part of the squared distance.
        The default is 1, and 0 drops the column.
    drop_unrelated : bool, default=False
        Whether to drop a category, flag or rating that is independent of all other
        columns while those have structure. It would split each cluster by its levels.
    verbose : int, default=0
        Whether to show progress bars.

    Attributes
    ----------
    decisions_ : dict of str to str
        What was done with each column, by name. For sparse input, this and the next two
        attributes have the single key "all columns".
    column_types_ : dict of str to str
        The type of each column, "transformer", or "drop".
    output_indices_ : dict of str to slice
        The output columns of each input column.
    metric_ : {"auto", "euclidean", "cosine"}
        The metric that suits the output: "cosine" for texts, term counts and unit rows,
        "euclidean" for tables, and "auto" for other wide or sparse matrices.
    unit_scales_ : ndarray of shape (n_features_out,) or None
        If a numeric table was scaled although its columns may share a unit, the factors
        that restore the ratios of their standard deviations.
    empty_rows_ : ndarray of shape (n_empty,)
        The indices of the training rows that have only missing values or rare levels in
        the columns that are used.
    n_features_in_ : int
        The number of columns. A list of texts is one.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of the columns, if X had any.

    Examples
    --------
    >>> from skcq import ClusterPreprocessor
    >>> rows = [[25, "$31,000", "Yes"], [61, "$58,500", "no"], [40, None, "yes "]]
    >>> preprocessor = ClusterPreprocessor().fit(rows)
    >>> preprocessor.decisions_["x1"]
    'number: parsed (decimal point), scaled, 1 missing imputed'
    >>> preprocessor.get_feature_names_out().tolist()
    ['x0', 'x1', 'x2_Yes']
    """

    decisions_: dict[str, str]
    column_types_: dict[str, str]
    output_indices_: dict[str, slice]
    metric_: str
    unit_scales_: FloatArray | None
    empty_rows_: IntArray
    n_features_in_: int
    # By column index, and empty if the input is passed through.
    _type_states: dict[int, TypeState]
    _factors: dict[int, float]
    _donors: FloatArray | None
    _independent_columns: list[slice]
    _dtype: str
    _frame_names: list[str] | None

    def __init__(
        self,
        *,
        encoder: Encoder | None = None,
        column_types: TypeDeclarations | None = None,
        column_weights: Mapping[Any, float] | None = None,
        drop_unrelated: bool = False,
        verbose: int = 0,
    ) -> None:
        self.encoder = encoder
        self.column_types = column_types
        self.column_weights = column_weights
        self.drop_unrelated = drop_unrelated
        self.verbose = verbose

    @fit_method
    def fit(
        self, X: Data, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Detect the type of each column, and fit its encoding.

        Parameters
        ----------
        X : data frame, array-like, sparse matrix, or sequence of str
            A pandas, polars or pyarrow table, rows of any values, or texts.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight w acts like w copies of the row, and 0 like its absence.

        Returns
        -------
        self
            The fitted transformer.
        """
        self._fit(X, sample_weight)
        return self

    @fit_method
    def fit_transform(
        self, X: Data, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Any:
        """Fit and transform, reading X only once.

        Parameters
        ----------
        X : data frame, array-like, sparse matrix, or sequence of str
            A pandas, polars or pyarrow table, rows of any values, or texts.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight w acts like w copies of the row, and 0 like its absence.

        Returns
        -------
        {ndarray, sparse matrix} of shape (n_samples, n_features_out)
            As from :meth:`transform`.
        """
        return self._fit(X, sample_weight)

    def transform(self, X: Data) -> Any:
        """Encode rows in the same way as the training rows.

        Parameters
        ----------
        X : data frame, array-like, sparse matrix, or sequence of str
            Rows with the columns that are used, in their training order. In a frame,
            dropped columns are optional and extra columns are ignored.

        Returns
        -------
        {ndarray, sparse matrix} of shape (n_samples, n_features_out)
            Input that is left alone, in its dtype and without a copy; sparse rows for
            texts; float32 for columns that were scaled or encoded.
        """
        return self._transform_with_empty_rows(X)[0]

    def get_feature_names_out(
        self, input_features: ArrayLike | None = None
    ) -> NDArray[np.object_]:
        """Name the output's columns, as in "age", "plan_monthly" and "text_refund".

        Parameters
        ----------
        input_features : array-like of str, default=None
            The input's names, which must equal `feature_names_in_` if that exists.

        Returns
        -------
        ndarray of str objects
            The names.
        """
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        if not self._type_states:
            return names
        if input_features is None:
            names = list(self.decisions_)
        types = self._load_types().items()
        return np.array(
            [out for j, each in types for out in each.get_feature_names(names[j])],
            object,
        )

    def _fit(self, X: Data, sample_weight: ArrayLike | None) -> Features:
        check_encoder(self.encoder)
        check_bool("drop_unrelated", self.drop_unrelated)
        check_verbose(self.verbose)
        table = as_table(X)
        weights = check_weights(sample_weight, table.shape[0])
        with report_fit(self, X) as task:
            self._check_features(table, reset=True)
            self._type_states = {}
            self._factors = {}
            self._donors = None
            self._independent_columns = []
            self._dtype = "float64"
            self.unit_scales_ = None
            self.empty_rows_ = np.empty(0, np.intp)
            if sparse.issparse(table):
                return self._fit_sparse(table)
            if weights.all():
                return self._fit_dense(table, weights, task)
            rows = np.flatnonzero(weights)
            self._fit_dense(table[rows], weights[rows], task)
            self.empty_rows_ = rows[self.empty_rows_]
            return self._transform_table(table)[0]

    def _fit_sparse(self, matrix: Table) -> Features:
        if self.column_types or self.column_weights:
            raise ValueError(
                "column_types and column_weights must be None for sparse X. Select or "
                "scale its columns first, or pass X.toarray()."
            )
        self.metric_ = select_metric(matrix)
        self._set_decisions({"all columns": "number: left alone (sparse)"})
        return matrix

    def _fit_dense(self, table: Table, weights: FloatArray, task: FitTask) -> Features:
        names = get_column_names(table)
        declared = check_column_types(self.column_types, names)
        column_weights = _check_column_weights(self.column_weights, names)
        matrix = None if declared or column_weights else as_numeric_array(table)
        if matrix is not None and (
            metric := select_passthrough_metric(matrix, names, weights)
        ):
            self.metric_ = metric
            self._donors = complete_donors(matrix[sample_rows(weights, DONOR_COUNT)])
            self._set_decisions(dict.fromkeys(names, "number: left alone"))
            return matrix
        declared |= {j: "drop" for j, weight in column_weights.items() if not weight}
        with task.run_subtask("Detecting column types") as subtask:
            columns = detect_columns(table, names, declared)
            subtask.advance(1)
        encoding = fit_encoding(
            columns,
            FitContext(weights, encoder=self.encoder, task=task),
            protected={*declared, *column_weights},
            drop_unrelated=self.drop_unrelated,
        )
        self._store_encoding(encoding, columns, column_weights)
        rows, self.empty_rows_ = assemble_features(
            encoding.features, self._factors, self._dtype
        )
        if not isinstance(rows, np.ndarray):
            masks = [columns[j].missing_mask for j in encoding.types]
            self.empty_rows_ = np.flatnonzero(np.all(masks, axis=0))
            return rows
        weights = weights.copy()
        weights[self.empty_rows_] = 0
        donors = sample_donors(rows, weights)
        self._donors = complete_donors(donors)
        slices = (self.output_indices_[names[j]] for j in encoding.types)
        self._independent_columns = find_independent_columns(donors, slices)
        impute_rows(rows, self._donors, self._independent_columns)
        return rows

    def _store_encoding(
        self,
        encoding: TableEncoding,
        columns: Sequence[Column],
        column_weights: Mapping[int, float],
    ) -> None:
        decisions = describe_columns(columns, encoding)
        if not encoding.types:
            causes = [f"{name!r} is {text}" for name, text in decisions.items()]
            raise ValueError(
                f"X has no column to cluster by (n_samples="
                f"{len(columns[0].missing_mask)}): {'; '.join(causes[:10])}."
            )
        for j in encoding.types:
            weight = encoding.default_weights.get(j, 1) * column_weights.get(j, 1)
            if weight != 1:
                self._factors[j] = weight**0.5
                decisions[columns[j].name] += f", weight {weight:g}"
        self._type_states = {j: dump_type(each) for j, each in encoding.types.items()}
        self._dtype = encoding.dtype
        self.metric_ = encoding.metric
        self.unit_scales_ = encoding.unit_scales
        self._set_decisions(decisions)

    def _set_decisions(self, decisions: dict[str, str]) -> None:
        self.decisions_ = decisions
        layout = describe_layout(
            list(decisions), self._load_types(), self.n_features_in_
        )
        self.column_types_, self.output_indices_ = layout

    def _load_types(self) -> dict[int, ColumnType[Any]]:
        return {j: load_type(state) for j, state in self._type_states.items()}

    def _transform_with_empty_rows(
        self, X: Data, aligns_periods: bool = False
    ) -> tuple[Features, IntArray]:
        """Return the transformed rows, and the indices of those without any value.

        With `aligns_periods`, dates of another period are shifted to the training one.
        """
        check_is_fitted(self)
        return self._transform_table(as_table(X), aligns_periods)

    def _read_columns(self, X: Data) -> list[Column]:
        """Return the columns that are used, parsed in the same way as in `fit`."""
        check_is_fitted(self)
        return list(self._parse_table(as_table(X)).values())

    def _transform_table(
        self, table: Table, aligns_periods: bool = False
    ) -> tuple[Features, IntArray]:
        if not self._type_states:
            table = self._select_training_columns(table)
            matrix = table if sparse.issparse(table) else as_numeric_array(table)
            if matrix is not None and is_finite(matrix):
                return matrix, np.empty(0, np.intp)
        columns = self._parse_table(table)
        features = {}
        for j, column in columns.items():
            fitted = column.type.align_period(column) if aligns_periods else column.type
            features[j] = fitted.transform(column)
        rows, empty_rows = assemble_features(features, self._factors, self._dtype)
        if self._donors is not None:
            impute_rows(rows, self._donors, self._independent_columns)
        elif isinstance(rows, np.ndarray):  # In sparse training data, missing is zero.
            np.nan_to_num(rows, copy=False)
        return rows, empty_rows

    def _select_training_columns(self, table: Table) -> Table:
        """Return `table` without extra columns, for a model that uses all columns."""
        locations = self._locate_columns(table, range(self.n_features_in_))
        if table.shape[1:] in ((), (len(locations),)):
            return table
        return table[:, list(map(locations.__getitem__, range(len(locations))))]

    def _parse_table(self, table: Table) -> dict[int, Column]:
        types = self._load_types() or dict.fromkeys(
            range(self.n_features_in_), NumericType()
        )
        locations = self._locate_columns(table, get_required_indices(types))
        dense_table = table.toarray() if sparse.issparse(table) else table
        return parse_columns(dense_table, types, locations)

    def _locate_columns(
        self, table: Table, required: Sequence[int]
    ) -> Sequence[int] | Mapping[int, int]:
        """Map the `required` training indices to the indices in `table`, or raise."""
        labels = getattr(table, "columns", [None])
        if self._frame_names and isinstance(labels[0], str):
            names = get_column_names(table)
            if locations := locate_columns(self._frame_names, required, names):
                return locations
        self._check_features(table, reset=False)
        return range(self.n_features_in_)

    def _check_features(self, table: Table, *, reset: bool) -> None:
        names = get_column_names(table) if hasattr(table, "columns") else None
        X = table.to_native() if names else table[:, None] if table.ndim == 1 else table
        check_features(self, X, reset=reset)
        # scikit-learn does not see the names in every kind of frame.
        if reset:
            self._frame_names = names
        elif names and self._frame_names and names != self._frame_names:
            raise ValueError(
                f"X has the columns {names}, but had {self._frame_names} in fit."
            )

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(migrate_state(state))

    @property
    def _repr_html_(self) -> Callable[[], str]:
        render_diagram = super()._repr_html_
        return lambda: render_diagram() + self._render_decisions()

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        bundle = super()._repr_mimebundle_(**kwargs)
        if "text/html" in bundle:
            bundle["text/html"] += self._render_decisions()
        return bundle

    def _render_decisions(self) -> str:
        decisions = list(getattr(self, "decisions_", {}).items())
        if len(decisions) > _MAX_HTML_ROWS:
            decisions[_MAX_HTML_ROWS:] = [
                (f"{len(decisions) - _MAX_HTML_ROWS:,} more", "see decisions_")
            ]
        style = 'style="text-align: left"'
        rows = "".join(
            f"<tr><th {style}>{html.escape(name)}</th>"
            f"<td {style}>{html.escape(decision)}</td></tr>"
            for name, decision in decisions
        )
        return rows and f'<table class="tex2jax_ignore mathjax_ignore">{rows}</table>'

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags


def _check_column_weights(
    column_weights: Mapping[Any, float] | None, names: Sequence[str]
) -> dict[int, float]:
    weights = resolve_column_keys("column_weights", column_weights, names)
    for j, weight in weights.items():
        if not isinstance(weight, Real) or not 0 <= float(weight) <= _MAX_COLUMN_WEIGHT:
            raise ValueError(
                f"column_weights[{names[j]!r}] must be a number from 0 to "
                f"{_MAX_COLUMN_WEIGHT:g}; got {weight!r}."
            )
    return {j: float(weight) for j, weight in weights.items()}
