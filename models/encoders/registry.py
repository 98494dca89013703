"""Locating and loading sentence encoders. torch is imported only when one is loaded."""

import textwrap
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

from topicd.models.encoders.base import Encoder, EncoderIdentity, LoadableEncoder
from topicd.models.encoders.files import DOWNLOAD_PATTERNS
from topicd.models.errors import InvalidInputError, Remedy, TopicdError, UnavailableError

ENCODER_CLASSES = ("topicd.models.encoders.sentence_transformer:SentenceTransformerEncoder",)
"""Import paths, because the modules import torch. The first class whose `can_load` returns true is used."""
# OpenMP threads spin while they wait for each other. With a core busy elsewhere, the default spin count makes torch ten
# times slower. A process sets this before it imports torch.
OPENMP_ENVIRONMENT = {"GOMP_SPINCOUNT": "10000"}
_MAX_CAUSE_CHARACTERS = 300
_load_lock = threading.Lock()


@dataclass(frozen=True)
class EncoderRegistry:
    """Looks for an encoder in `<directory>/<name>`, then in the hub's local cache, then on the hub."""

    directory: Path | None = None
    allowed: Sequence[str] | None = None
    """The names of the encoders that a new model may use. None allows any."""

    def require_allowed(self, name: str) -> None:
        if self.allowed is not None and name not in self.allowed:
            detail = f"The encoder {name!r} is not allowed. Set `encoder` to one of {list(self.allowed)}."
            raise InvalidInputError("encoder_not_allowed", detail, Remedy.ALLOW_ENCODER)

    def load(self, expected: EncoderIdentity, *, download: bool = True, use_revision: bool = True) -> Encoder:
        """Return the encoder that matches `expected`. Its revision selects the files only if `use_revision` is true."""
        name = expected.name
        try:
            with _load_lock:
                requested = expected if use_revision else EncoderIdentity(name=name)
                directory, revision = self._locate(requested, download=download)
                encoder = _find_encoder_class(directory).load(expected, directory, revision)
        except TopicdError:
            raise
        except Exception as error:  # The hub client and the loaders have no common exception class.
            cause = textwrap.shorten(f"{type(error).__name__}: {error}", _MAX_CAUSE_CHARACTERS)
            raise UnavailableError(
                "encoder_unavailable",
                f"The sentence encoder {name} could not be downloaded or loaded ({cause}). To supply it locally, run "
                f"`hf download {name} --local-dir DIR/{name}` on a machine that reaches huggingface.co, and copy DIR "
                "to this one.",
                Remedy.SET_ENCODER_DIRECTORY,
            ) from error
        if not encoder.matches(expected):
            raise UnavailableError(
                "encoder_changed",
                f"This model was trained with other weights, tokenizer or configuration of {name} (revision "
                f"{expected.revision}). Train again, or put that version in DIR/{name}.",
                Remedy.SET_ENCODER_DIRECTORY,
            )
        return encoder

    def _locate(self, expected: EncoderIdentity, *, download: bool) -> tuple[Path, str | None]:
        """Return the encoder's directory, and its commit if it is from the hub."""
        if self.directory and (self.directory / expected.name).is_dir():
            return self.directory / expected.name, None
        from huggingface_hub import snapshot_download

        def get_snapshot(*, offline: bool) -> str:
            return snapshot_download(
                expected.name, revision=expected.revision, allow_patterns=DOWNLOAD_PATTERNS, local_files_only=offline
            )

        try:
            directory = Path(get_snapshot(offline=True))
        except OSError:
            directory = Path(get_snapshot(offline=not download))
        return directory, directory.name


def _find_encoder_class(directory: Path) -> type[LoadableEncoder]:
    for import_path in ENCODER_CLASSES:
        encoder_class: type[LoadableEncoder] = resolve_name(import_path)
        if encoder_class.can_load(directory):
            return encoder_class
    raise FileNotFoundError("it has no known configuration file, such as modules.json or config.json")
