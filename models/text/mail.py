"""Separating a message's body from its headers, quoted messages and signature.

Each rule is narrow, because text that it removes by mistake is silently missing from θ.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from topicd.models.text.signatures import find_signature_start
from topicd.models.text.threads import blank_attributions, find_thread_start, is_attribution_line


class Message(NamedTuple):
    body: str
    """The text with everything else replaced by whitespace. Every character keeps its offset."""
    subject: str = ""
    """The subject line, repeated so that it has _SUBJECT_WEIGHT together with any copy in `body`."""
    quoted: str = ""
    """Quoted lines that the author replies to inline. They indicate the topic, unlike a trailing thread."""


_HEADER = re.compile(r"([A-Za-z][\w.-]{0,40}):[ \t](.*+\n(?:[ \t]++\S.*+\n)*+)")
_HEADER_BLOCK = re.compile(rf"(?:{_HEADER.pattern}){{2,}}\r?\n")
_SENDER = re.compile(r"^From: .*@", re.MULTILINE)
_ROUTING_HEADER = re.compile(
    r".*[-.].*|from|to|b?cc|date|sent|sender|received|path|references|newsgroups|distribution|expires|lines|"
    r"organi[sz]ation|originator|approved|supersedes|disclaimer",
    re.I,
)
_REPLY = re.compile(r"\s*(?:re|aw|sv):", re.I)
_SUBJECT_WEIGHT = 3  # a subject line says more about a message than any line of its body

_MAX_HEADER_LENGTH = 50_000

_QUOTE_MARKS = (">", " >", "  >", "   >")
_COMPARISON = re.compile(r" *>=? ?[$€£]?\d")  # as in ">3 weeks late"
# With fewer words than this, as in "see below", the quoted message is the content.
_MIN_BODY_WORDS = 4


def parse_message(text: str) -> Message:
    if "\n" not in text and "wrote:" not in text and "--" not in text:
        return Message(text)
    headers = _HEADER_BLOCK.match(text, 0, _MAX_HEADER_LENGTH)
    # Only a sender's address distinguishes mail from a form whose "Field: value" lines are its content.
    block = headers[0] if headers and _SENDER.search(headers[0]) else ""
    subject = "".join(value for name, value in _HEADER.findall(block) if name.lower() == "subject")
    weighted_subject = subject * (_SUBJECT_WEIGHT - (not _REPLY.match(subject)))
    body, quoted = _parse_body(text[len(block) :], is_mail=bool(block))
    return Message((_HEADER.sub(_blank_header, block) + body).ljust(len(text)), weighted_subject, quoted)


@lru_cache(maxsize=256)
def _is_routing_header(name: str) -> bool:
    return bool(_ROUTING_HEADER.fullmatch(name))


def _blank_header(header: re.Match[str]) -> str:
    """Return `header` with only its value, or all blank if it is a routing header or a reply's subject."""
    return ("\n" if _is_routing_header(header[1]) or _REPLY.match(header[2]) else header[2]).rjust(len(header[0]))


def _parse_body(text: str, *, is_mail: bool) -> tuple[str, str]:
    """Return the body, at its original offsets, and the quoted lines that it replies to inline."""
    text, thread_start = blank_attributions(text)
    thread_start = find_thread_start(text[:thread_start])
    if _has_enough_words(text[:thread_start]):
        text = text[:thread_start]
    lines = [
        " " * len(line)
        if ("@" in line or (":" in line and " wr" in line)) and is_attribution_line(line, is_mail)
        else line
        for line in text.rstrip().split("\n")
    ]
    quotes = {index: line for index, line in enumerate(lines) if line.startswith(_QUOTE_MARKS)}
    body = [" " * len(line) if index in quotes else line for index, line in enumerate(lines)] if quotes else lines
    if quotes and (not _has_enough_words(" ".join(body)) or (not is_mail and _is_list_or_comparison(lines, quotes))):
        body, quotes = lines, {}
    while body and not body[-1].strip():
        body.pop()
    signature_start = find_signature_start(body, is_mail=is_mail)
    if signature_start < len(body) and (is_mail or _has_enough_words(" ".join(body[:signature_start]))):
        body = body[:signature_start]
    last_index = next((index for index in reversed(range(len(body))) if body[index].strip()), 0)
    return "\n".join(body), "\n".join(line for index, line in quotes.items() if index < last_index)


def _is_list_or_comparison(lines: list[str], quotes: dict[int, str]) -> bool:
    """Return whether `>` means "more than", or marks items that the author introduces with a colon."""
    first = min(quotes)
    introduction = "".join(lines[max(first - 2, 0) : first]).rstrip()
    is_introduced = introduction.endswith((":", "：")) and not introduction.endswith(("wrote:", "writes:"))
    is_nested = any(line.startswith((">>", "> >")) for line in quotes.values())
    return (is_introduced and not is_nested) or all(_COMPARISON.match(line) for line in quotes.values())


def _has_enough_words(text: str) -> bool:
    # Scripts without spaces have about two characters a word.
    words = text.split(maxsplit=_MIN_BODY_WORDS)
    return len(words) >= _MIN_BODY_WORDS or (not text.isascii() and len("".join(words)) >= 3 * _MIN_BODY_WORDS)
