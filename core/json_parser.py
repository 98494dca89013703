"""Parsing of large JSON in slices. The standard decoder holds the GIL for a whole call, even in a thread."""

import json
import re
from collections.abc import Callable
from typing import Any

SLICE_CHARACTERS = 2**16
SLICE_NESTING = 8
"""A member that is nested more deeply is parsed one level at a time."""

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_SPACE = re.compile(rf"[ \t\r\n]{{0,{SLICE_CHARACTERS}}}")
_STRING_PATTERN = re.compile(_STRING)

Container = list[Any] | dict[str, Any]
JsonPath = tuple[str | int, ...]


def _compile_members_pattern() -> re.Pattern[str]:
    """Return a regex for complete comma-separated members of a container. The decoder checks their syntax."""
    content = rf'(?:[^"\[\]{{}}]++|{_STRING})*+'
    for _ in range(SLICE_NESTING - 1):
        content = rf'(?:[^"\[\]{{}}]++|{_STRING}|[\[{{]{content}[\]}}])*+'
    member = rf'(?:[^"\[\]{{}},]++|{_STRING}|[\[{{]{content}[\]}}])++(?=[,\]}}])'
    return re.compile(rf"{member}(?:,{member})*+")


_MEMBERS = _compile_members_pattern()


class SlicedParser:
    """Equivalent to `decoder.decode(text)`, except that the decoder's object hooks are not supported."""

    def __init__(
        self,
        text: str,
        decoder: json.JSONDecoder,
        check: Callable[[SlicedParser, JsonPath, Container], None] = lambda *_: None,
    ) -> None:
        """`check` is called whenever a container has grown, and may raise to end the parsing."""
        self._text, self._decoder, self._check_container = text, decoder, check
        self._position = 0
        self.value_count = self.container_count = self.key_count = 0

    def parse(self) -> Any:
        self.value_count += 1
        value = self._parse_value(())
        if self._peek():
            raise self._build_error("Extra data")
        return value

    def _parse_value(self, path: JsonPath) -> Any:
        if (opening := self._peek()) not in ("[", "{"):
            value, self._position = self._decoder.raw_decode(self._text, self._position)
            return value
        container: Container = [] if opening == "[" else {}
        closing = "]" if opening == "[" else "}"
        self.container_count += 1
        self._position += 1
        if self._peek() != closing:
            while True:
                if not self._add_slice(container, opening, closing):
                    self._add_member(container, path)
                self._check_container(self, path, container)
                if self._peek() == closing:
                    break
                self._skip_delimiter(",")
        self._position += 1
        return container

    def _add_slice(self, container: Container, opening: str, closing: str) -> bool:
        """Add the members that are entirely within the next slice, and return whether there were any."""
        self._peek()
        if not (match := _MEMBERS.match(self._text, self._position, self._position + SLICE_CHARACTERS)):
            return False
        try:
            members = self._decoder.decode(opening + match[0] + closing)
        except json.JSONDecodeError as error:
            raise json.JSONDecodeError(error.msg, self._text, self._position + error.pos - 1) from None
        if isinstance(container, list):
            container.extend(members)
        else:
            container.update(members)
        self._position = match.end()
        punctuation = _STRING_PATTERN.sub("s", match[0])
        container_count = punctuation.count("[") + punctuation.count("{")
        self.container_count += container_count
        self.key_count += punctuation.count(":")
        self.value_count += 1 + punctuation.count(",") + container_count  # An empty container counts twice.
        return True

    def _add_member(self, container: Container, path: JsonPath) -> None:
        self.value_count += 1
        if isinstance(container, list):
            container.append(self._parse_value((*path, len(container))))
            return
        if self._peek() != '"':
            raise self._build_error("Expecting property name enclosed in double quotes")
        key = self._parse_value(path)
        self.key_count += 1
        self._skip_delimiter(":")
        container[key] = self._parse_value((*path, key))

    def _peek(self) -> str:
        """Skip whitespace, and return the next character, or an empty string at the end."""
        while (match := _SPACE.match(self._text, self._position)) and match[0]:
            self._position = match.end()
        return self._text[self._position : self._position + 1]

    def _skip_delimiter(self, delimiter: str) -> None:
        if self._peek() != delimiter:
            raise self._build_error(f"Expecting {delimiter!r} delimiter")
        self._position += 1

    def _build_error(self, message: str) -> json.JSONDecodeError:
        return json.JSONDecodeError(message, self._text, self._position)
