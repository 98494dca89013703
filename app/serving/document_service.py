"""Lists, searches, counts and erases stored documents.

Documents and trends are returned as dicts in the shape of their schemas, since validating each θ is slow.
"""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import orjson
from pydantic_core import to_json

from topicd.app.schemas import documents as schemas
from topicd.app.schemas.corpora import DocumentErasureQuery, ErasureOptions, ErasureResponse
from topicd.app.schemas.segments import SegmentsQuery, SplitColumn
from topicd.app.schemas.topics import TopicPage, TopicsQuery
from topicd.app.serving.document_cache import DocumentCache
from topicd.app.serving.model_service import ModelService
from topicd.app.serving.segments import compute_segments, list_split_columns
from topicd.app.serving.trends import compute_trends
from topicd.core.db.corpora import get_scored_corpora
from topicd.core.db.tables import ModelRow
from topicd.core.document_results import STORED_FIELDS, ScoredBatch, build_results, label_tags
from topicd.core.limits import Limits
from topicd.core.query import cursors
from topicd.core.query.representatives import select_representatives
from topicd.core.query.search import score_documents
from topicd.core.query.selection import CorpusSelection, read_documents, sum_topic_sizes
from topicd.core.query.slices import Slice
from topicd.core.query.uncertainty import paginate_by_uncertainty
from topicd.core.resources import Resources
from topicd.core.services.erasure import erase_records
from topicd.core.storage.tags_column import clip_spans
from topicd.models.document import Document
from topicd.models.errors import InvalidInputError, NotFoundError
from topicd.models.fitted.model import TopicModel
from topicd.models.results import TagMatch, TopicSelector
from topicd.models.topics.parents import count_parents, get_parent_group, group_by_parent

DEFAULT_PAGE_SIZE = 100
DEFAULT_REPRESENTATIVES, MAX_REPRESENTATIVES = 5, 50

log = logging.getLogger(__name__)


class DocumentFilter(NamedTuple):
    """The conditions on documents in addition to a query's slice."""

    topic_id: TopicSelector | None = None
    match: TagMatch = "first"
    ids: Sequence[str] = ()
    corrected: bool | None = None
    parent: str | None = None


_NO_FILTER = DocumentFilter()


class DocumentService:
    def __init__(self, resources: Resources, models: ModelService, cache: DocumentCache, limits: Limits) -> None:
        self._resources, self._models, self._cache, self._limits = resources, models, cache, limits

    def list_documents(self, query: schemas.DocumentsQuery) -> dict[str, Any]:
        document_filter = DocumentFilter(query.topic, query.match, query.id, query.corrected, query.parent)
        model, selections = self.resolve_and_select_documents(query, document_filter)
        if query.sort == "novelty":
            novelty = [selection.index.novelty[selection.rows] for selection in selections]
            page = cursors.paginate_by_score(selections, novelty, query.after, query.limit)
        elif query.sort == "uncertainty":
            page = paginate_by_uncertainty(selections, query.after, query.limit)
        else:
            page = cursors.paginate_by_position(selections, query.after, query.limit)
        return build_page(model, selections, page, query)

    def list_topic_documents(self, topic_id: TopicSelector, query: schemas.TopicDocumentsQuery) -> dict[str, Any]:
        model, selections = self.resolve_and_select_documents(query, DocumentFilter(topic_id, query.match))
        if not query.representative:
            page = cursors.paginate_by_theta(selections, query.after, query.limit or DEFAULT_PAGE_SIZE)
        elif query.after is None:
            hits = select_representatives(selections, min(query.limit or DEFAULT_REPRESENTATIVES, MAX_REPRESENTATIVES))
            page = cursors.ResultPage(hits, None, len(hits))
        else:
            raise InvalidInputError("invalid_option", "Representative documents are not paginated. Omit after.")
        return build_page(model, selections, page, query)

    def search_documents(self, query: schemas.SearchQuery) -> dict[str, Any]:
        self._limits.check_document_length(len(query.q), "The query")
        document_filter = DocumentFilter(query.topic, query.match, parent=query.parent)
        model, selections = self.resolve_and_select_documents(query, document_filter)
        scores = score_documents(model, selections, query.q)
        page = cursors.paginate_by_score(selections, scores, query.after, query.limit)
        return build_page(model, selections, page, query)

    def get_document(self, document_id: str, query: schemas.DocumentQuery) -> dict[str, Any]:
        unfiltered = schemas.SliceQuery(model=query.model, corpus=query.corpus)
        model, selections = self.resolve_and_select_documents(unfiltered, DocumentFilter(ids=[document_id]))
        page = cursors.paginate_by_position(selections, None, 1)
        if not page.hits:
            corpus_ids = ", ".join(selection.corpus.id for selection in selections)
            raise NotFoundError(
                "unknown_document",
                f"The model has scored no document {document_id!r} in {corpus_ids}. "
                "GET /documents lists them, and corpus= selects another corpus.",
            )
        return dict(build_page(model, selections, page, query)["items"][0])

    def get_trends(self, query: schemas.TrendsQuery) -> dict[str, Any]:
        return compute_trends(*self.resolve_and_select_documents(query), query)

    def get_segments(self, query: SegmentsQuery) -> dict[str, Any]:
        return compute_segments(*self.resolve_and_select_documents(query), query)

    def list_split_columns(self, query: schemas.SliceQuery) -> list[SplitColumn]:
        return list_split_columns(*self.resolve_and_select_documents(query), query)

    def list_topics(self, query: TopicsQuery, *, with_corrections: bool) -> TopicPage:
        return self._models.run_with_model(query.model, lambda row: self._list_topics(row, query, with_corrections))

    def _list_topics(self, row: ModelRow, query: TopicsQuery, with_corrections: bool) -> TopicPage:
        model, document_count = self.count_topics(row, query, with_corrections=with_corrections)
        topics = [topic for topic in model.topics if query.include_hidden or not topic.hidden]
        groups = group_by_parent(topics)
        selections = self.select_documents(row, query)[1] if groups and (query.corpus or row.corpus_id) else []
        tags = [(each.tags if with_corrections else each.index.tags).select_rows(each.rows) for each in selections]
        return TopicPage(
            items=topics,
            parents=count_parents(groups, tags),
            documents=document_count,
            without_topic=document_count - sum(topic.documents for topic in model.topics),
        )

    def get_model_for_slice(self, query: schemas.SliceQuery, *, with_corrections: bool) -> tuple[TopicModel, int]:
        return self._models.run_with_model(
            query.model, lambda row: self.count_topics(row, query, with_corrections=with_corrections)
        )

    def count_topics(
        self, row: ModelRow, query: schemas.SliceQuery | None = None, *, with_corrections: bool = True
    ) -> tuple[TopicModel, int]:
        """Return the model with its topics' sizes counted in the slice, and the slice's number of documents.

        A slice always includes the corrections, since it needs a full key.
        """
        query, is_corrected = query or schemas.SliceQuery(), row.corrections_version and row.corpus_id
        if not (query.where or query.corpus or (with_corrections and is_corrected)):
            return self._models.load_model(row), row.summary.document_count  # Erasures keep these up to date.
        model, selections = self.select_documents(row, query)
        sizes = sum_topic_sizes(selections)
        return model.apply_edits(sizes.to_overrides(model.topics)), sizes.total_count

    def erase_documents(self, corpus_id: str, ids: list[str], options: ErasureOptions) -> ErasureResponse:
        if not ids and not options.where:
            raise InvalidInputError(
                "invalid_request", f"Give ids or where. To remove everything, DELETE /corpora/{corpus_id}?cascade=true."
            )
        result = erase_records(self._resources, corpus_id, ids, Slice(**options.slice_fields), dry_run=options.dry_run)
        if not options.dry_run:
            self._cache.evict_stale()
            log.info("Erased %d record(s) of %s", result.record_count, corpus_id)
        return ErasureResponse(
            corpus_id=corpus_id,
            dry_run=options.dry_run,
            erased=result.record_count,
            not_found=result.missing_ids,
            models=[model.id for model in result.models],
            documents=result.remaining_document_count,
        )

    def erase_document(self, document_id: str, query: DocumentErasureQuery) -> ErasureResponse:
        row = self._models.get_row(query.model)
        with self._resources.transaction() as session:
            [scored] = get_scored_corpora(session, row, [] if query.corpus is None else [query.corpus])
        response = self.erase_documents(scored.corpus.id, [document_id], ErasureOptions(dry_run=query.dry_run))
        if response.not_found:
            raise NotFoundError("unknown_document", f"Corpus {scored.corpus.id} has no document {document_id!r}.")
        return response

    def resolve_and_select_documents(
        self, query: schemas.SliceQuery, document_filter: DocumentFilter = _NO_FILTER
    ) -> tuple[TopicModel, list[CorpusSelection]]:
        """Resolve the reference `query.model`, and return the result of `select_documents` for that model."""
        return self._models.run_with_model(query.model, lambda row: self.select_documents(row, query, document_filter))

    def select_documents(
        self, row: ModelRow, query: schemas.SliceQuery, document_filter: DocumentFilter = _NO_FILTER
    ) -> tuple[TopicModel, list[CorpusSelection]]:
        """Return the model of `row`, and the matching documents of each requested corpus."""
        topic_id, match, ids, corrected, parent = document_filter
        with self._resources.transaction() as session:
            scored_corpora = get_scored_corpora(session, row, query.corpus)
        model, selections = self._models.load_model(row), []
        if isinstance(topic_id, int):
            model.get_topic(topic_id)  # Raises for an unknown topic.
        group = () if parent is None else get_parent_group(model.topics, parent).topic_ids
        for scored in scored_corpora:
            row_filter = Slice(**query.slice_fields).parse_filter(scored.corpus)
            index = self._cache.get_index(scored)
            overlay = self._cache.get_overlay(index, row, scored.corpus.id, model.topics)
            selections.append(
                CorpusSelection(scored.corpus, index, row_filter, topic_id, ids, match, overlay, corrected, group)
            )
        return model, selections


def build_page(
    model: TopicModel, selections: Sequence[CorpusSelection], page: cursors.ResultPage, query: schemas.DocumentQuery
) -> dict[str, Any]:
    items = read_documents(selections, page.hits)
    documents = [Document(item["text"][: query.max_characters], item["tokens"]) for item in items]
    theta, novelty = (np.array([item[name] for item in items]) for name in ("theta", "novelty"))
    tags = [clip_spans(item["topics"], len(document.text)) for item, document in zip(items, documents, strict=True)]
    batch = ScoredBatch(model, theta, [each[0].topic if each else None for each in tags], novelty, tags, documents)
    results = build_results(batch, STORED_FIELDS, explain=query.explain)
    for item, hit, document, result in zip(items, page.hits, documents, results, strict=True):
        # Cells may contain values that orjson rejects, such as bytes and very large integers.
        metadata = to_json(item["metadata"], inf_nan_mode="null", bytes_mode="base64", fallback=str)
        is_truncated = len(document.text) < len(item["text"])
        item.update(result, text=document.text, truncated=is_truncated, metadata=orjson.Fragment(metadata))
        item["predicted"] = label_tags(model.topics, clip_spans(item["predicted"], len(document.text)))
        if query.explain and is_truncated:
            item["words"] = [word for word in item["words"] if word["start"] is not None]
        if item["tokens"] is None or query.max_characters is not None:
            del item["tokens"]
        if isinstance(query, schemas.SearchQuery):
            item["score"] = hit.score
    return {"items": items, "next": page.next_cursor, "total": page.total_count}
