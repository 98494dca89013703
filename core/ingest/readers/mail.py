"""E-mail in mbox and .eml files. A record is a message, which the standard library's `email` parses.

`mailbox.mbox` is not used: it needs a path, and splits a message at any line of its body that starts with "From ".
"""

import email
import email.policy
import email.utils
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from email.message import Message
from itertools import chain, dropwhile, pairwise

from topicd.core.ingest.batches import Batch, Record, build_malformed_error, to_batches
from topicd.core.ingest.readers.decompression import translate_parser_errors
from topicd.core.ingest.readers.documents import convert_html_to_text
from topicd.core.ingest.source import Source

MAX_ATTACHMENT_BYTES = 2**25
"""A message is parsed only up to this size plus the document length limit. Its text precedes its attachments."""
MAX_HEADER_CHARACTERS = 20_000  # Decoding a header takes quadratic time.
_HEADER_COLUMNS = {"date": "date", "from": "sender", "to": "recipients", "message-id": "id"}
_HEADER = r"[A-Za-z][\w.-]*:"
_SEPARATOR = r"From (?:\S* *$|(?:-|[^\s@]+@\S+) |.* \d\d:\d\d:\d\d)"
_MBOX_HEAD = re.compile(rf"\s*(?>{_SEPARATOR}.*)\n(?:{_HEADER}.*\n(?:[ \t].*\n)*)*?(?i:from|date): ", re.MULTILINE)
_HEADER_BLOCK = re.compile(rf"(?:{_HEADER}.*\n(?:[ \t].*\n)*)+")
_match_header = re.compile(_HEADER.encode()).match
_match_separator = re.compile(_SEPARATOR.encode()).match
_match_escaped_from = re.compile(rb">+From ").match


def matches_mbox_head(head: str) -> bool:
    return _MBOX_HEAD.match(head) is not None


def matches_eml_head(head: str) -> bool:
    block = _HEADER_BLOCK.match(head)
    return block is not None and all(f"\n{name}:" in f"\n{block[0].lower()}" for name in ("from", "message-id"))


def read_mbox(source: Source) -> Iterator[Batch]:
    return to_batches(_iter_records(source, is_mbox=True))


def read_eml(source: Source) -> Iterator[Batch]:
    return to_batches(_iter_records(source, is_mbox=False))


def _iter_records(source: Source, *, is_mbox: bool) -> Iterator[Record]:
    source.declared_text_columns.extend(("subject", "body"))
    # Each MIME part declares its charset, so the file is read as bytes unless it was saved again as UTF-16 or UTF-32.
    is_transcoded = source.has_wide_encoding
    parser = _MessageParser("utf-8" if is_transcoded else source.options.encoding)
    max_bytes = MAX_ATTACHMENT_BYTES + source.limits.max_document_characters
    lines = _iter_lines(source, max_bytes, is_transcoded=is_transcoded)
    invalid_count = first_invalid_number = 0
    for number, content in enumerate(_split_messages(lines, max_bytes, is_mbox=is_mbox), 1):
        if number == 1 and not _match_header(content):
            if b"\0" in content[:8]:
                raise source.build_encoding_error(UnicodeError())
            raise build_malformed_error("The file does not start with mail headers. Export it again as mbox or .eml.")
        with translate_parser_errors(f"Message {number} has invalid headers or MIME structure. Remove it."):
            record = parser.parse_message(content)
        source.limits.check_document_length(len(record["body"] or ""), f"Message {number}")
        if parser.has_invalid_bytes:
            invalid_count, first_invalid_number = invalid_count + 1, first_invalid_number or number
        yield record
    if invalid_count:
        source.add_warning(
            "wrong_charset",
            f"{invalid_count} message(s), from message {first_invalid_number}, have bytes that are invalid in their "
            "charset and became U+FFFD. For messages that declare none, add an option such as encoding=cp1252.",
        )


def _iter_lines(source: Source, max_length: int, *, is_transcoded: bool) -> Iterator[bytes]:
    """Yield the lines with LF line endings and without a byte-order mark."""
    if is_transcoded:
        for line in chain.from_iterable(source.iter_line_chunks()):
            yield line.removeprefix("\ufeff").rstrip("\r\n").encode() + b"\n"
        return
    source.file.seek(0)
    text = io.TextIOWrapper(source.file, "latin-1")
    try:
        while line := text.readline(max_length):
            yield line.encode("latin-1").removeprefix(b"\xef\xbb\xbf")
    finally:
        with suppress(ValueError):  # After an error, the file may be closed before this generator is.
            text.detach()


def _split_messages(lines: Iterable[bytes], max_bytes: int, *, is_mbox: bool) -> Iterator[bytes]:
    content = bytearray()
    for line, next_line in pairwise(chain(dropwhile(bytes.isspace, lines), [b""])):
        if (is_mbox or not content) and _match_separator(line) and _match_header(next_line):
            if content:
                yield bytes(content)
            content.clear()
        elif len(content) < max_bytes:
            content += line[1:] if is_mbox and _match_escaped_from(line) else line
    if content:
        yield bytes(content)


class _MessageParser:
    def __init__(self, default_charset: str) -> None:
        self._default_charset = default_charset
        self.has_invalid_bytes = False
        """Whether the last message had bytes that were replaced."""

    def parse_message(self, content: bytes) -> Record:
        self.has_invalid_bytes = False
        message = email.message_from_bytes(content)  # `policy.default` is slower, and raises on malformed addresses.
        headers = {name.lower(): value for name, value in message.raw_items()}
        record: Record = {"subject": self._decode_header(headers.get("subject", ""))}
        record["body"] = self._extract_text(message)
        record |= {
            column: self._decode_header(headers[name]) for name, column in _HEADER_COLUMNS.items() if name in headers
        }
        if message_id := record.get("id"):
            record["id"] = message_id.strip("<>")
        # Other spellings are left to the column's date parser. `email` would treat PM as a time zone.
        if (date := record.get("date")) and not re.search(r"(?i)\d\s?[ap]m\b", date):
            with suppress(ValueError, OverflowError):
                record["date"] = email.utils.parsedate_to_datetime(date).isoformat()
        return record

    def _decode_header(self, value: str) -> str:
        text = " ".join(self._decode_bytes(value.encode("ascii", "surrogateescape"), None).split())
        if "=?" not in text:
            return text
        return str(email.policy.default.header_factory("subject", text[:MAX_HEADER_CHARACTERS]))

    def _extract_text(self, part: Message) -> str:
        """Return the text of `part` without attachments. Of alternatives, plain text is preferred."""
        if part.is_multipart():
            children = [
                child for child in part.get_payload() if isinstance(child, Message) and not _is_attachment(child)
            ]
            if part.get_content_subtype() != "alternative":
                return "\n\n".join(filter(None, map(self._extract_text, children)))
            children.sort(key=lambda child: child.get_content_type() != "text/plain")
            return next(filter(None, map(self._extract_text, children)), "")
        # A multipart whose boundary never occurs, as in list archives that strip attachments, has a plain body.
        if part.get_content_type() not in ("text/plain", "text/html") and part.get_content_maintype() != "multipart":
            return ""
        payload = part.get_payload(decode=True)
        assert isinstance(payload, bytes)
        text = self._decode_bytes(payload, part.get_content_charset()).replace("\r\n", "\n")
        return convert_html_to_text(text) if part.get_content_subtype() == "html" else text.strip()

    def _decode_bytes(self, content: bytes, charset: str | None) -> str:
        if charset is None or charset == "us-ascii":
            charset = self._default_charset
        try:
            return content.decode(charset)
        except UnicodeDecodeError:
            self.has_invalid_bytes = True
            return content.decode(charset, "replace")
        except LookupError:  # Such as "unknown-8bit".
            return self._decode_bytes(content, None)


def _is_attachment(part: Message) -> bool:
    return part.get_content_disposition() == "attachment" or part.get_filename() is not None
