import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

from skcq._graph.knn import build_neighbor_index, query_neighbors
from skcq._graph.migration import migrate_neighbor_index
from tests.samples import make_rows

PICKLE_DIRECTORY = Path(__file__).parents[1] / "pickles"


@pytest.mark.usefixtures("_approximate_search")
def test_stored_inverted_file_gives_same_neighbors():
    index = build_neighbor_index(make_rows("random", 700, 5), "correlation", 0)
    cells = dict(index["inverted_file"])
    cells["unit"] = cells.pop("scale")
    stored = {
        "rows": index["rows"],
        "metric": "cosine",
        "mapping": "correlation",
        "cells": cells,
        "built": {},
    }
    migrated = migrate_neighbor_index(stored)
    assert migrate_neighbor_index(migrated) is migrated
    assert (migrated["metric"], migrated["base_metric"]) == ("correlation", "cosine")
    queries = index["rows"][:50]
    assert_array_equal(
        query_neighbors(migrated, queries, 6), query_neighbors(index, queries, 6)
    )


def test_stored_model_holds_no_old_attribute():
    path = PICKLE_DIRECTORY / "communities-0.2.0.pickle"
    model, X = pickle.loads(path.read_bytes())
    assert "_space" not in vars(model)
    assert_array_equal(model.predict(X + 0.01), model.labels_)
