"""Training on corpora with unusual sizes, duplicates and phrases."""

import numpy as np
import pytest

from tests.support.synthetic import BACKGROUND_WORDS, create_synthetic_corpus, train_model
from topicd.models.document import Document
from topicd.models.topics.overlap import select_non_overlapping

FAST_OPTIONS = {"topics": 5, "context": "static", "steps": 100, "vector_epochs": 1}


def infer_topic_ids(model, synthetic_corpus):
    return model.infer([Document(" ".join(words)) for words in synthetic_corpus.words]).topic


@pytest.mark.parametrize("context", ["static", "full"])
def test_long_document_gets_dominant_topic_that_starts_late(synthetic_corpus, context):
    generator = np.random.default_rng(0)
    prefix = generator.choice(
        [*BACKGROUND_WORDS, *synthetic_corpus.words[0], *synthetic_corpus.words[1], *synthetic_corpus.words[2]], 10_000
    )
    text = " ".join([*prefix, *generator.choice(synthetic_corpus.words[4], 40_000)])
    trained = train_model([*synthetic_corpus.texts[:150], text], **FAST_OPTIONS | {"context": context})
    assert trained.scores.theta[-1].argmax() == infer_topic_ids(trained.model, synthetic_corpus)[4]
    assert trained.scores.theta[-1].max() > 0.5


@pytest.mark.parametrize(("document_count", "length", "batch_size"), [(40, 5, None), (201, 30, None), (65, 30, 32)])
def test_small_corpus_or_partial_batch_gives_finite_values(document_count, length, batch_size):
    trained = train_model(
        create_synthetic_corpus(document_count=document_count, document_length=length).texts,
        **FAST_OPTIONS,
        batch_size=batch_size,
    )
    values = np.concatenate([[t.share, t.coherence, *(w.weight for w in t.words)] for t in trained.model.topics])
    assert all(np.isfinite(array).all() for array in (trained.scores.theta, trained.model.vectors, values))
    assert trained.scores.theta.shape == (document_count, 5)


def test_duplicated_message_does_not_displace_other_topics(synthetic_corpus):
    message = "I am away until Monday and will answer your message about the bank loan when I am back at the office"
    trained = train_model([*synthetic_corpus.texts, *[message] * 400], **FAST_OPTIONS)
    assert len(set(infer_topic_ids(trained.model, synthetic_corpus))) == 5


@pytest.fixture(scope="module")
def phrase_texts(synthetic_corpus):
    """Return texts in which one topic has phrases, and a word in both singular and plural."""
    texts = [
        text.replace("credit", "credit card").replace("debt", "annual percentage rate")
        for text in synthetic_corpus.texts
    ]
    return [text.replace("loan", "loans", index % 3) for index, text in enumerate(texts)]


def test_top_words_include_phrases_and_exclude_overlapping_terms(synthetic_corpus, phrase_texts):
    model = train_model(phrase_texts, **FAST_OPTIONS).model
    topic = infer_topic_ids(model, synthetic_corpus)[3]
    words = {entry.word for entry in model.get_top_words(topic, 15, "distinctive")}
    assert {"credit card", "annual percentage rate"} <= words
    assert not words & {"credit", "card", "annual percentage", "rate"} and len(words & {"loan", "loans"}) == 1
    assert len({entry.word for entry in model.get_top_words(topic, 30, "probability")} & {"loan", "loans"}) == 1
    assert model.get_top_words(topic, 10, "distinctive") == model.topics[topic].words
    assert model.find_word_neighbors("Credit  Card", 1, "topic")[0].topic == topic


def test_phrases_can_be_disabled_and_never_span_punctuation_or_user_tokens(phrase_texts):
    assert not train_model(phrase_texts, **FAST_OPTIONS, phrases=False).model.vocabulary.phrases
    assert not train_model([text.replace(" ", ", ") for text in phrase_texts], **FAST_OPTIONS).model.vocabulary.phrases
    assert not train_model(
        [Document("", text.split()) for text in phrase_texts], **FAST_OPTIONS
    ).model.vocabulary.phrases


@pytest.mark.parametrize(
    ("language", "terms", "expected"),
    [
        ("en", ["cards", "car", "credit card", "card", "credit"], ["cards", "car", "credit"]),
        ("de", ["häuser", "haus", "hausarzt"], ["häuser", "hausarzt"]),
        ("zh", ["基金经理", "基金", "ac 米兰", "ac"], ["基金经理", "ac 米兰"]),
    ],
)
def test_term_that_overlaps_earlier_term_is_dropped(language, terms, expected):
    assert [terms[index] for index in select_non_overlapping(terms, [language])] == expected
