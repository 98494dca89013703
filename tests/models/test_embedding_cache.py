from unittest.mock import Mock

import numpy as np

from topicd.core.settings import Settings
from topicd.core.storage.artifacts import ArtifactStore
from topicd.core.storage.embeddings_file import get_embeddings_key, read_embeddings
from topicd.models.encoders.base import EncoderIdentity
from topicd.models.encoders.cache import CachingEncoderRegistry, EmbeddingCache
from topicd.models.encoders.registry import EncoderRegistry
from topicd.models.options import DEFAULT_ENCODER
from topicd.models.progress import ignore_progress


def test_stored_cache_encodes_only_new_texts_and_other_prompts(tmp_path, monkeypatch):
    encoder, cache = EncoderRegistry().load(EncoderIdentity(name=DEFAULT_ENCODER)), EmbeddingCache()
    monkeypatch.setattr(encoder, "encode", encode := Mock(wraps=encoder.encode))
    expected = cache.encode(encoder, ["card", "refund", "login"], ignore_progress)
    (path := tmp_path / "cache").write_bytes(cache.serialize())

    cache = EmbeddingCache.from_file(path)
    actual = cache.encode(encoder, ["refund", "rocket", "card", "rocket"], ignore_progress)
    np.testing.assert_array_equal(actual[[2, 0]], expected[:2])
    assert (encode.call_args.args[0], len(cache.used)) == (["rocket"], 3)

    monkeypatch.setattr(encoder, "identity", encoder.identity.model_copy(update={"prompt": "query: "}))
    cache.encode(encoder, ["card"], ignore_progress)
    assert encode.call_args.args[0] == ["card"]


def test_caching_encoder_uses_the_input_embeddings_of_the_wrapped_encoder():
    identity, registry, words = EncoderIdentity(name=DEFAULT_ENCODER), CachingEncoderRegistry(), ["card", "refund"]
    encoder, caching_encoder = EncoderRegistry().load(identity), registry.load(identity)
    assert caching_encoder.list_words() == encoder.list_words() != []
    np.testing.assert_array_equal(caching_encoder.look_up_words(words), encoder.look_up_words(words))
    assert not registry.cache.used


def test_truncated_file_is_an_empty_cache(tmp_path):
    artifacts = ArtifactStore(Settings(data_dir=tmp_path))
    artifacts.write(get_embeddings_key("models/a"), EmbeddingCache(used={bytes(16): np.ones(8)}).serialize()[:-1])
    assert read_embeddings(artifacts, "models/a") == EmbeddingCache()
