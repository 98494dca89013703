"""The input of every table writer, the helpers that they share, and the Parquet writer, which needs no formatting."""

import io
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from topicd.core.columns.types import ColumnKind
from topicd.core.storage.errors import translate_disk_full_errors

ByteChunks = Generator[bytes]
"""A file's bytes. Validation errors are raised before the first chunk."""

MAX_BATCH_CELLS = 250_000


@dataclass(frozen=True)
class ExportTable:
    schema: pa.Schema
    batches: Iterable[pa.RecordBatch]
    row_count: int | None = None
    kinds: Mapping[str, ColumnKind] = field(default_factory=dict)
    """The kinds of the uploaded columns, whose numbers and dates may be stored as strings."""

    def iter_bounded_batches(self) -> Iterator[pa.RecordBatch]:
        """Yield batches of about MAX_BATCH_CELLS cells, since formatting as text multiplies their memory."""
        step = max(1, MAX_BATCH_CELLS // len(self.schema))
        return (batch.slice(start, step) for batch in self.batches for start in range(0, len(batch), step))


def join_strings(*operands: pa.Array | str, separator: str = "") -> pa.Array:
    """Concatenate element-wise. A null in any operand gives a null."""
    return pc.binary_join_element_wise(*operands, separator)


def transform_where(texts: pa.Array, mask: pa.Array, transform: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Return `texts` with `transform` applied to only the elements in `mask`."""
    return pc.replace_with_mask(texts, mask, transform(texts.filter(mask))) if mask.true_count else texts


def concatenate_utf8(texts: pa.Array) -> bytes:
    content: bytes = pc.binary_join(pa.ListArray.from_arrays([0, len(texts)], texts), "")[0].as_buffer().to_pybytes()
    return content


def stream_via_tempfile(write: Callable[[IO[bytes]], None]) -> ByteChunks:
    """Yield the output of a writer that needs a seekable file, as zipfile does."""
    with translate_disk_full_errors(), tempfile.TemporaryFile() as file:
        write(file)
        file.seek(0)
        while chunk := file.read(2**20):
            yield chunk


def deduplicate_names(names: Sequence[str], reserved: list[str], suffix: str, key: Callable[[str], str]) -> list[str]:
    """Return `names` with `suffix`, and a number if necessary, appended to each reserved or repeated name."""
    reserved_keys = set(map(key, reserved))
    used_keys, seen, result = reserved_keys | set(map(key, names)), set[str](), []
    for name in names:
        if key(name) in reserved_keys or name in seen:
            candidates = (f"{name}{suffix}{number if number > 1 else ''}" for number in count(1))
            name = next(candidate for candidate in candidates if key(candidate) not in used_keys)
            used_keys.add(key(name))
        seen.add(name)
        result.append(name)
    return result


def write_parquet(table: ExportTable) -> ByteChunks:
    """Yield the file one row group at a time."""
    sink = io.BytesIO()  # The writer tracks its offset itself, so the buffer can be truncated between writes.

    def drain_sink() -> bytes:
        content = sink.getvalue()
        sink.seek(0)
        sink.truncate()
        return content

    dictionary_columns = [column.name for column in table.schema if not pa.types.is_floating(column.type)]
    with pq.ParquetWriter(sink, table.schema, use_dictionary=dictionary_columns, write_statistics=False) as writer:
        for batch in table.batches:
            if len(batch):
                writer.write_batch(batch)
                yield drain_sink()
    yield drain_sink()
