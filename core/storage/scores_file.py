"""A model's scores for a corpus, as Parquet: one row for each scored document, in the corpus's order.

`id` joins a row to its record. `topic` is the first of `tags`, or null for an outlier.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache, reduce
from operator import add
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from topicd.core.columns.cells import combine_chunks
from topicd.core.storage.artifacts import ArtifactStore
from topicd.core.storage.corpus_file import ROW_GROUP_SIZE, drop_ids, get_corpus_key
from topicd.core.storage.tags_column import decode_tags, derive_tags, encode_tags, to_tag_matrix
from topicd.models.arrays import Array
from topicd.models.fitted.model import TopicModel
from topicd.models.fitted.tags import merge_scores
from topicd.models.results import Inference
from topicd.models.topics.summary import TopicSizes

SHARD_FILE = "scores.arrows"
SCORES_FILE = "theta.parquet"
SCORE_COLUMNS = ("id", "topic", "theta", "vector", "novelty", "tags", "has_known_words")

type CorpusAndScores = tuple[IO[bytes], IO[bytes]]


def get_scores_key(prefix: str) -> str:
    return f"{prefix}/{SCORES_FILE}"


@contextmanager
def open_corpus_and_scores(store: ArtifactStore, corpus_prefix: str, scores_prefix: str) -> Iterator[CorpusAndScores]:
    corpus_key, scores_key = get_corpus_key(corpus_prefix), get_scores_key(scores_prefix)
    with store.open_local_copy(corpus_key) as corpus_file, store.open_local_copy(scores_key) as scores_file:
        yield corpus_file, scores_file


def build_scores_table(ids: Sequence[str], scores: Inference) -> pa.Table:
    return pa.table(
        {
            "id": pa.array(ids, pa.string()),
            "topic": pa.array(scores.topic, pa.int16()),
            "theta": _to_list_array(scores.theta),
            "vector": _to_list_array(scores.vectors),
            "novelty": pa.array(scores.novelty, pa.float32()),
            "tags": encode_tags(scores.topics),
            "has_known_words": np.greater(scores.known_words, 0),
        }
    )


def write_scores(artifacts: ArtifactStore, prefix: str, tables: Iterable[pa.Table]) -> None:
    """`tables` must yield at least one table, which may be empty."""
    with artifacts.open_writer(get_scores_key(prefix)) as file, ExitStack() as stack:
        writer = None
        for table in map(_pack_vectors, tables):
            # Statistics, which no reader uses, would double the time.
            writer = writer or stack.enter_context(
                pq.ParquetWriter(file, table.schema, use_dictionary=False, write_statistics=False)
            )
            if len(table):
                writer.write_table(table, row_group_size=ROW_GROUP_SIZE)


def read_scores(artifacts: ArtifactStore, prefix: str, columns: Sequence[str] = SCORE_COLUMNS) -> Iterator[pa.Table]:
    """Yield a table per row group, or one empty table if there is none."""
    with artifacts.open_local_copy(get_scores_key(prefix)) as file:
        parquet = pq.ParquetFile(file)
        if not parquet.num_row_groups:
            yield read_score_groups(parquet, [], columns)
        for index in range(parquet.num_row_groups):
            yield read_score_groups(parquet, [index], columns)


def read_score_groups(file: pq.ParquetFile, groups: list[int], columns: Sequence[str] = SCORE_COLUMNS) -> pa.Table:
    """Return `columns` of the row groups `groups`, whichever version of topicd wrote `file`."""
    if set(columns) <= set(file.schema_arrow.names):
        return _unpack_vectors(file.read_row_groups(groups, columns=columns, use_threads=False).select(columns))
    return _add_missing_columns(file.read_row_groups(groups, use_threads=False)).select(columns)


def _pack_vectors(table: pa.Table) -> pa.Table:
    """Return `table` with each `vector` as bytes, which Parquet writes and reads ten times faster than a list."""
    vectors = to_matrix(table["vector"]).astype(np.float16, copy=False)
    packed_type = pa.binary(vectors.shape[1] * vectors.itemsize)
    packed = pa.Array.from_buffers(packed_type, len(vectors), [None, pa.py_buffer(vectors.ravel())])
    return table.set_column(table.column_names.index("vector"), "vector", packed)


def _unpack_vectors(table: pa.Table) -> pa.Table:
    """Invert `_pack_vectors`. An older file's `vector` is a list already."""
    if "vector" not in table.column_names or not pa.types.is_fixed_size_binary(table["vector"].type):
        return table
    packed = combine_chunks(table["vector"])
    vectors = np.ndarray((len(packed), packed.type.byte_width), np.uint8, packed.buffers()[1]).view(np.float16)
    return table.set_column(table.column_names.index("vector"), "vector", _to_list_array(vectors))


def _add_missing_columns(table: pa.Table) -> pa.Table:
    """In topicd 0.1.0, a document had exactly one topic if it had a known word."""
    if "tags" in table.column_names:
        return table
    table = table.append_column("tags", derive_tags(table["topic"], to_matrix(table["theta"])))
    return table.append_column("has_known_words", table["topic"].is_valid())


def read_scores_without_ids(artifacts: ArtifactStore, prefix: str, ids: set[str]) -> Iterator[pa.Table]:
    return (drop_ids(table, ids) for table in read_scores(artifacts, prefix))


def read_merged_scores(artifacts: ArtifactStore, prefix: str, merge_matrix: Array) -> Iterator[pa.Table]:
    """Yield the scores with θ multiplied by `merge_matrix`, shape (old_topic_count, new_topic_count)."""
    for table in read_scores(artifacts, prefix):
        theta, vectors, novelty = to_matrix(table["theta"]), to_matrix(table["vector"]), table["novelty"].to_numpy()
        scores = Inference(theta, decode_tags(table["tags"]), table["has_known_words"].to_pylist(), vectors, novelty)
        yield build_scores_table(table["id"].to_pylist(), merge_scores(scores, merge_matrix))


def read_topic_sizes(artifacts: ArtifactStore, model: TopicModel, prefix: str) -> tuple[int, dict[str, dict[str, Any]]]:
    """Return the row count, and each topic's `documents`, `mentions` and `share` by topic key."""

    def compute_sizes(table: pa.Table) -> TopicSizes:
        tags = to_tag_matrix(table["tags"], len(model.topics))
        return TopicSizes.from_scores(tags, [to_matrix(table["theta"])[tags.has_topic]])

    sizes = reduce(add, map(compute_sizes, read_scores(artifacts, prefix, ["tags", "theta"])))
    return sizes.total_count, sizes.to_overrides(model.topics)


def to_matrix(column: pa.Array | pa.ChunkedArray) -> Array:
    """Return `theta` or `vector` as an array of shape (row_count, dimension)."""
    values: Array = combine_chunks(column).flatten().to_numpy().reshape(len(column), column.type.list_size)
    return values


def _to_list_array(values: Array) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])


def write_shard(artifacts: ArtifactStore, prefix: str, tables: Iterator[pa.Table]) -> None:
    """Write a batch job's shard in Arrow's IPC format, so that Parquet is encoded only once. `tables` is not empty."""
    first_table = next(tables)
    with artifacts.open_writer(f"{prefix}/{SHARD_FILE}") as file, pa.ipc.new_stream(file, first_table.schema) as writer:
        writer.write_table(first_table)
        for table in tables:
            writer.write_table(table)


def read_shard(artifacts: ArtifactStore, prefix: str) -> pa.Table:
    with artifacts.open_local_copy(f"{prefix}/{SHARD_FILE}") as file:
        file.seek(0)
        return _add_missing_columns(pa.ipc.open_stream(file).read_all())


def iter_aligned_scores(corpus_file: IO[bytes], scores_file: IO[bytes], columns: Sequence[str]) -> Iterator[pa.Table]:
    """Yield a table per row group of the corpus, with each record's `id` and its scores or nulls.

    The files have the same order, but either may have ids that the other lacks.
    """
    corpus, scores = pq.ParquetFile(corpus_file), pq.ParquetFile(scores_file)
    names = ["id", *columns]
    # The files' groups have different sizes, so consecutive groups of the corpus share one of the scores.
    read_group = lru_cache(maxsize=1)(lambda source: read_score_groups(scores, [source], names))
    for group, sources in enumerate(_map_score_groups(corpus, scores)):
        ids = _read_ids(corpus, group)
        table = pa.concat_tables(map(read_group, sources)) if sources else read_score_groups(scores, [], names)
        yield table.take(pc.index_in(ids, combine_chunks(table["id"]))).set_column(0, "id", ids)


def _map_score_groups(corpus: pq.ParquetFile, scores: pq.ParquetFile) -> list[list[int]]:
    """Return, for each row group of `corpus`, the row groups of `scores` that contain any of its ids."""
    sources: list[list[int]] = [[] for _ in range(corpus.num_row_groups)]
    first_group = 0
    for source in range(scores.num_row_groups):
        ids = _read_ids(scores, source)
        for group in range(first_group, corpus.num_row_groups if len(ids) else 0):
            is_present = pc.is_in(ids, _read_ids(corpus, group))
            if is_present.true_count:
                sources[group].append(source)
                first_group = group
            if is_present[-1].as_py():
                break
    return sources


def _read_ids(file: pq.ParquetFile, group: int) -> pa.Array:
    return combine_chunks(file.read_row_group(group, columns=["id"], use_threads=False)["id"])
