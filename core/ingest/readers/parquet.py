"""Parquet. Columns keep their value types, and a list of strings named `tokens` provides the tokens."""

import io
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from topicd.core.columns.cells import JSON, to_plain_array, to_python_values, to_text
from topicd.core.columns.names import make_column_names
from topicd.core.ingest.batches import MAX_BATCH_CHARACTERS, MAX_BATCH_RECORDS, Batch, build_malformed_error
from topicd.core.ingest.readers.decompression import translate_parser_errors
from topicd.core.ingest.source import Source
from topicd.core.storage.corpus_file import TOKENS_COLUMN, TOKENS_TYPE


def read_parquet(source: Source) -> Iterator[Batch]:
    limits, file_bytes = source.limits, source.file.seek(0, io.SEEK_END)
    with translate_parser_errors("The Parquet file is truncated or corrupt. Save it again."):
        metadata = pq.ParquetFile(source.file).metadata
        limits.check_record_count(metadata.num_rows)
        limits.check_column_count(metadata.num_columns)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
        declared_bytes = sum(max(chunk.total_uncompressed_size, chunk.num_values) for chunk in chunks)
        limits.check_decompressed_size(declared_bytes, file_bytes)
        # A long value that repeats is stored once. It is read as a dictionary, and measured before it is copied.
        string_columns = {chunk.path_in_schema for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"}
        file = pq.ParquetFile(source.file, read_dictionary=list(string_columns), buffer_size=2**20, pre_buffer=False)
        batch_size = min(max(MAX_BATCH_CHARACTERS * metadata.num_rows // max(declared_bytes, 1), 1), MAX_BATCH_RECORDS)
        decoded_bytes = 0
        for group in range(metadata.num_row_groups):
            for records in file.iter_batches(batch_size, row_groups=[group], use_threads=False):
                decoded_bytes += sum(_measure_decoded_bytes(column, source) for column in records.columns)
                limits.check_decompressed_size(decoded_bytes, file_bytes)
                yield _to_batch(records)


def _measure_decoded_bytes(values: pa.Array, source: Source) -> int:
    if pa.types.is_dictionary(values.type):
        used = values.dictionary.take(pc.unique(values.indices))
        get_length = pc.utf8_length if pa.types.is_string(used.type) else pc.binary_length
        source.limits.check_document_length(pc.max(get_length(used)).as_py() or 0, "A cell")
        return int(pc.sum(pc.binary_length(values.dictionary).take(values.indices), min_count=0).as_py())
    if pa.types.is_struct(values.type):
        return sum(_measure_decoded_bytes(child, source) for child in values.flatten())
    if pa.types.is_nested(values.type):
        return _measure_decoded_bytes(values.values, source)
    return int(values.nbytes)


def _decode_column(name: str, values: pa.Array) -> pa.Array:
    cells = to_plain_array(values)
    cells.validate(full=True)
    try:
        to_python_values(cells) if cells.type == JSON else to_text(cells.drop_null()[:1])
    except (ValueError, RecursionError) as error:
        raise build_malformed_error(
            f"Column {name!r} has values that are invalid for its type, {cells.type}: invalid JSON, an unknown time "
            "zone or a repeated field name. Save it as strings, or remove it."
        ) from error
    return cells


def _to_batch(records: pa.RecordBatch) -> Batch:
    names = make_column_names(records.schema.names)
    cells = {name: _decode_column(name, values) for name, values in zip(names, records.columns, strict=True)}
    if TOKENS_COLUMN not in cells or cells[TOKENS_COLUMN].type != TOKENS_TYPE:
        return Batch(len(records), cells)
    tokens = cells.pop(TOKENS_COLUMN)
    if tokens.flatten().null_count:
        tokens = pa.array([row and [token for token in row if token] for row in tokens.to_pylist()], TOKENS_TYPE)
    return Batch(len(records), cells, tokens)
