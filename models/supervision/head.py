"""A linear head, in numpy. Its logits are added to those of the model's method, if it has one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

import numpy as np
from scipy.special import expit, softmax

from topicd.models.arrays import Array
from topicd.models.supervision.features import Features
from topicd.models.text.hashed_wording import NO_HASHES

MIN_MULTILABEL_SCORE = 0.35  # F1 peaks at a calibrated score of half its maximum.
MIN_CORRECTED_SCORE = 0.2
MIN_LOGIT = -30  # The exponential of a lower one, squared, is subnormal in float32, which is slow.
_WEIGHT_FIELDS = ("context_weights", "word_weights", "wording_weights", "bias")


class Gate(IntEnum):
    """The head's first outputs. Where one is positive, it overrides a rule of tagging."""

    REJECT = 0  # The text has no topic.
    ACCEPT = 1  # The text has a topic, even if it is an outlier or a non-answer.
    WHOLE = 2  # The text is not cut, and each topic with a high score is a tag.


GATE_COUNT = len(Gate)


@dataclass(frozen=True)
class LinearHead:
    """Each array of weights has one column for each Gate, and then one for each latent topic."""

    context_weights: Array
    word_weights: Array
    wording_weights: Array
    bias: Array
    wording_hashes: Array
    is_multilabel: bool = False
    """Whether each topic is scored against the rest, and not by a softmax."""

    @classmethod
    def create_zero(cls, context_size: int, word_count: int, topic_count: int, *, is_multilabel: bool = False) -> Self:
        width = GATE_COUNT + topic_count
        weights = (np.zeros((height, width), np.float32) for height in (context_size, word_count, 0))
        return cls(next(weights), next(weights), next(weights), np.zeros(width, np.float32), NO_HASHES, is_multilabel)

    @property
    def topic_count(self) -> int:
        return len(self.bias) - GATE_COUNT

    @property
    def min_tag_score(self) -> float:
        """For a text that is not cut."""
        return MIN_MULTILABEL_SCORE if self.is_multilabel else MIN_CORRECTED_SCORE

    def compute_logits(self, features: Features) -> Array:
        """Return shape (text_count, GATE_COUNT + topic_count)."""
        logits: Array = features.context @ self.context_weights + features.tfidf @ self.word_weights + self.bias
        return logits + features.wording @ self.wording_weights if len(self.wording_hashes) else logits

    def compute_scores(self, topic_logits: Array) -> Array:
        """Return each topic's probability. Unless `is_multilabel`, a row sums to 1."""
        scores: Array = expit(topic_logits.clip(min=MIN_LOGIT)) if self.is_multilabel else softmax(topic_logits, axis=1)
        return scores

    def add_outputs(self, other: LinearHead, first_column: int) -> LinearHead:
        """Return a head whose logits from `first_column` on have those of `other` added."""
        hashes = np.union1d(self.wording_hashes, other.wording_hashes)
        columns = slice(first_column, first_column + len(other.bias))
        weights = {name: getattr(self, name).copy() for name in _WEIGHT_FIELDS}
        weights["wording_weights"] = self._expand_wording(hashes)
        for name, array in weights.items():
            array[..., columns] += other._expand_wording(hashes) if name == "wording_weights" else getattr(other, name)
        return replace(self, **weights, wording_hashes=hashes)

    def append_topics(self, count: int) -> LinearHead:
        weights = {name: getattr(self, name) for name in _WEIGHT_FIELDS}
        for name, array in weights.items():
            weights[name] = np.pad(array, [(0, 0), (0, count)][-array.ndim :])
        return replace(self, **weights)

    def scale_outputs(self, factor: float) -> LinearHead:
        return replace(self, **{name: factor * getattr(self, name) for name in _WEIGHT_FIELDS})

    def _expand_wording(self, hashes: Array) -> Array:
        weights = np.zeros((len(hashes), len(self.bias)), np.float32)
        weights[hashes.searchsorted(self.wording_hashes)] = self.wording_weights
        return weights

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(
            context_weights=arrays["inference.head.context_weights"],
            word_weights=arrays["inference.head.word_weights"],
            wording_weights=arrays["inference.head.wording_weights"],
            bias=arrays["inference.head.bias"],
            wording_hashes=arrays["inference.head.wording_hashes"],
            is_multilabel=bool(arrays["inference.head.is_multilabel"][0]),
        )

    def to_arrays(self) -> dict[str, Array]:
        return {
            "inference.head.context_weights": self.context_weights,
            "inference.head.word_weights": self.word_weights,
            "inference.head.wording_weights": self.wording_weights,
            "inference.head.bias": self.bias,
            "inference.head.wording_hashes": self.wording_hashes,
            "inference.head.is_multilabel": np.array([self.is_multilabel], np.int8),
        }
