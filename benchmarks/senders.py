"""NMI on a labelled corpus, unmodified and with one of five made-up handles or brand names in each text."""

import argparse
import random
from collections.abc import Callable
from pathlib import Path

from sklearn.metrics import normalized_mutual_info_score

from benchmarks.support.corpora import BenchmarkCorpus, load_corpus
from benchmarks.support.service import start_warm_service

BRANDS = ["Zentora", "Quillpay", "Norvik Bank", "Bank of Ostrava", "BlueHeron"]


def insert_handle(text: str, brand: str, rng: random.Random) -> str:
    return f"@{brand.replace(' ', '')}{rng.choice(['', '', ',', ':'])} {text}"


def insert_name(text: str, brand: str, rng: random.Random) -> str:
    words = text.split()
    index = rng.randint(0, len(words))
    inline = " ".join([*words[:index], rng.choice([brand, brand.lower(), f"{brand}'s"]), *words[index:]])
    return rng.choice([inline, inline, f"{brand}, {text}", f"{text} - {brand}", f"{text} #{brand.replace(' ', '')}"])


def add_senders(corpus: BenchmarkCorpus, insert: Callable[[str, str, random.Random], str]) -> BenchmarkCorpus:
    """Return a copy in which each record has a random `brand`, which `insert` puts in its text."""
    rng = random.Random(0)
    train, test = (
        [
            record | {"brand": (brand := rng.choice(BRANDS)), "text": insert(record["text"], brand, rng)}
            for record in split
        ]
        for split in (corpus.train, corpus.test)
    )
    return BenchmarkCorpus(f"{corpus.name}, {insert.__name__}", train, test)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--topics", type=int, default=77)
    parser.add_argument("--sample", type=int, default=4000)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    clean = load_corpus(arguments.corpus).sample(arguments.sample)
    handles, names = add_senders(clean, insert_handle), add_senders(clean, insert_name)
    labels = [record["label"] for record in clean.test]
    with start_warm_service() as service:
        for corpus, columns in ((clean, []), (handles, []), (names, ["brand"]), (names, [])):
            scores = []
            for seed in range(arguments.seeds):
                options = {"topics": arguments.topics, "seed": seed, "ignore_column": columns, "vector_epochs": 1}
                theta = service.infer_theta(service.train(corpus.train, columns, **options).model_id, corpus.test)
                scores.append(f"{normalized_mutual_info_score(labels, theta.argmax(axis=1)):.3f}")
            print(f"{corpus.name}, ignore_column={columns}:", *scores, flush=True)


if __name__ == "__main__":
    main()
