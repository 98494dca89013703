"""A corpus as one array of token ids, with document offsets."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from topicd.models.arrays import Array
from topicd.models.text.csr import build_csr


@dataclass(frozen=True)
class TokenStream:
    ids: Array
    """All documents' token ids, concatenated."""
    offsets: Array
    """Document d is `ids[offsets[d]:offsets[d + 1]]`."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Array:
        lengths: Array = self.offsets[1:] - self.offsets[:-1]
        return lengths

    def filter_tokens(self, mask: Array) -> TokenStream:
        """Return the same documents with only the tokens in `mask`."""
        positions = mask.nonzero()[0]
        return TokenStream(self.ids[positions], positions.searchsorted(self.offsets))

    def select_documents(self, rows: Array) -> TokenStream:
        """Return the documents in `rows`, in the stream's order."""
        is_selected = np.zeros(len(self), dtype=bool)
        is_selected[rows] = True
        return TokenStream(
            self.ids[np.repeat(is_selected, self.lengths)], np.append(0, self.lengths[is_selected].cumsum())
        )

    def sample_documents(self, token_count: int) -> TokenStream:
        """Return a deterministic random sample of whole documents, with about `token_count` tokens."""
        order = np.random.default_rng(0).permutation(len(self))
        return self.select_documents(order[: self.lengths[order].cumsum().searchsorted(token_count) + 1])

    def iter_blocks(self, token_count: int) -> Iterator[tuple[int, TokenStream]]:
        """Yield blocks of whole documents with about `token_count` tokens, each with its first token's offset."""
        if len(self.ids) <= token_count:
            yield 0, self
            return
        boundaries = np.unique([*np.searchsorted(self.offsets, np.arange(0, len(self.ids), token_count)), len(self)])
        for first, last in pairwise(boundaries):
            yield self.offsets[first], self.slice_documents(first, last)

    def slice_documents(self, start: int, stop: int) -> TokenStream:
        offsets = self.offsets[start : stop + 1]
        return TokenStream(self.ids[offsets[0] : offsets[-1]], offsets - offsets[0])

    def remap_ids(self, new_ids: Array) -> TokenStream:
        """Return the stream with each id replaced by `new_ids[id]`, or dropped where that is negative."""
        ids = new_ids[self.ids]
        return TokenStream(ids, self.offsets).filter_tokens(ids >= 0)

    def count_words(self, vocabulary_size: int) -> csr_array:
        """Return the count matrix, shape (document_count, vocabulary_size)."""
        return build_csr(np.ones(len(self.ids), dtype=np.float32), self.ids.copy(), self.offsets, vocabulary_size)
