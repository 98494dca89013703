"""A text's novelty: the fraction of unseen texts like the training corpus's that the model fits better.

A good fit is a small distance: a nearby centroid of training texts, and few out-of-vocabulary words.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from topicd.models.arrays import Array, normalize_rows, sum_by_label
from topicd.models.results import Inference

MAX_CENTROIDS = 2048
TEXTS_PER_CENTROID = 5
MIN_CLUSTER_SIZE = 3  # The centroid of fewer documents would disclose them.
KMEANS_ITERATIONS = 3
SAMPLE_SIZE, MAX_HELD_OUT_DOCUMENTS, HELD_OUT_FRACTION = 15_000, 2000, 0.25
QUANTILE_COUNT = 201
_QUANTILE_LEVELS = np.linspace(0, 1, QUANTILE_COUNT)
_BLOCK_SIZE = 2048
FEATURE_MAXIMA = (1, 1, 2, 1)
# θ is sharper on the texts that the network was trained on, so only the models of 0.1.0 weigh its two features.
# Without the encoder, an unknown word is missing from the context vector, so it weighs more.
FEATURE_WEIGHTS = {"full": (0, 0, 1, 0.2), "static": (0, 0, 1, 0.5)}
INLIER_FRACTION, MIN_INLIER_RELATIVE_FIT = 0.97, 0.5  # of the training texts that shape the centroids
# The least novelty of an outlier, and its greatest fit relative to the median, so that a clean corpus has none.
# Without sentence embeddings, fits are noisier.
OUTLIER_LIMITS, WORD_MEAN_OUTLIER_LIMITS = (0.97, 0.65), (0.98, 0.5)


@dataclass(frozen=True)
class NoveltyScale:
    centroids: Array
    """The mean context vectors of small clusters of training texts, shape (centroid_count, context_size)."""
    feature_weights: Array
    quantiles: Array
    """Of a document's distance, which is the least of its segments'."""
    segment_quantiles: Array
    """Of a segment's distance. They differ from `quantiles` if the model was trained on clauses."""

    @classmethod
    def fit(
        cls, scores: Inference, oov_rates: Array, rows: Array, parents: Array, context: str, base: Self | None = None
    ) -> Self:
        """Fit on the texts in `rows`. `parents` has each text's document, and whole documents are held out."""
        generator = np.random.default_rng(0)
        ranks = generator.permutation(parents.max() + 1)[parents]
        rows = rows[np.argsort(ranks[rows], kind="stable")][:SAMPLE_SIZE]
        document_starts = np.flatnonzero(np.diff(parents[rows], prepend=-1))
        held_out_count = int(np.clip(HELD_OUT_FRACTION * len(document_starts), 1, MAX_HELD_OUT_DOCUMENTS))
        split = min([*document_starts, len(rows)][held_out_count], len(rows) // 2)
        held_out, points = rows[:split], scores.vectors[rows].astype(np.float32)
        order = split + generator.permutation(len(rows) - split)
        sums = _sum_clusters(points[order], parents[rows[order]])
        base_centroids = base.centroids if base else sums[:0]

        weights = base.feature_weights if base else np.array(FEATURE_WEIGHTS[context], np.float32)
        centroids = np.vstack([normalize_rows(sums), base_centroids])
        distances = _compute_features(scores.theta[held_out], points[:split], oov_rates[held_out], centroids) @ weights
        document_distances = np.minimum.reduceat(distances, document_starts[document_starts < split])
        quantiles = np.array([np.quantile(values, _QUANTILE_LEVELS) for values in (document_distances, distances)])
        quantiles[:, [0, -1]] = 0, weights @ FEATURE_MAXIMA  # the theoretical range, so that extreme scores do not tie
        if base:  # The new corpus may be narrower than the base model's, whose subjects must still fit.
            quantiles = np.maximum(quantiles, [base.quantiles, base.segment_quantiles])

        inliers = np.flatnonzero(distances <= np.quantile(distances, INLIER_FRACTION))
        labels = (points[inliers] @ centroids[: len(sums)].T).argmax(axis=1)
        sums += _sum_document_means(points[inliers], parents[held_out[inliers]], labels, len(sums))[0]
        centroids = generator.permutation(np.vstack([normalize_rows(sums), base_centroids]))[: 2 * MAX_CENTROIDS]
        return cls(centroids, weights, *quantiles.astype(np.float32))

    @property
    def median_distance(self) -> float:
        return float(self.quantiles[QUANTILE_COUNT // 2])

    def select_outlier_threshold(self, *, has_sentences: bool) -> float:
        min_threshold, max_relative_fit = OUTLIER_LIMITS if has_sentences else WORD_MEAN_OUTLIER_LIMITS
        median_fit = np.maximum(1 - self.quantiles[QUANTILE_COUNT // 2], 0)
        novelty = self.rank_documents(1 - max_relative_fit * median_fit)
        return max(round(float(novelty), 5), min_threshold)

    def compute_distances(self, scores: Inference, oov_rates: Array) -> Array:
        distances = np.empty(len(oov_rates), dtype=np.float32)
        for start in range(0, len(oov_rates), _BLOCK_SIZE):
            rows = slice(start, start + _BLOCK_SIZE)
            features = _compute_features(scores.theta[rows], scores.vectors[rows], oov_rates[rows], self.centroids)
            distances[rows] = features @ self.feature_weights
        return distances

    def rank_documents(self, distances: Array) -> Array:
        """Return the novelty of documents with `distances`."""
        return np.asarray(np.interp(distances, self.quantiles, _QUANTILE_LEVELS), np.float32)

    def rank_segments(self, distances: Array) -> Array:
        return np.asarray(np.interp(distances, self.segment_quantiles, _QUANTILE_LEVELS), np.float32)


def _compute_features(theta: Array, vectors: Array, oov_rates: Array, centroids: Array) -> Array:
    """Return shape (text_count, feature_count). Each feature ranges from 0 to its entry in FEATURE_MAXIMA."""
    top_theta = np.sort(theta, axis=1)[:, -3:]
    nearest = (vectors.astype(np.float32) @ centroids.T).max(axis=1)
    return np.array([1 - top_theta[:, -1], 1 - top_theta.sum(axis=1), 1 - nearest, oov_rates]).T


def _sum_clusters(points: Array, parents: Array) -> Array:
    """Return the sums of small clusters. They omit the corpus's own outliers, which would otherwise fit their own.

    `parents` has each point's document. Each cluster has points of at least MIN_CLUSTER_SIZE documents.
    """
    import torch  # Only training fits a scale, and the API must start without torch.

    from topicd.models.clustering.partition import run_kmeans

    count, tensor = min(max(len(points) // TEXTS_PER_CENTROID, 1), MAX_CENTROIDS), torch.from_numpy(points)
    labels = run_kmeans(tensor, tensor[:count], KMEANS_ITERATIONS, MIN_CLUSTER_SIZE).numpy()
    cosines = (points * normalize_rows(sum_by_label(points, labels, count)[labels] - points)).sum(axis=1)
    lowest, median = np.quantile(cosines, [1 - INLIER_FRACTION, 0.5], method="lower")
    is_inlier = cosines >= max(lowest, MIN_INLIER_RELATIVE_FIT * median)
    sums, document_counts = _sum_document_means(points[is_inlier], parents[is_inlier], labels[is_inlier], count)
    sums = sums[document_counts >= MIN_CLUSTER_SIZE]
    return sums if len(sums) else _sum_document_means(points, parents, np.zeros_like(labels), 1)[0]


def _sum_document_means(points: Array, parents: Array, labels: Array, label_count: int) -> tuple[Array, Array]:
    """Return each cluster's sum and document count. A document's points in a cluster have a total weight of 1.

    Otherwise a document with many clauses would dominate the centroid, which would disclose it.
    """
    keys, inverse, point_counts = np.unique(parents * label_count + labels, return_inverse=True, return_counts=True)
    sums = sum_by_label(points / point_counts[inverse, None].astype(np.float32), labels, label_count)
    return sums, np.bincount(keys % label_count, minlength=label_count)
