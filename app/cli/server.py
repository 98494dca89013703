"""Runs the whole service from one process: the API in a thread, and the worker in a child process."""

import gc
import logging
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import httpx2
import uvicorn
from sqlalchemy.exc import OperationalError
from threadpoolctl import threadpool_limits

from topicd.app.cli.errors import translate_database_errors
from topicd.app.dependencies import Services
from topicd.app.http_protocol import HttpProtocol
from topicd.app.main import create_app
from topicd.app.middleware.auth import is_loopback
from topicd.core.db.migrate import migrate_database
from topicd.core.jobs import workers
from topicd.core.jobs.broker import declare_queue
from topicd.core.jobs.garbage_collection import claim_storage
from topicd.core.logging_config import configure_logging
from topicd.core.services.corpus_upgrade import upgrade_corpora
from topicd.core.services.disk_space import release_reserved_space
from topicd.core.settings import Settings
from topicd.models.encoders.registry import OPENMP_ENVIRONMENT
from topicd.models.errors import InvalidInputError, UnavailableError

WORKER_RESTART_SECONDS = 1
DRAIN_SECONDS = 15
"""The time that in-flight requests have to finish during shutdown."""
WORKER_SHUTDOWN_SECONDS = 10

log = logging.getLogger("topicd.serve")


@dataclass(frozen=True)
class RunningService:
    url: str
    _api_thread: threading.Thread

    def wait(self) -> None:
        """Serve until interrupted."""
        while self._api_thread.is_alive():
            time.sleep(0.5)
        raise UnavailableError("api_stopped", "The API stopped. The log above shows why.")


@contextmanager
def run_service(settings: Settings, *, host: str, port: int, with_worker: bool) -> Iterator[RunningService]:
    with ExitStack() as stack:
        listener = stack.enter_context(_create_listener(settings, host, port))
        services = _initialize_services(settings)
        if with_worker:
            stack.enter_context(_run_in_thread(_supervise_worker))
        api_thread = stack.enter_context(_run_api(services, listener))
        gc.freeze()  # A full collection holds the GIL, and would traverse every imported module.
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        log.info("Serving on %s (docs at /docs), with data in %s", url, settings.data_dir.resolve())
        yield RunningService(url, api_thread)


@contextmanager
def run_private_service(settings: Settings, *, runs_jobs: bool) -> Iterator[httpx2.BaseTransport]:
    """Yield a transport to a service on a Unix socket that only this user can access, which therefore needs no keys.

    It acts as another API process of the deployment, so `topicd serve` may use the same data concurrently.
    """
    log_defaults = {"log_level": "WARNING", "log_format": "text"}
    log_defaults = {name: value for name, value in log_defaults.items() if name not in settings.model_fields_set}
    settings = settings.model_copy(update={"api_keys": [], "api_keys_file": None, "read_keys": [], **log_defaults})
    configure_logging(settings)
    # A Unix socket's path is limited to about 100 bytes.
    parent_directory = tempfile.gettempdir() if len(os.fsencode(tempfile.gettempdir())) <= 80 else "/tmp"
    with ExitStack() as stack:
        path = stack.enter_context(tempfile.TemporaryDirectory(prefix="topicd-", dir=parent_directory)) + "/api"
        listener = stack.enter_context(socket.create_server(path, family=socket.AF_UNIX))
        services = _initialize_services(settings)
        if runs_jobs:
            environment = os.environ | {f"TOPICD_{name.upper()}": value for name, value in log_defaults.items()}
            stack.enter_context(_run_in_thread(partial(_run_fallback_worker, services, environment)))
        stack.enter_context(_run_api(services, listener))
        yield httpx2.HTTPTransport(uds=path, verify=False)  # No TLS here, and loading the certificates takes time.


def _create_listener(settings: Settings, host: str, port: int) -> socket.socket:
    if not settings.has_keys and not is_loopback(host):
        raise InvalidInputError(
            "not_loopback",
            f"Without a key topicd listens on loopback only, not on {host}. Set TOPICD_API_KEYS to a long random "
            "string, such as `openssl rand -hex 32` prints.",
        )
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UnavailableError("port_unavailable", f"{error.strerror}. Choose another port with --port.") from error


def _initialize_services(settings: Settings) -> Services:
    services = Services(settings)
    with translate_database_errors(), release_reserved_space(services.resources):
        migrate_database(services.resources.engine)
        claim_storage(services.resources)
        upgrade_corpora(services.resources)
    if not settings.broker_url:
        declare_queue(services.celery)
    return services


@contextmanager
def _run_api(services: Services, listener: socket.socket) -> Iterator[threading.Thread]:
    os.environ.update(OPENMP_ENVIRONMENT | os.environ)  # Applies if a model's encoder runs in this process.
    threadpool_limits(1, "blas")  # Requests run concurrently, and idle BLAS threads would compete with torch's.
    config = uvicorn.Config(
        create_app(services),
        http=HttpProtocol,
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=DRAIN_SECONDS,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield thread
    finally:
        services.stopping.set()
        server.should_exit = True
        thread.join(DRAIN_SECONDS + 1)


@contextmanager
def _run_in_thread(target: Callable[[threading.Event], None]) -> Iterator[None]:
    stop = threading.Event()
    thread = threading.Thread(target=target, args=(stop,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _run_fallback_worker(services: Services, environment: dict[str, str], stop: threading.Event) -> None:
    """Run a worker only if no other is alive, since it would claim other users' jobs and abandon them on exit."""
    while not stop.is_set():
        with suppress(OperationalError):
            with services.resources.transaction() as session:
                needs_worker = not workers.count_live_workers(session)
            if needs_worker:
                # A new session does not receive Ctrl-C, so the job is cancelled before the worker is stopped.
                _supervise_worker(stop, env=environment, start_new_session=True)
        stop.wait(WORKER_RESTART_SECONDS)


def _supervise_worker(stop: threading.Event, **popen_options: Any) -> None:
    # The worker exits when its stdin closes, so it never outlives this process, even after a `kill -9`.
    command = [sys.executable, "-P", "-m", "topicd", "worker", "--exit-with-stdin"]
    while not stop.is_set():
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, **popen_options) as worker:
            while worker.poll() is None and not stop.wait(0.2):
                pass
            try:
                worker.communicate(timeout=WORKER_SHUTDOWN_SECONDS)
            except subprocess.TimeoutExpired:
                worker.kill()
        if not stop.wait(WORKER_RESTART_SECONDS):
            log.warning("The worker ended with status %d. Starting another.", worker.returncode)
