"""The latency of /health and /ready, and the API's memory, under heavy and malformed requests.

python -m benchmarks.responsiveness [TEXT]   (with TEXT, only the rows whose name contains it)
"""

import json
import random
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import httpx2

from benchmarks.support.service import Service, start_service
from benchmarks.support.timing import print_header, print_row

BODY_BYTES = 32 * 2**20 - 100
POLL_SECONDS = 0.02
ERASURE_INTERVAL_SECONDS = 3
FAST_OPTIONS = {"topics": 5, "context": "static", "steps": 60, "vector_epochs": 1}
WORDS = [f"word{first}{second}" for first in "abcde" for second in "abcdefghijklmnopqrst"]

Load = Callable[[], str]
"""Sends requests, and returns their outcome."""


def build_repeated_body(opening: str, item: str, closing: str) -> bytes:
    """Return a body at the size limit, with `item` repeated between `opening` and `closing`."""
    return (opening + f"{item}," * (BODY_BYTES // (len(item) + 1) - 1) + item + closing).encode()


def build_unknown_keys() -> bytes:
    keys = b",".join(b'"#%03x":0' % index for index in range(4096))
    blocks = (keys.replace(b"#", b"%03x" % index) for index in range(BODY_BYTES // (len(keys) + 2 * 4096 + 1)))
    return b"{" + b",".join(blocks) + b"}"


def build_malformed_bodies(opening: str, closing: str) -> Iterator[bytes]:
    """Yield malformed bodies. `opening` and `closing` enclose the value of a field that the route accepts."""
    for item in ("1.5", "[]", "{}"):
        yield build_repeated_body(f"{opening}[", item, f"]{closing}")
    yield (opening + "[" * BODY_BYTES).encode()
    yield (opening + '"' + "a" * BODY_BYTES + '"' + closing).encode()


class LoadGenerator:
    def __init__(self, service: Service, http: httpx2.Client) -> None:
        self._service, self._http = service, http
        rng = random.Random(0)
        records = [
            {"text": " ".join(rng.choices(WORDS[index % 5 * 20 :][:25], k=30)), "shop": f"s{index}"}
            for index in range(2000)
        ]
        self._model = service.train(records, ["shop"], **FAST_OPTIONS).model_id
        self._corpus = f"/corpora/{service.get(f'/models/{self._model}')['corpus_id']}"
        self._infer = f"POST /documents/infer?model={self._model}"
        self._send_requests(self._infer, b'{"documents": ["wordaa"]}')  # Loads the model.

    def list_loads(self) -> Iterator[tuple[str, Load]]:
        """Yield named loads. Bodies are built between measurements, so that client-side work is not timed."""
        documents: list[Any] = [{"text": "", "tokens": [1] * 400}] * 4000
        yield "Inference, 4,000 × 400 integer tokens", self._prepare_inference(documents)
        documents = [{"text": "", "tokens": WORDS * 3}] * 10_000
        yield "Inference, 10,000 × 300 valid tokens", self._prepare_inference(documents)
        yield "Inference, 1 MB of `Am @ schrieb `", self._prepare_inference(["Am @ schrieb " * 80_000])
        table = [[f"column{column}" for column in range(2000)]]
        table += [["the parcel came late", *(str(index + column) for column in range(1999))] for index in range(300)]
        csv = "\n".join(map(",".join, table)).encode()
        yield (
            "Preview, 2,000 columns × 300 rows",
            partial(self._send_requests, "POST /corpora/preview?filename=a.csv", csv),
        )
        clauses = "".join(f"&where=shop:s{index}" for index in range(1000))
        yield "1,000 `where` clauses", partial(self._send_requests, f"GET /documents?model={self._model}{clauses}", b"")
        yield from self._list_malformed_loads()
        yield "60 erasures at once", self._erase_concurrently
        yield "A training, with an erasure every 3 s", self._train_during_erasures

    def _list_malformed_loads(self) -> Iterator[tuple[str, Load]]:
        unknown_keys = build_unknown_keys()
        for name, route, opening, closing in (
            ("inference `documents`", self._infer, '{"documents":', "}"),
            ("inference `tokens`", self._infer, '{"documents":[{"text":"","tokens":', "}]}"),
            ("erasure", f"POST {self._corpus}/erasures", '{"ids":', "}"),
            ("merge", f"POST /models/{self._model}/merges", '{"groups":', "}"),
            ("model change", f"PATCH /models/{self._model}", '{"hidden":', "}"),
            ("topic change", f"PATCH /topics/0?model={self._model}", '{"label":', "}"),
            ("name", "PUT /names/live", '{"model":', "}"),
            ("retraining", f"POST {self._corpus}/models", '{"topics":', "}"),
            ("upload", "POST /corpora/preview", '{"documents":', "}"),
        ):
            bodies = [*build_malformed_bodies(opening, closing), unknown_keys]
            yield f"Malformed: {name}", partial(self._send_requests, route, *bodies)

    def _prepare_inference(self, documents: list[Any]) -> Load:
        return partial(
            self._send_requests, self._infer, json.dumps({"documents": documents}, separators=(",", ":")).encode()
        )

    def _send_requests(self, route: str, *bodies: bytes) -> str:
        method, url = route.split()
        headers = {"content-type": "application/json"}
        statuses = {self._http.request(method, url, content=body, headers=headers).status_code for body in bodies}
        return ", ".join(map(str, sorted(statuses)))

    def _erase_record(self, record_id: int) -> str:
        return self._send_requests(f"DELETE {self._corpus}/documents?id={record_id}", b"")

    def _erase_concurrently(self) -> str:
        with ThreadPoolExecutor(60) as pool:
            return ", ".join(sorted(set(pool.map(self._erase_record, range(1, 61)))))

    def _train_during_erasures(self) -> str:
        job_id = self._http.post(f"{self._corpus}/models", params=FAST_OPTIONS | {"steps": 1000}).json()["job_id"]
        for record_id in range(61, 81):
            time.sleep(ERASURE_INTERVAL_SECONDS if record_id > 61 else 0.5)
            if (status := self._service.get(f"/jobs/{job_id}")["status"]) not in ("queued", "running"):
                break
            self._erase_record(record_id)
        return f"{status} after {record_id - 61} erasures"


def poll_maximum(stop: threading.Event, measure: Callable[[], float]) -> float:
    """Call `measure` until `stop` is set, and return the maximum."""
    maximum = measure()
    while not stop.wait(POLL_SECONDS):
        maximum = max(maximum, measure())
    return maximum


def time_probe(http: httpx2.Client, path: str, failures: set[str]) -> float:
    response = http.get(path)
    if response.is_error:
        failures.add(f"`{path}` returned `{response.json()['code']}`")
    return response.elapsed.total_seconds()


def measure_load(service: Service, http: httpx2.Client, name: str, load: Load) -> None:
    def measure_memory() -> float:
        return float(service.api_process.memory_info().rss) / 2**20

    stop, initial_memory = threading.Event(), measure_memory()
    failures: set[str] = set()
    probes = [partial(time_probe, http, path, failures) for path in ("/health", "/ready")]
    with ThreadPoolExecutor() as pool:
        futures = [pool.submit(poll_maximum, stop, measure) for measure in (*probes, measure_memory)]
        start = time.perf_counter()
        try:
            outcome = load()
        finally:
            stop.set()
        duration = time.perf_counter() - start
    health, ready, peak_memory = (future.result() for future in futures)
    print_row(
        name,
        "; ".join([outcome, *sorted(failures)]),
        duration,
        health,
        ready,
        f"{max(peak_memory - initial_memory, 0):.0f}",
    )


def main() -> None:
    name_filter = " ".join(sys.argv[1:])
    with (
        tempfile.TemporaryDirectory() as directory,
        start_service(directory) as service,
        httpx2.Client(base_url=service.url, timeout=600, trust_env=False) as http,
    ):
        requests = LoadGenerator(service, http)
        print_header("Request", "Outcome", "Total, s", "Worst `/health`, s", "Worst `/ready`, s", "API growth, MB")
        for name, load in requests.list_loads():
            if name_filter in name:
                measure_load(service, http, name, load)


if __name__ == "__main__":
    main()
