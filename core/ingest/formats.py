"""The registry of upload formats, and format detection. A new format is a reader module and an entry in `FORMATS`."""

import re
from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import NamedTuple

import filetype

from topicd.core.columns.numbers import DecimalMark
from topicd.core.ingest.batches import Batch, build_malformed_error
from topicd.core.ingest.readers import slack, telegram, whatsapp
from topicd.core.ingest.readers.archive import (
    Reader,
    iter_data_heads,
    list_members,
    read_archive,
    read_head,
    read_table_parts,
)
from topicd.core.ingest.readers.decompression import COMPRESSION_SUFFIXES, ZIP_MAGIC, open_zip
from topicd.core.ingest.readers.delimited import (
    has_tab_in_every_line,
    is_tab_delimited_table,
    read_delimited,
    read_plain_text,
)
from topicd.core.ingest.readers.documents import TEXT_EXTRACTORS
from topicd.core.ingest.readers.json_layouts import read_json
from topicd.core.ingest.readers.mail import matches_eml_head, matches_mbox_head, read_eml, read_mbox
from topicd.core.ingest.readers.papers import MEDLINE, RIS, WEB_OF_SCIENCE
from topicd.core.ingest.readers.parquet import read_parquet
from topicd.core.ingest.readers.spreadsheet import OLE_MAGIC, XLSX_WORKBOOK_PATH, read_workbook
from topicd.core.ingest.source import HEAD_BYTES, Source
from topicd.models.errors import InvalidInputError


class FileFormat(NamedTuple):
    read: Reader
    suffixes: tuple[str, ...]
    media_types: tuple[str, ...]
    magic: tuple[bytes, ...] = ()
    """Leading bytes, any of which identifies the format regardless of the filename."""
    zip_members: tuple[set[str], ...] = ()
    """For a zip-based format: sets of member names, any of which identifies it."""
    decimal: DecimalMark | None = None
    """The decimal mark, if the reader itself formats the numbers."""
    matches_head: Callable[[str], object] | None = None
    """Recognizes the start of a .txt, .json or unnamed upload: decoded, with LF line endings and no BOM.

    A zip may contain any number of files in a format that has one.
    """
    member_paths: re.Pattern[str] | None = None
    """`read` gets a whole zip if at least half of the members with such a path satisfy `matches_head`."""


def _read_zip(source: Source) -> Iterator[Batch]:
    def find_reader(path: str, head: bytes) -> Reader | None:
        declared = "text" if _get_suffix(path) in TEXT_EXTRACTORS else get_declared_format(path)
        name = detect_text_format(head, source.options.encoding, declared) or declared
        return FORMATS[name].read if name and FORMATS[name].matches_head else None

    return (
        read_table_parts(source, read_delimited) if _has_only_table_parts(source) else read_archive(source, find_reader)
    )


FORMATS: dict[str, FileFormat] = {
    "csv": FileFormat(read_delimited, (".csv", ".tsv"), ("text/csv", "application/csv", "text/tab-separated-values")),
    "excel": FileFormat(
        read_workbook,
        (".xlsx", ".xlsm", ".xls", ".ods"),
        (
            "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
            "application/vnd.ms-excel",
            "application/vnd.oasis.opendocument.spreadsheet",
        ),
        magic=(OLE_MAGIC,),
        zip_members=({XLSX_WORKBOOK_PATH}, {"mimetype", "content.xml"}),
        decimal="point",
    ),
    "json": FileFormat(read_json, (".json",), ("application/json",)),
    "jsonl": FileFormat(read_json, (".jsonl", ".ndjson"), ("application/x-ndjson", "application/jsonl")),
    "ris": FileFormat(
        RIS.read_papers, (".ris",), ("application/x-research-info-systems",), matches_head=RIS.matches_head
    ),
    "medline": FileFormat(MEDLINE.read_papers, (".nbib",), ("application/nbib",), matches_head=MEDLINE.matches_head),
    "wos": FileFormat(WEB_OF_SCIENCE.read_papers, (".ciw",), (), matches_head=WEB_OF_SCIENCE.matches_head),
    "mbox": FileFormat(read_mbox, (".mbox",), ("application/mbox",), matches_head=matches_mbox_head),
    "eml": FileFormat(read_eml, (".eml",), ("message/rfc822",), matches_head=matches_eml_head),
    "slack": FileFormat(slack.read_slack, (), (), matches_head=slack.matches_head, member_paths=slack.MEMBER_PATHS),
    "telegram": FileFormat(
        telegram.read_telegram, (), (), matches_head=telegram.matches_head, member_paths=telegram.MEMBER_PATHS
    ),
    "whatsapp": FileFormat(
        whatsapp.read_whatsapp, (), (), matches_head=whatsapp.matches_head, member_paths=whatsapp.MEMBER_PATHS
    ),
    "parquet": FileFormat(read_parquet, (".parquet",), ("application/vnd.apache.parquet",), magic=(b"PAR1\x15",)),
    "text": FileFormat(read_plain_text, (".txt",), ("text/plain",)),
    "zip": FileFormat(_read_zip, (".zip",), ("application/zip", "application/x-zip-compressed"), magic=ZIP_MAGIC),
}
_SAMPLED_MEMBER_COUNT = 20
_SUFFIXES = ", ".join(suffix for entry in FORMATS.values() for suffix in entry.suffixes)
_SINGLE_DOCUMENT_MESSAGE = "The file is one document, and topics need many. Send a zip with a file for each document."


def _get_suffix(filename: str | None) -> str:
    path = PurePath((filename or "").lower())
    return PurePath(path.stem).suffix if path.suffix in COMPRESSION_SUFFIXES else path.suffix


def get_declared_format(filename: str | None, content_type: str | None = None) -> str | None:
    """Return the format that `filename` indicates, or else `content_type`, which clients often get wrong."""
    media_type = (content_type or "").partition(";")[0].strip().lower()
    matches = [name for name, entry in FORMATS.items() if _get_suffix(filename) in entry.suffixes]
    matches += [name for name, entry in FORMATS.items() if media_type in entry.media_types]
    return matches[0] if matches else None


def detect_format(source: Source, declared: str | None, filename: str | None) -> str:
    """Return a key of `FORMATS`: by content if the format has a signature, and otherwise from `declared`."""
    source.file.seek(0)
    head = source.file.read(HEAD_BYTES)
    members = set(open_zip(source.file, source.limits).namelist() if head.startswith(ZIP_MAGIC) else ())
    if "word/document.xml" in members:
        raise _build_unsupported_error(_SINGLE_DOCUMENT_MESSAGE)
    if matches := [name for name, entry in FORMATS.items() if any(map(members.issuperset, entry.zip_members))]:
        return matches[0]
    if "[Content_Types].xml" in members:
        raise _build_unsupported_error("topicd does not read this kind of Office file. Save a workbook as .xlsx.")
    if members and (name := _detect_member_format(source)):
        return name
    if matches := [name for name, entry in FORMATS.items() if head.startswith(entry.magic)]:
        return matches[0]
    if not source.options.delimiter and (name := detect_text_format(head, source.options.encoding, declared)):
        return name
    if head.startswith(b"%PDF-") or (declared is None and _get_suffix(filename) in TEXT_EXTRACTORS):
        raise _build_unsupported_error(_SINGLE_DOCUMENT_MESSAGE)
    # Some signatures are as short as "BM", with which a text may begin.
    if (declared is None or b"\0\0" in head[:8192] or head.startswith(b"\xff\xd8")) and (
        mime := filetype.guess_mime(head)
    ):
        raise _build_unsupported_error(f"The file is {mime}, which topicd does not read. Send one of {_SUFFIXES}.")
    if declared is None:
        raise _build_unsupported_error(
            "Neither the file's name nor its Content-Type is of a format that topicd reads. "
            f"Use a filename that ends in one of {_SUFFIXES}."
        )
    if declared == "excel" and head:
        raise build_malformed_error("The file is not a workbook. If it is text, use a filename that ends in .csv.")
    return "csv" if declared == "excel" or (declared == "text" and source.options.delimiter) else declared


def detect_text_format(head: bytes, encoding: str, declared: str | None) -> str | None:
    """Return the format that `head` indicates, unless `declared` is a table or a binary format."""
    if declared and declared not in ("text", "json") and not FORMATS[declared].matches_head:
        return None
    text = _decode_head(head, encoding)
    name = next((name for name, entry in FORMATS.items() if entry.matches_head and entry.matches_head(text)), None)
    if name is None and declared == "text" and is_tab_delimited_table(text):
        return "csv"
    # A .txt that starts with mail headers may contain many pasted messages.
    return None if (name, declared) == ("eml", "text") else name


def _decode_head(head: bytes, encoding: str) -> str:
    # `head` may end inside a character. The reader reports bytes that are invalid in `encoding`.
    return head.decode(encoding, "replace").removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def is_table_member(source: Source, path: str, head: bytes) -> bool:
    """Return whether a zip's only member, with the leading bytes `head`, is read like an unzipped upload."""
    if (declared := get_declared_format(path)) != "text":
        return declared not in (None, "zip")
    complete_lines = _decode_head(head, source.options.encoding).split("\n")[:-1]
    return _is_delimited_member(source, path, head) or has_tab_in_every_line(complete_lines)


def _is_delimited_member(source: Source, path: str, head: bytes) -> bool:
    if (declared := get_declared_format(path)) != "text":
        return declared == "csv"
    return bool(source.options.delimiter) or detect_text_format(head, source.options.encoding, declared) == "csv"


def _has_only_table_parts(source: Source) -> bool:
    """Return whether a zip's members are delimited files with the same first line, as an export in parts is."""
    first_lines = set()
    for path, head in iter_data_heads(source):
        first_lines.add(_decode_head(head, source.options.encoding).partition("\n")[0])
        if len(first_lines) > 1 or not _is_delimited_member(source, path, head):
            return False
    return bool(first_lines)


def _detect_member_format(source: Source) -> str | None:
    archive = open_zip(source.file, source.limits)
    members = list_members(archive, source)
    for name, entry in FORMATS.items():
        matches = [member for path, member in members if entry.member_paths and entry.member_paths.fullmatch(path)]
        heads = (read_head(archive, member) for member in matches[:_SAMPLED_MEMBER_COUNT])
        sample = [detect_text_format(head, source.options.encoding, "text") for head in heads]
        if sample and 2 * sample.count(name) >= len(sample):
            return name
    return None


def _build_unsupported_error(detail: str) -> InvalidInputError:
    return InvalidInputError("unsupported_format", detail)
