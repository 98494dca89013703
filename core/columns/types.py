"""Column kinds, and conversion of cells to their column's kind."""

from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, Field

from topicd.core.columns.cells import combine_chunks, to_text, to_trimmed_text
from topicd.core.columns.dates import DateOrder, parse_dates, parse_serial_dates, to_timestamps
from topicd.core.columns.numbers import DecimalMark, parse_number_literals, strip_zero_fraction
from topicd.models.errors import InvalidInputError

AMBIGUOUS_COLUMN = "ambiguous_column"


class ColumnKind(BaseModel, frozen=True):
    kind: Literal["text", "number", "date"] = "text"
    decimal: DecimalMark | None = Field(None, description="Null unless it matters and is known.")
    date_order: DateOrder | None = Field(None, description="Null unless it matters and is known.")
    serial: bool | None = Field(None, description="True where dates are spreadsheet serial numbers, such as 45365.")
    max_year: int | None = Field(None, description="A two-digit year is the latest such year up to this one.")
    exact_spelling: bool | None = Field(None, description="True where 1.10 does not equal 1.1, nor 1e3 equal 1000.")
    ambiguous: str | None = Field(None, description="If the values have two interpretations: an example, and the fix.")


def is_number_type(data_type: pa.DataType) -> bool:
    return bool(pa.types.is_integer(data_type) or pa.types.is_floating(data_type) or pa.types.is_decimal(data_type))


def is_date_type(data_type: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(data_type) or pa.types.is_date(data_type))


def to_normalized_text(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return trimmed strings in NFKC form, which maps full-width digits to ASCII."""
    texts = to_trimmed_text(cells)
    return texts if pc.all(pc.string_is_ascii(texts)).as_py() else pc.utf8_normalize(texts, "NFKC")


def to_typed_array(
    values: pa.Array | pa.ChunkedArray,
    kind: ColumnKind,
    *,
    date_order: DateOrder | None = None,
    decimal: DecimalMark | None = None,
) -> pa.Array:
    """Return a float64, timestamp[us] or string array, with null for a cell that is not of `kind`.

    `date_order` and `decimal` apply only if `kind` is ambiguous.
    """
    if kind.kind == "text":
        return to_text(values)
    if kind.kind == "number":
        return to_number_literals(values, kind, decimal).cast(pa.float64())
    check_unambiguous(kind, date_order)
    if kind.serial:
        return parse_serial_dates(to_normalized_text(values))
    if is_date_type(values.type):
        return to_timestamps(combine_chunks(values))
    return parse_dates(to_normalized_text(values), kind.date_order or date_order or "dmy", kind.max_year)


def to_number_literals(values: pa.Array | pa.ChunkedArray, kind: ColumnKind, decimal: DecimalMark | None) -> pa.Array:
    """Return each number as an exact decimal literal, or null. A float's is the shortest that round-trips."""
    check_unambiguous(kind, decimal)
    values = combine_chunks(values)
    if pa.types.is_floating(values.type):
        is_half = pa.types.is_float16(values.type)  # Arrow would write all the digits of its binary value.
        digits = pa.array(values.to_numpy(zero_copy_only=False).astype(str)) if is_half else values.cast(pa.string())
        return pc.if_else(pc.is_finite(values), digits, None)
    if is_number_type(values.type):
        return values.cast(pa.string())
    digits = parse_number_literals(to_normalized_text(values), kind.decimal or decimal or "point")
    return strip_zero_fraction(digits) if kind.exact_spelling else digits


def check_unambiguous(kind: ColumnKind, convention: str | None) -> None:
    if kind.ambiguous and not convention:
        raise InvalidInputError(AMBIGUOUS_COLUMN, kind.ambiguous)
