"""GCTM's trained encoder, in numpy."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from topicd.models.arrays import Array

CONTEXT_SCALE = 4  # relative to a TF-IDF row of unit length, so that the network uses the context early in training
_BLOCK_SIZE = 4096


@dataclass(frozen=True)
class GctmInference:
    word_weights: Array  # shape (word_count, hidden_size)
    context_weights: Array  # shape (context_size, hidden_size)
    hidden_bias: Array
    topic_weights: Array  # shape (hidden_size, topic_count), with the batch norm folded in
    topic_bias: Array

    def compute_raw_logits(self, tfidf: csr_array, context: Array) -> Array:
        """Return the logits without `topic_bias`, shape (document_count, topic_count)."""
        if len(context) > _BLOCK_SIZE:  # Blocks bound the memory of the hidden layer.
            blocks = (slice(start, start + _BLOCK_SIZE) for start in range(0, len(context), _BLOCK_SIZE))
            return np.concatenate([self.compute_raw_logits(tfidf[rows], context[rows]) for rows in blocks])
        inputs = tfidf @ self.word_weights + CONTEXT_SCALE * context @ self.context_weights + self.hidden_bias
        softplus = np.maximum(inputs, 0) + np.log(1 + np.exp(-np.abs(inputs)))  # log1p is four times slower.
        outputs: Array = softplus @ self.topic_weights
        return outputs

    def infer_theta(self, _counts: csr_array, tfidf: csr_array, context: Array) -> Array:
        logits = self.compute_raw_logits(tfidf, context) + self.topic_bias
        theta: Array = np.exp(logits - logits.max(axis=1, keepdims=True))
        theta /= theta.sum(axis=1, keepdims=True)
        return theta

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(
            word_weights=arrays["inference.gctm.word_weights"],
            context_weights=arrays["inference.gctm.context_weights"],
            hidden_bias=arrays["inference.gctm.hidden_bias"],
            topic_weights=arrays["inference.gctm.topic_weights"],
            topic_bias=arrays["inference.gctm.topic_bias"],
        )

    def to_arrays(self) -> dict[str, Array]:
        return {
            "inference.gctm.word_weights": self.word_weights,
            "inference.gctm.context_weights": self.context_weights,
            "inference.gctm.hidden_bias": self.hidden_bias,
            "inference.gctm.topic_weights": self.topic_weights,
            "inference.gctm.topic_bias": self.topic_bias,
        }
