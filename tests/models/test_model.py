import hashlib
import json

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

import topicd
from topicd.models.document import Document
from topicd.models.encoders.base import EncoderIdentity
from topicd.models.encoders.registry import EncoderRegistry
from topicd.models.errors import InvalidInputError, NotFoundError, UnavailableError
from topicd.models.fitted.archive import write_zip
from topicd.models.fitted.serialization import FILE_NAMES, WEIGHTS_FILE, load_stored_model, serialize_model
from topicd.models.options import DEFAULT_ENCODER


def test_training_theta_equals_inferred_theta(trained, synthetic_corpus):
    inferred = trained.model.infer([Document(text) for text in synthetic_corpus.texts[:60]])
    np.testing.assert_allclose(inferred.theta, trained.scores.theta[:60], atol=1e-5)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(data=st.data())
def test_theta_is_independent_of_the_batch(trained, synthetic_corpus, data):
    texts = data.draw(
        st.lists(st.sampled_from([*synthetic_corpus.texts[:9], "moon loan"]) | st.text(), min_size=1, max_size=6)
    )
    documents = [Document(text) for text in texts]
    batched = trained.model.infer(documents).theta
    np.testing.assert_allclose(batched, [trained.model.infer([document]).theta[0] for document in documents], atol=1e-5)
    np.testing.assert_allclose(batched.sum(axis=1), 1, atol=1e-5)


def test_text_without_known_words_has_no_topic(trained):
    inferred = trained.model.infer([Document(""), Document("the xylophone \ud800"), Document("Moon, moon, xylophone")])
    assert inferred.known_words == [0, 0, 2]
    assert inferred.topic[:2] == [None, None]
    np.testing.assert_allclose(inferred.theta[0], 0.2)
    np.testing.assert_allclose(inferred.theta.sum(axis=1), 1, atol=1e-5)


def test_nearest_words_of_a_topic_are_inferred_as_that_topic(trained):
    texts = [
        " ".join(neighbor.word for neighbor in trained.model.find_topic_neighbors(topic, 10, "word"))
        for topic in range(5)
    ]
    assert trained.model.infer([Document(text) for text in texts]).topic == [0, 1, 2, 3, 4]


def test_neighbors_are_sorted_by_similarity_and_exclude_the_query(trained, synthetic_corpus):
    neighbors = trained.model.find_word_neighbors("Rocket", 1000, "all")
    assert [neighbor.similarity for neighbor in neighbors] == sorted(
        (neighbor.similarity for neighbor in neighbors), reverse=True
    )
    assert len(neighbors) == len(trained.model.vocabulary) + 5 - 1
    assert {neighbor.word for neighbor in neighbors[:10] if neighbor.kind == "word"} <= set(
        synthetic_corpus.words[0]
    ) - {"rocket"}
    assert {neighbor.topic for neighbor in trained.model.find_topic_neighbors(2, 10, "topic")} == {0, 1, 3, 4}


def test_not_found_error_names_the_topic_or_word(trained):
    with pytest.raises(NotFoundError, match="no topic -1"):
        trained.model.get_top_words(-1, 10, "distinctive")
    with pytest.raises(NotFoundError, match="xylophone"):
        trained.model.find_word_neighbors("xylophone", 10, "word")


def test_serialization_round_trip_preserves_theta_and_bytes(trained, synthetic_corpus):
    files = serialize_model(trained.model)
    loaded = load_stored_model(files, EncoderRegistry())
    documents = [Document(text) for text in synthetic_corpus.texts[:10]]
    np.testing.assert_array_equal(loaded.infer(documents).theta, trained.model.infer(documents).theta)
    assert serialize_model(loaded) == files


@pytest.mark.parametrize("name", FILE_NAMES)
def test_truncated_file_is_reported_as_damaged(trained, name):
    files = serialize_model(trained.model)
    with pytest.raises(UnavailableError, match="damaged"):
        load_stored_model(files | {name: files[name][:-20]}, EncoderRegistry())


def test_newer_format_version_is_rejected(trained):
    with pytest.raises(UnavailableError, match="Upgrade"):
        load_stored_model(
            serialize_model(trained.model) | {"manifest.json": json.dumps({"format_version": 99})}, EncoderRegistry()
        )


def test_encoder_with_a_different_checksum_is_rejected():
    with pytest.raises(UnavailableError, match="other weights"):
        EncoderRegistry().load(EncoderIdentity(name=DEFAULT_ENCODER, checksum="0"))


def test_unused_weights_of_format_1_are_dropped_on_load(trained, tmp_path):
    files = serialize_model(trained.model)
    weights = safetensors.numpy.save(safetensors.numpy.load(files[WEIGHTS_FILE]) | {"trainable.background": np.ones(3)})
    manifest = json.loads(files["manifest.json"]) | {"format_version": 1}
    manifest["checksums"][WEIGHTS_FILE] = hashlib.sha256(weights).hexdigest()
    old_files = files | {"manifest.json": json.dumps(manifest).encode(), WEIGHTS_FILE: weights}
    (tmp_path / WEIGHTS_FILE).write_bytes(weights)
    for weights_path in (None, tmp_path / WEIGHTS_FILE):
        assert serialize_model(load_stored_model(old_files, EncoderRegistry(), weights_path)) == files


@pytest.fixture
def archive_path(trained, tmp_path):
    with (tmp_path / "model.zip").open("wb") as file:
        write_zip(trained.model, file)
    return tmp_path / "model.zip"


def test_local_model_treats_missing_values_as_empty_texts(archive_path):
    model = topicd.load(archive_path)
    assert model.infer([None, float("nan"), pd.NA, pd.NaT, np.datetime64("NaT", "s")]).topic == [None] * 5
    with pytest.raises(TypeError, match="not int"):
        model.infer([1])


def test_local_model_error_names_the_setting(archive_path, monkeypatch):
    monkeypatch.setenv("TOPICD_MAX_UPLOAD_MB", "0.01")
    with pytest.raises(InvalidInputError, match=r"over 0\.01 MB.*TOPICD_MAX_UPLOAD_MB"):
        topicd.load(archive_path)
