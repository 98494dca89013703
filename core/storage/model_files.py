"""Saving and loading of a model's files in the artifact store."""

from topicd.core.storage.artifacts import ArtifactStore
from topicd.models.encoders.registry import EncoderRegistry
from topicd.models.fitted.model import TopicModel
from topicd.models.fitted.serialization import FILE_NAMES, WEIGHTS_FILE, load_stored_model, serialize_model


def save_model(artifacts: ArtifactStore, prefix: str, model: TopicModel) -> None:
    for name, content in serialize_model(model).items():
        artifacts.write(f"{prefix}/{name}", content)


def load_model(artifacts: ArtifactStore, prefix: str, encoders: EncoderRegistry) -> TopicModel:
    files = {name: artifacts.read(f"{prefix}/{name}") for name in FILE_NAMES if name != WEIGHTS_FILE}
    with artifacts.open_local_path(f"{prefix}/{WEIGHTS_FILE}") as weights:
        return load_stored_model(files, encoders, weights)


def get_weights_size(artifacts: ArtifactStore, prefix: str) -> int:
    return artifacts.get_size(f"{prefix}/{WEIGHTS_FILE}")
