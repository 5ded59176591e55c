"""Small data sets that expose numerical edge cases, and test utilities."""

import itertools
import subprocess
import sys
import tracemalloc

import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.datasets import make_blobs
from sklearn.preprocessing import normalize

from skcq.metrics._scorers import FUNCTIONS as FUNCTIONS

KINDS = ("random", "tied", "duplicated", "sparse", "far", "scattered")

TEXTS = [
    " ".join(text)
    for words in (
        "cat kitten purr whiskers paws",
        "stock market shares trading prices",
        "rain cloud storm thunder wind",
    )
    for text in itertools.combinations(words.split(), 3)
]


def make_rows(kind, n_rows, n_features, seed=0, distance=1):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    if kind == "tied":
        return rng.integers(0, 3, X.shape).astype(float)
    if kind == "duplicated":
        return X[rng.integers(0, n_rows // 3, n_rows)]
    if kind == "sparse":
        return (
            rng.integers(1, 3, X.shape) * (rng.random(X.shape) < 3 / n_features) * 1.0
        )
    if kind == "far":
        return X + 1e6 * distance * rng.normal(size=n_features)
    if kind == "scattered":  # Fine structure in groups that are far from each other.
        centers = 1e5 * distance * rng.normal(size=(3, n_features))
        return X + centers[rng.integers(0, 3, n_rows)]
    return X


def make_separated_blobs(n_rows=150, n_centers=3, n_features=4, seed=0):
    centers = 30 * np.random.default_rng(seed).normal(size=(n_centers, n_features))
    return make_blobs(n_rows, centers=centers, random_state=seed)


def make_spaced_blobs(n_rows, n_centers, n_features, seed):
    """Return unit-variance blobs with centers at least 8 + 2 sqrt(n_features) apart."""
    centers = np.random.default_rng(seed).uniform(size=(n_centers, n_features))
    centers *= (8 + 2 * np.sqrt(n_features)) / pdist(centers).min()
    return make_blobs(n_rows, centers=centers, random_state=seed)


def make_column(*values):
    return np.array(values, dtype=float)[:, None]


def to_dense(X):
    return X.toarray() if sparse.issparse(X) else X


def measure_peak_megabytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def run_python(code, **options):
    """Run `code` in a new interpreter, and return its standard output."""
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, **options
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def make_unit_groups(sizes, n_features, noise, seed=0):
    """Return shuffled unit rows around random centers, and their labels."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(len(sizes)).repeat(sizes))
    centers = normalize(rng.normal(size=(len(sizes), n_features)))
    return normalize(centers[y] + noise * rng.normal(size=(len(y), n_features))), y


def count_calls(monkeypatch, owner, name):
    calls = []
    method = getattr(owner, name)

    def record_call(*args, **kwargs):
        calls.append(name)
        return method(*args, **kwargs)

    monkeypatch.setattr(owner, name, record_call)
    return calls


def make_rows_for_metric(metric, kind, n_rows, seed=0):
    """Return rows for a leader metric; locations lie around the date line."""
    if metric == "haversine":
        X = make_rows("duplicated" if kind == "tied" else kind, n_rows, 2, seed) / 20
        return np.column_stack([X[:, 0] + 1, X[:, 1] - np.pi * np.sign(X[:, 1])])
    if metric == "jaccard":
        return make_rows("sparse", n_rows, 12 if kind == "tied" else 60, seed) > 0
    return make_rows(kind, n_rows, 5, seed)
