"""The export of a model's topics."""

import json

import pyarrow as pa

from topicd.core.exports.table import ByteChunks, ExportTable
from topicd.models.fitted.model import TopicModel
from topicd.models.results import NO_TOPIC_LABEL

_SCHEMA = pa.schema(
    {
        "topic": pa.int16(),
        "key": pa.string(),
        "label": pa.string(),
        "documents": pa.int64(),
        "mentions": pa.int64(),
        "share": pa.float32(),
        "hidden": pa.bool_(),
        "words": pa.string(),
        "description": pa.string(),
        "parent": pa.string(),
    }
)


def build_topics_table(model: TopicModel) -> ExportTable:
    """Return a row per topic, and one for the outliers. `model` is a result of `add_document_counts`."""
    rows = [
        topic.model_dump() | {"topic": topic.id, "words": ", ".join(entry.word for entry in topic.words)}
        for topic in model.topics
    ]
    rows.append({"label": NO_TOPIC_LABEL, "documents": model.manifest.metrics["without_topic"]})
    return ExportTable(_SCHEMA, [pa.RecordBatch.from_pylist(rows, _SCHEMA)])


def write_codebook(model: TopicModel) -> ByteChunks:
    """Yield a valid `codebook` in which entry `i` is topic `i`, hidden or not. It has no examples."""
    entries = [
        {name: value for name in ("label", "description", "parent") if (value := getattr(topic, name))}
        for topic in model.topics
    ]
    yield (json.dumps(entries, ensure_ascii=False, indent=2) + "\n").encode(errors="replace")
