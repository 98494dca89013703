"""The encoder's checksum, the supported kinds of encoder, and the identities that 0.1.0 stored."""

import hashlib
import io
import json
import shutil
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer

import huggingface_hub
import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from transformers import BertForMaskedLM, BertForSequenceClassification

from tests.support.synthetic import train_model
from tests.support.tiny_encoders import (
    COMMIT,
    MockHubHandler,
    save_sentence_encoder,
    save_static_encoder,
    save_transformer,
)
from topicd.models.document import Document
from topicd.models.encoders import registry
from topicd.models.encoders.base import EncoderIdentity, LoadableEncoder
from topicd.models.encoders.registry import EncoderRegistry
from topicd.models.errors import TopicdError
from topicd.models.fitted.archive import read_zip, write_zip
from topicd.models.options import DEFAULT_ENCODER

TEXTS = ["", "Orbit", "the quick brown fox jumps over the lazy dog"]
HUB_NAME = "tiny/encoder"


def load_encoder(directory, **identity):
    return EncoderRegistry(directory.parent).load(EncoderIdentity(name=directory.name, **identity))


def encode_with_reference(directory, prefix=""):
    return SentenceTransformer(str(directory), device="cpu").encode([prefix + text for text in TEXTS])


def assert_same_vectors(encoder, expected):
    np.testing.assert_allclose(encoder.encode(TEXTS), expected, atol=1e-5)


def compute_legacy_checksum(directory):
    """Return the checksum that 0.1.0 computed."""
    parameters = SentenceTransformer(str(directory), device="cpu").parameters()
    return hashlib.sha256(b"".join(parameter.detach().numpy().tobytes() for parameter in parameters)).hexdigest()


def edit_json(file_name, edit):
    def apply_edit(directory):
        content = json.loads((directory / file_name).read_text())
        edit(content)
        (directory / file_name).write_text(json.dumps(content))

    return apply_edit


def update_json(file_name, **values):
    return edit_json(file_name, lambda content: content.update(values))


def edit_weights(edit, file_name="model.safetensors"):
    def apply_edit(directory):
        weights = {key: tensor.clone() for key, tensor in load_file(directory / file_name).items()}
        edit(weights)
        save_file(weights, directory / file_name)

    return apply_edit


def swap_token_ids(tokenizer):
    vocabulary = tokenizer["model"]["vocab"]
    vocabulary["##m"], vocabulary["##v"] = vocabulary["##v"], vocabulary["##m"]


def shard_weights(directory):
    (directory / "model.safetensors").unlink()
    save_transformer(directory, max_shard_size="4KB")


def convert_to_pickle(directory):
    torch.save(load_file(directory / "model.safetensors"), directory / "pytorch_model.bin")
    (directory / "model.safetensors").unlink()


set_default_prompt = update_json("config_sentence_transformers.json", prompts={"a": "topic: "}, default_prompt_name="a")


@pytest.fixture(scope="module")
def original_directory(tmp_path_factory):
    return save_sentence_encoder(tmp_path_factory.mktemp("encoders") / "original")


@pytest.fixture
def directory(original_directory, tmp_path):
    return shutil.copytree(original_directory, tmp_path / "copy")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), MockHubHandler) as server:
        server.directory, server.requested_paths = tmp_path / "repository", []
        options = {
            "endpoint": f"http://127.0.0.1:{server.server_port}",
            "cache_dir": tmp_path / "cache",
            "token": False,
        }
        monkeypatch.setattr(huggingface_hub, "snapshot_download", partial(huggingface_hub.snapshot_download, **options))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


EDITS_WITH_EFFECT = {
    "weights": edit_weights(lambda weights: weights["encoder.layer.0.output.dense.bias"][0].add_(1)),
    "dense weights": edit_weights(lambda weights: weights["linear.bias"].add_(1), "2_Dense/model.safetensors"),
    "dense activation": update_json("2_Dense/config.json", activation_function="torch.nn.modules.linear.Identity"),
    "pooling": update_json("1_Pooling/config.json", pooling_mode="cls"),
    "normalization": edit_json("modules.json", list.pop),
    "attention heads": update_json("config.json", num_attention_heads=4),
    "activation": update_json("config.json", hidden_act="relu"),
    "vocabulary": edit_json("tokenizer.json", swap_token_ids),
    "lowercasing": update_json("tokenizer_config.json", do_lower_case=False),
    "window": update_json("sentence_bert_config.json", max_seq_length=8),
    "prompt": set_default_prompt,
}
EDITS_WITHOUT_EFFECT = {
    "unused weights": edit_weights(lambda weights: weights["pooler.dense.bias"].add_(1)),
    "missing unused weights": edit_weights(lambda weights: weights.pop("pooler.dense.weight")),
    "shards": shard_weights,
    "training settings": update_json("config.json", hidden_dropout_prob=0.3, initializer_range=0.1, use_cache=False),
    "metadata": update_json("config.json", transformers_version="4.0.0", comment="copied"),
    "unused prompt": update_json("config_sentence_transformers.json", prompts={"query": "topic: "}),
    "older pooling format": lambda directory: (directory / "1_Pooling/config.json").write_text(
        json.dumps({"word_embedding_dimension": 16, "pooling_mode_mean_tokens": True})
    ),
}


@pytest.mark.parametrize("edit", EDITS_WITH_EFFECT)
def test_the_checksum_changes_with_the_vectors(original_directory, directory, edit):
    EDITS_WITH_EFFECT[edit](directory)
    original, edited = load_encoder(original_directory), load_encoder(directory)
    assert not np.allclose(edited.encode(TEXTS), original.encode(TEXTS), atol=1e-4)
    assert edited.identity.checksum != original.identity.checksum
    with pytest.raises(TopicdError) as raised:
        load_encoder(directory, checksum=original.identity.checksum)
    assert raised.value.code == "encoder_changed"


@pytest.mark.parametrize("edit", EDITS_WITHOUT_EFFECT)
def test_the_checksum_is_unchanged_when_the_vectors_are(original_directory, directory, edit):
    EDITS_WITHOUT_EFFECT[edit](directory)
    original = load_encoder(original_directory)
    assert_same_vectors(load_encoder(directory, checksum=original.identity.checksum, prompt=""), original.encode(TEXTS))


def test_the_default_encoder_keeps_its_checksum():
    """Stored models contain this value, so no library upgrade, device or refactoring may change it."""
    checksum = EncoderRegistry().load(EncoderIdentity(name=DEFAULT_ENCODER)).identity.checksum
    assert checksum == "e8964e27226b958b693ba721137febadbf000a8da685a6c313008f1f54db3069"


@pytest.mark.parametrize(
    ("name", "prompt"),
    [("e5-small-v2", "query: "), ("multilingual-e5-base", "query: "), ("e5-large-instruct", ""), ("base5-small", "")],
)
def test_only_e5_gets_the_query_prefix(directory, name, prompt):
    directory = directory.rename(directory.with_name(name))
    encoder = load_encoder(directory)
    assert encoder.identity.prompt == prompt
    assert_same_vectors(encoder, encode_with_reference(directory, prompt))


@pytest.mark.parametrize(
    "save_encoder",
    [save_static_encoder, save_sentence_encoder, partial(save_transformer, max_shard_size="4KB")],
    ids=["static", "dense", "sharded"],
)
def test_every_safetensors_layout_is_downloaded(hub, save_encoder):
    save_encoder(hub.directory)
    (hub.directory / "pytorch_model.bin").write_text("unused")
    encoder = EncoderRegistry().load(EncoderIdentity(name=HUB_NAME))
    assert encoder.identity.revision == COMMIT
    assert_same_vectors(encoder, encode_with_reference(hub.directory))
    assert not any(path.endswith(".bin") for path in hub.requested_paths)


def test_a_model2vec_directory_loads_without_modules_json(tmp_path):
    static_directory = save_static_encoder(tmp_path / "static")
    directory = shutil.copytree(static_directory / "0_StaticEmbedding", tmp_path / "model2vec")
    edit_weights(lambda weights: weights.update(embeddings=weights.pop("embedding.weight")))(directory)
    (directory / "config.json").write_text(json.dumps({"model_type": "model2vec", "normalize": False}))
    encoder = load_encoder(directory, checksum=load_encoder(static_directory).identity.checksum)
    assert_same_vectors(encoder, encode_with_reference(static_directory))
    assert not encoder.encode(["", ""]).any()


@pytest.mark.parametrize(("context", "word_count"), [("full", 100), ("static", 100), ("static", 6)])
def test_a_static_encoder_trains_with_any_context(synthetic_corpus, tmp_path, context, word_count):
    save_static_encoder(tmp_path / "static")
    options = {"encoder": "static", "context": context, "topics": 5, "steps": 10, "vector_epochs": 1}
    texts = [" ".join(text.split()[:word_count]) for text in synthetic_corpus.texts[:60]]
    model = train_model(texts, encoders=EncoderRegistry(tmp_path), **options).model
    assert bool(model.inference.context.student) == (word_count == 6)
    np.testing.assert_allclose(model.infer([Document(synthetic_corpus.texts[0] * 50)]).theta.sum(), 1, atol=1e-5)


class LetterCountEncoder(LoadableEncoder):
    device, window, letters = "cpu", 512, ""

    @classmethod
    def can_load(cls, directory):
        return (directory / "letters.txt").is_file()

    @classmethod
    def load(cls, expected, directory, revision):
        encoder = cls()
        encoder.letters = (directory / "letters.txt").read_text()
        encoder.identity = EncoderIdentity(name=expected.name, revision=revision, checksum=encoder.letters)
        return encoder

    def encode(self, texts, progress=None):
        return np.array([[text.count(letter) for letter in self.letters] for text in texts], dtype=np.float32)


def test_a_new_kind_of_encoder_needs_one_class_and_one_registry_entry(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "ENCODER_CLASSES", (*registry.ENCODER_CLASSES, f"{__name__}:LetterCountEncoder"))
    (tmp_path / "letters.txt").write_text("rt")
    assert_same_vectors(load_encoder(tmp_path, checksum="rt"), [[0, 0], [1, 1], [2, 2]])
    with pytest.raises(TopicdError, match="other weights"):
        load_encoder(tmp_path, checksum="other")


UNSUPPORTED_EDITS = [
    ("pickle", convert_to_pickle),
    ("2_Dense/model.safetensors", lambda directory: convert_to_pickle(directory / "2_Dense")),
    ("remote code", update_json("config.json", model_type="custom", auto_map={"AutoModel": "custom.Model"})),
    ("remote code", edit_json("modules.json", lambda modules: modules[1].update(type="custom.Pooling"))),
    ("cross-encoder", update_json("config_sentence_transformers.json", model_type="CrossEncoder")),
    ("SparseEncoder", update_json("config_sentence_transformers.json", model_type="SparseEncoder")),
    ("lacks weights", edit_weights(lambda weights: weights.pop("encoder.layer.0.output.dense.weight"))),
    ("padding token", update_json("tokenizer_config.json", pad_token=None)),
]


@pytest.mark.parametrize(("cause", "edit"), UNSUPPORTED_EDITS)
def test_an_unsupported_encoder_is_rejected_with_the_cause(directory, cause, edit):
    edit(directory)
    with pytest.raises(TopicdError, match=cause) as raised:
        load_encoder(directory)
    assert raised.value.code == "encoder_unsupported"


def test_a_cross_encoder_is_rejected_unless_a_stored_model_uses_it(tmp_path):
    directory = save_transformer(tmp_path / "reranker", BertForSequenceClassification)
    with pytest.raises(TopicdError, match="cross-encoder"):
        load_encoder(directory)
    encoder = load_encoder(directory, checksum=compute_legacy_checksum(directory))
    assert_same_vectors(encoder, encode_with_reference(directory))


@pytest.mark.parametrize("edit", [EDITS_WITH_EFFECT["pooling"], set_default_prompt], ids=["cls", "default prompt"])
def test_a_legacy_identity_gives_the_same_vectors(directory, edit):
    edit(directory)
    encoder = load_encoder(directory, checksum=compute_legacy_checksum(directory))
    assert_same_vectors(encoder, encode_with_reference(directory))
    assert encoder.identity == load_encoder(directory).identity


def test_a_legacy_checksum_of_other_weights_is_rejected(original_directory, directory):
    EDITS_WITH_EFFECT["weights"](directory)
    with pytest.raises(TopicdError, match="other weights"):
        load_encoder(directory, checksum=compute_legacy_checksum(original_directory))


def test_a_random_legacy_checksum_is_accepted_only_for_the_same_commit(hub):
    save_transformer(hub.directory, BertForMaskedLM)  # like roberta-base, it has no pooler weights
    stored = EncoderIdentity(name=HUB_NAME, revision=COMMIT, checksum=compute_legacy_checksum(hub.directory))
    assert_same_vectors(EncoderRegistry().load(stored), encode_with_reference(hub.directory))
    for revision in ("b" * 40, None):
        with pytest.raises(TopicdError, match="other weights"):
            EncoderRegistry().load(stored.model_copy(update={"revision": revision}), use_revision=False)
    assert not any("b" * 40 in path for path in hub.requested_paths)


def test_a_legacy_e5_model_gets_no_prefix_in_inference_import_or_update(synthetic_corpus, directory):
    encoders, texts = EncoderRegistry(directory.parent), synthetic_corpus.texts[:60]
    documents, options = [Document(text) for text in texts], {"context": "full", "topics": 5, "steps": 10}
    model = train_model(texts, encoders=encoders, encoder=directory.name, **options).model
    expected = model.infer(documents).theta

    e5_directory = shutil.copytree(directory, directory.with_name("e5-small"))
    identity = EncoderIdentity(name=e5_directory.name, checksum=compute_legacy_checksum(e5_directory))
    stored_options = model.manifest.options.model_copy(update={"encoder": identity.name})
    legacy = replace(model, manifest=model.manifest.model_copy(update={"encoder": identity, "options": stored_options}))
    write_zip(legacy, archive := io.BytesIO())
    for loaded in (legacy, read_zip(archive, encoders, max_mb=100)):
        np.testing.assert_allclose(loaded.infer(documents).theta, expected, atol=1e-6)
    updated = train_model(texts, encoders=encoders, base=legacy, encoder=identity.name, **options).model
    assert updated.manifest.encoder == model.manifest.encoder.model_copy(update={"name": identity.name})
