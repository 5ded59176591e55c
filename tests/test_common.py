"""scikit-learn's common estimator checks."""

import pytest
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from skcq import (
    AutoClustering,
    CommunityClustering,
    LeaderClustering,
    SeededAgglomerative,
    ThresholdSearchCV,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ESTIMATORS = [
    LeaderClustering(),
    LeaderClustering(1.5, metric="euclidean", n_refinements=2),
    SeededAgglomerative(),
    SeededAgglomerative(metric="cosine", n_seeds=0.5),
    ThresholdSearchCV(),
    ThresholdSearchCV(SeededAgglomerative()),
    CommunityClustering(),
    AutoClustering(),
    AutoClustering(preprocess=False),
]


def get_expected_failures(estimator):
    reason = "The check shuffles the rows, and the cluster ids follow the row order."
    failures = {
        f"check_sample_weight_equivalence_on_{kind}_data": reason
        for kind in ("dense", "sparse")
    }
    if hasattr(estimator, "predict_proba"):
        reason = "The check assumes that predict_proba implies a classifier."
        failures |= {f"check_estimator_sparse_{k}": reason for k in ("array", "matrix")}
    return failures


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=get_expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_column_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
