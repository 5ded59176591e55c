"""Pickles of each release must load completely in every later release."""

import io
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone

import skcq
from skcq import (
    AutoClustering,
    CommunityClustering,
    LeaderClustering,
    SeededAgglomerative,
    ThresholdSearchCV,
)
from tests.samples import make_separated_blobs

PICKLE_DIRECTORY = Path(__file__).parent / "pickles"
MODELS = {
    "leader": LeaderClustering(8, metric="euclidean"),
    "sparse-leader": LeaderClustering(0.1, n_refinements=1),
    "exact-tree": SeededAgglomerative(3),
    "seeded-tree": SeededAgglomerative(3, n_seeds=8, random_state=0),
    "own-seeder": SeededAgglomerative(3, seeder=LeaderClustering(3, metric="l2")),
    "search": ThresholdSearchCV(thresholds=5),
    "forgetful-leader": LeaderClustering(8, metric="euclidean", max_idle=100),
    "ward-cosine-tree": SeededAgglomerative(
        3, linkage="ward", metric="cosine", min_cluster_size=2
    ),
    "communities": CommunityClustering(0.5),
    "auto": AutoClustering(),
    "auto-in-cells": AutoClustering(min_cluster_size=2),
}


def list_skcq_globals(value):
    """Return the (module, name) pairs of skcq that the pickle of `value` imports."""
    pairs = []

    class RecordingUnpickler(pickle.Unpickler):
        def find_class(self, module, name):
            if module.startswith("skcq"):
                pairs.append((module, name))
            return super().find_class(module, name)

    RecordingUnpickler(io.BytesIO(pickle.dumps(value))).load()
    return pairs


def fit_model(name):
    X = make_separated_blobs(30)[0]
    return clone(MODELS[name]).fit(sparse.csr_array(X) if "sparse" in name else X), X


@pytest.mark.parametrize(
    "path", sorted(PICKLE_DIRECTORY.glob("*.pickle")), ids=lambda path: path.stem
)
def test_stored_pickle_loads_and_is_saved_under_current_paths(path):
    loaded = pickle.loads(path.read_bytes())
    modules = {module for module, _ in list_skcq_globals(loaded)}
    assert modules
    assert all(hasattr(sys.modules[module], "__file__") for module in modules)


@pytest.mark.parametrize(
    ("name", "path"),
    [
        (name, path)
        for name in MODELS
        for path in sorted(PICKLE_DIRECTORY.glob(f"{name}-0.*.pickle"))
    ],
    ids=lambda value: getattr(value, "stem", ""),
)
def test_stored_model_predicts_its_labels(name, path):
    model, X = pickle.loads(path.read_bytes())
    assert set(vars(fit_model(name)[0])) <= set(vars(model))
    assert model.n_clusters_ == 3
    assert_array_equal(model.predict(X), model.labels_)
    assert model.score(X) > 0.9
    if hasattr(model, "cut"):
        assert model.cut(4).max() == 3
    if hasattr(model, "partial_fit"):
        assert_array_equal(
            model.partial_fit(np.vstack([X[0], X[0] + 99])).labels_, [0, 3]
        )


def test_stored_workflow_gives_the_stored_results():
    stored = pickle.loads((PICKLE_DIRECTORY / "workflow-0.3.0.pickle").read_bytes())
    frame = pd.DataFrame(stored["X"])
    assert_array_equal(stored["model"].predict(frame), stored["labels"])
    assert "First" in stored["model"].cluster_names_.values()
    assert str(stored["model"].changes_) == stored["changes"]
    assert str(stored["summary"]) == stored["text"]
    assert_array_equal(stored["rules"].predict(frame), stored["rule_labels"])


@pytest.mark.parametrize("name", MODELS)
def test_new_pickle_references_only_public_names(name):
    names = {name for _, name in list_skcq_globals(fit_model(name))}
    assert names <= {*skcq.__all__, *skcq.metrics.__all__}
