"""The model that `topicd.load` returns: an exported archive, used without a server."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from topicd.core.document_results import LabeledTag, label_tags
from topicd.core.errors import format_detail
from topicd.core.settings import Settings
from topicd.models.arrays import Array
from topicd.models.document import Document, is_missing
from topicd.models.encoders.registry import EncoderRegistry
from topicd.models.errors import TopicdError
from topicd.models.fitted.archive import read_zip
from topicd.models.fitted.model import Manifest
from topicd.models.results import Neighbor, NeighborKind, Topic, WeightedWord, WordRank
from topicd.models.topics.parents import group_by_parent


class LocalInference(NamedTuple):
    """The fields of `/documents/infer`, each with one entry per text."""

    theta: Array
    topic: list[int | None]
    known_words: list[int]
    vectors: Array
    novelty: Array
    topics: list[list[LabeledTag]]
    key: list[str | None]
    label: list[str | None]


class LocalModel:
    def __init__(self, path: str | PathLike[str]) -> None:
        settings = Settings()
        encoders = EncoderRegistry(settings.encoder_dir, settings.encoders)
        with Path(path).expanduser().open("rb") as file, _expand_remedies():
            self._model = read_zip(file, encoders, max_mb=settings.max_upload_mb)

    def __repr__(self) -> str:
        return f"<topicd model: {len(self.topics)} topics, {len(self._model.vocabulary):,} words>"

    @property
    def topics(self) -> Sequence[Topic]:
        """Topic `i` is column `i` of θ."""
        return self._model.topics

    @property
    def labels(self) -> list[str]:
        return [topic.label for topic in self.topics]

    @property
    def parents(self) -> dict[str, tuple[int, ...]]:
        """The ids of each parent theme's topics."""
        return {group.label: group.topic_ids for group in group_by_parent(self.topics)}

    @property
    def manifest(self) -> Manifest:
        """The options, encoder and metrics of the training run."""
        return self._model.manifest

    def infer(
        self, texts: str | Iterable[str | Document | float | None], *, outlier_threshold: float | None = None
    ) -> LocalInference:
        """Return `.theta`, shape (text_count, topic_count), and each text's `.topics`, first `.topic` and `.novelty`.

        A missing value, as in a pandas column, is an empty text. Pass `Document(text, tokens)` to provide tokens.
        """
        if outlier_threshold is not None and not 0 <= outlier_threshold <= 1:
            raise ValueError(f"outlier_threshold is {outlier_threshold}; it must be from 0 to 1")
        documents = [_to_document(text) for text in ([texts] if isinstance(texts, str) else texts)]
        with _expand_remedies():
            scores = self._model.infer(documents, outlier_threshold)
        topics = [[LabeledTag(**entry) for entry in label_tags(self.topics, tags)] for tags in scores.topics]
        return LocalInference(
            theta=scores.theta,
            topic=scores.topic,
            known_words=scores.known_words,
            vectors=scores.vectors,
            novelty=scores.novelty,
            topics=topics,
            key=[tags[0].key if tags else None for tags in topics],
            label=[tags[0].label if tags else None for tags in topics],
        )

    def top_words(self, topic: int, n: int = 10, rank: WordRank = "distinctive") -> list[WeightedWord]:
        return self._model.get_top_words(topic, n, rank)

    def neighbors(self, of: int | str, n: int = 10, kind: NeighborKind = "word") -> list[Neighbor]:
        """Return the `n` nearest neighbors of `of`, which is a topic id or a word."""
        if isinstance(of, str):
            return self._model.find_word_neighbors(of, n, kind)
        return self._model.find_topic_neighbors(of, n, kind)


@contextmanager
def _expand_remedies() -> Iterator[None]:
    try:
        yield
    except TopicdError as error:
        if error.remedy is None:
            raise
        raise type(error)(error.code, format_detail(error)) from error


def _to_document(text: object) -> Document:
    if isinstance(text, Document):
        return text
    if isinstance(text, str):
        return Document(text)
    if is_missing(text):
        return Document("")
    raise TypeError(f"infer takes strings, not {type(text).__name__}")
