"""`report.html`: the explorer's page with one model's data embedded."""

from datetime import UTC, datetime
from typing import Any

import orjson
from pydantic import BaseModel

from topicd.app.dependencies import Services
from topicd.app.explorer.assets import render_report
from topicd.app.responses import DownloadResponse
from topicd.app.schemas.documents import SliceQuery, TopicDocumentsQuery, TrendsQuery
from topicd.app.schemas.models import ModelResponse
from topicd.app.schemas.options import ReportQuery
from topicd.app.schemas.topics import TopicsQuery
from topicd.app.serving.export_service import build_download_filename
from topicd.core.db.tables import ModelRow
from topicd.core.exports.registry import REPORT_FILENAME
from topicd.core.exports.table import ByteChunks
from topicd.models.analysis.topic_map import build_topic_map
from topicd.models.analysis.topic_tree import build_topic_tree
from topicd.models.fitted.model import TopicModel
from topicd.models.results import NO_TOPIC, TopicSelector

TOP_WORD_COUNT = 25
NEIGHBOR_COUNT = 12
MAX_CATEGORIES = 50
MAX_QUOTE_CHARACTERS = 600
# A model's other fields, such as `set_aside` and `slice`, may quote documents.
MODEL_FIELDS = {"id", "name", "names", "created_at", "topics", "documents"}


def export_report(services: Services, reference: str, query: ReportQuery) -> DownloadResponse:
    def write_report(row: ModelRow) -> ByteChunks:
        data = _collect_data(services, row, query)
        yield render_report(orjson.dumps(data, default=BaseModel.model_dump, option=orjson.OPT_SERIALIZE_NUMPY))

    def start_download(row: ModelRow) -> DownloadResponse:
        return DownloadResponse(build_download_filename(row, REPORT_FILENAME), write_report(row), "text/html")

    return services.models.run_with_model(reference, start_download)


def _collect_data(services: Services, row: ModelRow, query: ReportQuery) -> dict[str, Any]:
    slice_query = query.to_slice_query(row.id)
    model, document_count = services.documents.count_topics(row, slice_query)
    topics = [topic for topic in model.topics if not topic.hidden]
    # A report is shared, and group names may be personal data, so it has only those of the requested columns.
    analyses = services.insights.run_analyses(row, query, detect_segments=False)
    summary = services.insights.build_summary(row, query, analyses)
    breakdowns = [
        services.documents.get_trends(TrendsQuery(**dict(slice_query), by=column, categories=MAX_CATEGORIES))
        for column in summary.segment_columns
    ]
    quoted_topics: list[TopicSelector] = [*(topic.id for topic in topics), NO_TOPIC] if query.quotes else []
    quotes = {str(topic): _get_quotes(services, slice_query, topic) for topic in quoted_topics}
    return {
        "made_at": datetime.now(UTC),
        "record": ModelResponse.from_row(row).model_dump(include=MODEL_FIELDS),
        "filter": query.model_dump(include={"where", "corpus"}),
        "documents": document_count,
        "summary": summary,
        "drivers": analyses.drivers,
        "segments": analyses.segments,
        "topics": topics,
        "parents": services.documents.list_topics(TopicsQuery(**dict(slice_query)), with_corrections=True).parents,
        "without_topic": document_count - sum(topic.documents for topic in model.topics),
        "time_column": summary.time_column,
        "trends": [*filter(None, [analyses.trends]), *breakdowns],
        "map": build_topic_map(model, "nearest"),
        "tree": build_topic_tree(model),
        "words": {str(topic.id): _get_word_lists(model, topic.id) for topic in topics},
        "quotes": quotes if query.quotes else None,
    }


def _get_word_lists(model: TopicModel, topic_id: int) -> dict[str, Any]:
    return {
        "distinctive": model.get_top_words(topic_id, TOP_WORD_COUNT, "distinctive"),
        "probability": model.get_top_words(topic_id, NEIGHBOR_COUNT, "probability"),
        "word": model.find_topic_neighbors(topic_id, NEIGHBOR_COUNT, "word"),
        "topic": model.find_topic_neighbors(topic_id, NEIGHBOR_COUNT, "topic"),
    }


def _get_quotes(services: Services, slice_query: SliceQuery, topic_id: TopicSelector) -> list[dict[str, Any]]:
    """Return the topic's representative documents, without ids and metadata."""
    query = TopicDocumentsQuery(
        **dict(slice_query), representative=True, max_characters=MAX_QUOTE_CHARACTERS, explain=True
    )
    items = services.documents.list_topic_documents(topic_id, query)["items"]
    return [{name: item[name] for name in ("text", "truncated", "words")} for item in items]
