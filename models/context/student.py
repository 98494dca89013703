"""A student of the sentence encoder: one table of words and bigrams, which estimates its embeddings in numpy."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from topicd.models.arrays import Array, normalize_rows
from topicd.models.text.hashed_wording import vectorize_hashed_wording
from topicd.models.text.ignored_terms import IgnoredTerms
from topicd.models.text.tokenized_corpus import TokenizedCorpus

_MAX_INT8 = 127


@dataclass(frozen=True)
class Student:
    hashes: Array
    """Of its words and bigrams, in ascending order."""
    table: Array
    """int8, shape (len(hashes), embedding_size). Each row is multiplied by its entry in `scales`."""
    scales: Array
    bias: Array

    @classmethod
    def quantize(cls, hashes: Array, table: Array, bias: Array) -> Self:
        scales = np.abs(table).max(axis=1).clip(min=1e-12) / _MAX_INT8
        return cls(hashes, np.rint(table / scales[:, None]).astype(np.int8), scales, bias)

    def embed(self, tokens: TokenizedCorpus, stop_terms: IgnoredTerms) -> Array:
        """Return unit-length embeddings, shape (text_count, embedding_size), or zeros if no word is known."""
        wording = vectorize_hashed_wording(stop_terms.mask_corpus(tokens), self.hashes)
        used, columns = np.unique(wording.indices, return_inverse=True)  # Only these rows are converted to float32.
        weights = wording.data * self.scales[wording.indices]
        rows = csr_array((weights, columns, wording.indptr), shape=(wording.shape[0], len(used)))
        vectors = rows @ self.table[used].astype(np.float32) + self.bias
        vectors[wording.indptr[1:] == wording.indptr[:-1]] = 0
        return normalize_rows(vectors)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(
            hashes=arrays["inference.student.hashes"],
            table=arrays["inference.student.table"],
            scales=arrays["inference.student.scales"],
            bias=arrays["inference.student.bias"],
        )

    def to_arrays(self) -> dict[str, Array]:
        return {
            "inference.student.hashes": self.hashes,
            "inference.student.table": self.table,
            "inference.student.scales": self.scales,
            "inference.student.bias": self.bias,
        }
