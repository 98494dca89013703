"""Job state transitions. Each is one conditional UPDATE, so concurrent processes may attempt it safely."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from sqlalchemy import ColumnElement, case, delete, func, select, update
from sqlalchemy.orm import Session

from topicd.core.db.pending_deletions import schedule_deletion
from topicd.core.db.tables import IS_ACTIVE, IS_RUNNING, IS_SHARD, CorpusRow, JobRow, ModelRow, Now, Status, generate_id
from topicd.core.errors import ConflictError
from topicd.models.errors import NotFoundError

MAX_FAILURES = 3
MIN_REPUBLISH_DELAY_SECONDS = 5
MAX_REPUBLISH_DELAY_SECONDS = 60
MAX_REPUBLISHED_JOBS = 20  # Only the head of the queue, so that a long queue does not flood the broker.
PRUNING_STAGE = "removing erased documents"

_IS_QUEUED_JOB = (JobRow.status == Status.QUEUED) & ~IS_SHARD


class Attempt(NamedTuple):
    """One execution of a job. It becomes stale when the job ends or is requeued."""

    job_id: str
    number: int

    @classmethod
    def from_job(cls, job: JobRow) -> Self:
        return cls(job.id, job.attempt)

    @property
    def prefix(self) -> str:
        return f"models/{self.job_id}-{self.number}"

    @property
    def is_current(self) -> ColumnElement[bool]:
        return (JobRow.id == self.job_id) & (JobRow.attempt == self.number) & IS_RUNNING


def _update_jobs(session: Session, condition: ColumnElement[bool], **values: Any) -> list[str]:
    statement = update(JobRow).where(condition).values(**values).returning(JobRow.id)
    return list(session.scalars(statement, execution_options={"synchronize_session": False}))


def _finish_jobs(session: Session, condition: ColumnElement[bool], status: Status, **values: Any) -> list[str]:
    finished_ids = _update_jobs(session, condition, status=status, finished_at=Now(), lease_expires_at=None, **values)
    delete_shards(session, finished_ids)
    _drop_codebook_examples(session, finished_ids)
    return finished_ids


def _drop_codebook_examples(session: Session, job_ids: Sequence[str]) -> None:
    """Examples may be copies of documents, and a job's row outlives erasures and deletions."""
    if not job_ids:
        return
    for job_id, options in session.execute(select(JobRow.id, JobRow.options).where(JobRow.id.in_(job_ids))).all():
        if codebook := [entry | {"examples": []} for entry in options.get("codebook", ())]:
            _update_jobs(session, JobRow.id == job_id, options=options | {"codebook": codebook})


def delete_shards(session: Session, batch_ids: Sequence[str]) -> None:
    """Delete the shards of `batch_ids`, finished or not, and schedule the deletion of their files."""
    if batch_ids:
        statement = delete(JobRow).where(JobRow.batch_id.in_(batch_ids)).returning(JobRow.id, JobRow.attempt)
        rows = session.execute(statement, execution_options={"synchronize_session": False}).all()
        schedule_deletion(session, [Attempt(*row).prefix for row in rows if row.attempt])


def lock_attempt(session: Session, attempt: Attempt) -> bool:
    """Lock the job's row until the transaction ends. Return False if `attempt` is stale."""
    return bool(_update_jobs(session, attempt.is_current, attempt=attempt.number))


def lock_inputs(session: Session, job: JobRow) -> tuple[type[CorpusRow | ModelRow], str] | None:
    """Take shared locks on the job's corpus and models. Return the table and id of a deleted one, if any.

    To avoid deadlocks, the lock order is always: the corpus, models by ascending id, the job, its shards.
    """
    inputs: list[tuple[type[CorpusRow | ModelRow], str | None]] = [(CorpusRow, job.corpus_id)]
    inputs += [(ModelRow, model_id) for model_id in sorted(filter(None, {job.source_model_id, job.parent_id}))]
    for table, row_id in inputs:
        query = select(table.id).where(table.id == row_id).with_for_update(read=True, key_share=True)
        if row_id and session.scalar(query) is None:
            return table, row_id
    return None


def create_job(session: Session, **fields: Any) -> JobRow:
    job = JobRow(id=generate_id("job"), republish_at=Now() + MIN_REPUBLISH_DELAY_SECONDS, **fields)
    session.add(job)
    session.flush()  # First, because SQLite has no row locks: this write is what blocks a deletion.
    if deleted_input := lock_inputs(session, job):
        table, row_id = deleted_input
        if table is ModelRow:
            raise NotFoundError("unknown_model", f"Model {row_id} has just been deleted. Choose another.")
        raise NotFoundError("unknown_corpus", f"Corpus {row_id} has just been deleted. Upload it again.")
    return job


def get_job(session: Session, job_id: str) -> JobRow:
    job = session.get(JobRow, job_id)
    if job is None or job.batch_id:
        raise NotFoundError("unknown_job", f"There is no job {job_id!r}. GET /jobs lists them.")
    return job


def count_queued_jobs(session: Session) -> int:
    return session.scalar(select(func.count()).where(_IS_QUEUED_JOB)) or 0


def claim_job(session: Session, job_id: str, *, lease_seconds: float) -> JobRow | None:
    if (job := session.get(JobRow, job_id)) is None:
        return None
    lock_inputs(session, job)  # Otherwise an erasure could see the job as queued while it reads the old files.
    claimed_ids = _update_jobs(
        session,
        (JobRow.id == job_id) & (JobRow.status == Status.QUEUED),
        status=Status.RUNNING,
        stage="starting",
        attempt=JobRow.attempt + 1,
        started_at=func.coalesce(JobRow.started_at, Now()),
        lease_expires_at=Now() + lease_seconds,
    )
    if not claimed_ids:
        return None
    session.refresh(job)
    return job


def renew_lease(session: Session, attempt: Attempt, *, stage: str, progress: float, lease_seconds: float) -> bool:
    """Extend the lease and record progress, which never decreases. Return False if `attempt` is stale."""
    values = {"stage": stage, "progress": case((JobRow.progress < progress, progress), else_=JobRow.progress)}
    return bool(_update_jobs(session, attempt.is_current, lease_expires_at=Now() + lease_seconds, **values))


def mark_succeeded(session: Session, attempt: Attempt, **results: Any) -> bool:
    return bool(_finish_jobs(session, attempt.is_current, Status.SUCCEEDED, stage="done", progress=1.0, **results))


def fail_active_jobs(session: Session, condition: ColumnElement[bool], *, code: str, detail: str) -> None:
    _finish_jobs(session, condition & IS_ACTIVE, Status.FAILED, error={"code": code, "detail": detail})


def requeue_jobs(session: Session, condition: ColumnElement[bool], **values: Any) -> list[str]:
    """Set jobs matching `condition` to queued, clear their leases and return their ids."""
    requeued = {"status": Status.QUEUED, "stage": "queued", "lease_expires_at": None, "publishes": 0}
    return _update_jobs(session, condition, republish_at=Now(), **requeued, **values)


def retry_or_fail_jobs(session: Session, condition: ColumnElement[bool], *, code: str, cause: str) -> list[str]:
    """Count a failure for each matching job: requeue it, or fail it at MAX_FAILURES. Return the jobs' ids."""
    failures = JobRow.failures + 1
    error = {"code": code, "detail": f"Gave up after {MAX_FAILURES} attempts. {cause}"}
    is_exhausted = condition & (failures >= MAX_FAILURES)
    failed_ids = _finish_jobs(session, is_exhausted, Status.FAILED, failures=failures, error=error)
    return failed_ids + requeue_jobs(session, condition, failures=failures)


def expire_leases(session: Session) -> list[str]:
    expired = IS_RUNNING & (JobRow.lease_expires_at < Now())
    cause = "The worker stopped responding. Check its log, and whether its machine ran out of memory."
    job_ids = retry_or_fail_jobs(session, expired & ~IS_SHARD, code="worker_lost", cause=cause)  # In lock order.
    return job_ids + retry_or_fail_jobs(session, expired & IS_SHARD, code="worker_lost", cause=cause)


def claim_jobs_to_republish(session: Session) -> list[str]:
    """Return the ids of queued jobs whose message may be lost, oldest first, and increase their backoff."""
    backoff = MIN_REPUBLISH_DELAY_SECONDS * (JobRow.publishes + 1)
    delay = case((backoff < MAX_REPUBLISH_DELAY_SECONDS, backoff), else_=MAX_REPUBLISH_DELAY_SECONDS)
    head = select(JobRow.id).where(_IS_QUEUED_JOB).order_by(JobRow.id).limit(MAX_REPUBLISHED_JOBS).correlate(None)
    due = _IS_QUEUED_JOB & (JobRow.republish_at <= Now()) & JobRow.id.in_(head)
    return sorted(_update_jobs(session, due, publishes=JobRow.publishes + 1, republish_at=Now() + delay))


def cancel_active_jobs(session: Session, condition: ColumnElement[bool]) -> list[str]:
    return _finish_jobs(session, condition & IS_ACTIVE, Status.CANCELLED)


def cancel_job(session: Session, job_id: str) -> JobRow:
    cancel_active_jobs(session, JobRow.id == job_id)
    job = get_job(session, job_id)
    if job.status != Status.CANCELLED:
        raise ConflictError("job_ended", f"Job {job_id} has already {job.status}, so there is nothing to cancel.")
    return job


def list_attempts(session: Session, *conditions: ColumnElement[bool]) -> list[Attempt]:
    return [Attempt(*row) for row in session.execute(select(JobRow.id, JobRow.attempt).where(*conditions))]
