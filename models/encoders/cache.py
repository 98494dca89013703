"""A cache of an encoder's outputs, so that an update encodes only the texts that its base model's training did not."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.numpy

from topicd.models.arrays import Array
from topicd.models.encoders.base import Encoder, EncoderIdentity
from topicd.models.encoders.registry import EncoderRegistry
from topicd.models.progress import ProgressCallback, ignore_progress

MAX_CACHE_BYTES = 128 * 2**20
_KEY_BYTES = 16
_VERSION = version("topicd")


@dataclass
class EmbeddingCache:
    """Embeddings by a hash of the encoder and its input. They are float32, so that θ is the same on a cache hit."""

    inherited: dict[bytes, Array] = field(default_factory=dict)
    used: dict[bytes, Array] = field(default_factory=dict)
    """Only these are serialized, so that a model's file has no embedding of another corpus's document."""

    @classmethod
    def from_file(cls, path: Path) -> Self:
        arrays = safetensors.numpy.load_file(path)
        return cls(dict(zip(map(bytes, arrays["keys"]), arrays["embeddings"], strict=True)))

    def serialize(self) -> bytes:
        keys = np.frombuffer(b"".join(self.used), np.uint8).reshape(-1, _KEY_BYTES)
        return safetensors.numpy.save({"keys": keys, "embeddings": np.array([*self.used.values()])})

    def encode(self, encoder: Encoder, texts: Sequence[str], progress: ProgressCallback) -> Array:
        prefix = f"{_VERSION} {encoder.device} {encoder.identity.model_dump_json()}"
        inputs = (f"{prefix}{text}".encode(errors="replace") for text in texts)
        keys = [hashlib.blake2b(content, digest_size=_KEY_BYTES).digest() for content in inputs]
        found = {key: row for key in keys if (row := self.used.get(key, self.inherited.get(key))) is not None}
        if missing := {key: text for key, text in zip(keys, texts, strict=True) if key not in found}:
            found.update(zip(missing, encoder.encode([*missing.values()], progress), strict=True))
        self.used.update((key, row) for key, row in found.items() if len(self.used) * row.nbytes < MAX_CACHE_BYTES)
        return np.array([found[key] for key in keys])


class _CachingEncoder(Encoder):
    def __init__(self, encoder: Encoder, cache: EmbeddingCache) -> None:
        self._encoder, self._cache = encoder, cache
        self.identity, self.device, self.window = encoder.identity, encoder.device, encoder.window

    def encode(self, texts: Sequence[str], progress: ProgressCallback = ignore_progress) -> Array:
        return self._cache.encode(self._encoder, texts, progress)

    def list_words(self) -> list[str]:
        return self._encoder.list_words()

    def look_up_words(self, words: Sequence[str]) -> Array:
        return self._encoder.look_up_words(words)


@dataclass(frozen=True)
class CachingEncoderRegistry(EncoderRegistry):
    cache: EmbeddingCache = field(default_factory=EmbeddingCache)

    def load(self, expected: EncoderIdentity, *, download: bool = True, use_revision: bool = True) -> Encoder:
        return _CachingEncoder(super().load(expected, download=download, use_revision=use_revision), self.cache)
