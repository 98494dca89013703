"""Validates and stores corrections."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from topicd.app.schemas.corrections import (
    BulkCorrectionResponse,
    CorrectionFileOptions,
    CorrectionItem,
    CorrectionQuery,
)
from topicd.app.schemas.documents import DocumentQuery, SliceQuery
from topicd.app.serving.document_service import DocumentFilter, DocumentService
from topicd.app.serving.model_service import ModelService
from topicd.core.db.corrections import write_corrections
from topicd.core.db.tables import ModelRow
from topicd.core.ingest.upload import Upload
from topicd.core.query.selection import CorpusSelection
from topicd.core.resources import Resources
from topicd.core.services.correction_files import read_correction_file
from topicd.core.services.topic_references import TopicResolver
from topicd.models.errors import InvalidInputError, NotFoundError

MAX_IDS_IN_ERROR = 5

type Changes = Iterable[tuple[str, list[int] | None]]
"""Document ids with their topic ids. None removes a correction."""


class CorrectionService:
    def __init__(self, resources: Resources, models: ModelService, documents: DocumentService) -> None:
        self._resources, self._models, self._documents = resources, models, documents

    def correct_document(self, document_id: str, topics: Sequence[int | str], query: CorrectionQuery) -> dict[str, Any]:
        result = self._store_changes(query, lambda resolver, _: [(document_id, resolver.resolve_topics(topics))])
        return self._get_document(document_id, result)

    def delete_correction(self, document_id: str, query: CorrectionQuery) -> dict[str, Any]:
        def build_changes(_: TopicResolver, selection: CorpusSelection) -> Changes:
            if selection.index.find_row(erased_id := f"{document_id}/topics") is not None:
                raise InvalidInputError(
                    "ambiguous_id",
                    f"This path also names the document {erased_id!r}, so nothing was changed. Erase that with DELETE "
                    "/corpora/{id}/documents?id=, or remove a correction with POST /documents/corrections.",
                )
            return [(document_id, None)]

        return self._get_document(document_id, self._store_changes(query, build_changes))

    def _get_document(self, document_id: str, result: BulkCorrectionResponse) -> dict[str, Any]:
        query = DocumentQuery(model=result.model_id, corpus=[result.corpus_id])
        return self._documents.get_document(document_id, query)

    def correct_documents(self, items: Sequence[CorrectionItem], query: CorrectionQuery) -> BulkCorrectionResponse:
        def resolve_items(resolver: TopicResolver, _: CorpusSelection) -> Changes:
            for item in items:
                yield str(item.id), None if item.topics is None else resolver.resolve_topics(item.topics)

        return self._store_changes(query, resolve_items)

    def correct_from_file(self, upload: Upload, options: CorrectionFileOptions) -> BulkCorrectionResponse:
        query = CorrectionQuery(model=options.model, corpus=options.corpus)
        return self._store_changes(query, partial(read_correction_file, upload, options.topics_column))

    def _store_changes(
        self, query: CorrectionQuery, read_changes: Callable[[TopicResolver, CorpusSelection], Changes]
    ) -> BulkCorrectionResponse:
        """Store all of the changes or none."""
        whole_corpus = SliceQuery(corpus=[] if query.corpus is None else [query.corpus])

        def store_changes(row: ModelRow) -> BulkCorrectionResponse:
            while True:  # Repeats only if an erasure commits between the validation and the write.
                model, [selection] = self._documents.select_documents(row, whole_corpus)
                changes = _deduplicate_changes(read_changes(TopicResolver(model.topics), selection))
                _check_document_ids(selection, list(changes))
                keys = {
                    document_id: None if topic_ids is None else [model.topics[topic].key for topic in topic_ids]
                    for document_id, topic_ids in changes.items()
                }
                with self._resources.transaction() as session:
                    if write_corrections(session, row.id, selection.corpus, keys):
                        break
            removed_ids = [document_id for document_id, topic_ids in changes.items() if topic_ids is None]
            current_row = self._models.get_row(row.id)
            _, [current] = self._documents.select_documents(current_row, whole_corpus, DocumentFilter(corrected=True))
            return BulkCorrectionResponse(
                model_id=row.id,
                corpus_id=selection.corpus.id,
                corrected=len(changes) - len(removed_ids),
                removed=sum(document_id in selection.corrections for document_id in removed_ids),
                total=len(current.rows),
            )

        return self._models.run_with_model(query.model, store_changes)


def _deduplicate_changes(changes: Changes) -> dict[str, list[int] | None]:
    by_id: dict[str, list[int] | None] = {}
    for document_id, topic_ids in changes:
        if by_id.setdefault(document_id, topic_ids) != topic_ids:
            detail = f"Document {document_id!r} is listed twice, with different topics. List it once."
            raise InvalidInputError("duplicate_id", detail)
    return by_id


def _check_document_ids(selection: CorpusSelection, ids: Sequence[str]) -> None:
    rows = selection.index.find_id_rows(ids).tolist()
    if unknown_ids := [document_id for document_id, row in zip(ids, rows, strict=True) if row < 0]:
        listed = ", ".join(map(repr, unknown_ids[:MAX_IDS_IN_ERROR]))
        others = f" and {len(unknown_ids) - MAX_IDS_IN_ERROR:,} more" if len(unknown_ids) > MAX_IDS_IN_ERROR else ""
        raise NotFoundError(
            "unknown_document",
            f"The model has scored no document {listed}{others} in {selection.corpus.id}, so nothing was changed. "
            "GET /documents lists them, and corpus= selects another corpus.",
        )
