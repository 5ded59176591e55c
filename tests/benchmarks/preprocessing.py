"""ClusterPreprocessor's time against a ColumnTransformer, and its effect on quality.

python -m tests.benchmarks.preprocessing [DIRECTORY] [--only PART ...]
"""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, scale

from skcq import AutoClustering, ClusterPreprocessor
from tests.benchmarks.datasets import (
    compute_labeled_ari,
    load_embeddings,
    load_labeled_mnist,
    load_texts,
    sample_indices,
)
from tests.benchmarks.measurement import measure_median, parse_arguments
from tests.training.public_data import load_matrices


def make_mixed_table(n_rows):
    """Twelve numbers, six categories and two flags; 2% NaN in every third column."""
    rng = np.random.default_rng(0)
    columns = {}
    for j in range(4):
        columns[f"measure{j}"] = rng.normal(size=n_rows) * 10**j
        columns[f"amount{j}"] = rng.lognormal(j, 1, n_rows)
        columns[f"count{j}"] = rng.poisson(3**j, n_rows)
    for j, n_levels in enumerate((2, 3, 4, 5, 8, 12)):
        levels = np.array([f"level {i}" for i in range(n_levels)], object)
        columns[f"category{j}"] = rng.choice(levels, n_rows)
    table = pd.DataFrame(columns)
    for name in table.columns[::3]:
        table[name] = table[name].mask(rng.random(n_rows) < 0.02)
    return table.assign(flag0=rng.random(n_rows) < 0.5, flag1=rng.random(n_rows) < 0.2)


def make_reference_transformer(table):
    """Return the transformer that a user would write for a pandas table."""
    numbers = table.select_dtypes("number").columns.tolist()
    return make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        (
            OneHotEncoder(handle_unknown="ignore"),
            [name for name in table if name not in numbers],
        ),
    )


def report_speed(name, table, peer):
    ours = measure_median(lambda: ClusterPreprocessor().fit_transform(table))
    print(
        f"{name}: {ours.seconds:.2f} s, {peer.seconds / ours.seconds:.1f}x as fast as "
        f"ColumnTransformer ({peer.seconds:.2f} s); {ours.megabytes:.0f} MB against "
        f"{peer.megabytes:.0f}; {ours.result.shape[1]} features"
    )


def measure_mixed(data_directory):
    table = make_mixed_table(1_000_000)
    peer = measure_median(
        lambda: make_reference_transformer(table).fit_transform(table).shape, repeats=1
    )
    report_speed("1,000,000 x 20, pandas", table, peer)
    report_speed("1,000,000 x 20, polars", pl.from_pandas(table), peer)


def measure_high_cardinality(data_directory):
    rng = np.random.default_rng(0)
    groups = rng.integers(4, size=1_000_000)
    table = pd.DataFrame(
        {
            "age": rng.normal(30 + 30 * (groups % 2), 3),
            "income": rng.normal(30_000 + 40_000 * (groups // 2), 4000),
            "street": np.char.add("s", rng.integers(10**5, size=10**6).astype(str)),
        }
    )
    peer = measure_median(
        lambda: make_reference_transformer(table).fit_transform(table).shape, repeats=1
    )
    report_speed("1,000,000 rows, 100,000 distinct values", table, peer)
    rows = ClusterPreprocessor().fit_transform(table)[:5000]
    labels = AutoClustering(preprocess=False).fit_predict(rows)
    print(
        f"  ARI on 5,000 of the rows: {adjusted_rand_score(groups[:5000], labels):.3f}"
    )


def measure_texts(data_directory):
    titles = load_texts(data_directory)[:20_000]
    pages = [f'<div class="post"><p>{title}</p></div>' for title in titles]
    for name, texts in {"plain": titles, "HTML": pages}.items():
        ours, peer = (
            measure_median(partial(transformer.fit_transform, texts)).seconds
            for transformer in (ClusterPreprocessor(), TfidfVectorizer())
        )
        print(f"{name}: {ours:.2f} s, {ours / peer:.1f} times TfidfVectorizer's time")


def measure_passthrough(data_directory):
    for name, X in {
        "100 x 100 sparse": sparse.random_array((100, 100), density=0.1, format="csr"),
        "100 x 384 embeddings": load_embeddings(data_directory)[:100],
        "100,000 x 384 embeddings": load_embeddings(data_directory),
    }.items():
        ours = measure_median(lambda X=X: ClusterPreprocessor().fit_transform(X))
        print(f"{name}: {1000 * ours.seconds:.2f} ms, copied: {ours.result is not X}")


def load_tables(data_directory, n_rows=2000):
    if data_directory is None:
        loaders = load_iris, load_digits, load_wine, load_breast_cancer
        sets = {load.__name__[5:]: load(return_X_y=True) for load in loaders}
        for name in ("wine", "breast_cancer"):
            sets[name] = scale(sets[name][0]), sets[name][1]
    else:
        sets = load_matrices(data_directory, "measured") | {
            "mnist": load_labeled_mnist(data_directory)
        }
    for name, (X, y) in sets.items():
        rows = sample_indices(len(y))[:n_rows]
        yield name, X[rows].astype(float), y[rows]


def perturb_table(X, rng):
    """Return the table with random units, an id column and 2% missing values."""
    X = X * 10 ** rng.uniform(-2, 3, X.shape[1])
    table = pd.DataFrame(np.where(rng.random(X.shape) < 0.02, np.nan, X))
    return table.add_prefix("x").assign(customer=1000 + rng.permutation(len(X)))


def measure_robustness(data_directory):
    rng = np.random.default_rng(0)
    scores = {}
    for name, X, y in load_tables(data_directory):
        scores[name] = [
            compute_labeled_ari(y, AutoClustering().fit_predict(table))
            for table in (
                X,
                perturb_table(X, rng),
                perturb_table(X, rng),
                perturb_table(X, rng),
            )
        ]
    table = pd.DataFrame(
        scores, ["clean", "perturbed 1", "perturbed 2", "perturbed 3"]
    ).T
    table.loc["mean"] = table.mean()
    print(table.round(3).to_string())


if __name__ == "__main__":
    parts = {
        "mixed": measure_mixed,
        "high_cardinality": measure_high_cardinality,
        "texts": measure_texts,
        "passthrough": measure_passthrough,
        "robustness": measure_robustness,
    }
    data_directory, selected = parse_arguments(__doc__, parts)
    for name in selected:
        parts[name](data_directory)
