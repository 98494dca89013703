"""Deletion of stored files that are scheduled for it, or that no row references."""

import logging
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from topicd.core.db import tables
from topicd.core.db.tables import IS_RUNNING, IS_SHARD, IS_SUCCEEDED, DeploymentRow, Now, PendingDeletionRow
from topicd.core.jobs.state import list_attempts
from topicd.core.resources import Resources
from topicd.core.storage.artifacts import FILE_MISSING
from topicd.models.errors import UnavailableError

OWNER_KEY = "deployment-id"
JOB_OUTPUT_DIRECTORY = "models"
REQUEST_OUTPUT_DIRECTORIES = ("corpora", "imports", "scores")
GRACE_PERIOD = timedelta(hours=1)
"""A request writes its files before it commits their row, so a recent unreferenced file may still get one."""

log = logging.getLogger(__name__)


def purge_deleted_files(resources: Resources) -> None:
    """Run the pending deletions that are due. Raise UnavailableError if storage fails; the next sweep retries."""
    with resources.transaction() as session:
        due_rows = session.scalars(select(PendingDeletionRow).where(PendingDeletionRow.due_at <= Now())).all()
    for row in due_rows:
        resources.artifacts.delete(row.path)
        with resources.transaction() as session:
            session.execute(delete(PendingDeletionRow).filter_by(id=row.id))


def try_purge_deleted_files(resources: Resources) -> None:
    with suppress(UnavailableError):
        purge_deleted_files(resources)


def sweep_orphaned_files(resources: Resources, *, grace_period: timedelta = GRACE_PERIOD) -> None:
    claim_storage(resources)
    purge_deleted_files(resources)
    # List files before rows: an attempt's row exists before its first file.
    artifacts, cutoff = resources.artifacts, datetime.now(UTC) - grace_period
    stored = set(artifacts.list_prefixes(JOB_OUTPUT_DIRECTORY))
    for directory in REQUEST_OUTPUT_DIRECTORIES:
        stored.update(prefix for prefix, modified in artifacts.list_prefixes(directory).items() if modified < cutoff)
    with resources.transaction() as session:
        referenced = _list_referenced_prefixes(session)
    for prefix in stored - referenced:
        log.info("Deleting %s, which no row references", prefix)
        artifacts.try_delete(prefix)


def claim_storage(resources: Resources) -> None:
    """Mark unowned storage with this database's id. Raise if it is another's, since a sweep would then empty it."""
    with resources.transaction() as session:
        deployment_id = session.scalars(select(DeploymentRow.id)).one()
    try:
        owner_id: str | None = resources.artifacts.read(OWNER_KEY).decode(errors="replace").strip()
    except UnavailableError as error:
        if error.code != FILE_MISSING:
            raise
        owner_id = None
    if owner_id is None and _has_no_foreign_files(resources):
        resources.artifacts.write(OWNER_KEY, f"{deployment_id}\n".encode())
    elif owner_id != deployment_id:
        raise UnavailableError(
            "store_mismatch",
            "The store contains the corpora and models of another database. Restore that database, or correct "
            "TOPICD_DATABASE_URL or TOPICD_STORAGE_URL. To assign the store to this database, which deletes every "
            f"file that it does not reference, write {deployment_id} into the store's file {OWNER_KEY}.",
        )


def _has_no_foreign_files(resources: Resources) -> bool:
    """Prefixes are random, so one referenced prefix proves ownership."""
    directories = (JOB_OUTPUT_DIRECTORY, *REQUEST_OUTPUT_DIRECTORIES)
    stored = {prefix for directory in directories for prefix in resources.artifacts.list_prefixes(directory)}
    with resources.transaction() as session:
        return not stored or bool(stored & _list_referenced_prefixes(session))


def _list_referenced_prefixes(session: Session) -> set[str]:
    # Running attempts first: a commit between two reads moves a prefix from them to a finished shard or a row.
    attempts = list_attempts(session, IS_RUNNING) + list_attempts(session, IS_SUCCEEDED, IS_SHARD)
    row_prefixes = {prefix for column in tables.PREFIX_COLUMNS for prefix in session.scalars(select(column)) if prefix}
    return row_prefixes.union(attempt.prefix for attempt in attempts)
