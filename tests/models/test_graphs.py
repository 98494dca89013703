"""NPMI, the word graphs and propagation, against values derived from Equations 6 to 13."""

from collections import Counter
from itertools import combinations
from math import log

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from tests.support.token_streams import build_token_stream
from topicd.models.gctm import graphs
from topicd.models.gctm.batches import split_rows
from topicd.models.gctm.graphs import (
    Edges,
    WordGCN,
    build_adjacency,
    build_word_graphs,
    compute_negative_cosine,
    compute_window_npmi,
)
from topicd.models.hyperparameters import Hyperparameters

CPU = torch.device("cpu")
# With windows of 2: {0,1} three times, {2,3} three times, {1,2} once. So p(0) = p(3) = 3/7 and p(1) = p(2) = 4/7.
DOCUMENTS = [[0, 1], [0, 1], [2, 3], [2, 3], [0, 1, 2, 3]]
RELATED = log((3 / 7) / (3 / 7 * 4 / 7)) / -log(3 / 7)
UNRELATED = log((1 / 7) / (4 / 7 * 4 / 7)) / -log(1 / 7)


def to_dense(edges, word_count):
    return torch.zeros(word_count, word_count).index_put_(tuple(edges.endpoints), edges.weight, accumulate=True).numpy()


def build_dense_graphs(documents, word_count, **settings):
    config = Hyperparameters(steps=1, vector_epochs=1, **settings)
    return [
        to_dense(edges, word_count)
        for edges in build_word_graphs(build_token_stream(documents), word_count, config, CPU)
    ]


def test_positive_graph_has_related_pairs_and_self_loops():
    positive, _ = build_dense_graphs(DOCUMENTS, 4, graph_window=2)
    expected = [[1, RELATED, 0, 0], [RELATED, 1, 0, 0], [0, 0, 1, RELATED], [0, 0, RELATED, 1]]
    np.testing.assert_allclose(positive, expected, atol=1e-6)


def test_negative_graph_has_only_unrelated_pairs_that_cooccur():
    _, negative = build_dense_graphs(DOCUMENTS, 4, graph_window=2)
    expected = np.zeros((4, 4))
    expected[1, 2] = expected[2, 1] = -UNRELATED
    np.testing.assert_allclose(negative, expected, atol=1e-6)


def test_thresholds_drop_weaker_edges():
    limits = {"positive_threshold": RELATED + 0.01, "negative_threshold": 0.01 - UNRELATED}
    positive, negative = build_dense_graphs(DOCUMENTS, 4, graph_window=2, **limits)
    np.testing.assert_array_equal(positive, np.eye(4))
    assert not negative.any()


def test_edge_is_retained_if_strongest_for_either_word(monkeypatch):
    monkeypatch.setattr(graphs, "MAX_EDGES_PER_WORD", 1)
    documents = [[0, 1]] * 6 + [[0, 2]] * 3 + [[1, 2]] * 2 + [[3]] * 100
    positive, _ = build_dense_graphs(documents, 4, graph_window=2)
    assert np.argwhere(np.triu(positive, 1)).tolist() == [[0, 1], [0, 2]]
    np.testing.assert_array_equal(positive, positive.T)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.integers(0, 5), max_size=14), min_size=1, max_size=5).filter(any), st.integers(2, 6))
def test_npmi_matches_brute_force_window_counts(documents, window):
    windows = [set(d[s : s + window]) for d in documents if d for s in range(max(len(d) - window + 1, 1))]
    marginal = Counter(word for words in windows for word in words)
    joint = Counter(pair for words in windows for pair in combinations(sorted(words), 2))
    n = len(windows)
    expected = {
        (i, j): log(c * n / (marginal[i] * marginal[j])) / -log(c / n) if c < n else 1 for (i, j), c in joint.items()
    }

    pairs, npmi = compute_window_npmi(build_token_stream(documents), 6, window, CPU)
    assert dict(zip(map(tuple, pairs.T.tolist()), npmi.tolist(), strict=True)) == pytest.approx(expected, abs=1e-4)


# The path 0 - 1 - 2, with weights 1 and 3: degrees are 1, 4 and 3.
PATH = Edges(torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]]), torch.tensor([1.0, 1, 3, 3]))
NORMALIZED_PATH = torch.tensor([[0, 0.5, 0], [0.5, 0, 3 / 12**0.5], [0, 3 / 12**0.5, 0]])


def test_normalization_adds_no_self_loops():
    np.testing.assert_allclose(build_adjacency(PATH, 3).to_dense(), NORMALIZED_PATH, atol=1e-6)


def test_two_layers_and_their_gradients_match_equations_9_and_10():
    torch.manual_seed(0)
    gcn = WordGCN(PATH, word_count=3, topic_count=2, layer_count=2)
    first, second = gcn.table, gcn.convolutions[0].lin.weight
    expected = (NORMALIZED_PATH @ (NORMALIZED_PATH @ first).relu() @ second.T).softmax(dim=0)
    torch.testing.assert_close(gcn(), expected)
    torch.testing.assert_close(*(torch.autograd.grad(beta[0, 0], [first, second]) for beta in (gcn(), expected)))


def test_propagation_weights_word_topics_by_tfidf():
    [bags] = split_rows(csr_array(np.array([[0.6, 0, 0.8], [0, 1, 0]], dtype=np.float32)), [0, 2], CPU)
    beta = torch.tensor([[0.5, 0.1], [0.3, 0.2], [0.2, 0.7]])
    torch.testing.assert_close(bags.multiply(beta), torch.tensor([[0.46, 0.62], [0.3, 0.2]]))


def test_negative_cosine_propagates_document_over_negative_graph():
    document = np.array([0.6, 0.8, 0], dtype=np.float32)
    sample = document @ NORMALIZED_PATH.numpy()
    expected = document @ sample / np.linalg.norm(sample)
    assert compute_negative_cosine(PATH, csr_array(document[None])) == pytest.approx(expected)


def test_npmi_is_independent_of_block_size(monkeypatch):
    stream = build_token_stream(np.random.default_rng(0).integers(8, size=(30, 12)).tolist())
    expected = compute_window_npmi(stream, 8, 4, CPU)
    monkeypatch.setattr(graphs, "_PAIRS_PER_BLOCK", 28)
    torch.testing.assert_close(compute_window_npmi(stream, 8, 4, CPU), expected)
