"""Data and assertions that the tests of summaries and plots share."""

import itertools

import numpy as np
import pandas as pd
import polars as pl

from skcq import describe_clusters

LABELS = np.arange(600) % 3
TOPICS = np.arange(30) // 10


def make_customers():
    """Cluster 0 pays monthly, 1 joined late, and 2 has a high income."""
    rng = np.random.default_rng(0)
    income = rng.lognormal(np.log([30_000, 30_000, 90_000])[LABELS], 0.2).round()
    is_monthly = rng.random(600) < np.array([0.85, 0.1, 0.1])[LABELS]
    days = rng.integers(0, 300, 600) + 1000 * (LABELS == 1)
    return pd.DataFrame(
        {
            "id": np.arange(600),
            "income": np.where(rng.random(600) < 0.05, np.nan, income),
            "contract": np.where(is_monthly, "monthly", "yearly"),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
            "shoe": rng.normal(42, 3, 600),
        }
    )


def make_logged_query(frame):
    """Return a LazyFrame of `frame`, and a list that grows with each execution."""
    executions = []

    def log_execution(batch):
        executions.append(len(batch))
        return batch

    return pl.LazyFrame(frame).map_batches(log_execution), executions


def get_features(X, labels=LABELS, **options):
    """Return the phrases of each cluster, in the order of the labels."""
    summary = describe_clusters(
        pd.DataFrame(X) if isinstance(X, dict) else X, labels, **options
    )
    return [summary.features[index] for index in summary.labels.argsort()]


def assert_no_overlap(figure, artists):
    figure.canvas.draw()
    boxes = [artist.get_window_extent() for artist in artists]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
