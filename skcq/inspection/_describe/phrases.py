"""Extend the word stems of raw texts to the phrases that a cluster uses."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

from skcq._text.corpus import NEGATION_INDEX, analyze_corpus
from skcq._text.languages import PARTICLES
from skcq._text.scripts import is_unspaced
from skcq._typing import BoolArray, FloatArray, IntArray
from skcq.inspection._describe.term_tables import (
    FUNCTION_WORD_FACTOR,
    MODIFIER_STEMS,
    MembershipTest,
    Term,
)
from skcq.inspection._describe.unspaced import (
    compose_vowels,
    extend_bigram,
    is_grammatical,
)

_MAX_PHRASE_LENGTH = 4
_MAX_OCCURRENCES = 200
# A phrase accounts for this many, and this fraction, of its stem's occurrences.
_MIN_PHRASE_COUNT = 5
_MIN_PHRASE_FRACTION = 0.25
# The fraction for a phrase that makes a stronger claim: a long or a negated one.
_MIN_SPECIFIC_PHRASE_FRACTION = 0.35
# In a bag of words, both orders of two words are equally frequent.
_MIN_ORDER_RATIO = 4
# Function words that complete a verb if they end a clause: "cannot log in".
_FINAL_PARTICLES = ("in", "on")


class PhraseTable:
    """The `TermTable` of raw texts, with a column for each stem.

    A phrase is a run of content words, negations and verb particles ("top up").
    """

    def __init__(self, texts: NDArray[np.object_]) -> None:
        self._texts = texts
        self._corpus = analyze_corpus(texts)
        self._stream = self._corpus.stream
        counts = self._corpus.count_stems()
        transformer = TfidfTransformer(sublinear_tf=True).fit(counts)
        self.weights = sparse.csr_array(transformer.transform(counts, copy=False))
        self._rows_by_phrase: dict[tuple[int, ...], IntArray] = {}

    def get_score_factors(self, columns: IntArray) -> FloatArray:
        stems = map(self._corpus.stems.__getitem__, columns.tolist())
        is_function_word = [
            is_unspaced(stem) and is_grammatical(stem) for stem in stems
        ]
        return np.where(is_function_word, FUNCTION_WORD_FACTOR, 1)

    def find_terms(self, column: int, is_member: MembershipTest) -> Iterator[Term]:
        positions = self._get_positions(column)
        if is_unspaced(stem := self._corpus.stems[column]):
            yield self._find_unspaced_word(stem, positions, is_member)
            return
        positions = positions[is_member(self._stream.text_indices[positions])]
        positions = positions[self._corpus.is_content[positions]]
        positions = positions[:: 1 + len(positions) // _MAX_OCCURRENCES]
        for starts, length in reversed(self._extend_phrase(column, positions)):
            term = self._choose_wording(starts, length)
            if term.stems - MODIFIER_STEMS:  # A negation alone is no name.
                yield term

    def _extend_phrase(
        self, seed: int, positions: IntArray
    ) -> list[tuple[IntArray, int]]:
        """Return the starts and length of the stem `seed`, and of longer phrases."""
        phrases = [(positions, 1)]
        starts = positions
        for length in range(1, _MAX_PHRASE_LENGTH):
            before = self._get_adjacent_stems(starts, -1)
            after = self._get_adjacent_stems(starts, length)
            candidates = [
                (count, is_leftward, stem)
                for is_leftward, stems, opposite in (
                    (True, before, after),
                    (False, after, before),
                )
                for stem, count in Counter(stems[stems >= 0].tolist()).most_common(2)
                if count >= _get_min_count((seed, stem), length + 1, len(positions))
                and count >= _MIN_ORDER_RATIO * np.count_nonzero(opposite == stem)
            ]
            if not candidates:
                break
            _, is_leftward, stem = max(candidates)
            starts = (
                starts[before == stem] - 1 if is_leftward else starts[after == stem]
            )
            is_complete = self._can_start[starts] & self._can_end[starts + length]
            if 2 * np.count_nonzero(is_complete) >= len(starts):
                phrases.append((starts[is_complete], length + 1))
        return phrases

    def _get_adjacent_stems(self, starts: IntArray, offset: int) -> IntArray:
        """Return the stem at `offset` from each start, or -1 beyond a phrase."""
        positions = starts + offset
        is_linked = self._is_linked[positions + (offset < 0)]
        words = self._stream.word_indices.take(positions, mode="clip")
        return np.where(is_linked, self._corpus.stem_indices[words], -1)

    def _choose_wording(self, starts: IntArray, length: int) -> Term:
        """Return the most frequent word forms among the phrases at `starts`."""
        words = self._stream.words
        positions = starts[:, None] + np.arange(length)
        counts = Counter(map(tuple, self._stream.word_indices[positions].tolist()))
        phrase = min(counts, key=lambda key: (-counts[key], [words[i] for i in key]))
        stems = {self._corpus.stems[self._corpus.stem_indices[i]] for i in phrase}
        if phrase not in self._rows_by_phrase:
            self._rows_by_phrase[phrase] = self._find_rows(phrase)
        return Term(
            " ".join(words[i] for i in phrase),
            frozenset(stems),
            self._rows_by_phrase[phrase],
        )

    def _find_rows(self, phrase: tuple[int, ...]) -> IntArray:
        """Return the texts that have exactly these words in this order."""
        stream = self._stream
        occurrences = [
            self._get_positions(self._corpus.stem_indices[i]) for i in phrase
        ]
        rarest = min(range(len(phrase)), key=lambda offset: len(occurrences[offset]))
        starts = occurrences[rarest] - rarest
        starts = starts[
            (starts >= 0) & (starts + len(phrase) <= len(stream.word_indices))
        ]
        for offset, word in enumerate(phrase):
            starts = starts[stream.word_indices[starts + offset] == word]
        rows = stream.text_indices[starts]
        return _drop_repeats(
            rows[rows == stream.text_indices[starts + len(phrase) - 1]]
        )

    def _find_unspaced_word(
        self, bigram: str, positions: IntArray, is_member: MembershipTest
    ) -> Term:
        rows = _drop_repeats(self._stream.text_indices[positions])
        texts = [unicodedata.normalize("NFKC", text) for text in self._texts[rows]]
        word = extend_bigram(bigram, np.array(texts, object)[is_member(rows)])
        rows = rows[[word in text for text in texts]]
        return Term(compose_vowels(word), frozenset([word]), rows)

    def _get_positions(self, stem: int) -> IntArray:
        start, stop = self._positions_by_stem.indptr[stem : stem + 2]
        return self._positions_by_stem.indices[start:stop]

    @cached_property
    def _positions_by_stem(self) -> sparse.csc_array:
        stems = self._corpus.stem_indices[self._stream.word_indices]
        indptr = np.arange(len(stems) + 1, dtype=self._stream.word_indices.dtype)
        shape = len(stems), len(self._corpus.stems)
        return sparse.csr_array(
            (np.ones(len(stems), bool), stems, indptr), shape
        ).tocsc()

    @cached_property
    def _can_start(self) -> BoolArray:
        """The mask of the tokens that can start a phrase."""
        is_bigram = np.fromiter(map(is_unspaced, self._stream.words), bool)
        return self._corpus.is_content & ~is_bigram[self._stream.word_indices]

    @cached_property
    def _ends_clause(self) -> BoolArray:
        words = self._stream.word_indices
        texts = self._stream.text_indices
        return np.append((words[1:] == 0) | (texts[1:] != texts[:-1]), True)

    @cached_property
    def _can_end(self) -> BoolArray:
        """The mask of the tokens that can end a phrase: not the "not" of "card not"."""
        is_negation = self._corpus.stem_indices == NEGATION_INDEX
        return self._ends_clause | ~is_negation[self._stream.word_indices]

    @cached_property
    def _is_linked(self) -> BoolArray:
        """Whether each token can share a phrase with the previous one; then False."""
        stream = self._stream
        is_suffix = stream.mask_words([*PARTICLES, *filter(str.isdigit, stream.words)])
        is_final_particle = stream.mask_words(_FINAL_PARTICLES)[stream.word_indices]
        is_eligible = (
            self._can_start
            | is_suffix[stream.word_indices]
            | is_final_particle & self._ends_clause
        )
        is_linked = np.zeros(len(is_eligible) + 1, bool)
        is_linked[1:-1] = is_eligible[1:] & is_eligible[:-1] & ~self._ends_clause[:-1]
        return is_linked


def _get_min_count(stems: tuple[int, int], length: int, n_occurrences: int) -> float:
    """Return how many of `n_occurrences` a phrase of `length` with `stems` needs."""
    is_negated = NEGATION_INDEX in stems
    is_specific = is_negated or length > 2
    fraction = _MIN_SPECIFIC_PHRASE_FRACTION if is_specific else _MIN_PHRASE_FRACTION
    min_count = max(_MIN_PHRASE_COUNT, fraction * n_occurrences)
    # Without the negation of its majority, even a small cluster's name would be false.
    return min(min_count, n_occurrences // 2 + 1) if is_negated else min_count


def _drop_repeats(sorted_rows: IntArray) -> IntArray:
    return sorted_rows[np.diff(sorted_rows, prepend=-1) > 0]
