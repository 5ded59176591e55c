"""Durations."""

from dataclasses import dataclass

from skcq._columns.amounts import AmountType


@dataclass(frozen=True, eq=False)
class DurationType(AmountType):
    """The scaled number of seconds."""

    name = "duration"
    quantity = "duration"
