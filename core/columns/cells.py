"""Conversions of cell arrays. A column is stored as strings, as JSON, or in a Parquet upload's original type."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

JSON = pa.json_()
BLANK_PATTERN = (
    r"(?i)^(|-+|[–—?.]|n\.?a\.?|n/a|k\.a\.|nan|nat|null|none|nil|unknown|\\N|<na>|-?inf(inity)?|#[a-z/0]+[!?]?)$"
)
"""Common placeholders for a missing number or date."""
FORMULA_START = r"^[=+\-@\t\r]"
"""A spreadsheet evaluates a cell that starts with one of these."""

_SURROGATE = re.compile("[\ud800-\udfff]")
_encode_json = json.JSONEncoder(ensure_ascii=False, default=str).encode


def replace_surrogates(text: str) -> str:
    """Replace lone surrogates with U+FFFD. JSON can encode them, as in a truncated emoji, but UTF-8 cannot."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def format_cell(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else _encode_json(value)


def to_string_array(values: Sequence[str | None]) -> pa.Array:
    try:
        return pa.array(values, pa.string())
    except UnicodeEncodeError:
        return pa.array([value and replace_surrogates(value) for value in values], pa.string())


def to_json_array(values: Sequence[Any]) -> pa.Array:
    texts = [None if value is None else str(value) if type(value) is int else _encode_json(value) for value in values]
    return pa.ExtensionArray.from_storage(JSON, to_string_array(texts))


def combine_chunks(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(cells, pa.ChunkedArray):
        return cells
    return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()  # The latter copies even one chunk.


def to_python_values(cells: pa.Array | pa.ChunkedArray) -> list[Any]:
    """Return the uploaded values. Times that Python's types cannot represent, as with nanoseconds, become strings."""
    cells = combine_chunks(cells)
    if cells.type == JSON:
        return [value and json.loads(value) for value in cells.to_pylist()]
    try:
        return list(map_leaves(cells, _to_microseconds).to_pylist())
    except ValueError, OverflowError:
        return list(map_leaves(cells, _format_times).to_pylist())


def _to_microseconds(values: pa.Array) -> pa.Array:
    """Raises ValueError if that would lose nanoseconds."""
    if getattr(values.type, "unit", None) != "ns":
        return values
    if pa.types.is_timestamp(values.type):
        return values.cast(pa.timestamp("us", values.type.tz))
    return values.cast(pa.duration("us") if pa.types.is_duration(values.type) else pa.time64("us"))


def _format_times(values: pa.Array) -> pa.Array:
    return values.cast(pa.string()) if pa.types.is_temporal(values.type) else values


def to_text(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return the cells as strings, preserving nulls. Each cell's string is independent of the other cells."""
    cells = combine_chunks(cells)
    if cells.type == JSON:
        is_string = pc.starts_with(cells.storage, '"').fill_null(False)
        strings = to_string_array(to_python_values(cells.filter(is_string)))
        return pc.replace_with_mask(cells.storage, is_string, strings) if len(strings) else cells.storage
    if pa.types.is_nested(cells.type):
        values = map_leaves(cells, _format_times).to_pylist()
        return to_string_array([None if value is None else format_cell(value) for value in values])
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
    try:
        return cells.cast(pa.string())
    except pa.ArrowInvalid:  # Bytes that are not UTF-8.
        values = cells.to_pylist()
        return to_string_array([None if value is None else value.decode(errors="backslashreplace") for value in values])


def to_trimmed_text(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return the cells as strings without surrounding whitespace, with "" for null."""
    return pc.utf8_trim_whitespace(to_text(cells).fill_null(""))


def to_nonblank_text(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return the cells as strings without surrounding whitespace, with null for a blank."""
    texts = to_trimmed_text(cells)
    return pc.if_else(pc.equal(texts, ""), None, texts)


def match_pattern(texts: pa.Array, pattern: str) -> pa.Array:
    """Return whether each text contains a match of the regex `pattern`, with False for null."""
    return pc.match_substring_regex(texts, pattern).fill_null(False)


def matches_all(texts: pa.Array, pattern: str) -> bool:
    return not pc.match_substring_regex(texts, pattern).false_count  # Ignores nulls.


def to_plain_array(cells: pa.Array) -> pa.Array:
    """Return `cells` with no dictionary, view or extension type at any depth, except for a JSON column.

    A dictionary would retain the values of rows that a filter has removed.
    """
    return cells if cells.type == pa.json_() else map_leaves(cells, lambda leaf: leaf)


def map_leaves(cells: pa.Array, convert: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Decode `cells`, and apply `convert` to each array of primitive values in it."""
    data_type = cells.type
    if data_type == pa.uuid():
        return convert(pa.array([value and str(value) for value in cells.to_pylist()], pa.string()))
    if data_type == pa.bool8():
        return convert(cells.storage.cast(pa.bool_()))
    if isinstance(data_type, pa.BaseExtensionType):
        return map_leaves(cells.storage, convert)
    if pa.types.is_dictionary(data_type):
        return map_leaves(cells.dictionary_decode(), convert)
    if pa.types.is_string_view(data_type):
        return convert(cells.cast(pa.string()))
    if pa.types.is_binary_view(data_type):
        return convert(cells.cast(pa.binary()))
    if pa.types.is_struct(data_type):
        children = [map_leaves(child, convert) for child in cells.flatten()]
        return pa.StructArray.from_arrays(children, data_type.names, mask=cells.is_null())
    if pa.types.is_map(data_type):
        entries = map_leaves(cells.view(pa.list_(data_type.field(0))), convert)
        return pa.MapArray.from_arrays(entries.offsets, *entries.values.flatten(), mask=cells.is_null())
    if pa.types.is_nested(data_type):
        offsets = np.cumulative_sum(pc.list_value_length(cells).fill_null(0).to_numpy(), include_initial=True)
        values = map_leaves(cells.flatten(), convert)
        return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), values, mask=cells.is_null())
    return convert(cells)
