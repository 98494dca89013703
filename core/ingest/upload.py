"""An uploaded file, and parsing it into record batches."""

import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import BinaryIO, NamedTuple

from topicd.core.ingest.batches import BatchSpool
from topicd.core.ingest.formats import FORMATS, detect_format, get_declared_format, is_table_member
from topicd.core.ingest.readers.archive import extract_single_table
from topicd.core.ingest.readers.decompression import decompress_file
from topicd.core.ingest.source import ReadOptions, Source
from topicd.core.limits import Limits
from topicd.core.settings import Settings
from topicd.models.errors import InvalidInputError

# Stored jobs' fingerprints include these options, so never extend the set. Any other counts only if it is not default.
_BASE_OPTIONS = {"text_column", "id_column", "encoding", "sheet", "header", "delimiter", "date_order", "decimal"}


class ParsedUpload(NamedTuple):
    format: str
    batches: BatchSpool
    source: Source

    def build_no_text_error(self, detail: str) -> InvalidInputError:
        """Include the warnings, which may explain the cause: a rejected upload has no row to store them in."""
        causes = [warning["detail"] for warning in self.source.warnings[:5]]
        detail = "No file in the zip has text." if self.format == "zip" else detail
        return InvalidInputError("no_text", " ".join([detail, *causes]))


@dataclass(frozen=True)
class Upload:
    file: BinaryIO
    format: str | None
    """The result of `get_declared_format`."""
    filename: str | None = None
    options: ReadOptions = field(default_factory=ReadOptions)
    limits: Limits = field(default_factory=lambda: Limits(Settings()))
    skipped_fields: frozenset[str] = frozenset()

    def compute_fingerprint(self) -> str:
        self.file.seek(0)
        digest = hashlib.file_digest(self.file, "sha256").hexdigest()  # type: ignore[call-overload]
        changed_options = self.options.model_dump(include=set(ReadOptions.model_fields), exclude_defaults=True)
        return repr((digest, self.format, self.options.model_dump(include=_BASE_OPTIONS.union(changed_options))))

    @contextmanager
    def parse(self) -> Iterator[ParsedUpload]:
        with self.open_source() as (source, file_format), tempfile.TemporaryFile() as file:
            yield ParsedUpload(file_format, BatchSpool(file, FORMATS[file_format].read(source), self.limits), source)

    @contextmanager
    def open_source(self) -> Iterator[tuple[Source, str]]:
        """Yield the decompressed file and its format. Prefix the filename to any InvalidInputError of the block."""
        try:
            with ExitStack() as stack:
                source, file_format = self._open_file(stack)
                with source.translate_encoding_errors():
                    yield source, file_format
        except InvalidInputError as error:
            if not self.filename:
                raise
            raise type(error)(error.code, f"{self.filename}: {error.detail}") from error

    def _open_file(self, stack: ExitStack) -> tuple[Source, str]:
        file = stack.enter_context(decompress_file(self.file, self.limits))
        source = Source(file, self.options, self.limits, skipped_fields=self.skipped_fields)
        file_format = detect_format(source, self.format, self.filename)
        if file_format == "zip" and (member := stack.enter_context(extract_single_table(source, is_table_member))):
            member_path, member_file = member
            source = replace(source, file=member_file)
            file_format = detect_format(source, get_declared_format(member_path), member_path)
        return source, file_format
