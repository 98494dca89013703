"""Applying users' corrections to a model's scores. The stored files contain none, and θ is never changed."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from topicd.core.columns.cells import combine_chunks
from topicd.core.db.corrections import StoredCorrection
from topicd.core.storage.tags_column import END_OF_TEXT, decode_tags, encode_tags
from topicd.models.results import Tag, Topic

type Corrections = Mapping[str, Sequence[int]]
"""Topic ids by document id, for one model and one corpus."""

CORRECTED_SCORE = 1.0


def resolve_topic_keys(stored: Iterable[StoredCorrection], topics: Sequence[Topic]) -> dict[str, list[int]]:
    """Return `stored` as `Corrections`. The key of a topic that was merged refers to the merged topic."""
    ids = {key: topic.id for topic in topics for key in (topic.key, *topic.merged_keys)}
    return {each.document_id: list(dict.fromkeys(ids[key] for key in each.topic_keys)) for each in stored}


def apply_corrections(scores: pa.Table, corrections: Corrections) -> pa.Table:
    """Return `scores` with corrected `tags` and `topic`, the model's tags in `predicted`, and the mask `corrected`."""
    predicted = tags = combine_chunks(scores["tags"])
    ids = scores["id"].to_pylist() if corrections else []
    rows = np.array([row for row, document_id in enumerate(ids) if document_id in corrections], int)
    rows = rows[np.asarray(predicted.take(rows).is_valid())]  # Null for a record outside the model's slice.
    sources = np.arange(len(scores))
    sources[rows] = len(scores) + np.arange(len(rows))
    if len(rows):
        pairs = zip(rows.tolist(), decode_tags(predicted.take(rows)), strict=True)
        replacements = [_build_tags(corrections[ids[row]], old_tags) for row, old_tags in pairs]
        tags = pa.concat_arrays([predicted, encode_tags(replacements).cast(predicted.type)]).take(sources)
        if "topic" in scores.column_names:
            first_topics = pa.array([each[0].topic if each else None for each in replacements], scores["topic"].type)
            topics = pa.concat_arrays([combine_chunks(scores["topic"]), first_topics]).take(sources)
            scores = scores.drop_columns("topic").append_column("topic", topics)
    scores = scores.drop_columns("tags").append_column("tags", tags).append_column("predicted", predicted)
    return scores.append_column("corrected", pa.array(sources >= len(sources)))


def _build_tags(topic_ids: Sequence[int], predicted: Sequence[Tag]) -> list[Tag]:
    """A topic that the model did not predict spans the whole text."""
    spans = {tag.topic: tag.spans for tag in predicted}
    return [Tag(topic, CORRECTED_SCORE, spans.get(topic, [(0, END_OF_TEXT)])) for topic in topic_ids]
