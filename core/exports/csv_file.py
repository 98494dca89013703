"""CSV that is safe to open in a spreadsheet. Arrow's own writer would quote every string and every header."""

import codecs

import pyarrow as pa
import pyarrow.compute as pc

from topicd.core.columns.cells import FORMULA_START, match_pattern, to_text
from topicd.core.columns.types import is_number_type
from topicd.core.exports.table import ByteChunks, ExportTable, concatenate_utf8, join_strings, transform_where

_NEGATIVE_NUMBER = r"^-\p{Sc}?(\d+([.,]\d+)*|[.,]\d+)([eE][-+]?\d+)?( ?[%\p{Sc}])?$"
# In many countries Excel splits at a semicolon.
_NEEDS_QUOTES = r'[",;\t\r\n]'


def write_csv(table: ExportTable, *, for_excel: bool = True) -> ByteChunks:
    """`for_excel` selects CRLF line endings and a byte order mark, without which Excel does not read UTF-8."""
    line_ending = "\r\n" if for_excel else "\n"
    header = ",".join(_format_fields(pa.array(table.schema.names)).to_pylist()) + line_ending
    prefix = (codecs.BOM_UTF8 if for_excel else b"") + header.encode()
    for batch in table.iter_bounded_batches():
        lines = join_strings(*map(_format_fields, batch.columns), separator=",")
        yield prefix + concatenate_utf8(join_strings(lines, line_ending))
        prefix = b""
    yield prefix


def _format_fields(cells: pa.Array) -> pa.Array:
    texts = to_text(cells).fill_null("")
    if is_number_type(cells.type):
        return texts
    texts = transform_where(texts, match_pattern(texts, FORMULA_START), _escape_formulas)
    return transform_where(texts, match_pattern(texts, _NEEDS_QUOTES), _quote_fields)


def _escape_formulas(texts: pa.Array) -> pa.Array:
    return pc.if_else(match_pattern(texts, _NEGATIVE_NUMBER), texts, join_strings("'", texts))


def _quote_fields(texts: pa.Array) -> pa.Array:
    return join_strings('"', pc.replace_substring(texts, '"', '""'), '"')
