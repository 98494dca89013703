from dataclasses import fields
from itertools import combinations
from typing import get_args

import numpy as np
import pytest
from sklearn.metrics import normalized_mutual_info_score

from tests.support.synthetic import create_synthetic_corpus, train_model
from topicd.core.errors import format_detail
from topicd.models.context.encoding import select_context
from topicd.models.document import Document
from topicd.models.encoders.registry import EncoderRegistry
from topicd.models.errors import TopicdError
from topicd.models.fitted.serialization import serialize_model
from topicd.models.hyperparameters import HYPERPARAMETER_OPTIONS, Hyperparameters
from topicd.models.options import Contrast, TrainingOptions
from topicd.models.topics.diagnostics import find_topic_warnings, require_no_collapse


def test_synthetic_topics_are_recovered(trained, synthetic_corpus):
    assert not list(find_topic_warnings(trained.model.topics))
    assert normalized_mutual_info_score(synthetic_corpus.labels, trained.scores.theta.argmax(axis=1)) > 0.95
    for label, words in enumerate(synthetic_corpus.words):
        topic = trained.scores.theta[label].argmax()
        assert {entry.word for entry in trained.model.topics[topic].words} <= set(words)
        for rank in ("probability", "beta"):
            assert {entry.word for entry in trained.model.get_top_words(topic, 10, rank)} <= set(words)
        assert {entry.word for entry in trained.model.find_topic_neighbors(topic, 10, "word")} <= set(words)


def test_paper_preset_recovers_each_topic_with_surplus_topic_count(synthetic_corpus):
    """With random initialization, two fitted topics may cover the same true topic."""
    model = train_model(synthetic_corpus.texts, topics=10, preset="paper", context="static", vector_epochs=1).model
    top_word_sets = [{entry.word for entry in topic.words} for topic in model.topics]
    assert all(any(len(top & set(words)) >= 9 for top in top_word_sets) for words in synthetic_corpus.words)


def test_topics_of_words_unknown_to_encoder_are_recovered():
    synthetic_corpus = create_synthetic_corpus(topic_count=20, document_count=800)
    theta = train_model(synthetic_corpus.texts, topics=20, context="static").scores.theta
    assert normalized_mutual_info_score(synthetic_corpus.labels, theta.argmax(axis=1)) > 0.95


def test_small_well_separated_topic_is_recovered():
    synthetic_corpus = create_synthetic_corpus(topic_count=5, document_count=2000)
    rows = [row for row, label in enumerate(synthetic_corpus.labels) if label or row < 300]
    theta = train_model(
        [synthetic_corpus.texts[row] for row in rows], topics=5, context="static", vector_epochs=1
    ).scores.theta
    assert normalized_mutual_info_score([synthetic_corpus.labels[row] for row in rows], theta.argmax(axis=1)) > 0.95


def test_non_core_words_infer_their_topic(synthetic_corpus):
    trained = train_model(synthetic_corpus.texts, topics=5, context="static", max_vocabulary=50)
    rare = set(trained.model.vocabulary.words[50:])
    texts = [Document(" ".join(word for word in words if word in rare)) for words in synthetic_corpus.words]
    assert trained.model.infer(texts).topic == trained.scores.theta[:5].argmax(axis=1).tolist()


@pytest.mark.parametrize("options", [{"context": "static"}, {"method": "lda"}])
def test_training_is_deterministic_per_seed(synthetic_corpus, options):
    first, again, other = (
        serialize_model(train_model(synthetic_corpus.texts, steps=20, seed=seed, **options).model) for seed in (1, 1, 2)
    )
    assert first == again
    assert first["weights.safetensors"] != other["weights.safetensors"]


def test_each_contrast_option_changes_theta(synthetic_corpus):
    options = {"topics": 5, "context": "static", "steps": 20, "vector_epochs": 1}
    thetas = [train_model(synthetic_corpus.texts, contrast=kind, **options).scores.theta for kind in get_args(Contrast)]
    assert all(np.abs(a - b).max() > 1e-4 for a, b in combinations(thetas, 2))


@pytest.mark.parametrize(("topics", "method"), [(3, "gctm"), (8, "lda"), (20, "gctm")])
def test_auto_selects_true_topic_count_and_records_candidates(topics, method):
    model = train_model(
        create_synthetic_corpus(topics, 40 * topics).texts, method=method, steps=20, vector_epochs=1
    ).model
    assert len(model.topics) == model.manifest.options.topics == topics
    assert max(model.manifest.metrics["topic_candidates"], key=lambda candidate: candidate["score"])["topics"] == topics


def test_extra_runs_measure_recurrence_without_changing_weights(synthetic_corpus):
    options = {"topics": 5, "context": "static", "steps": 40, "vector_epochs": 1}
    once, thrice = (train_model(synthetic_corpus.texts, runs=runs, **options).model for runs in (1, 3))
    assert [topic.recurrence for topic in once.topics] == [None] * 5
    assert [topic.recurrence for topic in thrice.topics] == [3] * 5
    assert serialize_model(once)["weights.safetensors"] == serialize_model(thrice)["weights.safetensors"]


def test_resolved_options_reproduce_theta(trained, synthetic_corpus):
    again = train_model(synthetic_corpus.texts, **trained.model.manifest.options.model_dump())
    np.testing.assert_array_equal(again.scores.theta, trained.scores.theta)


def test_every_option_that_names_a_hyperparameter_is_listed():
    names = {field.name for field in fields(Hyperparameters)}
    assert names & TrainingOptions.model_fields.keys() == HYPERPARAMETER_OPTIONS


def test_lda_rejects_gctm_options():
    with pytest.raises(ValueError, match="method=lda does not use preset, gcn_layers"):
        TrainingOptions(method="lda", preset="paper", gcn_layers=1)


@pytest.mark.parametrize(
    ("document_count", "token_count", "device", "context"),
    [
        (10_000, 50_000, "cpu", "full"),
        (500, 60_000, "cpu", "static"),
        (100_000, 500_000, "cpu", "static"),
        (10_000, 1_500_000, "cuda", "full"),
        (10**6, 10**8, "cuda", "static"),
    ],
)
def test_auto_context_depends_on_length_size_and_device(document_count, token_count, device, context):
    assert select_context(document_count, token_count, device) == context


def test_progress_is_monotonic(synthetic_corpus):
    reports = []
    train_model(
        synthetic_corpus.texts[:201], report=lambda _, fraction: reports.append(fraction), context="static", steps=20
    )
    assert reports == sorted(reports)
    assert 0.95 < reports[-1] <= 1


def test_small_corpus_with_empty_documents_trains():
    texts = create_synthetic_corpus(topic_count=2, document_count=40, document_length=6).texts
    texts += ["the and of", "not at all", "12345"]  # Full context judges the first by its meaning.
    trained = train_model(texts, topics=2)
    assert np.isfinite(trained.scores.theta).all()
    assert trained.scores.topic[41:] == [None, None]
    assert trained.scores.topic[:40].count(None) <= 2
    assert sum(topic.documents for topic in trained.model.topics) == len(texts) - trained.scores.topic.count(None)


@pytest.mark.parametrize(
    ("texts", "options", "code"),
    [
        (create_synthetic_corpus(document_count=3).texts, {}, "corpus_too_small"),
        (["My card has not arrived yet"] * 500, {}, "corpus_too_small"),
        (["the and of", "it is so", "123"] * 20, {}, "corpus_too_small"),
        (["123"] * 20, {}, "corpus_too_small"),
        (create_synthetic_corpus(document_count=20).texts, {"topics": 21}, "too_many_topics"),
        (
            create_synthetic_corpus(document_count=20).texts,
            {"topics": "auto", "seed_topic": ["orbit"] * 21},
            "too_many_topics",
        ),
        (create_synthetic_corpus(document_count=20).texts, {"min_df": 20}, "vocabulary_too_small"),
    ],
)
def test_unusable_corpus_is_rejected(texts, options, code):
    with pytest.raises(TopicdError) as raised:
        train_model(texts, **options)
    assert raised.value.code == code


@pytest.mark.parametrize(
    ("theta", "code"),
    [
        ([[0.9, 0.1], [0.6, 0.4]], "training_collapsed"),
        ([[0.501, 0.499], [0.499, 0.501]], "training_collapsed"),
        ([[0.9, 0.1], [np.nan, np.nan]], "training_diverged"),
    ],
)
def test_collapsed_or_diverged_theta_is_rejected(theta, code):
    with pytest.raises(TopicdError) as raised:
        require_no_collapse(np.array(theta))
    assert raised.value.code == code


def test_invalid_encoder_directory_error_names_the_setting(synthetic_corpus, tmp_path):
    (tmp_path / "some/encoder").mkdir(parents=True)
    with pytest.raises(TopicdError) as raised:
        train_model(synthetic_corpus.texts, encoders=EncoderRegistry(tmp_path), encoder="some/encoder")
    assert raised.value.code == "encoder_unavailable" and "TOPICD_ENCODER_DIR" in format_detail(raised.value)
