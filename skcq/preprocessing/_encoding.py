"""Fit the column types of a table, and assemble their features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from skcq._columns.base import (
    AmountColumn,
    Column,
    ColumnType,
    Features,
    FitContext,
    TextColumn,
    UninformativeColumnError,
)
from skcq._columns.containers import is_finite
from skcq._columns.identifiers import has_serial_numbers
from skcq._columns.reading import has_typed_names
from skcq._columns.sampling import sample_rows
from skcq._columns.sentinels import has_sentinels
from skcq._columns.types.numeric import NumericType
from skcq._runtime.threads import map_threads
from skcq._typing import FloatArray, IntArray
from skcq.preprocessing._dependence import find_unrelated_columns
from skcq.preprocessing._geometry import (
    SAMPLE_SIZE,
    compute_stds,
    find_nonblank_constants,
    is_balanced,
    is_term_matrix,
    may_be_coordinates,
    may_share_unit,
    select_metric,
)
from skcq.preprocessing._imputation import split_rows

# A flag or level in a smaller fraction of the rows would only split those rows off.
_MIN_FRACTION = 0.05
_MAX_MISSING_FRACTION = 0.8
# An embedding spreads its variance over many directions. With this total, its leading
# directions have more variance than a single column.
_EMBEDDING_WEIGHT = 12


@dataclass
class TableEncoding:
    """The result of fitting a table. All dictionaries are by column index.

    Attributes
    ----------
    types : dict of ColumnType
        The fitted types of the columns that are used.
    features : dict of arrays
        Their features for the training rows, with NaN where missing.
    drop_reasons : dict of str
    default_weights : dict of float
        The default weights that are not 1.
    metric : str
    dtype : str
        The dtype of the assembled features.
    unit_scales : ndarray of shape (n_features_out,) or None
    """

    types: dict[int, ColumnType[Any]] = field(default_factory=dict)
    features: dict[int, Features] = field(default_factory=dict)
    drop_reasons: dict[int, str] = field(default_factory=dict)
    default_weights: dict[int, float] = field(default_factory=dict)
    metric: str = "euclidean"
    dtype: str = "float32"
    unit_scales: FloatArray | None = None

    def drop_column(self, index: int, reason: str) -> None:
        del self.types[index], self.features[index]
        self.drop_reasons[index] = reason


def select_passthrough_metric(
    matrix: FloatArray, names: Sequence[str], weights: FloatArray
) -> str | None:
    """Return the metric if `matrix` needs no encoding at all, and otherwise None."""
    if not is_finite(matrix):
        return None
    sample = matrix[sample_rows(weights, SAMPLE_SIZE)]
    needs_encoding = (
        not is_balanced(sample)
        or find_nonblank_constants(sample).any()
        # Terms such as "id" and "hour" say nothing about the type of their counts.
        or (has_typed_names(names) and not is_term_matrix(sample))
        or has_serial_numbers(matrix, sample)
        or has_sentinels(matrix)
    )
    return None if needs_encoding else select_metric(sample)


def fit_encoding(
    columns: Sequence[Column],
    context: FitContext,
    *,
    protected: set[int],
    drop_unrelated: bool,
) -> TableEncoding:
    """Fit the usable columns. Statistics do not drop those at `protected` indices."""
    usable = {j: column for j, column in enumerate(columns) if not column.drop_reason}
    if not usable:
        return TableEncoding()
    is_empty = np.logical_and.reduce([each.missing_mask for each in usable.values()])
    context = replace(context, weights=context.weights * ~is_empty)
    if all(isinstance(column.type, NumericType) for column in usable.values()):
        return _fit_numeric_table(columns, context, protected, drop_unrelated)
    are_texts = all(isinstance(column, TextColumn) for column in usable.values())
    are_embeddings = all(column.type.is_embedding for column in usable.values())
    if are_embeddings and (are_texts or len(usable) == 1):
        encoding = _fit_columns(usable, replace(context, is_standalone=True), protected)
        encoding.metric = "cosine"
        if not are_texts and encoding.types:
            (vectors,) = encoding.features.values()
            rows = sample_rows(context.weights, SAMPLE_SIZE)
            encoding.metric = select_metric(vectors[rows])
            encoding.dtype = vectors.dtype.name
        return encoding
    encoding = _fit_mixed_table(usable, context, protected, drop_unrelated)
    remaining = {j: usable[j] for j in encoding.types}
    if all(isinstance(column, TextColumn) for column in remaining.values()):
        encoding.metric = "cosine"
        if context.encoder is None:  # The other columns were dropped, so skip LSA.
            refitted = _fit_columns(
                remaining, replace(context, is_standalone=True), protected
            )
            encoding.types = refitted.types
            encoding.features = refitted.features
    return encoding


def describe_columns(
    columns: Sequence[Column], encoding: TableEncoding
) -> dict[str, str]:
    """Return what `encoding` does with each column, by name."""
    decisions = {}
    for j, column in enumerate(columns):
        if j not in encoding.types:
            reason = column.drop_reason or encoding.drop_reasons[j]
            decisions[column.name] = f"left out: {reason}"
            continue
        decisions[column.name] = encoding.types[j].describe(column)
        missing_count = np.count_nonzero(column.missing_mask)
        if missing_count and isinstance(encoding.features[j], np.ndarray):
            decisions[column.name] += f", {missing_count:,} missing imputed"
    return decisions


def assemble_features(
    features: Mapping[int, Features], factors: Mapping[int, float], dtype: str
) -> tuple[Features, IntArray]:
    """Return the concatenated features, and the indices of the all-NaN rows."""
    parts = [
        part * factors[j] if j in factors else part for j, part in features.items()
    ]
    if all(map(sparse.issparse, parts)):
        rows = parts[0] if len(parts) == 1 else normalize(sparse.hstack(parts, "csr"))
        return rows, np.empty(0, np.intp)
    parts = list(map(_convert_to_dense, parts))
    rows = np.empty((len(parts[0]), sum(part.shape[1] for part in parts)), dtype)

    def assemble_block(block: slice) -> IntArray:
        np.concatenate([part[block] for part in parts], axis=1, out=rows[block])
        candidates = block.start + np.flatnonzero(np.isnan(rows[block, 0]))
        return candidates[np.isnan(rows[candidates]).all(axis=1)]

    return rows, np.concatenate(map_threads(assemble_block, split_rows(rows)))


def _convert_to_dense(features: Features) -> FloatArray:
    return features if isinstance(features, np.ndarray) else features.toarray()


def _fit_numeric_table(
    columns: Sequence[Column],
    context: FitContext,
    protected: set[int],
    drop_unrelated: bool,
) -> TableEncoding:
    numeric = {
        j: column
        for j, column in enumerate(columns)
        if isinstance(column, AmountColumn)
        and isinstance(column.type, NumericType)
        and column.drop_reason in ("", "constant")
    }
    rows = sample_rows(context.weights, SAMPLE_SIZE)
    sample = np.column_stack(
        [_sample_present(c.values, rows) for c in numeric.values()]
    )
    if is_balanced(sample):
        is_nonblank = dict(zip(numeric, find_nonblank_constants(sample), strict=True))
        types = {
            j: column.type
            for j, column in numeric.items()
            if not (is_nonblank[j] and column.drop_reason)
        }
        return TableEncoding(
            types,
            {j: each.transform(numeric[j]) for j, each in types.items()},
            metric=select_metric(sample[:, [j in types for j in numeric]]),
            dtype="float64",
        )
    usable = {j: column for j, column in numeric.items() if not column.drop_reason}
    is_linear = may_be_coordinates(sample[:, [j in usable for j in numeric]])
    context = replace(context, is_linear=is_linear)
    encoding = _fit_mixed_table(usable, context, protected, drop_unrelated)
    sample = sample[:, [j in encoding.types for j in numeric]]
    if len(encoding.types) > 1 and may_share_unit(sample):
        scaled = [_sample_present(f[:, 0], rows) for f in encoding.features.values()]
        stds = np.std(scaled, axis=1)
        scales = compute_stds(sample) / np.where(stds > 0, stds, 1)
        encoding.unit_scales = scales / scales.max()
    return encoding


def _sample_present(values: FloatArray, rows: IntArray) -> FloatArray:
    """Return `values[rows]`, with NaN replaced by other values of the column."""
    sample = values[rows]
    if (is_missing := np.isnan(sample)).any():
        source = values if is_missing.all() else sample
        sample[is_missing] = np.resize(source[~np.isnan(source)], is_missing.sum())
    return sample


def _fit_mixed_table(
    columns: Mapping[int, Column],
    context: FitContext,
    protected: set[int],
    drop_unrelated: bool,
) -> TableEncoding:
    encoding = _fit_columns(
        columns, replace(context, min_fraction=_MIN_FRACTION), protected
    )
    if not encoding.types:  # Only rare values vary, so they are all there is to use.
        encoding = _fit_columns(columns, context, protected)
    if len(encoding.types) > 1:
        encoding.features = {
            j: _convert_to_dense(f) for j, f in encoding.features.items()
        }
    if drop_unrelated:
        for j in find_unrelated_columns(columns, encoding.features, context.weights):
            if j not in protected:
                encoding.drop_column(j, "unrelated to the other columns")
    embeddings = [j for j, each in encoding.types.items() if each.is_embedding]
    if len(embeddings) < len(encoding.types):
        encoding.default_weights = {
            j: min(_EMBEDDING_WEIGHT, encoding.features[j].shape[1]) for j in embeddings
        }
    return encoding


def _fit_columns(
    columns: Mapping[int, Column], context: FitContext, protected: set[int]
) -> TableEncoding:
    encoding = TableEncoding()
    max_missing_weight = _MAX_MISSING_FRACTION * context.weights.sum()
    for j, column in columns.items():
        own_context = replace(context, min_fraction=0) if j in protected else context
        missing_weight = context.weights[column.missing_mask].sum()
        if own_context.min_fraction and missing_weight > max_missing_weight:
            encoding.drop_reasons[j] = "mostly empty"
            continue
        try:
            result = column.type.fit_transform(column, own_context)
        except UninformativeColumnError as error:
            encoding.drop_reasons[j] = str(error)
        else:
            encoding.types[j], encoding.features[j] = result
    return encoding
