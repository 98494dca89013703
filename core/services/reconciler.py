"""Recovery after crashes and lost messages. Every step is idempotent, so each API process may run it."""

import logging
import threading
import time

from celery import Celery
from sqlalchemy import select
from sqlalchemy.exc import OperationalError

from topicd.core.db.tables import Now
from topicd.core.jobs import broker, shards, state, workers
from topicd.core.jobs.garbage_collection import sweep_orphaned_files
from topicd.core.resources import Resources
from topicd.core.services.corpus_upgrade import upgrade_corpora
from topicd.models.errors import UnavailableError

RECONCILE_INTERVAL_SECONDS = 1
SWEEP_INTERVAL_SECONDS = 300
SWEEP_RETRY_SECONDS = 10

log = logging.getLogger(__name__)


def run_reconciler(stop: threading.Event, resources: Resources, celery: Celery) -> None:
    reconciler = Reconciler(resources, celery)
    while not stop.is_set():
        try:
            reconciler.reconcile_once()
        except OperationalError:
            log.warning("Could not reach the database to reconcile jobs")
        except UnavailableError as error:
            log.warning("Could not sweep: %s", error.detail)
        except Exception:
            log.exception("Could not reconcile jobs. Retrying.")
        stop.wait(RECONCILE_INTERVAL_SECONDS)


class Reconciler:
    def __init__(self, resources: Resources, celery: Celery) -> None:
        self._resources, self._celery = resources, celery
        self._reachable_since: float | None = None
        self._next_sweep = time.monotonic()

    def reconcile_once(self) -> None:
        expired_ids, publishable_ids = self._recover_jobs()
        for job_id in expired_ids:
            log.warning("%s lost its worker", job_id)
        for job_id in publishable_ids:
            if not broker.publish_job(self._celery, job_id):
                break  # Each further call would wait for the same unreachable broker.
        if expired_ids or time.monotonic() >= self._next_sweep:
            self._run_maintenance()

    def _recover_jobs(self) -> tuple[list[str], list[str]]:
        """Return the ids of jobs whose lease expired, and the ids of jobs and shards to publish."""
        lease_seconds, requested_at = self._resources.settings.lease_seconds, time.monotonic()
        reachable_since, self._reachable_since = self._reachable_since, None
        with self._resources.transaction() as session:
            session.execute(select(Now()))
            now = time.monotonic()
            if reachable_since is None or now - requested_at > lease_seconds / 2:
                reachable_since = now
            # After a database outage, workers get a full lease period to renew their leases.
            expired_ids = state.expire_leases(session) if now - reachable_since >= lease_seconds else []
            publishable_ids = state.claim_jobs_to_republish(session) + shards.list_shards_to_publish(session)
        self._reachable_since = reachable_since
        return expired_ids, publishable_ids

    def _run_maintenance(self) -> None:
        self._next_sweep = time.monotonic() + SWEEP_RETRY_SECONDS
        sweep_orphaned_files(self._resources)
        upgrade_corpora(self._resources)
        with self._resources.transaction() as session:
            workers.delete_dead_workers(session)
        broker.delete_delivered_messages(self._celery)
        self._next_sweep = time.monotonic() + SWEEP_INTERVAL_SECONDS
