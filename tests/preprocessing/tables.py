"""A small table of customers in three groups."""

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from skcq import ClusterPreprocessor


def make_customers(n_rows=300):
    rng = np.random.default_rng(0)
    groups = rng.integers(3, size=n_rows)
    days = rng.integers(100, size=n_rows) + 300 * groups
    table = pd.DataFrame(
        {
            "age": rng.normal(25 + 20 * groups, 3).round(),
            "income": rng.normal(np.array([3e4, 9e4, 6e4])[groups], 4000).round(2),
            "plan": np.array(["Basic", "Family", "Gold"])[groups],
            "renews": groups > 0,
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
        }
    )
    return table, groups


def preprocess_table(X, **options):
    return ClusterPreprocessor().fit_transform(X, **options)


def get_decisions(X):
    return ClusterPreprocessor().fit(X).decisions_


def make_texts(groups):
    rng = np.random.default_rng(1)
    topics = [
        ["refund", "invoice", "charge", "payment", "card", "bank"],
        ["parcel", "courier", "late", "address", "delivery", "box"],
        ["password", "login", "account", "locked", "email", "reset"],
    ]
    return ["the " + " ".join(rng.choice(topics[group], 5)) for group in groups]


def compute_kmeans_ari(rows, groups):
    labels = KMeans(groups.max() + 1, n_init=3, random_state=0).fit_predict(rows)
    return adjusted_rand_score(groups, labels)


TEXTS = make_texts(make_customers(600)[1])
