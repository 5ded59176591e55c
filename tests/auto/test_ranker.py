"""The shipped weights, the training code, and the features against their formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.datasets import make_blobs

from skcq._auto.features.geometry import compute_geometry_features
from skcq._auto.features.graph import compute_graph_features
from skcq._auto.network import Ensemble
from skcq._auto.problem import Problem
from skcq._auto.ranker import (
    build_ranker_inputs,
    build_verdict_inputs,
    load_models,
    rank_candidates,
)
from skcq._auto.search import search_candidates
from skcq._auto.steering.evidence import steer_ranking
from skcq._auto.views import Geometry, View
from tests.training.__main__ import score_examples, train_models
from tests.training.examples import compute_example
from tests.training.fitting import compute_gradients
from tests.training.inputs import is_cosine_input, is_general_input
from tests.training.tasks import list_training_tasks

X, Y = make_blobs(90, 3, centers=4, cluster_std=3, random_state=0)
PROBLEM = Problem(X, np.ones(90), "euclidean")


def test_shipped_weights_match_the_features():
    pool, _ = search_candidates(PROBLEM, lambda pool: pool.base)
    models = load_models()
    ranking = rank_candidates(pool.features, pool.similarities)
    names = build_ranker_inputs(pool.features, pool.similarities)
    expected = {
        "general_ranker": filter(is_general_input, names),
        "cosine_ranker": filter(is_cosine_input, names),
        "verdict": build_verdict_inputs(pool.features, ranking),
    }
    for name, ensemble in models.items():
        assert set(ensemble.feature_names) == set(expected[name])
    assert sum(array.nbytes for each in models.values() for array in each) < 1e6


def test_estimator_chooses_as_the_validation_does():
    pool, _ = search_candidates(PROBLEM, lambda pool: pool.base)
    ranking = rank_candidates(pool.features, pool.similarities)
    steered = steer_ranking(PROBLEM, pool, ranking)
    assert_allclose(steered.consensus, ranking.consensus)


def test_training_on_one_task_per_generator_learns_them(tmp_path):
    tasks = [
        task
        for task in list_training_tasks(None)
        if task.index == 0 and "large" not in task.source
    ]
    examples = [each for each in map(compute_example, tasks) if each is not None]
    models = train_models(examples * 4, tmp_path)
    stored = Ensemble(**np.load(tmp_path / "verdict.npz"))
    assert_allclose(stored.weights_1, models["verdict"].weights_1)
    scores = score_examples(examples, models).groupby("family").mean()
    assert (
        scores.loc["generated", "ARI"] > 0.85 * scores.loc["generated", "best in pool"]
    )
    assert scores.loc["null", "none"] > 0.5


def test_backpropagation_matches_finite_differences():
    rng = np.random.default_rng(0)
    shapes = [(3, 5), (1, 5), (5, 4), (1, 4), (4, 2), (1, 2)]
    parameters = [rng.normal(size=shape) for shape in shapes]

    def compute_loss():
        stacked = (parameter[None] for parameter in parameters)
        ensemble = Ensemble(np.array([*"abc"]), -np.inf, np.inf, 0, 1, *stacked)
        return (
            np.sum(ensemble.predict_outputs(dict(zip("abc", X.T, strict=True))) ** 2)
            / 2
        )

    gradients = compute_gradients(parameters, X, lambda outputs: outputs)
    for parameter, gradient in zip(parameters, gradients, strict=True):
        before = compute_loss()
        parameter[0, 1] += 1e-7
        assert (compute_loss() - before) / 1e-7 == pytest.approx(
            gradient[0, 1], rel=1e-3, abs=0.01
        )


@pytest.fixture
def view():
    return View(Geometry("prepared", None, "euclidean"), PROBLEM)


def test_geometry_features_match_their_formulas(view):
    rows = view.node_rows
    labels = Y[view.nodes.first_rows]
    features = compute_geometry_features(view, labels[None])
    centroids = np.array([rows[labels == label].mean(axis=0) for label in range(4)])
    unexplained = np.sum((rows - centroids[labels]) ** 2) / (
        90 * rows.var(axis=0).sum()
    )
    distances = metrics.pairwise_distances(rows, centroids)
    sizes = np.bincount(labels)[labels]
    distances[np.arange(90), labels] *= sizes / (sizes - 1)
    assert_allclose(features["silhouette"], metrics.silhouette_score(rows, labels))
    assert_allclose(np.exp(features["unexplained_variance"]), unexplained, atol=2e-4)
    assert_allclose(
        features["misassigned"] ** 2, np.mean(distances.argmin(axis=1) != labels)
    )


def test_graph_features_match_their_formulas(view):
    labels = Y[view.nodes.first_rows]
    graph = view.communities.graph
    features = compute_graph_features(view.nodes, graph, labels[None])
    is_cut = labels.repeat(np.diff(graph.indptr)) != labels[graph.indices]
    is_outside = labels[view.nodes.neighbors.indices] != labels[:, None]
    assert_allclose(
        features["cut"], np.average(is_cut, weights=graph.weights), rtol=1e-5
    )
    assert_allclose(features["first_neighbor_cut"] ** 2, is_outside[:, 0].mean())
    assert_allclose(features["boundary_fraction"], is_outside.any(axis=1).mean())
