import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN, KMeans
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

from skcq import (
    ClusterMapDisplay,
    ClusterPreprocessor,
    ClusterReport,
    describe_clusters,
)
from skcq.inspection._report import builder, report, row_sample
from skcq.inspection._report.model_facts import list_decisions
from tests.inspection.report.models import FixedClusterer, read_embedded_data


def report_labels(X, labels, attributes=None, **options):
    model = FixedClusterer().fit(X, labels, **(attributes or {}))
    return ClusterReport(model, X, **options)


def test_clusters_match_the_summary(customer_report, customer_model, customers):
    data = read_embedded_data(customer_report)
    summary = describe_clusters(customers, customer_model)
    assert len(data["clusters"]) == len(summary)
    for index, cluster in enumerate(data["clusters"]):
        assert cluster["label"] == str(summary.labels[index])
        assert cluster["size"] == summary.sizes[index]
        name = ", ".join(filter(None, [cluster["name"], cluster["details"]]))
        assert name == summary.names[index]
        exemplars = [data["rows"]["positions"][row] for row in cluster["exemplars"]]
        assert exemplars == summary.exemplars[index].tolist()
    for decision in customer_model.preprocessor_.decisions_.values():
        assert decision in customer_report.to_html()


def test_profile_has_the_medians_and_histograms():
    X = np.column_stack([[1, 2, 2, 3] * 10 + [7, 8] * 10, np.arange(60) % 5])
    data = read_embedded_data(
        report_labels(X, [0] * 40 + [1] * 20, feature_names=["a", "b"])
    )
    entry = data["clusters"][0]["profile"][0]
    feature = data["features"][entry["feature"]]
    assert (feature["title"], feature["value"], entry["value"]) == ("a", "2.5", "2")
    assert entry["histogram"] == [50, 100, 50, 0, 0, 0, 0, 0]
    assert feature["histogram"] == [50, 100, 50, 0, 0, 0, 50, 50]
    assert data["points"]["axis_names"] == ["a", "b"]


def test_colors_match_the_map_display():
    X, labels = make_blobs(np.arange(5, 35), center_box=(-99, 99), random_state=0)
    model = FixedClusterer().fit(X, 3 * labels)
    display = ClusterMapDisplay.from_estimator(model, X, ax=Figure().subplots())
    for cluster in read_embedded_data(ClusterReport(model, X))["clusters"]:
        box = display.texts_[int(cluster["label"])].get_bbox_patch()
        assert cluster["color"].lower() == to_hex(box.get_edgecolor())


@pytest.mark.parametrize("max_samples", [1, 300])
def test_sample_is_bounded_stratified_and_disclosed(max_samples):
    X, labels = make_blobs([25_000, 4], centers=[[0, 0], [50, 50]], random_state=0)
    page = report_labels(X, labels, max_samples=max_samples)
    data = read_embedded_data(page)
    rows = data["rows"]["positions"]
    assert len(rows) == max_samples
    assert data["rows"]["clusters"] == labels[rows].tolist()
    assert len(set(data["points"]["clusters"])) == min(max_samples, 2)
    np.testing.assert_allclose(
        np.array(data["rows"]["cells"], float), X[rows], rtol=1e-6
    )
    x = data["points"]["x"]
    np.testing.assert_allclose(x, X[rows[: len(x)], 0], atol=1e-3)
    assert f"a sample of {max_samples} of the 25,004 rows" in page.to_html()


def test_long_texts_stay_within_the_byte_budget(monkeypatch):
    monkeypatch.setattr(row_sample, "_MAX_BYTE_COUNT", 50_000)
    X, labels = make_blobs(100, random_state=0)
    documents = [f"topic{label} " + "<é> " * 500 for label in labels]
    page = report_labels(X, labels, documents=documents).to_html()
    assert (
        40_000 < len(page.partition('"cells":')[2].partition("]]")[0].encode()) < 50_000
    )


def test_without_rows_no_row_is_embedded():
    X, labels = make_blobs([40, 40, 1], center_box=(1e3, 9e3), random_state=0)
    frame = pd.DataFrame(X, columns=["a", "b"])
    frame["email"] = [f"person{row}@example.org" for row in range(len(X))]
    model = make_pipeline(
        make_column_transformer(("passthrough", ["a", "b"])), FixedClusterer()
    ).fit(frame, labels)
    assert "person7@" in ClusterReport(model, frame).to_html()
    page = ClusterReport(model, frame, include_rows=False)
    data = read_embedded_data(page)
    assert "@example.org" not in page.to_html()
    assert data["rows"] is None
    anchors = [cluster["anchor"] for cluster in data["clusters"][:2]]
    assert (
        anchors == np.column_stack([data["points"]["x"], data["points"]["y"]]).tolist()
    )
    singleton = data["clusters"][2]
    assert singleton["name"] == "(too small to describe)"
    assert (singleton["profile"], singleton["anchor"]) == ([], None)


def test_without_rows_anchors_are_not_rows():
    X, labels = make_blobs(60, random_state=0)
    clusters = read_embedded_data(report_labels(X, labels, include_rows=False))[
        "clusters"
    ]
    assert cdist([cluster["anchor"] for cluster in clusters], X).min() > 1e-3


def test_text_pipeline_shows_terms_and_texts(tickets):
    model = make_pipeline(TfidfVectorizer(), KMeans(4, random_state=0)).fit(tickets)
    page = ClusterReport(model, tickets)
    data = read_embedded_data(page)
    assert data["has_terms"]
    assert data["rows"]["cells"] == [[text] for text in tickets]
    assert all(cluster["profile"] for cluster in data["clusters"])
    assert "Structure not tested" in page.to_html()


@pytest.mark.parametrize("has_documents", [True, False])
def test_embeddings_show_documents_and_no_coordinates(has_documents):
    X, labels = make_blobs(60, 64, centers=2, center_box=(-1, 1), random_state=0)
    documents = (
        np.array(["lost card", "late parcel"])[labels] if has_documents else None
    )
    data = read_embedded_data(report_labels(X, labels, documents=documents))
    assert data["rows"]["columns"] == ["text"] * has_documents
    assert (
        any("parcel" in cluster["name"] for cluster in data["clusters"])
        == has_documents
    )


def test_precomputed_distances_with_noise():
    X = np.vstack(
        [make_blobs(40, centers=[[0, 0], [20, 0]], random_state=0)[0], [[99, 99]]]
    )
    distances = cdist(X, X)
    model = DBSCAN(3, metric="precomputed").fit(distances)
    data = read_embedded_data(ClusterReport(model, distances))
    assert data["rows"]["columns"] == []
    assert data["points"]["clusters"].count(-1) == 1


@pytest.mark.parametrize("include_rows", [True, False])
def test_only_noise(include_rows):
    X = make_blobs(30, random_state=0)[0]
    page = report_labels(X, [-1] * 30, include_rows=include_rows)
    assert "No row belongs to a cluster" in page.to_html()


def test_excess_clusters_are_counted_but_not_listed(monkeypatch):
    monkeypatch.setattr(builder, "_MAX_LISTED_CLUSTERS", 2)
    page = report_labels(*make_blobs([30, 20, 10], random_state=0))
    assert "The 2 largest of 3 clusters" in page.to_html()
    assert read_embedded_data(page)["points"]["clusters"].count(-2) == 10


def test_names_and_subtopics_follow_the_model():
    centers = [[0, 0], [0, 9], [50, 0]]
    X, finer = make_blobs([30, 20, 10], centers=centers, random_state=0)
    labels = np.array([2, 2, 7])[finer]
    attributes = {
        "levels_": [labels, finer],
        "level_": 0,
        "cluster_names_": {2: "West"},
    }
    page = report_labels(X, labels, attributes, name_generator=lambda *_: "Generated")
    west, east = read_embedded_data(page)["clusters"]
    assert (west["label"], west["name"], east["label"], east["name"]) == (
        "2",
        "West",
        "7",
        "Generated",
    )
    assert [subtopic["size"] for subtopic in west["subtopics"]] == [30, 20]
    assert "x1" in west["subtopics"][0]["name"]
    assert east["subtopics"] == []


@pytest.mark.parametrize(
    ("structure", "headline"),
    [
        ("clear", "Clear structure"),
        ("weak", "Weak structure"),
        ("none", "No natural groups"),
    ],
)
def test_verdict(structure, headline):
    X, labels = make_blobs(30, random_state=0)
    assert headline in report_labels(X, labels, {"structure_": structure}).to_html()


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_containers_give_the_same_content(convert, customer_model, customers):
    frame = customers.head(60)
    embedding = make_blobs(60, random_state=0)[0]
    expected, actual = (
        read_embedded_data(ClusterReport(customer_model, X, embedding=embedding))
        for X in (frame, convert(frame))
    )
    for key in ("clusters", "features", "points", "rows"):
        assert actual[key] == expected[key]


def test_write_html_and_pickle(customer_report, tmp_path):
    pickle.loads(pickle.dumps(customer_report)).write_html(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text("utf-8") == customer_report.to_html()


def test_report_and_rules_work_without_pandas_or_matplotlib():
    script = """
import sys
from importlib.machinery import PathFinder

class FilteringFinder(PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name not in ("pandas", "matplotlib"):
            return super().find_spec(name, path, target)

sys.meta_path[sys.meta_path.index(PathFinder)] = FilteringFinder
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from skcq import ClusterReport, extract_rules
assert not {"bokeh", "jinja2", "sqlglot"} & set(sys.modules)
X, labels = make_blobs(50, random_state=0)
ClusterReport(KMeans(3).fit(X), X)
extract_rules(X, labels).to_sql()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_invalid_arguments_raise(monkeypatch):
    X, labels = make_blobs(30, random_state=0)
    with pytest.raises(NotFittedError):
        ClusterReport(KMeans(), X)
    with pytest.raises(TypeError, match=r"ClusterReport\(model, X\)"):
        ClusterReport(X, labels)
    for name, value in [
        ("include_rows", "no"),
        ("max_samples", 0),
        ("documents", ["a"]),
    ]:
        with pytest.raises(ValueError, match=name):
            report_labels(X, labels, **{name: value})
    monkeypatch.setattr(report, "find_spec", lambda name: None)
    with pytest.raises(ImportError, match="report extra"):
        report_labels(X, labels)


def test_coordinates_of_embeddings_share_one_decision():
    X = np.random.default_rng(0).normal(size=(50, 64))
    decisions = list_decisions(ClusterPreprocessor().fit(X))
    assert [name for name, _ in decisions] == ["x0 to x63 (64 columns)"]
