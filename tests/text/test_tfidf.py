import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from skcq._text.detection import is_free_text, is_text_sequence
from skcq._text.lsa import fit_lsa, project_lsa
from skcq._text.tfidf import TfidfModel, fit_tfidf
from tests.text.samples import LABELS, TOPICS, draw_texts

TEXTS = draw_texts()
WORDS = {word for topic in TOPICS for word in topic}


def fit_model(texts):
    model, rows = fit_tfidf(texts, np.ones(len(texts)))
    restored = TfidfModel(**model._asdict())
    assert_array_equal(restored.transform(texts).toarray(), rows.toarray())
    return model, rows.toarray()


def get_words(texts):
    return set(fit_model(texts)[0].vocabulary)


def test_weights_match_formula():
    model, rows = fit_model(TEXTS)
    vectorizer = CountVectorizer(vocabulary=model.terms, ngram_range=(1, 2))
    counts = vectorizer.transform(TEXTS).toarray()
    idf = 1 + np.log((1 + len(TEXTS)) / (1 + (counts > 0).sum(axis=0)))
    factors = [0.35 if " " in term else 1 for term in model.terms]
    assert model.phrases
    assert_allclose(rows, normalize(counts * idf**0.75 * factors))


def test_sample_weight_equals_repetition_in_any_order():
    weights = np.arange(len(TEXTS)) % 4
    weighted, rows = fit_tfidf(TEXTS, weights.astype(float))
    repeated, _ = fit_model(np.repeat(TEXTS, weights)[::-1].tolist())
    assert weighted.terms == repeated.terms
    assert_allclose(rows.toarray(), repeated.transform(TEXTS).toarray())


@pytest.mark.parametrize(
    "template",
    [
        '<div class="note"><p style="color:red">{}</p>&nbsp;</div>',
        "{} https://links.example.com/track?source=mail",
        "{}\nThis message is private. Please delete it if it reached you by mistake.",
        "{} Sent from my tablet",
        "{}\n--\nMaria Lopez | Customer Care | maria@example.com",
        "WARNING: this mail came from outside the company, so open with care. {}",
        "2024-03-11 10:00:01 [9f3c2ab1] {}",
        "{} 本邮件含有保密信息仅限收件人使用请勿转发",
    ],
)
def test_added_passage_changes_no_row(template):
    texts = [template.format(text) if i % 2 else text for i, text in enumerate(TEXTS)]
    assert_allclose(fit_model(texts)[1], fit_model(TEXTS)[1])


def test_footer_is_removed_from_repeated_messages():
    footer = " This message is private and meant only for the named reader."
    texts = [TEXTS[i % 7] + footer * (i % 2) for i in range(140)]
    assert get_words(texts) <= WORDS


@pytest.mark.parametrize(
    "template",
    [
        "my new debit card was declined at the cash machine again today",
        "{} connection was closed by the remote peer during the handshake",
        "connection closed by remote peer during handshake for user {} on host {}",
    ],
)
def test_repeated_message_and_log_template_are_kept(template):
    rng = np.random.default_rng(0)
    lines = [template.format(*rng.choice(TOPICS[0], 2)) for _ in range(100)]
    assert get_words(TEXTS + lines) & {"declined", "handshake"}


def test_log_template_after_several_fields_is_kept():
    rng = np.random.default_rng(0)
    templates = ["disk quota exceeded on volume", "handshake failed with remote peer"]
    lines = [" ".join([*map(rng.choice, TOPICS), templates[i % 2]]) for i in range(200)]
    assert {"quota", "handshake"} <= get_words(lines)


def test_text_of_only_boilerplate_is_not_an_error():
    model, _ = fit_model([f"{text} Sent from my tablet" for text in TEXTS])
    assert model.transform(["Sent from my tablet", "", "unseen"]).nnz == 0


@pytest.mark.parametrize(
    "phrase",
    [
        "aber ich habe das nicht mit",
        "mas ela já está com os",
        "mas ela ja esta tambem com",
        "mais nous avons une des",
        "pero ella tiene una de las",
        "но она уже была для нас",
        "maar wij hebben het ook een",
        "ama bu bir şey için çok",
        "और यह भी नहीं है कि",
    ],
)
def test_function_words_of_any_language_are_removed(phrase):
    rng = np.random.default_rng(0)
    texts = [f"{' '.join(rng.choice(phrase.split(), 3))} {text}" for text in TEXTS[:99]]
    assert get_words(texts + TEXTS[99:]) - WORDS <= {"nicht"}


def test_function_words_apply_only_to_their_own_language():
    german = [f"das war aber die {text} und der" for text in TEXTS[:50]]
    english = [f"the war and the {text}" for text in TEXTS[50:]]
    model, rows = fit_model(german + english)
    assert_array_equal(rows[:, model.vocabulary["war"]] > 0, np.arange(240) >= 50)


def test_forms_of_a_word_share_a_column():
    model, _ = fit_model(["refund", "refunds", "refunds", "refunded", "tax", "tax"])
    assert model.terms == ["refunds", "tax"]
    assert model.vocabulary["refunded"] == 0


def test_negations_share_a_column():
    _, rows = fit_model(["not paid", "wasn't paid", "wasnt paid", "paid", "tax", "tax"])
    assert_array_equal(rows[[1, 2]], rows[[0, 0]])
    assert np.linalg.norm(rows[0] - rows[3]) > 0.3


def test_frequent_phrases_are_terms():
    texts = [*TEXTS, *["top up", "error 404"] * 6]
    assert {"top up", "error 404"} <= set(fit_model(texts)[0].phrases)


def test_term_of_nearly_all_texts_is_dropped_unless_it_is_a_cluster():
    assert get_words([f"jaguar {text}" for text in TEXTS]) == WORDS
    assert "heartbeat" in get_words(["heartbeat"] * 900 + TEXTS[:50])


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["who are you", "who is it"], ["who"]),
        (["404", "404", "500"], ["404"]),
        (["http://a.example/cat", "http://b.test/cat"], ["cat", "http"]),
        (["kitten", "storm"], ["kitten", "storm"]),
    ],
)
def test_corpus_without_shared_content_words(texts, expected):
    assert fit_model(texts)[0].terms == expected


def test_corpus_without_words():
    assert fit_tfidf(["", "?!", "<p></p>"], np.ones(3)) is None
    assert fit_tfidf(["", ""], np.ones(2)) is None


def test_lsa_keeps_topics_and_marks_unknown_texts():
    model, rows = fit_tfidf(TEXTS, np.ones(240))
    components = fit_lsa(rows, np.ones(240))
    similarities = project_lsa(rows, components) @ project_lsa(rows, components).T
    assert_array_equal(similarities > 0.05, LABELS[:, None] == LABELS)
    assert np.isnan(project_lsa(model.transform(["unseen"]), components)).all()


def test_text_detection():
    assert is_free_text(TEXTS, 240)
    assert is_free_text([f"第{i}场足球比赛" for i in range(20)], 20)
    assert not is_free_text(TEXTS[:5], 240)
    assert not is_free_text([f"user {i}" for i in range(240)], 240)
    assert is_text_sequence(np.array([None, "a"]))
    assert is_text_sequence(np.array([None]))
    assert not is_text_sequence(np.array([None, 1.5]))


@pytest.mark.parametrize("name", ["auto-texts", "auto-frame"])
def test_released_model_transforms_as_it_did(name):
    path = Path(__file__).parents[1] / f"pickles/{name}-0.2.0.pickle"
    stored = pickle.loads(path.read_bytes())
    preprocessor = stored["model"].preprocessor_
    if name == "auto-texts":
        rows = preprocessor.transform(stored["new"])
        assert_array_equal(rows.toarray(), stored["transformed"].toarray())
    else:
        frame = pytest.importorskip("pandas").DataFrame(stored["new"])
        assert_allclose(preprocessor.transform(frame), stored["transformed"], atol=1e-6)
    assert preprocessor.get_feature_names_out().tolist() == stored["feature_names"]
