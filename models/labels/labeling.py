"""`label_topics`: labels, descriptions and phrases from the topics' documents."""

from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from topicd.models.arrays import Array, center_rows, normalize_rows
from topicd.models.document import Document
from topicd.models.encoders.base import Encoder
from topicd.models.labels.candidates import Candidate, TopicPhrase, iter_candidates, rank_topic_phrases
from topicd.models.labels.derivation import (
    MAX_STORED_PHRASES,
    extract_roots,
    get_used_labels,
    iter_list_labels,
    select_unique_label,
    set_generated_text,
)
from topicd.models.labels.grammar import get_grammar
from topicd.models.labels.phrases import Phrase, PhraseIndex
from topicd.models.labels.sample import DocumentSample, sample_documents, select_rows
from topicd.models.labels.selection import SENTENCE_WEIGHTS, WORD_WEIGHTS, LabelSelector, split_like
from topicd.models.results import Topic, WeightedWord
from topicd.models.text.vocabulary import Vocabulary

# The encoder gets one candidate for this many of the tokens (full context) or words (static) that it has encoded.
TOKENS_PER_CANDIDATE, WORDS_PER_CANDIDATE = 70, 20
MIN_EMBEDDED_CANDIDATES, MAX_EMBEDDED_CANDIDATES = 8, 28  # per topic
LIST_FRACTION, STATIC_LIST_FRACTION = 0.3, 0.7  # of those. Word vectors estimate a single phrase well.
RANK_DECAY = 0.9


class LabelEmbeddings(NamedTuple):
    """An `encoder` with either `sentences`, or `words` and `tfidf`. Without one, word counts select labels."""

    sentences: Array | None = None
    """Shape (document_count, embedding_size)."""
    encoder: Encoder | None = None
    words: Array | None = None
    """Shape (vocabulary_size, embedding_size)."""
    tfidf: csr_array | None = None
    """Shape (document_count, vocabulary_size)."""


def label_topics(
    topics: Sequence[Topic],
    documents: Iterable[Document],
    vocabulary: Vocabulary,
    assignments: Array,
    embeddings: LabelEmbeddings,
    topic_ids: Collection[int] | None = None,
    parents: Array | None = None,
) -> list[Topic]:
    """Return `topics`, with a new label, description and phrases for those in `topic_ids`, by default all.

    `assignments` has each document's topic id, or -1 to skip it. `documents` is iterated once.
    If `documents` are clauses, `parents` has the index of each one's whole document.
    """
    topics, language = list(topics), vocabulary.languages[0]
    topic_ids = range(len(topics)) if topic_ids is None else topic_ids
    if not topic_ids:
        return topics
    sample = sample_documents(documents, vocabulary, assignments)
    top_roots = [_weigh_top_roots(topic, vocabulary) for topic in topics]
    index = PhraseIndex(sample, vocabulary, sample.rows if parents is None else parents[sample.rows])
    phrases = rank_topic_phrases(index, sample.topics, top_roots)
    candidates: list[list[Candidate]] = [[] for _ in topics]
    if any(phrases):
        candidates = _rank_candidates(phrases, sample, vocabulary, embeddings, assignments)
    used_labels = get_used_labels(topic for topic in topics if topic.id not in topic_ids)
    used_labels |= {topic.label.casefold() for topic in topics if topic.edited}
    for topic in sorted((topics[topic_id] for topic_id in topic_ids), key=lambda topic: -topic.share):
        labels = (_format(candidate.phrases, language) for candidate in candidates[topic.id])
        word_labels = iter_list_labels([entry.word for entry in topic.words], language)
        label = select_unique_label(chain(labels, word_labels), used_labels)
        labeled = topic.model_copy(update={"phrases": _select_stored_phrases(phrases[topic.id])})
        topics[topic.id] = set_generated_text(labeled, label, language)
    return topics


def _weigh_top_roots(topic: Topic, vocabulary: Vocabulary) -> dict[str, float]:
    """Return a weight for the roots of each top word, which falls from 1 with its rank."""
    ranked = reversed(list(enumerate(topic.words)))
    return {root: RANK_DECAY**rank for rank, entry in ranked for root in extract_roots([entry.word], vocabulary)}


def _format(phrases: Iterable[Phrase], language: str) -> str:
    return get_grammar(language).format_label([phrase.text for phrase in phrases])


def _rank_candidates(
    phrases: Sequence[Sequence[TopicPhrase]],
    sample: DocumentSample,
    vocabulary: Vocabulary,
    embeddings: LabelEmbeddings,
    assignments: Array,
) -> list[list[Candidate]]:
    """Return each topic's best candidates, best first."""
    sentences, encoder, words, tfidf = embeddings
    vector_by_text: dict[str, Array] = {}

    def embed_labels(labels: Sequence[Sequence[Phrase]]) -> Array:
        if encoder is None:
            return np.zeros((len(labels), 1), np.float32)
        texts = [_format(label, vocabulary.languages[0]) for label in labels]
        if new_texts := sorted(set(texts) - vector_by_text.keys()):
            vector_by_text.update(zip(new_texts, encoder.encode(new_texts), strict=True))
        return normalize_rows(np.array([vector_by_text[text] for text in texts]))

    # More documents than were read, so that a label is not fitted to the sample.
    rows = select_rows(assignments)
    if sentences is None and words is not None and tfidf is not None:
        vectors = center_rows(normalize_rows(tfidf[rows] @ words))
        limit = _get_topic_budget(vocabulary.core_size / WORDS_PER_CANDIDATE, len(phrases))
        list_limit = round(STATIC_LIST_FRACTION * limit)
        ids = [[vocabulary.index[w] for w in e.phrase.words if w in vocabulary.index] for row in phrases for e in row]
        phrase_vectors = normalize_rows(np.array([words[row].sum(axis=0) for row in ids]))
    else:
        vectors, budget = np.zeros((len(rows), 1)), np.inf
        if sentences is not None:
            vectors = sentences[rows]
            budget = len(sample.tokens) * len(assignments) / len(sample.rows) / TOKENS_PER_CANDIDATE
        limit = _get_topic_budget(budget, len(phrases))
        list_limit = round(LIST_FRACTION * limit)
        phrases = [row[: limit - list_limit] for row in phrases]
        phrase_vectors = embed_labels([[entry.phrase] for row in phrases for entry in row])
    topic_sizes = np.bincount(assignments[assignments >= 0], minlength=len(phrases))
    weights = WORD_WEIGHTS if sentences is None else SENTENCE_WEIGHTS
    selector = LabelSelector(vectors, assignments[rows], topic_sizes, weights)
    topic_vectors = split_like(phrase_vectors, phrases)
    candidates = [
        list(iter_candidates(row, sample.topics == topic, topic_vectors[topic] @ selector.centroids[topic]))
        for topic, row in enumerate(phrases)
    ]
    return selector.rank_candidates(candidates, topic_vectors, embed_labels, limit - list_limit, list_limit)


def _get_topic_budget(total_budget: float, topic_count: int) -> int:
    return int(np.clip(total_budget / topic_count, MIN_EMBEDDED_CANDIDATES, MAX_EMBEDDED_CANDIDATES))


def _select_stored_phrases(entries: Sequence[TopicPhrase]) -> list[WeightedWord]:
    return [WeightedWord(word=e.phrase.text, weight=round(e.coverage, 3)) for e in entries[:MAX_STORED_PHRASES]]
