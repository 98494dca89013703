"""The encoder on ONNX Runtime: its agreement with sentence-transformers, batch independence, and precision."""

import io
import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.base.modules import Transformer
from sentence_transformers.sentence_transformer.modules import Pooling
from transformers import AutoConfig, AutoModel

from tests.support.synthetic import train_model
from tests.support.tiny_encoders import DIMENSION, TOKENS, build_tokenizer
from topicd.models.document import Document
from topicd.models.encoders import sentence_transformer as encoder_module
from topicd.models.encoders.base import EncoderIdentity
from topicd.models.encoders.onnx_network import OnnxNetwork, supports_onnx
from topicd.models.encoders.registry import EncoderRegistry
from topicd.models.fitted.archive import read_zip, write_zip
from topicd.models.options import DEFAULT_ENCODER

TEXTS = ["", "orbit", "My card has not arrived", "The payment was refused twice", "x " * 100, "rocket", "Café 🙂"]


@pytest.fixture(autouse=True)
def disable_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


def load_default_encoder(**identity):
    return EncoderRegistry().load(EncoderIdentity(name=DEFAULT_ENCODER, **identity))


def build_network(directory, model_type="bert", pooling=None, **settings):
    torch.manual_seed(0)
    sizes = {"hidden_size": DIMENSION, "intermediate_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2}
    model = AutoModel.from_config(AutoConfig.for_model(model_type, vocab_size=len(TOKENS), **sizes, **settings))
    for parameter in model.parameters():  # Biases are initialized to zero, which would hide a missing one.
        torch.nn.init.normal_(parameter, std=0.5)
    model.save_pretrained(directory)
    build_tokenizer().save_pretrained(directory)
    return SentenceTransformer(modules=[Transformer(str(directory)), Pooling(DIMENSION, **pooling or {})])


@pytest.mark.parametrize(
    ("settings", "expected_support"),
    [
        ({}, True),
        ({"model_type": "roberta"}, True),
        ({"model_type": "xlm-roberta"}, True),
        ({"pooling": {"pooling_mode": "lasttoken"}}, True),
        ({"pooling": {"include_prompt": False}}, False),
        ({"model_type": "mpnet"}, False),
        ({"hidden_act": "relu"}, False),
        ({"is_decoder": True}, False),
    ],
    ids=str,
)
def test_float32_matches_sentence_transformers(tmp_path, settings, expected_support):
    network = build_network(tmp_path / "transformer", **settings)
    network.truncate_dim = DIMENSION - 1
    network.save(str(tmp_path / "encoder"), create_model_card=False)
    encoder = EncoderRegistry(tmp_path).load(EncoderIdentity(name="encoder", prompt="topic: "))
    assert supports_onnx(network) == expected_support
    assert encoder.identity.precision == "float32"
    np.testing.assert_allclose(encoder.encode(TEXTS), network.encode(TEXTS, prompt="topic: "), atol=1e-5)


def test_int8_is_the_default_and_is_close_to_float32():
    quantized, exact = load_default_encoder(), load_default_encoder(precision="float32")
    assert quantized.identity == exact.identity.model_copy(update={"precision": "int8"})
    cosines = (quantized.encode(TEXTS) * exact.encode(TEXTS)).sum(axis=1)
    assert cosines.min() > 0.96 and 0.993 < np.median(cosines) < 0.9999


@pytest.mark.parametrize("thread_count", [1, 3])
def test_an_int8_vector_is_independent_of_its_batch_and_the_thread_count(monkeypatch, thread_count):
    generator, words = random.Random(thread_count), " ".join(TEXTS[:4]).split()
    word_counts = [*generator.choices(range(12), k=30), 70, 300]
    texts = [" ".join(generator.choices(words, k=word_count)) for word_count in word_counts]
    encoder = load_default_encoder()
    expected = np.concatenate([encoder.encode([text]) for text in texts])

    monkeypatch.setattr(torch, "get_num_threads", lambda: thread_count)
    monkeypatch.setattr(encoder, "_onnx_network", OnnxNetwork(encoder._model.network, "int8"))
    for size in (2, 9, len(texts)):
        indices = generator.sample(range(len(texts)), size)
        np.testing.assert_allclose(encoder.encode([texts[index] for index in indices]), expected[indices], atol=1e-6)


def test_an_int8_model_stays_on_the_cpu_when_there_is_a_gpu(monkeypatch):
    trained_with = load_default_encoder()
    monkeypatch.setattr(encoder_module, "select_device", lambda: torch.device("cuda"))
    encoder = EncoderRegistry().load(trained_with.identity)
    assert encoder.device == "cpu"
    np.testing.assert_array_equal(encoder.encode(TEXTS), trained_with.encode(TEXTS))


def test_a_model_keeps_its_precision_in_import_and_update(synthetic_corpus):
    texts, options = synthetic_corpus.texts[:20], {"context": "full", "topics": 5, "steps": 10}
    documents = [Document(text) for text in texts[:3]]
    quantized = train_model(texts, **options).model
    without_precision = quantized.manifest.encoder.model_copy(update={"precision": None})
    exact = replace(quantized, manifest=quantized.manifest.model_copy(update={"encoder": without_precision}))
    for model, precision in ((quantized, "int8"), (exact, "float32")):
        write_zip(model, archive := io.BytesIO())
        imported = read_zip(archive, EncoderRegistry(), max_mb=100)
        assert imported.manifest.encoder.precision == precision
        np.testing.assert_allclose(imported.infer(documents).theta, model.infer(documents).theta, atol=1e-6)
    assert train_model(texts, base=exact, **options).model.manifest.encoder.precision == "float32"
