"""One batch on one worker and on two, each pinned to its own core. Requires Linux.

python -m benchmarks.speed.workers CORPUS [--context full]
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.support.corpora import Record, load_corpus
from benchmarks.support.service import Service, start_service

REPEAT_COUNT = 3
TRAINING_DOCUMENT_COUNTS = {"static": 2000, "full": 200}
PROBE_DOCUMENT_COUNTS = {"static": 10_000, "full": 100}


@contextmanager
def start_worker(service: Service, core: int) -> Iterator[None]:
    command = ["taskset", "--cpu-list", str(core), sys.executable, "-P", "-m", "topicd", "worker"]
    settings = {"OMP_NUM_THREADS": "1", "TOPICD_DATA_DIR": str(service.directory / "data"), "TOPICD_LOG_LEVEL": "ERROR"}
    with subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


def upload_batch(service: Service, model: str, records: list[Record], document_count: int) -> Any:
    """Score `document_count` of `records`, repeating them if necessary, and return the finished job."""
    body = "\n".join(json.dumps({"text": record["text"]}) for record in islice(cycle(records), document_count)).encode()
    return service.run_job("/documents/batches", params={"model": model, "filename": "batch.jsonl"}, content=body)


def measure_batch(service: Service, model: str, corpus: str) -> tuple[float, str]:
    """Return the seconds from the request until the job has succeeded, and the checksum of its scores."""
    start = time.perf_counter()
    job = service.run_job("/documents/batches", params={"model": model, "corpus": corpus})
    seconds = time.perf_counter() - start
    scores_path = service.directory / f"data/artifacts/models/{job['id']}-{job['attempt']}/theta.parquet"
    return seconds, hashlib.sha256(scores_path.read_bytes()).hexdigest()


def measure_speedup(service: Service, records: list[Record], context: str, seconds: float) -> None:
    first_core, second_core, *_ = sorted(os.sched_getaffinity(0))
    with start_worker(service, first_core):
        options = {"topics": 20, "context": context, "steps": 100, "vector_epochs": 1}
        model = service.train(records[: TRAINING_DOCUMENT_COUNTS[context]], **options).model_id
        probe = upload_batch(service, model, records, PROBE_DOCUMENT_COUNTS[context])
        document_count = round(PROBE_DOCUMENT_COUNTS[context] * seconds / probe["timings"]["total"])
        with start_worker(service, second_core):
            corpus = upload_batch(service, model, records, document_count)["corpus_id"]  # Warms up both workers.
            parallel_runs = [measure_batch(service, model, corpus) for _ in range(REPEAT_COUNT)]
        serial_runs = [measure_batch(service, model, corpus) for _ in range(REPEAT_COUNT)]
    serial_seconds, parallel_seconds = (
        median(duration for duration, _ in runs) for runs in (serial_runs, parallel_runs)
    )
    is_identical = len({checksum for _, checksum in serial_runs + parallel_runs}) == 1
    print("| Documents | Context | One worker | Two workers | Speed-up | Same bytes |\n|---|---|---|---|---|---|")
    times = f"{serial_seconds:.1f} s | {parallel_seconds:.1f} s | {serial_seconds / parallel_seconds:.2f}×"
    print(f"| {document_count:,} | {context} | {times} | {is_identical} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--context", choices=TRAINING_DOCUMENT_COUNTS, default="static")
    parser.add_argument("--seconds", type=float, default=20, help="target duration of the batch on one worker")
    arguments = parser.parse_args()
    records = load_corpus(arguments.corpus).train
    with tempfile.TemporaryDirectory() as directory, start_service(directory, "--no-worker") as service:
        measure_speedup(service, records, arguments.context, arguments.seconds)


if __name__ == "__main__":
    main()
