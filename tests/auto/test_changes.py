"""compare_clusters and its result."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

from skcq import compare_clusters

BEFORE = [0, 0, 1, 1, 1, 2, 2, 3, 4, 4, -1, -1, -1]
AFTER = [9, 9, 5, 5, 6, 7, 7, 7, -1, -1, 8, 8, -1]
EXPECTED = (
    ("matched", (0,), (9,), 2, 2),
    ("split", (1,), (5, 6), 3, 3),
    ("merged", (2, 3), (7,), 3, 3),
    ("added", (), (8,), 0, 2),
    ("removed", (4,), (), 2, 0),
)


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pl.Series])
def test_each_kind_of_change(container):
    changes = compare_clusters(container(BEFORE), container(AFTER))
    assert changes.records == EXPECTED
    for record in EXPECTED:
        assert getattr(changes, record[0]) == (record,)


def test_result_prints_converts_and_pickles():
    changes = compare_clusters(BEFORE, AFTER)
    lines = str(changes).splitlines()
    assert lines[0] == "1 matched, 1 split, 1 merged, 1 added, 1 removed"
    assert lines[2].split() == ["split", "1", "5,", "6", "3", "3"]
    assert tuple(changes.to_frame().itertuples(index=False)) == EXPECTED
    assert pickle.loads(pickle.dumps(changes)).records == EXPECTED
    assert "and 60 more" in str(compare_clusters(range(100), range(100)))


def test_string_labels():
    changes = compare_clusters(["a", "a", "b", -1], [1, 1, 0, -1])
    assert [record[1:3] for record in changes.matched] == [
        (("a",), (1,)),
        (("b",), (0,)),
    ]


def test_only_noise_gives_no_records():
    changes = compare_clusters([-1, -1], [-1, -1])
    assert changes.records == ()
    assert changes.to_frame().shape == (0, 5)


@pytest.mark.parametrize("seed", range(10))
def test_records_are_complete_symmetric_and_weighted(seed):
    rng = np.random.default_rng(seed)
    before, after = rng.integers(-1, 6, (2, 15))
    records = compare_clusters(before, after).records
    assert {key for record in records for key in record.before} == {*before} - {-1}
    assert {key for record in records for key in record.after} == {*after} - {-1}
    reverse = compare_clusters(after, before).records
    assert {record[1:3] for record in records} == {(r.after, r.before) for r in reverse}
    weights = rng.integers(0, 4, 15)
    weighted = compare_clusters(before, after, sample_weight=weights)
    repeated = compare_clusters(before.repeat(weights), after.repeat(weights))
    assert weighted.records == repeated.records


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ([0, 1], [0], "same rows"),
        ([], [], "at least one"),
        (3, 3, "same rows"),
        ([0, None], [0, 1], "missing values"),
    ],
)
def test_invalid_labels(before, after, message):
    with pytest.raises(ValueError, match=message):
        compare_clusters(before, after)
