"""Scores on users' tasks, from any model's θ, tags and labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.metrics import f1_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from benchmarks.support.corpora import BenchmarkCorpus, Record
from topicd.models.arrays import Array

PAIR_COUNT = 1000

type Scores = dict[str, float]


class Predictions(NamedTuple):
    theta: Array
    is_tagged: Array
    """Shape (text_count, topic_count), like `theta`. An outlier's row is all false."""


def sample_pairs(records: Sequence[Record]) -> Array:
    """Return the indices of texts of different classes and similar lengths, shape (pair_count, 2)."""
    classes, lengths = _get_class_ids(records), np.array([len(record["text"]) for record in records])
    pairs = np.random.default_rng(0).integers(len(records), size=(10 * PAIR_COUNT, 2))
    is_valid = (np.ptp(classes[pairs], axis=1) > 0) & (lengths[pairs].max(axis=1) <= 2 * lengths[pairs].min(axis=1))
    return pairs[is_valid][:PAIR_COUNT]


def score_pairs(records: Sequence[Record], alone: Predictions, pairs: Array, joined: Predictions) -> Scores:
    """Score the concatenations of the `pairs` whose two texts are each assigned correctly alone."""
    classes, assigned = _get_class_ids(records), alone.theta.argmax(axis=1)
    class_by_topic = np.array(
        [np.bincount(classes[assigned == topic], minlength=1).argmax() for topic in range(alone.theta.shape[1])]
    )
    is_scored = (class_by_topic[assigned] == classes)[pairs].all(axis=1)
    pairs, one_hot = pairs[is_scored], np.eye(classes.max() + 1, dtype=bool)
    top_classes = (joined.theta[is_scored] @ one_hot[class_by_topic]).argsort()[:, -2:]
    expected = np.vstack([one_hot[classes[pairs]].any(axis=1), one_hot[classes[pairs[:, 0]]]])
    actual = np.vstack([joined.is_tagged[is_scored], alone.is_tagged[pairs[:, 0]]]) @ one_hot[class_by_topic]
    return {
        "pair_accuracy": np.mean((np.sort(top_classes) == np.sort(classes[pairs])).all(axis=1)),
        "tag_f1": f1_score(expected, actual, average="micro"),
    }


def score_classes(records: Sequence[Record], predictions: Predictions) -> Scores:
    classes, theta = _get_class_ids(records), predictions.theta
    assigned = np.where(theta.any(axis=1), theta.argmax(axis=1), -1)  # A peer's outlier has a θ of zeros.
    table = contingency_matrix(classes, assigned)
    best_f1 = (2 * table / np.add.outer(table.sum(axis=1), table.sum(axis=0))).max(axis=1)
    return {"nmi": normalized_mutual_info_score(classes, assigned), "classes_found": np.mean(best_f1 >= 0.5)}


def score_aspects(corpus: BenchmarkCorpus, train: Predictions, test: Predictions) -> Scores:
    """Labels are joined by `+`. A topic stands for the class with the best precision × √lift in the training split."""
    names = sorted({name for record in corpus.train for name in record["label"].split("+")})
    train_classes, test_classes = (
        np.array([np.isin(names, record["label"].split("+")) for record in split], int)
        for split in (corpus.train, corpus.test)
    )
    class_by_topic = ((train.is_tagged.T @ train_classes) ** 3 / train_classes.sum(axis=0)).argmax(axis=1)
    actual = test.is_tagged @ np.eye(len(names), dtype=bool)[class_by_topic]
    return {"multilabel_f1": f1_score(test_classes, actual, average="macro")}


def _get_class_ids(records: Sequence[Record]) -> Array:
    return np.unique([record["label"] for record in records], return_inverse=True)[1]
