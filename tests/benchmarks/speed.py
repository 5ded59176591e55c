"""The speed of the main workloads, each compared with a peer."""

import pickle
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import sklearn.metrics
from sklearn.cluster import Birch, KMeans
from sklearn.datasets import make_blobs
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import NearestNeighbors
lazy import fastcluster
lazy from betula_cluster import Betula
lazy from evoc import EVoC
lazy from fast_hdbscan import HDBSCAN

from skcq import (
    AutoClustering,
    LeaderClustering,
    NoSplit,
    SeededAgglomerative,
    ThresholdSearchCV,
    metrics,
)
from skcq._graph.construction import build_nodes
from tests.benchmarks.datasets import (
    compute_labeled_ari,
    compute_linear_tfidf,
    iter_prepared_sets,
    load_embeddings,
    load_flights,
    load_labeled_embeddings,
    load_labeled_mnist,
    load_texts,
    repeat_with_noise,
    sample_indices,
)
from tests.benchmarks.exact_trees import build_exact_linkage
from tests.benchmarks.measurement import measure_median, parse_arguments


class Method(NamedTuple):
    run: Callable  # The timed function of the data.
    describe_result: Callable  # Returns the quality of the output of `run` as text.


class Benchmark(NamedTuple):
    data: object
    skcq: Method
    peer: Method | None
    # The warm-up runs on `data[:size]`.
    skcq_warm_up_size: int | None = None
    peer_warm_up_size: int = 3000


def describe_cluster_count(model):
    return f"{len(np.unique(model.labels_[model.labels_ >= 0])):,} clusters"


def wrap_estimator(model):
    return Method(model.fit, describe_cluster_count)


def estimate_recall(X, metric):
    """Return the recall of the approximate k-NN graph of X, on 500 random nodes."""
    nodes = build_nodes(X, np.ones(len(X)), metric, None, np.random.default_rng(0))
    distances = nodes.neighbors.distances[:500]
    rows = X[nodes.first_rows]
    exact = NearestNeighbors(n_neighbors=distances.shape[1] + 1, metric=metric)
    radii = exact.fit(rows).kneighbors(rows[:500])[0][:, -1:]
    return np.mean(distances <= radii * 1.0001)


def prepare_auto(X, y, peer):
    def describe_model(model):
        text = describe_cluster_count(model)
        if y is not None:
            text += f", ARI {compute_labeled_ari(y, model.labels_):.3f}"
        if isinstance(model, AutoClustering):
            text += f", recall {estimate_recall(X, model.metric_):.2f}"
        return text

    return Benchmark(
        X,
        Method(AutoClustering().fit, describe_model),
        Method(peer.fit, describe_model),
    )


def prepare_auto_embeddings(data_directory, corpus):
    return prepare_auto(*load_labeled_embeddings(data_directory, corpus), EVoC())


def prepare_auto_flights(data_directory):
    peer = HDBSCAN(min_cluster_size=100, min_samples=10)
    return prepare_auto(load_flights(data_directory)[:100_000], None, peer)


def prepare_auto_mnist(data_directory):
    return prepare_auto(*load_labeled_mnist(data_directory), EVoC())


def select_kmeans_labels(X):
    """Return the labels with the best silhouette among k from 2 to 20."""
    labelings = (KMeans(k, random_state=0).fit_predict(X) for k in range(2, 21))
    return max(labelings, key=partial(sklearn.metrics.silhouette_score, X))


def prepare_auto_small_sets(data_directory):
    if data_directory is None:
        data_sets = [
            make_blobs(100 * k, k, centers=k, random_state=k) for k in range(2, 21)
        ]
    else:
        data_sets = [(X, y) for _, _, X, y in iter_prepared_sets(data_directory)]
    matrices, classes = zip(*data_sets, strict=True)

    def describe_labelings(labelings):
        scores = list(map(compute_labeled_ari, classes, labelings, strict=True))
        return f"{len(scores)} sets, mean ARI {np.mean(scores):.3f}"

    def wrap_function(fit_predict):
        return Method(lambda inputs: list(map(fit_predict, inputs)), describe_labelings)

    return Benchmark(
        matrices,
        wrap_function(AutoClustering().fit_predict),
        wrap_function(select_kmeans_labels),
        peer_warm_up_size=1,
    )


def prepare_auto_million(data_directory):
    X, y = load_labeled_embeddings(data_directory)

    def describe_model(model):
        ari = compute_labeled_ari(np.tile(y, 10), model.labels_)
        megabytes = len(pickle.dumps(model)) / 1e6
        return f"{model.n_clusters_} clusters, ARI {ari:.3f}, pickle {megabytes:.0f} MB"

    method = Method(AutoClustering().fit, describe_model)
    return Benchmark(repeat_with_noise(X, 10), method, None, skcq_warm_up_size=200_000)


def run_numpy_leader(X, threshold):
    """Return the number of clusters after one cosine pass over the unit rows X."""
    sums = np.zeros_like(X)
    centers = np.zeros_like(X)
    n_clusters = 0
    for x in X:
        similarities = centers[:n_clusters] @ x
        label = similarities.argmax() if n_clusters else 0
        if not n_clusters or 1 - similarities[label] >= threshold:
            label = n_clusters
            n_clusters += 1
        sums[label] += x
        centers[label] = sums[label] / np.linalg.norm(sums[label])
    return n_clusters


def prepare_leader_fine(data_directory):
    return Benchmark(
        load_embeddings(data_directory),
        wrap_estimator(LeaderClustering(0.5)),
        wrap_estimator(Birch(threshold=0.85, n_clusters=None)),
    )


def prepare_leader_coarse(data_directory):
    return Benchmark(
        load_embeddings(data_directory),
        wrap_estimator(LeaderClustering(0.6)),
        Method(partial(run_numpy_leader, threshold=0.6), "{:,} clusters".format),
    )


def prepare_leader_flights(data_directory):
    return Benchmark(
        load_flights(data_directory),
        wrap_estimator(LeaderClustering(1, metric="euclidean")),
        wrap_estimator(Birch(threshold=0.8, n_clusters=None)),
    )


def prepare_leader_texts(data_directory):
    titles = load_texts(data_directory)
    X = compute_linear_tfidf(titles)
    return Benchmark(
        titles,
        Method(lambda _: LeaderClustering(0.8).fit(X), describe_cluster_count),
        Method(compute_linear_tfidf, lambda X: f"{X.shape[1]:,} terms"),
    )


def prepare_exact_linkage(data_directory, load, n_rows, metric):
    def describe_tree(matrix):
        return f"heights sum to {matrix[:, 2].sum():.6f}"

    peer = partial(fastcluster.linkage, method="average", metric=metric)
    return Benchmark(
        load(data_directory)[:n_rows],
        Method(partial(build_exact_linkage, metric=metric), describe_tree),
        Method(peer, describe_tree),
    )


def fit_betula(X):
    model = Betula(n_clusters=2, method="average", max_leaves=4096)
    model.fit_predict(X)
    return model


def prepare_seeded_linkage(data_directory, load):
    X = load(data_directory)

    def describe_seeds(labels):
        groups = np.split(np.argsort(labels), np.cumsum(np.bincount(labels))[:-1])
        inertia = sum(
            X[rows].var(axis=0).sum() * len(rows) for rows in groups if len(rows)
        )
        return f"seed error {inertia / len(X):.3f}"

    fit = SeededAgglomerative(n_seeds=4096, random_state=0).fit
    return Benchmark(
        X,
        Method(fit, lambda model: describe_seeds(model.seed_labels_)),
        Method(fit_betula, lambda model: describe_seeds(model.assign_microclusters(X))),
    )


def compute_dense_dunn(X, labels, metric="euclidean"):
    """Return the Dunn index from scikit-learn's full distance matrix."""
    distances = sklearn.metrics.pairwise_distances(X, metric=metric)
    is_same_cluster = labels[:, None] == labels
    separation = distances.min(where=~is_same_cluster, initial=np.inf)
    return separation / distances.max(where=is_same_cluster, initial=0)


def prepare_index(data_directory, load, functions, metric="euclidean"):
    X = load(data_directory)[:20_000]
    labels = KMeans(20, random_state=0).fit_predict(X)

    def wrap_function(score):
        return Method(
            lambda X: score(X, labels[: len(X)], metric=metric), "{:.6f}".format
        )

    return Benchmark(X, *map(wrap_function, functions))


def prepare_signature(data_directory):
    X = load_flights(data_directory)[:10_000]
    model = SeededAgglomerative().fit(X)
    cuts = np.array([model.cut(k) for k in range(2, 31)])
    peer_functions = (
        sklearn.metrics.davies_bouldin_score,
        compute_dense_dunn,
        sklearn.metrics.silhouette_score,
    )

    def compute_curves(X):
        return list(metrics.cluster_signature(X, cuts).values())[1:]

    def compute_peer_curves(rows):
        if len(rows) < len(X):  # The peer needs no warm-up.
            return []
        return [[score(X, labels) for labels in cuts] for score in peer_functions]

    def describe_curves(curves):
        return f"curves sum to {np.sum(curves):.6f}"

    return Benchmark(
        X,
        Method(compute_curves, describe_curves),
        Method(compute_peer_curves, describe_curves),
    )


def prepare_search(data_directory):
    def score_silhouette(model, X, y=None):
        return sklearn.metrics.silhouette_score(X, model.labels_, metric="cosine")

    X = load_embeddings(data_directory, "banking77")
    grid = {"threshold": np.linspace(0.5, 0.95, 20)}
    peer = GridSearchCV(
        Birch(n_clusters=None), grid, scoring=score_silhouette, cv=NoSplit()
    )
    return Benchmark(
        X[sample_indices(len(X))],
        wrap_estimator(ThresholdSearchCV(random_state=0)),
        Method(peer.fit, lambda search: describe_cluster_count(search.best_estimator_)),
    )


SILHOUETTE_FUNCTIONS = metrics.silhouette_score, sklearn.metrics.silhouette_score
DUNN_FUNCTIONS = metrics.dunn_score, compute_dense_dunn
# The keys are the row ids of doc/benchmarks.md.
BENCHMARKS = {
    "A1": partial(prepare_auto_embeddings, corpus="reddit_titles"),
    "A2": partial(prepare_auto_embeddings, corpus="clinc150"),
    "A3": prepare_auto_flights,
    "A5": prepare_auto_mnist,
    "A6": prepare_auto_small_sets,
    "A7": prepare_auto_million,
    "L1": prepare_leader_fine,
    "L2": prepare_leader_coarse,
    "L3": prepare_leader_flights,
    "L4": prepare_leader_texts,
    "H1": partial(
        prepare_exact_linkage, load=load_flights, n_rows=20_000, metric="euclidean"
    ),
    "H2": partial(
        prepare_exact_linkage, load=load_embeddings, n_rows=10_000, metric="cosine"
    ),
    "H3": partial(prepare_seeded_linkage, load=load_flights),
    "H4": partial(prepare_seeded_linkage, load=load_embeddings),
    "M1": partial(prepare_index, load=load_flights, functions=SILHOUETTE_FUNCTIONS),
    "M2": partial(prepare_index, load=load_flights, functions=DUNN_FUNCTIONS),
    "M3": partial(
        prepare_index,
        load=load_embeddings,
        functions=SILHOUETTE_FUNCTIONS,
        metric="cosine",
    ),
    "M4": prepare_signature,
    "S1": prepare_search,
}


def measure_method(method, data, warm_up_size):
    """Return the seconds of `method`, and its cells of the printed table."""
    run = measure_median(
        partial(method.run, data), warm_up=partial(method.run, data[:warm_up_size])
    )
    quality = method.describe_result(run.result)
    return run.seconds, f"{run.seconds:8.3f} {run.megabytes:5.0f}  {quality:40}"


def main():
    data_directory, names = parse_arguments(__doc__, BENCHMARKS)
    print(f"row   ratio     skcq s    MB  {'result':40}  peer s    MB  result")
    for name in names:
        benchmark = BENCHMARKS[name](data_directory)
        seconds, cells = measure_method(
            benchmark.skcq, benchmark.data, benchmark.skcq_warm_up_size
        )
        ratio = ""
        if benchmark.peer is not None:
            peer_seconds, peer_cells = measure_method(
                benchmark.peer, benchmark.data, benchmark.peer_warm_up_size
            )
            ratio = f"{peer_seconds / seconds:.1f}"
            cells += peer_cells
        print(f"{name:4} {ratio:>6}   {cells}", flush=True)


if __name__ == "__main__":
    main()
