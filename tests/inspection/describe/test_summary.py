"""Printing, editing and pickling a `ClusterSummary`."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from skcq import ClusterMapDisplay, ClusterSummary, ProfileDisplay, describe_clusters
from skcq.inspection._text import get_display_width
from tests.inspection.samples import LABELS, make_customers
from tests.samples import make_separated_blobs

PICKLE_DIRECTORY = Path(__file__).parents[2] / "pickles"


def test_noise_is_listed_separately():
    labels = np.repeat([0, 1, -1], [38, 60, 2])
    summary = describe_clusters(make_separated_blobs(100)[0], labels)
    assert_array_equal(summary.noise, [98, 99])
    assert repr(summary).endswith("noise: 2 rows in no cluster")
    assert summary.to_frame()[["cluster", "size"]].values.tolist() == [[1, 60], [0, 38]]


@pytest.mark.parametrize("X", [np.eye(3), make_customers()[:3]])
def test_summary_of_only_noise_is_empty(X):
    summary = pickle.loads(pickle.dumps(describe_clusters(X, [-1] * 3)))
    assert repr(summary).startswith("0 clusters")
    assert summary.names == summary.exemplars == []


def test_printing_is_limited_to_the_largest_clusters():
    summary = describe_clusters(make_separated_blobs(3000)[0], np.arange(3000) % 1000)
    assert len(summary.to_frame()) == len(summary) == 1000
    assert len(repr(summary).splitlines()) == 28
    assert "975 more clusters" in summary._repr_html_()


def test_subtopics_are_printed_under_their_themes():
    summary = describe_clusters(make_customers(), LABELS, parents=1 * (LABELS == 2))
    lines = repr(summary).splitlines()[2:]
    assert [line[:7].strip() for line in lines] == ["theme 0", "0", "1", "theme 1", "2"]
    assert "(the whole theme)" in lines[-1]
    assert summary._repr_html_().count("padding-left") == 3


def test_printing_is_limited_to_the_largest_themes():
    labels = np.arange(2000) % 400
    text = repr(
        describe_clusters(make_separated_blobs(2000)[0], labels, parents=labels % 20)
    )
    assert len(text.splitlines()) == 2 + 15 * 5 + 1
    assert "17 more clusters of 85 rows" in text
    assert "5 more themes of 500 rows" in text


def test_wide_characters_keep_the_table_aligned():
    lines = repr(describe_clusters(["足球", "足球", "golf"], [0, 0, 1])).splitlines()
    assert get_display_width(lines[2]) == get_display_width(lines[3])
    assert len(lines[2]) == len(lines[3]) - 4


def test_user_text_is_escaped():
    texts = ["<b>x", "$5 to $9", "a_b", "naïve\n\x1b[31m"]
    summary = describe_clusters(np.eye(4), texts, feature_names=texts, documents=texts)
    page = summary._repr_html_()
    assert "<b>" not in page
    assert "mathjax_ignore" in page
    for text in ("&lt;b&gt;x", "$5 to $9", "a_b", "naïve"):
        assert page.count(text) == 3
    assert "\x1b" not in repr(summary)


def test_edited_name_appears_everywhere():
    X, labels = make_separated_blobs(60, n_features=2)
    summary = describe_clusters(X, labels)
    summary.names[1] = "premium"
    summary = pickle.loads(pickle.dumps(summary))
    assert summary.to_frame().name[1] == "premium"
    assert "premium" in repr(summary)
    assert (
        ClusterMapDisplay.from_labels(X, labels, names=summary).names[1] == "1: premium"
    )
    assert ProfileDisplay.from_summary(summary).cluster_names[1].startswith("premium")


def test_constructor_accepts_results():
    one = np.ones(1, int)
    summary = ClusterSummary(one, one, [["mine"]], one, one, None, one[:0])
    assert "mine" in repr(summary)
    assert summary.exemplars == [one]


def test_pickle_holds_the_results_and_not_the_rows():
    summary = describe_clusters(
        *make_separated_blobs(5000), name_generator=lambda *arguments: "mine"
    )
    stored = pickle.dumps(summary)
    assert len(stored) < 10_000
    loaded = pickle.loads(stored)
    assert repr(loaded) == repr(summary)
    assert_array_equal(loaded.exemplars, summary.exemplars)
    assert loaded.profile(wide=True).equals(summary.profile(wide=True))


@pytest.mark.parametrize("kind", ["frame", "matrix", "texts"])
def test_summary_pickled_by_release_loads_whole(kind):
    path = PICKLE_DIRECTORY / f"summary-{kind}-0.2.0.pickle"
    expected = pickle.loads(path.read_bytes())
    summary = pickle.loads(pickle.dumps(expected["summary"]))
    assert str(summary) == expected["text"]
    assert summary.names == expected["names"]
    assert summary.profile().to_dict("list") == expected["profile"]
    assert summary.profile(wide=True).to_dict("split") == expected["wide"]
    assert_array_equal(np.ravel(summary.exemplars), summary.representatives)
    assert isinstance(summary.to_frame(), pd.DataFrame)
    cells = ProfileDisplay.from_summary(summary).cell_texts
    assert any(text.endswith("%") for text in cells.flat) == (kind != "matrix")
