"""Detection of topics that a base model lacks.

A cluster of the new corpus is a new topic if its words have become more frequent (log ratio), and its documents'
residuals from the base model's centroids share a direction (drift). Every new conversation has a little of both, so
clusters are scored by robust z-scores against each other.
"""

from typing import NamedTuple

import numpy as np

from topicd.models.arrays import Array, normalize_rows, top_k_indices
from topicd.models.clustering.partition import NeighborGraph
from topicd.models.fitted.model import TopicModel
from topicd.models.options import MAX_TOPICS
from topicd.models.results import Inference
from topicd.models.text.corpus import TrainingCorpus

# The first partition has a few more clusters than the base model has topics, or fewer in a small corpus.
EXTRA_CLUSTERS, TOPICS_PER_EXTRA_CLUSTER, MIN_MEAN_CLUSTER_SIZE, RESTARTS = 2, 10, 20, 2
MIN_CLUSTER_SIZE, MIN_CLUSTER_SCORE, MIN_CLUSTER_NOVELTY = 8, 9.5, 0.5
# A finer partition finds smaller topics and more false positives. Subclusters must be mostly outside new clusters.
SUBCLUSTERS_PER_TOPIC, MIN_SUBCLUSTER_SCORE, MAX_SUBCLUSTER_OVERLAP = 2.5, 14.0, 0.2
# Absolute thresholds, for a corpus that is mostly new, where no z-score is high.
CERTAIN_LOG_RATIO, CERTAIN_NOVELTY = 1.2, 0.8
# A topic too small for either partition is searched for among the outliers, with a stricter threshold.
MIN_OUTLIER_NOVELTY, MIN_OUTLIER_CLUSTER_SIZE, MIN_OUTLIER_LOG_RATIO = 0.85, 50, 2.5
MEAN_OUTLIER_CLUSTER_SIZE, MAX_OUTLIER_CLUSTERS = 100, 100
# New clusters are merged from this cosine. A corpus that is mostly new is over-partitioned, and merged by offsets.
MIN_MERGE_COSINE, MIN_OFFSET_MERGE_COSINE = 0.8, 0.3
# A corpus that is smaller than the base model's has finer clusters. They are merged from a lower cosine, for as long as
# the result is smaller than this many of the base model's average topics.
MIN_FRAGMENT_MERGE_COSINE, MAX_MERGED_RELATIVE_SIZE = 0.3, 1.5
LOG_RATIO_WORD_COUNT, DRIFT_SAMPLE_SIZE = 10, 2000
UNSEEN_WORD_DOCUMENTS = 3  # the rule of three: a bound on the frequency of a word that the base corpus lacks
# A z-score's denominator is the median absolute deviation, scaled to a standard deviation, plus a minimum.
MAD_SCALE, MIN_LOG_RATIO_SPREAD, MIN_DRIFT_SPREAD = 1.48, 0.02, 0.003


class _Candidate(NamedTuple):
    members: Array
    score: float
    is_certain: bool


class NewTopicDetector:
    """A cluster is an array of indexes among the corpus's distinct documents."""

    def __init__(
        self, base: TopicModel, base_scores: Inference, base_shares: Array, corpus: TrainingCorpus, graph: NeighborGraph
    ) -> None:
        """`base_shares` is the share of the base model's documents that contain each word, and 0 for a new word."""
        rows, is_known = corpus.distinct_rows, base_shares > 0
        self._graph, self._base_topic_count, self._centroids = graph, len(base.topics), base.novelty.centroids
        self._novelty, self._vectors = base_scores.novelty[rows], base_scores.vectors[rows]
        self._max_merged_size = MAX_MERGED_RELATIVE_SIZE * base.training_document_count / len(base.topics)
        self._occurrences = corpus.counts[rows].sign()
        self._shares = (self._occurrences.sum(axis=0) + 1) / (len(rows) + 1)
        max_unseen_share = min(UNSEEN_WORD_DOCUMENTS / base.training_document_count, 1)
        unseen_share = base_shares.min(where=is_known, initial=max_unseen_share)
        self._log_ratios = np.log(self._shares / np.where(is_known, base_shares, unseen_share))

    def select_best_clusters(self, count: int) -> list[Array]:
        """Return up to `count` clusters with the highest scores, whether or not they pass the thresholds."""
        candidates = self._score_partition(self._base_topic_count + count + EXTRA_CLUSTERS, min_size=1)
        candidates.sort(key=lambda candidate: (not candidate.is_certain, -candidate.score))
        return [candidate.members for candidate in candidates[:count]]

    def find_new_clusters(self, offsets: Array) -> list[Array]:
        """Return the new topics' clusters. `offsets` has each document's direction from the base corpus's mean."""
        base_count, document_count = self._base_topic_count, len(self._novelty)
        cluster_count = base_count + base_count // TOPICS_PER_EXTRA_CLUSTER + EXTRA_CLUSTERS
        candidates = self._score_partition(min(cluster_count, max(document_count // MIN_MEAN_CLUSTER_SIZE, 2)))
        clusters = [members for members, score, is_certain in candidates if is_certain or score >= MIN_CLUSTER_SCORE]
        assigned = np.concatenate([[], *clusters])
        for members, score, _ in self._score_partition(int(SUBCLUSTERS_PER_TOPIC * base_count)):
            if score >= MIN_SUBCLUSTER_SCORE and np.isin(members, assigned).mean() < MAX_SUBCLUSTER_OVERLAP:
                clusters.append(np.setdiff1d(members, assigned))
        clusters += self._find_outlier_clusters(np.concatenate([[], *clusters]))
        if 2 * len(assigned) > document_count:  # The graph's points are then centered on the new topics themselves.
            return _merge_clusters(clusters, offsets, MIN_OFFSET_MERGE_COSINE)[: MAX_TOPICS - base_count]
        points = self._graph.points.cpu().numpy()
        clusters = _merge_clusters(clusters, points, MIN_MERGE_COSINE)
        return _merge_fragments(clusters, points, self._max_merged_size)[: MAX_TOPICS - base_count]

    def _score_partition(self, cluster_count: int, min_size: int = MIN_CLUSTER_SIZE) -> list[_Candidate]:
        clusters = _list_clusters(self._graph, min(cluster_count, len(self._graph.sample_rows)), RESTARTS, min_size)
        log_ratio = np.array([self._compute_log_ratio(members) for members in clusters], np.float64)
        drift = np.array([self._compute_drift(members) for members in clusters], np.float64)
        novelty = np.array([self._novelty[members].mean() for members in clusters], np.float64)
        sizes = np.array([len(members) for members in clusters]) * self._base_topic_count / len(self._novelty)
        scores = _compute_robust_z_scores(log_ratio * novelty**2 * np.sqrt(sizes), MIN_LOG_RATIO_SPREAD)
        scores += _compute_robust_z_scores(drift * sizes, MIN_DRIFT_SPREAD)
        scores[(log_ratio <= 0) | (novelty <= MIN_CLUSTER_NOVELTY)] = 0
        is_certain = (log_ratio >= CERTAIN_LOG_RATIO) & (novelty >= CERTAIN_NOVELTY)
        return list(map(_Candidate, clusters, scores, is_certain, strict=True))

    def _find_outlier_clusters(self, assigned: Array) -> list[Array]:
        outliers = np.setdiff1d(np.flatnonzero(self._novelty >= MIN_OUTLIER_NOVELTY), assigned)
        if (cluster_count := min(len(outliers) // MEAN_OUTLIER_CLUSTER_SIZE, MAX_OUTLIER_CLUSTERS)) < 2:
            return []
        graph = NeighborGraph.from_points(self._graph.points[outliers.tolist()])
        clusters = (outliers[members] for members in _list_clusters(graph, cluster_count, 1, MIN_OUTLIER_CLUSTER_SIZE))
        return [members for members in clusters if self._compute_log_ratio(members) >= MIN_OUTLIER_LOG_RATIO]

    def _compute_log_ratio(self, members: Array) -> float:
        """Return the mean log ratio of new to base document frequency, over the cluster's most distinctive words."""
        cluster_shares = self._occurrences[members].mean(axis=0)
        weights = (cluster_shares * np.log(cluster_shares / self._shares + 1e-9)).clip(1e-9)
        word_ids = top_k_indices(weights, LOG_RATIO_WORD_COUNT)
        return float(np.average(self._log_ratios[word_ids], weights=weights[word_ids]))

    def _compute_drift(self, members: Array) -> float:
        """Return the mean dot product of two documents' residuals from their nearest base centroids."""
        vectors = self._vectors[members[:: len(members) // DRIFT_SAMPLE_SIZE + 1]].astype(np.float32)
        cosines = vectors @ self._centroids.T
        residuals = vectors - cosines.max(axis=1, keepdims=True) * self._centroids[cosines.argmax(axis=1)]
        pair_count = max(len(residuals) ** 2 - len(residuals), 1)
        return float((np.square(residuals.sum(axis=0)).sum() - np.square(residuals).sum()) / pair_count)


def _list_clusters(graph: NeighborGraph, cluster_count: int, restarts: int, min_size: int) -> list[Array]:
    labels = graph.assign_clusters(cluster_count, restarts).cpu().numpy()
    return [np.flatnonzero(labels == label) for label in np.flatnonzero(np.bincount(labels) >= min_size)]


def _compute_robust_z_scores(values: Array, min_spread: float) -> Array:
    deviations = values - np.median(values) if len(values) else values
    scores: Array = deviations / (MAD_SCALE * np.median(np.abs(np.append(deviations, 0))) + min_spread)
    return scores


def _merge_clusters(clusters: list[Array], points: Array, min_cosine: float) -> list[Array]:
    merged, centroids = list[Array](), list[Array]()
    for members in clusters:
        centroid = normalize_rows(points[members].mean(axis=0))
        if similar := [index for index, other in enumerate(centroids) if other @ centroid >= min_cosine]:
            merged[similar[0]] = np.append(merged[similar[0]], members)
        else:
            merged.append(members)
            centroids.append(centroid)
    return merged


def _merge_fragments(clusters: list[Array], points: Array, max_size: float) -> list[Array]:
    """Repeatedly merge the most similar pair of clusters that have at most `max_size` documents together."""
    clusters = list(clusters)
    while len(clusters) > 1:
        centroids = normalize_rows(np.array([points[members].mean(axis=0) for members in clusters]))
        sizes = np.array([len(members) for members in clusters])
        cosines = np.triu(centroids @ centroids.T * (sizes[:, None] + sizes <= max_size), 1)
        first, second = divmod(int(cosines.argmax()), len(clusters))
        if cosines[first, second] < MIN_FRAGMENT_MERGE_COSINE:
            break
        clusters[first] = np.append(clusters[first], clusters.pop(second))
    return clusters
