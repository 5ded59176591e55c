"""Formatting of user-supplied text for tables and plots."""

import unicodedata
from typing import SupportsFloat

from skcq._text.scripts import JOINERS


def to_single_line(text: object, width: int) -> str:
    """Return `text` on one line of at most `width`, without control characters."""
    line = " ".join(str(text).split())
    if len(line) > width:
        prefix = line[: width - 2]
        whole_words = prefix.rpartition(" ")[0]
        line = (whole_words if 2 * len(whole_words) > width else prefix[:-1]) + "..."
    return "".join(
        char if char.isprintable() or char in JOINERS else "?" for char in line
    )


def format_count(count: SupportsFloat, noun: str) -> str:
    """Return a count with its noun, such as "1 row" or "1,200 rows"."""
    count = float(count)
    number = f"{count:,.0f}" if count == round(count) else f"{count:,.1f}"
    return f"{number} {noun}{'' if count == 1 else 's'}"


def count_fitting_phrases(phrases: list[str], width: int) -> int:
    """Return how many leading `phrases` fit in `width` with commas, at least 1."""
    count = len(phrases)
    while count > 1 and len(", ".join(phrases[:count])) > width:
        count -= 1
    return count


def get_display_width(text: str) -> int:
    """Return the number of terminal cells that `text` occupies."""
    return sum(
        1 + (unicodedata.east_asian_width(char) in "WF")
        for char in text
        if unicodedata.category(char) not in ("Mn", "Me", "Cf")
    )


def pad_text(text: str, width: int, *, align_left: bool) -> str:
    """Pad `text` with spaces to `width` terminal cells."""
    padding = " " * (width - get_display_width(text))
    return text + padding if align_left else padding + text
