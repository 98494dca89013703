"""Exports of a scored corpus."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from topicd.core.columns.cells import JSON, combine_chunks, matches_all
from topicd.core.columns.types import ColumnKind
from topicd.core.db.corpora import ScoredCorpus
from topicd.core.db.tables import CorpusRow
from topicd.core.document_results import EXPORT_FIELDS, ScoredBatch
from topicd.core.exports.table import MAX_BATCH_CELLS, ExportTable, deduplicate_names
from topicd.core.exports.words import format_comprehend_topic_ids
from topicd.core.query.corrections import Corrections, apply_corrections
from topicd.core.query.filters import RowFilter
from topicd.core.storage.artifacts import ArtifactStore
from topicd.core.storage.corpus_file import CorpusFile
from topicd.core.storage.scores_file import CorpusAndScores, iter_aligned_scores, open_corpus_and_scores, to_matrix
from topicd.core.storage.tags_column import flatten_topic_ids, to_tag_matrix
from topicd.models.fitted.model import TopicModel
from topicd.models.results import LABEL_SEPARATOR, TagMatch, TopicSelector
from topicd.models.topics.parents import group_by_parent

NAME_CONFLICT_SUFFIX = "_original"
_SCORE_COLUMNS = ("topic", "theta", "novelty", "tags", "has_known_words")
_THETA_NAME = re.compile(r"(?i)theta_\d+")
_INDICATOR_NAME = re.compile(r"(?i)has_\d+")

# A JSON column converts losslessly to a type if all of its values match that type's pattern.
_JSON_TYPES = {
    pa.int64(): r"^-?\d{1,18}$",
    pa.float64(): r"^-?(\d{1,15}|\d+\.\d+|[\d.]+e[-+]\d+)$",
    pa.bool_(): r"^(true|false)$",
}


class TagOptions(NamedTuple):
    topic: TopicSelector | None = None
    """Restricts the export to the documents with this topic."""
    match: TagMatch = "first"
    indicators: bool = False
    """Whether to add a 0/1 column per topic."""


@contextmanager
def open_scored_documents(
    artifacts: ArtifactStore,
    model: TopicModel,
    scored: ScoredCorpus,
    row_filter: RowFilter,
    tag_options: TagOptions,
    corrections: Corrections | None = None,
) -> Iterator[ScoredDocuments]:
    with open_corpus_and_scores(artifacts, scored.corpus.prefix, scored.prefix) as files:
        yield ScoredDocuments(model, scored.corpus, row_filter, tag_options, files, corrections or {})


class ScoredDocuments:
    def __init__(
        self,
        model: TopicModel,
        corpus: CorpusRow,
        row_filter: RowFilter,
        tag_options: TagOptions,
        files: CorpusAndScores,
        corrections: Corrections,
    ) -> None:
        self._model, self._corpus, self._row_filter, self._tag_options = model, corpus, row_filter, tag_options
        self._files, self._records = files, CorpusFile(files[0], corpus.text_columns)
        self._group_indices, self._corrections = range(len(self._records.group_sizes)), corrections

    def build_documents_table(self) -> ExportTable:
        """Return a row per record: the uploaded columns, then the result columns."""
        columns = self._records.columns
        result_fields = [] if self._corpus.id_column else [pa.field("id", pa.string())]
        result_fields += [pa.field(name, field.export_type) for name, field in EXPORT_FIELDS.items()]
        result_fields.append(pa.field("topics", pa.string()))
        if group_by_parent(self._model.topics):
            result_fields += [pa.field("parent", pa.string()), pa.field("parents", pa.string())]
        result_fields += [pa.field(f"theta_{topic.id}", pa.float32()) for topic in self._model.topics]
        if self._corrections:
            result_fields += [pa.field("corrected", pa.bool_()), pa.field("predicted", pa.string())]
        # Every uploaded theta_<number> is renamed, so that selecting θ columns by prefix excludes it.
        reserved = [*(field.name for field in result_fields), *filter(_THETA_NAME.fullmatch, columns)]
        if self._tag_options.indicators:
            result_fields += [pa.field(f"has_{topic.id}", pa.int8()) for topic in self._model.topics]
            reserved += filter(_INDICATOR_NAME.fullmatch, columns)
        names = deduplicate_names(columns, reserved, NAME_CONFLICT_SUFFIX, str.casefold)
        types = self._infer_export_types()
        schema = pa.schema([*zip(names, types, strict=True), *result_fields])

        def iter_batches() -> Iterator[pa.RecordBatch]:
            for group_index, scores, mask in zip(
                self._group_indices, self._iter_scores(), self._iter_masks(), strict=True
            ):
                if mask.true_count:
                    pairs = zip(self._records.read_cells(group_index, columns).values(), types, strict=False)
                    uploaded = (cells if cells.type == dtype else cells.storage.cast(dtype) for cells, dtype in pairs)
                    ids = [] if self._corpus.id_column else [combine_chunks(scores["id"])]
                    arrays = [*uploaded, *ids, *_build_result_columns(self._model, scores)]
                    if self._corrections:
                        arrays += [combine_chunks(scores["corrected"]), _join_labels(self._model, scores["predicted"])]
                    arrays += _build_indicator_columns(self._model, scores) if self._tag_options.indicators else []
                    yield pa.record_batch(arrays, schema=schema).filter(mask)

        kinds = self._corpus.column_kinds
        return ExportTable(
            schema,
            iter_batches(),
            row_count=sum(mask.true_count for mask in self._iter_masks()),
            kinds={name: ColumnKind(**kinds.get(column, {})) for name, column in zip(names, columns, strict=True)},
        )

    def build_doc_topics_table(self) -> ExportTable:
        """Return a row per topic for each document that has a topic, in descending order of θ."""
        schema = pa.schema({"docname": pa.string(), "topic": pa.string(), "proportion": pa.float32()})
        topic_names = format_comprehend_topic_ids(self._model)

        def iter_batches() -> Iterator[pa.RecordBatch]:
            for scores, mask in zip(self._iter_scores(), self._iter_masks(), strict=True):
                assigned = scores.filter(pc.and_(mask, scores["topic"].is_valid()))
                for batch in assigned.to_batches(MAX_BATCH_CELLS // len(schema) // len(topic_names)):
                    theta = to_matrix(batch["theta"])
                    order = np.argsort(-theta, axis=1, kind="stable")
                    ids = batch["id"].take(np.repeat(np.arange(len(batch)), len(topic_names)))
                    proportions = np.take_along_axis(theta, order, axis=1)
                    yield pa.record_batch([ids, topic_names.take(order.ravel()), proportions.ravel()], schema=schema)

        return ExportTable(schema, iter_batches())

    def _iter_scores(self, columns: Sequence[str] = _SCORE_COLUMNS) -> Iterator[pa.Table]:
        for scores in iter_aligned_scores(*self._files, columns):
            yield apply_corrections(scores, self._corrections)

    def _iter_masks(self) -> Iterator[pa.Array]:
        """Yield a mask of the selected records of each row group."""
        masks, (topic, match, _) = map(self._compute_filter_mask, self._group_indices), self._tag_options
        if topic is None:
            yield from masks
            return
        for mask, scores in zip(masks, self._iter_scores(["tags"]), strict=True):
            has_topic = to_tag_matrix(scores["tags"], len(self._model.topics)).compute_mask(topic, match)
            yield pc.and_(mask, has_topic & scores["tags"].is_valid().to_numpy())  # An unscored record is no outlier.

    def _compute_filter_mask(self, group_index: int) -> pa.Array:
        if columns := self._row_filter.columns:
            return pa.array(self._row_filter.compute_mask(self._records.read_cells(group_index, columns)))
        return pa.repeat(True, self._records.group_sizes[group_index])

    def _infer_export_types(self) -> list[pa.DataType]:
        """Return the stored types, except that a JSON column of only numbers or only booleans gets that type."""
        stored_types = dict(zip(self._records.columns, pq.read_schema(self._files[0]).types[2:], strict=True))
        candidates = {name: list(_JSON_TYPES) for name, data_type in stored_types.items() if data_type == JSON}
        for group_index in self._group_indices:
            for name, cells in self._records.read_cells(group_index, list(filter(candidates.get, candidates))).items():
                candidates[name] = [each for each in candidates[name] if matches_all(cells.storage, _JSON_TYPES[each])]
        return [next(iter(candidates.get(name, ())), data_type) for name, data_type in stored_types.items()]


def _build_result_columns(model: TopicModel, scores: pa.Table) -> list[pa.Array]:
    """Return a column per result field, the topics' labels, their parents if any, then a θ column per topic."""
    has_theta = pc.or_(scores["topic"].is_valid(), scores["has_known_words"].fill_null(False))
    is_blank = ~has_theta.to_numpy()
    theta = np.zeros((len(scores), len(model.topics)), np.float32, order="F")
    theta[~is_blank] = to_matrix(scores["theta"].filter(has_theta))
    batch = ScoredBatch(model, theta, scores["topic"].to_pylist(), scores["novelty"].to_numpy())
    # from_pandas converts NaN, the novelty of a record without text, to null.
    columns = [pa.array(field.compute(batch), field.export_type, from_pandas=True) for field in EXPORT_FIELDS.values()]
    columns.append(_join_labels(model, scores["tags"]))
    columns += _build_parent_columns(model, scores["tags"])
    # θ is null for a record with neither a topic nor a known word, since it says nothing about the text.
    return columns + [pa.array(column, mask=is_blank) for column in theta.T]


def _join_labels(model: TopicModel, tags: pa.ChunkedArray) -> pa.Array:
    topic_ids, tag_counts = flatten_topic_ids(tags)
    labels = pa.array([topic.label for topic in model.topics]).take(topic_ids)
    offsets = pa.array(np.append(0, tag_counts.cumsum()), pa.int32())
    return pc.binary_join(pa.ListArray.from_arrays(offsets, labels, mask=pa.array(tag_counts == 0)), LABEL_SEPARATOR)


def _build_parent_columns(model: TopicModel, tags: pa.ChunkedArray) -> list[pa.Array]:
    """Return the parent of each record's first topic, and the distinct parents of all its topics."""
    parents = {topic.id: group.label for group in group_by_parent(model.topics) for topic in group.topics}
    if not parents:
        return []
    topic_ids, tag_counts = flatten_topic_ids(tags)
    rows = [list(map(parents.get, ids.tolist())) for ids in np.split(topic_ids, tag_counts.cumsum()[:-1])]
    first = [row[0] if row else None for row in rows]
    joined = [LABEL_SEPARATOR.join(dict.fromkeys(filter(None, row))) or None for row in rows]
    return [pa.array(first, pa.string()), pa.array(joined, pa.string())]


def _build_indicator_columns(model: TopicModel, scores: pa.Table) -> list[pa.Array]:
    indicators = to_tag_matrix(scores["tags"], len(model.topics)).get_indicators("any")
    return list(map(pa.array, indicators.astype(np.int8).toarray(order="F").T))
