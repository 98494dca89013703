"""A model's vocabulary, and the vectorization of documents with it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from topicd.models.arrays import Array
from topicd.models.document import Document
from topicd.models.text.csr import add_matrices, compute_row_norms, replace_data, scale_rows, sum_rows
from topicd.models.text.preprocessor import Preprocessor
from topicd.models.text.token_stream import TokenStream
from topicd.models.text.tokenized_corpus import TokenizedCorpus
from topicd.models.text.tokenizer import SEPARATORS

# The maximum norm of the quoted lines' TF-IDF row, relative to the body's.
MAX_QUOTE_WEIGHT = 0.6
# A longer document's counts are scaled to this length. Sublinear TF would otherwise equalize its topics.
MAX_DOCUMENT_LENGTH = 500
_UNKNOWN, _IGNORED = -1, -2


class BagOfWords(NamedTuple):
    stream: TokenStream
    counts: csr_array
    tfidf: csr_array
    oov_rates: Array
    """The fraction of each document's words, excluding stop words, that are out of vocabulary."""


@dataclass(frozen=True)
class Vocabulary:
    words: Sequence[str]
    """In descending order of document frequency."""
    core_size: int
    """Only the first `core_size` words can describe a topic. The others are only inputs."""
    idf: Array
    preprocessor: Preprocessor
    languages: Sequence[str]
    """ISO 639-1 codes, the most frequent first."""
    phrases: Sequence[str] = ()
    stop_words: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def index(self) -> dict[str, int]:
        return {word: word_id for word_id, word in enumerate(self.words)}

    @cached_property
    def terms(self) -> list[str]:
        """The words, then the phrases. Rankings and Topic2Vec's vectors are indexed by term."""
        return [*self.words, *self.phrases]

    @cached_property
    def _ids(self) -> dict[str, int]:
        return dict.fromkeys([*SEPARATORS, *self.stop_words], _IGNORED) | self.index

    def get_ids(self, words: Sequence[str]) -> Array:
        """Return each word's id, which is negative if it is out of vocabulary."""
        return np.fromiter(map(self._ids.get, words, repeat(_UNKNOWN)), np.int32, len(words))

    def mark_stop_words(self, words: Sequence[str]) -> Array:
        """Return whether each of `words` is a stop word or a separator."""
        is_ignored: Array = self.get_ids(words) == _IGNORED
        return is_ignored

    def vectorize(self, documents: Iterable[Document]) -> BagOfWords:
        return self.vectorize_tokens(self.preprocessor.tokenize(documents))

    def vectorize_tokens(self, tokens: TokenizedCorpus) -> BagOfWords:
        """Return counts and unit-norm sublinear TF-IDF rows, each of shape (document_count, vocabulary_size)."""
        ids, size = self.get_ids(tokens.words), len(self)
        oov_counts = tokens.body.filter_tokens((ids == _UNKNOWN)[tokens.body.ids]).lengths
        stream = tokens.body.remap_ids(ids)
        counts = weighted_counts = stream.count_words(size)
        if len(tokens.subject.ids):
            weighted_counts = add_matrices(counts, tokens.subject.remap_ids(ids).count_words(size))
        tfidf = self._compute_tfidf(weighted_counts)
        if len(tokens.quoted.ids):
            quoted = self._compute_tfidf(tokens.quoted.remap_ids(ids).count_words(size))
            factors = np.minimum(1, MAX_QUOTE_WEIGHT * compute_row_norms(tfidf) / compute_row_norms(quoted))
            tfidf = add_matrices(tfidf, scale_rows(quoted, factors))
        oov_rates = oov_counts / (oov_counts + stream.lengths + 2)
        return BagOfWords(stream, counts, scale_rows(tfidf, 1 / compute_row_norms(tfidf)), oov_rates)

    def _compute_tfidf(self, counts: csr_array) -> csr_array:
        factors = MAX_DOCUMENT_LENGTH / np.maximum(sum_rows(counts, counts.data), MAX_DOCUMENT_LENGTH)
        tf = scale_rows(counts, factors).data
        return replace_data(counts, np.minimum(tf, 1 + np.log(np.maximum(tf, 1))) * self.idf[counts.indices])
