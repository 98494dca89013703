"""Worker liveness. Each worker renews a row, because a busy solo-pool worker does not respond to Celery's pings."""

import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import delete, func, select
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from topicd.core.db.tables import Now, WorkerRow, generate_id
from topicd.core.resources import Resources

HEARTBEAT_INTERVAL_SECONDS = 3
LIVENESS_TIMEOUT_SECONDS = 15

_IS_LIVE = WorkerRow.seen_at > Now() - LIVENESS_TIMEOUT_SECONDS

log = logging.getLogger(__name__)


def count_live_workers(session: Session) -> int:
    return session.scalar(select(func.count()).where(_IS_LIVE)) or 0


def has_live_worker(session: Session, host: str) -> bool:
    """Return whether a worker is alive on the machine or container whose `socket.gethostname()` is `host`."""
    return session.scalar(select(WorkerRow.id).where(_IS_LIVE, WorkerRow.host == host).limit(1)) is not None


def delete_dead_workers(session: Session) -> None:
    session.execute(delete(WorkerRow).where(~_IS_LIVE))


@contextmanager
def register_worker(resources: Resources) -> Iterator[None]:
    """Count this process as a live worker while the block runs."""
    stop = threading.Event()
    thread = threading.Thread(target=_send_heartbeats, args=(stop, resources), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(HEARTBEAT_INTERVAL_SECONDS)


def _send_heartbeats(stop: threading.Event, resources: Resources) -> None:
    worker_id = generate_id("worker")
    while not stop.is_set():
        try:
            with resources.transaction() as session:
                session.merge(WorkerRow(id=worker_id, host=socket.gethostname(), seen_at=Now()))
        except SQLAlchemyError:
            log.warning("Could not write this worker's heartbeat to the database")
        stop.wait(HEARTBEAT_INTERVAL_SECONDS)
    with suppress(SQLAlchemyError), resources.transaction() as session:  # On failure, the row expires.
        session.execute(delete(WorkerRow).where(WorkerRow.id == worker_id))
