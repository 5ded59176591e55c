"""Validation of X and `sample_weight`, with errors that name the cause and the fix."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.utils import assert_all_finite, check_array
from sklearn.utils.validation import validate_data

from skcq._arrays.rows import (
    Rows,
    compute_squared_norms,
    convert_format,
    get_stored_values,
    has_duplicate_indices,
    is_mostly_zeros,
    normalize_rows,
    replace_sparse_data,
)
from skcq._distances.metrics import (
    bind_metric_params,
    get_metric_properties,
    strip_metric_params,
)
from skcq._typing import Data, FloatArray, Metric
from skcq._validation.distance_matrices import check_distances, warn_if_distance_matrix
from skcq._validation.frames import as_frame, collect_if_lazy, get_frame_values

# Within these bounds, weighted squares neither overflow nor underflow in float64.
_MAX_NORM = 1e100
_MAX_WEIGHT = 1e30
_MIN_EMBEDDING_FEATURES = 48
_MAX_INDEX = np.iinfo(np.int32).max
_FLOAT_DTYPES = (np.float64, np.float32)


def check_rows(
    X: Data,
    metric: Metric = "euclidean",
    estimator: BaseEstimator | None = None,
    *,
    reset: bool = True,
    sort: bool = True,
) -> Rows:
    """Return X as `Rows`, without modifying it, and copying only if necessary.

    With an `estimator`, also store (`reset`) or compare the feature count and names.
    With `sort=False`, sparse indices can stay unsorted, as scikit-learn's vectorizers
    return them: sorting takes longer than prediction.
    """
    X = collect_if_lazy(X)
    rows: Rows
    if metric == "jaccard":
        rows = _convert_to_indicators(X, estimator)
    elif sparse.issparse(X):
        rows = _check_sparse(X, sort)
    else:
        rows = _check_dense(X, estimator)
    if estimator is not None:
        check_features(estimator, X if hasattr(X, "columns") else rows, reset=reset)
    check_for_metric(rows, metric)
    if metric == "precomputed":
        check_distances(rows, square=reset)
    elif estimator is not None and reset:
        warn_if_distance_matrix(rows)
    return rows


def _check_finite(values: Rows, name: str = "X", *, allow_nan: bool = False) -> None:
    """Raise scikit-learn's error for NaN and infinity, even under `assume_finite`."""
    if not np.isfinite(get_stored_values(values)).all():
        with config_context(assume_finite=False):
            assert_all_finite(values, allow_nan=allow_nan, input_name=name)


def _convert_to_indicators(X: Any, estimator: BaseEstimator | None) -> sparse.csr_array:
    """Return a sparse matrix with 1 where X is nonzero, without a dense copy."""
    is_numeric_array = type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "biuf"
    if not is_numeric_array and not sparse.issparse(X):
        X = _check_dense(X, estimator)
    rows = _check_sparse(X if sparse.issparse(X) else sparse.csr_array(X))
    _check_finite(rows)
    if (rows.data != 1).any():
        rows = replace_sparse_data(rows, (rows.data != 0) * 1.0).copy()
        rows.eliminate_zeros()
    return rows


def check_features(estimator: BaseEstimator, X: Any, *, reset: bool) -> None:
    """Store (`reset`) or compare `n_features_in_` and `feature_names_in_`."""
    has_names = hasattr(X, "columns") or hasattr(estimator, "feature_names_in_")
    # validate_data takes longer than predicting one row, so it is skipped if possible.
    if has_names or X.shape[1:] != (getattr(estimator, "n_features_in_", None),):
        validate_data(estimator, X, reset=reset, skip_check_array=True)


def _check_dense(X: Any, estimator: BaseEstimator | None) -> Rows:
    is_contiguous = type(X) is np.ndarray and X.flags.c_contiguous
    if is_contiguous and X.dtype in _FLOAT_DTYPES and X.ndim == 2 and X.size:
        return X
    if np.ma.is_masked(X):
        raise ValueError("X has masked values. Impute them, or drop their rows.")
    if (frame := as_frame(X)) is not None:
        X = get_frame_values(frame)
    elif getattr(getattr(X, "dtype", None), "kind", None) in ("m", "M"):
        raise ValueError(
            "X contains dates or durations. Convert them to numbers, or drop them."
        )
    try:
        rows = check_array(
            X,
            accept_sparse=True,  # For a frame of sparse columns.
            dtype=_FLOAT_DTYPES,
            order="C",
            ensure_all_finite=False,
            estimator=estimator,
        )
    except MemoryError as error:
        raise MemoryError(
            f"X does not fit in memory as floats ({error}). Pass it in batches or as "
            "C-ordered float32, and pass rows rather than precomputed distances."
        ) from None
    except (TypeError, ValueError) as error:
        if isinstance(error, ValueError) and "convert" not in str(error):
            raise
        error_class = TypeError if isinstance(error, TypeError) else ValueError
        raise error_class(
            f"X must hold numbers only ({error}). Encode text with TfidfVectorizer and "
            "categories with OneHotEncoder, and impute any missing values."
        ) from error
    return _check_sparse(rows) if sparse.issparse(rows) else np.asarray(rows)


def _check_sparse(X: Any, sort: bool = True) -> sparse.csr_array:
    if X.ndim != 2 or 0 in X.shape or X.dtype.kind == "c":
        check_array(X, accept_sparse=True)  # Raises scikit-learn's usual error.
    if max(X.nnz, *X.shape) > _MAX_INDEX:
        raise ValueError(
            f"Sparse X of shape {X.shape} with {X.nnz} values exceeds the limit of "
            f"{_MAX_INDEX} for each. Drop unused columns, or pass fewer rows at a time."
        )
    rows = sparse.csr_array(X)
    rows.check_format(full_check=True)
    # has_duplicate_indices allocates memory for each column.
    sort |= rows.shape[1] > max(rows.nnz, 2**17)
    if not rows.has_canonical_format and (sort or has_duplicate_indices(rows)):
        rows = rows.copy()
        rows.sum_duplicates()
    rows.data = rows.data.astype(np.float64, copy=False)
    rows.indices = rows.indices.astype(np.int32, copy=False)
    rows.indptr = rows.indptr.astype(np.int32, copy=False)
    return rows


def check_for_metric(X: Rows, metric: Metric) -> None:
    """Raise if `metric` cannot compute the distances between the rows of X."""
    name = strip_metric_params(metric)
    if sparse.issparse(X):
        if name == "precomputed":
            raise ValueError(
                "metric='precomputed' needs a dense matrix, since a sparse one omits "
                "distances. Pass the rows themselves with their metric."
            )
        if name != "auto" and not get_metric_properties(name).accepts_sparse:
            raise ValueError(
                f"metric={name!r} needs dense data: pass X.toarray(), or choose "
                "'euclidean', 'cosine', 'manhattan' or 'jaccard'."
            )
    if name == "haversine":
        _check_angles(X)
    if name == "nan_euclidean":
        _check_finite(X, allow_nan=True)
        return
    squared_norms = compute_squared_norms(X)
    max_squared_norm = squared_norms.max()
    if not max_squared_norm <= _MAX_NORM**2:
        _check_finite(X)
        raise ValueError(
            f"X has values too large to square (a row's norm exceeds {_MAX_NORM}). "
            "Rescale it."
        )
    limit = _MAX_NORM**-2
    can_underflow = max_squared_norm < limit or (
        get_metric_properties(name).needs_nonzero_norm and squared_norms.min() < limit
    )
    if can_underflow and get_stored_values(X[squared_norms < limit]).any():
        raise ValueError(
            "X has values too small to square (a row's norm is below "
            f"{1 / _MAX_NORM}). Rescale it."
        )


def _check_angles(X: np.ndarray) -> None:
    if X.shape[1] != 2:
        raise ValueError(
            "metric='haversine' needs two columns, latitude and longitude in radians; "
            f"got {X.shape[1]}."
        )
    if (np.abs(X).max(axis=0) > np.array([0.5, 2]) * np.pi + 1e-6).any():
        raise ValueError(
            "metric='haversine' needs latitude and longitude in radians, in that "
            "order, and these are too large. For degrees pass np.radians(X)."
        )


def check_weights(
    sample_weight: ArrayLike | None, n_samples: int, *, allow_all_zero: bool = False
) -> np.ndarray:
    """Return one float64 weight for each row."""
    if sample_weight is None:
        return np.ones(n_samples)
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_samples, sample_weight)
    weights = check_array(
        collect_if_lazy(sample_weight),
        ensure_2d=False,
        dtype=np.float64,
        copy=True,
        ensure_all_finite=False,
        ensure_non_negative=True,
        input_name="sample_weight",
    )
    _check_finite(weights, "sample_weight")
    if weights.shape != (n_samples,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but X has {n_samples} rows."
        )
    positive = weights[weights > 0]
    if not (len(positive) or allow_all_zero):
        raise ValueError("Every sample_weight is zero: at least one must be positive.")
    if np.any((positive > _MAX_WEIGHT) | (positive < 1 / _MAX_WEIGHT)):
        raise ValueError(
            f"sample_weight must be 0 or between {1 / _MAX_WEIGHT:g} and "
            f"{_MAX_WEIGHT:g}. Rescale it."
        )
    return weights


def rescale_to_counts(weights: FloatArray) -> np.ndarray:
    """Scale up the weights so that the positive ones have a mean of at least 1."""
    return weights / min(float(weights[weights > 0].mean()), 1)


def looks_like_embeddings(X: Rows) -> bool:
    """Return whether X has many columns of similar scale, with values of both signs."""
    if X.shape[1] < _MIN_EMBEDDING_FEATURES or X.shape[0] < 2 or is_mostly_zeros(X):
        return False
    sample = normalize_rows(convert_format(X[:: X.shape[0] // 500 + 1], dense=True))
    low_std, high_std = np.quantile(sample.std(axis=0), [0.1, 0.9])
    return bool(0.35 < np.mean(sample < 0) < 0.65 and high_std < 2 * low_std)


def choose_metric(X: Rows, *, for_graph: bool = False) -> str:
    """Return the metric for "auto": "cosine" or "euclidean".

    Unit rows and mostly-zero counts get cosine. With `for_graph`, so do embeddings of
    any norm, but not a few count columns with many all-zero rows.
    """
    if for_graph and looks_like_embeddings(X):
        return "cosine"
    squared_norms = compute_squared_norms(X)
    positive = squared_norms[squared_norms > 0]
    if X.shape[1] == 1 or not len(positive):
        return "euclidean"
    # The tolerance admits embeddings that were stored in half precision.
    if np.all(np.abs(positive - 1) < 0.01):
        return "cosine"
    if not (is_mostly_zeros(X) and get_stored_values(X).min() >= 0):
        return "euclidean"
    # Among a few binary features or ratings, an all-zero row is a valid observation.
    has_valid_zero_rows = (
        for_graph
        and X.shape[1] < _MIN_EMBEDDING_FEATURES
        and np.mean(squared_norms == 0) > 0.05
        and positive.max() > 1.01
    )
    return "euclidean" if has_valid_zero_rows else "cosine"


def resolve_metric(metric: Metric, X: Rows) -> Any:
    """Return `metric` with its data-dependent arguments, or the choice for "auto"."""
    if metric != "auto":
        return metric if isinstance(metric, tuple) else bind_metric_params(metric, X)
    metric = choose_metric(X, for_graph=True)
    check_for_metric(X, metric)
    return metric
