"""Numbers."""

from dataclasses import dataclass

from skcq._columns.amounts import AmountType
from skcq._columns.base import AmountColumn
from skcq._columns.containers import RawColumn, RawTable
from skcq._columns.identifiers import (
    are_integers,
    are_serial_numbers,
    is_code_name,
    is_row_index_name,
)


@dataclass(frozen=True, eq=False)
class NumericType(AmountType):
    """One scaled feature."""

    name = "numeric"

    @classmethod
    def detect(
        cls, raw: RawColumn, table: RawTable, *, force: bool = False
    ) -> AmountColumn | None:
        may_be_code = not force and is_code_name(raw.name)
        if may_be_code and (raw.kind != "number" or are_integers(raw.values)):
            return None
        return super().detect(raw, table, force=force)

    @classmethod
    def matches_name(cls, name: str) -> bool:
        return is_row_index_name(name)

    def find_drop_reason(self, column: AmountColumn, column_count: int) -> str:
        if reason := super().find_drop_reason(column, column_count):
            return reason
        is_identifier = is_row_index_name(column.name) or are_serial_numbers(
            column.values, column_count
        )
        return "identifier" if is_identifier else ""
