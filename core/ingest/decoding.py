"""Messages about bytes that are invalid in a file's encoding. The CLI also imports this module, so it stays light."""

import codecs
import io
from typing import IO, NamedTuple

from topicd.models.errors import InvalidInputError

MAX_COUNTED_BYTES = 1000
ENCODING_FIX = "Save it as UTF-8, or name its encoding, such as encoding=cp1252 or encoding=utf-16."
_ERROR_HANDLER = "topicd.mark_invalid_bytes"
# Decoded text contains no surrogates.
_FIRST_BYTE_MARKER, _NEXT_BYTE_MARKER = "\udc00", "\udc01"


class _InvalidBytes(NamedTuple):
    first_line_number: int = 0
    byte_count: int = 0
    sequence_count: int = 0
    """The number of U+FFFD characters that `encoding_errors=replace` inserts."""


def _mark_invalid_bytes(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return _FIRST_BYTE_MARKER.ljust(error.end - error.start, _NEXT_BYTE_MARKER), error.end


codecs.register_error(_ERROR_HANDLER, _mark_invalid_bytes)


def build_decoding_error(file: IO[bytes], encoding: str, error: UnicodeError) -> InvalidInputError:
    """Decode `file` again to locate `error`, whose offsets are relative to a decoder's buffer."""
    line_number, byte_count, _ = _find_invalid_bytes(file, encoding)
    if not byte_count or not isinstance(error, UnicodeDecodeError):
        return InvalidInputError("wrong_encoding", f"The file is not valid {encoding}. {ENCODING_FIX}")
    amount = f"over {MAX_COUNTED_BYTES}" if byte_count > MAX_COUNTED_BYTES else byte_count
    context = error.object[max(error.start - 20, 0) : error.end + 20]
    return InvalidInputError(
        "wrong_encoding",
        f"The file has {amount} byte(s) that are not valid {encoding}, the first on line {line_number} near "
        f"{context!r}. {ENCODING_FIX} If only a few characters are corrupt, add encoding_errors=replace.",
    )


def describe_replacements(file: IO[bytes], encoding: str) -> str | None:
    """Return a warning about what `encoding_errors=replace` replaces in `file`, or None if all of it is valid."""
    line_number, byte_count, sequence_count = _find_invalid_bytes(file, encoding)
    if not sequence_count:
        return None
    amount = f"at least {sequence_count}" if byte_count > MAX_COUNTED_BYTES else sequence_count
    return (
        f"Replaced {amount} byte sequence(s) that are not valid {encoding} with U+FFFD, the first on line "
        f"{line_number}. If the file has another encoding, name it, such as encoding=cp1252."
    )


def _find_invalid_bytes(file: IO[bytes], encoding: str) -> _InvalidBytes:
    """Counting stops soon after `MAX_COUNTED_BYTES`. The counts are 0 if the codec cannot resume after an error."""
    file.seek(0)
    text = io.TextIOWrapper(file, encoding, _ERROR_HANDLER)
    line_number, byte_count, sequence_count = 1, 0, 0
    try:
        while byte_count <= MAX_COUNTED_BYTES and (chunk := text.read(2**16)):
            if not byte_count:
                line_number += chunk.partition(_FIRST_BYTE_MARKER)[0].count("\n")
            sequence_count += (chunk_sequence_count := chunk.count(_FIRST_BYTE_MARKER))
            byte_count += chunk_sequence_count + chunk.count(_NEXT_BYTE_MARKER)
    except UnicodeError:  # Such as UTF-16 without a byte-order mark.
        return _InvalidBytes()
    finally:
        text.detach()
    return _InvalidBytes(line_number, byte_count, sequence_count)
