"""The interface of a sentence encoder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Protocol, Self

from pydantic import BaseModel, Field

from topicd.models.arrays import Array
from topicd.models.progress import ProgressCallback, ignore_progress

type Precision = Literal["float32", "int8"]


class EncoderIdentity(BaseModel, frozen=True):
    name: str
    revision: str | None = None
    """The hub commit. None for an encoder from a local directory."""
    checksum: str | None = None
    """A hash of everything that determines the embeddings, which tells apart two encoders of the same name."""
    prompt: str | None = Field(None, max_length=1000)
    """The prefix of every text. None in a model stored by 0.1.0."""
    precision: Precision | None = None
    """Of the matrix products. None means float32, or, without a checksum, that the encoder selects it."""


class Encoder(Protocol):
    identity: EncoderIdentity
    device: str
    """`cpu` or `cuda`."""
    window: int
    """The maximum number of tokens that are read from one text."""

    def encode(self, texts: Sequence[str], progress: ProgressCallback = ignore_progress) -> Array:
        """Return float32 embeddings, shape (len(texts), dimension). Several threads may call this at once."""

    def list_words(self) -> list[str]:
        """Return common words that the encoder reads as one token. The default is none."""
        return []

    def look_up_words(self, words: Sequence[str]) -> Array:
        """Return a float32 embedding of each word, of any one dimension. Override this if a lookup is cheaper."""
        return self.encode(words)

    def matches(self, expected: EncoderIdentity) -> bool:
        """Return whether a model that was trained with `expected` gets the same embeddings from this encoder."""
        return expected.checksum in (None, self.identity.checksum)


class LoadableEncoder(Encoder, Protocol):
    """To add a kind of encoder, subclass this and list the class in `registry.ENCODER_CLASSES`."""

    @classmethod
    def can_load(cls, directory: Path) -> bool:
        """Return whether `directory` contains this kind of encoder."""

    @classmethod
    def load(cls, expected: EncoderIdentity, directory: Path, revision: str | None) -> Self:
        """Return the encoder in `directory`, with the name, prompt and precision of `expected`. Each job calls this."""
