"""Streams a model's exports and a batch job's result."""

from topicd.app.responses import DownloadResponse
from topicd.app.schemas.options import DocumentExportOptions, ExportQuery, ResultQuery
from topicd.app.serving.document_service import DocumentService
from topicd.app.serving.model_service import ModelService
from topicd.core.db.corpora import ScoredCorpus, get_scored_corpora
from topicd.core.db.corrections import read_corrections
from topicd.core.db.tables import ModelRow
from topicd.core.exports import registry
from topicd.core.exports.documents import TagOptions, open_scored_documents
from topicd.core.exports.table import ByteChunks
from topicd.core.jobs.publishers import get_batch_result
from topicd.core.query.corrections import resolve_topic_keys
from topicd.core.query.slices import Slice
from topicd.core.resources import Resources
from topicd.models.errors import InvalidInputError
from topicd.models.fitted.archive import add_document_counts


def build_download_filename(row: ModelRow, suffix: str) -> str:
    return f"{row.name or next(iter(row.names), row.id)}-{suffix}"


class ExportService:
    def __init__(self, resources: Resources, models: ModelService, documents: DocumentService) -> None:
        self._resources, self._models, self._documents = resources, models, documents

    def export_file(self, reference: str, filename: str, query: ExportQuery) -> DownloadResponse:
        export = registry.get_export(filename)

        def start_download(row: ModelRow) -> DownloadResponse:
            if query.indicators and not filename.startswith("documents."):
                raise InvalidInputError("invalid_option", f"{filename} has no indicators. Export documents.csv.")
            if isinstance(export, registry.DocumentsExport):
                with self._resources.transaction() as session:
                    [scored] = get_scored_corpora(session, row, query.corpus)
                chunks = self._write_documents(export, row, scored, query)
            elif query.corpus or query.where or query.topic is not None:
                detail = f"{filename} covers the whole model. Omit corpus, where and topic."
                raise InvalidInputError("invalid_option", detail)
            else:
                counted = self._documents.count_topics(row, with_corrections=export.with_corrections)
                chunks = export.write(add_document_counts(*counted))
            return DownloadResponse(build_download_filename(row, filename), chunks, registry.get_media_type(filename))

        return self._models.run_with_model(reference, start_download)

    def export_job_result(self, job_id: str, query: ResultQuery) -> DownloadResponse:
        filename = f"documents.{query.format}"
        export = registry.get_export(filename)
        assert isinstance(export, registry.DocumentsExport)

        def read_result() -> tuple[ModelRow, ScoredCorpus]:
            with self._resources.transaction() as session:
                return get_batch_result(session, job_id)

        def start_download(_: ModelRow) -> DownloadResponse:  # A retry reads the result again, for its new prefix.
            chunks = self._write_documents(export, *read_result(), query)
            return DownloadResponse(f"{job_id}-{filename}", chunks, registry.get_media_type(filename))

        return self._models.run_with_model(read_result()[0].id, start_download)

    def _write_documents(
        self, export: registry.DocumentsExport, row: ModelRow, scored: ScoredCorpus, options: DocumentExportOptions
    ) -> ByteChunks:
        row_filter, model = Slice(**options.slice_fields).parse_filter(scored.corpus), self._models.load_model(row)
        if isinstance(options.topic, int):
            model.get_topic(options.topic)  # Raises for an unknown topic.
        tag_options = TagOptions(options.topic, options.match, options.indicators)
        with self._resources.transaction() as session:
            stored = read_corrections(session, row.id, scored.corpus.id)
        artifacts, corrections = self._resources.artifacts, resolve_topic_keys(stored, model.topics)
        with open_scored_documents(artifacts, model, scored, row_filter, tag_options, corrections) as documents:
            yield from export.write(documents)
