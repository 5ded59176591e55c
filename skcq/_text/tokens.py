"""Tokenize a corpus into one array of word indices.

Texts are split at whitespace first, so that the regular expressions run once per
distinct chunk and not once per occurrence. All later steps are array operations.
"""

import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self, TypedDict

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skcq._text.cache import TEXT_CACHE
from skcq._text.markup import strip_markup
from skcq._text.scripts import (
    CHINESE_PARTICLES,
    JOINERS,
    UNSPACED_LETTERS,
    get_combining_marks,
    split_unspaced_runs,
)
from skcq._typing import BoolArray, IntArray

type Texts = Sequence[str] | NDArray[np.object_]

# The token for punctuation and for removed spans. It has the word index 0.
BOUNDARY = "."

_BLOCK_SIZE = 256
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_EMOJI = (
    "[\U0001f1e6-\U0001f1ff]{2}|"
    "[\u231a-\u23ff\u2600-\u27bf\u2b05-\u2b55\U0001f300-\U0001faff]"
)
_MONTH = (
    "Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|"
    "Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?"
)
_WEEKDAY = "Mon|Tue|Wed|Thu|Fri|Sat|Sun"
# Only the parts of a timestamp that are words. The numbers are removed as chunks.
_DATE_WORDS = (
    rf"(?:{_WEEKDAY}|{_MONTH})(?:,? +(?:{_MONTH}))?"
    r"(?:\.?,? +|[/-])\d+(?:st|nd|rd|th)?\b"
)
_URL = r"(?:https?://|ftp://|www\.)[!-~]+"
_EMAIL_ADDRESS = r"(?<![\w.+-])[a-z0-9_.+-]++@[a-z0-9-]+\.[a-z0-9.-]+"
_IDENTIFIER = (
    r"(?a)\b(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"  # A UUID.
    r"|(?=[a-z_]*+\d)(?:"
    r"\d++(?:[-:./,t]\d++)++[a-z]*"  # A date, a time, an IP address.
    r"|(?=(?:[a-z_]*+\d){4})\w++"  # Four or more digits.
    r"|(?=\w{6})(?:[0-9a-f]++\b|(?=[a-z_]*+\d++[a-z_]++\d)\w++)"  # A hash.
    r"))"
)
_CLITIC = r"'(?:s|d|m|re|ve|ll)\b"
# Skin tones, variation selectors, soft hyphens, and the dot of a lowercased U+0130.
_IGNORED_CHARACTER = "[\U0001f3fb-\U0001f3ff\ufe0e\ufe0f\u00ad\u0307]"


class Tokenizer(TypedDict):
    """The cleaning steps and the token pattern. A fitted model stores its own.

    Attributes
    ----------
    strips_markup : bool
    text_substitutions : list of (pattern, replacement)
        Applied to each text.
    chunk_substitutions : list of (pattern, replacement)
        Applied to the normalized, lowercased chunks that are not ASCII letters only.
    token_pattern : str
    """

    strips_markup: bool
    text_substitutions: list[tuple[str, str]]
    chunk_substitutions: list[tuple[str, str]]
    token_pattern: str


def build_tokenizer(*, removes_identifiers: bool = True) -> Tokenizer:
    """Return the default tokenizer, or one that keeps URLs, addresses and ids."""
    removed = [_URL, _EMAIL_ADDRESS, _IDENTIFIER] if removes_identifiers else []
    word = rf"\w[\w{get_combining_marks()}{JOINERS}]*+"
    return Tokenizer(
        strips_markup=True,
        text_substitutions=[(_DATE_WORDS, " . ")] if removes_identifiers else [],
        chunk_substitutions=[
            (_IGNORED_CHARACTER, ""),
            ("[\u2019\u02bc`]", "'"),
            *((pattern, BOUNDARY) for pattern in removed),
            (_CLITIC, ""),
            (f"[,;:!?()\\[\\]|\u3001\u3002\u0964{CHINESE_PARTICLES}]", BOUNDARY),
        ],
        token_pattern=(
            rf"[{UNSPACED_LETTERS}]+|[a-z](?:\+\+|#)(?!\w)|{word}(?:'t\b)?|\.|{_EMOJI}"
        ),
    )


class TokenStream(NamedTuple):
    """The tokens of all texts, in order.

    Attributes
    ----------
    words : list of str
        The distinct tokens, with `BOUNDARY` first.
    word_indices : ndarray of shape (n_tokens,)
    text_indices : ndarray of shape (n_tokens,)
        Non-decreasing.
    n_texts : int
    """

    words: list[str]
    word_indices: IntArray
    text_indices: IntArray
    n_texts: int

    def select_tokens(self, key: BoolArray | IntArray) -> Self:
        """Return the stream of the tokens at a mask, or at ascending indices."""
        return self._replace(
            word_indices=self.word_indices[key], text_indices=self.text_indices[key]
        )

    def mask_words(self, words: Iterable[str]) -> BoolArray:
        """Return a mask of the distinct words that are in `words`."""
        is_member = frozenset(words).__contains__
        return np.fromiter(map(is_member, self.words), bool, len(self.words))

    def find_ngram_starts(self, is_eligible: BoolArray, length: int) -> IntArray:
        """Return the start of each run of `length` eligible tokens within one text."""
        n_starts = max(len(is_eligible) - length + 1, 0)
        is_start = self.text_indices[:n_starts] == self.text_indices[length - 1 :]
        for offset in range(length):
            is_start &= is_eligible[offset : offset + n_starts]
        return np.flatnonzero(is_start)

    def hash_ngrams(self, starts: IntArray, length: int) -> NDArray[np.uint64]:
        """Return a 64-bit hash of the n-gram at each start."""
        return _hash_columns(
            [self.word_indices[starts + offset] for offset in range(length)]
        )

    def group_ngrams(
        self, starts: IntArray, length: int, min_count: float
    ) -> tuple[IntArray, IntArray, IntArray]:
        """Select the n-grams that occur at `min_count` or more of `starts`.

        Returns their starts, the n-gram index of each, and the count of each n-gram.
        """
        hashes = self.hash_ngrams(starts, length)
        # Counting by the leading bits rules out most n-grams without a sort.
        buckets = (hashes >> (63 - len(hashes).bit_length())).astype(np.intp)
        is_candidate = (np.bincount(buckets) >= min_count)[buckets]
        _, groups, counts = np.unique(
            hashes[is_candidate], return_inverse=True, return_counts=True
        )
        is_frequent = counts >= min_count
        is_selected = is_frequent[groups]
        groups = (is_frequent.cumsum() - 1)[groups[is_selected]]
        return starts[is_candidate][is_selected], groups, counts[is_frequent]

    def format_ngrams(self, starts: IntArray, length: int) -> list[str]:
        """Return the words of the n-gram at each start, separated by spaces."""
        ngrams = self.word_indices[starts[:, None] + np.arange(length)].tolist()
        return [" ".join(map(self.words.__getitem__, ngram)) for ngram in ngrams]

    def match_ngrams(self, ngrams: Sequence[str]) -> tuple[IntArray, IntArray]:
        """Return the start of each occurrence of `ngrams`, and its index in `ngrams`.

        All `ngrams` have the same number of space-separated words.
        """
        if not ngrams:
            return np.empty(0, np.intp), np.empty(0, np.intp)
        index_of = dict(zip(self.words, itertools.count()))
        indices = [index_of.get(word, -1) for word in " ".join(ngrams).split()]
        columns = np.reshape(indices, (len(ngrams), -1)).T
        is_used = np.zeros(len(self.words) + 1, bool)
        is_used[columns] = True
        starts = self.find_ngram_starts(is_used[self.word_indices], len(columns))
        hashes = self.hash_ngrams(starts, len(columns))
        expected = _hash_columns(list(columns))
        order = np.argsort(expected)
        nearest = order[np.searchsorted(expected[order][:-1], hashes)]
        is_match = expected[nearest] == hashes
        return starts[is_match], nearest[is_match]

    def count_columns(self, columns: IntArray, n_columns: int) -> sparse.csr_array:
        """Return how often each text has each column, given the column of each token.

        A negative column skips its token.
        """
        is_counted = columns >= 0
        lengths = np.bincount(self.text_indices[is_counted], minlength=self.n_texts)
        index_dtype = sparse.get_index_dtype(maxval=max(len(columns), n_columns))
        indptr = np.append(0, lengths.cumsum()).astype(index_dtype)
        counts = sparse.csr_array(
            (np.ones(indptr[-1]), columns[is_counted].astype(index_dtype), indptr),
            shape=(self.n_texts, n_columns),
        )
        # Two counting sorts are faster than a comparison sort of each row.
        counts = counts.tocsc()
        counts.sum_duplicates()
        return counts.tocsr()


def tokenize_texts(texts: Texts, tokenizer: Tokenizer) -> TokenStream:
    """Return the lowercased tokens of `texts`."""
    if (results := TEXT_CACHE.get(None)) is None:
        return _tokenize_texts(texts, tokenizer)
    if (key := (repr(tokenizer), *texts)) not in results:
        results[key] = _tokenize_texts(texts, tokenizer)
    return results[key]


def _tokenize_texts(texts: Texts, tokenizer: Tokenizer) -> TokenStream:
    chunk_index_of: dict[str, int] = defaultdict(itertools.count().__next__)
    blocks = [np.empty(0, np.int32)]
    chunk_counts: list[int] = []
    for block in itertools.batched(
        _clean_texts(texts, tokenizer), _BLOCK_SIZE, strict=False
    ):
        chunks = list(map(str.split, block))
        chunk_counts += map(len, chunks)
        blocks.append(_look_up(chunk_index_of, itertools.chain.from_iterable(chunks)))
    chunk_indices = np.concatenate(blocks)
    words, chunk_tokens = _tokenize_chunks(list(chunk_index_of), tokenizer)
    # Row selection concatenates the tokens of each occurrence of a chunk.
    tokens = chunk_tokens[chunk_indices]
    text_ends = tokens.indptr[np.cumsum([0, *chunk_counts])]
    text_indices = np.arange(len(texts), dtype=np.int32).repeat(np.diff(text_ends))
    return TokenStream(words, tokens.indices, text_indices, len(texts))


def normalize_text(text: str) -> str:
    """Return `text` in the Unicode form and the case of tokens."""
    return unicodedata.normalize("NFKC", text).lower()


def _clean_texts(texts: Iterable[str], tokenizer: Tokenizer) -> Iterable[str]:
    if tokenizer["strips_markup"]:
        texts = strip_markup(texts)
    for pattern, replacement in tokenizer["text_substitutions"]:
        texts = map(re.compile(pattern).sub, itertools.repeat(replacement), texts)
    return texts


def _tokenize_chunks(
    chunks: list[str], tokenizer: Tokenizer
) -> tuple[list[str], sparse.csr_array]:
    """Return the distinct words, and the word indices of each chunk as a CSR row."""
    is_word = np.array([chunk.isalpha() and chunk.isascii() for chunk in chunks], bool)
    joined = normalize_text("\n".join([*itertools.compress(chunks, ~is_word), ""]))
    for pattern, replacement in tokenizer["chunk_substitutions"]:
        joined = re.sub(pattern, replacement, joined)
    tokens = re.findall(f"\n|{tokenizer['token_pattern']}", split_unspaced_runs(joined))

    index_of = defaultdict(itertools.count(1).__next__, {"\n": -1, BOUNDARY: 0})
    single = _look_up(index_of, map(str.lower, itertools.compress(chunks, is_word)))
    multiple = _look_up(index_of, tokens)
    lengths = np.ones(len(chunks), np.int32)
    lengths[~is_word] = np.diff(np.flatnonzero(multiple < 0), prepend=-1) - 1
    is_single = is_word.repeat(lengths)
    indices = np.empty(len(is_single), np.int32)
    indices[is_single] = single
    indices[~is_single] = multiple[multiple >= 0]
    words = list(index_of)[1:]
    indptr = np.append(0, lengths.cumsum()).astype(np.int32)
    return words, sparse.csr_array(
        (np.ones(len(indices), bool), indices, indptr), shape=(len(chunks), len(words))
    )


def _look_up(index_of: dict[str, int], keys: Iterable[str]) -> NDArray[np.int32]:
    return np.fromiter(map(index_of.__getitem__, keys), np.int32)


def _hash_columns(columns: Sequence[IntArray]) -> NDArray[np.uint64]:
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        hashes += column.astype(np.uint64)
        hashes *= _HASH_MULTIPLIER
    return hashes
