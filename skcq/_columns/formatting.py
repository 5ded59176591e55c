"""Format amounts in the units and the time zone of their column."""

import math
import re
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Literal
from zoneinfo import ZoneInfo

import numpy as np

from skcq._typing import FloatArray

type Quantity = Literal["number", "date", "duration"]

SECONDS_PER_DAY = 86_400
_SECONDS_PER_UNIT = {"days": SECONDS_PER_DAY, "h": 3_600, "min": 60, "s": 1}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def get_time_zone(name: str | None) -> tzinfo:
    """Return the time zone for an IANA key or an offset such as "UTC+09:00"."""
    if name is None:
        return UTC
    if offset := re.search(r"[-+]\d\d:\d\d", name):
        return datetime.strptime(offset[0], "%z").tzinfo or UTC
    # pandas names the zones of dateutil by their file paths.
    key = re.sub(r".*zoneinfo/|tzfile\('|'\)$", "", name)
    return UTC if key in ("UTC", "tzutc()") else ZoneInfo(key)


def compute_time_of_day(seconds: FloatArray, time_zone: str | None) -> FloatArray:
    """Convert seconds since 1970 to seconds since midnight in `time_zone`."""
    if time_zone is not None:
        zone = get_time_zone(time_zone)
        # Offsets change at most once per hour, so they are looked up once per hour.
        hours, indices = np.unique_inverse(np.nan_to_num(seconds) // 3600)
        offsets = [
            datetime.fromtimestamp(3600 * hour, zone).utcoffset()
            for hour in hours.tolist()
        ]
        seconds = seconds + np.array(offsets, "m8[s]").astype(float)[indices]
    return seconds % SECONDS_PER_DAY


def convert_amount(
    value: float, quantity: Quantity, time_zone: str | None = None
) -> float | datetime | timedelta:
    """Return `value` as a Python object. A datetime is naive without `time_zone`."""
    if quantity == "number":
        return float(value)
    if quantity == "duration":
        return timedelta(seconds=value)
    moment = (_EPOCH + timedelta(seconds=value)).astimezone(get_time_zone(time_zone))
    return moment if time_zone else moment.replace(tzinfo=None)


def format_amount(
    value: float,
    quantity: Quantity,
    resolution: float = math.inf,
    time_zone: str | None = None,
) -> str:
    """Format `value` so that a difference of `resolution` is visible; NaN is ""."""
    if math.isnan(value):
        return ""
    match convert_amount(value, quantity, time_zone):
        case datetime() as moment if resolution >= SECONDS_PER_DAY:
            return moment.date().isoformat()
        case datetime() as moment:
            precision = "minutes" if resolution >= 60 else "seconds"
            return moment.replace(tzinfo=None).isoformat(" ", precision)
        case timedelta():
            units = _SECONDS_PER_UNIT.items()
            unit = next((name for name, size in units if abs(value) >= 2 * size), "s")
            size = _SECONDS_PER_UNIT[unit]
            return f"{format_number(value / size, resolution / size)} {unit}"
    return format_number(value, resolution)


def format_number(value: float, resolution: float = math.inf) -> str:
    """Return three digits, all integer digits, or as many as `resolution` needs."""
    if value == 0:
        return "0"
    exponent = math.floor(math.log10(abs(value)))
    decimals = 2 - exponent
    if resolution < abs(value):
        decimals = max(decimals, -math.floor(math.log10(resolution)))
    if not -5 < exponent < 15:
        return f"{value:.{exponent + decimals + 1}g}"
    text = f"{value:,.{max(decimals, 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text
