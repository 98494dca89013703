import numpy as np
import pytest
from scipy.spatial import KDTree

from topicd.models.analysis import document_map
from topicd.models.analysis.document_map import OUTLIER
from topicd.models.arrays import normalize_rows


def create_digests(count):
    return np.random.default_rng(0).integers(-(2**63), 2**63, count)


def compute_map(vectors, topics):
    vectors, digests = vectors.astype(np.float16), create_digests(len(topics))
    rows = document_map.select_landmark_rows(topics, digests)
    landmarks = document_map.fit_landmarks(vectors[rows], topics[rows])
    return document_map.compute_positions(landmarks, vectors, topics, digests)


def test_interpolated_positions_separate_clusters_within_topics(monkeypatch):
    monkeypatch.setattr(document_map, "MAX_LANDMARKS", 150)
    rng, clusters = np.random.default_rng(0), np.arange(6000) % 6
    vectors = normalize_rows(rng.normal(size=(6, 16))[clusters] + 0.3 * rng.normal(size=(6000, 16)))
    positions = compute_map(vectors, np.where(np.arange(6000) % 49, clusters // 3, OUTLIER))
    neighbors = KDTree(positions).query(positions, k=[2])[1].ravel()
    assert np.mean(clusters[neighbors] == clusters) > 0.98
    assert len(np.unique(positions, axis=0)) > 5900


def test_landmarks_cover_rare_topic_and_ignore_removal_of_other_rows():
    topics, digests = np.repeat([0, 1], [50_000, 3]), create_digests(50_003)
    rows = document_map.select_landmark_rows(topics, digests)
    assert np.bincount(topics[rows]).tolist() == [document_map.MAX_LANDMARKS - 3, 3]
    remaining = np.union1d(rows, np.arange(0, 50_000, 2))
    assert np.array_equal(remaining[document_map.select_landmark_rows(topics[remaining], digests[remaining])], rows)


@pytest.mark.parametrize(("distinct_count", "topic"), [(1, 0), (2, OUTLIER), (4, 0)])
def test_few_distinct_vectors_get_distinct_positions(distinct_count, topic):
    positions = compute_map(np.eye(4)[np.arange(20) % distinct_count], np.full(20, topic))
    assert positions.min() >= 0 and positions.max() <= document_map.MAX_COORDINATE
    assert len(np.unique(positions[:distinct_count], axis=0)) == distinct_count


def test_polygon_mask_excludes_concavity():
    vertices = np.array([[0, 0], [10, 0], [10, 10], [5, 4], [0, 10]])
    positions = np.array([[5, 2], [5, 8], [1, 7], [9, 7], [11, 5]])
    assert document_map.compute_polygon_mask(positions, vertices).tolist() == [True, False, True, True, False]
