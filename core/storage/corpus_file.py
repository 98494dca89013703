"""A corpus as Parquet: one row for each record of the upload, in order, with or without text.

The columns are `id`, `tokens` and `column:<name>` for each uploaded column. An uploaded column contains strings, or
JSON if a JSON upload had other values in it, or a Parquet upload's original type after `to_plain_array`.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from topicd.core.columns.cells import combine_chunks, to_plain_array, to_text, to_trimmed_text
from topicd.models.arrays import Array
from topicd.models.document import Document

ROW_GROUP_SIZE = 2048
USER_COLUMN_PREFIX = "column:"
TOKENS_COLUMN = "tokens"
TOKENS_TYPE = pa.list_(pa.string())


def get_corpus_key(prefix: str) -> str:
    return f"{prefix}/records.parquet"


def compute_document_mask(text_cells: Sequence[pa.Array], tokens: pa.Array) -> pa.Array:
    """Return whether each record has text or tokens."""
    is_document = pc.greater(pc.list_value_length(tokens).fill_null(0), 0)
    for cells in text_cells:
        is_document = pc.or_(is_document, pc.not_equal(to_trimmed_text(cells), ""))
    return is_document


def build_arrow_schema(column_types: dict[str, pa.DataType]) -> pa.Schema:
    fields = [(USER_COLUMN_PREFIX + name, data_type) for name, data_type in column_types.items()]
    return pa.schema([("id", pa.string()), (TOKENS_COLUMN, TOKENS_TYPE), *fields])


def open_writer(file: IO[bytes], schema: pa.Schema, unique_columns: Sequence[str | None]) -> pq.ParquetWriter:
    encoded_columns = [name for name in schema.names[2:] if name.removeprefix(USER_COLUMN_PREFIX) not in unique_columns]
    return pq.ParquetWriter(file, schema, compression="zstd", use_dictionary=encoded_columns, write_statistics=False)


def drop_ids(rows: pa.Table, ids: set[str]) -> pa.Table:
    return rows.filter(pa.array([record_id not in ids for record_id in rows["id"].to_pylist()], pa.bool_()))


def _to_plain_schema(schema: pa.Schema) -> pa.Schema:
    return pa.schema([(field.name, to_plain_array(pa.nulls(0, field.type)).type) for field in schema])


def has_plain_types(file: IO[bytes]) -> bool:
    schema = pq.read_schema(file)
    return bool(schema == _to_plain_schema(schema))


def copy_corpus_without_ids(
    file: IO[bytes], copy: IO[bytes], ids: set[str], *, unique_columns: Sequence[str | None]
) -> None:
    """`unique_columns` are not dictionary-encoded. If no record remains, the copy has no row group."""
    parquet = pq.ParquetFile(file)
    schema = _to_plain_schema(parquet.schema_arrow)
    with open_writer(copy, schema, unique_columns) as writer:
        for index in range(parquet.num_row_groups):
            columns = [to_plain_array(combine_chunks(cells)) for cells in parquet.read_row_group(index).columns]
            if len(rows := drop_ids(pa.table(columns, schema=schema), ids)):
                writer.write_table(rows)


class RecordGroup(NamedTuple):
    """The records of one row group, as arrays of equal length."""

    ids: pa.Array
    texts: pa.Array
    """The text columns, joined by a blank line."""
    tokens: pa.Array
    is_document: pa.Array
    cells: dict[str, pa.Array]
    """The stored cells, by uploaded column name."""
    group_index: int


class CorpusFile:
    """A stored corpus, read a row group at a time. Groups differ in size."""

    def __init__(self, file: IO[bytes], text_columns: Sequence[str]) -> None:
        self._parquet, self._text_columns = pq.ParquetFile(file), text_columns
        self.columns = [name.removeprefix(USER_COLUMN_PREFIX) for name in self._parquet.schema_arrow.names[2:]]
        metadata = self._parquet.metadata
        self.group_sizes: list[int] = [metadata.row_group(index).num_rows for index in range(metadata.num_row_groups)]

    def estimate_text_bytes(self) -> list[int]:
        """Return each row group's uncompressed text size, from the file's footer alone."""
        metadata, names = self._parquet.metadata, {USER_COLUMN_PREFIX + name for name in self._text_columns}
        columns = [
            index
            for index, column in enumerate(self._parquet.schema)
            if column.path in names or column.path.startswith(f"{TOKENS_COLUMN}.")
        ]
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        return [sum(group.column(index).total_uncompressed_size for index in columns) for group in groups]

    def read_ids(self, index: int) -> pa.Array:
        return combine_chunks(self._parquet.read_row_group(index, columns=["id"])["id"])

    def read_cells(self, index: int, columns: Sequence[str]) -> dict[str, pa.Array]:
        """Return `columns` of row group `index`, without reading its text."""
        stored_names = {name: USER_COLUMN_PREFIX + name for name in columns}
        table = self._parquet.read_row_group(index, columns=list(stored_names.values()))
        return {name: combine_chunks(table[stored_name]) for name, stored_name in stored_names.items()}

    def read_group(self, index: int, columns: Sequence[str] | None = None) -> RecordGroup:
        """Return row group `index` with the cells of `columns`, which defaults to all."""
        columns = self.columns if columns is None else columns
        cells = self.read_cells(index, [*self._text_columns, *columns])
        ids, tokens = map(combine_chunks, self._parquet.read_row_group(index, columns=["id", TOKENS_COLUMN]).columns)
        text_cells = [to_text(cells[name]).fill_null("") for name in self._text_columns]
        texts = text_cells[0]
        for column_texts in text_cells[1:]:
            separator = pc.if_else(pc.or_(pc.equal(texts, ""), pc.equal(column_texts, "")), "", "\n\n")
            texts = pc.binary_join_element_wise(texts, column_texts, separator)
        is_document = compute_document_mask(text_cells, tokens)
        return RecordGroup(ids, texts, tokens, is_document, {name: cells[name] for name in columns}, index)

    def iter_groups(self, columns: Sequence[str] | None = None) -> Iterator[RecordGroup]:
        return (self.read_group(index, columns) for index in range(len(self.group_sizes)))


class CorpusDocuments:
    """The records that have text or tokens. Each iteration streams the file again, a row group at a time."""

    def __init__(self, file: IO[bytes], text_columns: Sequence[str], records: range | None = None) -> None:
        """`records` restricts the iteration to that range of record indices."""
        self._file = CorpusFile(file, text_columns)
        self._records = range(sum(self._file.group_sizes)) if records is None else records

    def __iter__(self) -> Iterator[Document]:
        return (document for _, document in self.iter_with_ids())

    def iter_with_ids(self) -> Iterator[tuple[str, Document]]:
        for group in self._iter_groups():
            columns = (array.filter(group.is_document).to_pylist() for array in (group.ids, group.texts, group.tokens))
            for record_id, text, tokens in zip(*columns, strict=True):
                yield record_id, Document(text, tokens)

    def read_columns(
        self, names: Sequence[str], is_selected: Array, max_length: int | None = None
    ) -> dict[str, pa.ChunkedArray]:
        """Return the trimmed text of each column in `names`, for the documents in the mask `is_selected`.

        A blank cell is "". A row group without a selected document is not decoded.
        """
        chunks, offset = {name: list[pa.Array]() for name in names}, 0
        for group in self._iter_groups() if names else ():
            rows = np.flatnonzero(group.is_document)
            rows, offset = rows[is_selected[offset : offset + len(rows)]], offset + len(rows)
            for name, cells in self._file.read_cells(group.group_index, names).items() if len(rows) else ():
                texts = to_trimmed_text(cells.take(rows))
                chunks[name].append(pc.utf8_slice_codeunits(texts, 0, max_length) if max_length else texts)
        return {name: pa.chunked_array(arrays, pa.string()) for name, arrays in chunks.items()}

    def _iter_groups(self) -> Iterator[RecordGroup]:
        low, high = self._records.start, self._records.stop
        for index, (start, stop) in enumerate(pairwise(accumulate(self._file.group_sizes, initial=0))):
            if start < high and low < stop:
                group, positions = self._file.read_group(index, columns=()), np.arange(start, stop)
                yield group._replace(is_document=pc.and_(group.is_document, (low <= positions) & (positions < high)))
