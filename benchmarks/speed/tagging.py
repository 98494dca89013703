"""Documents per second when a model of static context tags short texts, beside sentence-transformers' `encode`."""

import json
from functools import partial
from itertools import batched

from benchmarks.support import peers
from benchmarks.support.corpora import extract_texts
from benchmarks.support.service import Service, start_warm_service
from benchmarks.support.timing import BenchmarkContext, print_header, print_row

TOPIC_COUNT = 77
REQUEST_DOCUMENTS = 1000
LARGE_CORPUS_COPIES = 8


def _run_batch(service: Service, model_id: str, body: bytes) -> None:
    job = service.run_job("/documents/batches", params={"model": model_id, "filename": "texts.jsonl"}, content=body)
    service.download(job["result"]["url"])


def _post_texts(service: Service, model_id: str, texts: list[str]) -> None:
    for documents in batched(texts, REQUEST_DOCUMENTS, strict=False):
        service.send("POST", "/documents/infer", json={"model": model_id, "documents": documents})


def measure_tagging(bench: BenchmarkContext) -> None:
    corpus = bench.load_corpus("banking77")
    test_texts, all_texts = extract_texts(corpus.test), extract_texts(corpus.train + corpus.test)
    encode = peers.load_encoder().encode
    encode(test_texts[:32])  # Warm-up.
    peer_rate = len(test_texts) / bench.measure_median_seconds(partial(encode, test_texts))
    with start_warm_service() as service:
        model = service.client.model(service.train(corpus.train, topics=TOPIC_COUNT, context="static").model_id)
        model.infer(test_texts[0])  # Warm-up: the API loads the model.
        print_header("Documents per second", "Texts", "topicd", "sentence-transformers", "Ratio")
        # topicd does not cache results, so a copy costs as much as its original, except for new words' tokens.
        for texts in (test_texts, all_texts, LARGE_CORPUS_COPIES * all_texts):
            body = "\n".join(json.dumps({"text": text}) for text in texts).encode()
            calls = {
                "A batch, from the upload to the downloaded CSV": partial(_run_batch, service, model.id, body),
                f"`POST /documents/infer`, {REQUEST_DOCUMENTS:,} a request": partial(
                    _post_texts, service, model.id, texts
                ),
                "The client's `infer`": partial(model.infer, texts),
            }
            for name, call in calls.items():
                rate = len(texts) / bench.measure_median_seconds(call)
                print_row(name, len(texts), rate, peer_rate, rate / peer_rate)
