"""Which matrices keep their values, and which metric they get."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize, scale

from skcq import ClusterPreprocessor
from tests.preprocessing.tables import preprocess_table

RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=(600, 64))
PIXELS = load_digits().data
WINE = load_wine().data
CANCER = load_breast_cancer().data
COUNTS = RNG.poisson(5 / np.arange(1, 201), (600, 200))
BALANCED = {
    "pixels": (PIXELS.astype(np.uint8), "auto"),
    "pixels on white": (16 - PIXELS, "auto"),
    "standardized": (scale(CANCER), "euclidean"),
    "unit rows": (normalize(NOISE[:, :8] * 2.0 ** np.arange(8)), "cosine"),
    "embeddings with an outlier dimension": (
        (RNG.normal(size=(600, 384)) * np.r_[12, 1e-9, [1] * 382]).astype(np.float32),
        "auto",
    ),
    "spectra": (NOISE.cumsum(axis=1), "auto"),
    "term counts": (COUNTS, "cosine"),
    "flags": (COUNTS > 0, "auto"),
    "amounts with many zeros": (500 * (NOISE[:, :6] - 1).clip(0), "euclidean"),
    "one column": (np.exp(NOISE[:, :1]), "euclidean"),
}
SHARED_UNIT = {
    "centimeters": load_iris().data,
    "principal components": PCA(3).fit_transform(NOISE[:, :3] * [50, 5, 1]),
    "elongated coordinates": np.c_[8 * np.exp(NOISE[:, 0]), NOISE[:, 1]] + [-35, -71],
    "a row of blobs": NOISE[:, :2] + np.outer(np.arange(600) % 30, [12, 0]),
}
MIXED_UNITS = {
    "wine": WINE,
    "cancer": CANCER,
    "age and income": NOISE[:, :2] * [12, 10_000] + [40, 60_000],
    "age and children": np.c_[RNG.integers(18, 80, 600), RNG.poisson(1.5, 600)],
    "centered": scale(WINE) * 10 ** RNG.uniform(-2, 2, 13),
    "wide": NOISE * 10 ** RNG.uniform(-1, 1, 64),
    "ratings and age": np.c_[RNG.integers(1, 6, (600, 60)), RNG.integers(18, 80, 600)],
    "indicators and an amount": np.c_[NOISE > 1, (NOISE[:, 0] * 900).clip(0)],
}


@pytest.mark.parametrize("name", BALANCED)
def test_balanced_matrices_are_left_alone(name):
    X, metric = BALANCED[name]
    model = ClusterPreprocessor()
    assert model.fit_transform(X) is X
    assert model.transform(X) is X
    assert model.metric_ == metric
    assert model.unit_scales_ is None
    for frame in pd.DataFrame(X), pl.DataFrame(X):
        assert_array_equal(preprocess_table(frame), X, strict=True)


@pytest.mark.parametrize("name", SHARED_UNIT)
def test_unit_scales_restore_the_distances(name):
    X = SHARED_UNIT[name]
    model = ClusterPreprocessor()
    restored = pdist(model.fit_transform(X) * model.unit_scales_)
    expected = pdist(X)
    assert_allclose(restored / restored.mean(), expected / expected.mean(), atol=0.01)


@pytest.mark.parametrize("name", MIXED_UNITS)
def test_mixed_units_are_scaled(name):
    model = ClusterPreprocessor()
    stds = model.fit_transform(MIXED_UNITS[name]).std(axis=0)
    assert model.metric_ == "euclidean"
    assert 0.4 < stds.min() <= stds.max() < 1.3


@pytest.mark.parametrize("name", ["wine", "age and income"])
def test_incomparable_columns_have_no_unit_scales(name):
    assert ClusterPreprocessor().fit(MIXED_UNITS[name]).unit_scales_ is None


@pytest.mark.parametrize(
    "container", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array]
)
def test_sparse_matrices_are_left_alone(container):
    X = container(WINE.astype(np.float32))
    assert preprocess_table(X) is X
    with pytest.raises(ValueError, match="must be None for sparse X"):
        ClusterPreprocessor(column_weights={0: 2}).fit(X)
    X.data[0] = np.inf
    with pytest.raises(ValueError, match="infinity"):
        preprocess_table(X)


@pytest.mark.parametrize(
    ("X", "metric"),
    [
        (COUNTS, "cosine"),
        (COUNTS * (-1) ** np.arange(200), "cosine"),
        (99 * COUNTS, "auto"),
    ],
)
def test_metric_of_sparse_matrices(X, metric):
    assert ClusterPreprocessor().fit(sparse.csr_array(X)).metric_ == metric


def test_a_frame_of_sparse_columns_stays_sparse():
    frame = pd.DataFrame(COUNTS).astype(pd.SparseDtype(int, 0))
    assert_array_equal(preprocess_table(frame).toarray(), COUNTS)


def test_terms_are_not_read_as_column_names():
    frame = pd.DataFrame(COUNTS).rename(columns={0: "id", 1: "hour", 2: "zip"})
    assert_array_equal(preprocess_table(frame.rename(columns=str)), COUNTS)


@pytest.mark.parametrize("extra", [np.arange(len(PIXELS)), np.full(len(PIXELS), 2024)])
def test_values_are_kept_beside_an_uninformative_column(extra):
    assert_array_equal(preprocess_table(np.c_[extra, PIXELS]), PIXELS)
    assert_array_equal(preprocess_table(np.c_[extra, PIXELS].astype(str)), PIXELS)


def test_values_are_kept_beside_missing_values():
    mask = np.random.default_rng(0).random(PIXELS.shape) < 0.02
    X = np.where(mask, np.nan, PIXELS)
    mean_imputation_error = np.abs(PIXELS - PIXELS.mean(axis=0))[mask].mean()
    for rows in preprocess_table(X), ClusterPreprocessor().fit(PIXELS).transform(X):
        assert_array_equal(rows[~mask], PIXELS[~mask])
        assert np.abs(rows - PIXELS)[mask].mean() < 0.8 * mean_imputation_error
    assert_array_equal(np.isnan(X), mask)
