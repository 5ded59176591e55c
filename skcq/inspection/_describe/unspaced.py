"""Recover whole words in scripts that are written without spaces.

Such texts are tokenized into letter bigrams. A bigram is extended for as long as the
adjacent letter is predictable, because predictability drops at a word boundary.
"""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from skcq._text.scripts import CHINESE_PARTICLES

# The fraction of the occurrences that must continue with the same letter.
_MIN_CONTINUATION_FRACTION = 0.7
_MAX_OCCURRENCES = 300
# Thai and Lao vowels that precede their consonant, and Khmer and Myanmar stackers.
_NON_FINAL_LETTERS = "เแโใไເແໂໃໄ\u17d2\u1039"
_NON_INITIAL_LETTERS = "ะาำๅະາຳ"


def is_grammatical(bigram: str) -> bool:
    """Return whether `bigram` has a particle, or the hiragana of an inflection."""
    return any(_get_script(character) in ("", "HIRAGANA") for character in bigram)


def extend_bigram(bigram: str, texts: Iterable[str]) -> str:
    """Return the word that usually contains `bigram` in the NFKC-normalized `texts`."""
    script = _get_script(bigram[0])
    pattern = re.compile(re.escape(bigram))
    matches = itertools.chain.from_iterable(map(pattern.finditer, texts))
    spans = [(m.string, *m.span()) for m in itertools.islice(matches, _MAX_OCCURRENCES)]
    word = bigram
    for is_leftward in (False, True):
        while script and spans:
            letters = [
                text[start - 1 : start] if is_leftward else text[stop : stop + 1]
                for text, start, stop in spans
            ]
            ((letter, count),) = Counter(letters).most_common(1)
            if not letter or _get_script(letter) != script:
                break
            pair = (letter, word[0]) if is_leftward else (word[-1], letter)
            is_predictable = count >= _MIN_CONTINUATION_FRACTION * len(spans)
            if not (is_predictable or _are_inseparable(*pair)):
                break
            word = letter + word if is_leftward else word + letter
            spans = [
                (text, start - 1, stop) if is_leftward else (text, start, stop + 1)
                for (text, start, stop), adjacent in zip(spans, letters, strict=True)
                if adjacent == letter
            ]
    return word


def compose_vowels(word: str) -> str:
    """Undo NFKC's decomposition of the Thai and Lao vowel AM."""
    return word.replace("\u0e4d\u0e32", "\u0e33").replace("\u0ecd\u0eb2", "\u0eb3")


def have_overlap(word: str, other: str) -> bool:
    """Return whether one word contains the other, or starts with its last letter."""
    return (
        word in other or other in word or word[0] == other[-1] or other[0] == word[-1]
    )


def _get_script(character: str) -> str:
    """Return the first word of a letter's Unicode name, or "" for other characters."""
    if unicodedata.category(character)[0] not in "LM" or character in CHINESE_PARTICLES:
        return ""
    name = unicodedata.name(character, "").replace("IDEOGRAPHIC", "CJK")
    return name.partition(" ")[0]


def _are_inseparable(left: str, right: str) -> bool:
    is_mark = unicodedata.category(right)[0] == "M"
    return is_mark or right in _NON_INITIAL_LETTERS or left in _NON_FINAL_LETTERS
