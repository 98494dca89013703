"""The mapping from a base model's vocabulary to an update's, which orders its words by the new corpus."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from topicd.models.arrays import Array
from topicd.models.text.corpus import TrainingCorpus
from topicd.models.text.csr import compute_row_norms, scale_rows
from topicd.models.text.vocabulary import BagOfWords, Vocabulary


@dataclass(frozen=True)
class VocabularyAlignment:
    vocabulary: Vocabulary  # the corpus's, with the base model's core words and phrases added
    term_ids: Array  # the new id of each of the base model's terms, or -1 if the update removes it
    word_matrix: csr_array  # binary, shape (word_count, base_word_count); maps each word's row to its new id

    @classmethod
    def build(cls, base: Vocabulary, corpus: TrainingCorpus, *, keep_phrases: bool) -> Self:
        vocabulary = corpus.vocabulary
        word_ids = vocabulary.get_ids(base.words).clip(min=-1)
        removed = set(base.words) - vocabulary.index.keys()
        inherited = [phrase for phrase in base.phrases if keep_phrases and removed.isdisjoint(phrase.split())]
        phrases = [*vocabulary.phrases, *sorted(set(inherited) - set(vocabulary.phrases))]
        phrase_ids = {phrase: index for index, phrase in enumerate(phrases, len(vocabulary))}
        max_core_size = vocabulary.core_size + int(corpus.limits["max_vocabulary"])
        core_size = max(min(int(word_ids[: base.core_size].max()) + 1, max_core_size), vocabulary.core_size)
        base_ids = np.flatnonzero(word_ids >= 0)
        entries = np.ones(len(base_ids), np.float32), (word_ids[base_ids], base_ids)
        return cls(
            replace(vocabulary, core_size=core_size, phrases=phrases),
            np.array([*word_ids, *(phrase_ids.get(phrase, -1) for phrase in base.phrases)]),
            csr_array(entries, shape=(len(vocabulary), len(base))),
        )

    @property
    def is_new_word(self) -> Array:
        is_new: Array = np.diff(self.word_matrix.indptr) == 0
        return is_new

    def remap_rows(self, rows: Array) -> Array:
        """Return `rows`, which has one row for each base word, by the new ids. A new word's row is zero."""
        remapped: Array = self.word_matrix @ rows
        return remapped

    def to_base_bags(self, bags: BagOfWords) -> BagOfWords:
        """Return `bags` over the base model's words, without tokenizing again."""
        base_ids = self.remap_rows(np.arange(1, self.word_matrix.shape[1] + 1)).astype(np.int32) - 1
        stream, tfidf = bags.stream.remap_ids(base_ids), bags.tfidf @ self.word_matrix
        known_share = (1 - bags.oov_rates) * (stream.lengths + 2) / (bags.stream.lengths + 2)
        tfidf = scale_rows(tfidf, 1 / compute_row_norms(tfidf))
        return BagOfWords(stream, bags.counts @ self.word_matrix, tfidf, 1 - known_share)
