"""From tokenized documents to θ, novelty and tags. Every result that topicd stores or serves is computed here.

A document starts as one segment, or as its clauses. A segment is then cut in two for as long as the halves have
different topics and the model fits them as well. Each segment that is not an outlier gives a tag.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from topicd.models.arrays import Array, normalize_rows
from topicd.models.document import Document
from topicd.models.fitted.tags import SCORE_DECIMALS, combine_tags, merge_scores
from topicd.models.results import Inference, Tag
from topicd.models.segments.spans import SpanFinder
from topicd.models.segments.words import Segments, WordSequence
from topicd.models.supervision.head import Gate
from topicd.models.text.non_answers import mark_non_answers
from topicd.models.text.tokenized_corpus import TokenizedCorpus, drop_separators

if TYPE_CHECKING:
    from topicd.models.fitted.model import TopicModel

type EmbedDocuments = Callable[[Sequence[Document]], Array]

MAX_DEPTH = 3
DISTANCE_TOLERANCE = 0.07  # by which two halves' mean may exceed their segment's, since shorter texts are noisier
MIN_TAG_SCORE = 0.2  # except for a document's largest topic
# The whole text's weight in the θ of a text that was cut, by its word count.
# A long text's digression is rarely its subject.
WHOLE_TEXT_WEIGHTS = (30, 100), (0.2, 0.6)
SUPERVISED_WHOLE_TEXT_WEIGHT = 0.7  # Labels describe whole texts.
MAIL_WHOLE_TEXT_WEIGHT = 0.8  # Only the whole text has the subject and the quoted lines.
OUTLIER_SEGMENT_WEIGHT = 0.05


class _ScoredSegments(NamedTuple):
    rows: Array
    starts: Array
    stops: Array
    theta: Array
    vectors: Array
    distances: Array
    """Infinite for a segment that has no input words, or that the head rejects."""
    known_words: Array
    score_sums: Array
    gates: Array

    @property
    def segments(self) -> Segments:
        return Segments(self.rows, self.starts, self.stops)

    def select(self, indices: Array) -> _ScoredSegments:
        return _ScoredSegments(*(array[indices] for array in self))


@dataclass(frozen=True)
class _BatchScorer:
    model: TopicModel
    sequence: WordSequence
    spans: SpanFinder
    embed: EmbedDocuments

    def score_segments(
        self, segments: Segments, tokens: TokenizedCorpus | None = None, vectors: Array | None = None
    ) -> _ScoredSegments:
        """`tokens` replaces the segments' own, which lack a mail's subject and quoted lines."""
        model, tokens = self.model, tokens or self.sequence.extract_tokens(segments)
        bags, context = model.vocabulary.vectorize_tokens(tokens), model.inference.context
        sentences = context.estimate_sentences(tokens, model.vocabulary.preprocessor) if vectors is None else None
        has_full_context = model.manifest.options.context == "full"
        if has_full_context and len(segments.rows) and vectors is None:
            sentences = self.embed(self.spans.extract_documents(segments))
        reads_any_word = context.sentence_weights is not None and model.segmenter is not None
        has_input_words = (drop_separators(tokens.body) if reads_any_word else bags.stream).lengths > 0
        if context.student and sentences is not None:
            has_input_words &= sentences.any(axis=1)
        theta, vectors, score_sums, gates = model.inference.estimate(bags, tokens, sentences, has_input_words, vectors)
        distances = model.novelty.compute_distances(Inference(theta, [], [], vectors), bags.oov_rates)
        distances = np.where(has_input_words, distances, np.inf)
        if model.inference.head:
            distances[gates[:, Gate.ACCEPT]] = distances[gates[:, Gate.ACCEPT]].clip(max=model.novelty.median_distance)
            distances[gates[:, Gate.REJECT]] = np.inf
        return _ScoredSegments(*segments, theta, vectors, distances, bags.stream.lengths, score_sums, gates)

    def cut_segments(self, candidates: _ScoredSegments) -> _ScoredSegments:
        """Return the leaf segments, which are not cut further, in the texts' order."""
        leaf_batches = []
        for _ in range(MAX_DEPTH if self.model.segmenter else 0):
            assert self.model.segmenter
            indices = (~candidates.gates.any(axis=1)).nonzero()[0]
            proposed, cuts = self.model.segmenter.propose_cuts(self.sequence, candidates.segments.select(indices))
            indices = indices[proposed]
            if not len(indices):
                break
            halves = self.score_segments(candidates.segments.select(indices).split(cuts))
            topics, distances = halves.theta.argmax(axis=1), halves.distances.reshape(-1, 2).mean(axis=1)
            is_accepted = (topics[::2] != topics[1::2]) & (
                distances - DISTANCE_TOLERANCE < candidates.distances[indices]
            )
            if not is_accepted.any():
                break
            leaf_batches.append(candidates.select(np.delete(np.arange(len(candidates.rows)), indices[is_accepted])))
            candidates = halves.select(is_accepted.repeat(2))
        if not leaf_batches:
            return candidates
        joined = _ScoredSegments(*map(np.concatenate, zip(*leaf_batches, candidates, strict=True)))
        return joined.select(np.lexsort((joined.starts, joined.rows)))

    def build_tags(
        self, leaf_segments: _ScoredSegments, theta: Array, is_tagged: Array, threshold: float
    ) -> list[list[Tag]]:
        topics = leaf_segments.theta.argmax(axis=1).tolist()
        scores = np.minimum(leaf_segments.theta.max(axis=1) * leaf_segments.score_sums, 1).tolist()
        fits = self.model.novelty.rank_segments(leaf_segments.distances) <= threshold
        is_inlier = (fits & np.isfinite(leaf_segments.distances)).tolist()
        starts, stops, documents = leaf_segments.starts.tolist(), leaf_segments.stops.tolist(), list[list[Tag]]()
        for row, (first, last) in enumerate(pairwise(_find_offsets(leaf_segments.rows).tolist())):
            if not is_tagged[row]:
                documents.append([])
            elif last - first == 1:
                span = self.spans.get_whole_span(row)
                documents.append([Tag(topics[first], round(scores[first], SCORE_DECIMALS), [span] if span[1] else [])])
            else:
                dominant = int(theta[row].argmax())
                indices = [
                    i
                    for i in range(first, last)
                    if (is_inlier[i] and scores[i] >= MIN_TAG_SCORE) or topics[i] == dominant
                ]
                tags = (
                    Tag(topics[i], scores[i], [self.spans.find_span(row, starts[i], stops[i])])
                    for i in indices or [first + int(leaf_segments.distances[first:last].argmin())]
                )
                documents.append(combine_tags(tags, theta[row]))
        return documents

    def add_whole_text_tags(self, leaf_segments: _ScoredSegments, theta: Array, documents: list[list[Tag]]) -> None:
        """Add to `documents` every other high-scoring topic of the segments that the head keeps whole."""
        assert self.model.inference.head
        segments = leaf_segments.select(leaf_segments.gates[:, Gate.WHOLE])
        scores = segments.theta * segments.score_sums[:, None]
        for index, topic in np.argwhere(scores >= self.model.inference.head.min_tag_score).tolist():
            row = int(segments.rows[index])
            if documents[row] and all(tag.topic != topic for tag in documents[row]):
                span = self.spans.find_span(row, int(segments.starts[index]), int(segments.stops[index]))
                tag = Tag(topic, float(scores[index, topic]), [span] if span[1] else [])
                documents[row] = combine_tags([*documents[row], tag], theta[row])


def score_documents(
    model: TopicModel,
    documents: Sequence[Document],
    tokens: TokenizedCorpus,
    embed: EmbedDocuments,
    outlier_threshold: float | None = None,
    vectors: Array | None = None,
) -> Inference:
    """`tokens` are those of the model's preprocessor. `embed` is called only with full context.

    With the documents' stored context `vectors`, it is called only for segments.
    """
    options, sequence = model.manifest.options, WordSequence(tokens, model.vocabulary.languages)
    scorer = _BatchScorer(model, sequence, SpanFinder(documents, sequence, model.vocabulary.preprocessor), embed)
    if options.unit == "clause":
        root_segments = scorer.score_segments(sequence.split_clauses())
    else:
        root_segments = scorer.score_segments(sequence.documents, tokens, vectors)
    leaf_segments = scorer.cut_segments(root_segments)

    # θ depends only on the model's own threshold, so that a request's does not change it.
    own_threshold = 1 if options.outlier_threshold is None else options.outlier_threshold
    theta, vectors, distances, known_words = (
        root_segments.theta,
        root_segments.vectors,
        root_segments.distances,
        root_segments.known_words,
    )
    if len(root_segments.rows) > len(documents):
        starts = _find_offsets(root_segments.rows)[:-1]
        theta, known_words = _average_theta(model, root_segments, own_threshold), np.add.reduceat(known_words, starts)
        vectors = normalize_rows(np.add.reduceat(vectors * root_segments.segments.lengths[:, None], starts)).astype(
            np.float16
        )
        distances = np.minimum.reduceat(distances, starts)
    if leaf_segments is not root_segments:
        offsets = _find_offsets(leaf_segments.rows)
        distances = np.minimum(distances, np.minimum.reduceat(leaf_segments.distances, offsets[:-1]))
        if options.method == "gctm":  # LDA's θ is a mixture already.
            weights = _compute_whole_text_weights(model, sequence)[:, None]
            is_split = np.diff(offsets) > 1
            split_segments, weights = leaf_segments.select(is_split[leaf_segments.rows]), weights[is_split]
            means = _average_theta(model, split_segments, own_threshold)
            theta[is_split] = weights * theta[is_split] + (1 - weights) * means

    # Novelty is computed on the latent topics, so a merge does not change it.
    novelty, threshold = model.novelty.rank_documents(distances), outlier_threshold
    if model.segmenter:
        is_non_answer = mark_non_answers(tokens, model.vocabulary)
        is_non_answer[root_segments.rows[root_segments.gates[:, Gate.ACCEPT]]] = False
        novelty[is_non_answer] = 1
    threshold = own_threshold if threshold is None else threshold
    tags = scorer.build_tags(leaf_segments, theta, np.isfinite(distances) & (novelty <= threshold), threshold)
    if model.inference.head:
        scorer.add_whole_text_tags(leaf_segments, theta, tags)
    return merge_scores(Inference(theta, tags, known_words.tolist(), vectors, novelty), model.inference.merge_matrix)


def _compute_whole_text_weights(model: TopicModel, sequence: WordSequence) -> Array:
    """Return the weight of each document's whole-text θ in the mixture with its segments' θ."""
    word_counts, tokens = sequence.stream.lengths, sequence.tokens
    if model.inference.method is None and model.manifest.options.unit != "clause":
        return np.full(len(word_counts), SUPERVISED_WHOLE_TEXT_WEIGHT, np.float32)
    is_mail = (tokens.subject.lengths > 0) | (tokens.quoted.lengths > 0)
    return np.where(is_mail, MAIL_WHOLE_TEXT_WEIGHT, np.interp(word_counts, *WHOLE_TEXT_WEIGHTS)).astype(np.float32)


def _average_theta(model: TopicModel, scored: _ScoredSegments, outlier_threshold: float) -> Array:
    """Return the mean θ of each document that has segments in `scored`, weighted by their lengths."""
    _, starts, counts = np.unique(scored.rows, return_index=True, return_counts=True)
    # A segment just past the threshold is usually on topic, so it keeps its weight.
    is_outlier = model.novelty.rank_segments(scored.distances - DISTANCE_TOLERANCE) > outlier_threshold
    weights = scored.segments.lengths.clip(min=1) * np.where(is_outlier, OUTLIER_SEGMENT_WEIGHT, 1)
    weights /= np.add.reduceat(weights, starts).repeat(counts)
    theta: Array = np.add.reduceat(scored.theta * weights[:, None].astype(np.float32), starts)
    return theta


def _find_offsets(rows: Array) -> Array:
    """Return the index of each document's first segment, and then the segment count."""
    return rows.searchsorted(np.arange(rows[-1] + 2 if len(rows) else 1))
