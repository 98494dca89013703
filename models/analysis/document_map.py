"""Two-dimensional positions of documents: t-SNE of a bounded sample, and interpolation between those landmarks."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from topicd.models.analysis.projection import project_to_plane
from topicd.models.arrays import Array, normalize_rows

MAX_COORDINATE = 10_000
OUTLIER = -1
MAX_LANDMARKS = 1200
PERPLEXITY = 15
# With a mild exaggeration, the layout converges within scikit-learn's minimum number of iterations.
TSNE_OPTIONS = {"max_iter": 250, "angle": 1, "early_exaggeration": 1.3}
TOPIC_WEIGHT = 0.5
"""The scale of the one-hot topic that is appended to a landmark's unit vector, so that a topic stays contiguous."""
NEIGHBOR_COUNT, DISTANCE_EXPONENT = 6, 3
MAX_BLOCK_SIZE = 2048
MAX_LABEL_CANDIDATES, LABEL_BANDWIDTH = 200, 0.04 * MAX_COORDINATE
MARGIN = 0.02


class Landmarks(NamedTuple):
    vectors: Array
    topics: Array
    positions: Array
    """From 0 to 1, shape (landmark_count, 2)."""
    spacing: float
    """The median distance between a landmark and its nearest ones on the map."""


def select_landmark_rows(topics: Array, digests: Array) -> Array:
    """Return a sample of rows, ascending. Up to half of it is divided equally among the topics.

    It is ordered by `digests`, so that erasing a document outside the sample does not change it.
    """
    order = np.lexsort((digests, topics))
    _, starts, sizes = np.unique(topics[order], return_index=True, return_counts=True)
    ranks = np.arange(len(order)) - np.repeat(starts, sizes)
    quota = max(1, MAX_LANDMARKS // 2 // len(sizes))
    return np.sort(order[np.lexsort((digests[order], ranks >= quota))[:MAX_LANDMARKS]])


def fit_landmarks(vectors: Array, topics: Array) -> Landmarks:
    """`vectors` has shape (row_count, dimension). `topics` are first topics, or OUTLIER."""
    vectors = _to_unit_vectors(vectors)
    indicators = topics[:, None] == np.unique(topics[topics != OUTLIER])
    features = np.hstack([vectors, TOPIC_WEIGHT * indicators], dtype=np.float32)
    features, rows = np.unique(features, axis=0, return_index=True)
    positions = project_to_plane(features, PERPLEXITY, **TSNE_OPTIONS)
    distances, _ = KDTree(positions).query(positions, k=[min(NEIGHBOR_COUNT, len(positions))])
    return Landmarks(vectors[rows], topics[rows], positions, min(float(np.median(distances)), MARGIN))


def compute_positions(landmarks: Landmarks, vectors: Array, topics: Array, digests: Array) -> Array:
    """Return integer coordinates from 0 to MAX_COORDINATE, shape (row_count, 2). Each row's are independent."""
    vectors = _to_unit_vectors(vectors)
    positions, jitter_scales = np.empty((len(vectors), 2)), np.empty((len(vectors), 1))
    for topic in np.unique(topics):
        # Searching only the topic's own landmarks divides the cost by the number of topics.
        is_candidate = (landmarks.topics == topic) | (topic == OUTLIER or topic not in landmarks.topics)
        topic_rows = np.flatnonzero(topics == topic)
        for rows in np.split(topic_rows, range(MAX_BLOCK_SIZE, len(topic_rows), MAX_BLOCK_SIZE)):
            positions[rows], jitter_scales[rows] = _interpolate_positions(landmarks, is_candidate, vectors[rows])
    positions += landmarks.spacing * jitter_scales * _to_normal_pairs(digests)
    scaled = (positions + MARGIN) / (1 + 2 * MARGIN)
    coordinates: Array = np.rint(scaled.clip(0, 1) * MAX_COORDINATE).astype(np.int16)
    return coordinates


def _to_unit_vectors(vectors: Array) -> Array:
    """Stored vectors are float16, in which the weights would overflow and the norms are inexact."""
    return normalize_rows(vectors.astype(np.float32))


def _interpolate_positions(landmarks: Landmarks, is_candidate: Array, vectors: Array) -> tuple[Array, Array]:
    """Return the weighted mean position of each vector's nearest landmarks, and the scale of its jitter."""
    distances = 1 - vectors @ landmarks.vectors[is_candidate].T
    neighbor_count = min(NEIGHBOR_COUNT, distances.shape[1])
    neighbors = np.argpartition(distances, neighbor_count - 1)[:, :neighbor_count]
    distances = np.take_along_axis(distances, neighbors, 1).clip(min=1e-3)
    positions = landmarks.positions[is_candidate][neighbors]
    offsets = positions - np.take_along_axis(positions, distances.argmin(1)[:, None, None], 1)
    # A neighbor that is far from the nearest one on the map would pull the mean into the gap between two clusters.
    proximity = 1 / (1 + np.square(np.square(offsets).sum(2) / (3 * landmarks.spacing + 1e-9) ** 2))
    weights = proximity * distances**-DISTANCE_EXPONENT
    weights /= weights.sum(1, keepdims=True)
    # A landmark and its duplicates get little jitter. The others fill the area between landmarks.
    return (weights[:, :, None] * positions).sum(1), 0.1 + 0.4 * (distances.min(1, keepdims=True) > 1e-2)


def _to_normal_pairs(digests: Array) -> Array:
    """Return two standard normal values for each 64-bit digest, by the Box-Muller transform, shape (row_count, 2)."""
    # The high bits are left out, since they order the landmark sample.
    radii, angles = (((digests >> shift) % 2**16 + 0.5) / 2**16 for shift in (0, 16))
    directions = np.column_stack([np.cos(2 * np.pi * angles), np.sin(2 * np.pi * angles)])
    pairs: Array = np.sqrt(-2 * np.log(radii))[:, None] * directions
    return pairs


def find_densest_position(positions: Array) -> Array:
    """Return the mode of `positions`, which are in random order. Their mean may lie between two clusters."""
    sample = positions[:MAX_LABEL_CANDIDATES].astype(np.float32)
    kernel = np.exp(-cdist(sample, sample, "sqeuclidean") / (2 * LABEL_BANDWIDTH**2))
    mode: Array = np.average(sample, 0, kernel[kernel.sum(1).argmax()]).round().astype(int)
    return mode


def compute_polygon_mask(positions: Array, vertices: Array) -> Array:
    """Return whether each position is inside the polygon, by the even-odd rule and as `d3.polygonContains` does."""
    is_inside = np.all((positions >= vertices.min(0)) & (positions <= vertices.max(0)), axis=1)
    x, y = positions[is_inside].T.astype(np.float64)
    has_odd_crossings = np.zeros(len(x), bool)
    for (x0, y0), (x1, y1) in zip(np.roll(vertices, 1, 0), vertices, strict=True):
        if y0 != y1:
            has_odd_crossings ^= ((y1 > y) != (y0 > y)) & (x < (x0 - x1) * (y - y1) / (y0 - y1) + x1)
    is_inside[is_inside.copy()] = has_odd_crossings
    return is_inside
