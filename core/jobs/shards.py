"""Shards of a large batch. Each is a row in `jobs`, with a job's states, attempts and lease.

The batch's owner creates them, and any worker may claim one. They outlive a lost owner, and end with the batch.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from topicd.core.db.tables import IS_RUNNING, IS_SHARD, JobRow, Kind, Status
from topicd.core.jobs import state, workers
from topicd.core.jobs.state import Attempt

_QUEUED_SHARD_IDS = select(JobRow.id).where(IS_SHARD, JobRow.status == Status.QUEUED).order_by(JobRow.id)


class ShardStatus(NamedTuple):
    progress: float
    error: dict[str, Any] | None  # Of the first permanently failed shard.
    prefixes: list[str] | None  # Of the shards' files in record order, once all have succeeded.


def create_shards(session: Session, owner: Attempt, ranges: Sequence[tuple[int, int]]) -> None:
    """Insert one shard per record range, unless `owner` is stale or an earlier attempt's shards exist."""
    batch_id = owner.job_id
    if not state.lock_attempt(session, owner) or session.scalar(select(JobRow.id).filter_by(batch_id=batch_id)):
        return
    for index, bounds in enumerate(ranges):
        # The attempt number keeps shards that are recreated after an erasure from reusing a prefix.
        shard_id, options = f"{batch_id}-{owner.number}-part{index:04}", {"records": bounds}
        session.add(JobRow(id=shard_id, batch_id=batch_id, kind=Kind.BATCH, options=options, republish_at=0))


def claim_shard(session: Session, batch_id: str | None, *, lease_seconds: float) -> JobRow | None:
    """Claim and return the first queued shard of `batch_id`, or of the oldest batch if that is None."""
    query = _QUEUED_SHARD_IDS.filter_by(batch_id=batch_id) if batch_id else _QUEUED_SHARD_IDS
    while shard_id := session.scalar(query.limit(1).with_for_update(skip_locked=True)):
        if shard := state.claim_job(session, shard_id, lease_seconds=lease_seconds):
            return shard
    return None


def claim_shard_if_idle(session: Session, *, lease_seconds: float) -> JobRow | None:
    """Queued jobs have priority, since a sharded batch already has one worker."""
    return None if state.count_queued_jobs(session) else claim_shard(session, None, lease_seconds=lease_seconds)


def get_shard_status(session: Session, batch_id: str) -> ShardStatus:
    columns = select(JobRow.id, JobRow.attempt, JobRow.status, JobRow.progress, JobRow.error)
    rows = session.execute(columns.filter_by(batch_id=batch_id).order_by(JobRow.id)).all()
    is_complete = rows and all(row.status == Status.SUCCEEDED for row in rows)
    return ShardStatus(
        progress=sum(row.progress for row in rows) / max(len(rows), 1),
        error=next((row.error for row in rows if row.error), None),
        prefixes=[Attempt(row.id, row.attempt).prefix for row in rows] if is_complete else None,
    )


def list_shards_to_publish(session: Session) -> list[str]:
    """Return one queued shard id per idle worker. A message for every shard would delay later jobs."""
    if not session.scalar(_QUEUED_SHARD_IDS.limit(1)) or state.count_queued_jobs(session):
        return []
    # The owner of a sharded batch is counted through the shard that it runs.
    is_sharded = JobRow.id.in_(select(JobRow.batch_id).where(IS_SHARD).correlate(None))
    busy_count = session.scalar(select(func.count()).where(IS_RUNNING, ~is_sharded)) or 0
    return list(session.scalars(_QUEUED_SHARD_IDS.limit(max(workers.count_live_workers(session) - busy_count, 0))))
