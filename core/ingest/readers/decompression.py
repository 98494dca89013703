"""Opening of compressed files and zip archives, within the limit on decompressed size."""

import bz2
import gzip
import io
import lzma
import re
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager
from typing import IO, NamedTuple

from topicd.core.ingest.batches import build_malformed_error
from topicd.core.limits import Limits
from topicd.core.storage.errors import DISK_FULL_ERRNOS
from topicd.models.decompression import describe_unreadable_member
from topicd.models.errors import TopicdError

ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")


class _Compression(NamedTuple):
    suffix: str
    magic_pattern: bytes
    open: Callable[[IO[bytes]], io.BufferedIOBase]


_COMPRESSIONS = (
    _Compression(".gz", rb"\x1f\x8b", gzip.open),
    # A text may begin with "BZh", so the pattern includes the marker of the first block or of the stream's end.
    _Compression(".bz2", rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", bz2.open),
    _Compression(".xz", rb"\xfd7zXZ\x00", lzma.open),
    # pzstd begins with a skippable frame.
    _Compression(".zst", rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", zstd.open),
)
COMPRESSION_SUFFIXES = tuple(compression.suffix for compression in _COMPRESSIONS)


@contextmanager
def decompress_file(file: IO[bytes], limits: Limits) -> Iterator[IO[bytes]]:
    """Yield `file`, or its content if it is compressed. Readers make several passes, so it is written to disk once."""
    file.seek(0)
    head = file.read(16)
    file.seek(0)
    compression = next((entry for entry in _COMPRESSIONS if re.match(entry.magic_pattern, head)), None)
    if compression is None:
        yield file
        return
    detail = f"The {compression.suffix} file is truncated or corrupt. Compress it again."
    with tempfile.TemporaryFile() as content:
        with translate_parser_errors(detail), compression.open(file) as stream:
            while chunk := stream.read(2**20):
                content.write(chunk)
                limits.check_decompressed_size(content.tell(), file.tell())
        if file.read(1):  # bz2 and lzma stop without an error at a corrupt stream that is not the first.
            raise build_malformed_error(detail)
        content.seek(0)
        yield content


def open_zip(file: IO[bytes], limits: Limits) -> zipfile.ZipFile:
    """Check the members' declared sizes. They can be trusted, since zipfile never reads past them."""
    file_bytes = file.seek(0, io.SEEK_END)
    try:
        archive = zipfile.ZipFile(file)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise build_malformed_error("The zip or workbook is truncated or corrupt. Save it again.") from error
    limits.check_decompressed_size(sum(member.file_size for member in archive.infolist()), file_bytes)
    if cause := describe_unreadable_member(archive.infolist()):
        raise build_malformed_error(f"In the zip, {cause}. Create it again, with Deflate and no password.")
    return archive


@contextmanager
def translate_parser_errors(detail: str) -> Iterator[None]:
    """Raise `malformed_file` for a parser's errors, which may be of any type on a corrupt file."""
    try:
        yield
    except TopicdError, MemoryError:
        raise
    except Exception as error:
        if getattr(error, "errno", None) in DISK_FULL_ERRNOS:
            raise
        raise build_malformed_error(detail) from error
