"""Benchmark corpora: JSON Lines, plain or xz, with `text` and optionally `split` and `label`."""

import hashlib
import json
import lzma
import random
import re
import string
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

Record = dict[str, Any]


@dataclass(frozen=True, eq=False)
class BenchmarkCorpus:
    name: str
    train: list[Record]
    test: list[Record]

    @cached_property
    def digest(self) -> str:
        return compute_digest([self.train, self.test])

    def sample(self, size: int) -> BenchmarkCorpus:
        """Return a deterministic sample of at most `size` documents from each split."""
        train, test = (random.Random(0).sample(split, min(size, len(split))) for split in (self.train, self.test))
        return BenchmarkCorpus(f"{self.name}, sample of {size:,}", train, test)

    def split_sentences(self, count: int) -> BenchmarkCorpus:
        """Return `count` different sentences of 5 to 16 words, as a corpus of short texts."""
        texts = (record["text"].replace("<br />", " ") for record in self.train + self.test)
        sentences = dict.fromkeys(sentence for text in texts for sentence in re.split(r"(?<=[.!?])\s+", text))
        short = random.Random(0).sample([text for text in sentences if 5 <= len(text.split()) <= 16], count)
        return BenchmarkCorpus(f"{count:,} sentences of {self.name}", [{"text": text} for text in short], [])

    def tokenize_like_paper(self, vocabulary_size: int, stop_words: set[str]) -> BenchmarkCorpus:
        """Return a copy with the GCTM paper's `tokens`: ASCII words of 3+ letters, limited by document frequency."""
        separators = re.compile(rf"[\s{re.escape(string.punctuation)}]+")

        def tokenize(text: str) -> list[str]:
            normalized = re.sub(r"[.']", "", re.sub(r"\S+@\S+|\s@\S+", " ", text.lower()))
            return [
                word
                for word in separators.split(normalized)
                if re.fullmatch("[a-z]{3,}", word) and word not in stop_words
            ]

        records = self.train + self.test
        tokens = [tokenize(record["text"]) for record in records]
        vocabulary = dict(Counter(word for row in tokens for word in dict.fromkeys(row)).most_common(vocabulary_size))
        records = [
            record | {"tokens": [w for w in row if w in vocabulary]}
            for record, row in zip(records, tokens, strict=True)
        ]
        return BenchmarkCorpus(self.name, records[: len(self.train)], records[len(self.train) :])


def read_records(path: Path) -> list[Record]:
    with (lzma.open if path.suffix == ".xz" else open)(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def load_corpus(path: Path) -> BenchmarkCorpus:
    records = read_records(path)
    train, test = ([r for r in records if r.get("split", "train") == split] for split in ("train", "test"))
    return BenchmarkCorpus(path.name.split(".")[0], train, test)


def create_synthetic_corpus(
    topic_count: int, seed: int, document_count: int = 3000, document_length: int = 60
) -> BenchmarkCorpus:
    """Return documents from LDA's generative model, with 40 pseudowords per topic and 200 background words."""
    rng = np.random.default_rng(seed)
    words = ["".join(rng.choice(list(string.ascii_lowercase), 7)) for _ in range(40 * topic_count + 200)]
    zipf = 1 / np.arange(3, 43)
    records = []
    for theta in rng.dirichlet(np.full(topic_count, 0.5 / topic_count), document_count):
        probabilities = np.concatenate([0.75 * np.outer(theta, zipf / zipf.sum()).ravel(), np.full(200, 0.25 / 200)])
        records.append(
            {"text": " ".join(words[index] for index in rng.choice(len(words), document_length, p=probabilities))}
        )
    return BenchmarkCorpus(f"{topic_count} synthetic topics", records, [])


def create_records_with_metadata(document_count: int, topic_count: int) -> list[Record]:
    """Return short synthetic documents, each with a `day` and a `product`."""
    offsets = np.random.default_rng(0).integers(730, size=document_count).astype("timedelta64[D]")
    days = (np.datetime64("2023-01-01") + offsets).astype(str).tolist()
    records = create_synthetic_corpus(topic_count, 0, document_count, document_length=22).train
    return [record | {"day": days[n], "product": f"product {n % 8}"} for n, record in enumerate(records)]


def extract_texts(records: list[Record]) -> list[str]:
    return [record["text"] for record in records]


def compute_digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
