import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.datasets import make_blobs

from skcq import AutoClustering, extract_rules
from skcq.inspection._rules import extraction
from tests.auto.samples import make_texts


def make_customers(row_count=600, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 80, row_count),
            "spend": rng.uniform(0, 1000, row_count),
            "plan": rng.choice(["free", "basic", "pro", "team"], row_count),
            "unrelated": rng.normal(size=row_count),
        }
    )
    is_paying = frame["plan"].isin(["pro", "team"]) & (frame["spend"] >= 500)
    return frame, np.select([is_paying, frame["age"] >= 65], [2, 1], 0)


def test_planted_rules_are_recovered():
    rules = extract_rules(*make_customers())
    new_frame, new_labels = make_customers(seed=1)
    np.testing.assert_array_equal(rules.predict(new_frame), new_labels)
    assert len(rules) <= 4
    assert rules.fidelity > 0.98
    assert "unrelated" not in str(rules)
    assert "500" in str(rules)
    assert "65" in str(rules)


def test_printed_form():
    frame = pd.DataFrame({"id": range(90), "age": [20, 40, 60] * 30})
    assert str(extract_rules(frame, ["young", "middle", "old"] * 30)).splitlines() == [
        "3 rules for 3 clusters, fidelity 1.000",
        "if age < 30: cluster young",
        "elif age < 50: cluster middle",
        "else: cluster old",
        "",
        "cluster  precision  recall",
        "  young      1.000   1.000",
        " middle      1.000   1.000",
        "    old      1.000   1.000",
        "",
        "excluded column 'id': identifier",
    ]


@pytest.mark.parametrize("max_conditions", [1, 2, 4])
def test_max_conditions_is_respected(max_conditions):
    X, labels = make_blobs(400, 5, centers=6, cluster_std=3, random_state=0)
    rules = extract_rules(X, labels, max_conditions=max_conditions)
    assert max(len(rule.conditions) for rule in rules.rules) <= max_conditions
    assert rules.rules[-1].conditions == ()
    assert rules.fidelity > 0.5


@pytest.mark.parametrize("sample_size", [500, 15_000], ids=["holdout", "folds"])
def test_scores_estimate_agreement_on_new_rows(monkeypatch, sample_size):
    monkeypatch.setattr(extraction, "_SAMPLE_SIZE", sample_size)
    X, labels = make_blobs([6000, 3000, 1000], 4, cluster_std=4, random_state=0)
    rules = extract_rules(X[:2000], labels[:2000])
    predicted = rules.predict(X[2000:])
    actual = labels[2000:]
    assert rules.fidelity == pytest.approx(np.mean(predicted == actual), abs=0.025)
    for index, label in enumerate(rules.labels):
        precision = np.mean(actual[predicted == label] == label)
        recall = np.mean(predicted[actual == label] == label)
        assert rules.precision[index] == pytest.approx(precision, abs=0.08)
        assert rules.recall[index] == pytest.approx(recall, abs=0.08)


def test_fidelity_of_random_labels_is_at_chance():
    rng = np.random.default_rng(0)
    assert extract_rules(rng.random((200, 8)), rng.integers(0, 2, 200)).fidelity < 0.6


def test_small_cluster_gets_a_rule_despite_sampling(monkeypatch):
    monkeypatch.setattr(extraction, "_SAMPLE_SIZE", 300)
    centers = [[0, 0], [10, 0], [0, 30]]
    X, labels = make_blobs([3000, 3000, 4], centers=centers, random_state=0)
    assert extract_rules(X, labels).recall.min() > 0.99


def test_noise_is_not_a_cluster():
    X, labels = make_blobs(400, centers=[[0, 0], [20, 20]], random_state=0)
    noise = np.random.default_rng(0).uniform(-60, 80, (100, 2))
    rules = extract_rules(np.vstack([X, noise]), [*labels, *[-1] * 100])
    assert rules.labels.tolist() == [0, 1]
    assert [rule.label for rule in rules.rules].index(-1) == len(rules) - 1
    assert rules.predict([[0, 0], [20, 20], [70, -50]]).tolist() == [0, 1, -1]


def test_noise_among_string_labels():
    rules = extract_rules([[0.5], [5.5], [9.5]] * 20, ["a", "b", -1] * 20)
    assert rules.predict([[0.5], [9.5]]).tolist() == ["a", -1]


def test_sample_weight_decides_conflicts():
    X = [[0.5], [0.5], [9.5]] * 30
    labels = [0, 1, 2] * 30
    for weights, expected in [([9, 1, 10], 0), ([1, 9, 10], 1)]:
        rules = extract_rules(X, labels, sample_weight=weights * 30)
        assert rules.predict([[0.5]]).tolist() == [expected]
        assert rules.fidelity == pytest.approx(0.95)


@pytest.mark.parametrize(
    "convert",
    [pl.from_pandas, lambda frame: pl.from_pandas(frame).lazy(), pa.Table.from_pandas],
)
def test_containers_give_the_same_rules(convert):
    frame, labels = make_customers(200)
    frame.loc[::7, ["spend", "plan"]] = None
    original = frame.copy()
    expected = extract_rules(frame, labels)
    with config_context(transform_output="pandas"):
        rules = extract_rules(convert(frame), labels)
    assert str(rules) == str(expected)
    np.testing.assert_array_equal(
        rules.predict(convert(frame)), expected.predict(frame)
    )
    pd.testing.assert_frame_equal(frame, original)


def test_predict_selects_columns_by_name():
    frame, labels = make_customers()
    rules = pickle.loads(pickle.dumps(extract_rules(frame, labels)))
    reordered = frame[["plan", "spend", "age"]].assign(extra="x")
    np.testing.assert_array_equal(rules.predict(reordered), labels)
    np.testing.assert_array_equal(rules.predict(frame.to_numpy()), labels)
    assert rules.predict(frame.head(0)).shape == (0,)
    with pytest.raises(ValueError, match=r"lacks the columns \['age'\]"):
        rules.predict(frame.drop(columns="age"))
    with pytest.raises(ValueError, match="dense array with 4 columns"):
        rules.predict(np.zeros((3, 2)))
    with pytest.raises(
        ValueError, match=r"'age' contains strings.*Convert it to numbers"
    ):
        rules.predict(frame.astype({"age": str}))


def test_time_zone_mismatch_raises():
    frame = pd.DataFrame({"seen": pd.date_range("2024-01-01", periods=60)})
    rules = extract_rules(frame, np.arange(60) // 30)
    with pytest.raises(ValueError, match="contains dates with a time zone"):
        rules.predict(frame.assign(seen=frame["seen"].dt.tz_localize("UTC")))


def test_columns_without_exact_sql_are_excluded():
    frame, labels = make_customers(200)
    frame["wait"] = pd.to_timedelta(frame["age"], unit="m")
    frame["joined"] = pd.date_range("2020-01-01", periods=200).strftime("%B %d, %Y")
    frame["balance"] = [
        f"({age}.00)" if age % 2 else f"{age}.00" for age in frame["age"]
    ]
    frame["review"] = [
        f"order number {row} arrived very late again" for row in range(200)
    ]
    rules = extract_rules(frame, labels)
    assert list(rules.excluded_columns) == ["wait", "joined", "balance", "review"]
    assert "'joined': SQL cannot parse its notation; convert it to dates" in str(rules)


TEXTS = [f"my card number {row} is not working at all" for row in range(100)]
EMBEDDINGS = np.random.default_rng(0).normal(size=(100, 64))


@pytest.mark.parametrize(
    "X",
    [
        TEXTS,
        pd.DataFrame({"text": TEXTS}),
        EMBEDDINGS,
        pd.DataFrame(EMBEDDINGS).add_prefix("dimension_").assign(title=TEXTS),
        pl.DataFrame({"vector": EMBEDDINGS}),
        sparse.random_array((100, 50), density=0.1, rng=0),
    ],
    ids=["texts", "text column", "array", "frame", "vector column", "sparse"],
)
def test_texts_and_embeddings_raise(X):
    with pytest.raises(ValueError, match="Use describe_clusters"):
        extract_rules(X, np.arange(100) % 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"labels": [0, 1, 0, 1], "max_conditions": 0}, "max_conditions must be"),
        ({"labels": [0, 1]}, "labels must have"),
        ({"labels": [-1] * 4}, "a label other than -1"),
        ({"labels": [0, 1, 0, 1], "sample_weight": [1, 0, 0, 0]}, "at least 2 rows"),
    ],
)
def test_invalid_arguments_raise(arguments, message):
    with pytest.raises(ValueError, match=message):
        extract_rules([[1.5], [2], [3], [4]], **arguments)


def test_clusters_of_an_excluded_text_column_warn():
    texts, labels = make_texts([0, 1, 2, 3])
    amounts = np.random.default_rng(0).normal(size=len(texts))
    with pytest.warns(UserWarning, match=r"text or vector columns \['note'\]"):
        extract_rules(pd.DataFrame({"note": texts, "amount": amounts}), labels)


def test_estimator_as_labels_raises():
    with pytest.raises(TypeError, match=r"Pass model\.labels_"):
        extract_rules([[0], [1]], AutoClustering())
