"""The ordered table of column types, and their stored form."""

from typing import Any

from skcq._columns.base import ColumnType
from skcq._columns.types.categorical import CategoricalType
from skcq._columns.types.cyclic import CyclicLevelType, CyclicType, TimeOfDayType
from skcq._columns.types.datetime import DatetimeType
from skcq._columns.types.duration import DurationType
from skcq._columns.types.geographic import GeographicType
from skcq._columns.types.multilabel import MultilabelType
from skcq._columns.types.numeric import NumericType
from skcq._columns.types.ordinal import OrdinalType
from skcq._columns.types.text import TextType
from skcq._columns.types.transformer import TransformerType
from skcq._columns.types.vector import VectorType

type TypeState = tuple[str, dict[str, Any]]

# A column has the first type that detects it. The keys are stored in pickles.
COLUMN_TYPES: dict[str, type[ColumnType[Any]]] = {
    "transformer": TransformerType,
    "vector": VectorType,
    "geographic": GeographicType,
    "cyclic": CyclicType,
    "time_of_day": TimeOfDayType,
    "cyclic_level": CyclicLevelType,
    "ordinal": OrdinalType,
    "numeric": NumericType,
    "datetime": DatetimeType,
    "duration": DurationType,
    "multilabel": MultilabelType,
    "text": TextType,
    "categorical": CategoricalType,
}
_KEYS = {column_type: key for key, column_type in COLUMN_TYPES.items()}


def dump_type(column_type: ColumnType[Any]) -> TypeState:
    """Return state whose pickle names no private class."""
    return _KEYS[type(column_type)], vars(column_type).copy()


def load_type(state: TypeState) -> ColumnType[Any]:
    """Restore a column type from the result of `dump_type`."""
    key, fields = state
    return COLUMN_TYPES[key](**fields)
