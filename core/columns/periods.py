"""Calendar periods and their names: `2024`, `2024-Q1`, `2024-03`, `2024-W10` (ISO 8601) and `2024-03-15`."""

import re
from datetime import date
from typing import Literal

import numpy as np

from topicd.models.arrays import Array

Period = Literal["day", "week", "month", "quarter", "year"]

# numpy's unit, the period's length in units, and the offset from a period's start to 1970-01-01, a Thursday.
_UNITS = {"day": ("D", 1, 0), "week": ("D", 7, 3), "month": ("M", 1, 0), "quarter": ("M", 3, 0), "year": ("Y", 1, 0)}
_PERIOD_NAME = re.compile(r"(\d{4})(?:-?Q([1-4])|-?W(\d\d?)|-(\d\d?)(?:-(\d\d?))?)?", re.ASCII | re.IGNORECASE)


def to_period_indices(times: Array, period: Period) -> Array:
    """Return the index of each timestamp's period, where period 0 contains 1970-01-01."""
    unit, length, offset = _UNITS[period]
    return (times.astype(f"datetime64[{unit}]").astype(np.int64) + offset) // length


def get_period_start(index: int, period: Period) -> np.datetime64:
    unit, length, offset = _UNITS[period]
    start: np.datetime64 = np.array([index * length - offset], f"datetime64[{unit}]").astype("datetime64[D]")[0]
    return start


def format_period(index: int, period: Period) -> str:
    start = get_period_start(index, period)
    if period == "week":
        thursday = start + np.timedelta64(3, "D")  # A week belongs to the year of its Thursday.
        year = thursday.astype("datetime64[Y]")
        return f"{year}-W{(thursday - year).astype(int) // 7 + 1:02}"
    if period == "quarter":
        return f"{start.astype('datetime64[Y]')}-Q{index % 4 + 1}"
    return str(start.astype(f"datetime64[{_UNITS[period][0]}]"))


def parse_period(name: str) -> tuple[np.datetime64, np.datetime64] | None:
    """Return the first day of the period `name` and of the next period, or None if `name` is invalid."""
    if not (match := _PERIOD_NAME.fullmatch(name)):
        return None
    year, quarter, week, month, day = match.groups()
    period: Period = "quarter" if quarter else "week" if week else "day" if day else "month" if month else "year"
    try:
        if week:
            first_day = date.fromisocalendar(int(year), int(week), 1)
        else:
            first_day = date(int(year), 3 * int(quarter) - 2 if quarter else int(month or 1), int(day or 1))
    except ValueError:
        return None
    index = int(to_period_indices(np.array([first_day], "datetime64[D]"), period)[0])
    return get_period_start(index, period), get_period_start(index + 1, period)
