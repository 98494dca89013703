"""Proposing where a text changes topic, with naive Bayes on its words. Inference then verifies each proposal.

A cut's score is the log-likelihood that two topics gain over one, plus the evidence for a break: punctuation, and words
that tend to end and to start a document. The latter find cuts in text without punctuation.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, repeat
from typing import Self

import numpy as np

from topicd.models.arrays import Array
from topicd.models.languages.stop_words import get_stop_words
from topicd.models.segments.words import CLAUSE_BREAK, SENTENCE_BREAK, Segments, WordSequence
from topicd.models.text.token_stream import TokenStream
from topicd.models.text.tokenized_corpus import TokenizedCorpus, drop_separators
from topicd.models.text.vocabulary import Vocabulary

MAX_WORDS = 20_000
BACKGROUND_WEIGHT = 0.3  # of the corpus's word distribution in each topic's
BOUNDARY_PSEUDOCOUNT, MAX_BOUNDARY_SCORE = 2, 4
MIN_CUT_SCORE, MIN_CUT_SCORE_PER_WORD = 5.5, 0.1  # Naive Bayes grows overconfident with the length.
# A longer segment is cut only at a break, or at a multiple of the stride.
MAX_SHORT_SEGMENT_WORDS, CUT_STRIDE = 60, 32
SCORE_SCALE = 12  # Scores are integers, so that their cumulative sums do not depend on the batch.
_MAX_BLOCK_CELLS = 2**18  # so that the sums stay in the processor's cache


@dataclass(frozen=True)
class Segmenter:
    words: Sequence[str]
    """The first is "", whose scores are 0. It stands for every other word."""
    topic_scores: Array
    """log p(word | topic) / p(word), shape (word_count, latent_topic_count), int8."""
    boundary_scores: Array
    """The log-odds that each word starts and ends a document, relative to any word's, shape (word_count, 2), int8."""

    @classmethod
    def fit(cls, tokens: TokenizedCorpus, rows: Array, theta: Array, vocabulary: Vocabulary) -> Self:
        """Fit on the documents in `rows`, each assigned to its largest `theta`. No rare or ignored word is stored."""
        stream, stop_words = drop_separators(tokens.body.select_documents(rows)), get_stop_words(vocabulary.languages)
        totals = np.bincount(stream.ids, minlength=len(tokens.words))
        totals *= [word in vocabulary.index or word in stop_words for word in tokens.words]
        ids = np.argsort(-totals, kind="stable")[: min(np.count_nonzero(totals), MAX_WORDS)]
        new_ids = np.zeros(len(totals), np.int64)
        new_ids[ids] = np.arange(1, len(ids) + 1)
        stream = TokenStream(new_ids[stream.ids], stream.offsets)
        tables = _fit_topic_scores(stream, theta[rows], len(ids) + 1), _fit_boundary_scores(stream, len(ids) + 1)
        for table in tables:
            table[0] = 0
        quantized = (np.round(SCORE_SCALE * table).clip(-127, 127).astype(np.int8) for table in tables)
        return cls(["", *(tokens.words[word_id] for word_id in ids)], *quantized)

    def extend(self, other: Segmenter) -> Segmenter:
        """Return a copy with the words and topics that only `other` has."""
        words = [*dict.fromkeys([*self.words, *other.words])]
        rows, (word_count, topic_count) = other._get_rows(words), self.topic_scores.shape
        topic_scores, boundary_scores = other.topic_scores[rows], other.boundary_scores[rows]
        topic_scores[1:][rows[1:] == 0] = round(SCORE_SCALE * np.log(BACKGROUND_WEIGHT))
        topic_scores[:word_count, :topic_count], boundary_scores[:word_count] = self.topic_scores, self.boundary_scores
        return Segmenter(words, topic_scores, boundary_scores)

    def propose_cuts(self, sequence: WordSequence, segments: Segments) -> tuple[Array, Array]:
        """Return the indices of the segments that may have two topics, and the first word of each one's second."""
        indices = ((segments.lengths > 1) & ~sequence.tokens.is_pretokenized[segments.rows]).nonzero()[0]
        if not len(indices):
            return indices, indices
        segments, word_rows = segments.select(indices), self._get_rows(sequence.tokens.words)
        block_ids = segments.lengths.cumsum() * self.topic_scores.shape[1] // _MAX_BLOCK_CELLS
        bounds = [0, *(block_ids[1:] != block_ids[:-1]).nonzero()[0] + 1, len(indices)]
        blocks = [self._find_best_cuts(sequence, word_rows, segments.select(slice(*pair))) for pair in pairwise(bounds)]
        cuts, scores = np.concatenate(blocks, axis=1)
        is_proposed = scores >= SCORE_SCALE * (MIN_CUT_SCORE + MIN_CUT_SCORE_PER_WORD * segments.lengths)
        return indices[is_proposed], cuts[is_proposed]

    def _find_best_cuts(self, sequence: WordSequence, word_rows: Array, segments: Segments) -> tuple[Array, Array]:
        """Return each segment's best cut and its score. A unit is a run of words between two possible cuts."""
        words = segments.enumerate_words()
        rows, strengths = word_rows[sequence.stream.ids[words.ids]], sequence.break_strengths[words.ids]
        strides = np.where(segments.lengths > MAX_SHORT_SEGMENT_WORDS, CUT_STRIDE, 1).repeat(segments.lengths)
        is_at_stride = (words.ids - segments.starts.repeat(segments.lengths)) % strides == 0
        unit_starts = (is_at_stride | (strengths >= CLAUSE_BREAK)).nonzero()[0]
        unit_offsets = unit_starts.searchsorted(words.offsets)
        unit_counts = unit_offsets[1:] - unit_offsets[:-1]

        # Topics are the first axis, since numpy accumulates along the last axis several times faster.
        sums = np.zeros((self.topic_scores.shape[1], len(rows) + 1), np.int32)
        sums[:, 1:] = self.topic_scores.take(rows, axis=0).T
        sums.cumsum(axis=1, dtype=np.int32, out=sums)
        bounds = sums.take(words.offsets, axis=1)
        totals = bounds[:, 1:] - bounds[:, :-1]
        left = sums.take(unit_starts, axis=1) - bounds[:, :-1].repeat(unit_counts, axis=1)
        right = totals.repeat(unit_counts, axis=1) - left
        gains = left.max(axis=0) + right.max(axis=0) - totals.max(axis=0).repeat(unit_counts)
        cues = self.boundary_scores[rows[unit_starts], 0] + self.boundary_scores[rows[unit_starts - 1], 1]
        # In a corpus of long documents, hardly any word is seen at a start or an end.
        cues[(strengths[unit_starts] == SENTENCE_BREAK) & (cues < 0)] = 0
        scores = (gains + SCORE_SCALE * strengths[unit_starts] + cues) * (gains > 0)
        # The largest key of a segment encodes the index of its first highest score.
        keys = scores * len(scores) - np.arange(len(scores))
        best = -np.maximum.reduceat(keys, unit_offsets[:-1]) % len(scores)
        return words.ids[unit_starts[best]], scores[best]

    def _get_rows(self, words: Sequence[str]) -> Array:
        return np.fromiter(map(self._row_by_word.get, words, repeat(0)), np.int32, len(words))

    @cached_property
    def _row_by_word(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.words)}


def _fit_topic_scores(stream: TokenStream, theta: Array, word_count: int) -> Array:
    topic_count = theta.shape[1]
    cells = stream.ids * topic_count + theta.argmax(axis=1).repeat(stream.lengths)
    counts = np.bincount(cells, minlength=word_count * topic_count).reshape(word_count, -1).astype(np.float32)
    prior = (counts.sum(axis=0) + 1) / (counts.sum() + topic_count)
    ratios = (counts / prior + 1) / (counts.sum(axis=1, keepdims=True) + 1)
    scores: Array = np.log(BACKGROUND_WEIGHT + (1 - BACKGROUND_WEIGHT) * ratios)
    return scores


def _fit_boundary_scores(stream: TokenStream, word_count: int) -> Array:
    starts, stops = stream.offsets[:-1][stream.lengths > 0], stream.offsets[1:][stream.lengths > 0]
    counts = np.array([np.bincount(stream.ids[positions], minlength=word_count) for positions in (starts, stops - 1)])
    rate, totals = len(starts) / len(stream.ids), np.bincount(stream.ids, minlength=word_count)
    odds = (counts / rate + BOUNDARY_PSEUDOCOUNT) / (totals - counts + BOUNDARY_PSEUDOCOUNT)
    scores: Array = np.log(odds).clip(-MAX_BOUNDARY_SCORE, MAX_BOUNDARY_SCORE).T
    return scores
