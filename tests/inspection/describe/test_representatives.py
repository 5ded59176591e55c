"""Central rows, spreads and exemplars."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, cityblock, pdist

from skcq import describe_clusters
from tests.inspection.samples import LABELS, TOPICS, make_customers
from tests.samples import TEXTS, make_column, make_rows


def test_representative_is_nearest_to_the_centroid():
    summary = describe_clusters(make_column(0, 4, 3), [0, 0, 0], metric="euclidean")
    assert_array_equal(summary.representatives, [2])
    assert_allclose(summary.spreads, [14 / 9])


def test_representative_is_independent_of_units():
    frame = make_customers()[["income", "shoe"]].dropna().assign(id=lambda X: X.index)
    rows = describe_clusters(frame, LABELS[frame.id]).representatives
    assert np.abs(frame.shoe.iloc[rows] - 42).max() < 1.5


@pytest.mark.parametrize("metric", ["precomputed", "canberra", cityblock])
def test_representative_without_centroids_is_the_medoid(metric):
    X = make_rows("random", 30, 3)
    distances = cdist(X, X, "euclidean" if metric == "precomputed" else metric)
    data = distances if metric == "precomputed" else X
    summary = describe_clusters(data, TOPICS, metric=metric)
    means = np.mean(distances, axis=1, where=TOPICS[:, None] == TOPICS)
    expected = means.reshape(3, 10).argmin(axis=1) + np.arange(0, 30, 10)
    assert_array_equal(summary.representatives, expected)
    assert_allclose(summary.spreads, means[expected])
    assert summary.names[0].startswith("like row") == (metric == "precomputed")
    named = describe_clusters(data, TOPICS, metric=metric, documents=TEXTS)
    assert named.names == describe_clusters(TEXTS, TOPICS).names


@pytest.mark.parametrize("metric", ["precomputed", "sqeuclidean"])
def test_medoid_of_a_large_cluster_is_from_a_sample(metric):
    X = make_rows("random", 600, 2)
    distances = cdist(X, X, "sqeuclidean")
    data = distances if metric == "precomputed" else X
    summary = describe_clusters(data, np.zeros(600), metric=metric)
    assert_allclose(summary.spreads, distances[summary.representatives].mean())
    assert summary.spreads[0] < 1.1 * distances.mean(axis=1).min()


@pytest.mark.parametrize("metric", ["euclidean", "precomputed", cityblock])
@pytest.mark.parametrize("n_exemplars", [1, 3, 5])
def test_exemplars_are_typical_and_mutually_different(metric, n_exemplars):
    X = make_rows("random", 600, 2) + 20 * LABELS[:, None]
    data = cdist(X, X) if metric == "precomputed" else X
    summary = describe_clusters(data, LABELS, metric=metric, n_exemplars=n_exemplars)
    for label, rows in enumerate(summary.exemplars):
        assert_array_equal(LABELS[rows], [label] * n_exemplars)
        assert rows[0] == summary.representatives[label]
        distances = np.linalg.norm(X - X[rows[0]], axis=1)
        assert distances[rows].max() < np.median(distances[label == LABELS])
        assert pdist(X[rows]).min(initial=1) > 0.5


def test_exemplars_skip_duplicates():
    texts = ["card lost"] * 500 + ["card stolen", "lost wallet"] + ["loan"] * 4
    labels = np.repeat([0, 1], [502, 4])
    exemplars = describe_clusters(texts, labels).exemplars
    assert [sorted(rows.tolist()) for rows in exemplars] == [[0, 500, 501], [502]]
