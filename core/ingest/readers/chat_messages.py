"""The records of a chat export, which is one file or several members of a zip."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from topicd.core.ingest.batches import TEXT_COLUMN, Batch, to_batches
from topicd.core.ingest.readers.archive import list_members, read_members
from topicd.core.ingest.readers.decompression import ZIP_MAGIC, open_zip
from topicd.core.ingest.readers.documents import TEXT_EXTRACTORS
from topicd.core.ingest.source import Source

_OPTIONAL_COLUMNS = ("id", "channel")
_DOCUMENT_SUFFIXES = tuple(TEXT_EXTRACTORS)


class Message(NamedTuple):
    id: str | None
    date: str | None
    author: str | None
    channel: str | None
    text: str
    """Empty for a system notice or media without a caption, so that the record is counted as skipped."""


def is_zip(source: Source) -> bool:
    source.file.seek(0)
    return source.file.read(4) in ZIP_MAGIC


def read_chat(
    source: Source, pattern: re.Pattern[str], read: Callable[[Source, str], Iterable[Message]]
) -> Iterator[Batch]:
    """Apply `read` to the members of a zip that match `pattern`, or else to the file itself, with an empty path."""
    source.declared_text_columns.append(TEXT_COLUMN)
    if is_zip(source):
        paths = (path for path, _ in list_members(open_zip(source.file, source.limits), source))
        document_paths = (path for path in paths if path.lower().endswith(_DOCUMENT_SUFFIXES))
        if others := [path for path in document_paths if not pattern.fullmatch(path)]:
            source.add_warning("files_left_out", f"Read the chat, and skipped {len(others)} file(s): {others[:10]}.")
    messages = read_members(source, pattern.fullmatch, read) if is_zip(source) else read(source, "")
    return to_batches(
        {name: value for name, value in message._asdict().items() if value or name not in _OPTIONAL_COLUMNS}
        for message in messages
    )
