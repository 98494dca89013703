"""Inference latency and throughput: single texts, batches, concurrent clients, during a job, and with many models."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from itertools import cycle
from urllib.parse import urlencode, urlsplit

import numpy as np

from benchmarks.support import peers
from benchmarks.support.corpora import BenchmarkCorpus, extract_texts
from benchmarks.support.service import Service, start_warm_service
from benchmarks.support.timing import BenchmarkContext, measure_seconds, print_header, print_row

CLIENT_COUNT, MODEL_COUNT, MODEL_CACHE_MB = 16, 50, 256


def _print_comparison(name: str, value: float, baseline_name: str, baseline: float) -> None:
    print_row(name, value, baseline_name, baseline, value / baseline)


def _iter_latencies(
    service: Service, paths: list[str], should_continue: Callable[[int], bool], interval_seconds: float = 0
) -> Iterator[float]:
    """Yield each request's latency in ms. `http.client` has the lowest client-side overhead."""
    with closing(HTTPConnection(urlsplit(service.url).netloc)) as connection:
        for index, path in enumerate(cycle(paths)):
            if not should_continue(index):
                return
            start = time.perf_counter()
            connection.request("GET", path)
            response = connection.getresponse()
            assert response.read() and response.status == 200
            yield 1000 * (time.perf_counter() - start)
            if interval_seconds:
                time.sleep(interval_seconds)


def _measure_latencies(service: Service, paths: list[str]) -> list[float]:
    return list(_iter_latencies(service, paths, lambda index: index < len(paths)))


def _measure_httpx_latencies(service: Service, paths: list[str]) -> list[float]:
    return [1000 * measure_seconds(partial(service.download, path)) for path in paths]


def _build_paths(model: str, queries: list[str]) -> list[str]:
    return [f"/documents/infer?{urlencode({'model': model, 'text': text})}" for text in queries]


def _measure_single_text(bench: BenchmarkContext, service: Service, corpus: BenchmarkCorpus, model: str) -> None:
    paths = _build_paths(model, [text[:1000] for text in extract_texts(corpus.test) if len(text) >= 1000])
    # Disjoint subsets, so that no text is sent twice.
    subsets = (paths[start :: 2 * bench.repeat_count] for start in range(2 * bench.repeat_count))
    for client, measure in (("httpx", _measure_httpx_latencies), ("`http.client`", _measure_latencies)):
        infer_ms = np.median([np.median(measure(service, next(subsets))) for _ in range(bench.repeat_count)])
        health_ms = np.median([np.median(measure(service, ["/health"] * 1000)) for _ in range(bench.repeat_count)])
        _print_comparison(f"One text of 1,000 characters by {client}, ms", infer_ms, "`/health`", health_ms)

    idle_ms = np.percentile(list(_iter_latencies(service, paths, lambda index: index < 1500, 0.005)), 99)
    with ThreadPoolExecutor(1) as pool:
        job = service.client.submit(extract_texts(corpus.train), topics=50)
        future = pool.submit(service.client.wait, job)
        busy_ms = np.percentile(list(_iter_latencies(service, paths, lambda _: not future.done(), 0.005)), 99)
    _print_comparison("Its 99th percentile during a job, ms", busy_ms, "The same, idle", idle_ms)


def _measure_throughput(bench: BenchmarkContext, service: Service, corpus: BenchmarkCorpus, model: str) -> None:
    documents = extract_texts(corpus.test)
    lda = peers.fit_tomotopy_lda(extract_texts(corpus.train), 50, seed=0, iteration_count=100)
    peer_rate = len(documents) / bench.measure_median_seconds(partial(lda.infer, documents))
    infer = partial(service.infer_theta, model, corpus.test)
    run_batch = partial(service.run_job, "/documents/batches", params={"model": model}, json={"documents": documents})
    for name, function in (("`POST /documents/infer`", infer), ("A batch", run_batch)):
        rate = len(documents) / bench.measure_median_seconds(function)
        _print_comparison(f"{name}, documents per second", rate, "tomotopy, in process", peer_rate)


def _measure_concurrent_clients(bench: BenchmarkContext, service: Service, corpus: BenchmarkCorpus) -> None:
    queries = extract_texts(corpus.test)[:1600]
    paths = _build_paths(service.train(corpus.sample(1000).train, topics=20, context="full").model_id, queries)
    send_requests = partial(_measure_latencies, service)
    send_requests(paths[:10])  # Warm-up: the API loads its encoder.
    with ThreadPoolExecutor(CLIENT_COUNT) as pool:
        paths_by_client = [paths[start::CLIENT_COUNT] for start in range(CLIENT_COUNT)]
        rate = len(queries) / bench.measure_median_seconds(lambda: list(pool.map(send_requests, paths_by_client)))
    encode = peers.load_encoder().encode
    peer_rate = len(queries) / bench.measure_median_seconds(lambda: list(map(encode, queries)))
    _print_comparison(
        f"`context=full`, {CLIENT_COUNT} clients, queries per second", rate, "sentence-transformers", peer_rate
    )


def _measure_model_cache(archive: str) -> None:
    with start_warm_service(TOPICD_MODEL_CACHE_MB=str(MODEL_CACHE_MB)) as service:
        paths = [_build_paths(service.client.import_model(archive).id, ["orbit"])[0] for _ in range(MODEL_COUNT)]
        initial_mb = service.api_process.memory_info().rss / 2**20
        with service.track_peak_memory() as peaks:
            seconds = measure_seconds(partial(_measure_latencies, service, 2 * paths))
    print(
        f"\n{MODEL_COUNT} models queried round-robin, with a cache of {MODEL_CACHE_MB} MB: "
        f"the API grows from {initial_mb:.0f} MB to at most {peaks['API']:.0f} MB, "
        f"and a request that loads its model takes {1000 * seconds / (2 * MODEL_COUNT):.0f} ms."
    )


def measure_inference(bench: BenchmarkContext) -> None:
    corpus = bench.load_corpus("20ng")
    with start_warm_service() as service:
        model = service.train(corpus.train, topics=50, context="static").model_id
        print_header("Work", "topicd", "Baseline", "Baseline's result", "Ratio")
        _measure_single_text(bench, service, corpus, model)
        _measure_throughput(bench, service, corpus, model)
        _measure_concurrent_clients(bench, service, bench.load_corpus("banking77"))
        _measure_model_cache(str(service.client.model(model).export("model.zip", service.directory / "model.zip")))
