"""Reproductions of the two papers' results, and of published values of the indices."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris

from skcq import LeaderClustering, SeededAgglomerative, ThresholdSearchCV
from skcq.metrics import (
    c3_object_positioning,
    cluster_signature,
    get_scorer,
    make_cluster_scorer,
    signature_correlation,
)
from tests.benchmarks.datasets import compute_labeled_ari, iter_query_counts
from tests.benchmarks.measurement import run_benchmarks

# C_p at n/2 and n/4 seeds, from table 1 of Embrechts, Linton and Gatti.
PUBLISHED_CORRELATIONS = {
    "iris": (0.9117, 0.8952),
    "olive": (0.7447, 0.6039),
    "portuguese_rocks": (0.6708, 0.5474),
    "golub_leukemia": (0.6336, 0.5191),
    "wieland_spirals": (0.3051, 0.4279),
}


def read_table(data_directory, name):
    return pd.read_csv(Path(data_directory, f"{name}.csv.gz"), keep_default_na=False)


def compare_criteria(data_directory):
    """The granularity that each criterion of Raskutti and Leckie selects on AMBIENT."""
    scoring = {
        "C1": "c1",
        "C2": "c2",
        "C3, minimum of the printed sum": get_scorer("c3", penalize_singletons=False),
        "C3, maximum of the printed sum": make_cluster_scorer(c3_object_positioning),
        "C3, singletons penalized": "c3",
        "C4": "c4",
    }
    search = ThresholdSearchCV(
        LeaderClustering(),
        np.linspace(0.02, 0.995, 40),
        scoring=scoring,
        refit=False,
        max_clusters=100,
    )
    records = []
    for _, counts, y in iter_query_counts(data_directory):
        has_terms = np.diff(counts.indptr) > 0
        X = counts[has_terms]
        for name, threshold in search.fit(X).best_thresholds_.items():
            model = LeaderClustering(threshold).fit(X)
            ari = compute_labeled_ari(y[has_terms], model.labels_)
            records.append(
                (name, model.n_clusters_, np.sum(model.cluster_sizes_ > 1), ari)
            )
    aggregations = {"clusters": "median", "not singleton": "median", "ARI": "mean"}
    table = pd.DataFrame(records, columns=["criterion", *aggregations])
    print(table.groupby("criterion", sort=False).agg(aggregations).round(2).to_string())


def compute_tree_signature(model, X, y):
    model.fit(X)
    cluster_counts = range(2, min(15, len(X) // 4 - 1) + 1)
    return cluster_signature(X, [model.cut(k) for k in cluster_counts], y)


def compare_seeding(data_directory):
    """C_p between exact and seeded trees, as a mean over five random states."""
    factories = {
        "as published": partial(
            SeededAgglomerative, seeder=KMeans(n_init=100), seed_summary="centers"
        ),
        "default": SeededAgglomerative,
    }
    rows = {}
    for name, published in PUBLISHED_CORRELATIONS.items():
        if name == "iris":
            X, y = load_iris(return_X_y=True)
        else:
            X = read_table(data_directory, f"table1/{name}")
            y = X.pop("label")
        exact = compute_tree_signature(SeededAgglomerative(), X, y)
        row = rows[name] = {}
        for fraction, correlation in zip((0.5, 0.25), published, strict=True):
            row[fraction, "paper"] = correlation
            for method, make_model in factories.items():
                models = (
                    make_model(n_seeds=fraction, random_state=i) for i in range(5)
                )
                signatures = (compute_tree_signature(model, X, y) for model in models)
                row[fraction, method] = np.mean(
                    [signature_correlation(exact, seeded) for seeded in signatures]
                )
    table = pd.DataFrame(rows).T
    table.loc["mean"] = table.mean()
    print(table.round(3).to_string())


def compare_indices(data_directory):
    """The Dunn index and the silhouette against the vignette of R's clValid."""
    X = read_table(data_directory, "reference/clvalid_mouse")
    cuts = [X.pop(f"average_k{k}") for k in range(2, 7)]
    table = pd.DataFrame(cluster_signature(X, cuts, criteria=["dunn", "silhouette"]))
    table["published dunn"] = 0.1291, 0.0788, 0.0857, 0.0899, 0.0899
    table["published silhouette"] = 0.5133, 0.4195, 0.3700, 0.3343, 0.3233
    for name in ("dunn", "silhouette"):
        np.testing.assert_allclose(table[name], table[f"published {name}"], atol=5e-5)
    print(table.round(4).to_string())


BENCHMARKS = {
    "criteria": compare_criteria,
    "seeding": compare_seeding,
    "indices": compare_indices,
}

if __name__ == "__main__":
    run_benchmarks(__doc__, BENCHMARKS, requires_data=True)
