import matplotlib.pyplot as plt
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris

from skcq import SeededAgglomerative, SignatureDisplay
from skcq.metrics import cluster_signature
from tests.inspection.samples import assert_no_overlap

pytestmark = pytest.mark.filterwarnings("error")

X, y = load_iris(return_X_y=True)


def test_curves_are_the_signature_of_the_cuts():
    model = SeededAgglomerative().fit(X)
    display = SignatureDisplay.from_estimator(model, X, y)
    expected = cluster_signature(X, [model.cut(k) for k in range(2, 16)], y)
    for (_, index), line in display.lines_.items():
        assert_allclose(line.get_data(), [expected.n_clusters, expected[index]])
    assert_no_overlap(display.figure_, [display.legend_, *display.axes_.values()])


def test_legend_has_literal_names_and_correlations_with_the_first():
    first = {"n_clusters": [2, 3, 4], "dunn": [1, 2, 3]}
    signatures = {"_a_b": first, "$5 to $9": first | {"dunn": [3, 2, 1]}}
    texts = SignatureDisplay.from_signatures(signatures).legend_.get_texts()
    assert [text.get_text() for text in texts] == ["_a_b", "$5 to $9 (Cp = -1.00)"]
    assert not any(text.get_parse_math() for text in texts)


def test_panels_stay_within_axes_that_are_no_subplot():
    ax = plt.figure().add_axes((0.5, 0.5, 0.4, 0.4))
    display = SignatureDisplay.from_estimator(SeededAgglomerative().fit(X), X, ax=ax)
    assert all(panel.get_position().x0 >= 0.5 for panel in display.axes_.values())
