import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

from skcq import ProfileDisplay, describe_clusters
from tests.inspection.samples import LABELS, assert_no_overlap, make_customers
from tests.samples import make_separated_blobs

pytestmark = pytest.mark.filterwarnings("error")


def test_heat_map_shows_informative_columns_in_real_units():
    frame = make_customers()
    summary = describe_clusters(frame, LABELS)
    display = ProfileDisplay.from_summary(summary, names={2: "Rich"})
    assert display.trait_names == ["income", "contract = yearly", "joined"]
    median = frame.income[LABELS == 2].median()
    assert display.text_[0, 2].get_text() == f"{median:,.0f}"
    assert display.cluster_names[2:] == ["Rich\n200 rows", "All\n600 rows"]
    assert_allclose(display.im_.get_array()[0, :3], [-0.5, -0.5, 1], atol=0.05)
    texts = [*display.text_.flat, *display.ax_.get_xticklabels()]
    assert_no_overlap(display.figure_, texts)
    assert not any(text.get_parse_math() for text in texts)
    _, ax = plt.subplots()
    assert display.plot(ax).ax_ is ax


def test_heat_map_respects_its_limits():
    summary = describe_clusters(*make_separated_blobs(800, 40, 30))
    display = ProfileDisplay.from_summary(summary, max_clusters=6, max_traits=8)
    assert display.effects.shape == (8, 7)
    assert np.abs(display.effects[:, :6]).max(axis=0).min() > 0.8
    assert "6 largest of 40" in display.ax_.get_title()


def test_heat_map_requires_a_summary_with_columns():
    with pytest.raises(TypeError, match="describe_clusters"):
        ProfileDisplay.from_summary(make_customers())
    summary = describe_clusters(1 - np.eye(3), [0, 0, 1], metric="precomputed")
    with pytest.raises(ValueError, match="no columns"):
        ProfileDisplay.from_summary(summary)
