"""Views, generators, `candidates_`, `best_estimator_`, noise and rejection."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize

from skcq import AutoClustering
from skcq._auto import search
from skcq._auto.candidates import GENERATORS
from skcq._auto.problem import Problem
from skcq._auto.views import Geometry, View


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("generator", GENERATORS, ids=lambda each: each.name)
def test_estimator_of_a_candidate_reproduces_it(generator):
    X, y = make_blobs(240, centers=[[0, 0], [9, 0], [0, 20]], random_state=0)
    view = View(
        Geometry("prepared", None, "euclidean"), Problem(X, np.ones(240), "euclidean")
    )
    best = max(
        generator.generate_candidates(view),
        key=lambda each: adjusted_rand_score(y[view.nodes.first_rows], each.labels),
    )
    labels = clone(best.estimator).fit_predict(X)
    assert adjusted_rand_score(labels[view.nodes.first_rows], best.labels) > 0.98


def test_irrelevant_columns_are_left_out_of_the_winning_view(rng):
    y = np.arange(450) % 3
    X = rng.normal(size=(450, 16)) * 10.0 ** rng.integers(-2, 3, 16)
    X[:, 5] = rng.normal(9 * y)
    model = AutoClustering().fit(X)
    candidates = pd.DataFrame(model.candidates_)
    (winner,) = candidates[candidates["selected"]].itertuples()
    assert (winner.view, winner.n_clusters) == ("relevant_columns", 3)
    assert winner.consensus_score == pytest.approx(candidates["consensus_score"].max())
    assert_array_equal(model.labels_, y)
    assert_array_equal(model.predict(X * 1.0001), y)
    refitted = clone(model.best_estimator_).fit_predict(
        model.preprocessor_.transform(X)
    )
    assert adjusted_rand_score(y, refitted) == 1


@pytest.mark.parametrize("n_groups", [1, 3])
def test_distant_group_outside_the_sample_is_a_cluster(n_groups, rng, monkeypatch):
    monkeypatch.setattr(search, "SAMPLE_SIZE", 150)
    y = np.append(np.arange(3000) % n_groups, [n_groups] * 12)
    X = rng.normal(size=(len(y), 4)) + 12 * np.eye(4)[y]
    X[-12:] += 60
    assert_array_equal(AutoClustering().fit_predict(X), y)
    labels = AutoClustering(min_cluster_size=20).fit_predict(X)
    assert_array_equal(labels, np.where(y == n_groups, -1, y))


def test_texts_with_only_common_words_are_noise(rng):
    y = np.arange(300) % 5
    words = np.array(["".join(rng.choice([*"bdgklmnprt"], 7)) + "o" for _ in range(70)])
    common = words[:30]
    topics = words[30:].reshape(4, 10)
    texts = [
        " ".join(
            [
                *rng.choice(common, 3),
                *(rng.choice(topics[label], 5) if label < 4 else []),
            ]
        )
        for label in y
    ]
    labels = AutoClustering().fit_predict(texts)
    assert adjusted_rand_score(y[y < 4], labels[y < 4]) > 0.97
    assert np.mean(labels[y == 4] < 0) > 0.8


def test_dense_and_sparse_term_counts_have_the_same_candidates(rng):
    y = np.arange(120) % 4
    X = rng.poisson(np.where(np.arange(80) % 4 == y[:, None], 0.3, 0.03))
    first, second = (AutoClustering().fit(rows) for rows in (X, sparse.csr_array(X)))
    assert_array_equal(first.candidates_["generator"], second.candidates_["generator"])
    assert_array_equal(first.labels_, second.labels_)


def test_views_keep_their_precision_far_from_the_origin(rng):
    y = np.arange(300) % 3
    X = rng.normal(size=(300, 14))
    X[:, 0] = rng.normal(y, 0.1)
    assert_array_equal(AutoClustering().fit_predict(X + 1e9), y)


def test_rejection_uses_the_scale_of_each_cluster(rng):
    def draw_rows(n_rows):
        y = np.arange(n_rows) % 2
        return rng.normal(100 * y[:, None], np.array([0.1, 5])[y, None], (n_rows, 4))

    model = AutoClustering(reject_distant=True).fit(draw_rows(800))
    assert np.mean(model.predict(draw_rows(2000)) < 0) <= 0.01
    assert model.predict(3 * normalize(rng.normal(size=(50, 4)))).max() == -1
