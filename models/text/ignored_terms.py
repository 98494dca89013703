"""A set of words and phrases that a model ignores, and their occurrences among tokens."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from topicd.models.arrays import Array
from topicd.models.text.token_stream import TokenStream
from topicd.models.text.tokenized_corpus import BOUNDARY_ID, FIRST_WORD_ID, TokenizedCorpus, drop_separators
from topicd.models.text.tokenizer import SEPARATORS

MAX_TERM_WORDS = 8


@dataclass(frozen=True)
class IgnoredTerms:
    terms: frozenset[str] = frozenset()
    """Normalized words, and phrases whose words are joined by a space."""

    def __bool__(self) -> bool:
        return bool(self.terms)

    @cached_property
    def words(self) -> frozenset[str]:
        """The tokens that match alone. They include each phrase without its spaces, as in a hashtag."""
        return self.terms | {term.replace(" ", "") for term in self.terms}

    def mask_corpus(self, tokens: TokenizedCorpus) -> TokenizedCorpus:
        """Return a copy in which the terms' tokens are replaced with BOUNDARY_ID, in every field."""
        if not self:
            return tokens
        body, subject, quoted = (
            self.mask_stream(stream, tokens.words) for stream in (tokens.body, tokens.subject, tokens.quoted)
        )
        return replace(tokens, body=body, subject=subject, quoted=quoted)

    def mask_stream(self, stream: TokenStream, words: Sequence[str]) -> TokenStream:
        """Return a copy in which the terms' tokens are replaced with BOUNDARY_ID. A token id indexes `words`."""
        if not (self and len(stream.ids)):
            return stream
        mask = _mark_members(words, self.words)[stream.ids]
        if self._phrase_starts[0]:
            positions = np.flatnonzero(stream.ids >= FIRST_WORD_ID)
            for start, end, _ in self.find_phrases(drop_separators(stream), words):
                mask[positions[start:end]] = True
        return TokenStream(np.where(mask, np.int32(BOUNDARY_ID), stream.ids), stream.offsets)

    def mark_words(self, words: Sequence[str]) -> Array:
        """Return whether each of one text's consecutive `words` belongs to a term."""
        stream = TokenStream(FIRST_WORD_ID + np.arange(len(words)), np.array([0, len(words)]))
        return np.asarray(self.mask_stream(stream, [*SEPARATORS, *words]).ids == BOUNDARY_ID)

    def find_phrases(self, stream: TokenStream, words: Sequence[str]) -> Iterator[tuple[int, int, str]]:
        """Yield (start, end, phrase) for each occurrence in `stream`, which has no separators."""
        is_first, is_second = (_mark_members(words, members) for members in self._phrase_starts)
        starts = np.flatnonzero(is_first[stream.ids[:-1]] & is_second[stream.ids[1:]])
        limits = np.minimum(stream.offsets[stream.offsets.searchsorted(starts, "right")], starts + MAX_TERM_WORDS)
        for start, limit in zip(starts.tolist(), limits.tolist(), strict=True):
            phrase, *following = (words[word_id] for word_id in stream.ids[start:limit].tolist())
            for length, word in enumerate(following, 2):
                if (phrase := f"{phrase} {word}") in self.terms:
                    yield start, start + length, phrase

    @cached_property
    def _phrase_starts(self) -> tuple[frozenset[str], frozenset[str]]:
        """The phrases' first words, and their second words."""
        phrases = [term.split(" ") for term in self.terms if " " in term]
        return frozenset(phrase[0] for phrase in phrases), frozenset(phrase[1] for phrase in phrases)


def _mark_members(words: Sequence[str], members: frozenset[str]) -> Array:
    return np.fromiter(map(members.__contains__, words), bool, len(words))
