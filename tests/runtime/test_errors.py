from contextlib import contextmanager

import pytest
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcq import LeaderClustering
from skcq._runtime.errors import allocate_array, warn_caller
from tests.samples import make_separated_blobs


@pytest.mark.parametrize(
    "fit",
    [
        lambda model, X: model.fit(X),
        lambda model, X: cross_validate(model, X, cv=2),
        lambda model, X: make_pipeline(model, StandardScaler()).fit(X),
    ],
    ids=["direct", "cross_validate", "pipeline"],
)
def test_warning_is_attributed_to_user_code(fit):
    with pytest.warns(UserWarning, match="threshold=1e-09") as records:
        fit(LeaderClustering(1e-9, metric="euclidean"), make_separated_blobs()[0])
    own_records = [each for each in records if "threshold=" in str(each.message)]
    assert {record.filename for record in own_records} == {__file__}


def test_warning_skips_contextlib_frames():
    with pytest.warns(UserWarning, match="message") as records:
        contextmanager(warn_caller)("message")
    assert records[0].filename == __file__


def test_failed_allocation_names_size_and_hint():
    with pytest.raises(MemoryError, match=r"Result needs 800,000,000\.0 GB.*Batch\."):
        allocate_array((10**9, 10**8), "Result", "Batch.")
