"""Each topic's terms, ranked by how much more frequent they are in its documents than in the corpus."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import xlogy

from topicd.models.arrays import Array, top_k_indices
from topicd.models.hyperparameters import TOP_WORDS, TermSelection
from topicd.models.topics.selection import select_top_terms
from topicd.models.topics.terms import CandidateTerms

MIN_DOCUMENT_COUNT = 3  # or a quarter of the documents, in a topic with fewer than 12
MIN_DOCUMENT_SHARE = 0.02
MIN_G_STATISTIC = 3.84  # the likelihood-ratio test at p = 0.05
RANKED_WORDS = 1000
FREQUENCY_EXPONENT = 0.75


@dataclass(frozen=True)
class DocumentFrequencies:
    """Determines which terms may describe a topic. A topic's documents are those whose largest topic it is."""

    counts: Array  # the number of documents that contain each term, shape (topic_count, term_count)
    topic_sizes: Array  # shape (topic_count, 1)

    @classmethod
    def from_assignments(cls, term_documents: csr_array, assignments: Array, topic_count: int, weights: Array) -> Self:
        """`term_documents` is binary, shape (term_count, document_count). `weights` has each document's copy count."""
        rows = np.arange(len(assignments))
        members = csr_array((weights.astype(np.float64), (rows, assignments)), shape=(len(rows), topic_count))
        return cls((term_documents @ members).T.toarray(), members.sum(axis=0)[:, None])

    def __add__(self, other: Self) -> Self:
        return type(self)(self.counts + other.counts, self.topic_sizes + other.topic_sizes)

    def append(self, other: Self | None) -> Self:
        """Return these frequencies with the rows of `other` after them."""
        if other is None:
            return self
        return type(self)(np.vstack([self.counts, other.counts]), np.vstack([self.topic_sizes, other.topic_sizes]))

    def find_distinctive(self) -> Array:
        """Return whether each term is more common in each topic's documents than in the others, shaped as `counts`."""
        expected_counts = self.topic_sizes * self.counts.sum(axis=0) / max(float(self.topic_sizes.sum()), 1)
        distinctive: Array = self.counts > expected_counts + 1e-9
        return distinctive

    def find_representative(self, is_distinctive: Array) -> Array:
        """Return whether a term that `is_distinctive` marks is in enough of the topic's documents to represent it.

        The words of a few long documents co-occur perfectly, and would otherwise win on coherence alone.
        """
        sizes = self.topic_sizes
        min_counts = np.maximum(np.minimum(MIN_DOCUMENT_COUNT, sizes / 4), MIN_DOCUMENT_SHARE * sizes)
        topics, terms = np.nonzero(is_distinctive & (self.counts >= min_counts))
        inside, size, total = self.counts[topics, terms], sizes[topics, 0], sizes.sum()
        overall = self.counts.sum(axis=0)[terms]
        g_statistic = 2 * (
            _compute_log_likelihood(inside, size)
            + _compute_log_likelihood(overall - inside, total - size)
            - _compute_log_likelihood(overall, total)
        )
        representative = np.zeros(self.counts.shape, dtype=bool)
        representative[topics, terms] = g_statistic >= MIN_G_STATISTIC
        return representative


def _compute_log_likelihood(successes: Array, trials: Array) -> Array:
    """Return the binomial log-likelihood at the observed rate."""
    log_likelihood: Array = xlogy(successes, successes / trials) + xlogy(trials - successes, 1 - successes / trials)
    return log_likelihood


class Ranking(NamedTuple):
    """Both arrays have shape (topic_count, rank_count). Entries of weight 0 are padding."""

    words: Array
    weights: Array

    def get_top(self, topic: int, count: int = TOP_WORDS) -> tuple[Array, Array]:
        """Return the ids and weights of up to `count` of the topic's best terms."""
        is_term = self.weights[topic, :count] != 0
        return self.words[topic, :count][is_term], self.weights[topic, :count][is_term]

    def filter(self, keep: Array) -> Ranking:
        """Return the ranking with only the entries that `keep` marks, shape (topic_count, rank_count)."""
        order = np.argsort(~keep, axis=1, kind="stable")
        return Ranking(*(np.take_along_axis(array, order, axis=1) for array in (self.words, self.weights * keep)))


def rank_terms(
    terms: CandidateTerms, theta: Array, selection: TermSelection, background: DocumentFrequencies | None = None
) -> Ranking:
    """Return the top words, then the other terms by weight. `background` counts documents outside all topics.

    A term's weight is f^¾ × log(f / g), where f and g are its document frequencies in the topic and overall.
    """
    frequencies, is_eligible = _find_eligible_terms(terms, theta, selection, background)
    topic_count = theta.shape[1]
    sizes = frequencies.topic_sizes[:topic_count, 0]
    shares = frequencies.counts[:topic_count] / np.maximum(sizes[:, None], 1)
    overall_shares = frequencies.counts.sum(axis=0) / frequencies.topic_sizes.sum()
    ratios = np.divide(shares, overall_shares, out=np.ones_like(shares), where=is_eligible[:topic_count])
    term_weights = shares**FREQUENCY_EXPONENT * np.log(ratios)
    ids = top_k_indices(term_weights, RANKED_WORDS)
    weights, shares = (np.take_along_axis(array, ids, axis=1) for array in (term_weights, shares))
    for topic, top in enumerate(select_top_terms(terms, ids, weights, shares, sizes, selection)):
        ids[topic], weights[topic] = move_to_front(ids[topic], weights[topic], top)
    return Ranking(ids.astype(np.int32), weights.astype(np.float32))


def move_to_front(ids: Array, weights: Array, top_indexes: Array) -> tuple[Array, Array]:
    """Return one topic's ids and weights with `top_indexes` first, and the weights clipped to be non-increasing."""
    order = np.append(top_indexes, np.delete(np.arange(len(ids)), top_indexes))
    weights = np.minimum.accumulate(weights[order])
    if len(top_indexes) < TOP_WORDS:  # The other terms overlap these.
        weights[len(top_indexes) :] = 0
    return ids[order], weights


def _find_eligible_terms(
    terms: CandidateTerms, theta: Array, selection: TermSelection, background: DocumentFrequencies | None
) -> tuple[DocumentFrequencies, Array]:
    term_documents, assignments = terms.occurrences.term_documents, theta.argmax(axis=1)
    frequencies, with_copies = (
        DocumentFrequencies.from_assignments(term_documents, assignments, theta.shape[1], weights).append(background)
        for weights in (np.ones(len(theta)), terms.copy_counts)
    )
    is_eligible = frequencies.find_distinctive() & with_copies.find_distinctive()
    if selection.representative_only:
        is_representative = frequencies.find_representative(is_eligible)
        # In a tiny corpus, no term passes the significance test.
        is_eligible &= is_representative | ~is_representative.any(axis=1, keepdims=True)
    return frequencies, is_eligible
