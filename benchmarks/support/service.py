"""A topicd service in a subprocess, and an HTTP client for it."""

import json
import os
import random
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import httpx2
import numpy as np
import psutil

import topicd
from benchmarks.support.corpora import Record
from topicd.models.arrays import Array


class TrainingRun(NamedTuple):
    model_id: str
    seconds: float
    """From the start of the upload until the job has succeeded."""
    timings: dict[str, float]


class Service:
    def __init__(self, http: httpx2.Client, api: psutil.Process, directory: Path) -> None:
        self._http, self.api_process, self.directory = http, api, directory
        self.url = str(http.base_url).rstrip("/")
        self.client = topicd.Client(self.url, progress=False)

    def download(self, path: str) -> int:
        """Stream the response to `path`, and return its size in bytes."""
        with self._http.stream("GET", path) as response:
            return sum(map(len, response.raise_for_status().iter_bytes()))

    def get_stored_topics(self, model: str) -> Array:
        return np.array([document.topic for document in self.client.model(model).documents(max_characters=0)])

    @contextmanager
    def track_peak_memory(self) -> Iterator[dict[str, float]]:
        """Yield a dict that tracks the peak resident MB of the API, and of the worker with its job process."""
        peaks, stop = {"API": 0.0, "worker": 0.0}, threading.Event()

        def sample_memory() -> None:
            while True:
                with suppress(psutil.NoSuchProcess):
                    for name, processes in (
                        ("API", [self.api_process]),
                        ("worker", self.api_process.children(recursive=True)),
                    ):
                        peaks[name] = max(peaks[name], sum(process.memory_info().rss for process in processes) / 2**20)
                if stop.wait(0.05):
                    return

        threading.Thread(target=sample_memory, daemon=True).start()
        try:
            yield peaks
        finally:
            stop.set()

    def get(self, path: str, **query: Any) -> Any:
        return self._http.get(path, params=query).raise_for_status().json()

    def send(self, method: str, path: str, **request: Any) -> bytes:
        return self._http.request(method, path, **request).raise_for_status().content

    def train(self, records: list[Record], columns: Any = (), **options: Any) -> TrainingRun:
        """Train a model and wait for it. Only `text`, `tokens` and `columns` are uploaded."""
        rows = (_drop_labels(record) | {name: record[name] for name in columns} for record in records)
        body = "\n".join(map(json.dumps, rows)).encode()
        start = time.perf_counter()
        job = self.run_job("/corpora", params={"filename": "corpus.jsonl", **options}, content=body)
        return TrainingRun(job["model_id"], time.perf_counter() - start, job["timings"])

    def run_job(self, path: str, **request: Any) -> Any:
        start = time.perf_counter()
        job_id = self._http.post(path, **request).raise_for_status().json()["job_id"]
        while (job := self.get(f"/jobs/{job_id}"))["status"] in ("queued", "running"):
            # A poll takes 5 ms of CPU time from the job, so the interval grows with the job's duration.
            time.sleep(0.02 + (time.perf_counter() - start) / 100)
        if job["status"] != "succeeded":
            raise RuntimeError(f"job {job_id} is {job['status']}: {job['error']}")
        return job

    def get_top_words(self, model: str) -> list[list[str]]:
        return [[entry["word"] for entry in topic["words"]] for topic in self.get("/topics", model=model)["items"]]

    def iter_inference_results(self, model: str, records: list[Record]) -> Iterator[dict[str, Any]]:
        for start in range(0, len(records), 256):
            body = {"model": model, "documents": [_drop_labels(record) for record in records[start : start + 256]]}
            yield from self._http.post("/documents/infer", json=body).raise_for_status().json()["results"]

    def infer_theta(self, model: str, records: list[Record]) -> Array:
        return np.array([result["theta"] for result in self.iter_inference_results(model, records)])


def _drop_labels(record: Record) -> Record:
    return {key: value for key, value in record.items() if key in ("text", "tokens")}


@contextmanager
def start_service(directory: str, *options: str, **settings: str) -> Iterator[Service]:
    """Yield a service that runs in a separate process, so that its memory and CPU time are measured in isolation."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = [sys.executable, "-P", "-m", "topicd", "serve", "--port", str(port), *options]
    environment = os.environ | {"TOPICD_DATA_DIR": f"{directory}/data"} | settings
    process = subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)
    try:
        with httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=600, trust_env=False) as http:
            while process.poll() is None:
                with suppress(httpx2.ConnectError):
                    http.get("/health")
                    break
                time.sleep(0.1)
            yield Service(http, psutil.Process(process.pid), Path(directory))
    finally:
        process.terminate()
        process.wait()


@contextmanager
def start_warm_service(**settings: str) -> Iterator[Service]:
    """Yield a new service after one warm-up job, so that timings exclude imports and the encoder's download."""
    rng = random.Random(0)
    warmup_records = [{"text": " ".join(f"word{rng.randrange(40)}" for _ in range(8))} for _ in range(50)]
    with tempfile.TemporaryDirectory() as directory, start_service(directory, **settings) as service:
        service.train(warmup_records, topics=2)
        yield service
