"""Document clusters on a nearest-neighbor graph.

Each document's vector is repeatedly averaged with its neighbors'. This contracts dense regions, so that k-means
separates topics and does not split them. k-means over-partitions, and agglomeration then merges its subclusters.
Finally, documents on a border move to their neighbors' cluster.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from topicd.models.arrays import Array
from topicd.models.clustering.linkage import merge_by_linkage
from topicd.models.clustering.neighbors import build_adjacency, find_neighbors
from topicd.models.device import find_nearest_centroids, multiply_dense, multiply_sparse

MAX_GRAPH_DOCUMENTS = 16_000  # The neighbor search is quadratic, so a larger corpus is sampled.
# Smoothing must not reach beyond a cluster's width, so the step count follows the mean cluster size.
MAX_SMOOTHING_STEPS, CLUSTER_SIZE_PER_SMOOTHING_STEP = 12, 13
SUBCLUSTERS_PER_CLUSTER, KMEANS_ITERATIONS, KMEANS_DIMENSIONS = 1.5, 15, 128
SPLIT_ITERATIONS = 4
# Votes are weighted by cluster size ** SIZE_EXPONENT, so that a large cluster does not absorb a small one.
REFINEMENT_STEPS, SIZE_EXPONENT, MIN_RETAINED_FRACTION = 8, -0.3, 0.3
CENTROID_WEIGHT = 4  # Votes are also weighted by exp(CENTROID_WEIGHT × the cosine with the centroid).
# Initialization noise averages out over many clusters, so restarts stop once they have produced this many.
DEFAULT_RESTARTS, MAX_RESTART_CLUSTERS = 4, 400
TIE_BREAK_WEIGHT = 1e-4  # of the points' cosines, which decide where subclusters share no edge
MIN_INIT_SAMPLE_SIZE, INIT_POINTS_PER_CLUSTER, INIT_CANDIDATE_COUNT = 2000, 10, 12
_PREVIOUS_CENTROID_WEIGHT = 1e-6  # keeps the centroid of an empty cluster defined


@dataclass(frozen=True)
class NeighborGraph:
    points: Tensor  # context vectors, shape (document_count, context_size)
    sample_rows: Tensor
    neighbors: Tensor  # indexes in the sample, nearest first, shape (sample_size, neighbor_count)
    adjacency: Tensor  # sparse and normalized, shape (sample_size, sample_size)

    @classmethod
    def from_points(cls, points: Tensor, vectorize: Callable[[Array], csr_array] | None = None) -> Self:
        """`vectorize` returns unit-length lexical features for ascending indexes, which also decide the neighbors."""
        sample_rows = torch.randperm(len(points), device=points.device)[:MAX_GRAPH_DOCUMENTS].sort().values
        features = vectorize(sample_rows.cpu().numpy()) if vectorize else None
        neighbors, similarities = find_neighbors(points[sample_rows], features)
        return cls(points, sample_rows, neighbors, build_adjacency(neighbors, similarities))

    def assign_clusters(self, cluster_count: int, restarts: int = DEFAULT_RESTARTS) -> Tensor:
        """Return each document's label, shape (document_count,). Clusters are ordered by descending size."""
        sample_labels = self._partition_sample(cluster_count, restarts)
        order = sample_labels.bincount(minlength=cluster_count).argsort(descending=True, stable=True)
        sample_labels = order.argsort()[sample_labels]
        centroids = normalize(sum_by_label(self.points[self.sample_rows], sample_labels, cluster_count))
        labels = find_nearest_centroids(self.points, centroids)
        labels[self.sample_rows] = sample_labels
        return labels

    def smooth_labels(self, labels: Tensor, cluster_count: int) -> Tensor:
        """Return the mean of each document's label and its neighbors', shape (document_count, cluster_count)."""
        memberships = one_hot(labels, cluster_count).float()
        members = memberships[self.sample_rows]
        memberships[self.sample_rows] = normalize(members + multiply_sparse(self.adjacency, members), p=1)
        return memberships

    def split_sample(self, subcluster_count: int) -> Tensor:
        """Return the labels of a quick, fine partition, shape (sample_size,)."""
        points = _reduce_dimensions(normalize(multiply_sparse(self.adjacency, self.points[self.sample_rows])))
        return run_kmeans(points, initialize_centroids(points, subcluster_count), SPLIT_ITERATIONS)

    def merge_clusters(self, labels: Tensor, source_count: int, cluster_count: int) -> Tensor:
        """Return the sample's `labels`, with the most strongly connected of `source_count` clusters merged."""
        sizes = labels.bincount(minlength=source_count).float()
        sums = sum_by_label(self.points[self.sample_rows], labels, source_count)
        links = sum_by_label(self._link_to_clusters(labels, source_count), labels, source_count)
        links += TIE_BREAK_WEIGHT / len(labels) * (sums @ sums.T + sizes.outer(sizes))
        groups = merge_by_linkage(links.cpu().numpy(), sizes.cpu().numpy(), cluster_count)
        return torch.from_numpy(groups).to(labels.device)[labels]

    def refine_clusters(self, labels: Tensor, cluster_count: int, step_count: int) -> Tensor:
        """Return the sample's `labels` after each document has moved to the cluster of most of its neighbors."""
        points = self.points[self.sample_rows]
        min_sizes = MIN_RETAINED_FRACTION * labels.bincount(minlength=cluster_count)
        for _ in range(step_count):
            votes = self._link_to_clusters(labels, cluster_count)
            votes *= labels.bincount(minlength=cluster_count).clamp(min=1) ** SIZE_EXPONENT
            votes *= (points @ (CENTROID_WEIGHT * normalize(sum_by_label(points, labels, cluster_count)).T)).exp_()
            moved = votes.max(dim=1).indices
            # The cluster count is fixed, so a cluster that would dissolve keeps its documents.
            is_dissolving = labels[moved == labels].bincount(minlength=cluster_count) < min_sizes
            labels = torch.where(is_dissolving[labels], labels, moved)
        return labels

    @cached_property
    def _edge_sources(self) -> Tensor:
        return torch.repeat_interleave(self.adjacency.crow_indices().diff())

    def _link_to_clusters(self, labels: Tensor, cluster_count: int) -> Tensor:
        """Return the weight of each sampled document's edges to each cluster, shape (sample_size, cluster_count)."""
        cells, weights = (
            cluster_count * self._edge_sources + labels[self.adjacency.col_indices()],
            self.adjacency.values(),
        )
        return weights.new_zeros(len(labels) * cluster_count).index_add_(0, cells, weights).view(len(labels), -1)

    def _partition_sample(self, cluster_count: int, restarts: int) -> Tensor:
        points = self.points[self.sample_rows]
        for _ in range(min(len(points) // (CLUSTER_SIZE_PER_SMOOTHING_STEP * cluster_count), MAX_SMOOTHING_STEPS)):
            points = normalize(multiply_sparse(self.adjacency, points))
        points = _reduce_dimensions(points)
        restarts = min(restarts, math.ceil(MAX_RESTART_CLUSTERS / cluster_count))
        partitions = (self._partition_points(points, cluster_count) for _ in range(restarts))
        best = max(partitions, key=lambda labels: float(sum_by_label(points, labels, cluster_count).norm(dim=1).sum()))
        return self.refine_clusters(best, cluster_count, REFINEMENT_STEPS)

    def _partition_points(self, points: Tensor, cluster_count: int) -> Tensor:
        subcluster_count = min(int(SUBCLUSTERS_PER_CLUSTER * cluster_count), len(points))
        labels = run_kmeans(points, initialize_centroids(points, subcluster_count), KMEANS_ITERATIONS)
        return self.merge_clusters(labels, subcluster_count, cluster_count)


def sum_by_label(rows: Tensor, labels: Tensor, label_count: int) -> Tensor:
    """Return shape (label_count, dimension)."""
    return rows.new_zeros(label_count, rows.shape[1]).index_add_(0, labels, rows)


def _reduce_dimensions(points: Tensor) -> Tensor:
    axes = torch.linalg.eigh(multiply_dense(points.T, points).double()).eigenvectors[:, -KMEANS_DIMENSIONS:]
    return normalize(multiply_dense(points, axes.float()))


def initialize_centroids(points: Tensor, cluster_count: int) -> Tensor:
    """Return centroids chosen by greedy k-means++, shape (cluster_count, dimension)."""
    sample_size = max(MIN_INIT_SAMPLE_SIZE, INIT_POINTS_PER_CLUSTER * cluster_count)
    sample = points[torch.randperm(len(points), device=points.device)[:sample_size]]
    centroids = sample[:cluster_count].clone()
    distance = 1 - sample @ centroids[0]
    for cluster in range(1, cluster_count):
        candidates = sample[torch.multinomial(distance.clamp(min=1e-9), INIT_CANDIDATE_COUNT, replacement=True)]
        distances = torch.minimum(distance, 1 - candidates @ sample.T)
        best = distances.sum(dim=1).argmin(dim=0, keepdim=True)  # A scalar index would be copied from the GPU.
        centroids[cluster], distance = candidates[best][0], distances[best][0]
    return centroids


def run_kmeans(points: Tensor, centroids: Tensor, iteration_count: int, min_size: int = 0) -> Tensor:
    """Return each unit-length point's label by spherical k-means. Each iteration drops clusters below `min_size`."""
    for _ in range(iteration_count):
        labels = find_nearest_centroids(points, centroids)
        centroids = normalize((_PREVIOUS_CENTROID_WEIGHT * centroids).index_add_(0, labels, points))
        if min_size:
            centroids = centroids[labels.bincount(minlength=len(centroids)) >= min_size]
    return labels
