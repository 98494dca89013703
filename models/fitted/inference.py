"""θ of a document or a segment, in float32."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy.sparse import csr_array

from topicd.models.arrays import Array
from topicd.models.context.projection import ContextProjection
from topicd.models.gctm.inference import GctmInference
from topicd.models.lda.inference import LdaInference
from topicd.models.results import Inference
from topicd.models.supervision.features import Features
from topicd.models.supervision.head import GATE_COUNT, Gate, LinearHead
from topicd.models.text.tokenized_corpus import TokenizedCorpus, drop_separators
from topicd.models.text.vocabulary import BagOfWords

BLOCK_SIZE = 4096
MIN_THETA = 1e-9


class InferenceMethod(Protocol):
    def infer_theta(self, counts: csr_array, tfidf: csr_array, context_vectors: Array, /) -> Array:
        """Return θ, shape (document_count, latent_topic_count)."""

    def to_arrays(self) -> dict[str, Array]:
        """Return the weights by their safetensors keys."""

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self: ...


INFERENCE_METHODS: dict[str, type[InferenceMethod]] = {"gctm": GctmInference, "lda": LdaInference}
"""By the value of the option `method`."""


class Estimate(NamedTuple):
    theta: Array
    """Over the latent topics."""
    vectors: Array
    score_sums: Array
    """θ times this is each topic's score. It is 1, unless the head scores each topic against the rest."""
    gates: Array
    """Whether each Gate is open, shape (text_count, GATE_COUNT)."""


@dataclass(frozen=True)
class ThetaEstimator:
    method: InferenceMethod | None
    """None if the head alone was trained. It lacks the topics that an update added to the head."""
    context: ContextProjection
    merge_matrix: Array
    """Shape (latent_topic_count, topic_count). The identity, unless topics were merged."""
    head: LinearHead | None = None

    def infer_latent(self, bags: BagOfWords, tokens: TokenizedCorpus, sentences: Array | None) -> Inference:
        """Return θ over the latent topics, without tags. It is uniform if no word is known."""
        theta, vectors, *_ = self.estimate(bags, tokens, sentences, bags.stream.lengths > 0)
        return Inference(theta, [], bags.stream.lengths.tolist(), vectors)

    def estimate(
        self,
        bags: BagOfWords,
        tokens: TokenizedCorpus,
        sentences: Array | None,
        is_readable: Array,
        stored_vectors: Array | None = None,
    ) -> Estimate:
        """θ is uniform unless `is_readable` or accepted. `stored_vectors` replaces the projection of `sentences`."""
        text_count, latent_count = len(bags.stream), len(self.merge_matrix)
        theta = np.empty((text_count, latent_count), dtype=np.float32)
        vectors = np.empty((text_count, len(self.context.centre)), dtype=np.float16)
        score_sums, gates = np.ones(text_count, np.float32), np.zeros((text_count, GATE_COUNT), bool)
        for start in range(0, text_count, BLOCK_SIZE):
            rows, counts, tfidf = slice(start, start + BLOCK_SIZE), bags.counts, bags.tfidf
            if text_count > BLOCK_SIZE:  # Slicing a sparse matrix is slower than inferring one document.
                counts, tfidf = counts[rows], tfidf[rows]
            if stored_vectors is None:
                context = self.context.project(tfidf, None if sentences is None else sentences[rows])
            else:
                context = stored_vectors[rows].astype(np.float32)
            vectors[rows] = context
            if self.head:
                block = tokens.slice_documents(start, rows.stop) if text_count > BLOCK_SIZE else tokens
                logits = self.compute_logits(counts, Features.build(context, tfidf, block, self.head.wording_hashes))
                scores, gates[rows] = self.head.compute_scores(logits[:, GATE_COUNT:]), logits[:, :GATE_COUNT] > 0
                score_sums[rows] = scores.sum(axis=1)
                theta[rows] = scores / score_sums[rows, None]
            elif self.method:
                theta[rows] = self.method.infer_theta(counts, tfidf, context)
        if self.head:
            gates[:, Gate.ACCEPT] &= drop_separators(tokens.body).lengths > 0
            gates[:, Gate.WHOLE] |= self.head.is_multilabel
        theta[~(is_readable | gates[:, Gate.ACCEPT])] = 1 / latent_count
        return Estimate(theta, vectors, score_sums, gates)

    def compute_logits(self, counts: csr_array, features: Features) -> Array:
        """Return the head's logits plus the method's, shape (text_count, GATE_COUNT + latent_topic_count)."""
        assert self.head
        logits = self.head.compute_logits(features)
        if self.method:
            theta = self.method.infer_theta(counts, features.tfidf, features.context)
            logits[:, GATE_COUNT : GATE_COUNT + theta.shape[1]] += np.log(theta * theta.shape[1] + MIN_THETA)
        return logits

    def ensure_head(self) -> ThetaEstimator:
        """Return an estimator with the same θ that has a head."""
        word_count, context_size = self.context.table.shape
        return replace(self, head=self.head or LinearHead.create_zero(context_size, word_count, len(self.merge_matrix)))

    def to_arrays(self) -> dict[str, Array]:
        """Return the weights of the method, the head and the student."""
        parts = self.method, self.head, self.context.student
        return {key: array for part in parts if part for key, array in part.to_arrays().items()}
