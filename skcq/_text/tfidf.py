"""TF-IDF of word stems and frequent phrases."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

from skcq._text.boilerplate import remove_boilerplate
from skcq._text.corpus import (
    NEGATION_INDEX,
    Corpus,
    analyze_corpus,
    mask_content_tokens,
)
from skcq._text.tokens import Texts, Tokenizer, tokenize_texts
from skcq._typing import BoolArray, FloatArray, IntArray
from skcq._validation.arrays import rescale_to_counts

_MAX_TEXT_FRACTION = 0.8
_MAX_UBIQUITOUS_FRACTION = 0.3
_MIN_PHRASE_COUNT = 5
_MIN_PHRASE_NPMI = 0.3
# Plain IDF suits retrieval, where the rarest term matters most. The terms that define
# a cluster are frequent.
_IDF_EXPONENT = 0.75
# Phrases and negations refine a topic, and should not define one.
_PHRASE_WEIGHT = 0.35
_NEGATION_WEIGHT = 0.5


class TfidfModel(NamedTuple):
    """A fitted TF-IDF model. All fields are builtins or arrays.

    Attributes
    ----------
    tokenizer : Tokenizer
    stop_lists : list of list of str
        The function words of each language, which are not counted in its texts.
    boilerplate : list of str
        Word sequences that are not counted.
    vocabulary : dict of str to int
        The column of each word. The forms of one word share a column.
    phrases : list of str
        Two-word terms, which are the last columns.
    terms : list of str
        The name of each column.
    term_weights : ndarray of shape (n_terms,)
    """

    tokenizer: Tokenizer
    stop_lists: list[list[str]]
    boilerplate: list[str]
    vocabulary: dict[str, int]
    phrases: list[str]
    terms: list[str]
    term_weights: FloatArray

    def transform(self, texts: Texts) -> sparse.csr_matrix:
        """Return unit rows, and zero rows for the texts without a known term."""
        stream = tokenize_texts(texts, self.tokenizer)
        is_content = mask_content_tokens(stream, self.stop_lists)
        stream = remove_boilerplate(stream, self.boilerplate, is_content)
        word_columns = np.array([self.vocabulary.get(w, -1) for w in stream.words])
        columns = word_columns[stream.word_indices]
        columns[~is_content] = -1
        counts = stream.count_columns(columns, len(self.terms) - len(self.phrases))
        starts, columns = stream.match_ngrams(self.phrases)
        phrases = stream.select_tokens(starts).count_columns(columns, len(self.phrases))
        counts = sparse.hstack([counts, phrases], format="csr")
        return _weight_counts(counts, self.term_weights)


def fit_tfidf(
    texts: Texts, weights: FloatArray
) -> tuple[TfidfModel, sparse.csr_matrix] | None:
    """Return the model and its transform of `texts`, or None if they have no word."""
    if not weights.any():
        return None
    if not weights.all():
        fitted = fit_tfidf(np.asarray(texts, object)[weights > 0], weights[weights > 0])
        return fitted and (fitted[0], fitted[0].transform(texts))
    corpus = analyze_corpus(texts)
    stream = corpus.stream
    if not corpus.is_content.any():
        return None
    has_tokens = np.bincount(stream.text_indices, minlength=len(texts)) > 0
    weights = has_tokens * rescale_to_counts(weights)

    counts = corpus.count_stems()
    selected: IntArray = np.flatnonzero(_select_terms(counts, weights))
    vocabulary, names, selected = _name_stems(corpus, selected, weights)
    phrases, phrase_counts = _learn_phrases(corpus, weights)
    counts = sparse.hstack([counts[:, selected], phrase_counts], format="csr")

    frequencies = weights @ counts.sign()
    idf = 1 + np.log((1 + weights.sum()) / (1 + frequencies))
    term_weights = idf**_IDF_EXPONENT
    term_weights[np.flatnonzero(selected == NEGATION_INDEX)] *= _NEGATION_WEIGHT
    term_weights[len(selected) :] *= _PHRASE_WEIGHT
    model = TfidfModel(
        corpus.tokenizer,
        corpus.stop_lists,
        corpus.boilerplate,
        vocabulary,
        phrases,
        names + phrases,
        term_weights,
    )
    return model, _weight_counts(counts, term_weights)


def _select_terms(counts: sparse.csr_array, weights: FloatArray) -> BoolArray:
    """Return a mask of the columns that relate some of the texts, but not all."""
    presence = counts.sign()
    frequencies = weights @ presence
    n_texts = np.bincount(presence.indices, minlength=len(frequencies))
    is_shared = (frequencies >= 2) | (n_texts >= 2)
    if not is_shared.any():
        return n_texts > 0
    # A term in nearly all texts, such as a search query, makes unrelated texts
    # neighbors. If such terms are much of the corpus, they are one large cluster.
    is_ubiquitous = is_shared & (frequencies > _MAX_TEXT_FRACTION * weights.sum())
    fraction = frequencies[is_ubiquitous].sum() / frequencies[is_shared].sum()
    return is_shared & ~(is_ubiquitous & (fraction < _MAX_UBIQUITOUS_FRACTION))


def _name_stems(
    corpus: Corpus, stems: IntArray, weights: FloatArray
) -> tuple[dict[str, int], list[str], IntArray]:
    """Name `stems` by their most frequent forms, and sort them by name.

    Returns the column of each form, the names, and the sorted stems.
    """
    tokens = corpus.stream.select_tokens(corpus.is_content)
    counts = np.bincount(
        tokens.word_indices, weights[tokens.text_indices], len(tokens.words)
    )
    indices = np.flatnonzero(np.isin(corpus.stem_indices, stems) & (counts > 0))
    indices = np.array(sorted(indices.tolist(), key=tokens.words.__getitem__))
    words = [tokens.words[index] for index in indices.tolist()]
    word_stems = corpus.stem_indices[indices]
    by_count = np.argsort(-counts[indices], kind="stable")
    is_name = np.zeros(len(words), bool)
    is_name[by_count[np.unique(word_stems[by_count], return_index=True)[1]]] = True
    stems = word_stems[is_name]
    column_of_stem = np.zeros(len(corpus.stems), int)
    column_of_stem[stems] = np.arange(len(stems))
    vocabulary = dict(zip(words, column_of_stem[word_stems].tolist(), strict=True))
    return vocabulary, list(itertools.compress(words, is_name)), stems


def _learn_phrases(
    corpus: Corpus, weights: FloatArray
) -> tuple[list[str], sparse.csr_array]:
    """Return the sorted collocations with a content word, and their counts by text.

    See Bouma, "Normalized (pointwise) mutual information in collocation extraction".
    """
    stream = corpus.stream
    token_weights = weights[stream.text_indices]
    word_counts = np.bincount(stream.word_indices, token_weights)
    word_counts[0] = 0
    is_frequent = word_counts >= _MIN_PHRASE_COUNT
    starts = stream.find_ngram_starts(is_frequent[stream.word_indices], 2)
    is_content_word = np.bincount(stream.word_indices, corpus.is_content) > 0
    is_content = is_content_word[stream.word_indices]
    starts = starts[is_content[starts] | is_content[starts + 1]]
    starts, groups, _ = stream.group_ngrams(
        starts, 2, _MIN_PHRASE_COUNT / float(weights.max())
    )
    counts = np.bincount(groups, token_weights[starts])
    examples = np.empty(len(counts), int)
    examples[groups] = starts

    total = word_counts.sum()
    first_counts = word_counts[stream.word_indices[examples]]
    second_counts = word_counts[stream.word_indices[examples + 1]]
    information = np.log(counts * total / (first_counts * second_counts))
    is_phrase = (
        (information >= _MIN_PHRASE_NPMI * np.log(total / counts))
        & (counts >= _MIN_PHRASE_COUNT)
        & (counts <= _MAX_TEXT_FRACTION * weights.sum())
    )
    phrases = np.array(stream.format_ngrams(examples[is_phrase], 2), object)
    order = np.argsort(phrases)
    columns = np.full(len(counts), -1)
    columns[np.flatnonzero(is_phrase)[order]] = np.arange(len(order))
    phrase_counts = stream.select_tokens(starts).count_columns(
        columns[groups], len(order)
    )
    return phrases[order].tolist(), phrase_counts


def _weight_counts(
    counts: sparse.csr_array, term_weights: FloatArray
) -> sparse.csr_matrix:
    """Return unit rows of logarithmic counts times `term_weights`."""
    counts.sort_indices()
    transformer = TfidfTransformer(sublinear_tf=True)
    transformer.idf_ = term_weights
    return sparse.csr_matrix(transformer.transform(counts, copy=False))
