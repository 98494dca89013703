"""Replacing HTML with whitespace. Every character keeps its offset, so that spans refer to the original text."""

import html
import re
from functools import lru_cache

from topicd.models.text.addresses import ADDRESS_CHARACTER
from topicd.models.text.blocks import find_matches, replace_matches

FILLER = "\N{SOFT HYPHEN}"
"""Pads a decoded entity or a tag within a word. It does not split a word, and normalization removes it."""

_ATTRIBUTE = r"""\s++[\w:-]{1,100}+=(?:"[^"<>]*+"|'[^'<>]*+'|[^\s<>]{1,100000}+)"""
_TAG = re.compile(
    r"<(?:!--[^<>]*+(?<=[-\]])>|!doctype[^<>]*+>"
    rf"|/?([a-z][a-z0-9]{{0,40}}+(?::[a-z]{{1,40}}+)?)(?:{_ATTRIBUTE}){{0,100}}+\s*+/?>)",
    re.I,
)
_LINE_BREAKS = {"br", "p", "div", "li", "tr", "blockquote"}
_INLINE_TAGS = {"span", "b", "i", "u", "em", "strong", "font", "mark"}
_ADDRESS_REMAINDER = re.compile(rf"(?<=@)|(?:(?<=>)|(?<={ADDRESS_CHARACTER}))(?:{ADDRESS_CHARACTER}|</?[a-z]++>)*+@")

_CODE_TAG = re.compile(r"<(/?)(script|style)(?:\s[^<>]{0,1000}+)?>", re.I)
_CODE_START = re.compile(
    r"""\s*+(?:<!|/[/*]|[{\[]\s*+["{\[]|@[a-z]|["']use\ |[(!;]++\ ?(?:function|async|\()
    |(?:var|let|const)\ [\w$]++\ ?[=,;]
    |function\ ?[\w$]*+\ ?\(|(?:if|for|while)\ ?\(|try\ ?\{|import\ [^\n]{0,80}?["']|[\w$.]++(?:[(\[]|\ ?=)
    |[\w\s.,:#*>+~="\[\]()\\-]{1,300}+\{\s*+[\w-]++\s*+:)""",
    re.X | re.A,
)
_CODE_START_LENGTH = 2000
_ENTITY = re.compile(r"&(?:amp;){0,3}(#\d{1,7};?|#[xX][0-9a-fA-F]{1,6};|[a-zA-Z0-9]{2,32};)")
_AMPERSAND_IN_TERM = re.compile(r"(?:(?<=\b[A-Za-z])|(?<=\b[A-Za-z]{2}))&(?:amp;)++[A-Za-z][A-Z]?\b(?!=)", re.A)
_JOINING_CHARACTER = re.compile(rf"(?!['’!*]){ADDRESS_CHARACTER}|[@＠﹫]")


def blank_markup(text: str) -> str:
    if "<" in text:
        text = replace_matches(_TAG, _blank_tag, _blank_code(text), "<")
    if "&" in text:
        text = replace_matches(_ENTITY, _decode_entity, text, "&")
    return text


def _blank_code(text: str) -> str:
    """Blank script and style elements. A text that only mentions such a tag keeps its words, and the tag's name."""
    if not (tags := list(find_matches(_CODE_TAG, text))):
        return text
    segments, position = [], 0
    for tag, next_tag in zip(tags, [*tags[1:], None], strict=False):
        if tag.start() >= position and not tag[1] and (end := _find_code_end(text, tag, next_tag)):
            segments += [text[position : tag.start()], " " * (end - tag.start())]
            position = end
    return "".join([*segments, text[position:]])


def _find_code_end(text: str, tag: re.Match[str], next_tag: re.Match[str] | None) -> int | None:
    start, limit = tag.end(), next_tag.start() if next_tag else len(text)
    is_code = _CODE_START.match(text, start, min(limit, start + _CODE_START_LENGTH))
    if next_tag and next_tag[1] and next_tag[2].lower() == tag[2].lower():
        follows_tag = text[max(tag.start() - 100, 0) : tag.start()].rstrip().endswith(">")
        return next_tag.end() if is_code or follows_tag or start == limit else None
    # An element that is never closed, as in a truncated page, ends with its last statement or rule.
    return max(text.rfind("}", start, limit), text.rfind(";", start, limit)) + 1 if is_code else None


def _blank_tag(tag: re.Match[str]) -> str:
    name, text = (tag[1] or "").lower(), tag.string
    if name in _LINE_BREAKS:
        return "\n".ljust(len(tag[0]))
    if name == "wbr" or (name in _INLINE_TAGS and _is_within_address(text, tag.start(), tag.end())):
        return FILLER * len(tag[0])
    return f" {tag[1]} " if tag[0].lower() in ("<script>", "<style>") else " " * len(tag[0])


def _is_within_address(text: str, start: int, end: int) -> bool:
    context = text[max(start - 1, 0) : start] + text[end : end + 80]
    return "@" in context and bool(_ADDRESS_REMAINDER.match(context, 1))


def _decode_entity(entity: re.Match[str]) -> str:
    if entity[1] == "amp;" and _AMPERSAND_IN_TERM.match(entity.string, entity.start()):
        return "&".ljust(len(entity[0]), FILLER)
    return _decode_reference(entity[1], len(entity[0]))


@lru_cache(maxsize=1024)
def _decode_reference(reference: str, length: int) -> str:
    characters = html.unescape(f"&{reference}")
    return characters.ljust(length, FILLER if characters.isalpha() or _JOINING_CHARACTER.match(characters) else " ")
