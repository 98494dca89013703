"""Random access to one corpus and one model's scores for it. Rows are the scored documents, in upload order."""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from cachetools import LRUCache, cached

from topicd.core.columns.cells import combine_chunks
from topicd.core.columns.conditions import Column
from topicd.core.query.filters import RowFilter
from topicd.core.query.mmap_table import MmapTable
from topicd.core.storage.artifacts import ArtifactStore
from topicd.core.storage.corpus_file import USER_COLUMN_PREFIX, CorpusFile
from topicd.core.storage.scores_file import (
    SCORE_COLUMNS,
    CorpusAndScores,
    iter_aligned_scores,
    open_corpus_and_scores,
    read_score_groups,
    to_matrix,
)
from topicd.core.storage.tags_column import flatten_topic_ids
from topicd.models.arrays import Array
from topicd.models.topics.tag_matrix import TagMatrix

MAX_CACHED_RESULTS = 16  # One summary uses up to 13.
# Each index keeps a file open, so even a small one must count against the cache's size limit.
MIN_INDEX_BYTES = 32 * 2**20


class DocumentIndexKey(NamedTuple):
    """Identifies an index's content, since the files under a prefix are immutable."""

    corpus_prefix: str
    scores_prefix: str
    text_columns: tuple[str, ...]


class DocumentIndex:
    def __init__(self, artifacts: ArtifactStore, key: DocumentIndexKey) -> None:
        self.key = key
        with open_corpus_and_scores(artifacts, key.corpus_prefix, key.scores_prefix) as files:
            self.table = MmapTable(_iter_index_batches(files, key.text_columns))
        self.nbytes = max(self.table.nbytes, MIN_INDEX_BYTES)
        self.rows = np.arange(len(self.table))
        self.tags = self._read_tag_matrix()
        self.id_digests, self.text_digests = map(self._read_numeric_column, ("id_digest", "text_digest"))
        self.has_known_words, self.novelty = map(self._read_numeric_column, ("has_known_words", "novelty"))
        self._digest_order = np.argsort(self.id_digests)
        # With a condition, concurrent calls with one key compute once, and calls with other keys do not wait.
        memoize = cached(LRUCache(MAX_CACHED_RESULTS), key=lambda key, _: key, condition=threading.Condition())
        self._get_or_compute = memoize(lambda _, compute: compute())

    def _read_numeric_column(self, column: str) -> Array:
        return np.concatenate([np.asarray(chunk) for chunk in self.table.scan_column(column)])

    def _read_tag_matrix(self) -> TagMatrix:
        topic_ids, tag_counts = zip(*map(flatten_topic_ids, self.table.scan_column("tags")), strict=True)
        topic_count = next(self.table.scan_column("theta")).type.list_size
        return TagMatrix.from_topic_ids(np.concatenate(topic_ids), np.concatenate(tag_counts), topic_count)

    def iter_matrix_blocks(self, column: str, rows: Array) -> Iterator[Array]:
        """Yield `theta` or `vector` of the ascending indices `rows`, in blocks of shape (block_size, dimension)."""
        return map(to_matrix, self.table.scan_column(column, rows))

    def find_rows(self, digests: Array) -> Array:
        """Return the row of each id digest, or -1 if it is absent."""
        if not len(self.rows):
            return np.full(len(digests), -1)
        rows = self._digest_order[np.searchsorted(self.id_digests, digests, sorter=self._digest_order) % len(self.rows)]
        return np.where(self.id_digests[rows] == digests, rows, -1)

    def find_id_rows(self, document_ids: Iterable[str]) -> Array:
        """Return the row of each id, or -1 if it is absent."""
        return self.find_rows(_compute_digests(document_ids))

    def find_row(self, document_id: str) -> int | None:
        row = int(self.find_id_rows([document_id])[0])
        return row if row >= 0 and self.get_document_id(row) == document_id else None

    def get_document_id(self, row: int) -> str:
        return str(self.table.take(np.array([row]))["id"][0].as_py())

    def get_column_values(self, column: Column) -> pa.ChunkedArray:
        """Return each document's parsed value in `column`."""
        if column.kind.kind == "text":  # Not cached: cheap to recompute, and unbounded in size.
            return self.read_column_values(column)
        return self.get_or_compute(column, lambda: self.read_column_values(column))

    def read_column_values(self, column: Column) -> pa.ChunkedArray:
        """`get_column_values` without the cache."""
        cells = pa.chunked_array(self._scan_cells(column))
        if column.kind.kind == "text" or cells.type != pa.string() or not len(cells):
            return pa.chunked_array(map(column.parse_values, cells.chunks))
        # Parsing is slow, and dates and ratings repeat.
        encoded = cells.dictionary_encode(null_encoding="encode").combine_chunks()
        return pa.chunked_array([column.parse_values(encoded.dictionary).take(encoded.indices)])

    def get_mask(self, row_filter: RowFilter) -> Array:
        def compute_mask() -> Array:
            masks = [list(map(each.compute_mask, self._scan_cells(each.column))) for each in row_filter.conditions]
            return np.asarray(np.all([np.concatenate(chunks) for chunks in masks], axis=0))

        return self.get_or_compute(row_filter, compute_mask)

    def get_or_compute[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return `compute()` through an LRU cache, since successive pages repeat a query."""
        result: T = self._get_or_compute(key, compute)
        return result

    def _scan_cells(self, column: Column) -> Iterator[pa.Array]:
        return self.table.scan_column(USER_COLUMN_PREFIX + column.name)


def _compute_digests(texts: Iterable[str]) -> Array:
    """Return a 64-bit hash of each text that is stable across processes, shape (text_count,)."""
    hashes = (blake2b(text.encode(errors="replace"), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(hashes), "<i8")


def _iter_index_batches(files: CorpusAndScores, text_columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
    """Yield the scored documents with their scores, text, uploaded cells, and sort and lookup keys."""
    corpus, aligned_scores = CorpusFile(files[0], text_columns), iter_aligned_scores(*files, SCORE_COLUMNS[1:])
    for group, scores in zip(corpus.iter_groups(), aligned_scores, strict=True):
        is_scored = pc.and_(combine_chunks(scores["novelty"]).is_valid(), group.is_document)
        table = scores.filter(is_scored) if is_scored.false_count else scores
        texts, tokens = group.texts.filter(is_scored), group.tokens.filter(is_scored)
        contents = zip(texts.to_pylist(), tokens.to_pylist(), strict=True)
        yield pa.record_batch(
            {
                **{name: combine_chunks(table[name]) for name in table.column_names},
                **{USER_COLUMN_PREFIX + name: cells.filter(is_scored) for name, cells in group.cells.items()},
                "text": texts,
                "tokens": tokens,
                "id_digest": _compute_digests(table["id"].to_pylist()),
                "text_digest": _compute_digests(" ".join(words) if words else text for text, words in contents),
            }
        )
    if not corpus.group_sizes:  # All of its records were erased, and MmapTable needs one batch.
        empty_scores = read_score_groups(pq.ParquetFile(files[1]), [])
        text_names = ["text", "tokens", *(USER_COLUMN_PREFIX + name for name in corpus.columns)]
        columns = {name: combine_chunks(empty_scores[name]) for name in empty_scores.column_names}
        columns |= dict.fromkeys(text_names, pa.array([], pa.string()))
        columns |= dict.fromkeys(["id_digest", "text_digest"], _compute_digests([]))
        yield pa.record_batch(columns)
