"""The encoder's outputs from a model's training, beside its scores. The file is a cache, which an erasure deletes."""

from contextlib import suppress

from safetensors import SafetensorError

from topicd.core.storage.artifacts import ArtifactStore, suppress_missing_file
from topicd.models.encoders.cache import EmbeddingCache

EMBEDDINGS_FILE = "embeddings.safetensors"


def get_embeddings_key(prefix: str) -> str:
    return f"{prefix}/{EMBEDDINGS_FILE}"


def read_embeddings(artifacts: ArtifactStore, scores_prefix: str) -> EmbeddingCache:
    """The cache is empty if the file is missing or truncated."""
    key = get_embeddings_key(scores_prefix)
    with suppress_missing_file(), artifacts.open_local_path(key) as path, suppress(SafetensorError):
        return EmbeddingCache.from_file(path)
    return EmbeddingCache()


def write_embeddings(artifacts: ArtifactStore, prefix: str, cache: EmbeddingCache) -> None:
    if cache.used:
        artifacts.write(get_embeddings_key(prefix), cache.serialize())


def copy_embeddings(artifacts: ArtifactStore, scores_prefix: str, output_prefix: str) -> None:
    with suppress_missing_file():
        artifacts.write(get_embeddings_key(output_prefix), artifacts.read(get_embeddings_key(scores_prefix)))
