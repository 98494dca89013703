"""Several topics in one text, their spans, and outliers."""

from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.synthetic import train_model
from topicd.models.adaptation.merging import build_merge_matrix, merge_topics
from topicd.models.document import Document
from topicd.models.fitted.tags import merge_scores
from topicd.models.segments.spans import SpanFinder
from topicd.models.segments.words import WordSequence
from topicd.models.text.preprocessor import Preprocessor
from topicd.models.text.token_locator import TokenLocator
from topicd.models.text.tokenizer import SEPARATORS, get_tokenizer

SPACE = "rocket orbit launch satellite astronaut moon planet telescope"
COOKING = "recipe oven butter flour garlic onion bake sauce"
SOCCER = "goal striker referee league stadium penalty coach tournament"
ASPECTS = {
    "food": (["pasta", "steak", "pizza", "salad"], ["delicious", "bland", "overcooked", "tasty"]),
    "staff": (["waiter", "waitress", "host", "manager"], ["rude", "friendly", "attentive", "polite"]),
    "price": (["price", "bill", "cost", "check"], ["expensive", "cheap", "overpriced", "affordable"]),
}


def infer(model, *texts, outlier_threshold=None):
    return model.infer([Document(text) for text in texts], outlier_threshold)


def get_tagged_texts(model, text):
    [tags] = infer(model, text, outlier_threshold=1).topics
    return {tag.topic: [text[start:end] for start, end in tag.spans] for tag in tags}


@pytest.fixture(scope="module")
def reviews():
    rng = np.random.default_rng(0)
    clauses = [[f"the {noun} was {word}" for noun, word in product(*words)] for words in ASPECTS.values()]
    aspects = (rng.permutation(3)[: rng.integers(2, 4)] for _ in range(150))
    texts = [", but ".join(rng.choice(clauses[aspect]) for aspect in row) + "." for row in aspects]
    texts += ["Not sure", "not sure.", "No comment", "Nothing to add", "N/A", "No idea"] * 5
    return texts, train_model(texts, topics=3, boilerplate="keep", vector_epochs=1)


@pytest.mark.parametrize(
    ("prefix", "separator", "suffix"),
    [("", " ", ""), ("", ", and ", ""), ("<p>", "</p>\n<p>", "</p>"), ("<b>", "</b> &nbsp;— <i>", "</i>")],
)
def test_each_topic_of_a_text_gets_a_tag_with_its_span(trained, prefix, separator, suffix):
    first, second = f"🚀👩‍🚀 {SPACE}", f"{COOKING} 🍝"
    space, cooking = infer(trained.model, SPACE, COOKING, outlier_threshold=1).topic
    text = prefix + first + separator + second + suffix
    assert get_tagged_texts(trained.model, text) == {space: [first], cooking: [second]}


def test_theta_is_the_mixture_and_scores_do_not_fall(trained):
    scores = infer(trained.model, f"{SPACE}. {COOKING}. {SOCCER}.", SPACE, COOKING, SOCCER, outlier_threshold=1)
    mixed, *alone = scores.topics
    assert {tag.topic: tag.score for tag in mixed} == pytest.approx({tag.topic: tag.score for [tag] in alone}, abs=0.05)
    assert scores.theta[0, scores.topic[1:]].min() > 0.2


def test_segment_just_past_the_outlier_threshold_keeps_its_weight_in_theta(trained):
    def set_threshold(value):
        options = trained.model.manifest.options.model_copy(update={"outlier_threshold": value})
        return replace(trained.model, manifest=trained.model.manifest.model_copy(update={"options": options}))

    strict = set_threshold(float(infer(trained.model, SPACE, COOKING).novelty.max()) - 1e-4)
    assert infer(strict, SPACE, COOKING).topic.count(None) == 1
    text = f"{SPACE} {COOKING}"
    np.testing.assert_allclose(infer(strict, text).theta, infer(set_threshold(1.0), text).theta, atol=1e-6)


@settings(max_examples=10, derandomize=True, deadline=None)
@given(data=st.data())
def test_tags_are_independent_of_the_batch_and_ordered_by_theta(trained, data):
    parts = st.sampled_from([SPACE, COOKING, SOCCER, ". ", " and ", "\n", "<br>", " "]) | st.text(max_size=5)
    texts = data.draw(st.lists(st.lists(parts, max_size=6).map(" ".join), max_size=3))
    scores = infer(trained.model, *texts)
    for text, tags, theta in zip(texts, scores.topics, scores.theta, strict=True):
        [alone] = infer(trained.model, text).topics
        assert [tag._replace(score=pytest.approx(tag.score, abs=2e-4)) for tag in tags] == alone
        assert [theta[tag.topic] for tag in tags[:1]] in ([], [theta.max()])
        offsets = [0, *(offset for span in sorted(s for tag in tags for s in tag.spans) for offset in span), len(text)]
        assert offsets == sorted(offsets)


def test_merged_stored_tags_equal_the_merged_models(trained):
    texts = f"{SPACE}. {COOKING}. {SOCCER}.", COOKING
    scores, new_ids = infer(trained.model, *texts), [0, 0, 0, 0, 1]
    expected = infer(merge_topics(trained.model, new_ids), *texts).topics
    assert merge_scores(scores, build_merge_matrix(new_ids)).topics == expected
    assert sum(len(tag.spans) for tag in expected[0]) == 3 > len(expected[0])


def test_outlier_threshold_changes_tags_but_not_theta(trained, synthetic_corpus):
    texts = synthetic_corpus.texts[0], "My daughter played the violin beautifully at her school concert, by the moon"
    default, lenient, strict = (infer(trained.model, *texts, outlier_threshold=value) for value in (None, 1, 0))
    assert [[bool(tags) for tags in scores.topics] for scores in (default, lenient, strict)] == [
        [True, False],
        [True, True],
        [False, False],
    ]
    np.testing.assert_array_equal(default.theta, strict.theta)
    np.testing.assert_allclose(default.theta.sum(axis=1), 1, atol=1e-5)


def test_corpus_without_off_topic_documents_has_hardly_any_outliers(trained):
    assert trained.scores.topic.count(None) <= 0.01 * len(trained.scores.topic)


def test_reviews_are_learned_by_clause(reviews):
    texts, result = reviews
    assert result.model.manifest.options.unit == "clause"
    assert [len(tags) for tags in result.scores.topics[:150]] == [text.count(",") + 1 for text in texts[:150]]
    inferred = infer(result.model, *texts[:10])
    np.testing.assert_allclose(inferred.theta, result.scores.theta[:10], atol=1e-5)
    assert [[tag.spans for tag in tags] for tags in inferred.topics] == [
        [tag.spans for tag in tags] for tags in result.scores.topics[:10]
    ]


def test_frequent_non_answers_get_no_topic(reviews):
    _, result = reviews
    assert result.scores.topics[150:] == [[]] * 30
    assert infer(result.model, "I don't know", "nothing really", "", "?!").topics == [[]] * 4


def test_full_context_judges_a_text_without_known_words_by_meaning(reviews):
    scores = infer(reviews[1].model, "very pricey", "the bill was expensive", "my train is late", outlier_threshold=1)
    assert scores.known_words[0] == 0
    assert scores.topic[0] == scores.topic[1]
    assert scores.novelty[0] < scores.novelty[2]


def test_clauses_of_an_unspaced_script_have_exact_spans():
    clauses = ["这家餐厅的牛肉面非常好吃😋", "服务员的态度很差。", "价格有点太贵了"]
    documents = [Document(f"{clauses[0]}，但是{clauses[1]}{clauses[2]}")]
    preprocessor = Preprocessor(True, np.zeros(0, np.int64), get_tokenizer())
    sequence = WordSequence(preprocessor.tokenize(documents), ["zh"])
    extracted = SpanFinder(documents, sequence, preprocessor).extract_documents(sequence.split_clauses())
    assert [document.text for document in extracted] == clauses


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.lists(
        st.sampled_from(["word", "C++", "a@b.org", "中文分词", "，", ".", "-", " ", "\n", "7"]) | st.text(max_size=3)
    )
)
def test_token_offsets_match_word_spans(parts):
    text, tokenizer = "".join(parts), get_tokenizer()
    tokens, locator = list(tokenizer.split_tokens(text)), TokenLocator(tokenizer, text)
    offsets = list(map(locator.find_offset, range(len(tokens))))
    assert all(first <= second for first, second in pairwise(offsets))
    word_offsets = [offset for offset, token in zip(offsets, tokens, strict=True) if token not in SEPARATORS]
    assert word_offsets == [span.start for span in tokenizer.split_spans(text)]
