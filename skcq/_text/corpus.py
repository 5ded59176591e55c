"""The analysis of a training corpus that TF-IDF and cluster names have in common."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skcq._text.boilerplate import learn_boilerplate, remove_boilerplate
from skcq._text.languages import (
    NEGATION_STEM,
    detect_languages,
    get_negations,
    get_stop_words,
    is_number_or_letter,
    mask_stop_tokens,
    stem_words,
)
from skcq._text.tokens import (
    Texts,
    Tokenizer,
    TokenStream,
    build_tokenizer,
    tokenize_texts,
)
from skcq._typing import BoolArray, IntArray

NEGATION_INDEX = 0
# Languages and boilerplate are learned from at most this many texts.
SAMPLE_SIZE = 5000


class Corpus(NamedTuple):
    """Tokenized texts, and what was learned from them.

    Attributes
    ----------
    tokenizer : Tokenizer
    stop_lists : list of list of str
        For each detected language, its function words that occur in the texts.
    boilerplate : list of str
    stream : TokenStream
        Without the boilerplate.
    is_content : ndarray of shape (n_tokens,)
        False for function words, numbers, single letters and boundaries.
    stems : list of str
        Sorted, with the stem of negations at `NEGATION_INDEX`.
    stem_indices : ndarray of shape (n_words,)
        The index in `stems` of each distinct word.
    """

    tokenizer: Tokenizer
    stop_lists: list[list[str]]
    boilerplate: list[str]
    stream: TokenStream
    is_content: BoolArray
    stems: list[str]
    stem_indices: IntArray

    def count_stems(self) -> sparse.csr_array:
        """Return how often each text has each stem as a content word."""
        stems = self.stem_indices[self.stream.word_indices]
        columns = np.where(self.is_content, stems, -1)
        return self.stream.count_columns(columns, len(self.stems))


def analyze_corpus(texts: Texts) -> Corpus:
    """Tokenize `texts`, and learn their function words, boilerplate and stems."""
    # If most texts are nothing but URLs or identifiers, these are the content.
    for removes_identifiers in (True, False):
        tokenizer = build_tokenizer(removes_identifiers=removes_identifiers)
        stream = tokenize_texts(texts, tokenizer)
        word_counts = np.bincount(stream.text_indices, stream.word_indices > 0)
        n_nonempty = np.count_nonzero(np.bincount(stream.text_indices))
        if 2 * np.count_nonzero(word_counts) >= n_nonempty:
            break
    sample, is_sampled = _sample_texts(stream)
    languages = detect_languages(sample)
    negations = get_negations(languages)
    stop_lists = [
        sorted(
            get_stop_words(language).intersection(stream.words)
            - (get_negations([language]) & negations)
        )
        for language in languages
    ]
    is_content = mask_content_tokens(stream, stop_lists)
    boilerplate = learn_boilerplate(sample, is_content[is_sampled])
    stream = remove_boilerplate(stream, boilerplate, is_content)
    is_content &= stream.word_indices > 0
    if not is_content.any():  # Function words and numbers are all there is.
        stop_lists = []
        is_content = mask_content_tokens(stream, stop_lists)
    word_stems = stem_words(stream.words, languages)
    stems = sorted({NEGATION_STEM, *word_stems})
    index_of = dict(zip(stems, range(len(stems)), strict=True))
    stem_indices = np.fromiter(map(index_of.__getitem__, word_stems), np.int32)
    return Corpus(
        tokenizer, stop_lists, boilerplate, stream, is_content, stems, stem_indices
    )


def mask_content_tokens(
    stream: TokenStream, stop_lists: Sequence[Sequence[str]]
) -> BoolArray:
    """Return a mask of the tokens that are not function words, numbers or letters.

    Without `stop_lists`, only the boundaries are excluded.
    """
    if not stop_lists:
        return stream.word_indices > 0
    is_symbol = np.fromiter(map(is_number_or_letter, stream.words), bool)
    return ~(is_symbol[stream.word_indices] | mask_stop_tokens(stream, stop_lists))


def _sample_texts(stream: TokenStream) -> tuple[TokenStream, BoolArray]:
    """Return the stream of a random sample of the texts, and a mask of its tokens."""
    ranks = np.random.default_rng(0).permutation(stream.n_texts)
    is_selected = ranks < SAMPLE_SIZE
    is_sampled = is_selected[stream.text_indices]
    sample = stream.select_tokens(is_sampled)
    text_indices = (is_selected.cumsum() - 1)[sample.text_indices]
    n_texts = min(stream.n_texts, SAMPLE_SIZE)
    return sample._replace(text_indices=text_indices, n_texts=n_texts), is_sampled
