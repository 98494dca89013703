"""Top words, coherence and topic diagnostics."""

from dataclasses import replace
from itertools import product
from math import log

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from tests.support.synthetic import train_model
from topicd.models.document import Document
from topicd.models.hyperparameters import PAPER_TERM_SELECTION, TermSelection
from topicd.models.results import Topic, WeightedWord
from topicd.models.text.preprocessor import Preprocessor
from topicd.models.text.tokenizer import get_tokenizer
from topicd.models.text.vocabulary import Vocabulary
from topicd.models.topics.diagnostics import find_topic_warnings, match_topics
from topicd.models.topics.ranking import Ranking, rank_terms
from topicd.models.topics.recount import recount_topics
from topicd.models.topics.terms import CandidateTerms, TermOccurrences


def build_occurrences(rows):
    return TermOccurrences(csr_array(np.array(rows, dtype=np.float32)))


def build_terms(rows):
    count = len(rows[0])
    names = [f"w{index}" for index in range(count)]
    return CandidateTerms(
        names, count, np.arange(count), build_occurrences(rows), ["en"], np.zeros((count, 1)), None, np.ones(len(rows))
    )


def build_topic(topic_id, words, documents=10, coherence=0.3):
    top = [WeightedWord(word=word, weight=1) for word in words]
    return Topic(id=topic_id, key="", label="", share=0.1, documents=documents, coherence=coherence, words=top)


def test_coherence_is_mean_npmi_with_zero_for_pairs_that_never_cooccur():
    occurrences = build_occurrences([[2, 1, 0], [1, 0, 0], [0, 0, 1], [0, 0, 0]])
    assert occurrences.compute_coherence(np.arange(3)) == pytest.approx(
        log((1 / 4) / (2 / 4 * 1 / 4)) / -log(1 / 4) / 3
    )


def test_cooccurring_words_outrank_slightly_more_frequent_isolated_word():
    rows = np.zeros((200, 11))
    rows[:40, :10], rows[40:85, 10] = 1, 1
    theta = np.repeat(np.eye(2, dtype=np.float32), 100, axis=0)
    ranking = rank_terms(build_terms(rows), theta, TermSelection(reuse_weight=0, anchor_count=0))
    assert ranking.words[0].tolist() == list(range(11))
    assert (
        rank_terms(build_terms(rows), theta, TermSelection(reuse_weight=0)).words[0, 0] == 10
    )  # It has the highest weight.


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.integers(10, 60), st.integers(2, 6))
def test_ranking_has_unique_terms_and_non_increasing_weights(seed, word_count, topic_count):
    generator = np.random.default_rng(seed)
    theta = generator.dirichlet(np.ones(topic_count), 12).astype(np.float32)
    ranking = rank_terms(build_terms(generator.random((12, word_count)) < 0.2), theta, TermSelection())
    assert (np.sort(ranking.words) == np.arange(word_count)).all()
    assert (np.diff(ranking.weights) <= 0).all()


def assert_top_words_are_distinctive(word_lists, mark_documents, assignments):
    for topic_id, words in enumerate(word_lists):
        inside = np.equal(assignments, topic_id)
        for word in words:
            assert (
                mark_documents(word)[inside].any()
                and mark_documents(word)[inside].mean() > mark_documents(word)[~inside].mean()
            )


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.integers(0, 1000),
    st.integers(10, 80),
    st.integers(2, 8),
    st.sampled_from([TermSelection(), PAPER_TERM_SELECTION]),
)
def test_top_words_are_more_frequent_in_their_topic_than_elsewhere(seed, document_count, topic_count, selection):
    generator = np.random.default_rng(seed)
    theta = generator.dirichlet(np.ones(topic_count), document_count).astype(np.float32)
    rates = generator.beta(0.3, 2, (topic_count, 30))
    rows = generator.random((document_count, 30)) < rates[theta.argmax(axis=1)]
    rows[:2, 20:] = True  # Two long documents, whose words co-occur perfectly.
    copy_counts = generator.geometric(0.3, document_count)
    ranking = rank_terms(replace(build_terms(rows), copy_counts=copy_counts), theta, selection)
    assert (ranking.weights >= 0).all()
    word_lists = [ranking.get_top(topic_id, 1000)[0] for topic_id in range(topic_count)]
    for repeats in (1, copy_counts):
        repeated = rows.repeat(repeats, axis=0)
        assignments = theta.argmax(axis=1).repeat(repeats)
        assert_top_words_are_distinctive(word_lists, repeated.T.__getitem__, assignments)


def test_long_outlier_documents_do_not_supply_top_words():
    groups = (
        (["courier", "parcel"], ["late", "lost", "damaged"], ["monday", "friday", "weekend"]),
        (["login", "password"], ["expired", "rejected", "locked"], ["laptop", "tablet", "phone"]),
        (["tasty", "bland", "salty"], ["soup", "pasta", "curry"], ["lunch", "dinner"]),
    )
    instruments = "violin cello flute oboe trumpet tuba harp piano banjo drum clarinet bassoon"
    texts = [" ".join(words) for group in groups for words in product(*group)]
    texts += [f"We heard {instruments} at the concert", f"The shop sells {instruments} to schools"]
    model, scores, *_ = train_model(texts, topics=3)
    word_lists = [[entry.word for entry in topic.words] for topic in model.topics]
    assert all(word_lists) and set(instruments.split()).isdisjoint(
        " ".join(t.label for t in model.topics).lower().split()
    )
    assert_top_words_are_distinctive(word_lists, lambda word: np.array([word in text for text in texts]), scores.topic)
    for topic in model.topics:
        assert model.get_top_words(topic.id, 10, "distinctive") == topic.words
        assert all(entry.weight > 0 for entry in model.get_top_words(topic.id, 1000, "distinctive"))


def test_recount_drops_terms_that_are_not_distinctive_after_merge():
    words = ["refund", "late", "parcel", "login"]
    vocabulary = Vocabulary(
        words, 4, np.ones(4, np.float32), Preprocessor(False, np.zeros(0), get_tokenizer()), ["en"], ["late parcel"]
    )
    texts = ["refund late parcel", "refund", "late parcel", "refund", "login late", "login late"]
    ranking = Ranking(np.array([[1, 0, 4], [3, 1, 0]]), np.array([[3, 2, 1], [2, 1, 0]], np.float32))
    chunk = [Document(text) for text in texts], np.array([0, 0, 0, 0, 1, 1])
    filtered, coherences = recount_topics(vocabulary, ranking, np.array([0]), [chunk])
    assert [filtered.get_top(topic_id)[0].tolist() for topic_id in (0, 1)] == [[0, 4], [3, 1]]
    assert coherences == {0: pytest.approx(0)}  # Of four distinct documents, two have topic term and one has both.


def test_warnings_list_empty_incoherent_and_duplicate_topics():
    topics = [
        build_topic(0, "abcdefghij"),
        build_topic(1, "klmnopqrst", documents=0),
        build_topic(2, "abcdefgxyz"),
        build_topic(3, "abcdef1234", coherence=0.01),
    ]
    topics_by_code = {warning["code"]: warning["topics"] for warning in find_topic_warnings(topics)}
    assert topics_by_code == {"empty_topic": [1], "incoherent_topic": [3], "duplicate_topic": [0, 2]}


def test_topic_is_matched_at_dice_coefficient_of_one_half():
    first = np.array([0, 0, 0, 0, 1, 1, 1, 1, 2, 2])
    second = np.array([2, 2, 2, 2, 0, 0, 0, 1, 0, 2])
    assert match_topics(np.eye(3)[first], np.eye(3)[second]).tolist() == [True, True, False]
