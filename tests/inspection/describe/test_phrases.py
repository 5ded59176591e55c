"""Names of clusters of texts. The sentences are model-written."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer

from skcq import describe_clusters
from tests.text.samples import LABELS, TOPICS, draw_texts

TICKETS = [
    [
        "my card not working at all",
        "Card not working.",
        "why is the card not working",
        "card isn't working",
    ],
    ["how do I top up", "top up from here", "Can I top up?", "<p>no top up</p>"],
    ["I can't log in", "can't log in, why?", "we can't log in.", "where to log in"],
]
TEXTS = [text for texts in TICKETS for text in texts * 5]
TICKET_LABELS = np.arange(60) // 20
NAMES = ["card not working", "top up", "can't log in"]


def test_names_are_phrases():
    assert describe_clusters(TEXTS, TICKET_LABELS).names == NAMES


def test_documents_beside_embeddings_give_phrases():
    embeddings = np.random.default_rng(0).normal(size=(60, 8))
    assert describe_clusters(embeddings, TICKET_LABELS, documents=TEXTS).names == NAMES


def test_text_column_in_a_table_gives_phrases():
    notes = [f"{text}. {100 + i}" for i, text in enumerate(TEXTS)]
    frame = pd.DataFrame({"note": notes, "size": np.sin(np.arange(60))})
    names = describe_clusters(frame, TICKET_LABELS).names
    assert all(f'"{phrase}"' in name for phrase, name in zip(NAMES, names, strict=True))


def test_fractions_count_the_exact_phrase():
    for row in describe_clusters(TEXTS, TICKET_LABELS).profile().itertuples():
        has_phrase = np.array([row.column in text.lower() for text in TEXTS])
        assert row.value == pytest.approx(
            has_phrase[row.cluster == TICKET_LABELS].mean()
        )
        assert row.overall == pytest.approx(has_phrase.mean())


def test_negation_is_never_dropped_or_alone():
    texts = ["it was delivered"] * 3 + ["it was not delivered"] * 2 + ["no", "not so"]
    names = describe_clusters(texts[:5], [0, 0, 0, 1, 1]).names
    assert names == ["delivered", "not delivered"]
    assert describe_clusters(texts, [0] * 5 + [1] * 2).features[1] == []


def test_bag_of_words_gives_no_phrases():
    features = describe_clusters(draw_texts(), LABELS).features
    assert all(set(f) <= set(topic) for f, topic in zip(features, TOPICS, strict=True))


@pytest.mark.parametrize(
    "forms",
    [
        "activate activating activation",
        "pay payment payments",
        "deliver delivery",
        "die rechnung und eine der rechnungen mit",
        "las facturas de una factura con",
    ],
)
@pytest.mark.parametrize("vectorizer", [None, CountVectorizer()])
def test_name_has_one_form_of_a_word(forms, vectorizer):
    texts = [forms.replace(" ", ", ")] * 6 + ["other"] * 6
    summary = describe_clusters(texts, np.arange(12) // 6, vectorizer=vectorizer)
    (feature,) = summary.features[0]
    assert re.match("activ|pay|deliver|rechnung|factura", feature)


def test_term_matrix_gives_phrases_without_fragments():
    texts = ["the exchange rate of it", "an exchange rate is", "we didn't top up"] * 6
    vectorizer = CountVectorizer(ngram_range=(1, 2))
    X = vectorizer.fit_transform(texts)
    names = vectorizer.get_feature_names_out()
    summary = describe_clusters(X, [0, 0, 1] * 6, feature_names=names)
    assert summary.names == ["exchange rate", "top up"]


def test_boilerplate_is_not_in_names():
    footer = ". This message is private and meant only for the named reader."
    texts = [text + footer * (i % 3 == 0) for i, text in enumerate(draw_texts())]
    assert set(describe_clusters(texts, LABELS).features[0]) <= set(TOPICS[0])
