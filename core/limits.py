"""Size limits of an upload or a request. Each error names the setting that raises its limit."""

from dataclasses import dataclass

from topicd.core.settings import Settings
from topicd.models.decompression import DecompressionLimit
from topicd.models.errors import InvalidInputError

MAX_NESTING_DEPTH = 64
MAX_COLUMNS = 2000
MAX_CORRECTIONS = 50_000  # In one request, which is one transaction.
MAX_COMPRESSION_RATIO = 100  # Text compresses 3 to 20 times. Only a decompression bomb reaches this.
RATIO_CHECK_THRESHOLD_MB = 100


class TooLargeError(InvalidInputError):
    """The input exceeds a size limit."""


@dataclass(frozen=True)
class Limits:
    settings: Settings

    @property
    def max_document_characters(self) -> int:
        return self.settings.max_document_characters

    def check_document_length(self, character_count: int, location: str) -> None:
        if character_count > (limit := self.max_document_characters):
            raise TooLargeError(
                "document_too_long",
                f"{location} has at least {character_count:,} characters; the maximum is {limit:,}. Split it, "
                "check that its quotes are closed, or raise TOPICD_MAX_DOCUMENT_CHARACTERS.",
            )

    def check_record_count(self, record_count: int) -> None:
        if record_count > (limit := self.settings.max_documents):
            raise TooLargeError(
                "too_many_documents",
                f"The upload has at least {record_count:,} records; the maximum is {limit:,}. Send a sample of it, "
                "or raise TOPICD_MAX_DOCUMENTS.",
            )

    def check_column_count(self, column_count: int) -> None:
        if column_count > MAX_COLUMNS:
            detail = f"The file has at least {column_count} columns; the maximum is {MAX_COLUMNS}. Remove unused ones."
            raise InvalidInputError("malformed_file", detail)

    def check_decompressed_size(self, decompressed_bytes: int, compressed_bytes: int) -> None:
        limit = DecompressionLimit(self.settings.max_unpacked_mb, MAX_COMPRESSION_RATIO, RATIO_CHECK_THRESHOLD_MB)
        violation = limit.find_violation(decompressed_bytes, compressed_bytes)
        if violation == "size":
            cause = f"{self.settings.max_unpacked_mb:g} MB. Send less, or raise TOPICD_MAX_UNPACKED_MB"
        else:
            cause = f"{MAX_COMPRESSION_RATIO} times its size, which text does not. If intended, send it uncompressed"
        if violation:
            raise TooLargeError("unpacked_too_large", f"The file decompresses to over {cause}.")
