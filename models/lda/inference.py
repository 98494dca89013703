"""LDA's θ for a document, by a fixed number of EM steps. Sampling would not be deterministic."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from topicd.models.arrays import Array

EM_STEPS = 20


@dataclass(frozen=True)
class LdaInference:
    word_probabilities: Array  # φ, shape (word_count, topic_count)
    prior: Array  # α, shape (topic_count,)

    def infer_theta(self, counts: csr_array, *_unused_inputs: object) -> Array:
        theta = np.ones((counts.shape[0], len(self.prior)), dtype=np.float32)
        for row, (start, stop) in enumerate(zip(counts.indptr[:-1], counts.indptr[1:], strict=True)):
            probabilities, frequencies = self.word_probabilities[counts.indices[start:stop]], counts.data[start:stop]
            mixture = theta[row]
            for _ in range(EM_STEPS):
                mixture = self.prior + mixture * ((frequencies / (probabilities @ mixture)) @ probabilities)
            theta[row] = mixture / mixture.sum()
        return theta

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(arrays["inference.lda.word_probabilities"], arrays["inference.lda.prior"])

    def to_arrays(self) -> dict[str, Array]:
        return {"inference.lda.word_probabilities": self.word_probabilities, "inference.lda.prior": self.prior}
