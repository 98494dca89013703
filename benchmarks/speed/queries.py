"""The latency of pagination, search and trends, with 1,000 and with 100,000 synthetic documents.

python -m benchmarks.speed.queries
"""

import argparse
import statistics
import time
from typing import Any

from benchmarks.support.corpora import create_records_with_metadata
from benchmarks.support.service import Service, start_warm_service

TOPIC_COUNT = 5
PAGE_SIZE = 100
REPEAT_COUNT = 21
FAST_OPTIONS = {"topics": TOPIC_COUNT, "context": "static", "steps": 60, "vector_epochs": 1, "phrases": False}

Request = tuple[str, dict[str, Any]]


def build_last_page_request(service: Service, path: str, model: str) -> Request:
    """Return a request for the last PAGE_SIZE documents, so that it is comparable with the first page."""
    query: dict[str, Any] = {"model": model}
    remaining_count = service.get(path, **query)["total"] - PAGE_SIZE
    while remaining_count > 0:
        query["after"] = service.get(path, limit=min(remaining_count, 1000), **query)["next"]
        remaining_count -= 1000
    return path, query


def prepare_requests(service: Service, size: int) -> dict[str, Request]:
    records = create_records_with_metadata(size, TOPIC_COUNT)
    model = service.train(records, columns=("day", "product"), **FAST_OPTIONS).model_id
    start = time.perf_counter()
    service.get("/documents", model=model)
    print(f"The first request on {size:,} documents took {time.perf_counter() - start:.2f} s.")
    largest_topic = max(service.get("/topics", model=model)["items"], key=lambda topic: topic["documents"])
    topic_documents_path = f"/topics/{largest_topic['id']}/documents"
    return {
        "Documents, first page": ("/documents", {"model": model}),
        "Documents, last page": build_last_page_request(service, "/documents", model),
        "Documents, a page of a slice": ("/documents", {"model": model, "where": "day:2024"}),
        "A topic's documents, first page": (topic_documents_path, {"model": model}),
        "A topic's documents, last page": build_last_page_request(service, topic_documents_path, model),
        "Search": ("/documents/search", {"model": model, "q": records[0]["text"]}),
        "Trends by month": ("/topics/trends", {"model": model, "by": "day", "period": "month"}),
        "Trends by category": ("/topics/trends", {"model": model, "by": "product"}),
    }


def measure_latency_ms(service: Service, request: Request, repeat_index: int) -> float:
    path, query = request
    if path == "/topics/trends":  # Vary the query to bypass the cache.
        query = query | {"categories": 100 + repeat_index}
    start = time.perf_counter()
    service.get(path, **query)
    return 1000 * (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs=2, default=[1000, 100_000])
    sizes = parser.parse_args().sizes
    with start_warm_service() as service:
        small, large = (prepare_requests(service, size) for size in sizes)
        print(f"| Median ms | {sizes[0]:,} | {sizes[1]:,} | Ratio |\n|---|---|---|---|")
        for name in small:
            # Interleaved, so that background load affects both sizes equally.
            runs = [
                [measure_latency_ms(service, requests[name], index) for requests in (small, large)]
                for index in range(REPEAT_COUNT)
            ]
            small_ms, large_ms = map(statistics.median, zip(*runs, strict=True))
            print(f"| {name} | {small_ms:.1f} | {large_ms:.1f} | {large_ms / small_ms:.1f} |")


if __name__ == "__main__":
    main()
