"""Checks against decompression bombs, shared by model archives and uploads."""

import zipfile
from collections.abc import Iterable
from typing import Literal, NamedTuple

# zipfile decompresses the other methods without a bound on memory, or not at all.
_SUPPORTED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_ENCRYPTED_FLAG = 1


class DecompressionLimit(NamedTuple):
    max_mb: float
    max_ratio: int
    ratio_threshold_mb: int
    """`max_ratio` applies only above this decompressed size."""

    def find_violation(self, decompressed_bytes: int, compressed_bytes: int) -> Literal["size", "ratio"] | None:
        if decompressed_bytes > self.max_mb * 2**20:
            return "size"
        if decompressed_bytes > max(self.ratio_threshold_mb * 2**20, self.max_ratio * compressed_bytes):
            return "ratio"
        return None


def describe_unreadable_member(members: Iterable[zipfile.ZipInfo]) -> str | None:
    """Return why the first encrypted or unsupported member cannot be read, or None if all can."""
    for member in members:
        if member.flag_bits & _ENCRYPTED_FLAG:
            return f"{member.filename} has a password"
        if member.compress_type not in _SUPPORTED_METHODS:
            return f"{member.filename} is compressed by another method than Deflate"
    return None
