"""A subset of a corpus's documents: those that match `where` clauses, belong to one topic, or both."""

from collections.abc import Iterator
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, Field

from topicd.core.columns.dates import DateOrder
from topicd.core.columns.numbers import DecimalMark
from topicd.core.db.tables import CorpusRow
from topicd.core.query.corrections import Corrections, apply_corrections
from topicd.core.query.filters import RowFilter, parse_where
from topicd.core.storage.artifacts import ArtifactStore
from topicd.core.storage.corpus_file import CorpusDocuments, CorpusFile, RecordGroup
from topicd.core.storage.scores_file import read_scores
from topicd.core.storage.tags_column import to_tag_matrix
from topicd.models.errors import InvalidInputError
from topicd.models.options import MAX_TOPICS
from topicd.models.results import TagMatch, TopicSelector


class Slice(BaseModel, frozen=True):
    where: list[str] = Field([], examples=[["product:router"]])
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    model_id: str | None = Field(None, description="The model whose `topic` is meant.")
    topic: TopicSelector | None = None
    # The default is not serialized, so that stored idempotency hashes stay valid.
    match: TagMatch = Field("first", exclude_if=lambda match: match == "first")

    def parse_filter(self, corpus: CorpusRow) -> RowFilter:
        return parse_where(self.where, corpus, date_order=self.date_order, decimal=self.decimal)


class SliceDocuments(CorpusDocuments):
    def __init__(self, file: IO[bytes], corpus: CorpusRow, row_filter: RowFilter, ids: set[str] | None) -> None:
        super().__init__(file, corpus.text_columns)
        self._row_filter, self._ids = row_filter, ids

    def _iter_groups(self) -> Iterator[RecordGroup]:
        for group in self._file.iter_groups(self._row_filter.columns):
            is_selected = select_records(group, self._row_filter, self._ids)
            yield group._replace(is_document=pc.and_(group.is_document, is_selected))


def select_records(group: RecordGroup, row_filter: RowFilter, ids: set[str] | None) -> pa.Array:
    """Return a mask of the records that match `row_filter` and, unless `ids` is None, have one of those ids."""
    mask = pa.array([ids is None or record_id in ids for record_id in group.ids.to_pylist()], pa.bool_())
    return pc.and_(mask, pa.array(row_filter.compute_mask(group.cells))) if row_filter.columns else mask


def open_slice_documents(
    artifacts: ArtifactStore,
    file: IO[bytes],
    corpus: CorpusRow,
    corpus_slice: Slice,
    scores_prefix: str | None,
    corrections: Corrections | None = None,
) -> CorpusDocuments:
    """Return the slice's documents, or raise `empty_slice`. `scores_prefix` locates the scores of its model."""
    ids = None
    if corpus_slice.topic is not None:
        assert scores_prefix
        ids = set[str]()
        for table in read_scores(artifacts, scores_prefix, ["id", "tags"]):
            tags = apply_corrections(table, corrections or {})["tags"]
            mask = to_tag_matrix(tags, MAX_TOPICS).compute_mask(corpus_slice.topic, corpus_slice.match)
            ids.update(table["id"].filter(mask).to_pylist())
    documents = SliceDocuments(file, corpus, corpus_slice.parse_filter(corpus), ids)
    if next(iter(documents), None) is None:
        # This message is stored in the job's row, so it must not quote a clause.
        raise InvalidInputError("empty_slice", "No document is in this slice. Loosen where, or choose another topic.")
    return documents


def find_unmatched_clauses(file: CorpusFile, corpus: CorpusRow, corpus_slice: Slice) -> set[str]:
    """Return the clauses that match no record of `file`, each evaluated independently."""
    try:
        row_filter = corpus_slice.parse_filter(corpus)
    except InvalidInputError:  # An earlier release accepted a clause that is now rejected as ambiguous.
        return set(corpus_slice.where)
    unmatched = set(row_filter.clauses)
    for index in range(len(file.group_sizes)):
        if unmatched:
            unmatched -= row_filter.find_matched_clauses(file.read_cells(index, row_filter.columns))
    return unmatched
