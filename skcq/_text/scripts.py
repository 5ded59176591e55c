"""Unicode character classes, and the scripts that are written without spaces."""

import itertools
import re
import unicodedata
from functools import cache

# Zero-width joiners, which Persian and the Indic scripts write inside words.
JOINERS = "\u200c\u200d"
CHINESE_PARTICLES = "的了是吗呢吧嗎"

_HAN = "\u3005\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0003134f"
_HIRAGANA = "\u3041-\u3096"
_KATAKANA = "\u30a1-\u30fa\u30fc"
# Thai, Lao, Myanmar and Khmer.
_ABUGIDAS = "\u0e01-\u0e4e\u0e81-\u0ece\u1000-\u103f\u1780-\u17d3"
UNSPACED_LETTERS = _HAN + _HIRAGANA + _KATAKANA + _ABUGIDAS

_UNSPACED_LETTER = re.compile(f"[{UNSPACED_LETTERS}]")
_UNSPACED_RUN = re.compile(f"[{_HAN}]+|[{_HIRAGANA}]+|[{_KATAKANA}]+|[{_ABUGIDAS}]+")
_WHOLE_WORD = re.compile(f"[{_KATAKANA}]+|[{_HAN}]")


@cache
def get_combining_marks() -> str:
    """Return the combining marks, such as vowel signs, as regex character ranges."""
    ranges = []
    for is_mark, group in itertools.groupby(
        map(chr, range(0x300, 0x1F000)),
        lambda character: unicodedata.category(character)[0] == "M",
    ):
        if is_mark:
            marks = list(group)
            ranges.append(f"{marks[0]}-{marks[-1]}")
    return "".join(ranges)


def is_unspaced(text: str) -> bool:
    """Return whether `text` has a letter of a script that is written without spaces."""
    return not text.isascii() and _UNSPACED_LETTER.search(text) is not None


def split_unspaced_runs(text: str) -> str:
    """Replace each run of an unspaced script by its space-separated letter bigrams.

    A letter keeps its combining marks, and a change of script ends a run. A katakana
    run and a single Han character are words, and stay whole.
    """
    if not is_unspaced(text):
        return text
    letter_pattern = re.compile(f".[{get_combining_marks()}]*")

    def split_run(match: re.Match[str]) -> str:
        run = match[0]
        if _WHOLE_WORD.fullmatch(run):
            return f" {run} "
        letters = run if run.isalpha() else letter_pattern.findall(run)
        return " ".join(["", *map("".join, itertools.pairwise(letters)), ""])

    return _UNSPACED_RUN.sub(split_run, text)
