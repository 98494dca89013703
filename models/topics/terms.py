"""The words and phrases that topics may be described by, and their NPMI by document co-occurrence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array, hstack

from topicd.models.arrays import Array, compute_npmi, normalize_rows
from topicd.models.text.corpus import TrainingCorpus


class TermOccurrences:
    def __init__(self, counts: csr_array) -> None:
        self.document_count: int = counts.shape[0]
        self.term_documents = counts.sign().T.tocsr()  # binary, shape (term_count, document_count)

    def compute_pairwise_npmi(self, term_ids: Array, shrinkage: float = 0) -> Array:
        """Return shape (len(term_ids), len(term_ids)), with 0 on the diagonal and for terms that never co-occur.

        A pair that shares `shrinkage` documents has its NPMI halved, since rare co-occurrences may be chance.
        """
        rows = self.term_documents[term_ids]
        joint = (rows @ rows.T).toarray() / self.document_count
        marginal = joint.diagonal()
        with np.errstate(all="ignore"):
            npmi: Array = compute_npmi(joint, np.outer(marginal, marginal), np.log)
            npmi *= joint / (joint + shrinkage / self.document_count)
        np.fill_diagonal(npmi, 0)
        return np.nan_to_num(npmi, nan=0, posinf=0, neginf=0)

    def compute_coherence(self, term_ids: Array) -> float:
        return float(self.compute_pairwise_npmi(term_ids).sum() / max(len(term_ids) * (len(term_ids) - 1), 1))


@dataclass(frozen=True)
class CandidateTerms:
    """The core words, then the phrases."""

    names: Sequence[str]
    word_count: int
    term_ids: Array  # in the vocabulary
    occurrences: TermOccurrences
    languages: Sequence[str]
    context_vectors: Array  # the normalized mean of the documents that contain each term
    embeddings: Array | None  # with static context only
    copy_counts: Array  # the number of corpus documents that each distinct document represents

    @classmethod
    def from_corpus(cls, corpus: TrainingCorpus, document_vectors: Array, word_embeddings: Array | None) -> Self:
        vocabulary, rows, phrases = corpus.vocabulary, corpus.distinct_rows, corpus.phrases
        core_size, phrase_count = vocabulary.core_size, len(phrases.word_ids)
        counts = [corpus.counts[rows][:, :core_size], phrases.stream.count_words(phrase_count)]
        occurrences, embeddings = TermOccurrences(hstack(counts, format="csr")), None
        if word_embeddings is not None:
            phrase_embeddings = (word_embeddings[list(ids)].sum(axis=0) for ids in phrases.word_ids)
            embeddings = normalize_rows(np.vstack([word_embeddings[:core_size], *phrase_embeddings]))
        return cls(
            names=[*vocabulary.words[:core_size], *vocabulary.phrases],
            word_count=core_size,
            term_ids=np.append(np.arange(core_size), len(vocabulary) + np.arange(phrase_count)).astype(np.int32),
            occurrences=occurrences,
            languages=vocabulary.languages,
            context_vectors=normalize_rows(occurrences.term_documents @ document_vectors[rows].astype(np.float32)),
            embeddings=embeddings,
            copy_counts=_count_copies(corpus),
        )


def _count_copies(corpus: TrainingCorpus) -> Array:
    """Divide each group of documents with equal word counts evenly among its distinct documents."""
    hashes = np.random.default_rng(0).integers(2**32, size=len(corpus.vocabulary))
    _, group, group_sizes = np.unique(corpus.counts.astype(np.int64) @ hashes, return_inverse=True, return_counts=True)
    group = group[corpus.distinct_rows]
    copy_counts: Array = group_sizes[group] / np.bincount(group)[group]
    return copy_counts
