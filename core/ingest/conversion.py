"""Conversion of an upload to a corpus file. The CLI uses it too, so it does not import the database."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import IO, Any, NamedTuple

import pyarrow as pa

from topicd.core.columns.cells import to_json_array
from topicd.core.columns.names import normalize_name
from topicd.core.ingest.batches import Batch
from topicd.core.ingest.schema_inference import CorpusSchema, infer_schema
from topicd.core.ingest.upload import ParsedUpload, Upload
from topicd.core.storage import corpus_file


class ColumnHints(NamedTuple):
    text_columns: Sequence[str] = ()
    """The default for an upload that has these columns."""
    label_column: str | None = None
    """Not detected as the text or the ids."""


NO_HINTS = ColumnHints()


class CorpusMetadata(NamedTuple):
    """The fields of `CorpusRow` that describe the file."""

    filename: str | None
    format: str
    columns: list[str]
    column_kinds: dict[str, Any]
    text_columns: list[str]
    id_column: str | None
    ambiguous_id_columns: list[str]
    documents: int
    skipped: int
    warnings: list[dict[str, str]]


def convert_upload(target: AbstractContextManager[IO[bytes]], upload: Upload, hints: ColumnHints) -> CorpusMetadata:
    """`target` is entered only once the upload has been parsed."""
    with upload.parse() as parsed, target as file:
        schema = infer_schema(_apply_default_text_columns(parsed, hints.text_columns), hints.label_column)
        document_count = write_corpus(file, parsed, schema)
    return CorpusMetadata(
        filename=upload.filename,
        format=parsed.format,
        columns=list(schema.types),
        column_kinds={name: kind.model_dump(exclude_none=True) for name, kind in schema.kinds.items()},
        text_columns=schema.text_columns,
        id_column=schema.id_column,
        ambiguous_id_columns=schema.ambiguous_id_columns,
        documents=document_count,
        skipped=len(schema.ids) - document_count,
        warnings=parsed.source.warnings,
    )


def _apply_default_text_columns(parsed: ParsedUpload, columns: Sequence[str]) -> ParsedUpload:
    """Return `parsed` with `columns` as its text columns, if the user specified none and the file has them all."""
    if not columns or parsed.source.options.text_column:
        return parsed
    available = {normalize_name(name) for batch in parsed.batches for name in batch.cells}
    if not available.issuperset(map(normalize_name, columns)):
        return parsed
    options = parsed.source.options.model_copy(update={"text_column": list(columns)})
    return parsed._replace(source=replace(parsed.source, options=options))


def write_corpus(file: IO[bytes], parsed: ParsedUpload, schema: CorpusSchema) -> int:
    """Write every record, and return the number of records that have text or tokens."""
    arrow_schema = corpus_file.build_arrow_schema(schema.types)
    document_count = offset = 0
    with corpus_file.open_writer(file, arrow_schema, [schema.id_column, *schema.text_columns]) as writer:
        for batch in parsed.batches:
            cells = {name: _to_stored_type(batch, name, data_type) for name, data_type in schema.types.items()}
            text_cells = [cells[name] for name in schema.text_columns]
            document_count += corpus_file.compute_document_mask(text_cells, batch.tokens).true_count
            columns = [schema.ids.slice(offset, batch.size), batch.tokens, *cells.values()]
            writer.write_table(pa.table(columns, schema=arrow_schema), row_group_size=corpus_file.ROW_GROUP_SIZE)
            offset += batch.size
    if not document_count:
        raise parsed.build_no_text_error(
            f"No record has text in {', '.join(map(repr, schema.text_columns))}. "
            f"Name the right column with text_column; the columns are {list(schema.types)}."
        )
    return document_count


def _to_stored_type(batch: Batch, name: str, data_type: pa.DataType) -> pa.Array:
    if (cells := batch.cells.get(name)) is None:
        return pa.nulls(batch.size, data_type)
    return cells if cells.type == data_type else to_json_array(cells.to_pylist())  # Another batch has non-strings.
