"""Selection of each topic's top words, as the set of candidates that maximizes term scores plus pairwise affinities.

Top words should co-occur, have similar meanings, cover the topic's documents, and differ from other topics' words.
"""

from collections.abc import Iterator

import numpy as np

from topicd.models.arrays import Array
from topicd.models.hyperparameters import TOP_WORDS, TermSelection
from topicd.models.topics.overlap import find_overlaps, select_non_overlapping
from topicd.models.topics.terms import CandidateTerms

MIN_SUBSUMING_FRACTION = 0.85  # A phrase subsumes its word if it is in this fraction of the word's documents.
MIN_NPMI_SCALE = 0.02
COVERAGE_SIZE_EXPONENT = 1.5  # A large topic needs frequent words, whereas a small topic's may be specific.
SEARCH_ROUNDS, SWAP_PASSES = 3, 2
_ANCHOR_BONUS, _SUBSUMED_PENALTY, _PADDING_SCORE, _OVERLAP_AFFINITY, _SELF_AFFINITY = 100, -10, -200, -1e4, -1e7


def select_top_terms(
    terms: CandidateTerms, ids: Array, weights: Array, shares: Array, topic_sizes: Array, selection: TermSelection
) -> Iterator[Array]:
    """Yield each topic's top words, as column indexes of `ids`, `weights` and `shares` (document frequencies)."""
    ids, weights, shares = (array[:, : selection.candidate_count] for array in (ids, weights, shares))
    is_padding = weights == 0
    scores = _score_terms(weights, shares, topic_sizes, selection)
    scores += selection.phrase_bonus * (ids >= terms.word_count)
    scores[is_padding] = _PADDING_SCORE
    affinities = _compute_affinities(terms, ids, is_padding, selection)
    for topic, (affinity, padding) in enumerate(zip(affinities, is_padding, strict=True)):
        if not selection.allow_overlaps:
            is_within = find_overlaps([terms.names[term] for term in ids[topic]], terms.languages)
            affinity[is_within | is_within.T] = _OVERLAP_AFFINITY
            is_phrase = (ids[topic] >= terms.word_count) & ~padding
            is_as_frequent = shares[topic] >= MIN_SUBSUMING_FRACTION * shares[topic, :, None]
            scores[topic] += _SUBSUMED_PENALTY * (is_within & ~is_within.T & is_phrase & is_as_frequent).any(axis=1)
        scores[topic, np.flatnonzero(scores[topic] > _SUBSUMED_PENALTY / 2)[: selection.anchor_count]] += _ANCHOR_BONUS
        affinity[padding[:, None] | padding] = 0
        np.fill_diagonal(affinity, _SELF_AFFINITY)
    for topic, top in enumerate(_search_all_topics(ids, scores, affinities, selection)):
        top = top[~is_padding[topic, top]]
        names = [terms.names[term] for term in ids[topic, top]]
        yield top if selection.allow_overlaps else top[list(select_non_overlapping(names, terms.languages))]


def _score_terms(weights: Array, shares: Array, topic_sizes: Array, selection: TermSelection) -> Array:
    distinctiveness = weights / (np.abs(weights[:, :TOP_WORDS]).mean(axis=1, keepdims=True) + 1e-9)
    coverage = shares / (np.average(shares[:, :TOP_WORDS].mean(axis=1), weights=topic_sizes) + 1e-9)
    coverage_weights = selection.coverage_weight * (topic_sizes / topic_sizes.mean())[:, None] ** COVERAGE_SIZE_EXPONENT
    scores: Array = selection.distinctiveness_weight * distinctiveness + coverage_weights * coverage
    return scores


def _compute_affinities(terms: CandidateTerms, ids: Array, is_padding: Array, selection: TermSelection) -> list[Array]:
    """Return one matrix per topic, shape (candidate_count, candidate_count)."""
    shrinkage = selection.npmi_shrinkage * (2 if terms.embeddings is None else 1)
    affinities = [terms.occurrences.compute_pairwise_npmi(row, shrinkage).astype(np.float64) for row in ids]
    for affinity, padding in zip(affinities, is_padding, strict=True):
        affinity[padding[:, None] | padding] = 0
    # NPMI is lower in short or homogeneous documents. Dividing by its mean lets one set of weights fit all corpora.
    sums = [affinity[:TOP_WORDS, :TOP_WORDS].sum() for affinity in affinities]
    npmi_scale = max(float(np.mean(sums)) / (TOP_WORDS * (TOP_WORDS - 1)), MIN_NPMI_SCALE)
    for affinity, row in zip(affinities, ids, strict=True):
        affinity /= npmi_scale
        affinity += selection.context_similarity_weight * terms.context_vectors[row] @ terms.context_vectors[row].T
        if terms.embeddings is not None:
            affinity += selection.embedding_similarity_weight * terms.embeddings[row] @ terms.embeddings[row].T
    return affinities


def _search_all_topics(ids: Array, scores: Array, affinities: list[Array], selection: TermSelection) -> list[Array]:
    """Return each topic's set, by coordinate ascent over topics, since reusing another topic's word is penalized."""
    sets = [np.arange(TOP_WORDS) for _ in ids]
    use_counts = np.bincount(ids[:, :TOP_WORDS].ravel(), minlength=ids.max() + 1)
    for _ in range(SEARCH_ROUNDS):
        for topic, row in enumerate(ids):
            use_counts[row[sets[topic]]] -= 1
            topic_scores = scores[topic] + selection.reuse_weight * (use_counts[row] > 0)
            sets[topic] = _search_best_set(topic_scores, affinities[topic], sets[topic], selection.restart_count)
            use_counts[row[sets[topic]]] += 1
    return sets


def _search_best_set(scores: Array, affinity: Array, current: Array, restart_count: int) -> Array:
    """Grow a set greedily from each of the best candidates, improve all sets by swaps, and return the best."""
    sets = np.arange(min(restart_count, len(scores)))[:, None].repeat(TOP_WORDS, axis=1)
    affinity_sums = affinity[sets[:, 0]]
    for index in range(1, TOP_WORDS):
        sets[:, index] = (scores + affinity_sums / index).argmax(axis=1)
        affinity_sums += affinity[sets[:, index]]
    sets = np.vstack([current, sets])
    affinity_sums = affinity[sets].sum(axis=1)
    for index in SWAP_PASSES * [*reversed(range(TOP_WORDS))]:
        affinity_sums -= affinity[sets[:, index]]
        sets[:, index] = (scores + affinity_sums / (TOP_WORDS - 1)).argmax(axis=1)
        affinity_sums += affinity[sets[:, index]]
    objectives = np.take_along_axis(scores + affinity_sums / (2 * TOP_WORDS - 2), sets, axis=1).sum(axis=1)
    best: Array = np.sort(sets[objectives.argmax()])
    return best
