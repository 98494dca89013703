"""Zip archives: a member is a document whose path is its id, or a file of records such as papers or messages."""

import shutil
import tempfile
import unicodedata
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import PurePosixPath
from typing import IO

from topicd.core.columns.cells import to_string_array, to_text
from topicd.core.ingest.batches import TEXT_COLUMN, Batch, Record, to_batches
from topicd.core.ingest.readers.decompression import open_zip, translate_parser_errors
from topicd.core.ingest.readers.documents import TEXT_EXTRACTORS
from topicd.core.ingest.source import HEAD_BYTES, Source
from topicd.core.limits import TooLargeError
from topicd.models.errors import InvalidInputError

MAX_FILE_WARNINGS = 100
_PATH_COLUMN = "file"
_UTF8_FLAG = 0x800
_SYSTEM_FILES = ("__MACOSX", "Thumbs.db", "desktop.ini")
_METADATA_FILES = ("readme", "license", "licence")

type _NamedFile = tuple[str, IO[bytes]]
type Reader = Callable[[Source], Iterator[Batch]]
type _ReaderFinder = Callable[[str, bytes], Reader | None]


class _MemberWarnings:
    """Adds the warnings of a zip's members to its source, each with its member's path, up to `MAX_FILE_WARNINGS`."""

    def __init__(self, source: Source) -> None:
        self._source, self._count = source, 0

    def add_from(self, path: str, member_source: Source) -> None:
        for warning in member_source.warnings:
            self._count += 1
            if self._count <= MAX_FILE_WARNINGS:
                self._source.add_warning(warning["code"], f"{path}: {warning['detail']}")

    def report_overflow(self) -> None:
        if (overflow_count := self._count - MAX_FILE_WARNINGS) > 0:
            self._source.add_warning("more_files", f"{overflow_count} more file(s) had a warning or no text.")


def read_archive(source: Source, find_reader: _ReaderFinder) -> Iterator[Batch]:
    """`find_reader` takes a member's path and leading bytes, and returns a reader if the member contains records."""
    return to_batches(_iter_records(source, find_reader))


def read_members[ItemT](
    source: Source, is_selected: Callable[[str], object], read: Callable[[Source, str], Iterable[ItemT]]
) -> Iterator[ItemT]:
    """Yield from `read(member_source, path)` for each member whose path satisfies `is_selected`, in path order."""
    archive, warnings = open_zip(source.file, source.limits), _MemberWarnings(source)
    for path, member in sorted(list_members(archive, source), key=lambda entry: entry[0]):
        if is_selected(path):
            with extract_member(archive, member) as file:
                try:
                    with replace(source, file=file, warnings=[]).translate_encoding_errors() as member_source:
                        yield from read(member_source, path)
                except InvalidInputError as error:
                    raise type(error)(error.code, f"{path}: {error.detail}") from error
            warnings.add_from(path, member_source)
    warnings.report_overflow()


def read_table_parts(source: Source, read_table: Reader) -> Iterator[Batch]:
    """Read all members except readme and license files as the parts of one table."""

    def read_part(member_source: Source, path: str) -> Iterator[Batch]:
        for batch in read_table(member_source):
            batch.cells.setdefault(_PATH_COLUMN, to_string_array([path] * batch.size))
            yield batch

    members = list_members(open_zip(source.file, source.limits), source)
    if skipped := [path for path, _ in members if _is_metadata_file(path)]:
        source.add_warning("files_left_out", f"Read the tables, and skipped {skipped[:10]}.")
    return read_members(source, lambda path: not _is_metadata_file(path), read_part)


def iter_data_heads(source: Source) -> Iterator[tuple[str, bytes]]:
    """Yield the path and the leading bytes of each member except readme and license files."""
    archive = open_zip(source.file, source.limits)
    for path, member in list_members(archive, source):
        if not _is_metadata_file(path):
            yield path, read_head(archive, member)


@contextmanager
def extract_single_table(source: Source, is_table: Callable[[Source, str, bytes], bool]) -> Iterator[_NamedFile | None]:
    """Yield the only member's path and content if it is a table, ignoring readme and license files; else None.

    `is_table` takes `source`, and the member's path and leading bytes.
    """
    archive = open_zip(source.file, source.limits)
    members = list_members(archive, source)
    data_members = [entry for entry in members if not _is_metadata_file(entry[0])]
    if len(data_members) != 1 or not is_table(source, data_members[0][0], read_head(archive, data_members[0][1])):
        yield None
        return
    [(path, member)] = data_members
    if len(members) > 1:
        skipped = [name for name, _ in members if name != path]
        source.add_warning("files_left_out", f"Read {path}, and skipped {skipped}.")
    with extract_member(archive, member) as file:
        yield path, file


def list_members(archive: zipfile.ZipFile, source: Source) -> list[tuple[str, zipfile.ZipInfo]]:
    members, path_encoding = [], "utf-8" if source.has_wide_encoding else source.options.encoding
    for member in archive.infolist():
        path = member.filename
        if not member.flag_bits & _UTF8_FLAG:
            with suppress(UnicodeError):  # macOS writes UTF-8 without setting the flag.
                path = path.encode("cp437").decode(path_encoding)
        path = unicodedata.normalize("NFC", path.replace("\\", "/"))
        names = set(PurePosixPath(path).parts) - {".."}
        if not path.endswith("/") and not any(name.startswith((".", "~$")) or name in _SYSTEM_FILES for name in names):
            members.append((path, member))
    source.limits.check_record_count(len(members))
    return members


@contextmanager
def extract_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
    with tempfile.SpooledTemporaryFile(2**23) as file:
        with translate_parser_errors("A file in the zip is corrupt. Zip it again."), archive.open(member) as stream:
            shutil.copyfileobj(stream, file)
        file.seek(0)
        yield file


def _is_metadata_file(path: str) -> bool:
    return PurePosixPath(path).name.lower().startswith(_METADATA_FILES)


def read_head(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    # `extract_member` reports a corrupt member.
    with suppress(InvalidInputError), translate_parser_errors(""), archive.open(member) as stream:
        return stream.read(HEAD_BYTES)
    return b""


def _iter_records(source: Source, find_reader: _ReaderFinder) -> Iterator[Record]:
    """Yield each member's records, or the member as one document. A member without text is still a record."""
    archive, warnings = open_zip(source.file, source.limits), _MemberWarnings(source)
    members = list_members(archive, source)
    readers = {member: reader for path, member in members if (reader := find_reader(path, read_head(archive, member)))}
    for path, member in members:
        member_source = replace(source, warnings=[], declared_text_columns=[])
        try:
            if member in readers:
                yield from _iter_member_records(member_source, archive, member, path, readers[member])
            elif readers and _is_metadata_file(path):
                member_source.add_warning("files_left_out", "Skipped, because the zip's other files contain records.")
            else:
                yield {"id": path, TEXT_COLUMN: _extract_text(member_source, archive, member, path)}
        except TooLargeError:
            raise
        except InvalidInputError as error:
            member_source.add_warning(error.code, error.detail)
            yield {"id": path, **dict.fromkeys(member_source.declared_text_columns if readers else [TEXT_COLUMN])}
        if readers:
            declared = source.declared_text_columns
            declared += [name for name in member_source.declared_text_columns or [TEXT_COLUMN] if name not in declared]
        warnings.add_from(path, member_source)
    warnings.report_overflow()


def _iter_member_records(
    source: Source, archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: str, read_batches: Reader
) -> Iterator[Record]:
    """Yield records instead of batches, so that thousands of one-message files share a batch."""
    with (
        extract_member(archive, member) as file,
        replace(source, file=file).translate_encoding_errors() as member_source,
    ):
        for batch in read_batches(member_source):
            for cells in zip(*(to_text(column).to_pylist() for column in batch.cells.values()), strict=True):
                yield {**dict(zip(batch.cells, cells, strict=True)), _PATH_COLUMN: path}


def _extract_text(source: Source, archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: str) -> str:
    suffix = PurePosixPath(path).suffix.lower()
    if suffix not in TEXT_EXTRACTORS:
        detail = (
            f"In a zip, topicd reads {', '.join(TEXT_EXTRACTORS)}, papers and messages. It reads a table only if that "
            "is the only file, or if all files are CSV or TSV with the same header."
        )
        raise InvalidInputError("unsupported_format", detail)
    with extract_member(archive, member) as file:
        text = TEXT_EXTRACTORS[suffix](replace(source, file=file))
    source.limits.check_document_length(len(text), path)
    if not text.strip():
        hint = " If it is a scan, run OCR on it first." if suffix == ".pdf" else ""
        raise InvalidInputError("no_text", f"The file contains no text.{hint}")
    return text
