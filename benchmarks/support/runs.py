"""Trains and scores topicd or a peer, and caches the result."""

from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

import topicd.models
from benchmarks.support.cache import get_or_compute
from benchmarks.support.corpora import BenchmarkCorpus, compute_digest, extract_texts
from benchmarks.support.peers import PEERS
from benchmarks.support.scores import build_word_indexes, compute_diversity, compute_scores
from benchmarks.support.service import Service, start_warm_service

RunResult = dict[str, Any]


def run_peer(peer: str, corpus: BenchmarkCorpus, topic_count: int, seed: int) -> RunResult:
    def fit_and_score() -> RunResult:
        splits = {"train": corpus.train} if "label" in corpus.train[0] else {}
        splits["test"] = corpus.test
        top_words, matrices = PEERS[peer](
            extract_texts(corpus.train), list(map(extract_texts, splits.values())), topic_count, seed
        )
        thetas = dict(zip(splits, matrices, strict=True))
        return compute_scores(corpus, top_words, thetas.get("train"), thetas["test"]) | {"words": top_words}

    return get_or_compute([peer, corpus.digest, topic_count, seed], fit_and_score)


class TopicdRunner(ExitStack):
    """Starts the service on the first cache miss. Any change to the source of `topicd.models` invalidates the cache."""

    @cached_property
    def _service(self) -> Service:
        return self.enter_context(start_warm_service())

    @cached_property
    def _source_digest(self) -> str:
        return compute_digest([path.read_text() for path in sorted(Path(topicd.models.__file__).parent.rglob("*.py"))])

    def run(self, corpus: BenchmarkCorpus, *, accuracy: bool = False, **options: Any) -> RunResult:
        return get_or_compute(
            [self._source_digest, corpus.digest, accuracy, options],
            lambda: self._train_and_score(corpus, accuracy, options),
        )

    def _train_and_score(self, corpus: BenchmarkCorpus, accuracy: bool, options: dict[str, Any]) -> RunResult:
        service = self._service
        model, seconds, _ = service.train(corpus.train, **options)
        top_words = service.get_top_words(model)
        result = {"words": top_words, "topics": len(top_words), "seconds": seconds}
        if not corpus.test:
            return result

        def list_topic_words(route: str, **query: str) -> list[list[str]]:
            responses = (
                service.get(f"/topics/{topic}/{route}", model=model, **query) for topic in range(len(top_words))
            )
            return [[entry["word"] for entry in response["items"]] for response in responses]

        train_theta = service.infer_theta(model, corpus.train) if accuracy and "label" in corpus.train[0] else None
        index, _ = build_word_indexes(corpus)
        beta_words = list_topic_words("words", rank="beta")
        probable_words = list_topic_words("words", rank="probability")
        nearest_words = list_topic_words("neighbors")
        neighbor_documents = [{"text": " ".join(row), "tokens": row} for row in nearest_words]
        dominant_topics = service.infer_theta(model, neighbor_documents).argmax(axis=1)
        return (
            result
            | compute_scores(corpus, top_words, train_theta, service.infer_theta(model, corpus.test))
            | {
                "beta_npmi_train": index.compute_npmi(beta_words),
                "beta_diversity": compute_diversity(beta_words),
                "nearest_documents": index.compute_median_document_frequency(nearest_words),
                "probable_documents": index.compute_median_document_frequency(probable_words),
                "nearest_diversity": compute_diversity(nearest_words),
                "probable_diversity": compute_diversity(probable_words),
                "recovered_fraction": float(np.mean(dominant_topics == np.arange(len(top_words)))),
                "negative_cosine": service.get(f"/models/{model}")["metrics"].get("negative_cosine"),
            }
        )
