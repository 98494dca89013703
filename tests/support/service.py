"""A real `topicd serve`, with its worker, and an HTTP client for it."""

import contextlib
import itertools
import json
import os
import re
import signal
import sys
import time
from functools import cached_property
from pathlib import Path

import httpx2
from obstore.store import LocalStore, S3Store
from sqlalchemy import text

from tests.support.forked_process import MODULE_COMMAND, ForkedPopen, start_fork_server
from topicd.core.db.engine import create_database_engine
from topicd.core.settings import Settings

TOPICD_EXECUTABLE = os.environ.get("TOPICD_UNDER_TEST") or str(Path(sys.executable).with_name("topicd"))
FAST_OPTIONS = {"topics": 5, "context": "static", "steps": 60, "vector_epochs": 1}
LONG_RUNNING_OPTIONS = {**FAST_OPTIONS, "steps": 1_000_000}
MIN_POLL_SECONDS, MAX_POLL_SECONDS = 0.03, 0.25
COMMAND_TIMEOUT_SECONDS = 120
_RUNTIME_VARIABLE_PREFIXES = ("TOPICD_", "AWS_")


def build_environment(directory, **settings):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(_RUNTIME_VARIABLE_PREFIXES)}
    return {**inherited, "TOPICD_DATA_DIR": str(directory / "data"), **settings}


def wait_until(condition, timeout_seconds=180):
    """Poll at an increasing interval, since each request takes CPU time from the job that it waits for."""
    started_at = time.monotonic()
    while not (result := condition()):
        elapsed_seconds = time.monotonic() - started_at
        assert elapsed_seconds < timeout_seconds, f"condition not met within {timeout_seconds} s"
        time.sleep(min(MIN_POLL_SECONDS + elapsed_seconds / 5, MAX_POLL_SECONDS))
    return result


def select_topicd_command():
    """Return the command with which `ForkedPopen` runs `topicd`, in a forked process where that is supported."""
    if not Process.use_fork_server:
        return [TOPICD_EXECUTABLE]
    start_fork_server()
    return [*MODULE_COMMAND, "topicd"]


def run_topicd(directory, *arguments, **settings):
    """Run `topicd` until it exits, and return its exit status and its output."""
    with Process(directory, list(arguments), settings, "command.log") as command:
        return command.process.wait(COMMAND_TIMEOUT_SECONDS), command.log


def assert_problem(response, status, code, *detail_substrings):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    body = response.json()
    assert (body["status"], body["code"]) == (status, code), body
    for substring in detail_substrings:
        assert substring in body["detail"]


class Process:
    """A `topicd` command, in its own process group."""

    use_fork_server = False
    """Set by tests/conftest.py."""

    def __init__(self, directory, arguments, settings, log_name):
        self.directory, self.settings = directory, settings
        self._arguments, self._log_path = arguments, directory / log_name

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        print(self.log)  # pytest shows it if the test failed.

    def start(self):
        self._log_path.unlink(missing_ok=True)
        # A library may read any other variable on import, which the fork server has already done.
        can_fork = all(name.startswith(_RUNTIME_VARIABLE_PREFIXES) for name in self.settings)
        with self._log_path.open("a") as log:
            self.process = ForkedPopen(
                [*(select_topicd_command() if can_fork else [TOPICD_EXECUTABLE]), *self._arguments],
                cwd=self.directory,
                env=build_environment(self.directory, **self.settings),
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def kill(self):
        """Send SIGKILL to the command and to every process that it started."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    @property
    def log(self):
        return self._log_path.read_text()

    def wait_for_log(self, pattern):
        """Wait until the log matches `pattern`, and return the match."""
        return self._wait_while_running(lambda: re.search(pattern, self.log))

    def find_events(self, event, **fields):
        """Return the structured log records of `event` that have the given field values."""
        records = (json.loads(line) for line in self.log.split("\n")[:-1] if line.startswith('{"time"'))
        return [record for record in records if {"event": event, **fields}.items() <= record.items()]

    def wait_for_event(self, event, **fields):
        return self._wait_while_running(lambda: self.find_events(event, **fields))[0]

    def wait_for_job_pid(self, job_id, attempt=1):
        """Return the id of the process that runs the attempt, once it has started."""
        return self.wait_for_event("started", job_id=job_id, attempt=attempt)["pid"]

    def _wait_while_running(self, condition):
        def check_condition():
            assert self.process.poll() is None, self.log
            return condition()

        return wait_until(check_condition)


class Service(Process):
    """`topicd serve`. With `worker=False` it trains nothing until `with service.create_worker()` starts a worker."""

    def __init__(self, directory, *, worker=True, **settings):
        super().__init__(directory, ["serve", "--port", "0", *([] if worker else ["--no-worker"])], settings, "log")
        self.artifacts = directory / "data" / "artifacts"
        self._worker_ids = itertools.count(1)

    def start(self):
        super().start()
        key = self.settings.get("TOPICD_API_KEYS", "").split(",")[0].strip()
        headers = {"authorization": f"Bearer {key}"} if key else {}
        url = self.wait_for_log(r"Serving on (\S+) ")[1]
        self.http = httpx2.Client(base_url=url, headers=headers, timeout=180, trust_env=False)

    def kill(self):
        super().kill()
        self.http.close()

    def create_worker(self, **settings):
        """Return a separate `topicd worker` for this deployment, which starts in a `with` block."""
        return Process(self.directory, ["worker"], self.settings | settings, f"worker-{next(self._worker_ids)}.log")

    @cached_property
    def store(self):
        """The service's storage directory or bucket, as an obstore store."""
        url = self.settings.get("TOPICD_STORAGE_URL") or self.artifacts.as_uri()
        if url.startswith("file:"):
            return LocalStore.from_url(url)
        config = {name.lower(): value for name, value in self.settings.items() if name.startswith("AWS_")}
        return S3Store.from_url(url, config=config, client_options={"allow_http": True})

    def list_stored_keys(self, prefix=""):
        """Return the keys that start with `prefix`. Local storage includes partial files, which obstore hides."""
        if isinstance(self.store, LocalStore):
            root = self.store.prefix
            keys = [str(Path(parent, name).relative_to(root)) for parent, _, names in os.walk(root) for name in names]
        else:
            keys = [entry["path"] for entry in self.store.list().collect()]
        return {key for key in keys if key.startswith(prefix)}

    def list_stored_prefixes(self, prefix=""):
        return {key.rpartition("/")[0] for key in self.list_stored_keys(prefix) if "/" in key}

    def read_stored_file(self, key):
        return self.store.get(key).bytes().to_bytes()

    def execute_sql(self, statement, **parameters):
        """Run a statement on the service's database, and return its rows."""
        engine = create_database_engine(
            Settings(data_dir=self.directory / "data", database_url=self.settings.get("TOPICD_DATABASE_URL"))
        )
        try:
            with engine.begin() as connection:
                result = connection.execute(text(statement), parameters)
                return result.all() if result.returns_rows else []
        finally:
            engine.dispose()

    def get(self, path, **params):
        response = self.http.get(path, params=params)
        assert response.status_code == 200, response.text
        return response.json()

    def submit_training(self, documents, **options):
        response = self.http.post("/corpora", params=options, json={"documents": documents})
        assert response.status_code == 202, response.text
        return response.json()["job_id"]

    def wait_for_job(self, job_id, **expected):
        """Return the job once it has the `expected` fields or has ended. Fails if it ends without them."""

        def poll_job():
            job = self.get(f"/jobs/{job_id}")
            has_ended = job["status"] not in ("queued", "running")
            return job if has_ended or (expected and expected.items() <= job.items()) else None

        job = wait_until(poll_job)
        assert expected.items() <= job.items(), job
        return job

    def train(self, documents, **options):
        return self.wait_for_job(self.submit_training(documents, **options), status="succeeded")

    def infer(self, model, documents):
        response = self.http.post("/documents/infer", json={"model": model, "documents": documents})
        assert response.status_code == 200, response.text
        return response.json()["results"]

    def infer_thetas(self, model, documents):
        return [result["theta"] for result in self.infer(model, documents)]
