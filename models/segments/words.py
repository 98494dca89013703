"""A batch of documents as one sequence of words, and segments as ranges of that sequence."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from topicd.models.arrays import Array
from topicd.models.languages.function_words import get_conjunctions
from topicd.models.text.token_stream import TokenStream
from topicd.models.text.tokenized_corpus import FIRST_WORD_ID, TokenizedCorpus

# A break's strength is the log-odds that it adds to a change of topic.
CLAUSE_BREAK, SENTENCE_BREAK = 3, 6
_STRENGTH_BY_TOKEN_ID = np.array([0, CLAUSE_BREAK, CLAUSE_BREAK, SENTENCE_BREAK, 0])  # in the order of SEPARATORS
MIN_CLAUSE_WORDS, MAX_CLAUSES = 3, 32


class Segments(NamedTuple):
    """Ranges of a `WordSequence`. Each array has shape (segment_count,)."""

    rows: Array
    """Each segment's document."""
    starts: Array
    stops: Array

    @property
    def lengths(self) -> Array:
        lengths: Array = self.stops - self.starts
        return lengths

    def select(self, indices: Array | slice) -> Self:
        return type(self)(self.rows[indices], self.starts[indices], self.stops[indices])

    def split(self, cuts: Array) -> Self:
        """Return the two halves of each segment, consecutively."""
        bounds = np.array([self.starts, cuts, self.stops]).T
        return type(self)(self.rows.repeat(2), bounds[:, :2].ravel(), bounds[:, 1:].ravel())

    def enumerate_words(self) -> TokenStream:
        """Return each segment's indices in the sequence."""
        lengths, offsets = self.lengths, np.zeros(len(self.rows) + 1, np.int64)
        lengths.cumsum(out=offsets[1:])
        return TokenStream(np.arange(offsets[-1]) + (self.starts - offsets[:-1]).repeat(lengths), offsets)


class WordSequence:
    """The words of the documents' bodies, with stop words and without boilerplate."""

    def __init__(self, tokens: TokenizedCorpus, languages: Sequence[str]) -> None:
        ids, conjunctions = tokens.body.ids, get_conjunctions(*languages)
        self.tokens, self.positions = tokens, (ids >= FIRST_WORD_ID).nonzero()[0]
        self.stream = TokenStream(ids[self.positions], self.positions.searchsorted(tokens.body.offsets))
        self.is_conjunction = np.fromiter(map(conjunctions.__contains__, tokens.words), bool)[self.stream.ids]
        totals = _STRENGTH_BY_TOKEN_ID.take(ids, mode="clip").cumsum()[self.positions]
        totals[1:] -= totals[:-1].copy()
        self.break_strengths = np.minimum(totals + CLAUSE_BREAK * self.is_conjunction, SENTENCE_BREAK)  # before a word
        self.documents = Segments(np.arange(len(self.stream)), self.stream.offsets[:-1], self.stream.offsets[1:])

    def split_clauses(self) -> Segments:
        """Return at least one segment per document. User-provided tokens have no offsets, so they are never split."""
        breaks, bounds = (self.break_strengths >= CLAUSE_BREAK).nonzero()[0], list[tuple[int, int, int]]()
        break_offsets = pairwise(breaks.searchsorted(self.stream.offsets).tolist())
        for row, (start, stop) in enumerate(pairwise(self.stream.offsets.tolist())):
            min_length, candidates = max(MIN_CLAUSE_WORDS, (stop - start) / MAX_CLAUSES), slice(*next(break_offsets))
            for cut in () if self.tokens.is_pretokenized[row] else breaks[candidates].tolist():
                if min(cut - start, stop - cut) >= min_length:
                    bounds.append((row, start, cut))
                    start = cut
            bounds.append((row, start, stop))
        return Segments(*np.array(bounds, np.int64).reshape(-1, 3).T)

    def extract_tokens(self, segments: Segments) -> TokenizedCorpus:
        """Return each segment as a document."""
        indices, count = segments.enumerate_words(), len(segments.rows)
        empty = TokenStream(self.stream.ids[:0], np.zeros(count + 1, np.int64))
        body = TokenStream(self.stream.ids[indices.ids], indices.offsets)
        return TokenizedCorpus(self.tokens.words, body, empty, empty, self.tokens.is_pretokenized[segments.rows], 0)

    def find_cut_token(self, word: int) -> int:
        """Return the position of the first token after a cut before `word`. It precedes a dropped word such as "I"."""
        start = int(self.positions[word - 1]) + 1
        breaks = self.tokens.body.ids[start : self.positions[word]].nonzero()[0]
        return start + (int(breaks[-1]) + 1 if len(breaks) else 0)
