"""Selection of the topic count: one fine partition is merged step by step, and each step is scored."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from torch import Tensor

from topicd.models.clustering.partition import SUBCLUSTERS_PER_CLUSTER, NeighborGraph, sum_by_label
from topicd.models.options import MAX_TOPICS, Granularity

MIN_DOCUMENTS_PER_TOPIC, MIN_DOCUMENTS_PER_FINE_TOPIC = 10, 4  # on average
COUNT_STEP_FRACTION = 0.1
# Time grows with the largest count, so the search passes this one only if the selected count is near it.
INITIAL_MAX_COUNT, NEAR_MAX_COUNT = 300, 200
SILHOUETTE_OFFSET = 0.2  # Where topics overlap, silhouettes are noise near 0, so modularity should dominate.
# Modularity counts fewer neighbors in a smaller corpus, since a topic may have fewer documents than 30 neighbors.
DOCUMENTS_PER_SCORED_NEIGHBOR, MIN_SCORED_NEIGHBORS = 300, 4
# Of the counts within this many standard errors of the best score, the largest fuses the fewest subjects.
TIE_STANDARD_ERRORS = 6
COUNT_FACTORS: dict[Granularity, float] = {"coarse": 0.4, "auto": 1, "fine": 2}


class TopicCountScore(NamedTuple):
    topics: int  # These field names are public, in the `topic_candidates` metric.
    silhouette: float
    modularity: float
    score: float
    standard_error: float


def select_topic_count(graph: NeighborGraph, granularity: Granularity) -> tuple[int, list[TopicCountScore]]:
    """Return the count for `granularity`, and the scores of all that were evaluated, by ascending count."""
    sample_size = len(graph.sample_rows)
    max_count = min(max(sample_size // MIN_DOCUMENTS_PER_TOPIC, 2), MAX_TOPICS)
    candidates = _score_counts(graph, min(max_count, INITIAL_MAX_COUNT))
    if max_count > INITIAL_MAX_COUNT and _select_best_count(candidates) >= NEAR_MAX_COUNT:
        candidates = _score_counts(graph, max_count)
    count = round(COUNT_FACTORS[granularity] * _select_best_count(candidates))
    return max(min(count, sample_size // MIN_DOCUMENTS_PER_FINE_TOPIC, MAX_TOPICS), 2), candidates


def _select_best_count(candidates: list[TopicCountScore]) -> int:
    best = max(candidates, key=lambda candidate: candidate.score)
    min_score = best.score - TIE_STANDARD_ERRORS * best.standard_error
    return max(candidate.topics for candidate in candidates if candidate.score >= min_score)


def _score_counts(graph: NeighborGraph, max_count: int) -> list[TopicCountScore]:
    points, previous_count = graph.points[graph.sample_rows], int(SUBCLUSTERS_PER_CLUSTER * max_count)
    neighbors = graph.neighbors[:, : max(len(points) // DOCUMENTS_PER_SCORED_NEIGHBOR, MIN_SCORED_NEIGHBORS)]
    labels, candidates = graph.split_sample(previous_count), []
    for count in sorted(_iter_counts(max_count), reverse=True):
        labels = graph.refine_clusters(graph.merge_clusters(labels, previous_count, count), count, step_count=1)
        silhouettes, modularity = _compute_silhouettes(points, labels, count), _compute_modularity(neighbors, labels)
        silhouette, error = float(silhouettes.mean()), float(silhouettes.std()) / math.sqrt(len(points))
        weight = max(modularity, 0)
        candidates.append(
            TopicCountScore(
                count, silhouette, modularity, max(silhouette + SILHOUETTE_OFFSET, 0) * weight, error * weight
            )
        )
        previous_count = count
    return candidates[::-1]


def _iter_counts(max_count: int) -> Iterator[int]:
    count = 2
    while count < max_count:
        yield count
        count += max(int(COUNT_STEP_FRACTION * count), 1)
    yield max_count


def _compute_silhouettes(points: Tensor, labels: Tensor, cluster_count: int) -> Tensor:
    """Return each point's silhouette by cosine distance, which needs only each cluster's sum."""
    sizes = labels.bincount(minlength=cluster_count)
    cosines = points @ (sum_by_label(points, labels, cluster_count) / sizes.clamp(min=1)[:, None]).T
    own_sizes = sizes[labels]
    intra = 1 - (cosines.gather(1, labels[:, None])[:, 0] * own_sizes - 1) / (own_sizes - 1).clamp(min=1)
    nearest = 1 - cosines.scatter_(1, labels[:, None], -1).amax(dim=1)
    return (nearest - intra) / nearest.maximum(intra).clamp(min=1e-6)


def _compute_modularity(neighbors: Tensor, labels: Tensor) -> float:
    """Return the fraction of neighbors in a document's own cluster, minus its expectation in a random graph."""
    internal_fraction = (labels[neighbors] == labels[:, None]).float().mean()
    return float(internal_fraction - (labels.bincount() / len(labels)).square().sum())
