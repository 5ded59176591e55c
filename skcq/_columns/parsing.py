"""Parse the numbers, dates and durations that are stored as strings."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache, partial
from itertools import compress
from typing import NamedTuple, SupportsInt

import numpy as np

from skcq._columns.formatting import Quantity
from skcq._typing import FloatArray, IntArray

# Normalized spellings of a missing value in any column.
MISSING_MARKERS = frozenset(
    {"", "n/a", "n.a.", "nan", "null", "?", "#n/a", "<na>", "nat", "\\n"}
)
# The additional markers can be levels of a category, but not amounts.
MISSING_AMOUNT_MARKERS = MISSING_MARKERS | {
    *("na", "none", "nil", "missing", "unknown", "not available", "tbd", "n.d."),
    *("-", "--", "\u2013", "\u2014", ".", "..", "..."),
    *("#div/0!", "#value!", "#ref!", "#num!", "#null!", "#name?"),
}
# Above this number of distinct strings, normalizing each of them is expensive.
HIGH_CARDINALITY = 10_000
# Up to this number of distinct strings, a column may be a category of codes.
_LOW_CARDINALITY = 20
_MAX_INVALID_FRACTION = 0.05
_BOOLEAN_KEYS = dict.fromkeys(("y", "true", "1"), "yes") | dict.fromkeys(
    ("n", "false", "0"), "no"
)

_EPOCH = datetime(1970, 1, 1)
_AMOUNT = re.compile(
    r"(?P<sign>[-+(]?) ?(?P<currency>[a-z]{0,2}[$£¥€₹₩₽₺]|usd|eur|gbp|chf)? ?"
    r"(?P<inner_sign>[-(]?)(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<power>e[-+]?\d+)?"
    r" ?(?P<unit>[^\d\s().,+<>-]{1,8})?(?P<end>[-)]?)"
)
_CLOCK = re.compile(
    r"(?:(-?\d+) days?,? ?\+?)?(?:(\d+):(\d\d)(?::(\d\d(?:\.\d+)?))?)? ?([ap]m)?"
)
_DAY_AND_TIME = re.compile(r"(.+?)(?:,? (\d+:\d\d[\d:.]*(?: ?[ap]m)?)(?: utc)?)?")
_DAY = re.compile(r"(?:[a-z]+,? )?\w+[-/., ]+\w+(?:[-/., ]+\d+)?")
_VERSION = re.compile(r"\d\.\d+\.\d\d|\d+\.\d\.\d\d")
_UNAMBIGUOUS_DAY_FORMATS = (
    *("%Y %m %d", "%Y %m", "%Y %b", "%Y %B", "%b %Y", "%B %Y"),
    *("%d %b %y", "%a %d %b %Y"),
    *("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%A %B %d %Y"),
)


def get_unit(text: str) -> str:
    """Return the currency or unit that is written with a number."""
    match = _AMOUNT.fullmatch(text)
    return (match["currency"] or "") + (match["unit"] or "") if match else ""


def _parse_number(text: str, decimal_mark: str) -> float:
    match = _AMOUNT.fullmatch(text)
    if not match:
        return math.nan
    integer_part, _, fraction = match["digits"].partition(decimal_mark)
    # The Indian numbering system has groups of two digits.
    if not re.fullmatch(r"\d*|[1-9]\d{0,2}(\D\d{2,3})*\D\d{3}", integer_part):
        return math.nan
    if fraction and not fraction.isdecimal():
        return math.nan
    digits = re.sub(r"\D", "", integer_part)
    value = float(f"{digits}.{fraction}{match['power'] or ''}")
    negative = match["sign"] in ("-", "(") or match["inner_sign"] or match["end"]
    return -value if negative else value


def _parse_duration(text: str) -> float:
    match = _CLOCK.fullmatch(text)
    if not match or not (match[1] or match[2]):
        return math.nan
    days, hours, minutes, seconds = (float(part or 0) for part in match.groups()[:4])
    if match[5]:
        hours = hours % 12 + 12 * (match[5] == "pm")
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def _get_epoch_seconds(moment: datetime) -> float:
    return moment.timestamp() if moment.tzinfo else (moment - _EPOCH).total_seconds()


@lru_cache(2**14)
def _parse_day(text: str, order: str) -> float:
    if _DAY.fullmatch(text) and not _VERSION.fullmatch(text):
        fields = re.sub(r"(?:(?<=\d)(?:st|nd|rd|th))?[-/., ]+", " ", text)
        for pattern in (f"{order} %Y", f"{order} %y", *_UNAMBIGUOUS_DAY_FORMATS):
            with suppress(ValueError):
                return _get_epoch_seconds(datetime.strptime(fields, pattern))
    return math.nan


def _parse_iso_date(text: str) -> float:
    return _get_epoch_seconds(datetime.fromisoformat(text.upper()))


def _parse_date(text: str, order: str) -> float:
    if text[4:5] == "-":
        with suppress(ValueError):
            return _parse_iso_date(text)
    match = _DAY_AND_TIME.fullmatch(text)
    if not match or not re.search(r"\d\d", text):
        return math.nan
    return _parse_day(match[1], order) + (_parse_duration(match[2]) if match[2] else 0)


class Notation(NamedTuple):
    """A parse format. `parse` takes a normalized string, and gives NaN on failure."""

    quantity: Quantity
    parse: Callable[[str], float]


NOTATIONS = {
    "decimal point": Notation("number", partial(_parse_number, decimal_mark=".")),
    "decimal comma": Notation("number", partial(_parse_number, decimal_mark=",")),
    "day first": Notation("date", partial(_parse_date, order="%d %m")),
    "month first": Notation("date", partial(_parse_date, order="%m %d")),
    "hours and minutes": Notation("duration", _parse_duration),
}


def normalize_string(text: str) -> str:
    """Normalize the case, the whitespace and the Unicode form of a cell."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
        text = text.translate({0x2212: "-", 0x2019: "'", 0x200B: "", 0xFEFF: ""})
    return " ".join(text.split()).casefold()


def get_level_key(text: str) -> str:
    """Return the key that all spellings of a level share."""
    key = normalize_string(text)
    return _BOOLEAN_KEYS.get(key, key)


def split_name(name: str) -> list[str]:
    """Return the lowercase words and numbers of a column name in any case style."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W\d_]+|\d+", spaced.lower())


def sample_strings(strings: Sequence[str]) -> list[str]:
    """Return up to about 200 of the distinct `strings`, evenly spaced in sort order."""
    ordered = sorted(strings[:: len(strings) // HIGH_CARDINALITY + 1])
    return ordered[:: len(ordered) // 200 + 1]


def parse_strings(strings: Sequence[str], notation: str) -> FloatArray:
    """Parse normalized `strings`, with NaN for those that are not in `notation`."""
    values = np.fromiter(map(NOTATIONS[notation].parse, strings), float, len(strings))
    return np.where(np.isinf(values), np.nan, values)


def parse_canonical(strings: Sequence[str]) -> tuple[Quantity, FloatArray] | None:
    """Parse many strings that are all float literals or all ISO dates, or return None.

    This is many times faster than `parse_strings`.
    """
    if len(strings) <= HIGH_CARDINALITY:
        return None
    sample = sample_strings(strings)

    def match_all(pattern: str) -> bool:
        return all(re.fullmatch(pattern, text) for text in sample if text)

    def parse_all(parse: Callable[[str], float]) -> FloatArray:
        return np.array([parse(text) if text else math.nan for text in strings])

    with suppress(ValueError):
        if match_all(r"\d{4}-\d\d-\d\d.*"):
            return "date", parse_all(_parse_iso_date)
        # The point in "1.200" may separate thousands, and "0120" is a code.
        if match_all(r"-?(0|[1-9]\d*)(\.\d+)?(e.\d+)?") and not match_all(
            r"-?\d{1,3}(\.\d{3})?"
        ):
            return "number", parse_all(float)
    return None


def is_tolerable(invalid_count: SupportsInt, cell_count: SupportsInt) -> bool:
    """Return whether so few cells are unparsable that they count as missing."""
    total = int(cell_count)
    return int(invalid_count) <= max(_MAX_INVALID_FRACTION * total, total >= 10)


def find_notations(strings: Sequence[str], counts: IntArray) -> list[str]:
    """Return the notations that parse most of the distinct `strings`."""
    has_few = len(strings) <= _LOW_CARDINALITY
    texts = list(map(normalize_string, strings if has_few else sample_strings(strings)))
    is_present = [text not in MISSING_AMOUNT_MARKERS for text in texts]
    sample = list(compress(texts, is_present))
    has_digits = any(re.search(r"\d", text) for text in sample)
    # Postal codes are padded with zeros.
    if not has_digits or any(re.fullmatch(r"0\d{3,}", text) for text in sample):
        return []

    def accepts_notation(notation: str) -> bool:
        is_invalid = np.isnan(parse_strings(sample, notation))
        if not has_few:
            return bool(is_invalid.mean() <= 0.2)
        cell_counts = counts[is_present]
        return is_tolerable(cell_counts[is_invalid].sum(), cell_counts.sum())

    notations = list(filter(accepts_notation, NOTATIONS))
    if len(set(map(get_unit, sample)) - {""}) > 1:
        # The "units" may be months, as in "2024 May", or parts of codes, as in "1a".
        dates = [key for key in notations if NOTATIONS[key].quantity == "date"]
        return dates if dates or has_few else notations
    return notations
