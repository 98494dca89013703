import numpy as np
import pytest
import torch
from sklearn.metrics import adjusted_rand_score
from torch.nn.functional import normalize

from tests.support.synthetic import train_model
from topicd.models.clustering.partition import NeighborGraph
from topicd.models.clustering.topic_count import select_topic_count
from topicd.models.document import Document
from topicd.models.options import TrainingOptions
from topicd.models.text.corpus import read_corpus


def create_graph(sizes):
    """Return the graph of clusters with `sizes`, and each point's cluster."""
    torch.manual_seed(0)
    labels = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    points = normalize(torch.randn(len(sizes), 96)[labels] + 0.7 * torch.randn(len(labels), 96))
    return NeighborGraph.from_points(points), labels


@pytest.mark.parametrize("cluster_count", [2, 150, 400])
def test_auto_finds_cluster_count(cluster_count):
    graph, _ = create_graph([12] * cluster_count)
    count, candidates = select_topic_count(graph, "auto")
    assert count == pytest.approx(cluster_count, rel=0.15)
    assert count in [candidate.topics for candidate in candidates]


def test_small_clusters_beside_large_ones_stay_separate():
    sizes = [300, 150, 80, 40, 20, 20, 12, 12, 8, 8, 8, 8]
    graph, expected = create_graph(sizes)
    labels = graph.assign_clusters(select_topic_count(graph, "auto")[0])
    assert adjusted_rand_score(expected, labels) > 0.9
    assert len({int(labels[expected == cluster].mode().values) for cluster in range(len(sizes))}) == len(sizes)


def test_granularity_scales_count_within_limits():
    for sizes, expected in [([30] * 10, [4, 10, 20]), ([5, 5], [2, 2, 2])]:
        graph, _ = create_graph(sizes)
        assert [select_topic_count(graph, granularity)[0] for granularity in ("coarse", "auto", "fine")] == expected


@pytest.mark.parametrize("cluster_count", [2, 7, 25, 40])
def test_every_requested_cluster_has_documents(cluster_count):
    graph, _ = create_graph([20] * 4)
    sizes = graph.assign_clusters(cluster_count).bincount(minlength=cluster_count).tolist()
    assert min(sizes) > 0
    assert sizes == sorted(sizes, reverse=True)


def test_model_records_count_of_its_granularity(synthetic_corpus):
    model = train_model(synthetic_corpus.texts, granularity="fine", method="lda", steps=10, vector_epochs=1).model
    assert (model.manifest.options.topics, model.manifest.options.granularity) == (10, "auto")


def test_granularity_with_fixed_count_is_rejected():
    with pytest.raises(ValueError, match="granularity=fine needs topics=auto, not topics=5"):
        TrainingOptions(topics=5, granularity="fine")


def test_lexical_features_have_function_words_but_no_ignored_words(synthetic_corpus):
    def vectorize(prefixes):
        texts = [f"{prefixes[index % 2]} {text}" for index, text in enumerate(synthetic_corpus.texts)]
        corpus = read_corpus([*map(Document, texts)], TrainingOptions(language="en", stop_words=["acme", "globex"]))
        features = corpus.vectorize_lexically(np.arange(len(corpus.distinct_rows)))
        return (features @ features.T).toarray()

    baseline = vectorize(["", ""])
    np.testing.assert_allclose(baseline.diagonal(), 1, atol=1e-5)
    np.testing.assert_allclose(vectorize(["acme", "globex"]), baseline, atol=1e-5)
    difference = vectorize(["why was", "how to"]) - baseline
    assert difference[::2, ::2].mean() > difference[::2, 1::2].mean() + 0.005
