"""Topics for unlabelled texts: k-means whose centroids are anchored, with assignments smoothed over a graph."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn.functional import normalize

from topicd.models.arrays import Array, normalize_rows, sum_by_label
from topicd.models.clustering.partition import NeighborGraph
from topicd.models.device import multiply_sparse
from topicd.models.supervision.head import MIN_LOGIT

STEPS, COSINE_SCALE, ANCHOR_WEIGHT = 4, 9.0, 1.0
SMOOTHING_STEPS, NEIGHBOR_WEIGHT = 8, 0.95
MEMBERSHIP_SMOOTHING = 0.01
# At 1, all topics get the same size. Real topics differ in size, so the pull is partial.
BALANCE, BALANCE_STEPS = 0.8, 5
SUBCLUSTERS_PER_TOPIC, MIN_RELATIVE_LABEL_RATE, MIN_DISCOVERED_SIZE = 1.5, 0.3, 5
MIN_EXPECTED_LABELS, MAX_KNOWN_NEIGHBOR_FRACTION = 3, 0.25


class Seeds(NamedTuple):
    anchors: Array
    """A unit vector that each topic's centroid is pulled to, shape (topic_count, context_size)."""
    logits: Array
    """Other evidence for each text's topic, shape (text_count, topic_count)."""
    labels: Array
    """The same shape. A labelled text's row is positive for its topics, and any other is zero."""


def propagate_labels(graph: NeighborGraph, seeds: Seeds, balance: float = BALANCE) -> Array:
    """Return the memberships of the graph's sampled texts, shape (text_count, topic_count). A row sums to 1."""
    points = graph.points[graph.sample_rows]
    anchors, evidence, labels = (torch.from_numpy(array).to(points) for array in seeds)
    labelled = labels.any(dim=1).nonzero()[:, 0]
    labels, logits = normalize(labels[labelled], p=1), torch.addmm(evidence, points, anchors.T, alpha=COSINE_SCALE)
    for _ in range(STEPS):
        memberships = own = _balance_scores(logits, balance).index_copy_(0, labelled, labels)
        for _ in range(SMOOTHING_STEPS):
            memberships = torch.lerp(own, multiply_sparse(graph.adjacency, memberships), NEIGHBOR_WEIGHT).index_copy_(
                0, labelled, labels
            )
        memberships = normalize(memberships, p=1).clamp_(min=1e-12)
        centroids = normalize(normalize(memberships.square().T @ points) + ANCHOR_WEIGHT * anchors)
        logits = torch.addmm(evidence, points, centroids.T, alpha=COSINE_SCALE)
        logits += (memberships + MEMBERSHIP_SMOOTHING).log_()
    return normalize(memberships.square(), p=1).numpy(force=True)


def discover_clusters(graph: NeighborGraph, anchors: Array, labels: Array, count: int) -> Array:
    """Return each sampled text's cluster, from 0 to `count` - 1, or -1 if a topic of `anchors` accounts for it."""
    points, is_labelled = graph.points[graph.sample_rows].numpy(force=True), labels.any(axis=1)
    size = min(round((len(anchors) + count) * (SUBCLUSTERS_PER_TOPIC if is_labelled.any() else 1)), len(points))
    clusters = graph.assign_clusters(size, restarts=1)[graph.sample_rows].numpy(force=True)
    label_counts, sizes = np.bincount(clusters, is_labelled, size), np.bincount(clusters, minlength=size)
    is_known = label_counts > MIN_RELATIVE_LABEL_RATE * is_labelled.mean() * sizes
    cosines = anchors[~labels.any(axis=0)] @ normalize_rows(sum_by_label(points, clusters, size)).T
    is_known[linear_sum_assignment(cosines, maximize=True)[1]] = True
    # Where labels are few, part of a labelled topic may have none by chance. Its neighbors then reveal it.
    known_neighbors = np.bincount(clusters, is_known[clusters][graph.neighbors.numpy(force=True)].mean(axis=1), size)
    may_lack_labels = is_labelled.any() & (is_labelled.mean() * sizes < MIN_EXPECTED_LABELS)
    is_known |= may_lack_labels & (known_neighbors > MAX_KNOWN_NEIGHBOR_FRACTION * sizes)

    # If too few texts remain, those that are farthest from any anchor are added.
    is_candidate = ~is_known[clusters] & ~is_labelled
    order = np.lexsort(((points @ anchors.T).max(axis=1), ~is_candidate, is_labelled))
    pool = order[: min(max(is_candidate.sum(), MIN_DISCOVERED_SIZE * count), np.count_nonzero(~is_labelled))]
    discovered = np.full(len(points), -1)
    discovered[pool] = 0
    if count > 1:
        pool_graph = NeighborGraph.from_points(graph.points[graph.sample_rows[pool.tolist()]])
        discovered[pool] = pool_graph.assign_clusters(count).numpy(force=True)
    return discovered


def _balance_scores(logits: Tensor, balance: float) -> Tensor:
    """Return a softmax with each topic's total pulled to the mean, by unbalanced Sinkhorn iterations."""
    scores = logits.log_softmax(dim=1).clamp_(min=MIN_LOGIT).exp_()
    factors = torch.ones_like(scores[0])
    for _ in range(BALANCE_STEPS):
        totals = (scores @ factors).reciprocal_() @ scores
        factors = (len(scores) / len(factors) / totals).pow_(balance)
    return normalize(scores.mul_(factors), p=1)
