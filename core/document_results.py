"""The fields of a document's result, declared once for inference, stored documents, exports and OpenAPI."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import pyarrow as pa
from pydantic import BaseModel, Field, create_model

from topicd.models.analysis.explanation import ExplainedWord, explain_document
from topicd.models.arrays import Array
from topicd.models.document import Document
from topicd.models.results import Tag, Topic

if TYPE_CHECKING:  # The CLI imports this module for its flags, and the model imports scipy.
    from topicd.models.fitted.model import TopicModel


class LabeledTag(BaseModel, frozen=True):
    topic: int
    key: str
    label: str
    score: float = Field(description="From 0 to 1. It does not depend on the text's other topics.")
    spans: list[tuple[int, int]] = Field(description="The [start, end) ranges of the text about it, in code points.")
    hidden: bool = Field(False, description="Present only if the topic is hidden.")


class ScoredBatch(NamedTuple):
    """The inputs of the result fields. Each array and sequence has one entry per document."""

    model: TopicModel
    theta: Array
    """Shape (document_count, topic_count)."""
    topic: Sequence[int | None]
    novelty: Array
    tags: Sequence[Sequence[Tag]] = ()
    """Empty in exports, which read them by column."""
    documents: Sequence[Document] = ()
    """Empty in exports."""
    known_words: Sequence[int] = ()
    """Empty except in inference, because it is not stored."""


class ResultField(NamedTuple):
    annotation: Any
    """The field's type and description in OpenAPI."""
    compute: Callable[[ScoredBatch], Iterable[Any]]
    """Returns one value per document."""
    in_stored_documents: bool = True
    export_type: pa.DataType | None = None
    """The type of its column in exports, or None for no column."""
    requires_explain: bool = False


def _get_topic_attribute(batch: ScoredBatch, name: str) -> list[str | None]:
    topics = batch.model.topics
    return [None if index is None else getattr(topics[index], name) for index in batch.topic]


def label_tags(topics: Sequence[Topic], tags: Iterable[Tag]) -> list[dict[str, Any]]:
    """Return `LabeledTag`s as plain dicts, for speed."""
    entries = []
    for topic_id, score, spans in tags:
        topic = topics[topic_id]
        entry = {"topic": topic_id, "key": topic.key, "label": topic.label, "score": score, "spans": spans}
        entries.append(entry | {"hidden": True} if topic.hidden else entry)
    return entries


_NOVELTY = "The fraction of unseen texts like the corpus's that the model fits better."

RESULT_FIELDS = {
    "theta": ResultField(
        Annotated[list[float], Field(description="Each topic's share; sums to 1.", examples=[[0.01, 0.83, 0.16]])],
        lambda batch: batch.theta,
    ),
    "topic": ResultField(
        Annotated[int | None, Field(description="The first of `topics`. Null for an outlier.", examples=[1])],
        lambda batch: batch.topic,
        export_type=pa.int16(),
    ),
    "key": ResultField(
        Annotated[str | None, Field(description="That topic's key.")],
        lambda batch: _get_topic_attribute(batch, "key"),
    ),
    "label": ResultField(
        Annotated[str | None, Field(examples=["orbit, launch, rocket"])],
        lambda batch: _get_topic_attribute(batch, "label"),
        export_type=pa.string(),
    ),
    "known_words": ResultField(
        Annotated[int, Field(examples=[3])], lambda batch: batch.known_words, in_stored_documents=False
    ),
    "novelty": ResultField(
        Annotated[float, Field(description=_NOVELTY, examples=[0.41])],
        lambda batch: batch.novelty,
        export_type=pa.float32(),
    ),
    "topics": ResultField(
        Annotated[list[LabeledTag], Field(description="What the text is about, largest first. Empty for an outlier.")],
        lambda batch: map(partial(label_tags, batch.model.topics), batch.tags),
    ),
    "words": ResultField(
        Annotated[list[ExplainedWord], Field([], description="Only with `explain`.")],
        lambda batch: map(partial(explain_document, batch.model), batch.documents, batch.theta, strict=True),
        requires_explain=True,
    ),
}
STORED_FIELDS = {name: field for name, field in RESULT_FIELDS.items() if field.in_stored_documents}
EXPORT_FIELDS = {name: field for name, field in RESULT_FIELDS.items() if field.export_type}


def create_result_schema(fields: Mapping[str, ResultField]) -> Any:
    return create_model("ResultFields", **{name: field.annotation for name, field in fields.items()})


def build_results(batch: ScoredBatch, fields: Mapping[str, ResultField], *, explain: bool) -> list[dict[str, Any]]:
    """Return a dict per document, with numpy values. Validating each θ would take longer than inferring it."""
    results: list[dict[str, Any]] = [{} for _ in batch.topic]
    for name, field in fields.items():
        if explain or not field.requires_explain:
            for result, value in zip(results, field.compute(batch), strict=True):
                result[name] = value
    return results
