"""Models that release 0.2 pickled predict the same, and can be edited and refitted."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.auto.samples import assert_consistent

DIRECTORY = Path(__file__).parents[1] / "pickles"
CONTAINERS = {"auto-frame": pd.DataFrame, "auto-texts": list}


def load_pickle(name):
    return pickle.loads((DIRECTORY / f"{name}-0.2.0.pickle").read_bytes())


@pytest.mark.parametrize("name", CONTAINERS)
def test_predictions_are_those_of_the_release(name):
    stored = load_pickle(name)
    model = stored["model"]
    X = CONTAINERS[name](stored["new"])
    assert_array_equal(model.predict(X), stored["labels"])
    assert_allclose(model.predict_proba(X), stored["proba"], atol=1e-6)
    assert_allclose(model.score_samples(X), stored["scores"], rtol=1e-6)
    for level, expected in enumerate(stored["levels"]):
        assert_array_equal(model.predict(X, level), expected)


@pytest.mark.parametrize("name", ["auto", "auto-in-cells", *CONTAINERS])
def test_edits_and_warm_start(name):
    stored = load_pickle(name)
    if name in CONTAINERS:
        model = stored["model"]
        X = CONTAINERS[name](stored["X"])
    else:
        model, X = stored
    original = model.labels_
    model.merge_clusters([1, 2]).rename_clusters({1: "Merged"})
    assert_array_equal(model.labels_, np.minimum(original, 1))
    assert_consistent(model, X, check_probabilities=False)
    with pytest.raises(ValueError, match="same row order"):
        model.split_cluster(1, X[::-1])
    model.split_cluster(1, X, n_clusters=2)
    assert len({*zip(original, model.labels_, strict=True)}) == 3
    assert_array_equal(model.cluster_ids_, [0, 1, 3])
    assert_consistent(model, X)
    expected = model.labels_
    assert_array_equal(model.set_params(warm_start=True).fit_predict(X), expected)
    assert model.cluster_names_ == {1: "Merged"}
