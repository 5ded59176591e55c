"""The splitter NoSplit."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skcq import NoSplit


def test_shuffles_are_permutations_of_all_rows():
    splitter = NoSplit(3, random_state=0)
    splits = list(splitter.split(["text"] * 20))
    assert len({tuple(train) for train, _ in splits}) == splitter.get_n_splits() == 3
    for train, test in splits:
        assert_array_equal(train, test)
        assert_array_equal(np.sort(train), range(20))
    assert_array_equal(splits, list(splitter.split(np.eye(20))))


def test_negative_n_shuffles_raises():
    with pytest.raises(ValueError, match="n_shuffles"):
        NoSplit(-1)
