"""Find passages, such as footers and disclaimers, that are added to unrelated texts.

A passage is a run of frequent shingles (Broder, "On the resemblance and containment of
documents"). Only distinct texts count, so a repeated message is not frequent, and a
passage must leave free text beside it, so a log template is not boilerplate.
"""

from collections.abc import Sequence

import numpy as np

from skcq._text.scripts import is_unspaced
from skcq._text.tokens import TokenStream
from skcq._typing import BoolArray, IntArray

_SHINGLE_LENGTH = 4
_MIN_TEXTS = 5
_MIN_TEXT_FRACTION = 0.01
# A passage with fewer words must end its text, and be more frequent.
_LONG_PASSAGE_LENGTH = 8
_MIN_SHORT_PASSAGE_FRACTION = 0.04
_MIN_OTHER_WORDS = 3
_MAX_FIELD_VARIANCE = 0.3
_WORDS_PER_BIGRAM = 0.5


def learn_boilerplate(stream: TokenStream, is_content: BoolArray) -> list[str]:
    """Return the shingles of the boilerplate. `is_content` is a mask of the tokens."""
    is_selected = stream.word_indices > 0
    is_selected &= _mask_distinct_texts(stream, is_content)[stream.text_indices]
    is_content = is_content[is_selected]
    stream = stream.select_tokens(is_selected)
    n_texts = np.count_nonzero(np.bincount(stream.text_indices))
    min_count = max(_MIN_TEXTS, _MIN_TEXT_FRACTION * n_texts)

    is_frequent = np.bincount(stream.word_indices) >= min_count
    starts = stream.find_ngram_starts(is_frequent[stream.word_indices], _SHINGLE_LENGTH)
    starts, shingles, counts = stream.group_ngrams(starts, _SHINGLE_LENGTH, min_count)
    is_inside = ~_mask_straddling_shingles(stream, starts, counts[shingles], is_content)
    starts = starts[is_inside]
    shingles = shingles[is_inside]
    if not len(starts):
        return []
    is_free = is_content & ~_cover_shingles(starts, len(is_content))
    is_free[is_free] = ~_mask_fields(stream, np.flatnonzero(is_free), starts, shingles)
    lengths, is_trailing, other_words = _measure_passages(stream, starts, is_free)
    is_added = (other_words >= _MIN_OTHER_WORDS) & (
        (lengths >= _LONG_PASSAGE_LENGTH)
        | is_trailing
        & (lengths >= _SHINGLE_LENGTH)
        & (counts[shingles] >= _MIN_SHORT_PASSAGE_FRACTION * n_texts)
    )
    is_boilerplate = np.bincount(shingles, is_added, len(counts)) > counts / 2
    examples = np.empty(len(counts), int)
    examples[shingles] = starts
    return sorted(stream.format_ngrams(examples[is_boilerplate], _SHINGLE_LENGTH))


def remove_boilerplate(
    stream: TokenStream, shingles: Sequence[str], is_content: BoolArray
) -> TokenStream:
    """Replace boilerplate by boundary tokens, in the texts that have other content."""
    if not shingles:
        return stream
    is_word = stream.word_indices > 0
    starts, _ = stream.select_tokens(is_word).match_ngrams(shingles)
    is_removed = np.zeros_like(is_word)
    is_removed[is_word] = _cover_shingles(starts, int(is_word.sum()))
    remaining = np.bincount(stream.text_indices, is_content & ~is_removed)
    is_removed &= (remaining > 0)[stream.text_indices]
    return stream._replace(word_indices=np.where(is_removed, 0, stream.word_indices))


def _mask_distinct_texts(stream: TokenStream, is_content: BoolArray) -> BoolArray:
    """Return a mask of the first text with each multiset of content words."""
    keys = np.random.default_rng(0).integers(2**32, size=len(stream.words))
    sums = np.bincount(
        stream.text_indices, keys[stream.word_indices] * is_content, stream.n_texts
    )
    mask = np.zeros(stream.n_texts, bool)
    mask[np.unique(sums, return_index=True)[1]] = True
    return mask


def _cover_shingles(starts: IntArray, n_tokens: int) -> BoolArray:
    mask = np.zeros(n_tokens, bool)
    mask[starts[:, None] + np.arange(_SHINGLE_LENGTH)] = True
    return mask


def _mask_straddling_shingles(
    stream: TokenStream, starts: IntArray, counts: IntArray, is_content: BoolArray
) -> BoolArray:
    """Return a mask of the frequent shingles that extend past the edge of a passage.

    Such a shingle is much rarer than one that it overlaps, and has a content word that
    also occurs outside passages. A name inside a signature does not.
    """
    count_at = np.zeros(len(is_content), counts.dtype)
    count_at[starts] = counts
    nearby = starts[:, None] + np.arange(1 - _SHINGLE_LENGTH, _SHINGLE_LENGTH)
    is_same_text = stream.text_indices[nearby] == stream.text_indices[starts, None]
    is_rarer = 1.5 * counts < (count_at[nearby] * is_same_text).max(axis=1)
    is_covered = _cover_shingles(starts, len(is_content))
    outside_counts = np.bincount(stream.word_indices, is_content & ~is_covered)
    is_ordinary = outside_counts > 0.1 * np.bincount(stream.word_indices)
    words = stream.word_indices[starts[:, None] + np.arange(_SHINGLE_LENGTH)]
    return is_rarer & is_ordinary[words].any(axis=1)


def _mask_fields(
    stream: TokenStream, tokens: IntArray, starts: IntArray, shingles: IntArray
) -> BoolArray:
    """Return a mask of the `tokens` that are fields of a template, and not free text.

    Among the texts with the same passage, such a word recurs at the same position.
    """
    passage_of_text = np.full(stream.n_texts, -1)
    np.maximum.at(passage_of_text, stream.text_indices[starts], shingles)
    texts = stream.text_indices[tokens]
    has_passage = passage_of_text[texts] >= 0
    tokens = tokens[has_passage]
    texts = texts[has_passage]
    positions = tokens - np.searchsorted(stream.text_indices, texts)
    pairs = passage_of_text[texts] * len(stream.words) + stream.word_indices[tokens]
    _, groups, counts = np.unique(pairs, return_inverse=True, return_counts=True)
    deviations = positions - (np.bincount(groups, positions) / counts)[groups]
    variances = np.bincount(groups, deviations**2) / counts
    is_field = np.zeros_like(has_passage)
    is_field[has_passage] = ((counts > 1) & (variances <= _MAX_FIELD_VARIANCE))[groups]
    return is_field


def _measure_passages(
    stream: TokenStream, starts: IntArray, is_free: BoolArray
) -> tuple[np.ndarray, BoolArray, np.ndarray]:
    """Describe the passage that contains each of the frequent shingles at `starts`.

    Returns its length in words, whether it ends its text, and the number of words
    of its text that are in the token mask `is_free`.
    """
    texts = stream.text_indices[starts]
    is_first = np.append(
        True, (np.diff(starts) > _SHINGLE_LENGTH) | (np.diff(texts) > 0)
    )
    passages = is_first.cumsum() - 1
    ends = starts[np.roll(is_first, -1)] + _SHINGLE_LENGTH
    is_bigram = np.fromiter(map(is_unspaced, stream.words), bool, len(stream.words))
    sizes = np.where(is_bigram, _WORDS_PER_BIGRAM, 1)[stream.word_indices]
    positions = np.append(0, sizes.cumsum())
    lengths = positions[ends] - positions[starts[is_first]]
    is_trailing = np.append(stream.text_indices, -1)[ends] != texts[is_first]
    other_words = np.bincount(stream.text_indices, sizes * is_free)
    return lengths[passages], is_trailing[passages], other_words[texts]
