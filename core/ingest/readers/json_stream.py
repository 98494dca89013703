"""Incremental JSON parsing, one value at a time and with bounded memory.

The standard decoder parses each value. Streaming parsers reject NaN and lone surrogates, which real files contain.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TextIO

from topicd.core.ingest.batches import build_malformed_error
from topicd.core.limits import MAX_NESTING_DEPTH, Limits
from topicd.models.errors import InvalidInputError

CHUNK_CHARACTERS = 2**20
# A value that ends or fails within this many characters of the buffer's end may merely be incomplete.
_MARGIN = 16

_SPACE = re.compile(r"[ \t\r\n]*")
_COMMA = re.compile(r"[ \t\r\n]*,[ \t\r\n]*")
DECODER = json.JSONDecoder(parse_constant=lambda _: None, strict=False)
_decode = DECODER.raw_decode


class JsonStream:
    def __init__(self, file: TextIO, limits: Limits) -> None:
        file.seek(0)
        self._file, self._limits = file, limits
        self._buffer, self._position, self._is_at_end = "", 0, False
        self._line, self._line_count_position, self._buffer_offset = 1, 0, 0

    @property
    def offset(self) -> int:
        return self._buffer_offset + self._position

    @property
    def line(self) -> int:
        self._line += self._buffer.count("\n", self._line_count_position, self._position)
        self._line_count_position = self._position
        return self._line

    def peek(self) -> str:
        """Skip whitespace, and return the next character, or an empty string at the end of the file."""
        while True:
            self._position = _SPACE.match(self._buffer, self._position).end()  # type: ignore[union-attr]
            if self._position < len(self._buffer) or self._is_at_end:
                return self._buffer[self._position : self._position + 1]
            self._fill_buffer()

    def read_value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _decode(self._buffer, self._position)
            except json.JSONDecodeError as error:
                if self._is_final(len(self._buffer) if error.msg.startswith("Unterminated") else error.pos):
                    cause = error.msg.removesuffix(" at").removesuffix(" starting")
                    line_offset = self._buffer.count("\n", self._position, error.pos)
                    location = f" on line {self.line + line_offset}" if line_offset else ""
                    raise self._build_syntax_error(cause + location) from error
            except RecursionError as error:
                raise self._build_nesting_error() from error
            except ValueError as error:
                raise self._build_syntax_error("a number is too long") from error
            else:
                if self._is_final(end):
                    return self._consume_value(value, end)
            self._check_length(len(self._buffer) - _MARGIN)
            self._fill_buffer()

    def iter_list_chunks(self) -> Iterator[list[Any]]:
        """Yield the items of the next list, about one buffer at a time."""
        return (self._read_chunk(_COMMA) for _ in self._iter_members("]"))

    def iter_items(self) -> Iterator[None]:
        """Yield once for each item of the next list. The caller must consume each item."""
        return self._iter_members("]")

    def iter_value_chunks(self) -> Iterator[list[Any]]:
        """Yield the top-level values up to the end of the file, as in JSON Lines, about one buffer at a time."""
        while self.peek():
            yield self._read_chunk(_SPACE)

    def _read_chunk(self, separator: re.Pattern[str]) -> list[Any]:
        """Return the values that are entirely within the buffer, and one more that `read_value` validates."""
        self.peek()
        values, text, position = [], self._buffer, self._position
        safe_end = len(text) - _MARGIN
        max_unchecked_length = min(2 * MAX_NESTING_DEPTH, self._limits.max_document_characters)
        with suppress(ValueError, RecursionError):
            while True:
                value, end = _decode(text, position)
                match = separator.match(text, end)
                if match is None or (start := match.end()) >= safe_end:
                    break
                if end - position > max_unchecked_length:
                    self._position = position
                    self._consume_value(value, end)
                values.append(value)
                position = start
        self._position = position
        return [*values, self.read_value()]

    def iter_keys(self) -> Iterator[str]:
        """Yield the keys of the next object. The caller must consume each key's value."""
        for _ in self._iter_members("}"):
            if self.peek() != '"':
                raise self._build_syntax_error("expecting a name in double quotes")
            key = self.read_value()
            self._consume_delimiter(":")
            yield key

    def _build_syntax_error(self, cause: str) -> InvalidInputError:
        return build_malformed_error(
            f"Line {self.line} is not valid JSON: {cause}. Check that the file is complete and has no comment, "
            "no code fence and no comma before a closing bracket."
        )

    def _iter_members(self, closing: str) -> Iterator[None]:
        self.peek()
        self._position += 1
        if self.peek() == closing:
            self._position += 1
            return
        yield
        while self._consume_delimiter("," + closing) == ",":
            yield

    def _consume_delimiter(self, expected: str) -> str:
        character = self.peek()
        if not character or character not in expected:
            raise self._build_syntax_error(f"expecting {' or '.join(map(repr, expected))}")
        self._position += 1
        return character

    def _consume_value(self, value: Any, end: int) -> Any:
        self._check_length(end)
        bracket_count = self._buffer.count("[", self._position, end) + self._buffer.count("{", self._position, end)
        if bracket_count > MAX_NESTING_DEPTH and _measure_depth(value) > MAX_NESTING_DEPTH:
            raise self._build_nesting_error()
        self._position = end
        return value

    def _is_final(self, position: int) -> bool:
        return self._is_at_end or position < len(self._buffer) - _MARGIN

    def _check_length(self, end: int) -> None:
        if end - self._position > self._limits.max_document_characters:
            self._limits.check_document_length(end - self._position, f"The document on line {self.line}")

    def _fill_buffer(self) -> None:
        self._line, self._line_count_position = self.line, 0
        self._buffer_offset += self._position
        remainder = self._buffer[self._position :]
        chunk = self._file.read(max(CHUNK_CHARACTERS, len(remainder)))
        self._buffer, self._position, self._is_at_end = remainder + chunk, 0, not chunk

    def _build_nesting_error(self) -> InvalidInputError:
        detail = f"The JSON on line {self.line} is nested too deeply: over {MAX_NESTING_DEPTH} levels."
        return InvalidInputError("nested_too_deeply", detail)


def _measure_depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, list | dict)]:
        depth += 1
        level = [child for item in level for child in (item.values() if isinstance(item, dict) else item)]
    return depth
