"""Prepares a large model's first page in the background, when a client learns that the model exists."""

import logging
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from topicd.app.executors import PREFETCHES
from topicd.app.schemas.jobs import JobResponse
from topicd.app.schemas.summary import SummaryQuery
from topicd.app.serving.insight_service import InsightService
from topicd.core.db.tables import Kind

DOCUMENT_COUNTS = range(20_000, 250_001)
"""A smaller model loads quickly. A larger one's index is too costly to build for a page that may not be opened."""
MAX_JOB_AGE = timedelta(minutes=1)

log = logging.getLogger(__name__)


class Prefetcher:
    def __init__(self, insights: InsightService) -> None:
        self._insights = insights
        self._submit_once = lru_cache(maxsize=64)(lambda model_id: PREFETCHES.submit(self._load_summary, model_id))

    def prefetch_model(self, job: JobResponse) -> None:
        """Start caching the model, the document index and the summary, if `job` has just created a large model."""
        result = job.result or {}
        is_recent = job.finished_at and datetime.now(UTC) - job.finished_at < MAX_JOB_AGE
        if is_recent and job.kind != Kind.BATCH and job.model_id and result.get("documents", 0) in DOCUMENT_COUNTS:
            self._submit_once(job.model_id)

    def _load_summary(self, model_id: str) -> None:
        try:
            self._insights.get_summary(model_id, SummaryQuery(), has_full_key=True)
        except Exception as error:  # A request for the summary reports it.
            log.info("Could not prefetch %s: %s", model_id, type(error).__name__)
