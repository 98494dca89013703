"""Time and memory from upload to export, on synthetic corpora of increasing size.

python -m benchmarks.speed.scale [CASE ...]
"""

import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.csv
from sklearn.metrics import normalized_mutual_info_score

from benchmarks.support.service import start_warm_service
from benchmarks.support.timing import print_header, print_row
from topicd.models.arrays import Array

VOCABULARY_SIZE, TOPIC_WORD_FRACTION, BLOCK_SIZE = 2_000_000, 0.3, 2000


class Case(NamedTuple):
    document_count: int
    document_length: int = 100
    topic_count: int = 50


CASES = {
    "10k": Case(10_000),
    "100k": Case(100_000),
    "1m": Case(1_000_000),
    "paper": Case(100_000, document_length=420),
    "topics": Case(100_000, topic_count=1000),
}


def generate_corpus(case: Case, path: Path) -> Array:
    """Write one document per line to `path`, and return each document's topic, shape (document_count,).

    Word frequencies are long-tailed (Zipf), so the vocabulary grows with the corpus. Each topic has specific words.
    """
    rng = np.random.default_rng(0)
    syllables = np.array([consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"], dtype=object)
    digits = np.arange(len(syllables) ** 2, len(syllables) ** 2 + VOCABULARY_SIZE)
    vocabulary = np.sum([np.where(digits >= 70**n, syllables[digits // 70**n % 70], "") for n in range(4)], axis=0)
    labels = rng.integers(case.topic_count, size=case.document_count)
    with path.open("w") as file:
        for block in np.array_split(labels, -(-len(labels) // BLOCK_SIZE)):
            lengths = rng.gamma(4, case.document_length / 4, len(block)).astype(int) + 1
            token_count = lengths.sum()
            topics = np.where(
                rng.random(token_count) < 0.7, block.repeat(lengths), rng.integers(case.topic_count, size=token_count)
            )
            background_ids = (30 * rng.pareto(0.45, token_count)).clip(max=1e12)
            topic_word_ranks = (8 * rng.pareto(0.8, token_count)).clip(max=1e9)
            topic_word_ids = 1000 + topic_word_ranks.astype(int) * case.topic_count + topics
            ids = np.where(rng.random(token_count) < TOPIC_WORD_FRACTION, topic_word_ids, background_ids)
            words = vocabulary[ids.astype(int) % VOCABULARY_SIZE]
            file.writelines(" ".join(text) + "\n" for text in np.split(words, lengths.cumsum()[:-1]))
    return labels


def measure_case(case: Case) -> None:
    with start_warm_service() as service:
        corpus_path, export_path = service.directory / "corpus.txt", service.directory / "documents.csv"
        labels = generate_corpus(case, corpus_path)
        with service.track_peak_memory() as peaks:
            start = time.perf_counter()
            model = service.client.train(corpus_path, topics=case.topic_count, language="en")
            model.export("documents.csv", export_path)
            seconds = time.perf_counter() - start
        exported = pyarrow.csv.read_csv(
            export_path, convert_options=pyarrow.csv.ConvertOptions(include_columns=["topic"])
        )
        nmi = normalized_mutual_info_score(labels, exported["topic"].fill_null(-1).to_numpy())
        term_count = len(model.export("vectors.txt", export_path).read_bytes().splitlines()) - 1 - case.topic_count
        print(service.get(f"/models/{model.id}")["timings"], file=sys.stderr)
    print_row(
        case.document_count,
        case.document_length,
        str(case.topic_count),
        term_count,
        seconds,
        f"{nmi:.3f}",
        peaks["worker"],
        peaks["API"],
    )


def measure_cases(names: Iterable[str]) -> None:
    print_header("Documents", "Words per document", "Topics", "Vocabulary", "Seconds", "NMI", "Worker, MB", "API, MB")
    for name in names:
        measure_case(CASES[name])


if __name__ == "__main__":
    measure_cases(sys.argv[1:] or CASES)
