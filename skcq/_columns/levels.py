"""What the types of categories and tags share: merging the spellings of a level."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from skcq._columns.base import RARE_FRACTION, CategoryColumn, ColumnType
from skcq._columns.containers import RawColumn
from skcq._columns.parsing import MISSING_MARKERS, get_level_key
from skcq._typing import FloatArray, IntArray


def merge_spellings(
    spellings: Sequence[str], counts: IntArray, missing_keys: Collection[str]
) -> tuple[tuple[str, ...], IntArray]:
    """Return the levels by decreasing frequency, and the code of each spelling."""
    keys = list(map(get_level_key, spellings))
    totals: Counter[str] = Counter()
    representatives: dict[str, str] = {}
    entries = zip((-counts).tolist(), spellings, keys, strict=True)
    for negative_count, spelling, key in sorted(entries):
        if key not in missing_keys:
            totals[key] -= negative_count
            representatives.setdefault(key, spelling)
    order = sorted(totals, key=lambda key: (-totals[key], key))
    codes = {key: code for code, key in enumerate(order)}
    levels = tuple(" ".join(representatives[key].split()) for key in order)
    return levels, np.array([codes.get(key, -1) for key in keys], np.intp)


def is_na_a_level(spellings: Sequence[str]) -> bool:
    """Return whether "NA" is a code among others, as for North America or Namibia."""
    are_codes = all(re.fullmatch(r"[A-Z]{2,5}|", text.strip()) for text in spellings)
    return are_codes and not {"yes", "male"} & set(map(get_level_key, spellings))


def read_categories(
    raw: RawColumn,
    column_type: ColumnType[CategoryColumn],
    missing_keys: Collection[str] = MISSING_MARKERS | {"na"},
) -> CategoryColumn:
    """Return `raw` as a category with the levels that occur in it."""
    strings = raw.convert_to_strings()
    levels, codes = merge_spellings(strings.spellings, strings.counts, missing_keys)
    return CategoryColumn(
        raw.name,
        column_type,
        codes[strings.values],
        levels,
        dict(zip(strings.spellings, codes.tolist(), strict=True)),
        from_strings=bool(raw.spellings),
    )


def sort_levels(column: CategoryColumn, ranks: FloatArray) -> CategoryColumn:
    """Return `column` with its levels ordered by their `ranks`, NaN last."""
    order = np.argsort(ranks, kind="stable")
    new_codes = np.append(np.argsort(order), -1)
    return replace(
        column,
        codes=new_codes[column.codes],
        levels=tuple(column.levels[i] for i in order),
        spellings={text: int(new_codes[i]) for text, i in column.spellings.items()},
        is_ordered=True,
    )


def find_category_drop_reason(column: CategoryColumn) -> str:
    """Return why the levels of `column` cannot separate clusters, or ""."""
    max_level_count = min(1 / RARE_FRACTION, 0.8 * np.count_nonzero(column.codes >= 0))
    if 2 <= len(column.levels) <= max_level_count:
        return ""  # So few levels can be neither all rare nor mostly unique.
    counts = np.bincount(column.codes + 1)[1:]
    if len(counts) < 2:
        return "constant" if len(counts) else "empty"
    if np.sum(counts == 1) > max(0.8 * counts.sum(), 3):
        return "identifier"
    return "only rare values" if counts.max() < RARE_FRACTION * counts.sum() else ""
