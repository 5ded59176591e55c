"""Each call of the leader, trees and metrics at many sizes, against scikit-learn."""

from copy import deepcopy
from functools import partial

import numpy as np
import sklearn.metrics
from scipy import sparse
from sklearn.base import clone
from sklearn.cluster import AgglomerativeClustering, Birch, KMeans, MiniBatchKMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import pairwise_distances
from sklearn.preprocessing import normalize

from skcq import (
    LeaderClustering,
    SeededAgglomerative,
    ThresholdSearchCV,
    describe_clusters,
    metrics,
)
from tests.benchmarks.datasets import (
    compute_linear_tfidf,
    load_mnist,
    load_texts,
    sample_indices,
)
from tests.benchmarks.measurement import SpeedupReport, parse_arguments
from tests.samples import FUNCTIONS

MAX_QUADRATIC_ROWS = 10_000


def make_blob_case(data_directory, n_features=32, dtype=np.float64, metric="euclidean"):
    X, _ = make_blobs(100_000, n_features, centers=50, random_state=1)
    return X.astype(dtype), metric


def load_mnist_case(data_directory, n_rows=None, dtype=np.float32):
    return load_mnist(data_directory)[:n_rows].astype(dtype), "euclidean"


def load_text_case(data_directory, corpus):
    X = compute_linear_tfidf(load_texts(data_directory, corpus))
    return X[sample_indices(X.shape[0], 100_000)], "cosine"


def make_duplicate_case(data_directory):
    X, metric = make_blob_case(data_directory)
    return X[np.random.default_rng(0).integers(0, 300, len(X))], metric


def make_one_cluster_case(data_directory):
    X = np.random.default_rng(0).normal(size=(100_000, 32))
    X[::100] *= 3
    return X, "euclidean"


# Each function returns rows and their metric.
CASES = {
    "2-float64": partial(make_blob_case, n_features=2),
    "32-float32": partial(make_blob_case, dtype=np.float32),
    "784-float32": load_mnist_case,
    "784-float64": partial(load_mnist_case, n_rows=10_000, dtype=np.float64),
    "duplicates": make_duplicate_case,
    "one-cluster": make_one_cluster_case,
    "short-texts": partial(load_text_case, corpus="reddit_titles"),
    "long-texts": partial(load_text_case, corpus="20newsgroups"),
}


def iter_sized_cases(description, cases):
    """Yield (title, X, metric) for each selected case at 100, 10,000 and all rows."""
    data_directory, names = parse_arguments(description, cases)
    for name in names:
        X, metric = cases[name](data_directory)
        for n_rows in sorted({100, 10_000, X.shape[0]}):
            yield f"{name}, {n_rows:,} rows", X[:n_rows], metric


def fit_leader_by_bisection(X, metric, n_clusters):
    """Return a fitted LeaderClustering with roughly `n_clusters` clusters."""
    low = 0
    high = 1 if metric == "cosine" else pairwise_distances(X[:500]).max()
    for _ in range(9):
        model = LeaderClustering((low + high) / 2, metric=metric).fit(X[:10_000])
        if model.n_clusters_ > n_clusters:
            low = model.threshold
        else:
            high = model.threshold
    return model.set_params(threshold=high).fit(X)


def fit_leader_peers(X, leader):
    """Return {name: (fitted model, model for partial_fit)} of the size of `leader`."""
    centers = leader.cluster_centers_
    peers = {}
    if not sparse.issparse(X) and len(X) <= MAX_QUADRATIC_ROWS:
        birch = Birch(threshold=leader.threshold * 0.7, n_clusters=None).fit(X)
        peers["Birch"] = birch, deepcopy(birch)
    if centers.shape[0] * X.shape[1] <= 5e7:  # KMeans stores dense centers.
        init = centers.toarray() if sparse.issparse(centers) else centers
        params = {"n_clusters": len(init), "init": init.astype(X.dtype), "n_init": 1}
        online = MiniBatchKMeans(**params).partial_fit(X[: max(len(init), 100)])
        peers["KMeans"] = KMeans(max_iter=5, tol=0, **params).fit(X), online
    return peers


def iter_leader_calls(X, leader):
    peers = fit_leader_peers(X, leader)
    for name, n_refinements in (("Birch", 0), ("KMeans", 5)):
        model = clone(leader).set_params(n_refinements=n_refinements)
        peer = partial(clone(peers[name][0]).fit, X) if name in peers else None
        yield f"fit, {n_refinements} refinements / {name}", partial(model.fit, X), peer
    for method, n_rows in [
        ("predict", 1),
        ("predict", None),
        ("transform", 1),
        ("transform", 10_000),
        ("partial_fit", 1),
        ("partial_fit", 1000),
    ]:
        rows = X[:n_rows]
        for name, (fitted, online) in (peers or {"": (None, None)}).items():
            peer = online if method == "partial_fit" else fitted
            yield (
                f"{method}, {'one row' if n_rows == 1 else 'batch'} / {name}",
                partial(getattr(leader, method), rows),
                peer and partial(getattr(peer, method), rows),
            )


def iter_metric_calls(X, metric, leader):
    labels = leader.labels_
    is_small = X.shape[0] <= MAX_QUADRATIC_ROWS
    yield "describe_clusters", partial(describe_clusters, X, labels), None
    for name, function in FUNCTIONS.items():
        is_linear_time = name in ("c1", "davies_bouldin") or (
            metric == "cosine" and name in ("c4", "silhouette")
        )
        peer = None
        if name == "silhouette" and is_small:
            peer = partial(sklearn.metrics.silhouette_score, X, labels, metric=metric)
        elif name == "davies_bouldin" and not sparse.issparse(X):
            peer = partial(sklearn.metrics.davies_bouldin_score, X, labels)
        if is_linear_time or is_small:
            yield name, partial(function, X, labels, metric=metric), peer
            scorer = sklearn.metrics.get_scorer(name)
            yield f"{name} scorer", partial(scorer, leader, X), None
    if is_small:
        call = partial(metrics.cluster_signature, X, [labels], metric=metric)
        yield "signature", call, None


def iter_tree_calls(X, metric):
    for linkage in ("average", "complete", "single", "ward"):
        is_ward = linkage == "ward"
        rows = normalize(X) if is_ward and metric == "cosine" else X
        params = {"linkage": linkage, "metric": "euclidean" if is_ward else metric}
        model = SeededAgglomerative(10, random_state=0, **params)
        peer = None
        if X.shape[0] <= MAX_QUADRATIC_ROWS and not sparse.issparse(X):
            peer = partial(AgglomerativeClustering(10, **params).fit, rows)
        if X.shape[0] <= 20_000 or linkage != "single" or X.shape[1] <= 12:
            yield f"{linkage} linkage", partial(model.fit, rows), peer
    yield "cut", partial(model.cut, 20), None
    yield "tree predict, one row", partial(model.predict, rows[:1]), None
    yield "tree predict, all rows", partial(model.predict, rows), None
    search = ThresholdSearchCV(metric=metric, random_state=0)
    yield "search", partial(search.fit, X), None


def main():
    report = SpeedupReport()
    for title, X, metric in iter_sized_cases(__doc__, CASES):
        for n_clusters in (8, 30 if X.shape[0] == 100 else 500):
            leader = fit_leader_by_bisection(X, metric, n_clusters)
            case = f"{title}, {leader.n_clusters_:,} clusters"
            report.measure_calls(case, iter_metric_calls(X, metric, leader))
            report.measure_calls(case, iter_leader_calls(X, leader))
        report.measure_calls(title, iter_tree_calls(X, metric))
    report.print_summary()


if __name__ == "__main__":
    main()
