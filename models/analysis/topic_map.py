"""The Topic2Vec paper's figure: a two-dimensional t-SNE projection of topics and their words."""

from functools import lru_cache
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from topicd.models.analysis.projection import project_to_plane
from topicd.models.arrays import Array
from topicd.models.fitted.model import TopicModel
from topicd.models.results import WordNeighbor

MapRank = Literal["nearest", "distinctive", "probability"]

MAX_READABLE_POINTS = 660
PERPLEXITY = 20
TSNE_OPTIONS = {"max_iter": 400, "angle": 0.7}


class MapPoint(BaseModel):
    kind: Literal["topic", "word"]
    topic: int = Field(description="For a word, the topic that ranks it highest.")
    word: str | None
    label: str | None
    x: float = Field(description="From 0 to 1, as is `y`. Only distances are meaningful.")
    y: float


def build_topic_map(model: TopicModel, rank: MapRank, words_per_topic: int | None = None) -> list[MapPoint]:
    topics = [topic for topic in model.topics if not topic.hidden]
    if not topics:
        return []
    count = min(max(MAX_READABLE_POINTS // len(topics) - 1, 2), 10) if words_per_topic is None else words_per_topic
    word_lists = {topic.id: _select_words(model, topic.id, count, rank) for topic in topics}
    entries = [(index, topic, word) for topic, words in word_lists.items() for index, word in enumerate(words)]
    topic_by_word = {word: topic for _, topic, word in sorted(entries, reverse=True)}
    words = sorted(topic_by_word, key=topic_by_word.__getitem__)
    rows = [model.get_topic_row(topic.id) for topic in topics] + [model.get_word_row(word) for word in words]
    layout = _compute_layout(model.unit_vectors[rows].tobytes(), len(rows)).tolist()
    return [
        MapPoint(kind="topic", topic=topic.id, word=None, label=topic.label, x=x, y=y)
        for topic, (x, y) in zip(topics, layout, strict=False)
    ] + [
        MapPoint(kind="word", topic=topic_by_word[word], word=word, label=None, x=x, y=y)
        for word, (x, y) in zip(words, layout[len(topics) :], strict=True)
    ]


def _select_words(model: TopicModel, topic: int, count: int, rank: MapRank) -> list[str]:
    if rank == "nearest":
        neighbors = model.find_topic_neighbors(topic, count, "word")
        return [neighbor.word for neighbor in neighbors if isinstance(neighbor, WordNeighbor)]
    return [entry.word for entry in model.get_top_words(topic, count, rank)]


@lru_cache(maxsize=32)
def _compute_layout(vectors: bytes, count: int) -> Array:
    """Return coordinates from 0 to 1, shape (count, 2). `vectors` is bytes, so that it can be a cache key."""
    return project_to_plane(np.frombuffer(vectors, dtype=np.float32).reshape(count, -1), PERPLEXITY, **TSNE_OPTIONS)
