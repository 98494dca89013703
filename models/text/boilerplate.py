"""Passages that repeat across a corpus, such as disclaimers and agents' macros.

They are detected by shingles: runs of ten words, regardless of line breaks, and whole lines that are shorter. A model
stores only the shingles' hashes.
"""

import zlib
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from topicd.models.arrays import Array
from topicd.models.text.token_stream import TokenStream
from topicd.models.text.tokenized_corpus import FIRST_WORD_ID, NEWLINE_ID, TokenizedCorpus

SHINGLE_LENGTH = 10
MIN_DOCUMENT_COUNT = 5
# A short line repeats by chance more often than a full shingle.
MIN_DOCUMENT_FRACTION, MIN_LINE_DOCUMENT_FRACTION = 0.002, 0.01
# A shingle is content, as in a templated alert, unless most of its documents have this many much rarer words.
MIN_RARE_WORDS, RARE_FREQUENCY_RATIO = 4, 4
# A shingle that overlaps one this many times as frequent is a passage's edge plus a neighboring word, by chance.
MAX_OVERLAP_RATIO = 6
SAMPLE_TOKEN_COUNT = 3_000_000
MAX_REPORTED_PASSAGES, MAX_REPORTED_WORDS = 20, 15

_LINE_START, _DOCUMENT_START = 1, 2
_HASH_BASE = 0x9E3779B97F4A7C15
_BASE_INVERSE = pow(_HASH_BASE, -1, 2**64)


class _Shingles(NamedTuple):
    hashes: Array
    starts: Array
    """Positions in the stream without its separators."""
    lengths: Array


def hash_words(words: Sequence[str]) -> Array:
    hashes: Array = np.array([zlib.crc32(word.encode(errors="replace")) for word in words], dtype=np.uint64)
    hashes *= np.uint64(_HASH_BASE)
    hashes ^= hashes >> np.uint64(29)
    return hashes


def find_boilerplate(stream: TokenStream, word_hashes: Array) -> Array:
    """Return the sorted hashes of the boilerplate shingles in a sample of `stream`, which has no duplicates."""
    words, shingles = _extract_shingles(stream.sample_documents(SAMPLE_TOKEN_COUNT), word_hashes)
    document_count, hashes = len(words), np.sort(shingles.hashes)
    min_count = max(MIN_DOCUMENT_COUNT, int(MIN_DOCUMENT_FRACTION * document_count))
    shifted = hashes[min_count - 1 :]
    hashes = np.unique(shifted[shifted == hashes[: len(shifted)]])  # those that occur `min_count` times or more
    if not len(hashes):
        return hashes
    matches = _filter_shingles(shingles, hashes)
    ids, rows = hashes.searchsorted(matches.hashes), words.offsets.searchsorted(matches.starts, side="right") - 1
    frequencies = np.bincount(np.unique(ids * document_count + rows) // document_count, minlength=len(hashes))[ids]

    # A word's level is the highest document frequency among the shingles that cover it.
    positions, match_indices = _expand_positions(matches)
    levels = np.zeros(len(words.ids), dtype=np.int64)
    np.maximum.at(levels, positions, frequencies[match_indices])
    max_levels = np.maximum.reduceat(levels[positions], np.cumsum(matches.lengths) - matches.lengths)
    sorted_levels = np.sort(np.repeat(np.arange(document_count), words.lengths) * (document_count + 1) + levels)
    rare_ends = sorted_levels.searchsorted(rows * (document_count + 1) + frequencies // RARE_FREQUENCY_RATIO, "right")
    min_line_count = max(min_count, MIN_LINE_DOCUMENT_FRACTION * document_count)
    votes = frequencies >= np.where(matches.lengths < SHINGLE_LENGTH, min_line_count, min_count)
    votes &= (rare_ends - words.offsets[rows] >= MIN_RARE_WORDS) & (frequencies * MAX_OVERLAP_RATIO > max_levels)
    boilerplate: Array = hashes[2 * np.bincount(ids, votes) > np.bincount(ids)]
    return boilerplate


def mark_boilerplate(tokens: TokenizedCorpus, word_hashes: Array, hashes: Array) -> Array:
    """Return whether each token of `tokens.body` is a word of a shingle in `hashes`."""
    mask = np.zeros(len(tokens.body.ids), dtype=bool)
    if len(hashes):
        for start, block in tokens.body.iter_blocks(SAMPLE_TOKEN_COUNT):
            if len((matches := _filter_shingles(_extract_shingles(block, word_hashes)[1], hashes)).hashes):
                mask[start + np.flatnonzero(block.ids >= FIRST_WORD_ID)[_expand_positions(matches)[0]]] = True
        mask &= ~tokens.is_pretokenized.repeat(tokens.body.lengths)
    return mask


def count_passages(stream: TokenStream, mask: Array, words: Sequence[str]) -> list[tuple[str, int]]:
    """Return the first words and the count of the most frequent passages in `mask`. No address or number is a word."""
    is_word = stream.ids >= FIRST_WORD_ID
    stream, mask = stream.filter_tokens(is_word), mask[is_word]
    continues = np.append(mask[1:] & mask[:-1], False)
    continues[stream.offsets[1:] - 1] = False
    starts, ends = np.flatnonzero(mask & ~np.roll(continues, 1)), np.flatnonzero(mask & ~continues) + 1
    spans = zip(starts.tolist(), np.minimum(ends, starts + MAX_REPORTED_WORDS).tolist(), strict=True)
    counts = Counter(tuple(stream.ids[start:end].tolist()) for start, end in spans).most_common(MAX_REPORTED_PASSAGES)
    return [(" ".join(map(words.__getitem__, ids)), count) for ids, count in counts if count >= MIN_DOCUMENT_COUNT]


def _extract_shingles(stream: TokenStream, word_hashes: Array) -> tuple[TokenStream, _Shingles]:
    """Return `stream` without its separators, and its shingles."""
    is_word = stream.ids >= FIRST_WORD_ID
    words = stream.filter_tokens(is_word)
    document_ends, word_count = words.offsets[1:].repeat(words.lengths), len(words.ids)
    run_starts = (np.arange(SHINGLE_LENGTH, word_count + SHINGLE_LENGTH) <= document_ends).nonzero()[0]
    start_types = np.zeros(word_count + 1, dtype=np.int8)
    start_types[is_word.cumsum()[stream.ids == NEWLINE_ID]] = _LINE_START
    start_types[words.offsets] = _DOCUMENT_START
    line_offsets = start_types.nonzero()[0]
    line_starts, line_lengths = line_offsets[:-1], line_offsets[1:] - line_offsets[:-1]
    # A document's first line is its title, which is content even if it repeats.
    is_short = (line_lengths >= 2) & (line_lengths < SHINGLE_LENGTH) & (start_types[line_starts] == _LINE_START)
    starts = np.concatenate([run_starts, line_starts[is_short]])
    lengths = np.concatenate([np.full(len(run_starts), SHINGLE_LENGTH), line_lengths[is_short]])

    # A polynomial hash modulo 2**64, so that each shingle's hash is a difference of two prefix sums.
    powers, inverses = (np.full(word_count, base, dtype=np.uint64).cumprod() for base in (_HASH_BASE, _BASE_INVERSE))
    sums = np.zeros(word_count + 1, dtype=np.uint64)
    (word_hashes[words.ids] * powers).cumsum(out=sums[1:])
    hashes = (sums[starts + lengths] - sums[starts]) * inverses[starts]
    return words, _Shingles(hashes.view(np.int64), starts, lengths)


def _filter_shingles(shingles: _Shingles, sorted_hashes: Array) -> _Shingles:
    is_match = sorted_hashes.take(sorted_hashes.searchsorted(shingles.hashes), mode="clip") == shingles.hashes
    return _Shingles(*(column[is_match] for column in shingles))


def _expand_positions(shingles: _Shingles) -> tuple[Array, Array]:
    """Return the position of each word of each shingle, and that shingle's index."""
    indices = np.repeat(np.arange(len(shingles.hashes)), shingles.lengths)
    return np.arange(len(indices)) + (shingles.starts + shingles.lengths - shingles.lengths.cumsum())[indices], indices
