"""The inputs of a linear head: a text's context vector, its TF-IDF row, and its hashed words and bigrams."""

from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array, vstack

from topicd.models.arrays import Array
from topicd.models.text.hashed_wording import vectorize_hashed_wording
from topicd.models.text.tokenized_corpus import TokenizedCorpus

MAX_WORDING_FEATURES = 30_000


class Features(NamedTuple):
    context: Array
    tfidf: csr_array
    wording: csr_array
    """Shape (text_count, len(wording_hashes))."""
    wording_hashes: Array

    @classmethod
    def build(cls, context: Array, tfidf: csr_array, tokens: TokenizedCorpus | None, hashes: Array) -> Self:
        """Without `tokens`, the wording is zero."""
        if tokens is None or not len(hashes):
            return cls(context, tfidf, csr_array((len(context), len(hashes)), dtype=np.float32), hashes)
        return cls(context, tfidf, vectorize_hashed_wording(tokens, hashes), hashes)

    def select(self, rows: Array | slice) -> Self:
        return self._replace(context=self.context[rows], tfidf=self.tfidf[rows], wording=self.wording[rows])

    def append(self, other: Self) -> Self:
        return self._replace(
            context=np.vstack([self.context, other.context]),
            tfidf=vstack([self.tfidf, other.tfidf], format="csr"),
            wording=vstack([self.wording, other.wording], format="csr"),
        )
