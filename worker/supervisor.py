"""Runs one job at a time: claims it, renews its lease, and commits its outcome."""

import logging
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from sqlalchemy.exc import DBAPIError, IntegrityError
from sqlalchemy.orm import Session

from topicd.core.db.engine import is_transient_error
from topicd.core.db.tables import CorpusRow, JobRow, Kind
from topicd.core.jobs import shards, state
from topicd.core.jobs.garbage_collection import try_purge_deleted_files
from topicd.core.jobs.publishers import AnyOutput, JobOutput, ScoresOutput
from topicd.core.jobs.state import Attempt
from topicd.core.logging_config import log_context
from topicd.core.resources import Resources
from topicd.core.services.redaction import redact_corpus_rows
from topicd.core.storage.artifacts import FILE_MISSING
from topicd.worker.handlers.base import JobSpec, get_elapsed_seconds
from topicd.worker.handlers.pruning import PruningSpec
from topicd.worker.handlers.registry import build_job_spec
from topicd.worker.handlers.scoring import ShardJoinSpec
from topicd.worker.messages import MAX_WORK_PROGRESS, Failure, Outcome, PermanentFailure, Progress, Report, ShardPlan
from topicd.worker.process_handle import ProcessHandle

HEARTBEAT_INTERVAL_SECONDS = 0.25
SHARD_POLL_SECONDS = 0.1
COMMIT_RETRY_SECONDS = 0.5

log = logging.getLogger(__name__)


class ClaimedJob(NamedTuple):
    row: JobRow
    spec: JobSpec
    started_at: float
    batch_attempt: Attempt | None = None
    """For a shard of a batch that this worker owns: that batch's attempt, whose lease must be renewed too."""

    @property
    def attempt(self) -> Attempt:
        return Attempt.from_job(self.row)

    def log_event(self, event: str, **fields: object) -> None:
        shard = self.row.batch_id and self.row.id
        with log_context(event=event, job_id=self.spec.job_id, shard=shard, attempt=self.row.attempt, **fields):
            log.info("%s, attempt %d: %s", *self.attempt, event)


class Supervisor:
    def __init__(self, resources: Resources) -> None:
        self._resources, self._lease_seconds = resources, resources.settings.lease_seconds
        self._renew_lease = partial(state.renew_lease, lease_seconds=self._lease_seconds)
        self._is_stopping = self._needs_restart = False
        self._process = ProcessHandle()  # Started early, so that the first job does not wait for torch to load.

    def stop(self) -> None:
        """Request that the running job be requeued. Safe in a signal handler."""
        self._is_stopping = True

    def close(self) -> None:
        self._process.kill()

    def run_job(self, job_id: str) -> None:
        """Run the job or shard if it is still queued, and then any queued shards of other workers' batches."""
        try:
            with self._resources.transaction() as session:
                job = self._claim_job(session, partial(state.claim_job, job_id=job_id))
            self._execute_job(job)
            while job := self._commit_with_retry(partial(self._claim_job, claim=shards.claim_shard_if_idle)):
                with log_context(job_id=job.spec.job_id):
                    self._execute_job(job)
        finally:
            if self._needs_restart:  # Deferred: on a GPU, every shard would otherwise wait for a new process.
                self._restart_process()

    def _claim_job(self, session: Session, claim: Callable[..., JobRow | None]) -> ClaimedJob | None:
        row = None if self._is_stopping else claim(session, lease_seconds=self._lease_seconds)
        return ClaimedJob(row, build_job_spec(session, row), time.monotonic()) if row else None

    def _execute_job(self, job: ClaimedJob | None) -> None:
        while job:
            stage = state.PRUNING_STAGE if isinstance(job.spec, PruningSpec) else "starting"
            outcome = self._run_in_process(job, stage)
            if isinstance(outcome, ShardPlan):
                self._commit_with_retry(partial(shards.create_shards, owner=job.attempt, ranges=outcome.ranges))
                outcome = self._execute_shards(job)
            assert not isinstance(outcome, ShardPlan)
            job = self._finish_attempt(job, outcome)

    def _execute_shards(self, batch: ClaimedJob) -> Outcome | None:
        """Score the unclaimed shards, wait for the others, and concatenate all of them."""
        renew_lease = partial(self._renew_batch_lease, attempt=batch.attempt)
        claim_shard = partial(self._claim_job, claim=partial(shards.claim_shard, batch_id=batch.row.id))
        while not self._is_stopping and (status := self._commit_with_retry(renew_lease)):
            if status.error:
                return PermanentFailure(**status.error)
            if status.prefixes:
                spec = ShardJoinSpec(**dict(batch.spec), shard_prefixes=status.prefixes)
                if isinstance(outcome := self._run_in_process(batch._replace(spec=spec), "saving"), ScoresOutput):
                    outcome.timings = {"total": get_elapsed_seconds(batch.started_at)}
                return outcome
            if failure := self._check_time_limit(batch):
                return failure
            if shard := self._commit_with_retry(claim_shard):
                self._execute_job(shard._replace(started_at=batch.started_at, batch_attempt=batch.attempt))
            else:
                time.sleep(SHARD_POLL_SECONDS)
        return None

    def _run_in_process(self, job: ClaimedJob, stage: str) -> Outcome | None:
        if not self._process.is_alive:
            self._restart_process()
        job.log_event("started", pid=self._process.pid)
        report = None
        try:
            self._process.send_spec(job.spec)
            report = self._monitor_process(job, Progress(stage=stage, fraction=0))
        finally:
            if report and isinstance(report.event, JobOutput | ShardPlan):
                self._needs_restart = report.needs_restart
            elif report is None or report.needs_restart:
                self._restart_process()
        return None if report is None or isinstance(report.event, Progress) else report.event

    def _restart_process(self) -> None:
        self._process.kill()
        self._needs_restart = False
        if not self._is_stopping:
            self._process = ProcessHandle()

    def _monitor_process(self, job: ClaimedJob, progress: Progress) -> Report | None:
        """Return the final report, or None if the attempt became stale or the worker is stopping."""
        last_heartbeat = time.monotonic()
        while not self._is_stopping:
            if report := self._process.receive_report(timeout=HEARTBEAT_INTERVAL_SECONDS):
                if not isinstance(report.event, Progress):
                    return report
                progress = report.event
            if failure := self._check_time_limit(job):
                return Report(event=failure, needs_restart=True)
            if (now := time.monotonic()) - last_heartbeat >= HEARTBEAT_INTERVAL_SECONDS:
                last_heartbeat = now
                if not self._send_heartbeat(job, progress):
                    break
        return None

    def _check_time_limit(self, job: ClaimedJob) -> PermanentFailure | None:
        limit = self._resources.settings.job_time_limit_seconds
        if time.monotonic() - job.started_at <= limit:
            return None
        detail = f"The job took over {limit:g} s. Use less text, or raise TOPICD_JOB_TIME_LIMIT_SECONDS."
        return PermanentFailure(code="time_limit", detail=detail)

    def _send_heartbeat(self, job: ClaimedJob, progress: Progress) -> bool:
        try:
            with self._resources.transaction() as session:
                if job.batch_attempt and not self._renew_batch_lease(session, job.batch_attempt):
                    return False
                return self._renew_lease(session, job.attempt, stage=progress.stage, progress=progress.fraction)
        except DBAPIError:
            # Continue: if another worker claims the job meanwhile, a later heartbeat detects the stale attempt.
            log.warning("%s could not reach the database to renew its lease", job.row.id)
            return True

    def _renew_batch_lease(self, session: Session, attempt: Attempt) -> shards.ShardStatus | None:
        """Return the status of the batch's shards, or None if `attempt` is stale."""
        status = shards.get_shard_status(session, attempt.job_id)
        is_current = self._renew_lease(session, attempt, stage="scoring", progress=MAX_WORK_PROGRESS * status.progress)
        return status if is_current else None

    def _finish_attempt(self, job: ClaimedJob, outcome: AnyOutput | Failure | None) -> ClaimedJob | None:
        """Commit `outcome` and delete unpublished files, or return the job to rerun if an erasure changed its input."""
        job.log_event("finished" if isinstance(outcome, JobOutput) else "failed" if outcome else "stopped")
        if isinstance(outcome, PermanentFailure) and outcome.code == FILE_MISSING and not job.row.batch_id:
            reloaded = self._commit_with_retry(partial(_reload_job, job=job))
            if reloaded and reloaded.spec != job.spec:
                return reloaded
        if not isinstance(outcome, JobOutput):
            self._resources.artifacts.try_delete(job.attempt.prefix)  # First: on a full disk, the commit needs space.
            self._commit_with_retry(partial(_record_failure, attempt=job.attempt, failure=outcome))
        else:
            result = self._commit_with_retry(partial(_publish_output, job=job, output=outcome))
            if isinstance(result, ClaimedJob):
                return result
            if not result:
                self._resources.artifacts.try_delete(job.attempt.prefix)
        if job.row.kind == Kind.BATCH and not job.row.batch_id:
            try_purge_deleted_files(self._resources)  # The batch's shard files.
        return None

    def _commit_with_retry[T](self, operation: Callable[[Session], T]) -> T:
        """Run `operation` in a transaction, retrying through outages. If this raises, it may have committed."""
        retry_count = 0
        while True:
            try:
                with self._resources.transaction() as session:
                    return operation(session)
            except DBAPIError as error:
                # Two models may race for one name. The retry sees the other model.
                is_name_race = isinstance(error, IntegrityError) and retry_count == 0
                if not is_name_race and (self._is_stopping or not is_transient_error(error)):
                    raise
                if retry_count % 60 == 0:
                    log.warning("Could not commit the job's state. Retrying until the database is available.")
            retry_count += 1
            time.sleep(COMMIT_RETRY_SECONDS)


def _reload_job(session: Session, job: ClaimedJob) -> ClaimedJob | None:
    """Lock the job and its inputs, and return it with their current values, or None if the attempt is stale."""
    state.lock_inputs(session, job.row)
    if not state.lock_attempt(session, job.attempt):
        return None
    row = session.get_one(JobRow, job.row.id)
    spec = build_job_spec(session, row)
    if isinstance(job.spec, PruningSpec):
        spec = job.spec.model_copy(update={"corpus": spec.corpus})
    return job._replace(row=row, spec=spec)


def _publish_output(session: Session, job: ClaimedJob, output: JobOutput) -> ClaimedJob | bool:
    """Return whether `output` was published, or the pruning job that must run first."""
    if not (job.row.restarted_by_erasure and (reloaded := _reload_job(session, job))):
        return output.publish(session, job.row)
    assert job.spec.corpus and reloaded.spec.corpus
    if reloaded.spec.corpus.prefix != job.spec.corpus.prefix:
        return reloaded._replace(spec=PruningSpec.model_validate(dict(reloaded.spec) | {"output": output}))
    is_published = output.publish(session, reloaded.row)
    if isinstance(job.spec, PruningSpec):  # No clause is erased: that would already have failed the job.
        redact_corpus_rows(session, session.get_one(CorpusRow, job.row.corpus_id), lambda _clause: False)
    return is_published


def _record_failure(session: Session, attempt: Attempt, failure: Failure | None) -> None:
    if failure is None:
        state.requeue_jobs(session, attempt.is_current)
    elif isinstance(failure, PermanentFailure):
        state.fail_active_jobs(session, attempt.is_current, code=failure.code, detail=failure.detail)
    else:
        state.retry_or_fail_jobs(session, attempt.is_current, code=failure.code, cause=failure.cause)
