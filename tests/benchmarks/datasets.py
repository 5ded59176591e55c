"""Benchmark inputs. Timing inputs are generated if `data_directory` is None."""

from functools import cache
from pathlib import Path

import numpy as np
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize, scale

from tests.training import public_data

# The family of each archive of matrices.
MATRIX_FAMILIES = {
    "sipu": "Drawn",
    "drawn": "Drawn",
    "measured": "Measured",
    "mnist": "Measured",
}


def sample_indices(n_total, n_rows=None, seed=0):
    """Return `n_rows` distinct row indices in random order; by default all."""
    return np.random.default_rng(seed).permutation(n_total)[:n_rows]


def make_blob_rows(n_rows, n_features=32):
    return make_blobs(n_rows, n_features, centers=100, random_state=0)[0]


@cache
def load_labeled_embeddings(data_directory, name="reddit_titles"):
    """Return unit float32 rows with 384 features, and their classes."""
    if data_directory is None:
        n_rows = 100_000 if name == "reddit_titles" else 13_083
        X, y = make_blobs(
            n_rows, 384, centers=n_rows // 20, cluster_std=5, random_state=0
        )
        X *= np.arange(1, 385) ** -0.3
    else:
        X, y = public_data.load_embeddings(data_directory, name)
    return public_data.normalize_embeddings(X), y


def load_embeddings(data_directory, name="reddit_titles"):
    return load_labeled_embeddings(data_directory, name)[0]


def repeat_with_noise(X, n_repeats):
    """Return `n_repeats` copies of the unit rows X, each displaced by about 0.1."""
    rng = np.random.default_rng(0)
    result = np.tile(X, (n_repeats, 1))
    for block in np.split(result, n_repeats):
        block += 0.1 / X.shape[1] ** 0.5 * rng.standard_normal(X.shape, np.float32)
    return normalize(result, copy=False)


@cache
def load_flights(data_directory):
    """Return a standardized, shuffled table of 327,346 rows and 10 features."""
    if data_directory is None:
        X, _ = make_blobs(327_346, 10, centers=200, cluster_std=1.8, random_state=0)
    else:
        X = np.load(Path(data_directory, "tables", "nycflights13.npz"))["X"]
    return scale(X.astype(np.float64))[sample_indices(len(X))]


@cache
def load_labeled_mnist(data_directory):
    """Return 70,000 shuffled float32 rows with 784 features, and their classes."""
    if data_directory is None:
        codes, y = make_blobs(70_000, 30, centers=10, cluster_std=5, random_state=0)
        X = np.maximum(codes @ np.random.default_rng(0).normal(size=(30, 784)), 0)
    else:
        X, y = public_data.load_matrices(data_directory, "mnist")["mnist"]
    indices = sample_indices(len(X))
    return X[indices].astype(np.float32), y[indices]


def load_mnist(data_directory):
    return load_labeled_mnist(data_directory)[0]


@cache
def load_texts(data_directory, name="reddit_titles"):
    """Return a list of short titles, or of long posts for "20newsgroups"."""
    if data_directory is not None:
        return public_data.load_corpus(data_directory, name)[0].tolist()
    shape = (18_821, 150) if name == "20newsgroups" else (169_856, 6)
    frequencies = 1 / np.arange(50, 40_050)
    words = np.random.default_rng(0).choice(
        40_000, shape, p=frequencies / frequencies.sum()
    )
    return [" ".join(f"w{word}" for word in row) for row in words]


def compute_linear_tfidf(texts):
    return public_data.compute_tfidf(texts, sublinear_tf=False)


def iter_query_counts(data_directory):
    """Yield the query, term counts and classes of each set of search results."""
    for query, (texts, y) in public_data.load_search_results(data_directory).items():
        yield query, public_data.count_terms(texts, query), y


def iter_prepared_sets(data_directory, n_rows=2000, seed=0):
    """Yield (family, name, X, y) for at most `n_rows` random rows of each matrix.

    y is -1 where the class is unknown. Search results keep their order.
    """
    for query, X, y in iter_query_counts(data_directory):
        yield "Search results", query, X, y
    for name, texts, y in _iter_corpora(data_directory, n_rows, seed):
        yield "TF-IDF", name, public_data.compute_tfidf(texts), y
    for name in public_data.EMBEDDINGS:
        X, y = load_labeled_embeddings(data_directory, name)
        indices = sample_indices(len(X), n_rows, seed)
        yield "Embeddings", name, X[indices], y[indices]
    for file_name, family in MATRIX_FAMILIES.items():
        dtype = np.float32 if file_name == "mnist" else np.float64
        for name, (X, y) in public_data.load_matrices(
            data_directory, file_name
        ).items():
            indices = sample_indices(len(X), n_rows, seed)
            yield family, name, X[indices].astype(dtype), y[indices]


def iter_raw_tables(data_directory, n_rows=2000, seed=0):
    """Yield (family, name, frame, y), sampled as in `iter_prepared_sets`."""
    for name, (frame, y) in public_data.load_raw_tables(data_directory).items():
        indices = sample_indices(len(frame), n_rows, seed)
        yield "Tables", name, frame.iloc[indices], y[indices]


def iter_raw_texts(data_directory, n_rows=2000, seed=0):
    """Yield (family, name, texts, y), sampled as in `iter_prepared_sets`."""
    for name, texts, y in _iter_corpora(data_directory, n_rows, seed):
        yield "Texts", name, texts.tolist(), y
    for query, (texts, y) in public_data.load_search_results(data_directory).items():
        yield "Search results", query, texts.tolist(), y


def _iter_corpora(data_directory, n_rows, seed):
    for name in public_data.CORPORA:
        texts, y = public_data.load_corpus(data_directory, name)
        indices = sample_indices(len(y), n_rows, seed)
        yield name, texts[indices], y[indices]


def compute_labeled_ari(y, labels):
    """Return the ARI on the rows with y >= 0. Each row labeled -1 is a singleton."""
    labels = np.where(labels < 0, -1 - np.arange(len(labels)), labels)
    return adjusted_rand_score(y[y >= 0], labels[y >= 0])
