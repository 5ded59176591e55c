import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

PICKLE_DIRECTORY = Path(__file__).parents[1] / "pickles"


@pytest.mark.parametrize(
    ("name", "input_metric"),
    [
        ("exact-tree-0.1.0", "euclidean"),
        ("seeded-tree-0.1.0", "euclidean"),
        ("own-seeder-0.1.0", "euclidean"),
        ("ward-cosine-tree-0.2.0", "chord"),
    ],
)
def test_stored_tree_has_current_state(name, input_metric):
    model, X = pickle.loads((PICKLE_DIRECTORY / f"{name}.pickle").read_bytes())
    refitted = clone(model).fit(X)
    assert vars(model).keys() == vars(refitted).keys()
    assert model._routing.keys() == refitted._routing.keys()
    assert model._routing["input_metric"] == input_metric
    assert_allclose(model.cluster_centers_, refitted.cluster_centers_)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.labels_)
