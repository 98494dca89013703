"""The values that a fitted model returns."""

from collections.abc import Sequence
from typing import Final, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from topicd.models.arrays import Array

HIGH_NOVELTY = 0.95
"""A batch counts the documents above this as fitting badly, whatever its outlier threshold."""


class WeightedWord(BaseModel, frozen=True):
    word: str
    weight: float


def build_weighted_words(words: Sequence[str], ids: Array, weights: Array) -> list[WeightedWord]:
    return [WeightedWord(word=words[i], weight=weight) for i, weight in zip(ids, weights.tolist(), strict=True)]


class TopicText(BaseModel, frozen=True):
    label: str
    description: str


class Topic(BaseModel, frozen=True):
    id: int = Field(description="The topic's position in θ.")
    key: str = Field(description="Stays the same in every model descended from this one.")
    merged_keys: list[str] = Field([], description="The keys of the topics that were merged into this one.")
    label: str
    description: str = Field("", description="One line on what the topic's documents are about.")
    parent: str | None = Field(None, description="The theme that groups this topic with others, from a codebook.")
    label_values: list[str] = Field([], description="The values of a label column that stand for this topic.")
    generated: TopicText | None = Field(None, description="The automatic label and description, which edits replace.")
    llm: TopicText | None = Field(None, description="A language model's, shown unless a user wrote their own.")
    edited: bool = Field(False, description="Whether a user wrote the label.")
    hidden: bool = Field(False, description="Omitted from lists and charts. It keeps its id and its column of θ.")
    share: float = Field(description="The topic's mean θ over the training documents that have a topic.")
    documents: int = Field(description="The number of training documents whose first topic this is.")
    mentions: int = Field(
        default_factory=lambda fields: fields.get("documents", 0),  # In format 1, a document has one topic.
        description="The number of training documents that have this among their topics.",
    )
    coherence: float = Field(description="Mean NPMI of the top words over the training documents, from -1 to 1.")
    recurrence: int | None = Field(None, description="With `runs`: the number of runs that found the topic.")
    words: list[WeightedWord]
    phrases: list[WeightedWord] = Field([], description="Candidate labels, with the share of documents that have each.")


class WordNeighbor(BaseModel, frozen=True):
    kind: Literal["word"] = "word"
    word: str
    similarity: float


class TopicNeighbor(BaseModel, frozen=True):
    kind: Literal["topic"] = "topic"
    topic: int
    label: str
    similarity: float


Neighbor = WordNeighbor | TopicNeighbor
NeighborKind = Literal["word", "topic", "all"]
WordRank = Literal["distinctive", "probability", "beta"]
TagMatch = Literal["first", "any"]
"""Which of a document's tags a filter or a count considers."""
TopicSelector = int | Literal["none"]
NO_TOPIC: Final = "none"
"""The `TopicSelector` of the outliers."""
NO_TOPIC_LABEL = "No topic"
LABEL_SEPARATOR = "; "
"""Joins the labels of a document's tags in a table."""


class Tag(NamedTuple):
    """One of the topics that a text is about."""

    topic: int
    score: float
    """From 0 to 1, rounded to 4 decimals. It does not depend on the text's other topics."""
    spans: list[tuple[int, int]]
    """Ascending, disjoint (start, end) offsets in the text, in code points. Empty if the text is."""


class Inference(NamedTuple):
    theta: Array
    """Shape (document_count, topic_count), float32."""
    topics: list[list[Tag]]
    """Each document's tags, in descending order of θ. Empty for an outlier."""
    known_words: list[int]
    vectors: Array
    """Unit-norm context vectors, shape (document_count, context_size), float16."""
    novelty: Array = np.zeros(0, dtype=np.float32)
    """From 0 to 1: the fraction of unseen texts like the corpus's that the model fits better."""

    @property
    def topic(self) -> list[int | None]:
        """Each document's first tag, which is its largest θ, or None for an outlier."""
        return [tags[0].topic if tags else None for tags in self.topics]
