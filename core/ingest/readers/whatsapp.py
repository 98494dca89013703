"""WhatsApp's text export from Android or iOS. A message extends from its timestamp to the next timestamp."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from topicd.core.ingest.batches import Batch
from topicd.core.ingest.readers.chat_messages import Message, read_chat
from topicd.core.ingest.readers.whatsapp_timestamps import HEADER, format_timestamp
from topicd.core.ingest.source import Source

MEMBER_PATHS = re.compile(r"(?i)(.*/)?(?!\d{8}-|DOC-\d{8}-WA)[^/]*\.txt")
"""Excludes the names that WhatsApp gives to attachments."""
MAX_TITLE_LINES = 4
MIN_HEADER_FRACTION = 0.2

_LRM = "\u200e"  # iOS writes this mark before its own text, in every language, and before a line with an attachment.
_DIRECTION_MARKS = re.compile("[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]")
_HEADER_NOISE = re.compile("[\u061c\u200e\u200f\ufeff]")
_AUTHOR = re.compile(r"(.{1,100}?):(?:\s|$)")
_QUOTE = re.compile('["“”„«»]')
_LOG_LEVEL = re.compile(r"(?i)\b(trace|debug|info|notice|warn|warning|error|fatal|critical)\b")
_EXPORT_MARKER = re.compile(r"\A.*(WhatsApp|end-to-end encrypted)|\u200e|: <Media omitted>")
_LOG_TIMESTAMP = re.compile(r"\[?\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d")
_MENTION = re.compile("@\u2068[^\u2068\u2069]*\u2069 ?")
# In any language: <Media omitted>, <attached: a.jpg>, <This message was edited>.
_TRAILING_NOTE = re.compile(r"<(?=[^<>]*[ \x80-\uffff])[^\W\d][^<>=]*>$")
_PLACEHOLDER = re.compile(
    r"(?i)(\S*-WA\d+\.\w+ \(.+\)|.+\.\w+ \((file attached|datei angehängt|archivo adjunto|fichier joint|"
    r"arquivo anexado|file allegato|bestand bijgevoegd|dosya ekli|файл добавлен)\)|"
    r"(image|video|audio|sticker|gif|contact card|(.+ )?document) omitted|null|missed (group )?(voice|video) call|"
    r"\w+ ?: https://maps\.google\.com/\S+|live location shared|waiting for this message|"
    r"messages and calls are end-to-end encrypted\..*|this message was deleted|you deleted this message|"
    r"diese nachricht wurde gelöscht|du hast diese nachricht gelöscht|se eliminó este mensaje|eliminaste este mensaje|"
    r"ce message a été supprimé|vous avez supprimé ce message|mensagem apagada|você apagou esta mensagem|"
    r"questo messaggio è stato eliminato|hai eliminato questo messaggio|dit bericht is verwijderd|"
    r"je hebt dit bericht verwijderd|bu mesaj silindi|bu mesajı sildiniz|pesan ini (telah )?dihapus|"
    r"данное сообщение удалено|вы удалили данное сообщение|تم حذف هذه الرسالة)\.?"
)
_DOCUMENT_NAME = re.compile(r"^.*\.(pdf|docx?|xlsx?|pptx?|txt|csv|zip)( •)? $")
_POLL_MARKUP = re.compile(r"\APOLL:$|^OPTION: | \(\d+ votes?\)$", re.MULTILINE)


class _MessageStart(NamedTuple):
    date: str
    author: str | None
    """None for a system notice on Android."""
    text: str
    has_attachment: bool
    punctuation: str


def matches_head(head: str) -> bool:
    """Logs and diaries also start lines with timestamps, but have log levels or no authors after them."""
    lines = [line for line in head.split("\n") if line.strip()]
    if not any(map(_parse_start, lines[: MAX_TITLE_LINES + 1])):
        return False
    starts = [(line, start) for line in lines if (start := _parse_start(line))]
    authors = [start.author for _, start in starts if start.author]
    if 2 * sum(bool(_LOG_LEVEL.search(author)) for author in authors) > len(authors):
        return False
    if len(starts) > 1 and _EXPORT_MARKER.search("\n".join(line for line, _ in starts)):
        return True
    has_enough_messages = 2 * len(authors) > len(starts) >= MIN_HEADER_FRACTION * len(lines)
    return has_enough_messages and not _LOG_TIMESTAMP.match(starts[0][0])


def read_whatsapp(source: Source) -> Iterator[Batch]:
    return read_chat(source, MEMBER_PATHS, _iter_messages)


def _iter_messages(source: Source, path: str) -> Iterator[Message]:
    channel = path.rpartition(".")[0].removesuffix("_chat").rstrip("/") or None
    start, lines, length, title_count = None, list[str](), 0, 0
    for line_number, line in enumerate(chain.from_iterable(source.iter_line_chunks()), 1):
        line = line.rstrip("\r\n")
        next_start = _parse_start(line)
        # A message may contain a line such as "14/03/2025 10:00 - Meeting", which only resembles a system notice.
        if next_start and (next_start.author or not start or next_start.punctuation == start.punctuation):
            if start:
                yield Message(None, start.date, start.author, channel, _extract_text(start, lines))
            start, lines, length = next_start, [next_start.text], len(next_start.text)
        elif start:
            lines.append(line)
            length += len(line) + 1
            source.limits.check_document_length(length, f"The message that includes line {line_number}")
        else:
            title_count += bool(line.strip())
    if title_count:
        source.add_warning("title_rows", f"Skipped {title_count} line(s) outside any message.")
    if start:
        yield Message(None, start.date, start.author, channel, _extract_text(start, lines))


def _parse_start(line: str) -> _MessageStart | None:
    header = HEADER.match(_HEADER_NOISE.sub("", line).replace("\u202f", " ").replace("\xa0", " "))
    if not header:
        return None
    offset = header.end()
    for mark in _HEADER_NOISE.finditer(line):  # Convert the offset to an index of `line`.
        offset += mark.start() < offset
    author, text = None, ""
    # An unclosed quote is part of a notice: Ann changed the subject to "Trip: Rome".
    if (match := _AUTHOR.match(line, offset)) and len(_QUOTE.findall(match[1])) % 2 == 0:
        author, text = " ".join(_DIRECTION_MARKS.sub("", match[1]).removeprefix("~").split()), line[match.end() :]
    punctuation = re.sub(r"[^\[,/-]", "", header[0])
    return _MessageStart(format_timestamp(header), author, text, line.startswith(f"{_LRM}["), punctuation)


def _extract_text(start: _MessageStart, lines: list[str]) -> str:
    """Return the text that the author wrote, without the text that WhatsApp added."""
    if not start.author:
        return ""
    if start.punctuation.startswith("[") and lines[0].startswith(_LRM):
        lines[0] = "POLL:" if lines[0] == f"{_LRM}POLL:" else ""
    if start.has_attachment and _LRM in lines[-1]:
        lines[-1] = _DOCUMENT_NAME.sub("", lines[-1].partition(_LRM)[0])
    lines = _DIRECTION_MARKS.sub("", _MENTION.sub("", "\n".join(lines))).strip().split("\n")
    for index in {0, len(lines) - 1}:
        lines[index] = _TRAILING_NOTE.sub("", lines[index].rstrip()).rstrip()
    text = "\n".join(lines[1:] if _PLACEHOLDER.fullmatch(lines[0]) else lines)
    return (_POLL_MARKUP.sub("", text) if lines[0] == "POLL:" else text).strip()
