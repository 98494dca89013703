"""Rejects an erasure by an id that the user may have taken from another record's id column."""

from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from topicd.core.columns.cells import to_trimmed_text
from topicd.core.db.tables import CorpusRow
from topicd.core.query.filters import RowFilter
from topicd.core.storage.corpus_file import CorpusFile
from topicd.models.errors import InvalidInputError

_INTEGER = r"^0*(\d+)(?:\.0+)?$"


def check_ids_unambiguous(file: CorpusFile, corpus: CorpusRow, ids: Collection[str], row_filter: RowFilter) -> None:
    """Raise `ambiguous_id`, unless `row_filter` has a clause on an id column, which identifies the record."""
    if not ids or not {corpus.id_column, *corpus.ambiguous_id_columns}.isdisjoint(row_filter.columns):
        return
    requested_ids = pa.array(list(ids), pa.string())
    for name in corpus.ambiguous_id_columns:
        mismatched: list[str] = []
        present: set[str] = set()
        digit_counts: set[int] = set()
        for index in range(len(file.group_sizes)):
            record_ids, texts = file.read_ids(index), to_trimmed_text(file.read_cells(index, [name])[name])
            values = pc.replace_substring_regex(texts, _INTEGER, r"\1")  # 0017 and 17.0 may be typed as 17.
            differs = pc.and_(pc.not_equal(record_ids, texts), pc.not_equal(record_ids, values))
            mismatched += record_ids.filter(pc.and_(pc.is_in(record_ids, requested_ids), differs)).to_pylist()
            present.update(values.filter(pc.is_in(values, requested_ids)).to_pylist())
            digit_counts.update(pc.unique(pc.binary_length(values.filter(pc.ascii_is_decimal(values)))).to_pylist())
        # A record number is also ambiguous if the value that it resembles was erased, or never was in the upload.
        are_record_numbers = corpus.id_column in (None, name)
        lengths = range(min(digit_counts), max(digit_counts) + 1) if digit_counts and are_record_numbers else ()
        for record_id in mismatched:
            if record_id in present or len(record_id) in lengths:
                source = "a record number" if are_record_numbers else f"from column {corpus.id_column!r}"
                other = name if are_record_numbers else corpus.id_column
                raise InvalidInputError(
                    "ambiguous_id",
                    f"The id {record_id!r} is ambiguous, so nothing was erased. Column {name!r} has duplicates or "
                    f"blanks, so this id is {source}, and its record has another {name}. To erase by that column, "
                    f"send where={name}:{record_id} to /corpora/{corpus.id}/documents. To erase the document that "
                    f"is listed with this id, send the id together with where={other}:<its {other}>.",
                )
