"""Scores on users' tasks: readable labels, several topics in one text, outliers and small classes.

A model is trained with default options, topicd's in this process, and the test split is scored.
"""

import argparse
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import mean

import numpy as np

from benchmarks.support.corpora import BenchmarkCorpus, extract_texts, load_corpus, read_records
from benchmarks.support.peers import PEERS
from benchmarks.support.task_scores import Predictions, Scores, sample_pairs, score_aspects, score_classes, score_pairs
from topicd.models.arrays import Array
from topicd.models.document import Document
from topicd.models.encoders.base import EncoderIdentity
from topicd.models.encoders.registry import EncoderRegistry
from topicd.models.options import TrainingOptions
from topicd.models.topics.tag_matrix import TagMatrix
from topicd.models.training.pipeline import train

JUDGE_ENCODER = "sentence-transformers/all-mpnet-base-v2"
JUDGED_COUNT, OFF_TOPIC_COUNT = 1500, 1000
ZIPF_EXPONENT = 0.7
PEER_LABEL_WORDS, PEER_MIN_TAG_THETA = 3, 0.2

type FitResult = tuple[list[str], list[Predictions]]
"""The topics' labels, and the predictions for each of `inference_sets`."""
type Fit = Callable[[list[str], list[list[str]]], FitResult]


def fit_topicd(options: TrainingOptions, texts: list[str], inference_sets: list[list[str]]) -> FitResult:
    model = train([*map(Document, texts)], options, encoders=EncoderRegistry(), report=lambda *_: None).model
    inferences = (model.infer([*map(Document, inference_set)]) for inference_set in inference_sets)
    return [topic.label for topic in model.topics], [
        Predictions(scores.theta, TagMatrix.from_tags(scores.topics, len(model.topics)).get_indicators("any").toarray())
        for scores in inferences
    ]


def fit_peer(
    peer: str, topic_count: int | None, seed: int, texts: list[str], inference_sets: list[list[str]]
) -> FitResult:
    """A peer's label is its top words. Its tags are the largest θ, unless that is 0, and every other large one."""
    top_words, thetas = PEERS[peer](texts, inference_sets, topic_count, seed)
    return [", ".join(words[:PEER_LABEL_WORDS]) for words in top_words], [
        Predictions(theta, theta >= theta.max(axis=1, keepdims=True).clip(1e-9, PEER_MIN_TAG_THETA)) for theta in thetas
    ]


def skew_corpus(corpus: BenchmarkCorpus) -> BenchmarkCorpus:
    """Return a random subset whose class sizes follow Zipf's law."""
    generator, labels = np.random.default_rng(0), sorted(Counter(record["label"] for record in corpus.train))
    rates = dict(zip(labels, (generator.permutation(len(labels)) + 1.0) ** -ZIPF_EXPONENT, strict=True))
    splits = ([r for r in split if generator.random() < rates[r["label"]]] for split in (corpus.train, corpus.test))
    return BenchmarkCorpus(corpus.name, *splits)


class LabelJudge:
    """Another encoder, which assigns each text to its nearest label."""

    def __init__(self, texts: list[str]) -> None:
        self.texts, self._encoder = texts, EncoderRegistry().load(EncoderIdentity(name=JUDGE_ENCODER))
        self._vectors = self._encoder.encode(texts)

    def score_labels(self, labels: Sequence[str], theta: Array) -> float:
        """Return the fraction of texts whose nearest label is that of their largest θ. A θ of zeros is a miss."""
        nearest = (self._vectors @ self._encoder.encode(labels).T).argmax(axis=1)
        return np.mean((nearest == theta.argmax(axis=1)) & theta.any(axis=1))


def score_model(fit: Fit, corpus: BenchmarkCorpus, off_topic_texts: list[str], judge: LabelJudge | None) -> Scores:
    train_texts, texts = extract_texts(corpus.train), extract_texts(corpus.test)
    is_multilabel, pairs = any("+" in record["label"] for record in corpus.test), sample_pairs(corpus.test)
    texts_by_name = {"test": texts} | ({"off_topic": off_topic_texts} if off_topic_texts else {})
    texts_by_name |= (
        {"train": train_texts} if is_multilabel else {"pairs": [f"{texts[a]} {texts[b]}" for a, b in pairs]}
    )
    labels, results = fit(train_texts, [*texts_by_name.values()])
    predictions = dict(zip(texts_by_name, results, strict=True))
    test = predictions["test"]

    scores = {"topics": len(labels), "coverage": test.is_tagged.any(axis=1).mean()}
    if off_topic_texts:
        scores["rejection"] = 1 - predictions["off_topic"].is_tagged.any(axis=1).mean()
    if judge:
        scores["label_accuracy"] = judge.score_labels(labels, test.theta[[*map(texts.index, judge.texts)]])
    if is_multilabel:
        return scores | score_aspects(corpus, predictions["train"], test)
    return scores | score_classes(corpus.test, test) | score_pairs(corpus.test, test, pairs, predictions["pairs"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--peer", choices=list(PEERS), help="score this peer instead of topicd")
    parser.add_argument("--topics", type=int, help="without it, topicd and BERTopic select the count")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--context", choices=["auto", "full", "static"], default="auto")
    parser.add_argument("--skew", action="store_true", help="subsample the classes to unequal sizes")
    parser.add_argument("--off-topic", type=Path, help="a corpus whose test split is off topic")
    parser.add_argument("--judged", type=int, default=JUDGED_COUNT, help="the number of texts that judge the labels")
    arguments = parser.parse_args()
    if arguments.peer not in (None, "BERTopic") and not arguments.topics:
        parser.error(f"{arguments.peer} needs --topics")
    corpus = skew_corpus(load_corpus(arguments.corpus)) if arguments.skew else load_corpus(arguments.corpus)
    off_topic = [record for record in read_records(arguments.corpus) if record.get("split") == "off_topic"]
    if arguments.off_topic:
        off_topic = load_corpus(arguments.off_topic).sample(OFF_TOPIC_COUNT).test
    judge, runs = LabelJudge(extract_texts(corpus.sample(arguments.judged).test)) if arguments.judged else None, []
    for seed in range(arguments.seeds):
        options = TrainingOptions(
            topics=arguments.topics or "auto", context=arguments.context, seed=seed, vector_epochs=1, vector_size=8
        )
        fit = (
            partial(fit_peer, arguments.peer, arguments.topics, seed)
            if arguments.peer
            else partial(fit_topicd, options)
        )
        runs.append(score_model(fit, corpus, extract_texts(off_topic), judge))
    for name in runs[0]:
        values = [float(run[name]) for run in runs]
        print(f"{name}: {mean(values):.3f} ({min(values):.3f} to {max(values):.3f})")


if __name__ == "__main__":
    main()
