"""Database connections, locks, and the differences between SQLite and Postgres."""

import sqlite3
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, func, make_url, select
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError
from sqlalchemy.orm import Session

from topicd.core.settings import Settings
from topicd.models.errors import InvalidInputError, UnavailableError

MIGRATION_LOCK = int.from_bytes(b"topicd")
DELETION_LOCK = MIGRATION_LOCK + 1
CHECKPOINT_TIMEOUT_SECONDS = 10
POSTGRES_DEFAULTS = {"connect_timeout": "3", "keepalives_idle": "10", "tcp_user_timeout": "15000"}
"""libpq's defaults wait minutes or hours for an unreachable host. The URL's query may override these."""


def create_database_engine(settings: Settings) -> Engine:
    if settings.database_url:
        url = _parse_database_url(settings.database_url)
    else:
        url = URL.create("sqlite", database=str(settings.get_embedded_path("topicd.db")))
    if url.get_backend_name() == "sqlite":
        engine = create_engine(url, hide_parameters=True, connect_args={"timeout": 30})
        event.listen(engine, "connect", _configure_sqlite)
    else:
        url = url.set(drivername="postgresql+psycopg", query={**POSTGRES_DEFAULTS, **url.query})
        engine = create_engine(url, hide_parameters=True, pool_pre_ping=True, isolation_level="READ COMMITTED")
        event.listen(engine, "connect", _configure_postgres)
    return engine


def _parse_database_url(text: str) -> URL:
    with suppress(ArgumentError, ValueError):
        if (url := make_url(text)).get_backend_name() in ("postgres", "postgresql", "sqlite"):
            return url
    raise InvalidInputError(
        "invalid_setting", "TOPICD_DATABASE_URL must look like postgresql://user:password@host/name"
    )


def _configure_sqlite(connection: Any, _record: object) -> None:
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA foreign_keys=ON")
    connection.execute("PRAGMA secure_delete=ON")


def _configure_postgres(connection: Any, _record: object) -> None:
    # A worker that freezes or loses its host during a heartbeat would otherwise keep its job's row locked.
    connection.execute("SET idle_in_transaction_session_timeout = '10s'")
    connection.commit()


def get_sqlite_directory(engine: Engine) -> Path | None:
    """Return the directory of the database file, or None on Postgres."""
    return Path(engine.url.database or "").parent if engine.dialect.name == "sqlite" else None


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, DBAPIError) and getattr(error.orig, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL


def is_transient_error(error: DBAPIError) -> bool:
    """Return whether the database was unreachable, busy or full, so that the same transaction may succeed later."""
    return isinstance(error, OperationalError) or error.connection_invalidated


def acquire_lock(connection: Connection, key: int) -> None:
    if connection.dialect.name == "sqlite":
        # The driver opens no transaction for reads or for DDL, and a partial migration would block every later start.
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        connection.execute(select(func.pg_advisory_xact_lock(key)))


def acquire_deletion_lock(session: Session) -> None:
    """Serialize deletions, erasures and alias changes, which could deadlock. Call it first in a transaction."""
    acquire_lock(session.connection(), DELETION_LOCK)


def vacuum_sqlite(engine: Engine) -> None:
    """Remove old row versions from SQLite's file and WAL. On Postgres, the operator must do this."""
    if engine.dialect.name != "sqlite":
        return
    with engine.connect() as connection:
        try:
            connection.exec_driver_sql("VACUUM")  # secure_delete skips pages that were freed before it was enabled.
        except OperationalError as error:
            if not is_disk_full(error):  # VACUUM needs space for a second copy, which must not prevent a deletion.
                raise
        deadline = time.monotonic() + CHECKPOINT_TIMEOUT_SECONDS
        while time.monotonic() < deadline:  # The checkpoint waits for readers, but not for another checkpoint.
            if not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one().busy:
                return
            time.sleep(0.1)
    raise UnavailableError(
        "database_unavailable",
        "The documents are removed, but another program is reading the database, so its log still contains old rows. "
        "Close that program, and repeat any erasure.",
    )
