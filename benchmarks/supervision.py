"""Learning from labels, a codebook and corrections, beside baselines.

Models are trained in this process, with default options, and the test split is scored.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
from scipy.sparse import hstack
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

from benchmarks.support.corpora import BenchmarkCorpus, extract_texts, load_corpus
from benchmarks.support.task_scores import Scores
from topicd.models.analysis.uncertainty import compute_uncertainty
from topicd.models.arrays import Array
from topicd.models.document import Document
from topicd.models.encoders.base import EncoderIdentity
from topicd.models.encoders.registry import EncoderRegistry
from topicd.models.fitted.model import TopicModel
from topicd.models.options import DEFAULT_ENCODER, TrainingOptions
from topicd.models.results import Inference
from topicd.models.training.pipeline import TrainingResult, train
from topicd.models.training.refit import refit

LABELS_PER_CLASS, CORRECTION_COUNT = 5, 300
LABELLED_CLASS_FRACTION, SPARE_TOPICS = 0.78, 3
SEPARATOR = "+"


@dataclass(frozen=True)
class Experiment:
    corpus: BenchmarkCorpus
    encoders: EncoderRegistry

    @cached_property
    def documents(self) -> list[Document]:
        return [Document(text) for text in extract_texts(self.corpus.train)]

    @cached_property
    def labels(self) -> tuple[Array, Array]:
        train_labels, test_labels = ([r["label"] for r in split] for split in (self.corpus.train, self.corpus.test))
        return np.array(train_labels), np.array(test_labels)

    @cached_property
    def names(self) -> list[str]:
        return sorted({name for cell in self.labels[0].tolist() for name in cell.split(SEPARATOR)})

    @cached_property
    def sentences(self) -> tuple[Array, Array]:
        return self.encode(extract_texts(self.corpus.train)), self.encode(extract_texts(self.corpus.test))

    def encode(self, texts: Sequence[str]) -> Array:
        return self.encoders.load(EncoderIdentity(name=DEFAULT_ENCODER)).encode(texts)

    def train_model(self, seed: int, is_labelled: Array | None, **values: Any) -> TrainingResult:
        columns = None if is_labelled is None else {"label": np.where(is_labelled, self.labels[0], "").tolist()}
        values |= {"label_column": "label", "label_separator": SEPARATOR} if columns else {}
        options = TrainingOptions(seed=seed, vector_epochs=1, vector_size=8, **values)
        return train(self.documents, options, encoders=self.encoders, report=lambda *_: None, columns=columns)

    def infer_test_split(self, model: TopicModel) -> Inference:
        return model.infer([Document(text) for text in extract_texts(self.corpus.test)])

    def predict_labels(self, model: TopicModel) -> Array:
        topics = self.infer_test_split(model).theta.argmax(axis=1)
        return np.array([model.topics[topic].label for topic in topics])

    def compute_accuracy(self, predictions: Array) -> float:
        return float(np.mean(predictions == self.labels[1]))

    def score_model(self, model: TopicModel) -> Scores:
        scores, evaluation = (
            {"topicd": self.compute_accuracy(self.predict_labels(model))},
            model.manifest.metrics.get("evaluation"),
        )
        return scores | ({"reported": float(str(evaluation["accuracy"]))} if isinstance(evaluation, dict) else {})


def run_all_labels(experiment: Experiment, seed: int) -> Scores:
    return experiment.score_model(experiment.train_model(seed, np.ones(len(experiment.documents), bool)).model)


def run_svm(experiment: Experiment, seed: int, *, adds_sentences: bool = False) -> Scores:
    vectorizer = TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2), min_df=2)
    features = [
        vectorizer.fit_transform(extract_texts(experiment.corpus.train)),
        vectorizer.transform(extract_texts(experiment.corpus.test)),
    ]
    if adds_sentences:
        features = [hstack(pair, format="csr") for pair in zip(features, experiment.sentences, strict=True)]
    svm = LinearSVC(random_state=seed).fit(features[0], experiment.labels[0])
    return {"baseline": experiment.compute_accuracy(svm.predict(features[1]))}


def run_few_labels(experiment: Experiment, seed: int) -> Scores:
    generator, labels = np.random.default_rng(seed), experiment.labels[0]
    rows = [generator.permutation(np.flatnonzero(labels == name))[:LABELS_PER_CLASS] for name in experiment.names]
    is_labelled = np.isin(np.arange(len(labels)), np.concatenate(rows))
    baseline = LogisticRegression().fit(5 * experiment.sentences[0][is_labelled], labels[is_labelled])
    scores = experiment.score_model(experiment.train_model(seed, is_labelled).model)
    return scores | {"baseline": experiment.compute_accuracy(baseline.predict(5 * experiment.sentences[1]))}


def run_codebook(experiment: Experiment, seed: int, *, corrects: bool = False) -> Scores:
    """The baseline is the nearest name. A correction gives a document its class, whether or not it had it."""
    names, start = experiment.names, time.perf_counter()
    model, stored, *_ = experiment.train_model(seed, None, codebook=[{"label": name} for name in names])
    training_seconds, scores = time.perf_counter() - start, experiment.score_model(model)
    cosines = experiment.sentences[1] @ experiment.encode([name.replace("_", " ") for name in names]).T
    scores["baseline"] = experiment.compute_accuracy(np.array(names)[cosines.argmax(axis=1)])
    priorities = {
        "uncertainty": compute_uncertainty(stored.theta, stored.novelty),
        "random": np.random.default_rng(seed).random(len(stored.theta)),
    }
    for order in priorities if corrects else ():
        rows, start = np.argsort(-priorities[order])[:CORRECTION_COUNT].tolist(), time.perf_counter()
        corrections = {row: [names.index(experiment.labels[0][row])] for row in rows}
        refitted = refit(model, experiment.documents, stored.vectors, corrections, report=lambda *_: None)
        scores |= {"training_seconds": training_seconds, "refit_seconds": time.perf_counter() - start}
        scores[f"{order}_followed"] = mean(refitted.scores.topic[row] == corrections[row][0] for row in rows)
        scores[f"{order}_gain"] = experiment.score_model(refitted.model)["topicd"] - scores["topicd"]
    return scores


def run_discovery(experiment: Experiment, seed: int) -> Scores:
    """A class without labels is found if a discovered topic has an F1 of 0.5 with it."""
    names, labels = np.random.default_rng(seed).permutation(experiment.names), experiment.labels[1]
    known, unknown = np.split(names, [round(LABELLED_CLASS_FRACTION * len(names))])
    model = experiment.train_model(seed, np.isin(experiment.labels[0], known), topics=len(names) + SPARE_TOPICS).model
    predictions = experiment.predict_labels(model)
    topics = np.array([predictions == topic.label for topic in model.topics[len(known) :]], float)
    classes = np.array([labels == name for name in unknown], float)
    f1 = 2 * classes @ topics.T / np.add.outer(classes.sum(axis=1), topics.sum(axis=1))
    return {"unlabelled_classes": len(unknown), "found": float((f1.max(axis=1) >= 0.5).sum())}


def run_multilabel(experiment: Experiment, seed: int) -> Scores:
    """Macro F1 of the tags, and of one-against-rest logistic regression on sentence vectors."""
    names, model = experiment.names, experiment.train_model(seed, np.ones(len(experiment.documents), bool)).model
    known, expected = ([np.isin(names, cell.split(SEPARATOR)) for cell in cells] for cells in experiment.labels)
    tag_lists = experiment.infer_test_split(model).topics
    actual = [np.isin(names, [model.topics[tag.topic].label for tag in tags]) for tags in tag_lists]
    baseline = OneVsRestClassifier(LogisticRegression(class_weight="balanced")).fit(
        2 * experiment.sentences[0], np.array(known)
    )
    return {
        "topicd": f1_score(np.array(expected), np.array(actual), average="macro"),
        "baseline": f1_score(np.array(expected), baseline.predict(2 * experiment.sentences[1]), average="macro"),
    }


TASKS: dict[str, Callable[[Experiment, int], Scores]] = {
    "all": run_all_labels,
    "svm": run_svm,
    "svm-sentences": lambda experiment, seed: run_svm(experiment, seed, adds_sentences=True),
    "few": run_few_labels,
    "codebook": run_codebook,
    "corrections": lambda experiment, seed: run_codebook(experiment, seed, corrects=True),
    "discovery": run_discovery,
    "multilabel": run_multilabel,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("tasks", nargs="+", choices=TASKS)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    experiment = Experiment(load_corpus(arguments.corpus), EncoderRegistry())
    for task in arguments.tasks:
        runs = [TASKS[task](experiment, seed) for seed in range(arguments.seeds)]
        print(task, *(f"{name}={mean(float(run[name]) for run in runs):.3f}" for name in runs[0]), flush=True)


if __name__ == "__main__":
    main()
