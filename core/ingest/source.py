"""A reader's input: the file, the options and limits, and the list that collects warnings."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import IO, Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

from topicd.core.columns.dates import DateOrder
from topicd.core.columns.numbers import DecimalMark
from topicd.core.ingest.decoding import ENCODING_FIX, build_decoding_error, describe_replacements
from topicd.core.limits import Limits
from topicd.models.errors import InvalidInputError

CHUNK_CHARACTERS = 2**20
HEAD_BYTES = 2**16
"""The number of leading bytes by which a text format is detected."""
# UTF-16 without a byte-order mark can be valid UTF-8, and `encoding_errors=replace` would accept any.
_UTF16_PREFIX = re.compile(rb"\xff\xfe|\xfe\xff|([^\0]\0){4}|(\0[^\0]){4}")
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}


def _check_encoding(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError) as error:
        raise ValueError(f"{encoding!r} is not a text encoding, such as utf-8, utf-16 or cp1252") from error
    return encoding


def _check_delimiter(delimiter: str) -> str:
    delimiter = _DELIMITER_NAMES.get(delimiter, delimiter)
    if delimiter != "none" and (len(delimiter) != 1 or delimiter in "\r\n\"'"):
        raise ValueError(f"{delimiter!r} must be one character other than a quote or a line break, or tab, or none")
    return delimiter


class ReadOptions(BaseModel, frozen=True, extra="forbid"):
    text_column: list[str] = Field([], description="The column with the text; detected if omitted. May repeat.")
    id_column: str | None = Field(None, description="The column with the documents' ids; detected if omitted.")
    encoding: Annotated[str, AfterValidator(_check_encoding)] = Field("utf-8", description="The file's encoding.")
    encoding_errors: Literal["strict", "replace"] = Field(
        "strict", description="`replace` reads bytes that are invalid in the encoding as U+FFFD."
    )
    sheet: str | None = Field(None, description="A sheet's name, or its number from 1; detected if omitted.")
    header: bool | None = Field(None, description="Whether a table's first row names its columns; detected if omitted.")
    delimiter: Annotated[str, AfterValidator(_check_delimiter)] | None = Field(
        None, description="The character between fields, `tab`, or `none` for one column; detected if omitted."
    )
    date_order: DateOrder | None = Field(None, description="How to parse 01/02/2024 if its column is ambiguous.")
    decimal: DecimalMark | None = Field(None, description="How to parse 1.234 if its column is ambiguous.")


@dataclass(frozen=True)
class Source:
    file: IO[bytes]
    options: ReadOptions
    limits: Limits
    warnings: list[dict[str, str]] = field(default_factory=list)
    declared_text_columns: list[str] = field(default_factory=list)
    """A reader adds the text columns that its format defines. Ids need no declaration: a column `id` is preferred."""
    skipped_fields: frozenset[str] = frozenset()
    """Fields beside a JSON upload's `documents` that the caller has read."""

    def add_warning(self, code: str, detail: str) -> None:
        self.warnings.append({"code": code, "detail": detail})

    @property
    def has_wide_encoding(self) -> bool:
        """Whether `options.encoding` is not a superset of ASCII, as with UTF-16 and UTF-32."""
        return not "text".encode(self.options.encoding).endswith(b"text")

    @cached_property
    def text(self) -> io.TextIOWrapper[IO[bytes]]:
        is_utf8 = codecs.lookup(self.options.encoding).name == "utf-8"
        self.file.seek(0)
        if is_utf8 and _UTF16_PREFIX.match(self.file.read(8)):
            raise InvalidInputError("wrong_encoding", f"The file is not valid utf-8. {ENCODING_FIX}")
        if self.options.encoding_errors == "replace" and (
            detail := describe_replacements(self.file, self.options.encoding)
        ):
            self.add_warning("bytes_replaced", detail)
        self.file.seek(0)
        encoding = "utf-8-sig" if is_utf8 else self.options.encoding
        return io.TextIOWrapper(self.file, encoding, self.options.encoding_errors, newline="")

    def build_encoding_error(self, error: UnicodeError) -> InvalidInputError:
        return build_decoding_error(self.file, self.options.encoding, error)

    @contextmanager
    def translate_encoding_errors(self) -> Iterator[Source]:
        try:
            yield self
        except UnicodeError as error:
            raise self.build_encoding_error(error) from error

    def iter_line_chunks(self) -> Iterator[list[str]]:
        """Yield lists of lines, with line endings. An overlong line is read only until it exceeds the limit."""
        self.text.seek(0)
        max_length, line_count = self.limits.max_document_characters, 0
        while chunk := self.text.read(CHUNK_CHARACTERS):
            lines = io.StringIO(chunk + self.text.readline(max_length + 3), newline="").readlines()
            if max(map(len, lines)) > max_length:
                for line_number, line in enumerate(lines, line_count + 1):
                    self.limits.check_document_length(len(line.rstrip("\r\n")), f"Line {line_number}")
            line_count += len(lines)
            yield lines
