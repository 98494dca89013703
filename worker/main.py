"""Starting the Celery worker."""

import itertools
import logging
import os
import signal
import sys
import threading
import time
import warnings
from contextlib import closing

from celery import signals
from celery.exceptions import SecurityWarning
from sqlalchemy.exc import OperationalError

from topicd.core.db.migrate import is_migrated
from topicd.core.jobs.broker import RUN_JOB_TASK, create_celery_app
from topicd.core.jobs.garbage_collection import claim_storage
from topicd.core.jobs.workers import register_worker
from topicd.core.logging_config import log_context
from topicd.core.resources import Resources
from topicd.core.settings import Settings
from topicd.core.storage.errors import STORAGE_UNAVAILABLE
from topicd.models.errors import UnavailableError
from topicd.worker.supervisor import Supervisor

log = logging.getLogger(__name__)


def run_worker(settings: Settings, *, exit_with_stdin: bool) -> None:
    if exit_with_stdin:
        threading.Thread(target=_stop_when_stdin_closes, daemon=True).start()
    resources = Resources(settings)
    with closing(Supervisor(resources)) as supervisor:
        _wait_for_dependencies(resources)
        with register_worker(resources):
            _consume_messages(settings, supervisor)


def _wait_for_dependencies(resources: Resources) -> None:
    for retry_count in itertools.count():
        try:
            with resources.engine.connect() as connection:
                has_tables = is_migrated(connection)
            if has_tables:
                claim_storage(resources)
                return
            dependency = "the database's tables, which `topicd serve` migrates"
        except OperationalError as error:
            dependency = f"the database: {error.orig}"
        except UnavailableError as error:
            if error.code != STORAGE_UNAVAILABLE:
                raise
            dependency = "the store"
        if retry_count % 30 == 0:
            log.warning("Waiting for %s", dependency)
        time.sleep(1)


def _consume_messages(settings: Settings, supervisor: Supervisor) -> None:
    app = create_celery_app(settings)

    def run_job(job_id: str) -> None:
        with log_context(job_id=job_id):
            try:
                supervisor.run_job(job_id)
            except Exception:
                # Celery would log the exception's message. The reconciler requeues the job.
                log.exception("Could not supervise %s", job_id)

    app.task(name=RUN_JOB_TASK)(run_job)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # Stops Celery from configuring logging.
    signals.worker_ready.connect(_log_ready, weak=False)
    signals.worker_shutting_down.connect(lambda **_: supervisor.stop(), weak=False)
    # Its warning about running as root recommends a --uid option that this command does not have.
    warnings.simplefilter("ignore", SecurityWarning)
    app.Worker(quiet=True, without_mingle=True, without_gossip=True, without_heartbeat=True).start()


def _log_ready(**_: object) -> None:
    with log_context(event="worker_ready", pid=os.getpid()):
        log.info("The worker is waiting for jobs")


def _stop_when_stdin_closes() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)
