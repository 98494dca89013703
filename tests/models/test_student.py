"""Static context on short texts: a student of the encoder."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import normalized_mutual_info_score

from tests.support.synthetic import create_synthetic_corpus, train_model
from topicd.core.query.search import has_sentence_embedding
from topicd.models.context import distillation, encoding
from topicd.models.document import Document
from topicd.models.errors import UnavailableError
from topicd.models.fitted.serialization import deserialize_model, serialize_model
from topicd.models.fitted.validation import InvalidModelError
from topicd.models.text.boilerplate import hash_words
from topicd.models.training.refit import refit

CORPUS = create_synthetic_corpus(document_count=300, document_length=7)
RARE_TEXTS = ["rocket orbit zorblax", "satellite zorblax moon"]
OPTIONS = {"steps": 100, "vector_epochs": 1}


def infer_texts(model, texts):
    return model.infer([Document(text) for text in texts])


@pytest.fixture(scope="module")
def distilled():
    """The default options, on a corpus that exceeds the budget of full context and the student's sample."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(encoding, "MAX_FULL_CONTEXT_WORDS", {"cpu": 1000, "cuda": 1000})
        patch.setattr(distillation, "MAX_SAMPLE_TEXTS", 150)
        return train_model([*CORPUS.texts, *RARE_TEXTS], topics=5, min_df=3, stop_words=["banana"], **OPTIONS)


def test_auto_distils_past_its_budget_and_finds_the_topics(distilled):
    assert distilled.model.manifest.options.context == "static"
    assert distilled.model.inference.context.student
    assert normalized_mutual_info_score(CORPUS.labels, distilled.scores.theta[:300].argmax(axis=1)) > 0.8


def test_a_reloaded_model_gives_the_stored_scores_in_any_batch_without_an_encoder(distilled):
    model = replace(deserialize_model(serialize_model(distilled.model), distilled.model.encoders), encoders=None)
    np.testing.assert_allclose(infer_texts(model, CORPUS.texts).theta, distilled.scores.theta[:300], atol=1e-5)
    np.testing.assert_allclose(infer_texts(model, CORPUS.texts[7:8]).theta, distilled.scores.theta[7:8], atol=1e-5)


def test_words_outside_the_corpus_are_read_by_their_meaning(distilled):
    unseen = infer_texts(distilled.model, ["physician medical nursing", "baking cooking flavor", "loans banking"])
    seen = infer_texts(distilled.model, ["doctor nurse clinic", "recipe oven butter", "mortgage loan bank"])
    assert unseen.known_words == [0, 0, 0]
    assert unseen.theta.argmax(axis=1).tolist() == seen.theta.argmax(axis=1).tolist()


def test_a_text_without_any_word_of_the_student_has_no_topic(distilled):
    scores = infer_texts(distilled.model, ["qwzx vbnmk", "Привет, дорогой", ""])
    assert scores.topics == [[], [], []]
    np.testing.assert_allclose(scores.theta, 0.2)


def test_the_table_has_neither_rare_words_nor_the_users_stop_words(distilled):
    hashes = hash_words(["zorblax", "banana", "apple"]).view(np.int64)
    assert np.isin(hashes, distilled.model.inference.context.student.hashes).tolist() == [False, False, True]


def test_a_refit_follows_a_correction(distilled):
    documents, topic = [Document(text) for text in CORPUS.texts], (distilled.scores.topic[0] + 1) % 5
    refitted = refit(distilled.model, documents, distilled.scores.vectors[:300], {0: [topic]}, report=lambda *_: None)
    assert infer_texts(refitted.model, CORPUS.texts[:1]).topic == [topic]


def test_an_update_keeps_the_student_and_adds_a_new_subject():
    old = [text for text, label in zip(CORPUS.texts, CORPUS.labels, strict=True) if label < 4]
    base = train_model(old, topics=4, context="static", **OPTIONS)
    updated = train_model(CORPUS.texts, base=base.model, **OPTIONS).model
    assert updated.inference.context.student is base.model.inference.context.student
    assert infer_texts(updated, ["doctor nurse hospital patient"]).topic == [4]
    assert np.mean(infer_texts(updated, old).theta.argmax(axis=1) == base.scores.theta.argmax(axis=1)) > 0.95


def test_a_query_has_an_embedding_only_with_a_word_of_the_student(distilled):
    assert [has_sentence_embedding(distilled.model, query) for query in ("physician", "qwzx")] == [True, False]


def test_an_update_ignores_its_new_stop_words_and_has_its_own_default_steps(distilled):
    updated = train_model(CORPUS.texts[:100], base=distilled.model, stop_words=["apple"], vector_epochs=1).model
    scores = infer_texts(updated, ["doctor nurse", "doctor nurse apple", "apple"])
    np.testing.assert_allclose(scores.theta[1], scores.theta[0], atol=1e-6)
    assert (scores.topics[2], updated.manifest.options.steps) == ([], 400)


def test_an_update_refuses_another_encoder_than_the_teacher(distilled):
    manifest = distilled.model.manifest
    identity = manifest.encoder.model_copy(update={"checksum": "0" * 64})
    base = replace(distilled.model, manifest=manifest.model_copy(update={"encoder": identity}))
    with pytest.raises(UnavailableError, match="other weights"):
        train_model(CORPUS.texts[:100], base=base)


def test_a_model_file_with_unsorted_hashes_is_refused(distilled):
    model, context = distilled.model, distilled.model.inference.context
    context = replace(context, student=replace(context.student, hashes=context.student.hashes[::-1]))
    files = serialize_model(replace(model, inference=replace(model.inference, context=context)))
    with pytest.raises(InvalidModelError, match="ascending order"):
        deserialize_model(files, model.encoders)


def test_a_corpus_without_any_frequent_word_has_a_student():
    medical = ["doctor nurse", "hospital patient", "surgeon clinic", "disease therapy", "vaccine infection"]
    texts = [*medical, "recipe oven", "flour sugar", "butter dough", "garlic onion", "soup sauce"]
    model = train_model(texts, topics=2, context="static", min_df=1, **OPTIONS).model
    assert model.inference.context.student
    topics = infer_texts(model, texts).theta.argmax(axis=1)
    assert normalized_mutual_info_score([0] * 5 + [1] * 5, topics) == 1
    assert model.infer([]).theta.shape == (0, 2)
