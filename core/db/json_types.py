"""The types of the JSON values in rows. Their serialized keys are stored, so changing one needs a migration."""

from typing import Any, NotRequired, Self, TypedDict

from pydantic import BaseModel, ConfigDict

from topicd.models.fitted.model import TopicModel

type TopicOverrides = dict[str, dict[str, Any]]
"""Values that replace fields of a model's stored topics, by topic key."""

_STORED_KEYS = {"topic_count": "topics", "document_count": "documents", "boilerplate_report": "set_aside"}


class WarningRecord(TypedDict):
    code: str
    detail: str
    topics: NotRequired[list[int]]
    column: NotRequired[str]


class ModelSummary(BaseModel):
    """A copy of a model's metadata, so that listing models loads no file."""

    model_config = ConfigDict(
        alias_generator=lambda name: _STORED_KEYS.get(name, name), validate_by_name=True, serialize_by_alias=True
    )

    format_version: int
    options: dict[str, Any]
    corpus_hash: str
    encoder: dict[str, Any] | None
    libraries: dict[str, str]
    device: str
    metrics: dict[str, Any]
    topic_count: int
    document_count: int
    timings: dict[str, float] = {}
    warnings: list[WarningRecord] = []
    boilerplate_report: dict[str, Any] = {}
    slice: dict[str, Any] | None = None
    parent_id: str | None = None
    topic_map: list[int] | None = None
    is_refit: bool = False

    @classmethod
    def from_model(cls, model: TopicModel, **fields: Any) -> Self:
        return cls(**model.manifest.model_dump(mode="json"), topic_count=len(model.topics), **fields)

    def replace_sizes(self, document_count: int, topic_sizes: TopicOverrides) -> Self:
        metrics = self.metrics | {"topic_sizes": [size["documents"] for size in topic_sizes.values()]}
        return self.model_copy(update={"document_count": document_count, "metrics": metrics})


def merge_overrides(edits: TopicOverrides, topic_sizes: TopicOverrides) -> TopicOverrides:
    # Sizes that 0.1.0 stored have no `mentions`: each document had one topic.
    sizes = {key: {"mentions": size["documents"]} | size for key, size in topic_sizes.items()}
    return {key: edits.get(key, {}) | sizes.get(key, {}) for key in edits | sizes}
