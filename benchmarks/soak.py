"""Many small jobs and continuous inference, while workers, training processes and APIs are killed at random."""

import argparse
import os
import random
import re
import secrets
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

import httpx2
import numpy as np
import psutil
from sqlalchemy import select

from tests.support.synthetic import create_synthetic_corpus
from topicd.core.db.migrate import migrate_database
from topicd.core.db.tables import ACTIVE_STATUSES, BaseRow, CorpusRow, JobRow, ModelRow, Status
from topicd.core.jobs.garbage_collection import sweep_orphaned_files
from topicd.core.jobs.state import MAX_FAILURES
from topicd.core.resources import Resources
from topicd.core.settings import Settings

FAST_OPTIONS = {"topics": 5, "context": "static", "steps": 20, "vector_epochs": 1}
CORPORA = [create_synthetic_corpus(document_count=60, seed=seed).texts for seed in range(5)]
PROBE_TEXTS = create_synthetic_corpus(document_count=5, seed=len(CORPORA)).texts
TOLERANCE = 1e-5
MAX_QUEUE_LENGTH = 8
"""Uploads wait for the queue to be shorter than this, so that they continue for the whole run."""
TIMEOUT_SECONDS = 180


def wait_until(condition: Callable[[], object], description: str) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"timed out after {TIMEOUT_SECONDS} s waiting for {description}")
        time.sleep(0.2)


class Process:
    def __init__(self, log_directory: Path, *arguments: str) -> None:
        self.is_killed = False
        self._log = log_directory / f"{arguments[0]}-{time.time_ns()}.log"
        with self._log.open("w") as log:
            command = [sys.executable, "-P", "-m", "topicd", *arguments]
            self.popen = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)

    @property
    def url(self) -> str | None:
        match = re.search(r"Serving on (\S+) ", self._log.read_text())
        return match[1] if match and not self.is_killed else None

    def kill(self) -> None:
        self.is_killed = True
        self.popen.kill()
        self.popen.wait()


class SoakTest:
    def __init__(self, directory: Path, resources: Resources) -> None:
        self.faults: list[str] = []
        self.counts: Counter[str] = Counter()
        self.done = threading.Event()
        self._directory, self._resources = directory, resources
        self._corpus_index_by_job: dict[str, int] = {}
        self._expected_thetas: list[Any] = []
        # Without keep-alive, a broken connection always means a broken server.
        headers = {"Authorization": f"Bearer {resources.settings.api_keys[0]}", "Connection": "close"}
        self._http = httpx2.Client(headers=headers, timeout=TIMEOUT_SECONDS, trust_env=False)
        self._apis = [self._start_api() for _ in range(2)]
        self._workers = [Process(directory, "worker") for _ in range(2)]

    def _start_api(self) -> Process:
        return Process(self._directory, "serve", "--no-worker", "--port", "0")

    def stop(self) -> None:
        for process in self._apis + self._workers:
            if process.popen.poll() is not None:
                self.faults.append(f"{process.popen.args!r} exited unexpectedly")
            with suppress(ProcessLookupError):
                os.killpg(process.popen.pid, signal.SIGKILL)
            process.popen.wait()

    def _select_rows[RowT: BaseRow](self, table: type[RowT], *conditions: Any) -> list[RowT]:
        with self._resources.transaction() as session:
            return list(session.scalars(select(table).where(*conditions)))

    def _post(self, path: str, **request: Any) -> Any:
        """Return the JSON response of a random API process, retrying on another if it is killed."""
        for _ in range(20):
            wait_until(lambda: any(api.url for api in self._apis), "an API")
            api = random.choice(self._apis)
            if not (url := api.url):
                continue
            try:
                response = self._http.post(url + path, **request)
            except httpx2.TransportError as error:
                self.counts["interrupted requests"] += 1
                if not api.is_killed:
                    self.faults.append(f"{path}: {error!r} from a live API")
                continue
            if response.is_success:
                return response.json()
            self.faults.append(f"{path}: {response.status_code} {response.text}")
        raise RuntimeError(f"no API responded successfully to {path}")

    def _upload(self, key: str, corpus_index: int) -> str:
        body, headers = {"documents": CORPORA[corpus_index]}, {"Idempotency-Key": key}
        job_id: str = self._post("/corpora", params=FAST_OPTIONS, json=body, headers=headers)["job_id"]
        return job_id

    def _infer_theta(self, model_id: str) -> Any:
        results = self._post("/documents/infer", json={"model": model_id, "documents": PROBE_TEXTS})["results"]
        return np.array([result["theta"] for result in results])

    def _wait_for_queue(self, *, below: int) -> None:
        wait_until(lambda: len(self._select_rows(JobRow, JobRow.status.in_(ACTIVE_STATUSES))) < below, "jobs to end")

    def train_baselines(self) -> None:
        self._corpus_index_by_job = {self._upload(f"baseline-{index}", index): index for index in range(len(CORPORA))}
        self._wait_for_queue(below=1)
        self._expected_thetas = [
            self._infer_theta(self._select_rows(ModelRow, ModelRow.job_id == job_id)[0].id)
            for job_id in self._corpus_index_by_job
        ]

    def run_jobs(self, job_count: int) -> None:
        with ThreadPoolExecutor(2) as pool:
            for index in range(job_count):
                self._wait_for_queue(below=MAX_QUEUE_LENGTH)
                # Every fourth upload is sent twice concurrently, like a client's retry after a timeout.
                corpus_index, request_count = index % len(CORPORA), 1 if index % 4 else 2
                job_ids = set(pool.map(self._upload, [f"job-{index}"] * request_count, [corpus_index] * request_count))
                if len(job_ids) > 1:
                    self.faults.append(f"One upload started {job_ids}")
                self._corpus_index_by_job |= dict.fromkeys(job_ids, corpus_index)
        self._wait_for_queue(below=1)

    def infer_until_done(self) -> None:
        while not self.done.wait(0.1):
            models = [model for model in self._select_rows(ModelRow) if model.job_id in self._corpus_index_by_job]
            self._check_theta(random.choice(models))

    def _check_theta(self, model: ModelRow) -> None:
        self.counts["inferences"] += 1
        expected = self._expected_thetas[self._corpus_index_by_job[str(model.job_id)]]
        error = np.abs(self._infer_theta(model.id) - expected).max()
        if not error <= TOLERANCE:
            self.faults.append(
                f"The θ of {model.id} differs from the baseline by {error}; the tolerance is {TOLERANCE}"
            )

    def kill_until_done(self, rng: random.Random, mean_seconds: float) -> None:
        while True:
            for target in rng.sample(["API", "worker", "training process"], 3):
                if self.done.wait(rng.uniform(0, 2 * mean_seconds)):
                    return
                self.counts[f"kills: {target}"] += self._kill(target, rng.randrange(2))

    def _kill(self, target: str, index: int) -> bool:
        if target == "API":
            self._apis[index].kill()
            self._apis[index] = self._start_api()
            return True
        if self._select_rows(JobRow, JobRow.status.in_(ACTIVE_STATUSES), JobRow.failures >= MAX_FAILURES - 1):
            return False  # One more kill would exceed that job's failure limit.
        if target == "worker":
            self._workers[index].kill()
            self._workers[index] = Process(self._directory, "worker")
            return True
        for child in psutil.Process(self._workers[index].popen.pid).children():
            with suppress(psutil.NoSuchProcess):
                child.kill()
                return True
        return False

    def check_jobs(self, job_count: int) -> None:
        rows, models = self._select_rows(JobRow), self._select_rows(ModelRow)
        self.counts["jobs succeeded"] = sum(job.status == Status.SUCCEEDED for job in rows) - len(CORPORA)
        self.counts["attempts repeated"] = sum(job.attempt - 1 for job in rows)
        self.faults += [f"{job.id} is {job.status}: {job.error}" for job in rows if job.status != Status.SUCCEEDED]
        if (
            not job_count + len(CORPORA)
            == len(self._corpus_index_by_job)
            == len(rows)
            == len(self._select_rows(CorpusRow))
        ):
            self.faults.append("The counts of uploads, jobs and corpora differ")
        if Counter(model.job_id for model in models) != Counter(self._corpus_index_by_job.keys()):
            self.faults.append("Not every job has exactly one model")
        for model in models:
            self._check_theta(model)

    def check_files(self) -> None:
        referenced_prefixes = {row.prefix for table in (CorpusRow, ModelRow) for row in self._select_rows(table)}
        self.counts["orphaned prefixes before garbage collection"] = len(
            self._list_stored_prefixes() - referenced_prefixes
        )
        # Without the grace period, this is the garbage collection that an API would run an hour later.
        sweep_orphaned_files(self._resources, grace_period=timedelta(0))
        mismatched_prefixes = self._list_stored_prefixes() ^ referenced_prefixes
        self.faults += [f"Orphaned or missing: {prefix}" for prefix in mismatched_prefixes]
        temporary_files = filter(Path.is_file, (self._directory / "tmp").rglob("*"))
        self.faults += [f"Leaked temporary file: {path}" for path in temporary_files]

    def _list_stored_prefixes(self) -> set[str]:
        return {prefix for kind in ("corpora", "models") for prefix in self._resources.artifacts.list_prefixes(kind)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0, help="random seed for the order and timing of kills")
    parser.add_argument("--kill-every", type=float, default=6, help="mean seconds between kills")
    arguments = parser.parse_args()

    directory = Path(tempfile.mkdtemp(prefix="topicd-soak-"))
    (directory / "tmp").mkdir()
    print(f"Logs are in {directory}", flush=True)
    os.environ.update(
        TOPICD_DATA_DIR=str(directory / "data"),
        TOPICD_API_KEYS=secrets.token_urlsafe(32),
        TMPDIR=str(directory / "tmp"),
        OMP_NUM_THREADS="1",
    )
    resources = Resources(Settings())
    migrate_database(resources.engine)
    with resources.transaction() as session:
        if session.scalar(select(JobRow.id)) or any(map(resources.artifacts.list_prefixes, ("corpora", "models"))):
            raise SystemExit("The soak test requires an empty database and an empty storage location.")

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    soak, start_time = SoakTest(directory, resources), time.monotonic()
    try:
        soak.train_baselines()
        with ThreadPoolExecutor(2) as pool:
            killer = pool.submit(soak.kill_until_done, random.Random(arguments.seed), arguments.kill_every)
            client = pool.submit(soak.infer_until_done)
            try:
                soak.run_jobs(arguments.jobs)
            finally:
                soak.done.set()
            killer.result()
            client.result()
        soak.check_jobs(arguments.jobs)
        soak.check_files()
    finally:
        soak.stop()
        print(*(f"{name}: {count}" for name, count in sorted(soak.counts.items())), *soak.faults, sep="\n")
    print(f"{len(soak.faults)} faults in {time.monotonic() - start_time:.0f} s")
    sys.exit(bool(soak.faults))


if __name__ == "__main__":
    main()
