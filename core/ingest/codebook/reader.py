"""A codebook from a file, or from the JSON value of a request's field. Errors and warnings quote no example."""

import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from pydantic import ValidationError

from topicd.core.columns.cells import replace_surrogates
from topicd.core.ingest.codebook.columns import classify_name
from topicd.core.ingest.codebook.table import DraftEntry, NumberedRow, build_codebook_error, parse_table, split_examples
from topicd.core.ingest.readers.delimited import iter_delimited_rows
from topicd.core.ingest.readers.json_stream import JsonStream
from topicd.core.ingest.readers.spreadsheet import iter_workbook_rows
from topicd.core.ingest.source import Source
from topicd.core.ingest.upload import Upload
from topicd.core.limits import TooLargeError
from topicd.models.codebook import MAX_TOPICS, CodebookEntry, normalize_label, validate_codebook

MAX_FILE_MB = 10
MAX_ROWS = 20_000
MAX_CELLS = 500_000
_ENTRY_EXAMPLE = '{"label": "Refunds", "description": "...", "examples": ["..."], "parent": "Billing"}'


class ParsedCodebook(NamedTuple):
    entries: list[CodebookEntry]
    warnings: list[dict[str, str]]


def read_codebook(upload: Upload) -> ParsedCodebook:
    with upload.open_source() as (source, file_format):
        if source.file.seek(0, io.SEEK_END) > MAX_FILE_MB * 2**20:
            raise _build_size_error(f"{MAX_FILE_MB} MB")
        if file_format in ("json", "jsonl"):
            values = list(chain.from_iterable(JsonStream(source.text, source.limits).iter_value_chunks()))
            entries = parse_codebook(values[0] if len(values) == 1 else values)
        else:
            rows = _read_rows(source, file_format)
            entries = _validate_entries(parse_table(source, rows) if rows else [])
        if not entries:
            raise build_codebook_error("The codebook has no entry. Give at least one label.")
        return ParsedCodebook(entries, source.warnings)


def _read_rows(source: Source, file_format: str) -> list[NumberedRow]:
    rows: Iterator[NumberedRow]
    if file_format == "text":
        lines = enumerate(chain.from_iterable(source.iter_line_chunks()), 1)
        rows = ((number, [line]) for number, line in lines if line.strip())
    elif file_format in ("csv", "excel"):
        grid = iter_delimited_rows(source) if file_format == "csv" else iter_workbook_rows(source)
        rows = ((line, cells) for line, cells, _ in grid)
    else:
        raise build_codebook_error(f"The file's format is {file_format}. A codebook is JSON, CSV, Excel or plain text.")
    is_code_fence = re.compile(r"\s*```\w*\s*").fullmatch  # Around a table that was copied from a chat.
    head: list[NumberedRow] = list(islice((row for row in rows if not is_code_fence("".join(row[1]))), MAX_ROWS + 1))
    if len(head) > MAX_ROWS or len(head) * max((len(cells) for _, cells in head), default=0) > MAX_CELLS:
        raise _build_size_error(f"{MAX_ROWS:,} rows or {MAX_CELLS:,} cells")
    return head


def parse_codebook(value: Any) -> list[CodebookEntry]:
    """`value` is parsed JSON: a list of objects or labels, an object around one, or descriptions by label."""
    if isinstance(value, dict):
        if wrapped := [
            value[key] for key in ("codebook", "items", "codes", "topics") if isinstance(value.get(key), list)
        ]:
            value = wrapped[0]
        elif "label" in value:
            value = [value]
        elif all(isinstance(item, dict | str | None) for item in value.values()):
            value = [
                {"label": label} | (item if isinstance(item, dict) else {"description": item})
                for label, item in value.items()
            ]
    if not isinstance(value, list):
        raise build_codebook_error(f"codebook must be a list of entries such as {_ENTRY_EXAMPLE}.")
    _check_entry_count(len(value))
    return _validate_entries([_parse_item(f"codebook[{index}]", item) for index, item in enumerate(value)])


def _parse_item(location: str, item: Any) -> DraftEntry:
    if not isinstance(item, dict):
        return DraftEntry(location, _to_string(location, "label", item))
    fields: dict[str, Any] = {}
    for key, value in item.items():
        if key == "id":  # A topic's id is its entry's index.
            continue
        role = classify_name(key)
        if role is None or role in fields:
            raise build_codebook_error(f"{location} has the unexpected key {key[:50]!r}. An entry is {_ENTRY_EXAMPLE}.")
        fields[role] = value
    if "label" not in fields and "parent" not in item:  # Such as `category`, alone.
        fields["label"] = fields.pop("parent", None)
    examples = fields.pop("examples", None)
    if not isinstance(examples, list):
        examples = split_examples(_to_string(location, "examples", examples))
    texts = {name: _to_string(location, name, fields.get(name)) for name in ("label", "description", "parent")}
    examples = [_to_string(location, "examples", example) for example in examples]
    return DraftEntry(location, **texts, examples=list(filter(None, examples)))


def _to_string(location: str, name: str, value: Any) -> str:
    if isinstance(value, list | dict):
        raise build_codebook_error(f"{location}: {name} has a nested value. An entry is {_ENTRY_EXAMPLE}.")
    return "" if value is None else replace_surrogates(str(value)).strip()


def _validate_entries(drafts: Sequence[DraftEntry]) -> list[CodebookEntry]:
    _check_entry_count(len(drafts))
    entries, locations = [], dict[str, str]()
    for draft in drafts:
        texts = {name: " ".join(getattr(draft, name).split()) for name in ("label", "description", "parent")}
        if not (label := texts["label"]):
            raise build_codebook_error(f"{draft.location} has no label. Add one, or delete the entry.")
        if (first := locations.setdefault(normalize_label(label), draft.location)) != draft.location:
            detail = f"{draft.location} repeats the label {label[:200]!r} of {first}. Rename one, or join them."
            raise build_codebook_error(detail)
        try:
            entries.append(CodebookEntry(**texts, examples=draft.examples))
        except ValidationError as error:
            [cause, *_] = error.errors()
            message = cause["msg"].removeprefix("Value error, ")
            raise build_codebook_error(
                ": ".join(map(str, [draft.location, *cause["loc"][:1], message])) + "."
            ) from None
    try:
        return validate_codebook(entries)
    except ValueError as error:
        raise build_codebook_error(f"{error}.") from None


def _check_entry_count(entry_count: int) -> None:
    if entry_count > MAX_TOPICS:
        raise _build_size_error(f"{MAX_TOPICS:,} entries")


def _build_size_error(limit: str) -> TooLargeError:
    detail = f"The codebook has over {limit}. Shorten it. To learn from labelled documents, use label_column."
    return TooLargeError("codebook_too_large", detail)
