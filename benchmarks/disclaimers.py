"""NMI on a labelled corpus, unmodified and with one of five long disclaimers appended to each document."""

import argparse
import random
from pathlib import Path

from sklearn.metrics import normalized_mutual_info_score

from benchmarks.support.corpora import BenchmarkCorpus, load_corpus
from benchmarks.support.service import start_warm_service

DISCLAIMERS = [
    "This message and its attachments are confidential and meant for the named addressee alone. If it has reached you "
    "in error, tell the sender at once and destroy every copy. Any other use, disclosure or copying is unlawful.",
    "Investments can fall as well as rise, and you may get back less than you paid in. Past performance is no guide to "
    "future returns. Nothing here is financial advice, an offer of credit, or an invitation to buy any security.",
    "We scan outgoing mail for viruses but accept no liability for damage to your computer, software or data. Calls "
    "and messages may be recorded and monitored for training, quality control and the prevention of fraud.",
    "Please consider the environment before printing. Our offices run on renewable power, we recycle our paper, and we "
    "plant a tree for each new customer. Read our yearly sustainability report to learn how we cut our emissions.",
    "This note may hold protected health information, which federal and state law guard. It does not replace a visit "
    "to your doctor. In a medical emergency, call an ambulance or go to the nearest hospital without delay.",
]


def add_disclaimers(corpus: BenchmarkCorpus) -> BenchmarkCorpus:
    rng = random.Random(0)
    train, test = (
        [record | {"text": record["text"] + rng.choice([" ", "\n\n"]) + rng.choice(DISCLAIMERS)} for record in split]
        for split in (corpus.train, corpus.test)
    )
    return BenchmarkCorpus(f"{corpus.name} with disclaimers", train, test)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--topics", type=int, default=20)
    parser.add_argument("--sample", type=int, default=3000)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    clean = load_corpus(arguments.corpus).sample(arguments.sample)
    noisy, labels = add_disclaimers(clean), [record["label"] for record in clean.test]
    with start_warm_service() as service:
        for corpus, boilerplate in ((clean, "drop"), (noisy, "drop"), (noisy, "keep")):
            scores = []
            for seed in range(arguments.seeds):
                options = {"topics": arguments.topics, "seed": seed, "boilerplate": boilerplate, "vector_epochs": 1}
                theta = service.infer_theta(service.train(corpus.train, **options).model_id, corpus.test)
                scores.append(f"{normalized_mutual_info_score(labels, theta.argmax(axis=1)):.3f}")
            print(f"{corpus.name}, boilerplate={boilerplate}:", *scores, flush=True)


if __name__ == "__main__":
    main()
