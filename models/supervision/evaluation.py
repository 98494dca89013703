"""`metrics.evaluation`: scores on labelled documents that were held out."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel, Field, JsonValue, ValidationError

from topicd.models.arrays import Array
from topicd.models.supervision.head import MIN_MULTILABEL_SCORE

FOLD_COUNT = 5
MIN_HELD_OUT = 5000  # Folds stop at this many documents, where the accuracy's standard error is below 0.01.
_DECIMALS = 4


class TopicEvaluation(BaseModel, frozen=True):
    topic: int
    precision: float
    recall: float
    support: int = Field(ge=1, description="The number of held-out documents with this label.")
    predicted: int = Field(description="The number of held-out documents that were given this topic.")
    correct: int


class ConfusedPair(BaseModel, frozen=True):
    topic: int = Field(description="The label.")
    predicted: int
    documents: int


class Evaluation(BaseModel, frozen=True):
    accuracy: float = Field(description="The fraction of held-out documents whose largest θ is one of their labels.")
    macro_f1: float
    held_out: int = Field(ge=1, description="The number of different labelled documents that were scored.")
    topics: list[TopicEvaluation] = Field(min_length=1)
    confused_pairs: list[ConfusedPair] = Field(description="The most frequent first.")
    inherited: bool = Field(False, description="Whether it was measured before a refit or an update.")

    @classmethod
    def from_scores(cls, labels: Array, scores: Array, *, is_multilabel: bool) -> Self:
        """`labels` is boolean, and both arrays have shape (document_count, topic_count)."""
        first = scores.argmax(axis=1)
        is_predicted = (np.arange(scores.shape[1]) == first[:, None]) | (
            is_multilabel & (scores >= MIN_MULTILABEL_SCORE)
        )
        is_wrong = ~labels[np.arange(len(labels)), first]
        pairs = Counter(
            zip(np.where(labels, scores, -1).argmax(axis=1)[is_wrong].tolist(), first[is_wrong].tolist(), strict=True)
        )
        counts = np.array([labels.sum(axis=0), is_predicted.sum(axis=0), (labels & is_predicted).sum(axis=0)]).T
        return cls._from_counts(counts, pairs, len(labels))

    def merge_topics(self, new_ids: Sequence[int]) -> Self:
        """Return the evaluation after a merge, in which a confusion within a merged topic is correct."""
        counts, pairs = np.zeros((max(new_ids) + 1, 3), int), Counter[tuple[int, int]]()
        for entry in self.topics:
            counts[new_ids[entry.topic]] += entry.support, entry.predicted, entry.correct
        for pair in self.confused_pairs:
            if (topic := new_ids[pair.topic]) == new_ids[pair.predicted]:
                counts[topic, 2] += pair.documents
            else:
                pairs[topic, new_ids[pair.predicted]] += pair.documents
        counts[:, 1] = counts[:, 1:].max(axis=1)  # A discovered topic's predictions are not stored.
        return self._from_counts(counts, pairs, self.held_out).model_copy(update={"inherited": self.inherited})

    @classmethod
    def _from_counts(cls, counts: Array, pairs: Counter[tuple[int, int]], held_out: int) -> Self:
        topics = [
            TopicEvaluation(
                topic=topic,
                precision=round(correct / max(predicted, 1), _DECIMALS),
                recall=round(correct / support, _DECIMALS),
                support=support,
                predicted=predicted,
                correct=correct,
            )
            for topic, (support, predicted, correct) in enumerate(counts.tolist())
            if support
        ]
        return cls(
            accuracy=round(1 - pairs.total() / held_out, _DECIMALS),
            macro_f1=round(sum(2 * t.correct / (t.support + t.predicted) for t in topics) / len(topics), _DECIMALS),
            held_out=held_out,
            topics=topics,
            confused_pairs=[
                ConfusedPair(topic=a, predicted=b, documents=count) for (a, b), count in pairs.most_common()
            ],
        )


def is_valid_evaluation(value: JsonValue, topic_count: int) -> bool:
    try:
        evaluation = Evaluation.model_validate(value)
    except ValidationError:
        return False
    ids = [entry.topic for entry in evaluation.topics]
    ids += (topic for pair in evaluation.confused_pairs for topic in (pair.topic, pair.predicted))
    return all(0 <= topic < topic_count for topic in ids)


def mark_inherited(metrics: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
    """Return `metrics` for a model that has learned more since its evaluation, if it has one."""
    evaluation = metrics.get("evaluation")
    return {**metrics, "evaluation": evaluation | {"inherited": True}} if isinstance(evaluation, dict) else {**metrics}


def cross_validate(labels: Array, groups: Array, predict: Callable[[Array], Array]) -> tuple[Array, Array]:
    """Return held-out rows of `labels` and their predictions.

    `predict` takes the rows to hold out. Rows with the same value in `groups` are held out together, and the folds are
    stratified. A row whose group is negative is never held out.
    """
    rows = np.flatnonzero(labels.any(axis=1) & (groups >= 0))
    _, first_rows, row_groups = np.unique(groups[rows], return_index=True, return_inverse=True)
    order = np.lexsort((np.random.default_rng(0).random(len(first_rows)), labels[rows[first_rows]].argmax(axis=1)))
    folds = (order.argsort() % FOLD_COUNT)[row_groups]
    held_out, predictions = list[Array](), list[Array]()
    for fold in range(min(FOLD_COUNT, len(first_rows))):
        if sum(map(len, held_out)) < MIN_HELD_OUT:
            held_out.append(rows[folds == fold])
            predictions.append(predict(held_out[-1]))
    return np.concatenate(held_out), np.vstack(predictions)
