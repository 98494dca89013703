"""Seed topics: initial clusters that are constrained to be about the user's seed words."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
import torch
from pydantic import JsonValue
from scipy.optimize import linear_sum_assignment
from torch.nn.functional import one_hot

from topicd.models.arrays import Array, normalize_rows, sum_by_label
from topicd.models.clustering.partition import NeighborGraph
from topicd.models.encoders.base import Encoder
from topicd.models.languages.stemming import get_matching_stems, stem_word
from topicd.models.text.corpus import TrainingCorpus
from topicd.models.text.vocabulary_selection import split_seed

MIN_SUBSTITUTE_COSINE = 0.6  # between the embeddings of an unknown seed word and its substitute
SUBCLUSTERS_PER_TOPIC, MIN_SUBCLUSTERS, MIN_MEAN_SUBCLUSTER_SIZE = 2.5, 20, 20
SIZE_SMOOTHING = 0.3  # relative to the mean size, since a tiny subcluster can be dense by chance
# A seed gets the subclusters in which its terms have this fraction of their maximum density,
# and less dense ones whose centroid is close to the centroid of those.
MIN_RELATIVE_DENSITY, MIN_NEIGHBOR_DENSITY, MIN_NEIGHBOR_COSINE = 0.65, 0.35, 0.7
# A document is about a term that has this share of its tokens, or a share above this quantile, for long texts.
MIN_TOKEN_SHARE, SHARE_QUANTILE = 0.04, 0.75
# The fraction of the documents about a seed term that are initialized in its topic, and that must end there.
TARGET_RECALL, MIN_RECALL = 0.85, 0.5
# A term is too common for one topic above this multiple of the mean topic size, or this share of the documents.
MAX_TOPIC_SIZES, MAX_DOCUMENT_SHARE = 5, 0.5
# Two words are a phrase if they are adjacent in this many documents, and this share of the rarer word's.
MIN_PHRASE_DOCUMENTS, MIN_PHRASE_SHARE = 2, 0.2


class SeedTopics:
    """Arrays over documents cover the corpus's distinct documents. A seed label is a seed's topic id, or -1."""

    def __init__(self, seeds: Sequence[str], corpus: TrainingCorpus, encoder: Encoder) -> None:
        self._corpus, self._vocabulary, self._encoder = corpus, corpus.vocabulary, encoder
        self._counts, self._ids_by_stem = corpus.counts[corpus.distinct_rows], defaultdict[str, list[int]](list)
        for word_id, word in enumerate(self._vocabulary.words):
            for stem in get_matching_stems(word, self._vocabulary.languages[0]):
                self._ids_by_stem[stem].append(word_id)
        self._warnings: list[dict[str, JsonValue]] = []
        self._terms = [self._find_terms(topic, seed) for topic, seed in enumerate(seeds)]
        masks = ([*filter(np.any, map(_mark_containing_documents, terms.values()))] for terms in self._terms)
        self._masks = {topic: term_masks for topic, term_masks in enumerate(masks) if term_masks}

    def cluster_documents(self, graph: NeighborGraph, topic_count: int) -> torch.Tensor:
        """Return memberships, shape (document_count, topic_count), with the seeds' documents in their topics."""
        clusters = graph.assign_clusters(topic_count)
        if not self._masks:
            return graph.smooth_labels(clusters, topic_count)
        points = graph.points.cpu().double().numpy()
        seed_labels = self._assign_subclusters(graph, points, topic_count)
        pinned = self._pin_documents(seed_labels, topic_count)
        seed_labels = np.where(pinned >= 0, pinned, seed_labels)
        assigned = _assign_remaining_documents(seed_labels, clusters.cpu().numpy(), points, [*self._masks], topic_count)
        labels, is_pinned = torch.from_numpy(assigned), torch.from_numpy(pinned >= 0)
        memberships = graph.smooth_labels(labels.to(clusters.device), topic_count)
        # The neighbors of a pinned document may all be in other clusters.
        memberships[is_pinned] = one_hot(labels[is_pinned], topic_count).to(memberships)
        return memberships

    def find_warnings(self, theta: Array) -> list[dict[str, JsonValue]]:
        """Return the warnings about seed words, and one for each seed that did not take effect in `theta`."""
        warnings = list(self._warnings)
        for topic in range(len(self._terms)):
            if reasons := " ".join(self._explain_low_recall(topic, theta.argmax(axis=1), theta.shape[1])):
                detail = f"Topic {topic}'s seed did not take full effect. {reasons} Use more specific words."
                warnings.append({"code": "seed_not_effective", "detail": detail, "topics": [topic]})
        return warnings

    def _explain_low_recall(self, topic: int, assignments: Array, topic_count: int) -> Iterator[str]:
        if not self._terms[topic]:
            yield "None of its words is in the corpus, so the topic is unseeded."
        for term, shares in self._terms[topic].items():
            counts = np.bincount(assignments[_rank_documents(shares)], minlength=topic_count)
            if counts[topic] >= MIN_RECALL * counts.sum():
                continue
            other = int(np.where(np.arange(topic_count) == topic, -1, counts).argmax())
            if _is_too_common(shares, topic_count):
                cause = f"it is in {np.mean(shares > 0):.0%} of all documents, too many for one topic"
            elif other in self._masks:
                cause = f"{counts[other]} are closer to the seed of topic {other}"
            else:
                cause = f"by their other words, {counts[other]} are closer to topic {other}"
            yield f"The topic has {counts[topic]} of the {counts.sum()} documents about {term!r}: {cause}."

    def _assign_subclusters(self, graph: NeighborGraph, points: Array, topic_count: int) -> Array:
        """Return each document's seed label, by the density of seed terms in its cluster of a finer partition."""
        count = max(int(SUBCLUSTERS_PER_TOPIC * topic_count), MIN_SUBCLUSTERS)
        count = max(min(count, len(graph.sample_rows) // MIN_MEAN_SUBCLUSTER_SIZE), topic_count)
        subclusters, topics = graph.assign_clusters(count, restarts=1).cpu().numpy(), np.array([*self._masks])
        densities = np.stack([_compute_density(masks, subclusters, count) for masks in self._masks.values()])
        labels = np.where(densities.max(axis=0) >= MIN_RELATIVE_DENSITY, topics[densities.argmax(axis=0)], -1)
        labels[linear_sum_assignment(densities, maximize=True)[1]] = topics  # Similar seeds each get a subcluster.
        sums = sum_by_label(points, subclusters, count)
        cosines = normalize_rows((labels == topics[:, None]) @ sums) @ normalize_rows(sums).T
        cosines *= densities >= MIN_NEIGHBOR_DENSITY
        is_neighbor = (labels < 0) & (cosines.max(axis=0) >= MIN_NEIGHBOR_COSINE)
        seed_labels: Array = np.where(is_neighbor, topics[cosines.argmax(axis=0)], labels)[subclusters]
        return seed_labels

    def _pin_documents(self, seed_labels: Array, topic_count: int) -> Array:
        """Return the seed labels with which each term reaches TARGET_RECALL. In a conflict, the denser term wins."""
        pinned, densities = np.full(len(seed_labels), -1), np.zeros(len(seed_labels))
        for topic, terms in enumerate(self._terms):
            for shares in terms.values():
                if _is_too_common(shares, topic_count):
                    continue
                rows = _rank_documents(shares)
                inside, outside = rows[seed_labels[rows] == topic], rows[seed_labels[rows] != topic]
                rows = np.append(inside, outside[: max(math.ceil(TARGET_RECALL * len(rows)) - len(inside), 0)])
                rows = rows[shares[rows] > densities[rows]]
                pinned[rows], densities[rows] = topic, shares[rows]
        return pinned

    def _find_terms(self, topic: int, seed: str) -> dict[str, Array]:
        """Return each of the seed's words and phrases that occurs, with its share of each document's tokens."""
        entries, terms = split_seed(seed, self._vocabulary.preprocessor.tokenizer), {}
        for entry, words in entries.items():
            # A user-provided token may contain any characters.
            words = [entry] if entry in self._vocabulary.index else self._drop_stop_words(topic, entry, words)
            for phrase in self._group_words(words, is_delimited=len(entries) > 1):
                forms = [*map(self._get_forms, phrase)]
                if forms := forms if all(forms) else self._find_substitute(topic, " ".join(phrase)):
                    terms[" ".join(phrase)] = self._count_occurrences(forms) / self._corpus.distinct_stream.lengths
        return {term: shares for term, shares in terms.items() if shares.any()}

    def _drop_stop_words(self, topic: int, entry: str, words: list[str]) -> list[str]:
        """An entry without words, such as a number, is returned whole, so that it is reported as unknown."""
        if dropped := [word for word in words if word in self._vocabulary.stop_words]:
            detail = (
                f"In topic {topic}'s seed {entry!r}, these stop words were ignored: {', '.join(dropped)}. "
                "To use one, put it between commas."
            )
            self._warnings.append({"code": "seed_stop_word", "detail": detail, "topics": [topic]})
        return [word for word in words if word not in dropped] or [entry]

    def _group_words(self, words: list[str], *, is_delimited: bool) -> list[list[str]]:
        """Split an entry into phrases and single words. An entry of a delimited seed is one phrase if that occurs."""
        forms, phrases = [*map(self._get_forms, words)], [words[:1]]
        if is_delimited and np.count_nonzero(self._count_occurrences(forms)) >= MIN_PHRASE_DOCUMENTS:
            return [words]
        for word, pair in zip(words[1:], pairwise(forms), strict=True):
            if self._is_phrase(*pair):
                phrases[-1].append(word)
            else:
                phrases.append([word])
        return phrases

    def _is_phrase(self, first: list[int], second: list[int]) -> bool:
        stream = self._corpus.distinct_stream
        starts = np.flatnonzero(np.isin(stream.ids[:-1], first) & np.isin(stream.ids[1:], second))
        starts = starts[~np.isin(starts + 1, stream.offsets)]
        adjacent_count = len(np.unique(stream.offsets.searchsorted(starts, side="right")))
        rarer_count = min(np.count_nonzero(self._count_occurrences([forms])) for forms in (first, second))
        return bool(adjacent_count >= max(MIN_PHRASE_DOCUMENTS, MIN_PHRASE_SHARE * rarer_count))

    def _get_forms(self, word: str) -> list[int]:
        return self._ids_by_stem.get(stem_word(word, self._vocabulary.languages[0]), [])

    def _count_occurrences(self, forms: list[list[int]]) -> Array:
        """Return how often each document contains all the words. `forms` has the ids of each word's inflections."""
        counts: Array = np.min([self._counts[:, ids].sum(axis=1) for ids in forms], axis=0)
        return counts

    @cached_property
    def _core_embeddings(self) -> Array:
        return normalize_rows(self._encoder.encode(self._vocabulary.words[: self._vocabulary.core_size]))

    def _find_substitute(self, topic: int, entry: str) -> list[list[int]]:
        cosines = self._core_embeddings @ normalize_rows(self._encoder.encode([entry]))[0]
        nearest, has_substitute = int(cosines.argmax()), cosines.max() >= MIN_SUBSTITUTE_COSINE
        if has_substitute:
            code, outcome = "seed_word_replaced", f"so it was replaced by {self._vocabulary.words[nearest]!r}"
        else:
            code, outcome = "seed_word_unknown", "nor a similar word, so it was ignored"
        detail = f"The vocabulary does not have topic {topic}'s seed word {entry!r}, {outcome}."
        self._warnings.append({"code": code, "detail": detail, "topics": [topic]})
        return [[nearest]] if has_substitute else []


def _mark_containing_documents(shares: Array) -> Array:
    """Return which documents contain a term. For a term in most documents, only those above SHARE_QUANTILE count."""
    mask: Array = shares > (np.quantile(shares, SHARE_QUANTILE) if np.mean(shares > 0) > MAX_DOCUMENT_SHARE else 0)
    return mask


def _compute_density(term_masks: list[Array], subclusters: Array, subcluster_count: int) -> Array:
    """Return the IDF-weighted density of a seed's terms relative to its maximum, shape (subcluster_count,)."""
    sizes = np.bincount(subclusters, minlength=subcluster_count) + SIZE_SMOOTHING * len(subclusters) / subcluster_count
    # With square roots, two different terms count for more than one term at twice the frequency.
    roots = [
        -np.log(mask.mean() / 2) * np.sqrt(np.bincount(subclusters, mask, len(sizes)) / sizes) for mask in term_masks
    ]
    density: Array = np.sum(roots, axis=0) ** 2
    return density / float(density.max())


def _rank_documents(shares: Array) -> Array:
    """Return the indexes of the documents that are about a term, by its descending share of their tokens."""
    threshold = min(MIN_TOKEN_SHARE, np.quantile(shares[shares > 0], SHARE_QUANTILE))
    return np.argsort(-shares, kind="stable")[: np.count_nonzero(shares >= threshold)]


def _is_too_common(shares: Array, topic_count: int) -> bool:
    return bool(np.mean(shares > 0) > min(MAX_TOPIC_SIZES / topic_count, MAX_DOCUMENT_SHARE))


def _assign_remaining_documents(
    seed_labels: Array, clusters: Array, points: Array, seeded_topics: list[int], topic_count: int
) -> Array:
    """Return each document's topic. The clusters with the fewest remaining documents are dissolved."""
    free_topics = np.setdiff1d(np.arange(topic_count), seeded_topics)
    remaining_sizes = np.bincount(clusters[seed_labels < 0], minlength=topic_count)
    topic_by_cluster = np.full(topic_count, -1)
    topic_by_cluster[np.sort(np.argsort(-remaining_sizes, kind="stable")[: len(free_topics)])] = free_topics
    labels = np.where(seed_labels >= 0, seed_labels, topic_by_cluster[clusters])
    unassigned = labels < 0
    centroids = normalize_rows(sum_by_label(points[~unassigned], labels[~unassigned], topic_count))
    cosines = points[unassigned] @ centroids.T
    # A dissolved cluster's documents may join a seed's topic only if seeds took at least half of that cluster.
    is_mostly_unseeded = 2 * remaining_sizes > np.bincount(clusters, minlength=topic_count)
    cosines[:, seeded_topics] -= 2 * is_mostly_unseeded[clusters[unassigned], None]
    labels[unassigned] = cosines.argmax(axis=1)
    return labels
