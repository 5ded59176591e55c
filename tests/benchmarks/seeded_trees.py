"""The accuracy of the default seeded tree, and of a tree of Birch's subclusters."""

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import cophenet, fcluster, linkage
from sklearn.cluster import Birch
from sklearn.metrics import adjusted_rand_score, pairwise_distances

from skcq import SeededAgglomerative
from tests.benchmarks.datasets import load_embeddings, load_flights, load_mnist
from tests.benchmarks.measurement import parse_arguments

LOADERS = {"flights": load_flights, "mnist": load_mnist, "embeddings": load_embeddings}
CLUSTER_COUNTS = 5, 10, 20, 50, 100, 200, 500, 1000
N_COPHENETIC_ROWS = 3000


def build_birch_tree(X, n_subclusters):
    """Return the linkage of about `n_subclusters` subclusters, and each row's leaf."""
    low = 0
    high = np.median(pairwise_distances(X[:500]))
    for _ in range(14):
        threshold = (low + high) / 2
        birch = Birch(threshold=threshold, n_clusters=None, compute_labels=False).fit(X)
        excess = len(birch.subcluster_centers_) / n_subclusters - 1
        if abs(excess) < 0.02:
            break
        if excess > 0:
            low = threshold
        else:
            high = threshold
    return linkage(birch.subcluster_centers_, "average"), birch.predict(X)


def compute_cophenetic_distances(matrix, leaves):
    """Return the merge height of each pair of `leaves`, in condensed order."""
    low, high = np.sort(leaves[np.array(np.triu_indices(len(leaves), 1))], axis=0)
    n_leaves = len(matrix) + 1
    condensed_indices = low * n_leaves - low * (low + 1) // 2 + high - low - 1
    return np.where(low == high, 0, cophenet(matrix)[condensed_indices])


def score_tree(exact, matrix, leaves):
    """Compare a linkage matrix, with the leaf of each row, to the model `exact`."""
    expected = compute_cophenetic_distances(
        exact.linkage_matrix_, np.arange(N_COPHENETIC_ROWS)
    )
    actual = compute_cophenetic_distances(matrix, leaves[:N_COPHENETIC_ROWS])
    scores = {
        k: adjusted_rand_score(exact.cut(k), fcluster(matrix, k, "maxclust")[leaves])
        for k in CLUSTER_COUNTS
    }
    return {
        "leaves": len(matrix) + 1,
        "cophenetic": np.corrcoef(expected, actual)[0, 1],
        "mean ARI": np.mean(list(scores.values())),
        **scores,
    }


def main():
    data_directory, names = parse_arguments(__doc__, LOADERS)
    rows = {}
    for name in names:
        X = LOADERS[name](data_directory)[:20_000]
        exact = SeededAgglomerative(n_seeds=1.0).fit(X)
        seeded = SeededAgglomerative(random_state=0).fit(X)
        rows[name, "skcq"] = score_tree(
            exact, seeded.linkage_matrix_, seeded.seed_labels_
        )
        rows[name, "Birch"] = score_tree(exact, *build_birch_tree(X, seeded.n_seeds_))
    print(pd.DataFrame(rows).T.round(3).to_string())


if __name__ == "__main__":
    main()
