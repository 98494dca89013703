"""Record batches, the output of every reader, and their temporary storage."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import IO, NamedTuple

import pyarrow as pa

from topicd.core.columns.cells import to_string_array
from topicd.core.limits import Limits
from topicd.core.storage.corpus_file import TOKENS_TYPE
from topicd.models.errors import InvalidInputError

TEXT_COLUMN = "text"
MAX_BATCH_RECORDS = 8192
MAX_BATCH_CHARACTERS = 8_000_000

# Two consecutive words, or a script that may have no spaces. Does not match a URL, a hash or a date.
PROSE_PATTERN = r"[a-zA-Z][,.:;!?]?\s[a-zA-Z]|[^\x00-\x7f]"
COMMON_COLUMN_NAME = re.compile(
    r"(?i)text[eo]?|id|body|content|title|comments?|reviews?|description|message|label|feedback|response|"
    r"kommentar|commentaire|comentario|inhalt|текст|内容|文本|本文"
)

type Record = dict[str, str | None]


class Batch(NamedTuple):
    size: int
    cells: dict[str, pa.Array]
    """A column that no record of the batch has may be absent."""
    tokens: pa.Array | None = None


def build_malformed_error(detail: str) -> InvalidInputError:
    return InvalidInputError("malformed_file", detail)


def split_into_batches[ItemT](items: Iterable[ItemT], get_length: Callable[[ItemT], int]) -> Iterator[list[ItemT]]:
    batch: list[ItemT] = []
    character_count = 0
    for item in items:
        batch.append(item)
        character_count += get_length(item)
        if character_count >= MAX_BATCH_CHARACTERS or len(batch) == MAX_BATCH_RECORDS:
            yield batch
            batch, character_count = [], 0
    if batch:
        yield batch


def to_batches(records: Iterable[Record]) -> Iterator[Batch]:
    for batch in split_into_batches(records, lambda record: sum(map(len, filter(None, record.values())))):
        names = dict.fromkeys(chain.from_iterable(batch))
        yield Batch(len(batch), {name: to_string_array([record.get(name) for record in batch]) for name in names})


class BatchSpool:
    """Batches in a temporary file, so that an upload is parsed once and with bounded memory."""

    def __init__(self, file: IO[bytes], batches: Iterable[Batch], limits: Limits) -> None:
        self._file, self._batch_count, self.record_count = file, 0, 0
        columns: set[str] = set()
        for batch in batches:
            self.record_count += batch.size
            columns.update(batch.cells)
            limits.check_record_count(self.record_count)
            limits.check_column_count(len(columns))
            if batch.size:
                tokens = pa.nulls(batch.size, TOKENS_TYPE) if batch.tokens is None else batch.tokens
                records = pa.record_batch([tokens, *batch.cells.values()], names=["", *batch.cells])
                with pa.ipc.new_stream(file, records.schema) as writer:  # Schemas may differ between batches.
                    writer.write_batch(records)
                self._batch_count += 1

    def __iter__(self) -> Iterator[Batch]:
        self._file.seek(0)
        for _ in range(self._batch_count):
            [records] = pa.ipc.open_stream(self._file)
            # `records.columns` would hold the GIL for all of a wide batch.
            tokens, *columns = (records.column(index) for index in range(records.num_columns))
            yield Batch(len(records), dict(zip(records.schema.names[1:], columns, strict=True)), tokens)
