"""Every estimator, metric and scorer, on all containers and on invalid data."""

import pickle
from functools import cache, partial

import array_api_strict as xp
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from skcq import (
    AutoClustering,
    CommunityClustering,
    LeaderClustering,
    SeededAgglomerative,
    ThresholdSearchCV,
    describe_clusters,
    metrics,
)
from skcq._arrays.rows import is_mostly_zeros
from skcq._validation.frames import collect_if_lazy
from tests.samples import FUNCTIONS, make_rows

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ESTIMATORS = {
    "leader": LeaderClustering(0.3),
    "refined": LeaderClustering(2.5, metric="euclidean", n_refinements=2),
    "exact": SeededAgglomerative(4),
    "single": SeededAgglomerative(4, linkage="single", metric="cosine"),
    "seeded": SeededAgglomerative(4, n_seeds=12, random_state=0),
    "search": ThresholdSearchCV(thresholds=6),
    "communities": CommunityClustering(),
    "auto": AutoClustering(preprocess=False, min_clusters=2),
}
CLEAN = make_rows("tied", 40, 18) * (make_rows("random", 40, 18, seed=1) > -0.5)
LABELS = np.arange(40) % 4


def fit_and_predict(estimator, X):
    model = clone(estimator).fit(X)
    return [*model.labels_, *model.predict(X), model.score(X)]


def apply_score_function(function, metric, X):
    return function(X, LABELS, metric=metric)


def apply_all_scorers(X):
    model = clone(ESTIMATORS["exact"]).fit(X)
    return [metrics.get_scorer(name)(model, X) for name in FUNCTIONS]


def compute_summary(X):
    summary = describe_clusters(X, LABELS, metric="euclidean")
    return [*summary.spreads, *summary.representatives]


CALLS = {
    **{name: partial(fit_and_predict, model) for name, model in ESTIMATORS.items()},
    **{
        f"{name}-{metric}": partial(apply_score_function, function, metric)
        for name, function in FUNCTIONS.items()
        for metric in ("cosine", "euclidean")
    },
    "transform": lambda X: LeaderClustering(0.3).fit_transform(X),
    "signature": lambda X: metrics.cluster_signature(X, [LABELS, LABELS % 2]).dunn,
    "scorers": apply_all_scorers,
    "summary": compute_summary,
}


def make_frame(X, dtype=float):
    names = [f"c{f}" for f in range(X.shape[1])]
    index = np.arange(len(X))[::-1] // 2
    return pd.DataFrame(X, columns=names, index=index).astype(dtype)


def make_noncanonical(X, layout):
    """Store X with duplicate, unsorted 64-bit indices and explicit zeros."""
    canonical = layout(X)
    data = []
    indices = []
    for start, stop in zip(canonical.indptr[:-1], canonical.indptr[1:], strict=True):
        data.append([*canonical.data[start:stop][::-1] / 2] * 2 + [0])
        indices.append([*canonical.indices[start:stop][::-1]] * 2 + [0])
    result = layout(X.shape)
    result.data = np.concatenate(data)
    result.indices = np.concatenate(indices).astype(np.int64)
    result.indptr = np.cumsum([0, *map(len, data)], dtype=np.int64)
    return result


def make_unsorted(X):
    """Store X with unsorted indices, as scikit-learn's vectorizers do."""
    mirrored = sparse.csr_array(X[:, ::-1])
    arrays = mirrored.data, X.shape[1] - 1 - mirrored.indices, mirrored.indptr
    return sparse.csr_array(arrays, shape=X.shape)


def make_read_only_sparse(X):
    result = sparse.csr_matrix(X)
    for array in (result.data, result.indices, result.indptr):
        array.setflags(write=False)
    return result


CONTAINERS = {
    "list": np.ndarray.tolist,
    "fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[::-1][::-1, ::2],
    "masked": np.ma.masked_invalid,
    **{
        str(dtype): partial(np.array, dtype=dtype)
        for dtype in ("int8", "uint64", "float16", "float32", ">f8", "longdouble", "O")
    },
    **{
        f"pandas-{dtype}": partial(make_frame, dtype=dtype)
        for dtype in ("float64", "Int8", "Float32", "int16[pyarrow]", "category")
    },
    "pandas-sparse": partial(make_frame, dtype=pd.SparseDtype(float, 0)),
    "polars": lambda X: pl.DataFrame(X).cast(pl.Int8),
    "polars-lazy": lambda X: pl.LazyFrame(X),
    "polars-int128": lambda X: pl.DataFrame(X).cast(pl.Int128),
    "arrow-batch": lambda X: pl.DataFrame(X).to_arrow().to_batches()[0],
    "array-api": xp.asarray,
    "pyarrow": lambda X: pl.DataFrame(X).to_arrow(),
    **{
        f"{layout}_{kind}": getattr(sparse, f"{layout}_{kind}")
        for layout in ("csr", "csc", "coo", "bsr", "lil", "dok", "dia")
        for kind in ("matrix", "array")
    },
    "sparse-int8": partial(sparse.csr_array, dtype=np.int8),
    "sparse-read-only": make_read_only_sparse,
    "unsorted-csr": make_unsorted,
    "noncanonical-csr": partial(make_noncanonical, layout=sparse.csr_array),
    "noncanonical-csc": partial(make_noncanonical, layout=sparse.csc_matrix),
}


@cache
def get_clean_result(name):
    return CALLS[name](CLEAN)


def serialize_values(X):
    if sparse.issparse(X) and hasattr(X, "indptr"):
        return pickle.dumps([X.data, X.indices, X.indptr])
    X = collect_if_lazy(X)
    return np.array(X.toarray() if sparse.issparse(X) else X, dtype=float).tobytes()


@pytest.mark.parametrize("container", CONTAINERS)
def test_container_gives_clean_result_and_is_not_modified(container):
    X = CONTAINERS[container](CLEAN)
    before = serialize_values(X)
    for name, call in CALLS.items():
        if (name, container) != ("summary", "pandas-category"):  # It reads categories.
            assert_allclose(call(X), get_clean_result(name), atol=1e-12, err_msg=name)
    assert serialize_values(X) == before


@pytest.mark.parametrize("name", CALLS)
def test_memory_maps_booleans_and_constant_columns(name, tmp_path):
    np.save(tmp_path / "X.npy", CLEAN)
    call = CALLS[name]
    assert_allclose(
        call(np.load(tmp_path / "X.npy", mmap_mode="r")), get_clean_result(name)
    )
    binary = CLEAN > 0
    for rows in (binary, sparse.csr_array(binary), make_frame(binary, "boolean")):
        assert_allclose(call(rows), call(binary.astype(float)), atol=1e-12)
    if name in ("refined", "exact", "seeded") or name.endswith("euclidean"):
        assert_allclose(call(np.insert(CLEAN, 0, 7, axis=1)), get_clean_result(name))


@pytest.mark.parametrize(
    "name", ["leader", "exact", "single", "seeded", "search", "communities", "auto"]
)
@pytest.mark.parametrize("scale", [1e-90, 1e-9, 1e9, 1e90])
def test_result_is_scale_invariant(name, scale):
    X = make_rows("random", 60, 18)
    assert_allclose(CALLS[name](X * scale), CALLS[name](X))


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("shape", [(1, 3), (1, 1), (30, 3), (30, 20)])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_constant_rows_give_one_cluster(name, shape, container):
    estimator = clone(ESTIMATORS[name])
    if "n_clusters" in estimator.get_params():
        estimator.set_params(n_clusters=1)
    if name == "auto":
        estimator = AutoClustering()
    *labels, score = fit_and_predict(estimator, container(np.full(shape, 0.1)))
    assert labels == [0] * 2 * shape[0]
    assert np.isnan(score)


def make_with_value(value):
    X = CLEAN.copy()
    X[3, 2] = value
    return X


def make_out_of_range():
    X = sparse.csr_array(CLEAN)
    X.indices[-1] = 99
    return X


INVALID_INPUTS = {
    "nan": (make_with_value(np.nan), "NaN"),
    "sparse-nan": (sparse.csr_array(make_with_value(np.nan)), "NaN"),
    "missing": (make_frame(make_with_value(np.nan), "Int8"), "NaN"),
    "null": (pl.DataFrame(make_with_value(np.nan)).fill_nan(None), "NaN"),
    "masked": (np.ma.masked_equal(CLEAN, 2), "masked"),
    "infinity": (make_with_value(np.inf), "infinity"),
    "huge": (CLEAN * 1e200, "too large.*Rescale"),
    "tiny": (CLEAN * 1e-200, "too small.*Rescale"),
    "no-rows": (CLEAN[:0], "0 sample"),
    "no-sparse-rows": (sparse.csr_array(CLEAN[:0]), "0 sample"),
    "no-columns": (CLEAN[:, :0], "0 feature"),
    "flat": (CLEAN[:, 0], "2D array"),
    "complex": (CLEAN * 1j, "Complex"),
    "documents": (["some text"] * 40, "TfidfVectorizer"),
    "text-column": (make_frame(CLEAN).assign(c0="red"), "OneHotEncoder"),
    "date-column": (make_frame(CLEAN).assign(c0=pd.Timestamp(0)), "dates"),
    **{
        f"polars-{dtype}": (
            pl.DataFrame(CLEAN).cast(int).cast({"column_2": dtype}),
            "dates.*column_2",
        )
        for dtype in (pl.Date, pl.Datetime, pl.Duration, pl.Time)
    },
    "arrow-dates": (pa.table({"a": LABELS.astype("datetime64[D]")}), "dates"),
    "arrow-text": (pa.table({"a": ["red"] * 40}), "OneHotEncoder"),
    "arrow-null": (pa.table({"a": [1, None] * 20, "b": LABELS}), "NaN"),
    "dates": (CLEAN.astype(int).astype("datetime64[D]"), "dates"),
    "bad-index": (make_out_of_range(), "must be <"),
}


# describe_clusters accepts these as raw tables.
RAW_TABLES = {"nan", "missing", "null", "masked", "documents", "dates"} | {
    case
    for case in INVALID_INPUTS
    if case.endswith("column") or case.startswith(("pol", "arr"))
}


@pytest.mark.parametrize("case", INVALID_INPUTS)
def test_invalid_input_raises_and_keeps_fitted_state(case):
    X, message = INVALID_INPUTS[case]
    for name, call in CALLS.items():
        if name == "summary" and case in RAW_TABLES:
            continue
        with pytest.raises((ValueError, TypeError), match=message):
            call(X)
    for estimator in ESTIMATORS.values():
        model = clone(estimator).fit(make_frame(CLEAN[:, :5]))
        before = pickle.dumps(model)
        with pytest.raises((ValueError, TypeError), match=message):
            model.fit(X)
        assert pickle.dumps(model) == before


@pytest.mark.parametrize("name", ESTIMATORS)
def test_wrong_feature_count_raises(name):
    model = clone(ESTIMATORS[name]).fit(CLEAN)
    for rows in (CLEAN[:, :5], sparse.csr_array(CLEAN[:, :5])):
        with pytest.raises(ValueError, match=r"has 5 features.*expecting 18"):
            model.predict(rows)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_lazy_frame_is_collected_once_per_call(name):
    executions = []
    query = pl.LazyFrame(CLEAN).map_batches(lambda frame: executions.append(1) or frame)
    model = clone(ESTIMATORS[name])
    methods = ["fit", "fit_predict", "fit_transform", "predict", "transform", "score"]
    for method in methods:
        if hasattr(model, method):
            executions.clear()
            getattr(model, method)(query)
            assert len(executions) == 1, method


@pytest.mark.parametrize("metric", ["euclidean", "jaccard"])
def test_nan_raises_under_assume_finite(metric):
    model = LeaderClustering(metric=metric, center="first")
    with config_context(assume_finite=True):
        with pytest.raises(ValueError, match="X contains NaN"):
            model.fit(make_with_value(np.nan))
        with pytest.raises(ValueError, match="sample_weight contains NaN"):
            model.fit(CLEAN, sample_weight=make_with_value(np.nan)[:, 2])


@pytest.mark.parametrize("n_zero_columns", [0, 3, 63, 65, 125, 128])
def test_sampled_is_mostly_zeros_equals_exact_count(n_zero_columns):
    X = np.ones((1024, 128)) * (np.arange(128) >= n_zero_columns)
    assert is_mostly_zeros(X) == is_mostly_zeros(X.T.copy()) == (n_zero_columns > 64)


def test_warning_is_attributed_to_the_caller():
    pipeline = make_pipeline(LeaderClustering(1e-9, metric="euclidean"))
    with pytest.warns(UserWarning, match="threshold=1e-09") as records:
        pipeline.fit_predict(make_rows("random", 20, 3))
    assert records[0].filename == __file__
