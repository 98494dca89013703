import numpy as np
import pytest

from topicd.models.adaptation.merging import build_merge_matrix, map_merged_ids, merge_topics
from topicd.models.analysis.comparison import compare_models
from topicd.models.document import Document
from topicd.models.fitted.serialization import load_stored_model, serialize_model
from topicd.models.text.preprocessor import Preprocessor
from topicd.models.text.tokenizer import get_tokenizer
from topicd.models.text.vocabulary import Vocabulary
from topicd.models.topics.ranking import Ranking
from topicd.models.topics.recount import recount_topics


def test_merged_ids_are_consecutive_and_ordered_by_lowest_member():
    assert map_merged_ids([[7, 5], [3, 0]], 9) == [0, 1, 2, 0, 3, 4, 5, 4, 6]


def test_merged_model_sums_theta_after_serialization_round_trip(trained, synthetic_corpus):
    parent, new_ids = trained.model, map_merged_ids([[1, 3]], 5)
    model = load_stored_model(serialize_model(merge_topics(parent, new_ids)), parent.encoders)
    old, new = (each.infer([Document(text) for text in synthetic_corpus.texts[:10]]) for each in (parent, model))
    np.testing.assert_allclose(new.theta, old.theta @ build_merge_matrix(new_ids), atol=1e-5)
    np.testing.assert_allclose(new.novelty, old.novelty, atol=1e-5)
    words = {entry.word for entry in model.topics[1].words}
    assert all(parent.topics[topic_id].words[0].word in words for topic_id in (1, 3))
    assert model.find_topic_neighbors(3, 5, "word") == parent.find_topic_neighbors(4, 5, "word")


def test_unrelated_models_are_matched_by_word_similarity(trained):
    model = trained.model
    unrelated = model.apply_edits({topic.key: {"key": f"other {topic.id}"} for topic in model.topics})
    pairs = [(pair.status, pair.topic, pair.other_topic) for pair in compare_models(model, unrelated)]
    assert pairs == [("same", topic, topic) for topic in range(5)]


def test_recount_reproduces_training_coherence(trained, synthetic_corpus):
    model, documents = trained.model, [Document(text) for text in synthetic_corpus.texts]
    assignments = trained.scores.theta.argmax(axis=1)
    chunks = [(documents, assignments), (documents[:50], assignments[:50])]
    _, coherences = recount_topics(model.vocabulary, model.ranking, np.arange(5), chunks)
    assert list(coherences.values()) == pytest.approx([topic.coherence for topic in model.topics], abs=0.01)


@pytest.mark.parametrize(("first", "second", "phrase"), [("card", "fee", "card fee"), ("東京", "大学", "東京大学")])
def test_phrase_is_counted_where_its_words_are_adjacent(first, second, phrase):
    preprocessor = Preprocessor(False, np.zeros(0, np.int64), get_tokenizer())
    vocabulary = Vocabulary([first, second, "x", "y"], 4, np.ones(4, np.float32), preprocessor, ["en"], [phrase])
    tokens = [[first, second, "x"], [second, "y", first], [second], ["y", first]]
    documents = [Document("", each) for each in tokens]
    ranking, chunk = Ranking(np.array([[4, 2], [3, 0]]), np.ones((2, 2))), (documents, np.array([0, 1, 1, 1]))
    assert recount_topics(vocabulary, ranking, np.array([0]), [chunk])[1] == {0: pytest.approx(1)}
