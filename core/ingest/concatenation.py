"""Concatenating two stored corpora into a combined corpus."""

from collections.abc import Iterable, Iterator
from itertools import count
from typing import IO, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from topicd.core.columns.cells import combine_chunks, to_plain_array, to_text
from topicd.core.columns.names import find_name
from topicd.core.columns.type_inference import KindDetector, update_detectors
from topicd.core.columns.types import ColumnKind
from topicd.core.db.corpus_parts import get_parts
from topicd.core.db.tables import CorpusRow, generate_id
from topicd.core.limits import Limits
from topicd.core.storage.artifacts import ArtifactStore
from topicd.core.storage.corpus_file import (
    USER_COLUMN_PREFIX,
    CorpusFile,
    build_arrow_schema,
    get_corpus_key,
    open_writer,
)
from topicd.models.errors import InvalidInputError

_FIX = "Put all documents in one file, or omit keep_documents."


class _Part(NamedTuple):
    corpus: CorpusRow
    file: IO[bytes]
    stored_names: dict[str, str]  # By the combined corpus's column name.
    id_prefix: str

    def get_types(self) -> dict[str, pa.DataType]:
        schema = pq.read_schema(self.file)
        types = {name: schema.field(USER_COLUMN_PREFIX + stored).type for name, stored in self.stored_names.items()}
        return {name: to_plain_array(pa.nulls(0, data_type)).type for name, data_type in types.items()}

    def iter_columns(self, types: dict[str, pa.DataType]) -> Iterator[list[pa.Array]]:
        """Yield each row group's ids, tokens and cells. A column that the part lacks is null."""
        for group in CorpusFile(self.file, self.corpus.text_columns).iter_groups():
            columns = [pc.binary_join_element_wise(self.id_prefix, group.ids, ""), group.tokens]
            for name, data_type in types.items():
                if name in self.stored_names:
                    cells = to_plain_array(combine_chunks(group.cells[self.stored_names[name]]))
                    columns.append(cells if cells.type == data_type else to_text(cells))
                else:
                    columns.append(pa.nulls(len(group.ids), data_type))
            yield columns


def concatenate_corpora(artifacts: ArtifactStore, limits: Limits, earlier: CorpusRow, upload: CorpusRow) -> CorpusRow:
    """Write a corpus with the records of `earlier` and `upload`, and return its row, which the caller must commit."""
    limits.check_record_count(earlier.documents + earlier.skipped + upload.documents + upload.skipped)
    corpus_id, upload_names = generate_id("corpus"), _match_columns(earlier, upload)
    with (
        artifacts.open_local_copy(get_corpus_key(earlier.prefix)) as earlier_file,
        artifacts.open_local_copy(get_corpus_key(upload.prefix)) as upload_file,
        artifacts.open_writer(get_corpus_key(f"corpora/{corpus_id}")) as file,
    ):
        id_prefix = _choose_id_prefix(earlier, earlier_file)
        parts = [
            _Part(earlier, earlier_file, {name: name for name in earlier.columns}, ""),
            _Part(upload, upload_file, upload_names, id_prefix),
        ]
        types = parts[0].get_types()
        for name, data_type in parts[1].get_types().items():
            types[name] = data_type if types.get(name, data_type) == data_type else pa.string()
        limits.check_column_count(len(types))
        detectors = {name: KindDetector(name) for name in types}
        schema = build_arrow_schema(types)
        with open_writer(file, schema, earlier.text_columns) as writer:
            for columns in (columns for part in parts for columns in part.iter_columns(types)):
                writer.write_table(pa.table(columns, schema=schema))
                update_detectors(dict(zip(detectors.values(), columns[2:], strict=True)))
        kinds = {name: _infer_kind(name, detector, parts) for name, detector in detectors.items()}
    ambiguous_names = [name for name, stored in upload_names.items() if stored in upload.ambiguous_id_columns]
    return CorpusRow(
        id=corpus_id,
        prefix=f"corpora/{corpus_id}",
        parts=get_parts(earlier) | {upload.id: id_prefix},
        filename=f"{upload.filename or 'An upload'} and earlier documents",
        format=upload.format,
        columns=list(types),
        column_kinds={name: kind.model_dump(exclude_none=True) for name, kind in kinds.items()},
        text_columns=earlier.text_columns,
        id_column=None,
        ambiguous_id_columns=list(dict.fromkeys(earlier.ambiguous_id_columns + ambiguous_names)),
        documents=earlier.documents + upload.documents,
        skipped=earlier.skipped + upload.skipped,
        warnings=upload.warnings,
    )


def _match_columns(earlier: CorpusRow, upload: CorpusRow) -> dict[str, str]:
    """Return `upload`'s column names by their names in the combined corpus. Text columns match by position."""
    text_names = dict(zip(upload.text_columns, earlier.text_columns, strict=False))
    names = {text_names.get(name) or find_name(name, earlier.columns) or name: name for name in upload.columns}
    if len(upload.text_columns) != len(earlier.text_columns) or len(names) < len(upload.columns):
        detail = f"The text is in {upload.text_columns}, and that of the earlier documents in {earlier.text_columns}."
        raise InvalidInputError("mixed_column", f"{detail} Their columns cannot be matched. {_FIX}")
    return names


def _choose_id_prefix(earlier: CorpusRow, file: IO[bytes]) -> str:
    """Return a prefix that no earlier id has, so that each id identifies its part. Usually `2:`, `3:` and so on."""
    records, parts = CorpusFile(file, earlier.text_columns), get_parts(earlier)
    ids = pa.chunked_array(map(records.read_ids, range(len(records.group_sizes))), pa.string())
    prefixes = (f"{number}:" for number in count(len(parts) + 1))
    unused = (prefix for prefix in prefixes if prefix not in parts.values())
    return next(prefix for prefix in unused if not pc.any(pc.starts_with(ids, prefix)).as_py())


def _infer_kind(name: str, detector: KindDetector, parts: Iterable[_Part]) -> ColumnKind:
    """Return the kind of all of a column's cells, with the date order and decimal mark that its parts have."""
    stored = [(part.corpus, part.stored_names[name]) for part in parts if name in part.stored_names]
    if any(stored_name in (corpus.id_column, *corpus.text_columns) for corpus, stored_name in stored):
        return ColumnKind()
    conventions = {}
    for option in ("date_order", "decimal"):
        values = {corpus.column_kinds.get(stored_name, {}).get(option) for corpus, stored_name in stored} - {None}
        if len(values) > 1:
            detail = f"Column {name!r} has another notation of dates or numbers than in the earlier documents."
            raise InvalidInputError("mixed_column", f"{detail} {_FIX}")
        conventions[option] = next(iter(values), None)
    return detector.infer_kind(**conventions)[0]
