import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcq import CriteriaDisplay, ThresholdSearchCV
from tests.samples import make_column, make_separated_blobs

pytestmark = pytest.mark.filterwarnings("error")

X = load_iris().data


@pytest.mark.parametrize("x", ["n_clusters", "n_nonsingleton_clusters", "threshold"])
def test_curves_are_the_scaled_scores(x):
    pipeline = make_pipeline(StandardScaler(), ThresholdSearchCV()).fit(X)
    results = pipeline[-1].cv_results_
    display = CriteriaDisplay.from_estimator(pipeline, x=x)
    positions, curve = display.lines_["c1"].get_data()
    assert (curve.min(), curve.max()) == (0, 1)
    assert positions[curve.argmax()] == results[x][results["mean_test_c1"].argmax()]
    _, ax = plt.subplots()
    assert display.plot(ax, x=x, smooth=True).ax_ is ax
    assert_allclose(display.lines_["c1"].get_ydata(), (curve[1:] + curve[:-1]) / 2)


def test_ineligible_candidates_are_omitted():
    search = ThresholdSearchCV(thresholds=[0.1, 3, 100], scoring="dunn")
    display = CriteriaDisplay.from_estimator(search.fit(make_column(0, 1, 10, 11)))
    assert display.lines_["dunn"].get_xydata().tolist() == [[2, 1]]


def test_legend_has_the_cluster_counts_on_all_rows_and_on_the_sample():
    rows = np.vstack([make_separated_blobs(900)[0], 1e4 * np.eye(4)])
    search = ThresholdSearchCV(max_samples=60).fit(rows)
    display = CriteriaDisplay.from_estimator(search, x="threshold")
    legend = display.ax_.get_legend().get_texts()[-1].get_text()
    assert "7 clusters\n(3 when compared)" in legend
    positions, curve = display.lines_["consensus"].get_data()
    assert positions[curve.argmax()] == search.best_threshold_


def test_control_characters_are_replaced():
    search = ThresholdSearchCV(scoring={"a\x1b\nb": "dunn"}).fit(X)
    legend = CriteriaDisplay.from_estimator(search).ax_.get_legend()
    assert legend.get_texts()[0].get_text() == "a? b"


def test_other_and_unfitted_estimators_raise():
    with pytest.raises(TypeError, match="ThresholdSearchCV"):
        CriteriaDisplay.from_estimator(KMeans(2).fit(X))
    with pytest.raises(NotFittedError):
        CriteriaDisplay.from_estimator(ThresholdSearchCV())
