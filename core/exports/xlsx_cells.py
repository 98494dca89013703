"""Formatting of a column as worksheet XML cells."""

import re
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from topicd.core.columns.cells import FORMULA_START, match_pattern, to_text
from topicd.core.columns.dates import UNIX_EPOCH_SERIAL
from topicd.core.columns.types import ColumnKind, is_date_type, is_number_type, to_typed_array
from topicd.core.exports.table import join_strings, transform_where

MAX_CELL_UNITS = 32_767
"""In UTF-16 code units."""
TRUNCATION_MARKER = " [cut at Excel's limit]"
# Indices into the workbook's `cellXfs`.
DATE_STYLE, DATE_TIME_STYLE, QUOTED_STYLE, HEADER_STYLE = "1", "2", "3", "4"

type Truncations = list[tuple[str, int]]
"""The reference and original length of each text that was truncated."""

_DAY_MICROSECONDS = 86_400e6
# 1 March 1900, before which Excel's calendar is wrong, to the end of 9999.
_SERIAL_RANGE = (61, 2_958_466)
# Conversion to a number would lose a unit, or digits beyond Excel's precision of 15.
_LOSSY_NUMBER = r"[%\p{Sc}]|^\pL|\pL\.?\)?\s*$|^[-+]?\d{16}"
_PLAIN_NEGATIVE = r"^-([1-9]\d{0,8}(\.\d{0,5}[1-9])?|0\.\d{0,13}[1-9])$"
# Characters that are invalid in XML are escaped as _x0001_, and so is the underscore of a literal _x0001_.
_NOT_XML = "[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
_TO_ESCAPE = re.compile(f"{_NOT_XML}|_(?=x[0-9A-Fa-f]{{4}}(?:_|{_NOT_XML}))")


def format_cells(cells: pa.Array, kind: ColumnKind, references: pa.Array, truncated: Truncations) -> pa.Array:
    """Return a <c> element, or "" for a blank, for each of `references`, such as B7. Appends to `truncated`."""
    texts = to_text(cells)
    values = _format_typed_values(cells, texts, kind)
    if values.null_count > texts.null_count:
        remaining = pc.if_else(values.is_valid(), None, texts)
        style = pc.if_else(match_pattern(remaining, FORMULA_START), QUOTED_STYLE, "0")
        values = pc.coalesce(values, format_text_values(remaining, style, references, truncated))
    return join_strings('<c r="', references, '"', values, "</c>").fill_null("")


def format_text_values(
    texts: pa.Array, style: pa.Array | str, references: pa.Array, truncated: Truncations
) -> pa.Array:
    """Return the attributes and content of text cells. An inline string is never evaluated as a formula."""
    is_long = pc.greater(pc.binary_length(texts), MAX_CELL_UNITS).fill_null(False)
    texts = transform_where(texts, is_long, partial(_truncate_texts, references.filter(is_long), truncated))
    texts = transform_where(texts, match_pattern(texts, f"{_NOT_XML}|_x[0-9A-Fa-f]{{4}}"), _escape_texts)
    for character, entity in (("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\r", "&#13;")):
        texts = pc.replace_substring(texts, character, entity)
    texts = pc.if_else(pc.equal(texts, ""), None, texts)
    return join_strings(' s="', style, '" t="inlineStr"><is><t xml:space="preserve">', texts, "</t></is>")


def _format_typed_values(cells: pa.Array, texts: pa.Array, kind: ColumnKind) -> pa.Array:
    """Return the attributes and content of number, date and boolean cells, with null for other cells."""
    if pa.types.is_boolean(cells.type):
        return join_strings(' t="b"><v>', cells.cast(pa.int8()).cast(pa.string()), "</v>")
    if kind.ambiguous or kind.exact_spelling:
        return pa.nulls(len(cells), pa.string())
    if is_date_type(cells.type):
        return _format_dates(to_typed_array(cells, ColumnKind(kind="date")))
    if kind.kind == "date" and (kind.serial or not is_number_type(cells.type)):
        return _format_dates(to_typed_array(cells, kind))
    if pa.types.is_floating(cells.type):
        numbers = pc.if_else(pc.is_finite(cells), texts, None)
    elif is_number_type(cells.type):
        numbers = pc.if_else(match_pattern(texts, _LOSSY_NUMBER), None, texts)
    elif kind.kind == "number":
        parsed = to_typed_array(cells, kind)
        is_lossless = pc.and_not(pc.is_finite(parsed), match_pattern(texts, _LOSSY_NUMBER))
        numbers = pc.if_else(is_lossless, parsed.cast(pa.string()), None)
    else:
        numbers = pc.if_else(match_pattern(texts, _PLAIN_NEGATIVE), texts, None)
    return join_strings("><v>", numbers, "</v>")


def _format_dates(timestamps: pa.Array) -> pa.Array:
    microseconds = timestamps.cast(pa.int64()).cast(pa.float64(), safe=False)
    days = pc.add(pc.divide(microseconds, _DAY_MICROSECONDS), UNIX_EPOCH_SERIAL)
    days = pc.if_else(pc.and_(pc.greater_equal(days, _SERIAL_RANGE[0]), pc.less(days, _SERIAL_RANGE[1])), days, None)
    style = pc.if_else(pc.equal(days, pc.floor(days)), DATE_STYLE, DATE_TIME_STYLE)
    return join_strings(' s="', style, '"><v>', days.cast(pa.string()), "</v>")


def _truncate_texts(references: pa.Array, truncated: Truncations, texts: pa.Array) -> pa.Array:
    results = []
    for text, reference in zip(texts.to_pylist(), references.to_pylist(), strict=True):
        if len(units := text.encode("utf-16-le")) > 2 * MAX_CELL_UNITS:
            truncated.append((reference, len(text)))
            prefix = units[: 2 * (MAX_CELL_UNITS - len(TRUNCATION_MARKER))]
            text = prefix.decode("utf-16-le", "ignore") + TRUNCATION_MARKER
        results.append(text)
    return pa.array(results, pa.string())


def _escape_texts(texts: pa.Array) -> pa.Array:
    return pa.array([_TO_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text) for text in texts.to_pylist()])
