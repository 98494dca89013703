"""Infers θ for any number of texts, in batches within the service's request limits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, cast

import numpy as np
import numpy.typing as npt
import orjson
from pydantic import TypeAdapter

from topicd.app.client.connection import Connection, to_json
from topicd.app.client.errors import ServiceError
from topicd.app.client.inputs import DataFrame, import_pandas
from topicd.app.client.progress import track_progress
from topicd.app.client.schemas import ExplainedWord, ModelInfo, Tag
from topicd.models.results import LABEL_SEPARATOR

MAX_BATCH_DOCUMENTS = 1000
MAX_BATCH_BYTES = 2**22


@dataclass(eq=False, repr=False)
class InferenceTable:
    """Results by column. `theta` has shape (text_count, topic_count); the other columns have one entry per text."""

    model_id: str
    theta: npt.NDArray[np.float32]
    novelty: npt.NDArray[np.float32]
    topic: list[int | None] = field(default_factory=list)
    """The first of `topics`, or None for an outlier."""
    key: list[str | None] = field(default_factory=list)
    label: list[str | None] = field(default_factory=list)
    known_words: list[int] = field(default_factory=list)
    words: list[list[ExplainedWord]] = field(default_factory=list)
    """Empty without `explain`."""
    index: Any = None
    topics: list[list[Tag]] = field(default_factory=list)
    """The topics that each text is about, largest first."""

    def __repr__(self) -> str:
        return f"<θ of {self.theta.shape[0]:,} texts × {self.theta.shape[1]} topics>"

    def to_frame(self, *, indicators: bool = False) -> DataFrame:
        """Return the result columns of a document export, with the input's index if any.

        They are `topic`, `label`, `novelty`, `topics`, `theta_0`, `theta_1`, …, and with `indicators` `has_0`, ….
        """
        pandas = import_pandas()
        columns = {"topic": pandas.array(self.topic, dtype="Int64"), "label": self.label, "novelty": self.novelty}
        columns["topics"] = [LABEL_SEPARATOR.join(tag.label for tag in tags) or None for tags in self.topics]
        columns |= {f"theta_{topic}": shares for topic, shares in enumerate(self.theta.T)}
        if indicators:
            has_topic = np.zeros(self.theta.shape, np.int8)
            for row, tags in enumerate(self.topics):
                has_topic[row, [tag.topic for tag in tags]] = 1
            columns |= {f"has_{topic}": values for topic, values in enumerate(has_topic.T)}
        return pandas.DataFrame(columns, index=self.index)


LIST_COLUMNS: dict[str, TypeAdapter[Any]] = {
    item.name: TypeAdapter(cast(Any, item.type)) for item in fields(InferenceTable) if item.default_factory is list
}
"""Each list of `InferenceTable` is filled from the result field of the same name."""


def infer_documents(
    connection: Connection,
    model: ModelInfo,
    documents: Sequence[dict[str, Any]],
    *,
    show_progress: bool,
    **options: Any,
) -> InferenceTable:
    theta, novelty = np.empty((len(documents), model.topics), np.float32), np.empty(len(documents), np.float32)
    table = InferenceTable(model.id, theta, novelty)
    query = {"model": model.id, **options}
    with track_progress(show_progress and len(documents) > MAX_BATCH_DOCUMENTS) as on_progress:
        for batch in _split_batches(documents):
            offset = len(table.topic)
            on_progress("inferring", offset / len(documents))
            results = _request_results(connection, query, batch, offset)
            for row, result in enumerate(results, offset):
                theta[row], novelty[row] = result["theta"], result["novelty"]
            for name, adapter in LIST_COLUMNS.items():
                getattr(table, name).extend(adapter.validate_python([row[name] for row in results if name in row]))
    return table


def _split_batches(documents: Sequence[dict[str, Any]]) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    byte_count = 0
    for document in map(to_json, documents):
        if batch and (len(batch) == MAX_BATCH_DOCUMENTS or byte_count + len(document) > MAX_BATCH_BYTES):
            yield batch
            batch, byte_count = [], 0
        batch.append(document)
        byte_count += len(document)
    if batch:
        yield batch


def _request_results(
    connection: Connection, query: dict[str, Any], batch: list[bytes], offset: int
) -> list[dict[str, Any]]:
    body = b'{"documents":[' + b",".join(batch) + b"]}"
    try:
        # orjson parses θ four times faster. Other responses may have integers that exceed its 64 bits.
        response = connection.send(
            "POST", "/documents/infer", query, body=body, read_only=True, parse_json=orjson.loads
        )
        return list(response["results"])
    except ServiceError as error:
        if error.status != 413:
            raise
        if len(batch) == 1:
            detail = f"Text {offset + 1:,} is too large, even in a call of its own. {error.detail}"
            raise ServiceError(error.code, detail, error.status) from None
    # The service or a proxy is configured with a lower limit: bisect the batch.
    half = len(batch) // 2
    first_results = _request_results(connection, query, batch[:half], offset)
    return first_results + _request_results(connection, query, batch[half:], offset + half)
