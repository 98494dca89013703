"""A topic's candidate labels: one phrase or a list of phrases, scored by the documents that contain them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from topicd.models.arrays import Array
from topicd.models.labels.phrases import Phrase, PhraseIndex

INSPECTED_PHRASES, MAX_TOPIC_PHRASES = 60, 30
MIN_QUALITY, MIN_LISTED_QUALITY = 0.3, 0.6
MIN_LISTED_SPECIFICITY = 0.35
RANK_PENALTY = 0.01  # The cosine that offsets one rank, in the selection of the phrases to combine.
KEYWORD_EXPONENT, KEYWORD_TOTAL = 3, 2.5  # With these, a label that has the three top words has a recall near 1.
MIN_LITERAL_MATCHES = 2
MAX_LABEL_WORDS = 6
MAX_LISTED_PHRASES = {2: 14, 3: 12}  # by list length: the number of top phrases that are combined
# Relative to the best phrase's coverage: what a phrase must add to a list's, and its own, which excludes an instance.
MIN_ADDED_COVERAGE, MIN_LISTED_COVERAGE = 0.04, 0.08
SUFFICIENT_COVERAGE = 0.4  # Also relative. A rarer phrase names a subtopic or an instance.
MAX_BROAD_TOPIC_COVERAGE = 0.7  # A topic with a commoner phrase gets a list of two at most.
ROOT_PREFIX_LENGTH = 4  # A list has no two roots with the same prefix, such as "Israel" and "Israeli".
LITERAL_EXPONENT, PHRASE_BONUS, SALIENCE_BONUS = 0.3, 1.5, 0.5


class TopicPhrase(NamedTuple):
    phrase: Phrase
    matches: int
    """A bit set of the sampled documents that contain the phrase's roots."""
    coverage: float
    """The fraction of the topic's documents that do."""
    salience: float
    """The mean weight of the phrase's roots among the topic's top words, from 0 to 1."""
    keyword_recall: float
    """The fraction of the first top words' weight that the phrase's roots have."""
    specificity: float
    """`coverage`, relative to the phrase's highest in any topic."""


class Candidate(NamedTuple):
    phrases: tuple[Phrase, ...]
    indices: tuple[int, ...]
    """Of `phrases`, among the topic's."""
    f1_score: float
    """Of containing any of `phrases`, as a classifier of the topic's documents."""
    salience: float
    keyword_recall: float
    specificity: float
    """The lowest of `phrases`."""
    rarity: float
    """The sum of each phrase's, from 0 at SUFFICIENT_COVERAGE to 1 at no coverage."""
    similarity_gap: float
    """How much less similar to the topic's centroid the least similar of `phrases` is than the topic's best."""
    topic_breadth: float
    """The fraction of the topic's documents that its commonest phrase does not cover."""


def rank_topic_phrases(
    index: PhraseIndex, document_topics: Array, top_roots: Sequence[Mapping[str, float]]
) -> list[list[TopicPhrase]]:
    """Return each topic's phrases, best first. `top_roots` weighs the roots of each topic's top words."""
    document_count, matches = len(document_topics), index.root_matches
    entries = np.ones(document_count, np.float32), (np.arange(document_count), document_topics)
    members = csr_array(entries, shape=(document_count, len(top_roots)))
    root_counts, literal_counts = (matches @ members).T.tocsr(), (index.literal_matches @ members).T.tocsr()
    totals, rankings = matches.sum(axis=1), []
    sizes = np.bincount(document_topics, minlength=len(top_roots))
    max_coverages = (root_counts * (1 / sizes.clip(min=1))[:, None]).max(axis=0).toarray() if len(totals) else totals
    for topic, size in enumerate(sizes):
        counts, literal = root_counts[topic].toarray(), literal_counts[topic].toarray()
        # Roots can share a document by chance, so a phrase that is seldom literal there is discounted.
        scores = 2 * counts / (totals + size) * (literal / np.maximum(counts, 1)) ** LITERAL_EXPONENT
        rows = np.flatnonzero((literal >= MIN_LITERAL_MATCHES) & (counts * document_count > totals * size))
        ranking = []
        for row in rows[np.argsort(-scores[rows], kind="stable")[:INSPECTED_PHRASES]].tolist():
            phrase = index.get_phrase(row)
            if phrase.quality >= MIN_QUALITY:
                weights = [top_roots[topic].get(root, 0) for root in phrase.roots]
                salience, coverage = fmean(weights), float(counts[row] / size)
                recall = sum(weight**KEYWORD_EXPONENT for weight in weights) / KEYWORD_TOTAL
                bonus = (PHRASE_BONUS if len(phrase.words) > 1 else 1) * (1 + SALIENCE_BONUS * salience)
                documents = _to_bit_set(matches.indices[matches.indptr[row] : matches.indptr[row + 1]], document_count)
                entry = TopicPhrase(phrase, documents, coverage, salience, recall, coverage / max_coverages[row])
                ranking.append((scores[row] * phrase.quality * bonus, entry))
        best_by_roots: dict[frozenset[str], TopicPhrase] = {}
        for _, entry in sorted(ranking, key=lambda pair: -pair[0]):
            best_by_roots.setdefault(entry.phrase.roots, entry)
        rankings.append([*best_by_roots.values()][:MAX_TOPIC_PHRASES])
    return rankings


def iter_candidates(phrases: Sequence[TopicPhrase], is_member: Array, similarities: Array) -> Iterator[Candidate]:
    """Yield each phrase, then each list of them.

    `is_member` is whether each sampled document is in the topic. `similarities` has each phrase's cosine with the
    topic's centroid.
    """
    if not phrases:
        return
    members = _to_bit_set(np.flatnonzero(is_member), len(is_member))
    size, max_coverage = members.bit_count(), max(entry.coverage for entry in phrases)
    min_added_count = max(MIN_ADDED_COVERAGE * max_coverage * size, 1)
    gaps = (similarities.max() - similarities).tolist()
    rarities = [max(0, 1 - entry.coverage / max_coverage / SUFFICIENT_COVERAGE) for entry in phrases]
    prefixes = [{root[:ROOT_PREFIX_LENGTH] for root in entry.phrase.roots} for entry in phrases]

    def build_candidate(indices: tuple[int, ...]) -> Candidate:
        entries = [phrases[index] for index in indices]
        matches = _unite_matches(entries)
        return Candidate(
            phrases=tuple(entry.phrase for entry in entries),
            indices=indices,
            f1_score=2 * (matches & members).bit_count() / (matches.bit_count() + size),
            salience=sum(entry.salience for entry in entries) / len(entries),
            keyword_recall=min(sum(entry.keyword_recall for entry in entries), 1),
            specificity=min(entry.specificity for entry in entries),
            rarity=sum(rarities[index] for index in indices),
            similarity_gap=max(gaps[index] for index in indices),
            topic_breadth=1 - max_coverage,
        )

    def is_valid_list(indices: tuple[int, ...]) -> bool:
        word_count, uncovered, used_prefixes = 1, members, set[str]()
        for index in indices:
            phrase, matches = phrases[index].phrase, phrases[index].matches
            if (matches & uncovered).bit_count() < min_added_count or used_prefixes & prefixes[index]:
                return False
            word_count, uncovered = word_count + phrase.text.count(" ") + 1, uncovered & ~matches
            used_prefixes |= prefixes[index]
        return word_count <= MAX_LABEL_WORDS

    yield from (build_candidate((index,)) for index in range(len(phrases)))
    nouns = [
        index
        for index, entry in enumerate(phrases)
        if entry.phrase.is_noun_phrase
        and entry.phrase.quality >= MIN_LISTED_QUALITY
        and entry.coverage >= MIN_LISTED_COVERAGE * max_coverage
        and entry.specificity >= MIN_LISTED_SPECIFICITY
    ]
    nouns.sort(key=lambda index: gaps[index] + RANK_PENALTY * index)
    for length, count in MAX_LISTED_PHRASES.items():
        if length > 2 and max_coverage > MAX_BROAD_TOPIC_COVERAGE:
            break
        yield from map(build_candidate, filter(is_valid_list, combinations(sorted(nouns[:count]), length)))


def _unite_matches(entries: Sequence[TopicPhrase]) -> int:
    matches = 0
    for entry in entries:
        matches |= entry.matches
    return matches


def _to_bit_set(indices: Array, size: int) -> int:
    return int.from_bytes(np.packbits(np.bincount(indices, minlength=size)).tobytes())
