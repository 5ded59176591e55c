"""Profiles, names and maps, compared with what pandas and scikit-learn offer.

A map's quality is the fraction of a row's ten nearest neighbors that share its cluster.
"""

from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.manifold import TSNE
from sklearn.metrics import pairwise_distances_argmin
from sklearn.neighbors import NearestNeighbors

from skcq import ClusterMapDisplay, describe_clusters
from tests.benchmarks.datasets import load_embeddings, load_texts, sample_indices
from tests.benchmarks.measurement import measure_median, parse_arguments, skip_warm_up

ROW_COUNTS = 100, 10_000, 100_000
# The peer embeds only this many rows, since t-SNE of all would take many minutes.
MAX_TSNE_ROWS = 5_000


def make_customers(n_rows):
    """Return ten numeric and ten categorical columns that depend on eight segments."""
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 8, n_rows)
    columns = {}
    for j in range(10):
        columns[f"amount{j}"] = rng.lognormal(rng.normal(5, 1, 8)[labels], 0.5)
        levels = (rng.integers(0, 5, 8)[labels] + rng.poisson(0.3, n_rows)) % 5
        columns[f"kind{j}"] = np.array(["ab", "cd", "ef", "gh", "ij"])[levels]
    return pd.DataFrame(columns), labels


def load_titles(data_directory, n_rows):
    """Return embeddings, their texts, and the nearest of the first rows as labels."""
    rows = sample_indices(100_000)[:n_rows]
    X = load_embeddings(data_directory)[rows]
    documents = load_texts(data_directory)
    labels = pairwise_distances_argmin(X, X[: min(n_rows // 20, 50)])
    return X, [documents[row] for row in rows], labels


def compute_pandas_profile(frame, labels):
    numbers = frame.select_dtypes("number")
    fractions = [
        frame[name].groupby(labels).value_counts(normalize=True).unstack()
        for name in frame.columns.difference(numbers.columns)
    ]
    profile = pd.concat([numbers.groupby(labels).median(), *fractions], axis=1)
    return profile, numbers.median()


def compute_tfidf_names(documents, labels):
    """Return each cluster's top terms by class-based TF-IDF, as in BERTopic."""
    joined = pd.Series(documents).groupby(labels).agg(" ".join)
    vectorizer = CountVectorizer(stop_words="english")
    weights = TfidfTransformer().fit_transform(vectorizer.fit_transform(joined))
    return vectorizer.get_feature_names_out()[np.argsort(-weights.toarray())[:, :5]]


def find_numpy_representatives(X, labels):
    groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    return [rows[(X[rows] @ X[rows].mean(axis=0)).argmax()] for rows in groups]


def render_figure(figure):
    figure.canvas.draw()
    plt.close(figure)


def draw_cluster_map(X, documents, labels):
    display = ClusterMapDisplay.from_labels(X, labels, documents=documents)
    render_figure(display.figure_)
    return display.embedding, np.asarray(display.labels)


def draw_tsne_map(X, labels):
    positions = TSNE(random_state=0).fit_transform(X[:MAX_TSNE_ROWS])
    figure, ax = plt.subplots()
    ax.scatter(*positions.T, c=labels[:MAX_TSNE_ROWS], s=4)
    render_figure(figure)
    return positions, labels[:MAX_TSNE_ROWS]


def compute_purity(positions, labels):
    neighbors = NearestNeighbors(n_neighbors=10).fit(positions).kneighbors()[1]
    return np.mean(labels[neighbors] == labels[:, None])


def prepare_profiles(data_directory, n_rows):
    frame, labels = make_customers(n_rows)
    return (
        lambda: describe_clusters(frame, labels).profile(),
        partial(compute_pandas_profile, frame, labels),
    )


def prepare_names(data_directory, n_rows):
    X, documents, labels = load_titles(data_directory, n_rows)
    return (
        lambda: describe_clusters(X, labels, documents=documents).names,
        partial(compute_tfidf_names, documents, labels),
    )


def prepare_representatives(data_directory, n_rows):
    X, documents, labels = load_titles(data_directory, n_rows)
    return (
        lambda: describe_clusters(X, labels, documents=documents).representatives,
        partial(find_numpy_representatives, X, labels),
    )


def prepare_maps(data_directory, n_rows):
    X, documents, labels = load_titles(data_directory, n_rows)
    return (
        partial(draw_cluster_map, X, documents, labels),
        partial(draw_tsne_map, X, labels),
    )


# Each function returns skcq's call and the peer's.
BENCHMARKS = {
    "profiles": prepare_profiles,
    "names": prepare_names,
    "representatives": prepare_representatives,
    "maps": prepare_maps,
}


def main():
    data_directory, names = parse_arguments(__doc__, BENCHMARKS)
    for name in names:
        options = {}
        if name == "maps":  # These are slow, so one small map is the only warm-up.
            options = {"repeats": 1, "warm_up": skip_warm_up}
            prepare_maps(data_directory, 100)[0]()
        for n_rows in ROW_COUNTS:
            calls = BENCHMARKS[name](data_directory, n_rows)
            ours, peer = (measure_median(call, **options) for call in calls)
            line = f"{name:16}{n_rows:8,} rows {peer.seconds / ours.seconds:6.2f}x"
            for title, run in ("skcq", ours), ("peer", peer):
                line += f"   {title} {run.seconds:8.4f} s {run.megabytes:4.0f} MB"
                if name == "maps":
                    line += f", quality {compute_purity(*run.result):.2f}"
            print(line, flush=True)


if __name__ == "__main__":
    main()
