"""`describe_clusters` with a fitted model in place of labels."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import DBSCAN, KMeans
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcq import (
    AutoClustering,
    ClusterMapDisplay,
    ClusterPreprocessor,
    CommunityClustering,
    LeaderClustering,
    ProfileDisplay,
    SeededAgglomerative,
    ThresholdSearchCV,
    describe_clusters,
)
from skcq.inspection._describe.inputs import read_model_input
from tests.inspection.samples import LABELS, make_customers, make_logged_query
from tests.samples import TEXTS, make_rows, make_separated_blobs


def test_model_provides_labels_and_prepared_rows():
    frame = make_customers()
    model = AutoClustering().fit(frame)
    summary = describe_clusters(frame, model)
    rows = model.preprocessor_.transform(frame)
    expected = describe_clusters(rows, model.labels_, metric=model.metric_)
    assert_array_equal(summary.labels, expected.labels)
    assert_array_equal(summary.sizes, expected.sizes)
    assert_allclose(summary.spreads, expected.spreads)
    assert any("high income" in name for name in summary.names)


def test_only_the_training_rows_skip_the_neighbor_search(monkeypatch):
    frame = make_customers()
    model = AutoClustering().fit(frame)
    expected = model.predict(frame)
    assert_array_equal(read_model_input(model, frame[::-1])[1], expected[::-1])
    monkeypatch.delattr("skcq._auto.prediction.query_reference_set")
    assert_array_equal(read_model_input(model, frame)[1], expected)


@pytest.mark.parametrize("wrap", [lambda model: model, FrozenEstimator])
def test_pipeline_is_named_in_raw_units_and_measured_in_its_own(wrap):
    X, _ = make_separated_blobs(90)
    model = make_pipeline(StandardScaler(), "passthrough", KMeans(3, random_state=0))
    summary = describe_clusters(X, wrap(model.fit(X)))
    labels = model[-1].labels_
    assert summary.names == describe_clusters(X, labels).names
    expected = describe_clusters(model[0].transform(X), labels, metric="euclidean")
    assert_allclose(summary.spreads, expected.spreads)


def test_column_types_of_the_model_apply_to_the_names():
    frame = pd.DataFrame({"store": np.array([10, 30, 20])[LABELS]})
    preprocessor = ClusterPreprocessor(column_types={"store": "categorical"})
    model = make_pipeline(preprocessor, KMeans(3, random_state=0)).fit(frame)
    names = describe_clusters(frame, model).names
    assert sorted(names) == ["store = 10", "store = 20", "store = 30"]


@pytest.mark.parametrize("is_pipeline", [False, True])
def test_each_text_is_encoded_once(is_pipeline):
    encoded = []

    def encode_texts(texts):
        encoded.extend(texts)
        return np.array([np.eye(3)[TEXTS.index(text) // 10] for text in texts])

    model = AutoClustering(encoder=encode_texts)
    if is_pipeline:
        model = make_pipeline(ClusterPreprocessor(encoder=encode_texts), KMeans(3))
    model.fit(TEXTS)
    encoded.clear()
    summary = describe_clusters(TEXTS, model)
    assert "cat" in repr(summary)
    assert sorted(encoded) == sorted(TEXTS)


class _EditedKMeans(KMeans):
    """Has the cluster ids 0, 5 and 10, and a name for one of them."""

    def fit(self, X, y=None):
        super().fit(X)
        self.labels_ = 5 * self.labels_
        self.cluster_names_ = {5: "Refunds"}
        return self

    def predict(self, X):
        return 5 * super().predict(X)


def test_cluster_names_of_the_model_appear_everywhere():
    X, _ = make_separated_blobs(90, n_features=2)
    model = _EditedKMeans(3, random_state=0).fit(X)
    summary = describe_clusters(X, model, name_generator=lambda *arguments: "other")
    names = dict(zip(summary.labels, summary.names, strict=True))
    assert names == {0: "other", 5: "Refunds", 10: "other"}
    assert "Refunds" in repr(describe_clusters(X, model))
    assert "Refunds\n30 rows" in ProfileDisplay.from_summary(summary).cluster_names
    assert ClusterMapDisplay.from_estimator(model, X).names[5] == "5: Refunds"
    display = ClusterMapDisplay.from_estimator(model, X, names={0: "mine"})
    assert display.names == {0: "mine", 5: "Refunds", 10: 10}


@pytest.mark.parametrize(
    "model",
    [
        KMeans(5, random_state=0),
        LeaderClustering(1.5, metric="euclidean"),
        LeaderClustering(1.5, metric="euclidean", max_clusters=6),
        SeededAgglomerative(5, n_seeds=40, random_state=0),
        CommunityClustering(),
        ThresholdSearchCV(thresholds=5, min_cluster_size=10),
        AutoClustering(min_clusters=3),
    ],
    ids=lambda model: type(model).__name__,
)
def test_training_rows_keep_their_labels_and_others_are_predicted(model):
    X = make_rows("random", 300, 2)
    model.fit(X)
    assert_array_equal(read_model_input(model, X)[1], model.labels_)
    for other in (X[::-1], X[:40], make_rows("random", 300, 2, seed=1)):
        assert_array_equal(read_model_input(model, other)[1], model.predict(other))


@pytest.mark.parametrize("model", [KMeans(2), LeaderClustering(9, metric="euclidean")])
def test_reordering_is_detected_beside_a_dominant_cluster(model):
    X = make_rows("random", 300, 2) + 50 * (np.arange(300) < 9)[:, None]
    labels = read_model_input(model.fit(X), X[::-1])[1]
    assert_array_equal(labels, model.labels_[::-1])


def test_one_replaced_row_is_predicted():
    X, _ = make_separated_blobs(300)
    model = KMeans(3, random_state=0).fit(X)
    X[1] = X[np.argmax(model.labels_ != model.labels_[1])]
    assert_array_equal(read_model_input(model, X)[1], model.predict(X))


def test_model_without_predict_needs_the_training_rows():
    X, _ = make_separated_blobs(90, n_features=2)
    with pytest.raises(NotFittedError):
        describe_clusters(X, DBSCAN())
    model = DBSCAN(2, metric="minkowski", p=3).fit(X)
    assert_array_equal(read_model_input(model, X)[1], model.labels_)
    with pytest.raises(ValueError, match="training data"):
        describe_clusters(X[:9], model)


def test_lazy_frame_is_collected_once():
    query, executions = make_logged_query(make_separated_blobs(60)[0])
    model = make_pipeline(StandardScaler(), KMeans(3)).fit(query.collect())
    repr(describe_clusters(query, model))
    assert len(executions) == 2
