"""Detect the languages of a corpus, and find their function words and stems."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
lazy import Stemmer
lazy import stopwordsiso

from skcq._text.tokens import TokenStream, normalize_text
from skcq._typing import BoolArray, FloatArray

NEGATION_STEM = ""
# English function words that change the meaning of a verb: "top up", "locked out".
PARTICLES = frozenset(["up", "down", "out", "off"])

# The English list of stopwordsiso has hundreds of nouns. scikit-learn's has these.
_ENGLISH_CONTENT_WORDS = """amount back bill bottom call cry describe detail empty fill
    find fire front full interest mill move name part serious show side system thick
    thin top"""
_ENGLISH_EXTRA_WORDS = """did does doing having just im ive ll ve hi hello dear thank
    thanks aren couldn didn doesn don hadn hasn haven isn shouldn wasn weren wouldn"""
_AUXILIARIES = (
    "ai are ca could did does do had has have is must should was were wo would"
)
_NEGATIONS = {
    "en": " ".join(
        ["not no never cannot", *(f"{v}n't {v}nt" for v in _AUXILIARIES.split())]
    ),
    "da": "ikke aldrig",
    "de": "nicht kein keine keinen keinem keiner nie",
    "es": "no nunca",
    "fr": "pas jamais",
    "id": "tidak belum",
    "it": "non",
    "nl": "niet geen nooit",
    "no": "ikke aldri",
    "pl": "nie",
    "pt": "não nao nunca",
    "ru": "не нет",
    "sv": "inte aldrig",
    "tr": "değil",
    "uk": "не",
}
# The evidence for a language: texts in which it has more function words than the
# languages detected before it, and at least this many, and this fraction of the words.
_MIN_HITS = 2
_MIN_HIT_FRACTION = 0.15
_MIN_TEXT_FRACTION = 0.02
_MIN_DISTINCT_HITS = 4


@cache
def get_stop_words(language: str) -> frozenset[str]:
    """Return the function words, negations included, for an ISO 639-1 code."""
    negations = _NEGATIONS.get(language, "").split()
    if language == "en":
        words = ENGLISH_STOP_WORDS.difference(_ENGLISH_CONTENT_WORDS.split())
        return words.union(_ENGLISH_EXTRA_WORDS.split(), negations)
    listed = normalize_text("\n".join(stopwordsiso.stopwords(language)))
    # Latin letters are often typed without their accents.
    decomposed = unicodedata.normalize("NFD", listed)
    unaccented = re.sub("(?<=[a-z])[\u0300-\u036f]+", "", decomposed)
    return frozenset([*f"{listed}\n{unaccented}".split("\n"), *negations])


def get_negations(languages: Sequence[str]) -> set[str]:
    """Return the negations of `languages` that have no other use in the first."""
    negations = [_NEGATIONS.get(language, "").split() for language in languages]
    others = get_stop_words(languages[0]).difference(negations[0])
    return {word for words in negations for word in words} - others


@cache
def _index_stop_words() -> tuple[list[str], dict[str, int], sparse.csr_array]:
    """Return the languages, each stop word's row, and a word-by-language indicator."""
    languages = ["en", *sorted(stopwordsiso.langs() - {"en"})]
    columns_of = defaultdict(list)
    for column, language in enumerate(languages):
        for word in get_stop_words(language):
            if len(word) > 1 and not word.isdigit():
                columns_of[word].append(column)
    indices = [column for columns in columns_of.values() for column in columns]
    indptr = np.cumsum([0, *map(len, columns_of.values())])
    row_of = {word: row for row, word in enumerate(columns_of)}
    return languages, row_of, sparse.csr_array((np.ones(len(indices)), indices, indptr))


def detect_languages(stream: TokenStream) -> list[str]:
    """Return the languages of the texts, the most frequent first.

    English is always among them: keywords and titles may have too few function words
    to identify a language.
    """
    languages, row_of, indicator = _index_stop_words()
    rows = np.array([row_of.get(word, -1) for word in stream.words])
    presence = stream.count_columns(rows[stream.word_indices], len(row_of)).sign()
    hits = (presence @ indicator).toarray()
    lengths = np.bincount(stream.text_indices, stream.word_indices > 0, stream.n_texts)
    # Long texts repeat their function words, which count once.
    min_hits = np.maximum(_MIN_HIT_FRACTION * np.minimum(lengths, 50), _MIN_HITS)
    min_texts = _MIN_TEXT_FRACTION * np.count_nonzero(lengths)
    hits[hits < min_hits[:, None]] = 0
    detected = []
    explained = np.zeros(stream.n_texts)
    while (gains := np.maximum(hits - explained[:, None], 0)).any():
        best = int(gains.sum(axis=0).argmax())
        # Related languages share words, so one more hit is no evidence.
        has_gain = gains[:, best] >= _MIN_HITS
        if has_gain.sum() <= min_texts:
            break
        words = np.unique(presence[has_gain].indices)
        if best == 0 or indicator[words][:, [best]].sum() >= _MIN_DISTINCT_HITS:
            detected.append(languages[best])
            explained = np.maximum(explained, hits[:, best])
        hits[:, best] = 0
    return list(dict.fromkeys([*detected, "en"]))


def mask_stop_tokens(
    stream: TokenStream, stop_lists: Sequence[Sequence[str]]
) -> BoolArray:
    """Return a mask of the tokens that are in the stop list of their own text.

    A text uses the list that matches the most tokens, so that German "war" does not
    remove English "war". The first list wins unless another has two more matches.
    """
    masks = np.array([stream.mask_words(words) for words in stop_lists])
    if len(masks) == 1:
        return masks[0][stream.word_indices]
    hits: FloatArray = np.array(
        [
            np.bincount(stream.text_indices, mask[stream.word_indices], stream.n_texts)
            for mask in masks
        ],
        float,
    )
    hits[0] += 1
    return masks[hits.argmax(axis=0)[stream.text_indices], stream.word_indices]


def is_number_or_letter(word: str) -> bool:
    """Return whether `word` is a number, a letter of an alphabet, or punctuation."""
    if len(word) == 1:
        return word < "\u2000"
    return not word.strip("0123456789_") or word.isdigit()


def stem_words(words: Sequence[str], languages: Sequence[str]) -> list[str]:
    """Return Snowball's stems for the first language; all negations share one."""
    try:
        stems = Stemmer.Stemmer(languages[0], 0).stemWords(words)
    except KeyError:  # Snowball does not cover the language.
        stems = words
    negations = get_negations(languages)
    return [
        NEGATION_STEM if word in negations else stem or word
        for word, stem in zip(words, stems, strict=True)
    ]
