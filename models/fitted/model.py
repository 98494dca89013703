"""A fitted model: an immutable value. Inference needs torch only with `context=full`."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from pydantic import BaseModel, JsonValue

from topicd.models.arrays import Array, normalize_rows, top_k_indices
from topicd.models.context.projection import embed_documents
from topicd.models.document import Document
from topicd.models.encoders.base import Encoder, EncoderIdentity
from topicd.models.encoders.registry import EncoderRegistry
from topicd.models.errors import NotFoundError, format_unknown_topic
from topicd.models.fitted.inference import ThetaEstimator
from topicd.models.fitted.novelty import NoveltyScale
from topicd.models.fitted.scoring import score_documents
from topicd.models.hyperparameters import TOP_WORDS
from topicd.models.labels.llm_layer import apply_llm_texts, revert_llm_text
from topicd.models.options import TrainingOptions
from topicd.models.results import (
    Inference,
    Neighbor,
    NeighborKind,
    Topic,
    TopicNeighbor,
    TopicText,
    WeightedWord,
    WordNeighbor,
    WordRank,
    build_weighted_words,
)
from topicd.models.segments.segmenter import Segmenter
from topicd.models.text.vocabulary import Vocabulary
from topicd.models.topics.overlap import select_non_overlapping
from topicd.models.topics.ranking import Ranking

FORMAT_VERSION = 2
"""Format 1 also has training weights that nothing reads, and 0.1.0 requires one of them."""


class Manifest(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    options: TrainingOptions
    """With every `auto` and default resolved."""
    stop_words: list[str]
    corpus_hash: str
    encoder: EncoderIdentity | None
    libraries: dict[str, str]
    device: str
    metrics: dict[str, JsonValue]


@dataclass(frozen=True)
class TopicModel:
    manifest: Manifest
    topics: Sequence[Topic]
    vocabulary: Vocabulary
    inference: ThetaEstimator
    novelty: NoveltyScale
    ranking: Ranking
    word_counts: Array
    """The number of each word's tokens assigned to each topic, shape (topic_count, vocabulary_size)."""
    vectors: Array
    """Topic2Vec's vectors, shape (term_count + topic_count, vector_size)."""
    encoders: EncoderRegistry
    beta: Array | None = None
    """GCTM's decoder weights, shape (latent_topic_count, core_size). None for LDA, or a head alone."""
    document_fractions: Array | None = None
    """The fraction of documents that contain each word. Only an update sets it, since it freezes the IDF."""
    segmenter: Segmenter | None = None
    """None with `preset=paper` and in models of 0.1.0, which give one tag to each text that has a known word."""

    @property
    def nbytes(self) -> int:
        """The approximate size in memory. `vectors` counts twice, for `unit_vectors`."""
        context = self.inference.context
        arrays = [self.word_counts, self.vectors, self.vectors, self.beta, context.table, context.sentence_weights]
        arrays += self.inference.to_arrays().values()
        arrays += [self.novelty.centroids, self.segmenter.topic_scores if self.segmenter else None]
        return sum(array.nbytes for array in arrays if array is not None) + 200 * len(self.vocabulary)

    @property
    def training_document_count(self) -> int:
        """The number of documents that `word_counts` covers, which can differ from the sum of the topics' sizes."""
        count = self.manifest.metrics.get("learned_from")
        return max(count, 1) if isinstance(count, int) else 1

    def infer(self, documents: Sequence[Document], outlier_threshold: float | None = None) -> Inference:
        """`outlier_threshold` overrides the model's own."""
        tokens = self.vocabulary.preprocessor.tokenize(documents)
        return score_documents(self, documents, tokens, self.embed_documents, outlier_threshold)

    def embed_documents(self, documents: Sequence[Document]) -> Array:
        return embed_documents(documents, self.vocabulary.preprocessor, self.encoder)

    def apply_edits(self, edits: Mapping[str, Mapping[str, Any]]) -> TopicModel:
        """Return a copy with the topic fields in `edits`, which is indexed by topic key."""
        changes = {key: {"edited": True, **edit} if "label" in edit else edit for key, edit in edits.items()}
        topics = [_edit_topic(revert_llm_text(topic), changes.get(topic.key, {})) for topic in self.topics]
        return replace(self, topics=apply_llm_texts(topics))

    def get_topic(self, topic: int) -> Topic:
        if not 0 <= topic < len(self.topics):
            raise NotFoundError("unknown_topic", format_unknown_topic(topic, len(self.topics)))
        return self.topics[topic]

    def get_top_words(self, topic: int, count: int, rank: WordRank) -> list[WeightedWord]:
        self.get_topic(topic)
        ids, weights = self._rank_terms(topic, 2 * count + TOP_WORDS, rank)
        terms = self.vocabulary.terms
        if self.manifest.options.preset != "paper":
            indices = list(islice(select_non_overlapping((terms[i] for i in ids), self.vocabulary.languages), count))
            ids, weights = ids[indices], weights[indices]
        return build_weighted_words(terms, ids[:count], weights[:count])

    def _rank_terms(self, topic: int, count: int, rank: WordRank) -> tuple[Array, Array]:
        if rank == "distinctive":
            return self.ranking.get_top(topic, count)
        if rank == "beta" and self.beta is not None:  # For LDA or a head alone, β is the word probabilities.
            latent = self.inference.merge_matrix[:, topic]
            weights = latent @ self.beta / latent.sum()
        else:
            weights = self.word_counts[topic] / max(self.word_counts[topic].sum(), 1)
            count = min(count, max(int(np.count_nonzero(weights)), 1))
        ids = top_k_indices(weights, count)
        return ids, weights[ids]

    def find_topic_neighbors(self, topic: int, count: int, kind: NeighborKind) -> list[Neighbor]:
        return self._find_neighbors(self.get_topic_row(topic), count, kind)

    def find_word_neighbors(self, word: str, count: int, kind: NeighborKind) -> list[Neighbor]:
        return self._find_neighbors(self.get_word_row(word), count, kind)

    def get_topic_row(self, topic: int) -> int:
        """Return the topic's row in `vectors`."""
        return len(self.vocabulary.terms) + self.get_topic(topic).id

    def get_word_row(self, word: str) -> int:
        normalized = " ".join(map(self.vocabulary.preprocessor.tokenizer.normalize_word, word.split()))
        row = self._term_rows.get(word, self._term_rows.get(normalized))
        if row is None:
            raise NotFoundError(
                "unknown_word",
                f"The model does not know {word!r}: it is a stop word, or too rare or too common in the corpus.",
            )
        return row

    def _find_neighbors(self, row: int, count: int, kind: NeighborKind) -> list[Neighbor]:
        term_count = len(self.vocabulary.terms)
        start, stop = {"word": (0, term_count), "topic": (term_count, None), "all": (0, None)}[kind]
        excluded = {row, *(term_count + topic.id for topic in self.topics if topic.hidden)}
        cosines = (self.unit_vectors[start:stop] @ self.unit_vectors[row]).clip(-1, 1)
        rows = (start + top_k_indices(cosines, count + len(excluded))).tolist()
        rows = [other for other in rows if other not in excluded][:count]
        return [self._build_neighbor(other, float(cosines[other - start])) for other in rows]

    def _build_neighbor(self, row: int, similarity: float) -> Neighbor:
        if (topic := row - len(self.vocabulary.terms)) < 0:
            return WordNeighbor(word=self.vocabulary.terms[row], similarity=similarity)
        return TopicNeighbor(topic=topic, label=self.topics[topic].label, similarity=similarity)

    @cached_property
    def _term_rows(self) -> Mapping[str, int]:
        phrase_rows = {phrase: row for row, phrase in enumerate(self.vocabulary.phrases, len(self.vocabulary))}
        return ChainMap(self.vocabulary.index, phrase_rows)

    @cached_property
    def unit_vectors(self) -> Array:
        return normalize_rows(self.vectors)

    @cached_property
    def topic_token_counts(self) -> Array:
        totals: Array = self.word_counts.sum(axis=1)
        return totals

    @cached_property
    def encoder(self) -> Encoder:
        assert self.manifest.encoder is not None
        return self.encoders.load(self.manifest.encoder)


def _edit_topic(topic: Topic, changes: Mapping[str, Any]) -> Topic:
    if "llm" in changes:
        changes = {**changes, "llm": TopicText(**changes["llm"]) if changes["llm"] else None}
    return topic.model_copy(update=changes)
