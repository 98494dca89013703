"""Slack's export: a directory for each channel with a JSON file for each day, and `users.json`."""

import html
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import chain
from pathlib import PurePosixPath
from typing import Any

from topicd.core.columns.cells import format_cell
from topicd.core.ingest.batches import Batch, build_malformed_error
from topicd.core.ingest.readers.archive import read_members
from topicd.core.ingest.readers.chat_messages import Message, is_zip, read_chat
from topicd.core.ingest.readers.json_stream import JsonStream
from topicd.core.ingest.source import Source

MEMBER_PATHS = re.compile(r"(.*/)?\d{4}-\d\d-\d\d\.json")
_USERS_PATHS = re.compile(r"(.*/)?(org_)?users\.json")
_TIMESTAMP = r"\d{9,10}\.\d+"
_HEAD_PATTERNS = (r"\A\s*\[\s*\{", r'"type"\s*:\s*"message"', rf'"ts"\s*:\s*"{_TIMESTAMP}"')
# Every other subtype is a notice, such as channel_join, or a copy of an edited message.
_WRITTEN_SUBTYPES = (None, "thread_broadcast", "reply_broadcast", "me_message", "file_share")
_MENTION = re.compile(r"<[@#!][^<>]*> ?")
_LINK = re.compile(r"<(?:[^<>|]*\|)?([^<>]*)>")
_EMOJI_CODE = re.compile(r":(?:[a-z][a-z\d_+-]*|[+-]1|100):(?!\w)")

type _Object = dict[str, Any]


def matches_head(head: str) -> bool:
    return all(re.search(pattern, head) for pattern in _HEAD_PATTERNS)


def read_slack(source: Source) -> Iterator[Batch]:
    users = (
        read_members(source, _USERS_PATHS.fullmatch, lambda member, _: _iter_objects(member)) if is_zip(source) else ()
    )
    names, bot_ids, bot_message_count = dict[str, str](), {"USLACKBOT"}, 0
    for user in users:
        user_id = format_cell(user.get("id"))
        names[user_id] = _get_name(user.get("profile")) or _get_name(user)
        if user.get("is_bot"):
            bot_ids.add(user_id)

    def iter_messages(member: Source, path: str) -> Iterator[Message]:
        nonlocal bot_message_count
        directory_name = PurePosixPath(path).parent.name
        for item in _iter_objects(member):
            user_id, timestamp = format_cell(item.get("user")), format_cell(item.get("ts"))
            channel = directory_name or format_cell(item.get("channel")) or None
            is_bot = bool(item.get("bot_id")) or item.get("subtype") == "bot_message" or user_id in bot_ids
            bot_message_count += is_bot
            is_written = not is_bot and item.get("subtype") in _WRITTEN_SUBTYPES
            yield Message(
                id=f"{channel}/{timestamp}" if channel else timestamp,
                date=_format_timestamp(timestamp),
                author=names.get(user_id) or _get_name(item.get("user_profile")) or user_id or None,
                channel=channel,
                text=_remove_markup(format_cell(item.get("text"))) if is_written else "",
            )

    yield from read_chat(source, MEMBER_PATHS, iter_messages)
    if bot_message_count:
        source.add_warning("bot_messages", f"Skipped {bot_message_count:,} message(s) from bots and apps.")


def _iter_objects(source: Source) -> Iterator[_Object]:
    stream = JsonStream(source.text, source.limits)
    while first_character := stream.peek():
        for item in chain.from_iterable(stream.iter_list_chunks()) if first_character == "[" else [None]:
            if not isinstance(item, dict):
                raise build_malformed_error("The file is not a list of JSON objects. Export it from Slack again.")
            yield item


def _get_name(profile: Any) -> str:
    return format_cell(profile.get("real_name") or profile.get("name")) if isinstance(profile, dict) else ""


def _format_timestamp(timestamp: str) -> str | None:
    is_valid = re.fullmatch(_TIMESTAMP, timestamp)
    return datetime.fromtimestamp(float(timestamp), UTC).isoformat(timespec="seconds") if is_valid else None


def _remove_markup(text: str) -> str:
    """Remove mentions and emoji codes, and replace each link with its label, or else its URL."""
    return html.unescape(_EMOJI_CODE.sub("", _LINK.sub(r"\1", _MENTION.sub("", text)))).strip()
