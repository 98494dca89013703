"""An encoder's files: which to download, and which layouts are supported."""

import json
from pathlib import Path
from typing import Any

from topicd.models.errors import Remedy, UnavailableError

DOWNLOAD_PATTERNS = [
    "*.json",
    "*.txt",
    "*.model",
    "model.safetensors",
    "model-*-of-*.safetensors",
    "*[0-9]_*/*.safetensors",  # module directories, such as 0_StaticEmbedding and 2_Dense
    "*_Dense/*.safetensors",
]
_MODULES_WITH_WEIGHTS = ("Transformer", "StaticEmbedding", "Dense", "LayerNorm", "WeightedLayerPooling")


def build_unsupported_error(name: str, cause: str, remedy: Remedy | None = None) -> UnavailableError:
    return UnavailableError("encoder_unsupported", f"The encoder {name} is not supported: {cause}", remedy)


def read_config(path: Path) -> Any:
    """Return the parsed JSON, or an empty dict if the file is missing, since each one is optional."""
    return json.loads(path.read_bytes()) if path.is_file() else {}


def require_loadable_files(name: str, directory: Path) -> None:
    """Raise `encoder_unsupported` for an encoder that needs remote code or a pickle file."""
    from transformers.models.auto.configuration_auto import CONFIG_MAPPING

    modules = read_config(directory / "modules.json")
    for module in modules or [{"path": "", "type": "sentence_transformers.Transformer"}]:
        module_directory = directory / module["path"]
        config = read_config(module_directory / "config.json")
        has_custom_architecture = "auto_map" in config and config.get("model_type") not in CONFIG_MAPPING
        if has_custom_architecture or not module["type"].startswith("sentence_transformers."):
            raise build_unsupported_error(
                name, "it needs remote code (trust_remote_code), which topicd never runs. Choose another encoder."
            )
        if module["type"].endswith(_MODULES_WITH_WEIGHTS):
            _require_safetensors(name, directory, module_directory)
    for pickle_file in directory.rglob("pytorch_model*.bin"):  # a Router's modules are not in modules.json
        _require_safetensors(name, directory, pickle_file.parent)


def _require_safetensors(name: str, directory: Path, module_directory: Path) -> None:
    if not any(module_directory.glob("model.safetensors*")):  # the file, or the index of its shards
        raise build_unsupported_error(
            name,
            f"it has no {module_directory.relative_to(directory) / 'model.safetensors'}, and topicd does not load "
            "pickle (pytorch_model.bin) or ONNX weights. Convert it with "
            f"`SentenceTransformer({name!r}).save('DIR/{name}')`.",
            Remedy.SET_ENCODER_DIRECTORY,
        )


def require_sentence_encoder(name: str, directory: Path) -> None:
    """sentence-transformers would drop another model type's head, and pool token vectors not trained for that."""
    model_type = read_config(directory / "config_sentence_transformers.json").get("model_type", "SentenceTransformer")
    architectures = read_config(directory / "config.json").get("architectures") or []
    is_classifier = any(architecture.endswith("ForSequenceClassification") for architecture in architectures)
    if model_type == "CrossEncoder" or (is_classifier and not (directory / "modules.json").is_file()):
        raise build_unsupported_error(
            name, "it is a cross-encoder or classifier, which outputs scores, not vectors. Choose a sentence encoder."
        )
    if model_type != "SentenceTransformer":
        raise build_unsupported_error(
            name, f"it is a {model_type}, which does not output one dense vector per text. Choose a sentence encoder."
        )
