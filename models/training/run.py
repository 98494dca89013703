"""The inputs of one training run, which all its stages share."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from topicd.models.adaptation.seeds import SeedTopics
from topicd.models.arrays import Array, normalize_rows, sum_by_label
from topicd.models.clustering.partition import NeighborGraph
from topicd.models.context.encoding import CorpusEmbeddings, DocumentEmbedder
from topicd.models.context.fit import fit_context
from topicd.models.context.projection import ContextProjection
from topicd.models.document import Document
from topicd.models.encoders.base import Encoder
from topicd.models.encoders.registry import EncoderRegistry
from topicd.models.fitted.novelty import NoveltyScale
from topicd.models.gctm.graphs import WordGraphs, build_word_graphs
from topicd.models.hyperparameters import Hyperparameters
from topicd.models.labels.labeling import LabelEmbeddings, label_topics
from topicd.models.options import TrainingOptions
from topicd.models.results import Inference, Topic
from topicd.models.segments.segmenter import Segmenter
from topicd.models.supervision.provided_topics import ProvidedTopics
from topicd.models.text.corpus import TrainingCorpus


@dataclass(frozen=True)
class TrainingRun:
    """Each property is computed on first use, and reused for every random seed."""

    documents: Iterable[Document]
    corpus: TrainingCorpus
    encoders: EncoderRegistry
    embedder: DocumentEmbedder | None
    embeddings: CorpusEmbeddings
    options: TrainingOptions
    hyperparameters: Hyperparameters
    device: torch.device
    provided: ProvidedTopics | None = None

    @property
    def encoder(self) -> Encoder | None:
        return self.embedder.encoder if self.embedder else None

    @cached_property
    def context(self) -> ContextProjection:
        return fit_context(self.corpus, self.embeddings, self.device)

    @cached_property
    def context_vectors(self) -> torch.Tensor:
        vectors = self.context.project(self.corpus.tfidf, self.embeddings.sentences)
        return torch.from_numpy(vectors[self.corpus.distinct_rows]).to(self.device)

    @cached_property
    def neighbor_graph(self) -> NeighborGraph:
        # Languages share no words, so lexical features would only separate them.
        vectorize = self.corpus.vectorize_lexically if self.embeddings.language_mask is None else None
        points = self.context_vectors
        if self.embeddings.teacher_sample:  # The encoder's own embeddings cluster better than its student's.
            rows, sentences = self.embeddings.teacher_sample
            _, indexes, sample_indexes = np.intersect1d(self.corpus.distinct_rows, rows, return_indices=True)
            points = points.clone()
            points[indexes.tolist()] = points.new_tensor(
                self.context.project(self.corpus.tfidf[rows], sentences)[sample_indexes]
            )
        return NeighborGraph.from_points(points, vectorize)

    @cached_property
    def word_graphs(self) -> WordGraphs:
        stream = self.corpus.distinct_stream.sample_documents(self.hyperparameters.max_graph_tokens)
        core_size = self.corpus.vocabulary.core_size
        core_stream = stream.filter_tokens(stream.ids < core_size)
        return build_word_graphs(core_stream, core_size, self.hyperparameters, self.device)

    @cached_property
    def seed_topics(self) -> SeedTopics | None:
        seeds = self.options.seed_topic
        return SeedTopics(seeds, self.corpus, self.encoder) if seeds and self.encoder else None

    def fit_novelty(self, scores: Inference, base: NoveltyScale | None = None) -> NoveltyScale:
        corpus = self.corpus
        rows = corpus.distinct_rows if self.embeddings.sentences is None else corpus.distinct_rows_with_oov
        return NoveltyScale.fit(scores, corpus.oov_rates, rows, corpus.parents, self.embeddings.context, base)

    def fit_segmenter(self, theta: Array) -> Segmenter:
        return Segmenter.fit(self.corpus.tokens, self.corpus.distinct_rows, theta, self.corpus.vocabulary)

    def label_topics(
        self, topics: Sequence[Topic], theta: Array, topic_ids: Collection[int] | None = None
    ) -> list[Topic]:
        """Return `topics`, with labels from the distinct documents for those in `topic_ids`, by default all."""
        assignments, rows = np.full(len(theta), -1), self.corpus.distinct_rows
        assignments[rows] = theta[rows].argmax(axis=1)
        sentences, parents = self.embeddings.sentences, self.corpus.parents
        if self.options.unit == "clause" and sentences is not None:
            # Readers see whole documents under a label, so those are what it must describe.
            weights, document_count = self.corpus.tokens.body.lengths.astype(np.float32)[:, None], parents[-1] + 1
            sentences = normalize_rows(sum_by_label(weights * sentences, parents, document_count))[parents]
            assignments[
                assignments != sum_by_label(weights * theta, parents, document_count).argmax(axis=1)[parents]
            ] = -1
        embeddings = LabelEmbeddings(sentences, self.encoder, self.embeddings.words, self.corpus.tfidf)
        return label_topics(topics, self.documents, self.corpus.vocabulary, assignments, embeddings, topic_ids, parents)
