"""JSON files, in any layout: a list, JSON Lines, a list inside a wrapper object, or one of pandas' orients."""

import io
from collections.abc import Collection, Iterator
from functools import partial
from itertools import chain, pairwise
from types import NoneType
from typing import Any, NamedTuple

from topicd.core.columns.names import make_column_names
from topicd.core.ingest.batches import COMMON_COLUMN_NAME, TEXT_COLUMN, Batch, build_malformed_error, split_into_batches
from topicd.core.ingest.readers.json_records import ValueChunks, read_records
from topicd.core.ingest.readers.json_stream import DECODER, JsonStream
from topicd.core.ingest.source import CHUNK_CHARACTERS, ReadOptions, Source
from topicd.core.json_parser import SlicedParser
from topicd.core.limits import MAX_COLUMNS
from topicd.core.storage.corpus_file import TOKENS_COLUMN
from topicd.models.options import TrainingOptions

MAX_WRAPPER_DEPTH = 4
MAX_KEYED_MB = 100
"""An object that is keyed by record or by column must be loaded into memory."""

KeyPath = tuple[str, ...]


class _ListInfo(NamedTuple):
    character_count: int
    length: int
    item_types: frozenset[type]


def read_json(source: Source) -> Iterator[Batch]:
    return read_records(source, _iter_value_chunks(source))


def read_wrapper_field(source: Source, name: str) -> Any:
    """Return the value of the key `name` beside "documents", or None. The file stays open; `source` is consumed."""
    try:
        chunks = chain([""], iter(partial(source.text.read, CHUNK_CHARACTERS), ""))
        if not any(f'"{name}"' in previous[-len(name) - 1 :] + chunk for previous, chunk in pairwise(chunks)):
            return None  # Searching is much faster than parsing.
        stream, value, has_documents = JsonStream(source.text, source.limits), None, False
        for key in stream.iter_keys() if stream.peek() == "{" else ():
            has_documents |= key == "documents"
            if key == name:
                value = stream.read_value()
            else:
                skip_value(source, stream)
        return value if has_documents else None
    finally:
        source.text.detach()


def _iter_value_chunks(source: Source) -> ValueChunks:
    stream = JsonStream(source.text, source.limits)
    if stream.peek() == "{":
        yield from _read_top_level_object(source)
    elif stream.peek() != "[":
        yield from stream.iter_value_chunks()
    else:
        yield from stream.iter_list_chunks()
        if stream.peek():
            raise build_malformed_error(
                f"More follows the list, on line {stream.line}. Send one list, or one string or object on each line."
            )


def _read_top_level_object(source: Source) -> ValueChunks:
    stream, lists = JsonStream(source.text, source.limits), dict[KeyPath, _ListInfo]()
    first_characters = _scan_object(source, stream, (), lists)
    if stream.peek() or first_characters.get(TEXT_COLUMN) == '"':
        return JsonStream(source.text, source.limits).iter_value_chunks()
    if ("documents",) in lists:
        first_characters = {key: value for key, value in first_characters.items() if key not in source.skipped_fields}
        option_names = {*TrainingOptions.model_fields, *ReadOptions.model_fields, "name"}
        if options := sorted(option_names & set(first_characters)):
            raise build_malformed_error(f'The JSON has {options} beside "documents". Send options as query parameters.')
        if others := [key for key in first_characters if key != "documents"]:
            source.add_warning("fields_left_out", f"Ignored {others[:10]}. Options are query parameters.")
        return _read_list_at(source, ("documents",))
    if ("columns",) in lists and ("data",) in lists and lists["data",].item_types == {list}:
        names = make_column_names([str(name) for chunk in _read_list_at(source, ("columns",)) for name in chunk])
        return _rows_to_objects(names, _read_list_at(source, ("data",)))
    are_columns = (
        len(first_characters) > 1
        and set(first_characters.values()) == {"["}
        and len({info.length for info in lists.values()}) == 1
        and not any(dict in info.item_types for info in lists.values())
    )
    lists.pop(("schema", "fields"), None)  # pandas describes its columns there.
    lists.pop(("schema", "primaryKey"), None)
    if lists and not are_columns:
        path = max(lists, key=lambda path: lists[path].character_count)
        if lists[path].character_count * 3 > stream.offset or (len(path) == 1 and dict in lists[path].item_types):
            if others := [".".join(other) for other, info in lists.items() if other != path and info.length]:
                source.add_warning("other_lists", f"Read the largest list, {'.'.join(path)!r}, and not {others[:10]}.")
            return _read_list_at(source, path)
    return split_into_batches(_iter_keyed_records(_load_object(source), are_columns=are_columns), lambda _: 0)


def _scan_object(source: Source, stream: JsonStream, path: KeyPath, lists: dict[KeyPath, _ListInfo]) -> dict[str, str]:
    """Add the next object's lists to `lists`, and return the first character of each of its values by key."""
    first_characters = {}
    for key in stream.iter_keys():
        first_characters[key], offset = stream.peek(), stream.offset
        if len(first_characters) > MAX_COLUMNS:  # Then the keys are record ids.
            source.limits.check_record_count(len(first_characters))
        if first_characters[key] == "[":
            length, item_types = 0, set[type]()
            for chunk in stream.iter_list_chunks():
                length += len(chunk)
                item_types.update(map(type, chunk))
                if key != TOKENS_COLUMN:
                    source.limits.check_record_count(length)
            lists[*path, key] = _ListInfo(stream.offset - offset, length, frozenset(item_types))
        elif first_characters[key] == "{" and len(path) < MAX_WRAPPER_DEPTH:
            _scan_object(source, stream, (*path, key), lists)
        else:
            stream.read_value()
    return first_characters


def _read_list_at(source: Source, path: KeyPath) -> ValueChunks:
    stream = JsonStream(source.text, source.limits)
    for target_key in path:
        for key in stream.iter_keys():
            if key == target_key:
                break
            skip_value(source, stream)
    if stream.peek() != "[":
        raise build_malformed_error(f"The JSON has the name {path[-1]!r} twice in one object. Remove one.")
    return stream.iter_list_chunks()


def skip_value(source: Source, stream: JsonStream) -> None:
    if stream.peek() == "[":
        for _ in stream.iter_list_chunks():
            pass
    elif stream.peek() == "{":
        _scan_object(source, stream, (), {})
    else:
        stream.read_value()


def _rows_to_objects(names: list[str], chunks: ValueChunks) -> ValueChunks:
    for rows in chunks:
        if any(len(row) != len(names) for row in rows):
            raise build_malformed_error(f'Each row of "data" needs one value for each of the {len(names)} "columns".')
        yield [dict(zip(names, row, strict=True)) for row in rows]


def _load_object(source: Source) -> dict[str, Any]:
    if source.file.seek(0, io.SEEK_END) > MAX_KEYED_MB * 2**20:
        raise build_malformed_error(
            f"JSON without a list of documents is read up to {MAX_KEYED_MB} MB. Save it as JSON Lines; "
            "in pandas, with to_json(orient='records', lines=True)."
        )
    source.text.seek(0)
    content: dict[str, Any] = SlicedParser(source.text.read(), DECODER).parse()
    return content


def _iter_keyed_records(content: dict[str, Any], *, are_columns: bool) -> Iterator[Any]:
    """Yield the records of an object that is keyed by column or by record id, or that is a single record."""
    value_types = set(map(type, content.values()))
    if are_columns:
        yield from (dict(zip(content, row, strict=True)) for row in zip(*content.values(), strict=True))
        return
    if value_types == {dict}:
        inner_keys = dict.fromkeys(chain.from_iterable(content.values()))
        if _score_as_column_names(content, inner_keys) >= _score_as_column_names(inner_keys, content):
            content = {key: {name: column.get(key) for name, column in content.items()} for key in inner_keys}
    elif value_types - {NoneType} == {str} and len(content) > 1 and not any(map(COMMON_COLUMN_NAME.fullmatch, content)):
        content = {key: {TEXT_COLUMN: text} for key, text in content.items()}
    else:
        yield from [content] if content else []
        return
    is_range_index = all(key == str(index) for index, key in enumerate(content))
    for key, record in content.items():
        yield record if is_range_index else {"index" if "id" in record else "id": key, **record}


def _score_as_column_names(keys: Collection[str], others: Collection[str]) -> tuple[bool, bool, bool]:
    """Return a sort key that is higher if `keys` resemble column names rather than record ids."""
    return any(map(COMMON_COLUMN_NAME.fullmatch, keys)), not all(map(str.isdigit, keys)), len(keys) < len(others)
