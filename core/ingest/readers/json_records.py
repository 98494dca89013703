"""Conversion of JSON values to records. A record is a string, an object or an array of cells."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import pyarrow as pa

from topicd.core.columns.cells import format_cell, replace_surrogates, to_json_array, to_string_array
from topicd.core.ingest.batches import TEXT_COLUMN, Batch, build_malformed_error
from topicd.core.ingest.readers.grid import Row, read_grid
from topicd.core.ingest.source import Source
from topicd.core.storage.corpus_file import TOKENS_COLUMN, TOKENS_TYPE

MAX_NESTED_FIELDS = 100
"""An object with more fields is assumed to be keyed by data, and is not flattened."""
MAX_BATCH_CELLS = 2_000_000

type ValueChunks = Iterator[list[Any]]
type _Columns = dict[str, list[Any]]


def read_records(source: Source, chunks: ValueChunks) -> Iterator[Batch]:
    if (first_chunk := next(chunks, None)) is None:
        return
    chunks = chain([first_chunk], chunks)
    if all(isinstance(item, list) and len(item) > 1 for item in first_chunk):
        yield from read_grid(source, _to_rows(chain.from_iterable(chunks)))
        return
    # Nested objects are flattened only if the text may be inside one.
    has_text = any(isinstance(item.get(TEXT_COLUMN), str) if isinstance(item, dict) else item for item in first_chunk)
    is_flattened: dict[str, bool] | None = None if has_text and "." not in "".join(source.options.text_column) else {}
    offset = 0
    for chunk in chunks:
        source.limits.check_record_count(offset + len(chunk))
        yield from _to_batches(source, chunk, offset, is_flattened)
        offset += len(chunk)


def _to_rows(items: Iterable[Any]) -> Iterator[Row]:
    for number, item in enumerate(items, 1):
        if not isinstance(item, list):
            raise build_malformed_error(f"Document {number} is not a list, but those before it are. Use one form.")
        cells = tuple(map(format_cell, item))
        if (joined := "".join(cells)).strip():
            yield number, cells, len(joined)


def _to_batches(source: Source, items: list[Any], offset: int, is_flattened: dict[str, bool] | None) -> Iterator[Batch]:
    item_types = set(map(type, items))
    if list in item_types:
        number = offset + [type(item) for item in items].index(list) + 1
        raise build_malformed_error(f'Document {number} is a list. Use a string, or an object: {{"text": "..."}}.')
    if dict not in item_types:
        yield Batch(len(items), {TEXT_COLUMN: _to_cell_array(items)})
        return
    records = [item if isinstance(item, dict) else {TEXT_COLUMN: item} for item in items]
    names = dict.fromkeys(chain.from_iterable(records))
    source.limits.check_column_count(len(names))
    batch_size = MAX_BATCH_CELLS // max(len(names), 1)
    for start in range(0, len(records), batch_size):
        batch = records[start : start + batch_size]
        columns = {replace_surrogates(name): [record.get(name) for record in batch] for name in names}
        tokens = _to_tokens_array(columns.pop(TOKENS_COLUMN), offset + start) if TOKENS_COLUMN in columns else None
        if is_flattened is not None:
            columns = _flatten_objects(source, columns, is_flattened)
        yield Batch(len(batch), {name: _to_cell_array(values) for name, values in columns.items()}, tokens)


def _flatten_objects(source: Source, columns: _Columns, is_flattened: dict[str, bool]) -> _Columns:
    """Return `columns` with nested fields as columns (`fields.body`). `is_flattened` keeps batches consistent."""
    result = {}
    for name, values in columns.items():
        objects = [value if isinstance(value, dict) else {} for value in values]
        fields = {key: replace_surrogates(f"{name}.{key}") for key in dict.fromkeys(chain.from_iterable(objects))}
        can_flatten = len(fields) <= MAX_NESTED_FIELDS and not any(path in columns for path in fields.values())
        if not fields or not is_flattened.setdefault(name, can_flatten):
            result[name] = values
            continue
        source.limits.check_column_count(len(result) + len(fields))
        non_objects = [None if isinstance(value, dict) else value for value in values]
        if any(value is not None for value in non_objects):
            result[name] = non_objects
        nested = {path: [item.get(key) for item in objects] for key, path in fields.items()}
        result |= _flatten_objects(source, nested, is_flattened)
    return result


def _to_cell_array(values: list[Any]) -> pa.Array:
    return to_string_array(values) if set(map(type, values)) <= {str, type(None)} else to_json_array(values)


def _to_tokens_array(values: list[Any], offset: int) -> pa.Array:
    for number, tokens in enumerate(values, offset + 1):
        if tokens is not None and not (isinstance(tokens, list) and set(map(type, tokens)) <= {str}):
            raise build_malformed_error(
                f'Document {number} has "tokens" that is not a list of strings. Make it one, or rename the field.'
            )
    return pa.array([tokens and list(map(replace_surrogates, tokens)) for tokens in values], TOKENS_TYPE)
