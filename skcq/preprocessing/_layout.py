"""Map the columns of the input to those of the output, and to those of new data."""

from collections.abc import Mapping, Sequence
from typing import Any

from skcq._columns.base import ColumnType
from skcq._columns.types.numeric import NumericType


def describe_layout(
    names: Sequence[str], types: Mapping[int, ColumnType[Any]], column_count: int
) -> tuple[dict[str, str], dict[str, slice]]:
    """Return the attributes `column_types_` and `output_indices_`.

    Without `types`, the input is passed through, and one name may cover all columns.
    """
    type_names = dict.fromkeys(names, "drop" if types else NumericType.name)
    slices = dict.fromkeys(names, slice(0, 0))
    start = 0
    for j, name in enumerate(names):
        if not types:
            width = column_count // len(names)
        elif j in types:
            type_names[name] = types[j].name
            width = len(types[j].get_feature_names(name))
        else:
            continue
        slices[name] = slice(start, start + width)
        start += width
    return type_names, slices


def locate_columns(
    training_names: Sequence[str], required: Sequence[int], names: Sequence[str]
) -> dict[int, int] | None:
    """Map training indices to those in `names`, or None if absent or reordered."""
    indices = {name: j for j, name in enumerate(names)}
    locations = [indices.get(training_names[j], -1) for j in required]
    if -1 in locations or locations != sorted(locations):
        return None
    return dict(zip(required, locations, strict=True))
