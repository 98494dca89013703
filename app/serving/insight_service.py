"""Drivers, and the summary that combines them with trends and segments."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson
from pydantic import BaseModel

from topicd.app.schemas.documents import SliceQuery, TopicDocumentsQuery, TrendsQuery, TrendsResponse
from topicd.app.schemas.drivers import DriversQuery, DriversResponse
from topicd.app.schemas.segments import SegmentsQuery, SegmentsResponse
from topicd.app.schemas.summary import Finding, Quote, SummaryQuery, SummaryResponse
from topicd.app.serving.document_service import DocumentService
from topicd.app.serving.drivers import compute_drivers
from topicd.app.serving.model_service import ModelService
from topicd.app.serving.segments import compute_segments, list_split_columns
from topicd.app.serving.summary import columns, wording
from topicd.app.serving.summary.analyses import Analyses
from topicd.app.serving.summary.findings import FindingBuilder
from topicd.app.serving.summary.selection import rank_findings
from topicd.app.serving.trends import compute_trends
from topicd.core.db.tables import ModelRow
from topicd.core.query.selection import CorpusSelection
from topicd.core.query.targets import read_target
from topicd.models.errors import InvalidInputError
from topicd.models.fitted.model import TopicModel

QUOTES_PER_FINDING = 2
QUOTE_CANDIDATE_COUNT = 10
MAX_QUOTE_CHARACTERS = 200


class InsightService:
    def __init__(self, models: ModelService, documents: DocumentService) -> None:
        self._models, self._documents = models, documents

    def get_drivers(self, query: DriversQuery) -> DriversResponse:
        model, selections = self._documents.resolve_and_select_documents(query)
        target = read_target(selections, query.target, query.date_order, query.decimal)
        return compute_drivers(model.topics, selections, target)

    def get_summary(self, reference: str, query: SummaryQuery, *, has_full_key: bool) -> SummaryResponse:
        def summarize(row: ModelRow) -> SummaryResponse:
            analyses = self.run_analyses(row, query) if has_full_key else self._count_topics(row, wording.READ_KEY_NOTE)
            return self.build_summary(row, query, analyses)

        return self._models.run_with_model(reference, summarize)

    def run_analyses(self, row: ModelRow, query: SummaryQuery, *, detect_segments: bool = True) -> Analyses:
        """A requested column that is unusable raises InvalidInputError. A detected one is skipped."""
        if row.corpus_id is None and not (query.corpus or query.where or query.by or query.target is not None):
            return self._count_topics(row, wording.NO_CORPUS_NOTE)
        slice_query = query.to_slice_query(row.id)
        model, selections = self._documents.select_documents(row, slice_query)
        counts = sum(selection.tags.select_rows(selection.rows).count_documents("first") for selection in selections)
        document_count = sum(len(selection.rows) for selection in selections)
        analyses = Analyses(model.topics, np.asarray(counts).tolist(), document_count, selections)
        time_column, segment_columns = columns.classify_columns(query.by, selections[0].corpus, slice_query)
        if query.target is None:
            target = columns.detect_target(selections, slice_query)
        else:
            target = read_target(selections, query.target, query.date_order, query.decimal)
        if target:
            analyses.drivers = compute_drivers(model.topics, selections, target)
            analyses.target_deviation = float(np.nanstd(target.values))
        if detect_segments and not segment_columns:
            splits = list_split_columns(model, selections, slice_query)
            segment_columns = columns.detect_segment_columns(splits, target)
        for column in segment_columns:
            segments = compute_segments(model, selections, SegmentsQuery(**dict(slice_query), by=column))
            analyses.segments.append(_parse_body(SegmentsResponse, segments))
        analyses.trends = _find_trends(model, selections, slice_query, time_column)
        return analyses

    def build_summary(self, row: ModelRow, query: SummaryQuery, analyses: Analyses) -> SummaryResponse:
        slice_query = query.to_slice_query(row.id)
        findings = rank_findings(list(FindingBuilder(analyses, slice_query).iter_candidates()))
        if query.quotes and analyses.selections:
            self._add_quotes(findings, slice_query)
        nothing_stands_out = all(finding.kind == "largest" for finding in findings)
        return SummaryResponse(
            items=findings,
            documents=analyses.document_count,
            without_topic=analyses.outlier_count,
            time_column=analyses.trends.by if analyses.trends else None,
            segment_columns=[segments.by for segments in analyses.segments],
            target=analyses.drivers.target if analyses.drivers else None,
            nothing_stands_out=nothing_stands_out,
            notes=list(wording.iter_notes(analyses, nothing_stands_out=nothing_stands_out)),
        )

    def _count_topics(self, row: ModelRow, note: str) -> Analyses:
        """Return the model's own counts, which reveal no stored document, column value or correction."""
        model, document_count = self._documents.count_topics(row, with_corrections=False)
        return Analyses(model.topics, [topic.documents for topic in model.topics], document_count, notes=[note])

    def _add_quotes(self, findings: Sequence[Finding], slice_query: SliceQuery) -> None:
        """Give each finding representative documents of its own filter that no earlier finding quotes."""
        quoted: set[str] = set()
        for finding in findings:
            document_filter = finding.evidence.filter
            query = TopicDocumentsQuery(
                **dict(slice_query) | document_filter.model_dump(exclude={"topic"}),
                representative=True,
                limit=QUOTE_CANDIDATE_COUNT,
                max_characters=MAX_QUOTE_CHARACTERS,
            )
            items = self._documents.list_topic_documents(finding.topic, query)["items"]
            finding.quotes = [Quote(**item) for item in items if item["text"] not in quoted][:QUOTES_PER_FINDING]
            quoted.update(quote.text for quote in finding.quotes)


def _find_trends(
    model: TopicModel, selections: Sequence[CorpusSelection], query: SliceQuery, requested_column: str | None
) -> TrendsResponse | None:
    if (column := requested_column or columns.detect_time_column(selections)) is None:
        return None
    try:
        return _parse_body(TrendsResponse, compute_trends(model, selections, TrendsQuery(**dict(query), by=column)))
    except InvalidInputError:
        if requested_column:
            raise
        return None  # For example, another of the corpora lacks the column.


def _parse_body[T: BaseModel](schema: type[T], body: dict[str, Any]) -> T:
    """Return a response body as its route serializes it, so that the summary has exactly the same figures."""
    return schema.model_validate_json(orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY))
