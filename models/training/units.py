"""The unit of training: whole documents, or their clauses where each text covers several aspects, as reviews do."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from topicd.models.arrays import Array, normalize_rows
from topicd.models.context.encoding import DocumentEmbedder, has_sentence_length_texts
from topicd.models.document import Document
from topicd.models.options import TrainingOptions
from topicd.models.segments.spans import SpanFinder
from topicd.models.segments.words import Segments, WordSequence
from topicd.models.text.corpus import TrainingCorpus, read_clause_corpus
from topicd.models.text.vocabulary import Vocabulary

MIN_MEAN_CLAUSES = 2
MAX_SPLIT_DOCUMENTS = 70_000  # bounds the memory of their clauses
PROBE_SIZE, PROBE_NEIGHBORS, PROBE_REPEATS = 120, 3, 10
# Documents with one subject are this much closer to their neighbors than their clauses are to theirs.
MIN_SINGLE_SUBJECT_RATIO = 1.12


class ClauseSplitter:
    """Splits the documents of `corpus` into clauses, on first use and at most once."""

    def __init__(self, documents: Iterable[Document], corpus: TrainingCorpus) -> None:
        self._source, self._corpus = documents, corpus

    def has_several_aspects(self, embedder: DocumentEmbedder) -> bool:
        """Return whether the texts are short, have several clauses, and cluster no better than single clauses do."""
        corpus, generator = self._corpus, np.random.default_rng(0)
        if not has_sentence_length_texts(corpus) or len(corpus.stream) > MAX_SPLIT_DOCUMENTS:
            return False
        clause_counts = np.bincount(self._segments.rows)[corpus.distinct_rows]
        rows = np.sort(generator.permutation(corpus.distinct_rows[clause_counts > 1])[:PROBE_SIZE])
        if clause_counts.mean() < MIN_MEAN_CLAUSES or len(rows) < PROBE_SIZE:
            return False
        segments = self._segments.select(np.isin(self._segments.rows, rows))
        clauses, parents = self._spans.extract_documents(segments), rows.searchsorted(segments.rows)
        vectors, lengths = embedder.embed(clauses), np.array([len(clause.text) for clause in clauses])
        ends, starts = lengths.cumsum(), np.append(0, np.bincount(parents, lengths).cumsum())
        draws = (ends.searchsorted(generator.uniform(starts[:-1], starts[1:])) for _ in range(PROBE_REPEATS))
        clause_cosine = np.mean([_compute_neighbor_cosine(vectors[indices]) for indices in draws])
        document_cosine = _compute_neighbor_cosine(embedder.embed([self._documents[row] for row in rows.tolist()]))
        return bool(document_cosine < MIN_SINGLE_SUBJECT_RATIO * clause_cosine)

    def read_clauses(self, options: TrainingOptions, base: Vocabulary | None) -> tuple[list[Document], TrainingCorpus]:
        """Return the clauses, and the corpus of those clauses."""
        clauses = self._spans.extract_documents(self._segments)
        return clauses, read_clause_corpus(clauses, self._segments.rows, self._corpus, options, base)

    @cached_property
    def _documents(self) -> list[Document]:
        return list(self._source)

    @cached_property
    def _sequence(self) -> WordSequence:
        return WordSequence(self._corpus.tokens, self._corpus.vocabulary.languages)

    @cached_property
    def _segments(self) -> Segments:
        return self._sequence.split_clauses()

    @cached_property
    def _spans(self) -> SpanFinder:
        return SpanFinder(self._documents, self._sequence, self._corpus.vocabulary.preprocessor)


def split_documents(documents: Sequence[Document], vocabulary: Vocabulary) -> tuple[list[Document], Array]:
    """Return the clauses, and each one's index in `documents`."""
    sequence = WordSequence(vocabulary.preprocessor.tokenize(documents), vocabulary.languages)
    clauses = sequence.split_clauses()
    return SpanFinder(documents, sequence, vocabulary.preprocessor).extract_documents(clauses), clauses.rows


def _compute_neighbor_cosine(vectors: Array) -> float:
    centered = normalize_rows(vectors - vectors.mean(axis=0))
    return float(np.sort(centered @ centered.T)[:, -PROBE_NEIGHBORS - 1 : -1].mean())
