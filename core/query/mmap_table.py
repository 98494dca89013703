"""A memory-mapped table on the local disk, with constant-time access to any row."""

import mmap
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack

import numpy as np
import pyarrow as pa

from topicd.core.storage.errors import translate_disk_full_errors
from topicd.models.arrays import Array

MAX_RESIDENT_BYTES = 64 * 2**20


class MmapTable:
    """Backed by an unlinked file, which is freed with the last reference. Thread-safe, since it has no reader."""

    def __init__(self, batches: Iterable[pa.RecordBatch]) -> None:
        """`batches` must yield at least one batch, which may be empty."""
        with translate_disk_full_errors(), tempfile.TemporaryFile() as file:
            with ExitStack() as stack:
                writer = None
                for batch in batches:
                    writer = writer or stack.enter_context(pa.ipc.new_stream(file, batch.schema))
                    writer.write_batch(batch)
            file.flush()
            self._mmap = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self.nbytes = len(self._mmap)
        self._batches: list[pa.RecordBatch] = []
        for batch in pa.ipc.open_stream(pa.py_buffer(self._mmap)):
            self._batches.append(batch)
            self.release_pages()
        self._batch_offsets = np.cumsum([0, *map(len, self._batches)])
        self._release_interval = max(1, MAX_RESIDENT_BYTES * len(self._batches) // self.nbytes)

    def __len__(self) -> int:
        return int(self._batch_offsets[-1])

    def take(self, rows: Array) -> pa.RecordBatch:
        """Return a copy of `rows`. The cost is linear in their number."""
        batch_indices = np.searchsorted(self._batch_offsets, rows, side="right") - 1
        locations = zip(batch_indices.tolist(), (rows - self._batch_offsets[batch_indices]).tolist(), strict=True)
        slices = [self._batches[index].slice(row, 1) for index, row in locations]
        return pa.concat_batches(slices or [self._batches[0][:0]])

    def scan_column(self, column: str, rows: Array | None = None) -> Iterator[pa.Array]:
        """Yield `column` in chunks, restricted to the ascending indices `rows` unless that is None."""
        bounds = self._batch_offsets if rows is None else np.searchsorted(rows, self._batch_offsets)
        for index, batch in enumerate(self._batches):
            start, end = bounds[index : index + 2]
            if rows is None or end - start == len(batch):
                yield batch[column]
            elif end > start:
                yield batch[column].take(rows[start:end] - self._batch_offsets[index])
            if (index + 1) % self._release_interval == 0:
                self.release_pages()

    def release_pages(self) -> None:
        """Unmap the resident pages, so that the process's RSS does not grow to the file's size."""
        self._mmap.madvise(mmap.MADV_DONTNEED)
