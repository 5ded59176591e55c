import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer

from skcq import describe_clusters
from tests.samples import TEXTS

LABELS = np.arange(30) // 10


def test_terms_distinguish_clusters():
    documents = [f"news {text}" for text in TEXTS]
    vectorizer = CountVectorizer().fit(documents)
    X = vectorizer.transform(documents)
    labels = np.repeat(["pets", "money", "sky"], 10)
    options = {
        "feature_names": vectorizer.get_feature_names_out(),
        "documents": documents,
    }
    summary = describe_clusters(X, labels, **options)
    assert (
        summary.names[list(summary.labels).index("sky")]
        == "cloud, rain, storm, thunder, wind"
    )
    assert summary.documents == [documents[row] for row in summary.representatives]
    assert describe_clusters(X.toarray(), labels, **options).names == summary.names


def test_phrase_replaces_its_words():
    documents = ["new york"] * 3 + ["the cat", "the cats", "cat", "cats"]
    vectorizer = CountVectorizer(ngram_range=(1, 2))
    X = vectorizer.fit_transform(documents)
    names = vectorizer.get_feature_names_out()
    assert describe_clusters(X, [0] * 3 + [1] * 4, feature_names=names).names == [
        "cat",
        "new york",
    ]


def test_words_keep_their_vowel_signs():
    farming = ["खेती किसान", "खेती फसल", "खेती बारिश"]
    cricket = ["क्रिकेट मैच", "क्रिकेट टीम", "क्रिकेट गेंद"]
    summary = describe_clusters(
        np.eye(2).repeat(3, axis=0), [0, 0, 0, 1, 1, 1], documents=farming + cricket
    )
    assert summary.names == ["खेती", "क्रिकेट"]


@pytest.mark.parametrize("container", [list, tuple, np.array, pd.Series, pl.Series])
def test_raw_texts_in_any_container(container):
    summary = describe_clusters(container(TEXTS), LABELS, n_features=2)
    assert summary.names == ["cat, kitten", "market, prices", "cloud, rain"]
    assert summary.documents == [TEXTS[row] for row in summary.representatives]
    assert summary.profile().description[0] == '"cat" in 60% against 20% overall'
    assert summary.profile(wide=True)["cat"].tolist() == pytest.approx([0.6, 0, 0, 0.2])


def test_missing_texts_have_no_words():
    texts = pd.Series(["a cat", "the cats", None, np.nan, "!"])
    expected = ["(nothing stands out)", "cat"]
    assert describe_clusters(texts, [0, 0, 1, 1, 1]).names == expected
    assert (
        describe_clusters(np.eye(5), [0, 0, 1, 1, 1], documents=texts).names == expected
    )
    assert describe_clusters(["?", "!"], [0, 1]).features == [[], []]


@pytest.mark.parametrize(
    "pair", ["tax taxes", "city cities", "price prices", "bus buses"]
)
def test_plural_is_not_a_second_term(pair):
    assert len(describe_clusters([pair, pair, "other"], [0, 0, 1]).features[0]) == 1


@pytest.mark.parametrize(
    ("words", "sentences"),
    [
        (
            ["人工智能", "足球"],
            [
                "{}正在改变世界",
                "我们研究{}的应用",
                "未来属于{}",
                "他说{}很重要",
                "关于{}新闻",
            ],
        ),
        (
            ["天気予報", "サッカー"],
            [
                "{}を見ました",
                "今日の{}はどうですか",
                "{}が好きです",
                "明日も{}です",
                "これは{}だ",
            ],
        ),
        (
            ["ฟุตบอล", "น้ำมัน"],
            ["ฉันชอบ{}มาก", "ข่าว{}วันนี้", "{}เป็นเรื่องใหญ่", "เขาพูดถึง{}ทุกวัน", "ดู{}กัน"],
        ),
    ],
    ids=["Chinese", "Japanese", "Thai"],
)
def test_unspaced_scripts_give_whole_words(words, sentences):
    """The sentences are model-written."""
    texts = [sentence.format(word) for word in words for sentence in sentences]
    summary = describe_clusters(texts, np.arange(10) // 5)
    assert summary.names == words
    assert summary.profile(wide=True)[words[0]].tolist() == [1, 0, 0.5]


def test_custom_vectorizer():
    texts = ["c++ rocks", "c++ stinks", "c# rocks", "c# stinks"]
    vectorizer = CountVectorizer(token_pattern=r"\S+", stop_words=["rocks", "stinks"])
    options = {"labels": [0, 0, 1, 1], "vectorizer": vectorizer}
    assert describe_clusters(texts, **options).names == ["c++", "c#"]
    assert describe_clusters(np.eye(4), documents=texts, **options).names == [
        "c++",
        "c#",
    ]
    assert not hasattr(vectorizer, "vocabulary_")
    with pytest.raises(ValueError, match="as documents"):
        describe_clusters(np.eye(4), **options)
    assert describe_clusters(vectorizer.fit_transform(texts), **options).names == [
        "c++",
        "c#",
    ]
    with pytest.raises(TypeError, match="get_feature_names_out"):
        describe_clusters(texts, [0, 0, 1, 1], vectorizer=HashingVectorizer())
