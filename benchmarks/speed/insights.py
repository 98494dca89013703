"""The latency of drivers and the summary beside that of trends, with 200 topics and 10,000 and 100,000 documents.

python -m benchmarks.speed.insights
"""

import argparse
import json
import statistics
import tempfile
import time
from typing import Any

import numpy as np

from benchmarks.speed.queries import FAST_OPTIONS
from benchmarks.support.corpora import Record, create_records_with_metadata
from benchmarks.support.service import Service, start_service

REPEAT_COUNT = 7
TRAINING_DOCUMENTS = 4000


def score_records(service: Service, model: str, records: list[Record]) -> str:
    """Return the id of a scored corpus with a date, two segment columns and a rating."""
    draws = np.random.default_rng(0).integers(1, 6, (len(records), 2)).tolist()
    rows = (
        {name: record[name] for name in ("text", "day", "product")} | {"region": f"region {region}", "stars": stars}
        for record, (region, stars) in zip(records, draws, strict=True)
    )
    body = "\n".join(map(json.dumps, rows)).encode()
    job = service.run_job("/documents/batches", params={"filename": "batch.jsonl", "model": model}, content=body)
    return str(job["corpus_id"])


def measure_latency_ms(service: Service, path: str, query: dict[str, Any], corpus_id: str) -> tuple[float, float]:
    """Return the median latency of a new query, and of the same query repeated."""
    latencies = []
    for index in range(REPEAT_COUNT + 1):
        # Each `where` selects all documents, and bypasses the cache once.
        unique = {"corpus": corpus_id, "where": f"day:..{2030 + index}"}
        for _ in range(2):
            start = time.perf_counter()
            service.get(path, **query, **unique)
            latencies.append(1000 * (time.perf_counter() - start))
    return statistics.median(latencies[2::2]), statistics.median(latencies[3::2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs=2, default=[10_000, 100_000])
    parser.add_argument("--topics", type=int, default=200)
    arguments = parser.parse_args()
    records = create_records_with_metadata(max(arguments.sizes), arguments.topics)
    with tempfile.TemporaryDirectory() as directory, start_service(directory) as service:
        model = service.train(records[:TRAINING_DOCUMENTS], **FAST_OPTIONS | {"topics": arguments.topics}).model_id
        corpus_ids = [score_records(service, model, records[:size]) for size in arguments.sizes]
        requests = {
            "Trends": ("/topics/trends", {"by": "day"}),
            "Drivers": ("/topics/drivers", {"target": "stars"}),
            "Summary": (f"/models/{model}/summary", {}),
        }
        latencies = {
            name: [measure_latency_ms(service, path, query, corpus_id) for corpus_id in corpus_ids]
            for name, (path, query) in requests.items()
        }
    small, large = arguments.sizes
    print(f"| Median ms | {small:,} | {large:,} | Growth | Ratio to trends | {large:,}, repeated |")
    print("|---|---|---|---|---|---|")
    for name, ((small_ms, _), (large_ms, repeated_ms)) in latencies.items():
        ratios = f"{large_ms / small_ms:.1f} | {large_ms / latencies['Trends'][1][0]:.1f}"
        print(f"| {name} | {small_ms:.0f} | {large_ms:.0f} | {ratios} | {repeated_ms:.0f} |")


if __name__ == "__main__":
    main()
