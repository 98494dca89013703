"""Phrases: two or three words that are adjacent far more often than by chance.

A phrase may describe a topic, and has a Topic2Vec vector. Inference of θ reads its words separately.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from topicd.models.arrays import Array, compute_npmi
from topicd.models.languages.segmentation import UNSPACED_CHARACTER
from topicd.models.text.csr import compute_document_frequencies
from topicd.models.text.token_stream import TokenStream
from topicd.models.text.tokenized_corpus import NEWLINE_ID, TokenizedCorpus

MIN_DOCUMENT_COUNT = 5
MIN_NPMI = 0.4
MAX_PHRASES = 2000
# A trigram is a phrase if it covers this fraction of the occurrences of both its bigrams.
MIN_TRIGRAM_FRACTION = 0.6


class Phrases(NamedTuple):
    word_ids: list[tuple[int, ...]]
    stream: TokenStream
    """Each document's phrase ids."""
    positions: Array
    """The start of each occurrence in the stream of words."""

    def to_strings(self, words: Sequence[str]) -> list[str]:
        phrases = ([words[word_id] for word_id in ids] for ids in self.word_ids)
        return [("" if all(map(UNSPACED_CHARACTER.match, phrase)) else " ").join(phrase) for phrase in phrases]

    def insert_into(self, words: TokenStream, values: Array, first_id: int) -> tuple[TokenStream, Array]:
        """Return `words` with each phrase before its first word, and per-token `values` with that word's repeated."""
        ids = np.insert(words.ids, self.positions, self.stream.ids + first_id)
        values = np.insert(values, self.positions, values[self.positions])
        return TokenStream(ids, words.offsets + self.stream.offsets), values


def mark_adjacent_words(tokens: TokenizedCorpus, rows: Array, vocabulary_ids: Array) -> Array:
    """Return whether each known word in `rows` is directly followed by another. One line break may separate them."""
    stream = tokens.body.select_documents(rows)
    stream = stream.filter_tokens((stream.ids != NEWLINE_ID) | (np.roll(stream.ids, 1) == NEWLINE_ID))
    is_known = vocabulary_ids[stream.ids] >= 0
    is_adjacent = np.roll(is_known, -1) & ~tokens.is_pretokenized[rows].repeat(stream.lengths)
    is_adjacent[stream.offsets[1:] - 1] = False
    return np.asarray(is_adjacent[is_known])


def find_phrases(stream: TokenStream, is_adjacent: Array, core_size: int, parents: Array) -> Phrases:
    """Return the phrases of core words. `is_adjacent` is whether each token is directly followed by the next.

    `parents` has the document of each text in `stream`.
    """
    ids, base = stream.ids, core_size + 1
    starts = np.flatnonzero(is_adjacent[:-1] & (ids[:-1] < core_size) & (ids[1:] < core_size) & (ids[:-1] != ids[1:]))
    # An n-gram's code has its word ids as digits, each plus one so that a bigram differs from a trigram.
    codes = (ids[starts].astype(np.int64) + 1) * base + ids[starts + 1] + 1
    bigrams, bigram_indices, counts = np.unique(codes, return_inverse=True, return_counts=True)
    probabilities = np.bincount(ids) / len(ids)
    expected = probabilities[bigrams // base - 1] * probabilities[bigrams % base - 1]
    npmi = compute_npmi(counts / len(ids), expected, np.log)
    is_collocation = ((npmi >= MIN_NPMI) & (counts >= MIN_DOCUMENT_COUNT))[bigram_indices]
    starts, codes, counts = starts[is_collocation], codes[is_collocation], counts[bigram_indices[is_collocation]]

    overlaps = np.flatnonzero(np.diff(starts) == 1)
    trigrams = codes[overlaps] * base + codes[overlaps + 1] % base
    _, trigram_indices, trigram_counts = np.unique(trigrams, return_inverse=True, return_counts=True)
    min_counts = MIN_TRIGRAM_FRACTION * np.maximum(counts[overlaps], counts[overlaps + 1])
    is_trigram = trigram_counts[trigram_indices] >= min_counts
    codes[overlaps[is_trigram]] = trigrams[is_trigram]
    absorbed = overlaps[is_trigram] + 1
    return _select_frequent_phrases(stream, np.delete(starts, absorbed), np.delete(codes, absorbed), base, parents)


def _select_frequent_phrases(stream: TokenStream, starts: Array, codes: Array, base: int, parents: Array) -> Phrases:
    codes, ids = np.unique(codes, return_inverse=True)
    candidates = TokenStream(ids.astype(np.int32), np.searchsorted(starts, stream.offsets))
    frequencies = compute_document_frequencies(candidates.count_words(len(codes)), parents)
    phrase_count = min(MAX_PHRASES, int(np.count_nonzero(frequencies >= MIN_DOCUMENT_COUNT)))
    selected = np.argsort(-frequencies, kind="stable")[:phrase_count]
    new_ids = np.full(len(codes), -1, dtype=np.int32)
    new_ids[selected] = np.arange(phrase_count)
    digits = ((code // base**2, code // base % base, code % base) for code in codes[selected].tolist())
    word_ids = [tuple(digit - 1 for digit in phrase if digit) for phrase in digits]
    return Phrases(word_ids, candidates.remap_ids(new_ids), starts[new_ids[ids] >= 0])
