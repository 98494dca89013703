"""Selecting one label for each topic, so that the nearest label to a document is its topic's."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from topicd.models.arrays import Array, normalize_rows, sum_by_label, top_k_indices
from topicd.models.labels.candidates import Candidate
from topicd.models.labels.phrases import Phrase

NEIGHBOR_TOPICS, ESTIMATE_PASSES, ASCENT_PASSES = 12, 1, 2
TEMPERATURE = 0.04
ACCURACY_WEIGHT, RETRIEVAL_WEIGHT = 0.5, 1.3
SIMILARITY_WEIGHT, GAP_WEIGHT = 1.0, 0.15
FRAGMENT_PENALTY, LIST_PENALTY, SINGLE_WORD_PENALTY = 0.8, 0.1, 0.06

type EmbedFunction = Callable[[Sequence[Sequence[Phrase]]], Array]


class LexicalWeights(NamedTuple):
    """The weights of the terms of a `Candidate`'s score that come from word counts."""

    f1_score: float
    salience: float
    keyword_recall: float
    specificity: float
    rarity: float
    multiword: float


WORD_WEIGHTS = LexicalWeights(
    f1_score=0.4, salience=0.15, keyword_recall=0.6, specificity=0.1, rarity=-0.3, multiword=0.05
)
# Sentence embeddings judge a label better than word counts do.
SENTENCE_WEIGHTS = LexicalWeights(
    f1_score=0.16, salience=0.06, keyword_recall=0.1, specificity=0.04, rarity=0, multiword=0
)


class LabelSelector:
    """Holds each topic's current label, against which another topic's candidates compete for documents."""

    def __init__(self, vectors: Array, topics: Array, topic_sizes: Array, lexical_weights: LexicalWeights) -> None:
        """`vectors` and `topics` are of sampled documents. `topic_sizes` counts all documents."""
        topic_count = len(topic_sizes)
        self._vectors, self._topics, self._lexical_weights = vectors.astype(np.float32), topics, lexical_weights
        self.centroids = normalize_rows(sum_by_label(vectors, topics, topic_count))
        neighbors = top_k_indices(self.centroids @ self.centroids.T + np.eye(topic_count), NEIGHBOR_TOPICS)
        self._rows = [np.flatnonzero(np.isin(topics, row)) for row in neighbors]
        # Large topics are undersampled. The weights of an average topic's documents sum to 1.
        weights = topic_sizes / np.bincount(topics, minlength=topic_count).clip(min=1) / topic_sizes.mean()
        self._weights = weights[topics].astype(np.float32)
        self._cosines: Array = np.full((len(vectors), topic_count), -1, np.float32)  # of each document and each label

    def rank_candidates(
        self,
        candidates: Sequence[Sequence[Candidate]],
        phrase_vectors: Sequence[Array],
        embed: EmbedFunction,
        phrase_limit: int,
        list_limit: int,
    ) -> list[list[Candidate]]:
        """Return each topic's shortlist, best first: `phrase_limit` phrases and `list_limit` lists, which are embedded.

        The shortlist is selected by an estimate of each candidate's vector, the sum of its `phrase_vectors`.
        """
        estimates = [_estimate_vectors(row, vectors) for row, vectors in zip(candidates, phrase_vectors, strict=True)]
        shortlists = [
            [
                *[candidate for candidate in row if len(candidate.phrases) == 1][:phrase_limit],
                *[candidate for candidate in row if len(candidate.phrases) > 1][:list_limit],
            ]
            for row in self._optimize(candidates, estimates, passes=ESTIMATE_PASSES)
        ]
        vectors = embed([candidate.phrases for row in shortlists for candidate in row])
        return self._optimize(shortlists, split_like(vectors, shortlists), ASCENT_PASSES)

    def _optimize(
        self, candidates: Sequence[Sequence[Candidate]], vectors: Sequence[Array], passes: int
    ) -> list[list[Candidate]]:
        """Return each topic's candidates, best first, after coordinate ascent."""
        rankings: list[list[Candidate]] = [[] for _ in candidates]
        priors, label_vectors = {}, np.zeros_like(self.centroids, np.float32)
        for topic, row in enumerate(candidates):
            if row:
                priors[topic] = SIMILARITY_WEIGHT * vectors[topic] @ self.centroids[topic]
                priors[topic] += [_compute_prior(candidate, self._lexical_weights) for candidate in row]
                label_vectors[topic] = vectors[topic][priors[topic].argmax()]
        self._cosines = np.where([bool(row) for row in candidates], self._vectors @ label_vectors.T, -1)
        for topic in [*priors] * passes:
            order = np.argsort(-priors[topic] - self._score_classification(topic, vectors[topic]), kind="stable")
            rankings[topic] = [candidates[topic][index] for index in order]
            if not np.array_equal(best := vectors[topic][order[0]], label_vectors[topic]):
                label_vectors[topic], self._cosines[:, topic] = best, self._vectors @ best
        return rankings

    def _score_classification(self, topic: int, vectors: Array) -> Array:
        """Return how well documents find their labels with each of `vectors` as the label of `topic`."""
        rows = self._rows[topic]
        topics, competitors = self._topics[rows], self._cosines[rows]
        is_member, competitors[:, topic] = topics == topic, -1
        best = competitors.max(axis=1)
        wins = (1 + np.tanh((self._vectors[rows] @ vectors.T - best[:, None]) / (2 * TEMPERATURE))) / 2
        f1_scores = 2 * wins[is_member].sum(axis=0) / (wins.sum(axis=0) + is_member.sum())
        # To attract another topic's document lowers the accuracy only if that document would find its own label.
        odds = np.exp((competitors - best[:, None]) / TEMPERATURE)
        gains = np.where(is_member, 1, -odds[np.arange(len(rows)), topics] / odds.sum(axis=1))
        scores: Array = RETRIEVAL_WEIGHT * f1_scores + ACCURACY_WEIGHT * (gains * self._weights[rows]) @ wins
        return scores


def split_like(values: Array, rows: Sequence[Sequence[object]]) -> list[Array]:
    """Return `values` in parts with the lengths of `rows`."""
    return np.split(values, np.cumsum([len(row) for row in rows])[:-1])


def _estimate_vectors(candidates: Sequence[Candidate], phrase_vectors: Array) -> Array:
    membership = np.zeros((len(candidates), len(phrase_vectors)), np.float32)
    for row, candidate in zip(membership, candidates, strict=True):
        row[list(candidate.indices)] = 1
    return normalize_rows(membership @ phrase_vectors)


def _compute_prior(candidate: Candidate, weights: LexicalWeights) -> float:
    """Return the part of the score that needs no label vector. A broad topic needs a list, and its top words."""
    phrases, breadth = candidate.phrases, candidate.topic_breadth
    word_count = sum(len(phrase.words) for phrase in phrases)
    return (
        weights.f1_score * candidate.f1_score
        + weights.salience * breadth * candidate.salience
        + weights.keyword_recall * candidate.keyword_recall
        + weights.specificity * candidate.specificity
        + weights.rarity * candidate.rarity
        - FRAGMENT_PENALTY * (1 - min(phrase.quality for phrase in phrases)) ** 2
        + weights.multiword * breadth * (word_count > len(phrases))
        - GAP_WEIGHT * candidate.similarity_gap
        - LIST_PENALTY * (1 - breadth) ** 2 * (len(phrases) - 1)
        - SINGLE_WORD_PENALTY * (word_count == 1)
    )
