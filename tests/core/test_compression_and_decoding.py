import bz2
import gzip
import lzma
import random
import re
from compression import zstd

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import upload_files
from tests.support.stored_rows import StoredUpload, seeded
from topicd.core.ingest.formats import get_declared_format
from topicd.models.errors import InvalidInputError

COMPRESSORS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd.compress}
each_compression = pytest.mark.parametrize(("suffix", "compress"), COMPRESSORS.items())


@each_compression
def test_all_streams_of_compressed_file_are_read(suffix, compress):
    content = compress(b"id,text\na,b c\n") + compress(b"d,e f\n")
    stored = StoredUpload(content, get_declared_format(f"export.csv.{suffix.upper()}", "application/octet-stream"))
    assert stored.texts == {"a": "b c", "d": "e f"}


@each_compression
def test_truncated_or_corrupt_stream_is_rejected(suffix, compress):
    first, second = compress(b"id,text\na,b c\n"), compress(random.Random(0).randbytes(2**19))
    for content in (first[:-5], first + b"corrupt" + second):
        with pytest.raises(InvalidInputError, match=f"{suffix} file is truncated or corrupt"):
            StoredUpload(content)


@each_compression
def test_decompression_bomb_is_rejected(suffix, compress):
    with pytest.raises(InvalidInputError, match="100 times its size"):
        StoredUpload(compress(b" " * 2**20) * 10_000)


def test_text_resembling_compression_magic_is_not_decompressed():
    assert StoredUpload("BZh9 is a code\n", "text").texts == {"1": "BZh9 is a code"}


@seeded
@given(st.integers(0, 30_000), st.integers(1, 5), st.sampled_from([b"\n", b"\r\n", b"\r"]))
def test_encoding_error_names_line_and_byte_count(valid_count, corrupt_count, newline):
    content = newline.join(["café".encode()] * valid_count + [b"cut \xf0\x9f emoji"] * corrupt_count)
    expected = f"has {2 * corrupt_count} byte.* on line {valid_count + 1} near .*encoding_errors=replace"
    with pytest.raises(InvalidInputError, match=expected):
        StoredUpload(content, "text")


def test_encoding_error_in_zip_names_line_of_member():
    content = upload_files.make_zip({"a.txt": "a b", "b.ris": b"TY  - JOUR\nTI  - caf\xe9 noir\nER  - \n"})
    assert (
        "b.ris: The file has 1 byte(s) that are not valid utf-8, the first on line 2" in StoredUpload(content).details
    )


def test_invalid_byte_count_is_capped():
    with pytest.raises(InvalidInputError, match="over 1000 byte"):
        StoredUpload("жалоба\n".encode("cp1251") * 1000, "text")


@pytest.mark.parametrize(
    ("content", "file_format"),
    [(b"text\ncut \xf0\x9f emoji\n", "csv"), (b'["cut \xf0\x9f emoji"]', "json"), (b"cut \xf0\x9f emoji", "text")],
)
def test_invalid_bytes_are_replaced_on_request(content, file_format):
    stored = StoredUpload(content, file_format, encoding_errors="replace")
    assert (stored.texts, stored.warnings) == ({"1": "cut \ufffd emoji"}, ["bytes_replaced"])


@seeded
@given(st.lists(st.sampled_from([b"\xf0\x9f", b"\xff", b"\xe9", b"\x80", "é".encode(), b"a b"]), max_size=20))
def test_replacement_warning_counts_inserted_characters(chunks):
    stored = StoredUpload("Valid \ufffd line\nx".encode() + b"".join(chunks), "text", encoding_errors="replace")
    if replacement_count := stored.texts["2"].count("\ufffd"):
        assert re.match(f"Replaced {replacement_count} byte sequence.* on line 2", stored.details)
    else:
        assert not stored.warnings


def test_replacement_warning_names_zip_member():
    content = upload_files.make_zip({"a.txt": "a b", "b.txt": b"caf\xe9 noir", "c.pdf": upload_files.make_pdf("c d")})
    stored = StoredUpload(content, encoding_errors="replace")
    assert stored.warnings == ["bytes_replaced"]
    assert stored.details.startswith("b.txt: Replaced 1 byte sequence")


@pytest.mark.parametrize(("actual", "requested"), [("utf-16", "utf-8"), ("utf-16-le", "utf-16")])
def test_replace_does_not_accept_utf16_mismatch(actual, requested):
    with pytest.raises(InvalidInputError, match="name its encoding"):
        StoredUpload("text\nCafé au lait\n".encode(actual), encoding=requested, encoding_errors="replace")
