"""Submits, lists, watches and cancels jobs. `root_path` is the proxy prefix of the URLs in a job's result."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Sequence

from celery import Celery
from fastapi.concurrency import run_in_threadpool
from sqlalchemy.orm import Session

from topicd.app.schemas.common import Notice, Page
from topicd.app.schemas.jobs import JobAccepted, JobResponse, JobsQuery
from topicd.app.schemas.options import JobOptions
from topicd.core.db.tables import ACTIVE_STATUSES, IS_SHARD, JobRow, Kind, Status, fetch_page
from topicd.core.ingest.upload import Upload
from topicd.core.jobs import broker, state, submission, workers
from topicd.core.jobs.garbage_collection import try_purge_deleted_files
from topicd.core.jobs.submission import JobRequest, TrainingRequest
from topicd.core.logging_config import log_context
from topicd.core.query.slices import Slice
from topicd.core.resources import Resources

POLL_INTERVAL_SECONDS = 0.2
NO_WORKER = Notice(
    code="no_worker", detail="No worker is alive. The job waits until one is: run `topicd worker`, or check its log."
)

log = logging.getLogger(__name__)


class JobService:
    def __init__(self, resources: Resources, celery: Celery, stopping: threading.Event) -> None:
        self._resources, self._celery, self._stopping = resources, celery, stopping

    def submit_job(self, request: JobRequest) -> JobAccepted:
        job = submission.submit_job(self._resources, request)
        with log_context(job_id=job.id):
            log.info("Accepted a job")
        broker.publish_job(self._celery, job.id)
        return JobAccepted(corpus_id=job.corpus_id, job_id=job.id)

    def submit_training(self, source: Upload | str, options: JobOptions, idempotency_key: str | None) -> JobAccepted:
        """`source` is an upload or the id of a stored corpus."""
        if options.encoder:
            self._resources.encoders.require_allowed(options.encoder)
        training_options, selection = options.to_training_options(), Slice(**options.slice_fields)
        request = TrainingRequest(
            source,
            training_options,
            options.name,
            idempotency_key,
            selection,
            options.base_model,
            options.keep_documents,
        )
        return self.submit_job(request)

    def list_jobs(self, query: JobsQuery, root_path: str) -> Page[JobResponse]:
        conditions = [JobRow.status.in_(query.status)] if query.status else []
        with self._resources.transaction() as session:
            rows, cursor = fetch_page(session, JobRow, ~IS_SHARD, *conditions, after=query.after, limit=query.limit)
            return Page(items=_build_responses(session, rows, root_path), next=cursor)

    def get_job(self, job_id: str, root_path: str) -> JobResponse:
        with self._resources.transaction() as session:
            return _build_responses(session, [state.get_job(session, job_id)], root_path)[0]

    async def watch_job(self, job: JobResponse, root_path: str) -> AsyncIterator[JobResponse]:
        """Yield `job`, then each change, until the job ends or the process stops."""
        yield job
        while job.status in ACTIVE_STATUSES and not self._stopping.is_set():
            await asyncio.sleep(POLL_INTERVAL_SECONDS)
            previous, job = job, await run_in_threadpool(self.get_job, job.id, root_path)
            if job != previous:
                yield job

    def cancel_job(self, job_id: str) -> JobResponse:
        with self._resources.transaction() as session:
            job = JobResponse.model_validate(state.cancel_job(session, job_id))
        if job.kind == Kind.BATCH:  # A queued batch has no worker that would delete its shards' files.
            try_purge_deleted_files(self._resources)
        return job


def _build_responses(session: Session, rows: Sequence[JobRow], root_path: str) -> list[JobResponse]:
    jobs = [JobResponse.model_validate(row) for row in rows]
    for job in jobs:
        if job.result and "url" in job.result:
            job.result = job.result | {"url": root_path + job.result["url"]}
    queued = [job for job in jobs if job.status == Status.QUEUED]
    if queued and not workers.count_live_workers(session):
        for job in queued:
            job.stage = "waiting for a worker"
            job.warnings.append(NO_WORKER)
    return jobs
