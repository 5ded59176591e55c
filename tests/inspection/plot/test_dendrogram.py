import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError

from skcq import DendrogramDisplay, SeededAgglomerative, describe_clusters
from tests.inspection.samples import assert_no_overlap
from tests.samples import make_column, make_separated_blobs

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("n_clusters", [1, 3, 60])
def test_leaves_count_all_rows(n_clusters):
    X, _ = make_separated_blobs(900)
    model = SeededAgglomerative(n_clusters, n_seeds=300, random_state=0).fit(X)
    display = DendrogramDisplay.from_estimator(model)
    assert sum(int(label.split()[0]) for label in display.leaf_labels) == 900
    assert_no_overlap(display.figure_, display.ax_.get_yticklabels())
    low, high = display.ax_.get_xlim()
    assert low <= model.distances_[-24] < model.distances_[-1] < high
    assert 1 + np.sum(model.distances_ >= display.cut_height) == n_clusters


def test_names_are_literal():
    X = np.eye(3).repeat(2, axis=0)
    model = SeededAgglomerative(3).fit(X)
    summary = describe_clusters(X, model, feature_names=["<b>x", r"$\bad{$", "a_b"])
    display = DendrogramDisplay.from_estimator(model, summary=summary, max_leaves=3)
    display.figure_.canvas.draw()
    labels = {label.get_text() for label in display.ax_.get_yticklabels()}
    assert labels == {f"{name}  (2 rows)" for name in summary.names}


def test_name_is_followed_by_the_size_of_its_cluster():
    X = load_iris().data
    model = SeededAgglomerative(3, linkage="ward").fit(X)
    summary = describe_clusters(X, model, n_features=1)
    labels = DendrogramDisplay.from_estimator(model, summary=summary).leaf_labels
    for name, size in zip(summary.names, summary.sizes, strict=True):
        assert any(label.startswith(f"{name}  ({size} rows; ") for label in labels)


@pytest.mark.parametrize("n_rows", [1, 1500])
def test_tree_of_any_depth_is_drawn(n_rows):
    model = SeededAgglomerative(1, linkage="single").fit(
        make_column(*range(n_rows)) ** 2
    )
    display = DendrogramDisplay.from_estimator(model)
    assert len(display.ax_.get_yticklabels()) == min(n_rows, 25)


def test_other_and_unfitted_estimators_raise():
    with pytest.raises(TypeError, match="SeededAgglomerative"):
        DendrogramDisplay.from_estimator(KMeans(2).fit(make_separated_blobs()[0]))
    with pytest.raises(NotFittedError):
        DendrogramDisplay.from_estimator(SeededAgglomerative())
