"""Telegram Desktop's JSON export, of one chat or of a whole account."""

import re
from collections.abc import Iterator
from typing import Any

from topicd.core.columns.cells import format_cell
from topicd.core.ingest.batches import Batch, build_malformed_error
from topicd.core.ingest.readers.chat_messages import Message, read_chat
from topicd.core.ingest.readers.json_layouts import skip_value
from topicd.core.ingest.readers.json_stream import JsonStream
from topicd.core.ingest.source import Source

MEMBER_PATHS = re.compile(r"(.*/)?result\.json")
_SCALAR_FIELDS = r'\s*\{(?:\s*"\w+"\s*:\s*(?:"(?:[^"\\]|\\.)*+"|[-.\w]+)\s*,)*+\s*'
_CHAT_START = re.compile(_SCALAR_FIELDS + r'"messages"\s*:\s*\[')
_ACCOUNT_START = re.compile(_SCALAR_FIELDS + r'"(?:personal_information|profile_pictures|contacts|(?:left_)?chats)"')
_MESSAGE_FIELDS = (r'"type"\s*:\s*"(message|service)"', r'"date"\s*:', r'"(from|actor)(_id)?"\s*:', r'"text"\s*:')
_ACCOUNT_NOTE = re.compile(r'\s*\{\s*"about"\s*:\s*"Here is the data you requested')

type _Chunk = tuple[dict[str, Any], list[Any]]
"""A chat's scalar fields, and some of its messages."""


def matches_head(head: str) -> bool:
    # An account's contacts may fill the head, before any message.
    if _ACCOUNT_NOTE.match(head):
        return True
    is_account = _ACCOUNT_START.match(head) and re.search(r'"list"\s*:\s*\[', head)
    return bool(is_account or _CHAT_START.match(head)) and all(re.search(field, head) for field in _MESSAGE_FIELDS)


def read_telegram(source: Source) -> Iterator[Batch]:
    return read_chat(source, MEMBER_PATHS, _iter_messages)


def _iter_messages(source: Source, _path: str) -> Iterator[Message]:
    # Two passes, because a chat's name follows its messages if the keys were sorted.
    chats = [chat for chat, _ in _iter_chunks(source)]
    has_several_chats = any(chat is not chats[0] for chat in chats)
    for chat, (_, items) in zip(chats, _iter_chunks(source), strict=True):
        channel = format_cell(chat.get("name") or chat.get("type")) or None
        id_prefix = f"{chat.get('id', channel)}/" if has_several_chats else ""  # An id is unique only within its chat.
        for item in items:
            if not isinstance(item, dict):
                raise build_malformed_error('An item of "messages" is not an object. Export the chat again.')
            yield Message(
                id=f"{id_prefix}{item['id']}" if "id" in item else None,
                date=format_cell(item.get("date")) or None,
                author=format_cell(item.get("from") or item.get("actor") or item.get("from_id")) or None,
                channel=channel,
                text="" if item.get("type") == "service" else _join_entities(item.get("text")),
            )


def _join_entities(text: Any) -> str:
    entities = text if isinstance(text, list) else [text]
    return "".join(format_cell(entity.get("text") if isinstance(entity, dict) else entity) for entity in entities)


def _iter_chunks(source: Source) -> Iterator[_Chunk]:
    stream = JsonStream(source.text, source.limits)
    while stream.peek():
        yield from _read_object(source, stream, ("chats", "left_chats"))


def _read_object(source: Source, stream: JsonStream, section_keys: tuple[str, ...] = ()) -> Iterator[_Chunk]:
    """Read a chat, or an account whose `section_keys` each have a list of chats."""
    if stream.peek() != "{":
        raise build_malformed_error(f"The chat on line {stream.line} is not a JSON object. Export it again.")
    fields: dict[str, Any] = {}
    for key in stream.iter_keys():
        if key == "messages" and stream.peek() == "[":
            yield from ((fields, items) for items in stream.iter_list_chunks())
        elif key in section_keys and stream.peek() == "{":
            yield from _read_section(source, stream)
        elif key in ("id", "name", "type"):
            fields[key] = stream.read_value()
        else:
            skip_value(source, stream)


def _read_section(source: Source, stream: JsonStream) -> Iterator[_Chunk]:
    for key in stream.iter_keys():
        if key == "list" and stream.peek() == "[":
            for _ in stream.iter_items():
                yield from _read_object(source, stream)
        else:
            skip_value(source, stream)
