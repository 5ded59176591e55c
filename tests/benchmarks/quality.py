"""The adjusted Rand index (ARI) of AutoClustering with published labels."""

import argparse
import warnings
from collections import Counter
from itertools import chain, combinations

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize

from skcq import AutoClustering, ThresholdSearchCV
from tests.benchmarks import peers
from tests.benchmarks.datasets import (
    compute_labeled_ari,
    iter_prepared_sets,
    iter_raw_tables,
    iter_raw_texts,
)

COSINE_FAMILIES = ["Search results", "TF-IDF", "Embeddings"]
FAMILIES = [*COSINE_FAMILIES, "Drawn", "Measured"]
# Each peer runs on the families that it is designed for.
PEERS = {
    "HDBSCAN": (peers.run_hdbscan, FAMILIES),
    "KMeans by silhouette": (peers.run_kmeans, FAMILIES),
    "Average linkage by silhouette": (peers.run_average_linkage, FAMILIES),
    "Shared neighbors and Leiden": (peers.run_leiden, FAMILIES),
    "UMAP and HDBSCAN": (peers.run_umap_hdbscan, ["TF-IDF", "Embeddings", "Measured"]),
    "EVoC": (peers.run_evoc, ["Embeddings"]),
}
N_KNOWN_ROWS_PER_CLASS = 3
N_REFITS = 5
REFIT_FRACTION = 0.98


def iter_peer_labels(family, X):
    """Yield each peer's name and labels. Under cosine, all-zero rows are labeled -1."""
    metric = "cosine" if family in COSINE_FAMILIES else "euclidean"
    mask = (np.asarray(abs(X).sum(axis=1)).ravel() > 0) | (metric != "cosine")
    rows = normalize(X[mask]) if metric == "cosine" else X
    for name, (run_peer, families) in PEERS.items():
        if family in families:
            labels = np.full(len(mask), -1)
            labels[mask] = run_peer(rows, metric)
            yield name, labels
    yield "ThresholdSearchCV()", ThresholdSearchCV().fit_predict(X)


def reveal_labels(y):
    """Return `known_labels` with the first few rows of each class, and -1 elsewhere."""
    known_labels = np.full(len(y), -1)
    for label in np.unique(y):
        known_labels[np.flatnonzero(y == label)[:N_KNOWN_ROWS_PER_CLASS]] = label
    return known_labels


def compute_refit_ari(model, frame):
    """Return the mean pairwise ARI among fits with different subsamples and seeds."""
    predictions = []
    for seed in range(N_REFITS):
        subsample = frame.sample(frac=REFIT_FRACTION, random_state=seed)
        refit = clone(model).set_params(random_state=seed).fit(subsample)
        predictions.append(refit.predict(frame))
    return np.mean([adjusted_rand_score(a, b) for a, b in combinations(predictions, 2)])


def score_data_set(family, X, y, options):
    """Return {method: ARI}, and the `structure_` of AutoClustering."""
    model = AutoClustering(encoder=options.encoder)
    if options.n_clusters:
        model.set_params(n_clusters=len(np.unique(y[y >= 0])))
    model.fit(X, known_labels=reveal_labels(y) if options.known_labels else None)
    labelings = dict(iter_peer_labels(family, X)) if options.peers else {}
    labelings["AutoClustering"] = model.labels_
    scores = {
        name: compute_labeled_ari(y, labels) for name, labels in labelings.items()
    }
    scores["Its best level"] = max(
        compute_labeled_ari(y, labels) for labels in model.levels_
    )
    if options.stability:
        scores["Between its refits"] = compute_refit_ari(model, X)
    return scores, model.structure_


def select_data_sets(options):
    arguments = options.data_directory, options.rows, options.seed
    if options.stability:
        return iter_raw_tables(*arguments)
    if options.encoder:
        return iter_raw_texts(*arguments)
    if options.raw:
        return chain(iter_raw_tables(*arguments), iter_raw_texts(*arguments))
    return iter_prepared_sets(*arguments)


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory")
    parser.add_argument("--rows", type=int, default=2000, help="rows per data set")
    parser.add_argument("--seed", type=int, default=0, help="seed of the row samples")
    parser.add_argument("--each", action="store_true", help="print every data set")
    parser.add_argument(
        "--n-clusters", action="store_true", help="pass the number of classes"
    )
    parser.add_argument(
        "--known-labels", action="store_true", help="label 3 rows of each class"
    )
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument("--peers", action="store_true", help="also run other methods")
    modes.add_argument("--raw", action="store_true", help="use raw tables and texts")
    modes.add_argument("--encoder", help="use raw texts, embedded by this model")
    modes.add_argument(
        "--stability", action="store_true", help="compare refits to the raw tables"
    )
    return parser.parse_args()


def main():
    options = parse_options()
    warnings.simplefilter("ignore")
    scores = {}
    structure_counts = Counter()
    for family, name, X, y in select_data_sets(options):
        scores[family, name], structure = score_data_set(family, X, y, options)
        structure_counts[family, structure] += 1

    table = pd.DataFrame(scores).T
    if options.each:
        print(table.round(2).to_string(), end="\n\n")
    means = table.groupby(level=0, sort=False).mean().T
    means["Mean"] = means.mean(axis=1, skipna=False)
    print(means.round(3).to_string(), end="\n\n")
    print(pd.Series(structure_counts).unstack(fill_value=0))


if __name__ == "__main__":
    main()
