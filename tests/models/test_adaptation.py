import re
from statistics import mode
from unittest.mock import Mock

import numpy as np
import pytest
from pydantic import ValidationError
from sklearn.metrics import roc_auc_score

from tests.support.bilingual import generate_messages
from tests.support.synthetic import BACKGROUND_WORDS, create_synthetic_corpus, train_model
from topicd.core.services.topic_edits import split_edits
from topicd.models.adaptation.merging import merge_topics
from topicd.models.adaptation.new_topics import _merge_fragments
from topicd.models.adaptation.token_windows import select_token_windows
from topicd.models.analysis.comparison import compare_models
from topicd.models.document import Document
from topicd.models.errors import InvalidInputError
from topicd.models.fitted.serialization import load_stored_model, serialize_model
from topicd.models.hyperparameters import Hyperparameters
from topicd.models.options import TrainingOptions, resolve_update_options
from topicd.models.training.update_selection import select_update_documents

FAST_OPTIONS = {"context": "static", "steps": 100, "vector_epochs": 1}


def select_texts(corpus, *labels):
    return [text for text, label in zip(corpus.texts, corpus.labels, strict=True) if label in labels]


def infer_topics(model, texts):
    return model.infer([Document(text) for text in texts], outlier_threshold=1).topic


def get_top_words(topic):
    return [entry.word for entry in topic.words]


def reload_model(model):
    return load_stored_model(serialize_model(model), model.encoders)


def generate_mixed_texts(count, seed, length):
    """Each text has two topics in equal proportion, so that many are near a decision boundary, and one rare word."""
    generator, topic_words = np.random.default_rng(seed), create_synthetic_corpus(document_count=0).words
    pools = (np.append(generator.choice(topic_words, 2), BACKGROUND_WORDS) for _ in range(count))
    return [" ".join([*generator.choice(pool, length), f"item{generator.integers(count)}"]) for pool in pools]


def assert_retained(base, model, old_texts):
    assert np.mean(np.equal(infer_topics(model, old_texts), infer_topics(base, old_texts))) >= 0.95
    for old, new in zip(base.topics, model.topics, strict=True):
        assert len({*get_top_words(old)} & {*get_top_words(new)}) >= 0.7 * len(old.words)


@pytest.fixture(scope="module")
def base(synthetic_corpus):
    return train_model(select_texts(synthetic_corpus, 0, 1, 2), topics=3, **FAST_OPTIONS).model


def test_seeded_topics_get_first_ids_and_unknown_words_are_substituted_or_reported(synthetic_corpus):
    seeds = ["physician, Nurses, qzxv", "rocket, orbit"]
    trained = train_model(synthetic_corpus.texts, topics=5, seed_topic=seeds, **FAST_OPTIONS)

    topics = [mode(infer_topics(trained.model, select_texts(synthetic_corpus, label))) for label in (4, 0, 1, 2, 3)]
    assert topics[:2] == [0, 1]
    assert set(topics[2:]) == {2, 3, 4}
    details = {warning["code"]: warning["detail"] for warning in trained.warnings}
    assert "replaced by 'doctor'" in details["seed_word_replaced"]
    assert "'qzxv'" in details["seed_word_unknown"]


def test_seed_splits_its_topic_from_a_broader_one(synthetic_corpus):
    model = train_model(synthetic_corpus.texts, topics=2, seed_topic=["oven, garlic"], **FAST_OPTIONS).model
    assert (
        np.mean(np.equal(infer_topics(model, synthetic_corpus.texts), np.not_equal(synthetic_corpus.labels, 1))) > 0.95
    )


def test_seed_words_take_effect_regardless_of_separator_case_or_frequency(synthetic_corpus):
    # "the" is a stop word, "hello" is over max_df, and "quasar" is under min_df.
    texts = [
        f"{text} {'the ' * 3 * (label == 3)}{'hello ' * (6 if label == 2 else 1)}"
        for text, label in zip(synthetic_corpus.texts, synthetic_corpus.labels, strict=True)
    ]
    texts[0] += " quasar quasar"
    seeds = ["Nurse SURGERY", "oven; garlic|flour", "the", "hello", "quasar"]
    trained = train_model(texts, topics=5, seed_topic=seeds, **FAST_OPTIONS)

    assignments, labels = np.array(trained.scores.topic), np.array(synthetic_corpus.labels)
    assert [mode(assignments[labels == label]) for label in (4, 1, 3, 2, 0)] == [0, 1, 2, 3, 4]
    assert {"the", "hello", "quasar"} <= {*trained.model.vocabulary.words}
    assert [(warning["code"], warning["topics"]) for warning in trained.warnings] == [("seed_not_effective", [3])]


def test_seed_collects_documents_across_clusters_and_reports_low_recall():
    corpus = create_synthetic_corpus(document_count=600, document_length=10)
    extras = ["waiter", "staff", "room service", "room"] + [""] * 19
    texts = [f"{text} hello {extras[index % 23]}" for index, text in enumerate(corpus.texts)]
    seeds = ["waiter staff and room service", "12345", "hello"]
    trained = train_model(texts, topics=6, seed_topic=seeds, context="static", vector_epochs=1)

    recalls = [np.mean(np.equal(trained.scores.topic[index::23], 0)) for index in range(4)]
    assert min(recalls[:3]) > 0.5 > recalls[3]
    assert [(warning["code"], warning["topics"]) for warning in trained.warnings] == [
        ("seed_stop_word", [0]),
        ("seed_word_unknown", [1]),
        ("seed_not_effective", [1]),
        ("seed_not_effective", [2]),
    ]
    assert "'hello': it is in 100% of all documents" in trained.warnings[-1]["detail"]


def test_more_seeds_than_topics_are_rejected():
    with pytest.raises(ValidationError, match="Raise topics"):
        TrainingOptions(topics=2, seed_topic=["a", "b", "c"])


def test_update_retains_base_topics_and_appends_new_ones(base, synthetic_corpus):
    edited = base.apply_edits({base.topics[1].key: {"label": "Mine"}})
    model = train_model(synthetic_corpus.texts, base=edited, **FAST_OPTIONS).model

    assert [topic.key for topic in model.topics[:3]] == [topic.key for topic in edited.topics]
    assert model.topics[1].label == "Mine"
    old = select_texts(synthetic_corpus, 0, 1, 2)
    assert np.mean(np.equal(infer_topics(model, old), infer_topics(base, old))) >= 0.98
    assert sorted([*set(infer_topics(model, select_texts(synthetic_corpus, label)))] for label in (3, 4)) == [[3], [4]]
    assert len(model.topics) == 5


def test_update_counts_each_token_of_learned_documents_once(base, synthetic_corpus):
    is_learned = np.less(synthetic_corpus.labels, 3)
    model = train_model(synthetic_corpus.texts, base=base, is_learned=is_learned, **FAST_OPTIONS).model

    assert (len(model.topics), model.training_document_count) == (5, len(synthetic_corpus.texts))
    counts = model.vocabulary.vectorize(map(Document, synthetic_corpus.texts)).counts
    is_base_word = np.isin(model.vocabulary.words, base.vocabulary.words)
    assert model.word_counts[:, is_base_word].sum() == pytest.approx(counts[:, is_base_word].sum(), rel=0.02)
    np.testing.assert_array_equal(model.word_counts.sum(axis=0)[~is_base_word], counts.sum(axis=0)[~is_base_word])


@pytest.mark.parametrize(
    ("labels", "options", "reads_all"),
    [
        ((0, 1, 2), {}, False),
        ((0, 1, 2), {"topics": 3}, False),
        ((0, 1, 2), {"topics": 4}, True),
        ((0, 1, 2), {"label_column": "team"}, True),
        ((3, 4), {}, True),
        ((), {}, True),
    ],
)
def test_update_reads_all_learned_documents_only_for_new_subjects_or_options(base, labels, options, reads_all):
    new_texts = select_texts(create_synthetic_corpus(seed=1), *labels)
    documents = [Document(text) for text in ["learned"] * 2000 + new_texts]
    is_learned = np.arange(len(documents)) < 2000
    resolved = resolve_update_options(TrainingOptions(**options), base.manifest.options)

    is_selected = select_update_documents(base, documents, is_learned, resolved)
    assert is_selected[~is_learned].all()
    assert is_selected.all() == reads_all


def test_similar_new_clusters_are_merged_up_to_size_limit():
    points = np.array([[1, 0, 0], [0, 0, 1], [0.6, 0.8, 0], [0.5, -0.8, 0]]).repeat(10, axis=0)
    clusters = list(np.arange(40).reshape(4, 10))
    assert [len(members) for members in _merge_fragments(clusters, points, max_size=25)] == [20, 10, 10]
    assert len(_merge_fragments(clusters, points, max_size=15)) == 4


def test_token_windows_cover_new_terms_and_topics():
    term_ids, topic_ids = np.random.default_rng(0).integers(1000, size=200_000), np.zeros(200_000, np.int16)
    term_ids[[10, 150_000]], topic_ids[500:600] = 1000, 1
    config = Hyperparameters(steps=1, vector_epochs=20)

    mask = select_token_windows(term_ids, topic_ids, np.arange(1001) == 1000, 1, config, seed=0)
    assert mask[np.r_[5:16, 149_995:150_006, 500:600]].all()
    assert mask.mean() < 0.1


def test_update_tokenizes_each_document_once(base, synthetic_corpus, monkeypatch):
    split_tokens = Mock(wraps=base.vocabulary.preprocessor.tokenizer.split_tokens)
    monkeypatch.setattr(base.vocabulary.preprocessor.tokenizer, "split_tokens", split_tokens)
    texts = synthetic_corpus.texts[:100]
    train_model(texts, base=base, **FAST_OPTIONS)
    assert split_tokens.call_count == len(texts)


@pytest.fixture(scope="module")
def single_topic_update(base):
    """Return an update on the texts of one new topic, those texts, and the topic's words."""
    words = create_synthetic_corpus(topic_count=6, document_count=600, seed=1).words[5]
    texts = [" ".join(np.random.default_rng(seed).choice(words, 20)) for seed in range(100)]
    return train_model(texts, base=base, **FAST_OPTIONS).model, texts, words


def test_update_on_one_new_topic_learns_its_words(base, single_topic_update):
    model, texts, words = single_topic_update
    assert {*base.vocabulary.words, *words} <= set(model.vocabulary.words)
    assert set(infer_topics(model, texts)) == {3}
    assert [topic.documents for topic in model.topics] == [0, 0, 0, 100]
    assert len({*get_top_words(model.topics[3])} & {*words}) == 10
    assert {neighbor.word for neighbor in model.find_topic_neighbors(3, 5, "word")} <= {*words}


def test_update_on_one_new_topic_retains_base_topics(base, single_topic_update, synthetic_corpus):
    model, old = single_topic_update[0], select_texts(synthetic_corpus, 0, 1, 2)
    assert infer_topics(model, old) == infer_topics(base, old)
    assert [*map(get_top_words, model.topics[:3])] == [*map(get_top_words, base.topics)]
    assert model.find_topic_neighbors(0, 5, "word") == base.find_topic_neighbors(0, 5, "word")


def test_second_update_does_not_duplicate_new_topic(single_topic_update):
    model, texts, _ = single_topic_update
    assert len(train_model(texts[:60], base=reload_model(model), **FAST_OPTIONS).model.topics) == 4


@pytest.mark.parametrize(
    ("length", "options"), [(60, {"context": "static"}), (5, {"context": "full"}), (30, {"method": "lda"})]
)
def test_update_from_same_distribution_retains_assignments_and_top_words(length, options):
    old, new, newer = (generate_mixed_texts(count, seed, length) for seed, count in enumerate([200, 70, 70]))
    base = train_model(old, topics=8, steps=100, vector_epochs=1, **options).model
    trained = train_model(new, base=base, vector_epochs=1)
    model = reload_model(trained.model)

    assert_retained(base, model, old)
    assert [pair.status for pair in compare_models(model, base)].count("same") >= 7
    assert model.infer([Document(text) for text in new]).topic == trained.scores.topic
    assert len(model.vocabulary) > len(base.vocabulary)
    assignments = infer_topics(model, old + new)
    for topic in model.topics:
        members = [set(text.split()) for text in np.array(old + new)[np.equal(assignments, topic.id)]]
        assert all(any({*term.split()} <= words for words in members) for term in get_top_words(topic))
    merged = merge_topics(model, [0, 0, 1, 2, 3, 4, 5, 6])
    assert_retained(merged, reload_model(train_model(newer, base=merged, vector_epochs=1).model), old)


def test_lda_update_appends_new_topic(synthetic_corpus):
    old, added = (
        select_texts(synthetic_corpus, 0, 1, 2),
        select_texts(create_synthetic_corpus(topic_count=6, document_count=420), 5),
    )
    base = train_model(old, topics=3, method="lda", steps=100, vector_epochs=1).model
    trained = train_model(old + added, base=base, hidden_size=16, vector_size=20, vector_epochs=1)
    model = reload_model(trained.model)

    assert infer_topics(model, old + added) == infer_topics(base, old) + [3] * len(added)
    assert [warning["code"] for warning in trained.warnings] == ["option_not_applied"]
    assert model.vectors.shape[1] == 20


def test_automatic_label_tracks_updated_top_words(base, synthetic_corpus):
    [topic] = set(infer_topics(base, select_texts(synthetic_corpus, 0)))
    removed = [*get_top_words(base.topics[topic])[:6], base.topics[topic].label.lower().split()[-1]]
    texts = [f"{text} starliner" for text in select_texts(synthetic_corpus, 0)] + select_texts(synthetic_corpus, 1, 2)
    model = train_model(texts, base=base, topics=3, stop_words=removed, **FAST_OPTIONS).model

    words = get_top_words(model.topics[topic])
    assert "starliner" in words
    assert {*removed}.isdisjoint(model.vocabulary.terms)
    assert {*removed}.isdisjoint(
        re.findall(r"\w+", f"{model.topics[topic].label} {model.topics[topic].description}".lower())
    )
    assert [new.label == old.label for new, old in zip(model.topics, base.topics, strict=True)] == [
        t != topic for t in range(3)
    ]
    assert [pair.status for pair in compare_models(model, base)] == [
        "changed" if t == topic else "same" for t in range(3)
    ]
    edited = model.apply_edits({model.topics[topic].key: {"label": "Mine", "description": "Also mine"}})
    assert split_edits(edited)[0].topics == model.topics


def test_topic_with_mostly_different_top_words_is_changed_despite_equal_counts(base):
    first, second, _ = base.topics
    other = base.apply_edits({first.key: {"words": [*first.words[:4], *second.words[:6]]}})
    assert [pair.status for pair in compare_models(other, base)] == ["changed", "same", "same"]


def test_small_outlier_cluster_with_new_words_becomes_topic():
    before, after = (
        create_synthetic_corpus(document_count=10_000, seed=seed, document_length=22).texts for seed in (0, 1)
    )
    base = train_model(before, topics=5, **FAST_OPTIONS).model
    new_texts = select_texts(create_synthetic_corpus(topic_count=6, document_count=420, document_length=22), 5)
    model = train_model(after + new_texts, base=base, **FAST_OPTIONS).model
    assert (len(model.topics), mode(infer_topics(model, new_texts))) == (6, 5)


def test_update_from_same_distribution_adds_topics_only_on_request(base):
    new_texts = select_texts(create_synthetic_corpus(seed=1), 0, 1, 2)
    assert len(train_model(new_texts, base=base, **FAST_OPTIONS).model.topics) == 3
    assert len(train_model(new_texts, base=base, topics=5, **FAST_OPTIONS).model.topics) == 5


def test_update_in_another_language_is_rejected(base):
    with pytest.raises(InvalidInputError, match="language is de"):
        train_model(generate_messages(["de"], 100)[0], base=base, **FAST_OPTIONS)


def test_novelty_separates_unseen_topics_with_few_false_positives(base):
    later = create_synthetic_corpus(seed=1)
    novelty, unseen = base.infer([Document(text) for text in later.texts]).novelty, np.array(later.labels) > 2
    assert roc_auc_score(unseen, novelty) > 0.95
    assert np.mean(novelty[~unseen] > 0.95) < 0.15
