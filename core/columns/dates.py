"""Date parsing. One column may mix formats, but not the order of day and month."""

from typing import Literal

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from topicd.core.columns.cells import match_pattern, to_trimmed_text
from topicd.core.columns.numbers import parse_numbers

DateOrder = Literal["dmy", "mdy"]
TIMESTAMP = pa.timestamp("us")
UNIX_EPOCH_SERIAL = 25_569
_SECONDS_RANGE = (-62_135_596_800, 253_402_300_800)
"""The years 1 to 9999. Databases write infinity as a timestamp outside them."""

# English, German, French, Spanish, Italian, Portuguese and Dutch.
_MONTH_NAMES = (
    "jan january januar jänner janv janvier ene enero gen gennaio janeiro januari",
    "feb february februar févr fév février febrero febbraio fev fevereiro februari",
    "mar march mär mrz märz mars marzo março mrt maart",
    "apr april avr avril abr abril aprile",
    "may mai mayo mag maggio maio mei",
    "jun june juni juin junio giu giugno junho",
    "jul july juli juil juillet julio lug luglio julho",
    "aug august août ago agosto augustus",
    "sep sept september septembre septiembre set settembre setembro",
    "oct october okt oktober octobre octubre ott ottobre out outubro",
    "nov november novembre noviembre novembro",
    "dec december dez dezember déc décembre dic diciembre dicembre dezembro",
)
_MONTHS = {
    name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in (*names.split(), str(month), f"{month:02}")
}

_WORD = r"[a-z\x{c0}-\x{10ffff}]+"  # \pL takes ten times as long to compile, which each call does.
_WEEKDAY = rf"(?:{_WORD}\.?,? )?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_TIME = (
    r"(?:(?:t|,? | at )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.(?P<fraction>\d{1,6})\d*)?)?"
    r"\p{Zs}?(?P<meridiem>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?"
)
_DATE_PATTERNS = (
    r"(?P<year>[12]\d{3})[-/.年년] ?(?P<month>\d\d?)(?:[-/.月월] ?(?P<day>\d\d?)[日일.]?|[月월])?",
    r"(?P<first>\d\d?)[-/.] ?(?P<next>\d\d?)[-/.] ?" + _YEAR,
    _WEEKDAY + rf"(?P<day>\d\d?)(?:st|nd|rd|th|\.| de)?[- /](?P<month>{_WORD})(?:\.|,| de)?[- /]" + _YEAR,
    _WEEKDAY + rf"(?P<month>{_WORD})\.?[- ](?:(?P<day>\d\d?)(?:st|nd|rd|th)?,? )?(?P<year>\d{{4}})",
)


def parse_dates(texts: pa.Array, order: str, max_year: int | None = None) -> pa.Array:
    """Return timestamps, in UTC where a text has a time zone, and null for a text that is not a date in `order`.

    A two-digit year is the latest such year up to `max_year`. Without `max_year` it is invalid.
    """
    may_be_date = match_pattern(texts, r"\d{4}\D|\D\d{4}|\d\D.+\D\d\d")
    texts = pc.utf8_lower(texts.filter(may_be_date))
    dates = pa.nulls(len(texts), TIMESTAMP)
    for pattern in _DATE_PATTERNS:
        if dates.null_count and (matches := pc.extract_regex(texts, f"^{pattern}{_TIME}$")).null_count < len(texts):
            fields = dict(zip(matches.type.names, matches.flatten(), strict=True))
            dates = pc.coalesce(dates, _assemble_timestamps(fields, order, max_year))
    return pc.replace_with_mask(pa.nulls(len(may_be_date), TIMESTAMP), may_be_date, dates)


def to_timestamps(cells: pa.Array) -> pa.Array:
    """Return Arrow dates or timestamps rounded down to microseconds, with null outside the years 1 to 9999."""
    times = cells.to_numpy(zero_copy_only=False)
    seconds = times.astype("datetime64[s]").astype(np.int64)
    is_invalid = np.isnat(times) | (seconds < _SECONDS_RANGE[0]) | (seconds >= _SECONDS_RANGE[1])
    return pa.array(np.where(is_invalid, np.zeros_like(times), times).astype("datetime64[us]"), mask=is_invalid)


def get_extra_nanoseconds(cells: pa.Array) -> npt.NDArray[np.int64]:
    """Return each timestamp's nanoseconds beyond whole microseconds, from 0 to 999, shape (cell_count,)."""
    if pa.types.is_timestamp(cells.type) and cells.type.unit == "ns":
        return np.asarray(cells.cast(pa.int64()).fill_null(0)) % 1000
    if pa.types.is_temporal(cells.type):
        return np.zeros(len(cells), np.int64)
    [digits] = pc.extract_regex(to_trimmed_text(cells), r":\d\d\.\d{6}(?P<digits>\d{1,3})").flatten()
    return np.asarray(pc.ascii_rpad(digits, 3, "0").cast(pa.int64()).fill_null(0))


def parse_serial_dates(texts: pa.Array, _date_order: str = "") -> pa.Array:
    """Return spreadsheet serial dates (days since 1900) as timestamps, with null outside the years 1954 to 2064."""
    # Five digits precede the decimal mark, so neither a point nor a comma is ambiguous.
    days = parse_numbers(pc.replace_substring(texts, ",", "."), "point")
    days = pc.if_else(pc.and_(pc.greater(days, 20_000), pc.less(days, 60_000)), days, None)
    seconds = pc.round(pc.multiply(pc.subtract(days, UNIX_EPOCH_SERIAL), 86_400))
    return seconds.cast(pa.int64()).cast(pa.timestamp("s")).cast(TIMESTAMP)


def _assemble_timestamps(fields: dict[str, pa.Array], order: str, max_year: int | None) -> pa.Array:
    if "first" in fields:
        fields["day"], fields["month"] = (fields["first"], fields["next"])[:: 1 if order == "dmy" else -1]

    def get_numbers(name: str, default: int = 0) -> npt.NDArray[np.float64]:
        digits = pc.ascii_lpad(fields[name], 1, str(default)).cast(pa.float64())
        return np.asarray(digits.fill_null(default))

    def is_equal(name: str, value: str) -> npt.NDArray[np.bool_]:
        return np.asarray(pc.equal(fields[name], value).fill_null(False))

    year, day, hour = get_numbers("year"), get_numbers("day", 1), get_numbers("hour")
    minute, second = get_numbers("minute"), get_numbers("second")
    if max_year:
        year = np.where(year < 100, max_year - (max_year - year) % 100, year)
    # Not module constants: the first `pa.array` imports pandas if it is installed, which would slow down the CLI.
    month_keys, month_numbers = pa.array(_MONTHS.keys()), pa.array(_MONTHS.values())
    month = np.asarray(month_numbers.take(pc.index_in(fields["month"], month_keys)).fill_null(0))
    months = ((year - 1970) * 12 + month - 1).astype(np.int64).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype(np.int64).astype("timedelta64[D]")
    is_valid = (month > 0) & (days.astype("datetime64[M]") == months) & (hour < 24) & (minute < 60) & (second < 61)
    is_valid &= year >= 100
    hour = np.where(is_equal("meridiem", ""), hour, hour % 12 + 12 * is_equal("meridiem", "pm"))
    offset_minutes = get_numbers("zone_hour") * 60 + get_numbers("zone_minute")
    utc_minute = minute - np.where(is_equal("sign", "-"), -offset_minutes, offset_minutes)
    fields["fraction"] = pc.ascii_rpad(fields["fraction"], 6, "0")
    microseconds = (((hour * 60 + utc_minute) * 60 + second) * 1e6 + get_numbers("fraction")).astype(np.int64)
    return pa.array(days.astype("datetime64[us]") + microseconds.astype("timedelta64[us]"), TIMESTAMP, mask=~is_valid)
