"""A document's context vector, which is GCTM's second input after its TF-IDF row."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from topicd.models.arrays import Array, normalize_rows
from topicd.models.context.student import Student
from topicd.models.document import Document
from topicd.models.encoders.base import Encoder
from topicd.models.progress import ProgressCallback, ignore_progress
from topicd.models.text.preprocessor import Preprocessor
from topicd.models.text.tokenized_corpus import TokenizedCorpus

MAX_PASSAGES = 8
_BYTES_PER_TOKEN = 5


@dataclass(frozen=True)
class ContextProjection:
    """An affine map from TF-IDF, and the sentence embedding if there is one, to a vector that is then normalized."""

    table: Array  # shape (word_count, context_size); with static context, it includes the word embeddings
    centre: Array
    sentence_weights: Array | None = None  # shape (embedding_size, context_size), with full context or a student
    student: Student | None = None  # with static context, on short texts

    def estimate_sentences(self, tokens: TokenizedCorpus, preprocessor: Preprocessor) -> Array | None:
        """Return the student's embeddings, or None without a student."""
        return self.student.embed(tokens, preprocessor.stop_terms) if self.student else None

    def project(self, tfidf: csr_array, sentences: Array | None) -> Array:
        vectors = tfidf @ self.table - self.centre
        if self.sentence_weights is not None:
            assert sentences is not None
            vectors += sentences @ self.sentence_weights
        return normalize_rows(vectors)


def embed_documents(
    documents: Sequence[Document],
    preprocessor: Preprocessor,
    encoder: Encoder,
    progress: ProgressCallback = ignore_progress,
) -> Array:
    """Return shape (document_count, embedding_size). A long text is the mean of evenly spaced passages."""
    passages = [_split_passages(preprocessor.extract_prose(document.text), encoder.window) for document in documents]
    vectors = normalize_rows(encoder.encode([*chain.from_iterable(passages)], progress))
    return normalize_rows(np.add.reduceat(vectors, np.cumsum([0, *map(len, passages[:-1])])))


def _split_passages(text: str, window: int) -> list[str]:
    window_count = max(1, round(len(text.encode(errors="replace")) / _BYTES_PER_TOKEN / window))
    count = min(window_count, MAX_PASSAGES)
    return [text[len(text) * index // count : len(text) * (index + 1) // count] for index in range(count)]
