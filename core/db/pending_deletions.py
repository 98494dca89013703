"""Files to delete. They are recorded in the transaction that deletes their rows, so that no crash orphans them."""

from collections.abc import Collection, Iterable

from sqlalchemy import delete, update
from sqlalchemy.orm import Session

from topicd.core.db.tables import Now, PendingDeletionRow, generate_id

STAGED_FILE_TTL_SECONDS = 3600


def schedule_deletion(session: Session, paths: Iterable[str]) -> None:
    session.add_all(PendingDeletionRow(id=generate_id("discard"), path=path, due_at=0) for path in paths)


def register_staged_files(session: Session, corpus_id: str, prefixes: Iterable[str]) -> None:
    """Schedule copies that are about to be written for deletion, unless they are committed within the TTL."""
    due_at = Now() + STAGED_FILE_TTL_SECONDS
    for prefix in prefixes:
        session.add(PendingDeletionRow(id=generate_id("discard"), path=prefix, corpus_id=corpus_id, due_at=due_at))


def commit_staged_files(session: Session, prefixes: Collection[str]) -> bool:
    """Cancel the deletion of `prefixes`. Return False if any has expired; the caller must then roll back."""
    is_unexpired = PendingDeletionRow.path.in_(prefixes) & (PendingDeletionRow.due_at > Now())
    statement = delete(PendingDeletionRow).where(is_unexpired).returning(PendingDeletionRow.id)
    return len(session.scalars(statement, execution_options={"synchronize_session": False}).all()) == len(prefixes)


def expire_staged_files(session: Session, corpus_id: str) -> None:
    """Expire the copies of crashed or concurrent erasures, which contain the records that were just removed."""
    session.execute(update(PendingDeletionRow).filter_by(corpus_id=corpus_id).values(due_at=0))
