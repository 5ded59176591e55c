"""The speed of exact trees under each metric, compared with a peer."""

from functools import partial

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.metrics import pairwise_distances
from sklearn.metrics.pairwise import haversine_distances
lazy import fastcluster

from skcq import SeededAgglomerative
from tests.benchmarks.datasets import load_embeddings, load_flights
from tests.benchmarks.measurement import measure_median, parse_arguments


def build_exact_linkage(X, **params):
    return SeededAgglomerative(n_seeds=1.0, **params).fit(X).linkage_matrix_


def multiply_all_pairs(X):
    """Compute X @ X.T in float32 blocks, and discard the result."""
    out = np.empty((2048, 2048), np.float32)
    blocks = np.array_split(X, -(-len(X) // len(out)))
    for rows in blocks:
        for columns in blocks:
            np.matmul(rows, columns.T, out=out[: len(rows), : len(columns)])


# Each `prepare_` function returns X, skcq's parameters, and the peer's function of X.


def prepare_fastcluster(X, metric):
    peer = partial(fastcluster.linkage, method="average", metric=metric)
    return X, {"metric": metric}, peer


def prepare_distance_matrix(X, metric, compute_distances):
    def run_peer(X):
        condensed = squareform(compute_distances(X), checks=False)
        return fastcluster.linkage(condensed, "average")

    return X, {"metric": metric}, run_peer


def prepare_all_embeddings(data_directory, **params):
    return load_embeddings(data_directory), params, multiply_all_pairs


def prepare_cosine(data_directory, corpus):
    return prepare_fastcluster(
        load_embeddings(data_directory, corpus)[:10_000], "cosine"
    )


def prepare_correlation(data_directory):
    return prepare_fastcluster(load_embeddings(data_directory)[:6000], "correlation")


def prepare_canberra(data_directory):
    return prepare_fastcluster(load_flights(data_directory)[:6000], "canberra")


def prepare_precomputed(data_directory):
    matrix = pairwise_distances(load_flights(data_directory)[:8000])
    return prepare_distance_matrix(matrix, "precomputed", np.asarray)


def prepare_haversine(data_directory):
    rng = np.random.default_rng(0)
    centers = rng.uniform([-1, -3], [1, 3], (100, 2))
    X = rng.choice(centers, 10_000) + rng.normal(0, 0.01, (10_000, 2))
    return prepare_distance_matrix(X, "haversine", haversine_distances)


def prepare_jaccard(data_directory):
    rng = np.random.default_rng(0)
    prototypes = rng.random((100, 2048)) < 0.03
    X = rng.choice(prototypes, 3000) ^ (rng.random((3000, 2048)) < 0.01)
    return prepare_fastcluster(X, "jaccard")  # Ties make the trees differ slightly.


def prepare_callable(data_directory):
    def sum_root_differences(x, y):
        return np.sqrt(np.abs(x - y)).sum()

    peer = partial(hierarchy.linkage, method="average", metric=sum_root_differences)
    return load_flights(data_directory)[:600], {"metric": sum_root_differences}, peer


BENCHMARKS = {
    "H2-reddit": partial(prepare_cosine, corpus="reddit_titles"),
    "H2-clinc": partial(prepare_cosine, corpus="clinc150"),
    "H5-average": partial(prepare_all_embeddings, linkage="average", metric="cosine"),
    "H5-ward": partial(prepare_all_embeddings, linkage="ward", metric="euclidean"),
    "H5-ward-cosine": partial(prepare_all_embeddings, linkage="ward", metric="cosine"),
    "precomputed": prepare_precomputed,
    "correlation": prepare_correlation,
    "haversine": prepare_haversine,
    "jaccard": prepare_jaccard,
    "canberra": prepare_canberra,
    "callable": prepare_callable,
}


def main():
    data_directory, names = parse_arguments(__doc__, BENCHMARKS)
    print(f"{'row':15} ratio   skcq s    MB   peer s    MB  sums of the heights")
    for name in names:
        X, params, peer = BENCHMARKS[name](data_directory)
        warm_up_rows = X[:3000, :3000] if name == "precomputed" else X[:3000]
        repeats = 1 if len(X) > 50_000 else 3
        runs = [
            measure_median(partial(build, X), repeats, partial(build, warm_up_rows))
            for build in (partial(build_exact_linkage, **params), peer)
        ]
        speedup = runs[1].seconds / runs[0].seconds
        cells = "".join(f"{run.seconds:9.3f} {run.megabytes:5.0f}" for run in runs)
        trees = [run.result for run in runs if run.result is not None]
        sums = ", ".join(f"{tree[:, 2].sum():.6f}" for tree in trees)
        print(f"{name:15}{speedup:6.1f}{cells}  {sums}", flush=True)


if __name__ == "__main__":
    main()
