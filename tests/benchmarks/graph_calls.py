"""Each call that uses the neighbor graph at many sizes, against scikit-learn."""

from functools import partial

import numpy as np
from scipy import sparse
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.neighbors import KNeighborsClassifier, LocalOutlierFactor, kneighbors_graph

from skcq import AutoClustering, CommunityClustering, assess_clusters
from tests.benchmarks.estimator_calls import (
    CASES,
    MAX_QUADRATIC_ROWS,
    iter_sized_cases,
    make_blob_case,
)
from tests.benchmarks.measurement import SpeedupReport


def make_haversine_case(data_directory):
    return make_blob_case(data_directory, n_features=2)[0] / 100, "haversine"


def make_jaccard_case(data_directory):
    rng = np.random.default_rng(0)
    prototypes = rng.random((1000, 1024), np.float32) < 0.04
    flips = rng.random((100_000, 1024), np.float32) < 0.01
    return rng.choice(prototypes, len(flips)) ^ flips, "jaccard"


def make_extreme_value_case(data_directory):
    X, metric = make_blob_case(data_directory, dtype=np.float32)
    X[3, 0] = 2**31 - 1
    return X, metric


GRAPH_CASES = CASES | {
    "haversine": make_haversine_case,
    "jaccard": make_jaccard_case,
    "correlation": partial(make_blob_case, metric="correlation"),
    "manhattan": partial(make_blob_case, metric="manhattan"),
    "extreme-value": make_extreme_value_case,
}


def iter_graph_calls(X, metric):
    n_rows = X.shape[0]
    n_neighbors = min(22, n_rows // 8)
    # Under Jaccard, the peers use SciPy's slow pairwise loop.
    has_peers = n_rows <= (100 if metric == "jaccard" else MAX_QUADRATIC_ROWS)

    model = AutoClustering(metric=metric, preprocess=False)
    peer = partial(HDBSCAN(metric=metric, copy=True).fit, X)
    runs_hdbscan = has_peers and (n_rows == 100 or X.shape[1] <= 32)
    yield "fit / HDBSCAN", partial(model.fit, X), peer if runs_hdbscan else None

    call = partial(CommunityClustering(metric=metric).fit, X)
    peer = partial(kneighbors_graph, X, n_neighbors, metric=metric)
    yield "communities / kneighbors_graph", call, peer if has_peers else None

    classifier = KNeighborsClassifier(n_neighbors, metric=metric)
    detector = LocalOutlierFactor(n_neighbors, metric=metric, novelty=True)
    if has_peers:
        classifier.fit(X, model.labels_)
        detector.fit(X)
    for method, n_queries, peer_model in [
        ("predict", 1, classifier),
        ("predict", 1000, classifier),
        ("predict_proba", 1000, classifier),
        ("score_samples", 1000, detector),
    ]:
        call = partial(getattr(model, method), X[:n_queries])
        peer = partial(getattr(peer_model, method), X[:n_queries])
        yield f"{method}, {n_queries} / k-NN", call, peer if has_peers else None
    yield "predict, finest level", partial(model.predict, X[:1000], level=-1), None
    if has_peers and metric == "euclidean" and not sparse.issparse(X):
        yield "assess_clusters", partial(assess_clusters, KMeans(8), X), None


def main():
    report = SpeedupReport()
    for title, X, metric in iter_sized_cases(__doc__, GRAPH_CASES):
        report.measure_calls(title, iter_graph_calls(X, metric))
    report.print_summary()


if __name__ == "__main__":
    main()
