"""The `tags` column of a scores file: each document's tags, as nested Arrow lists."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from topicd.core.columns.cells import combine_chunks
from topicd.models.arrays import Array
from topicd.models.fitted.tags import SCORE_DECIMALS
from topicd.models.results import Tag
from topicd.models.topics.tag_matrix import TagMatrix

END_OF_TEXT = 2**31 - 1
"""The end of a span in a text of unknown length. `clip_spans` replaces it."""

_SPANS_TYPE = pa.list_(pa.struct({"start": pa.int32(), "end": pa.int32()}))
_TAG_TYPE = pa.struct({"topic": pa.int16(), "score": pa.float32(), "spans": _SPANS_TYPE})


def encode_tags(documents: Sequence[Sequence[Tag]]) -> pa.Array:
    return pa.array(documents, pa.list_(_TAG_TYPE))


def decode_tags(column: pa.Array | pa.ChunkedArray) -> list[list[Tag]]:
    """Return each row's tags. This is several times faster than `to_pylist`, which builds a dict per struct."""
    topics, scores, span_lists = combine_chunks(column).flatten().flatten()
    spans = zip(*(offsets.to_numpy().tolist() for offsets in span_lists.flatten().flatten()), strict=True)
    span_groups = (list(islice(spans, count)) for count in _get_lengths(span_lists).tolist())
    rounded_scores = scores.to_numpy().astype(np.float64).round(SCORE_DECIMALS).tolist()
    tags = map(Tag, topics.to_numpy().tolist(), rounded_scores, span_groups, strict=True)
    return [list(islice(tags, count)) for count in _get_lengths(column).tolist()]


def derive_tags(topics: pa.ChunkedArray, theta: Array) -> pa.Array:
    """Return the column for a file of topicd 0.1.0: the dominant topic, scored by its θ, over the whole text."""
    has_topic, topic_ids = topics.is_valid().to_numpy(), combine_chunks(topics.drop_null())
    scores = theta[has_topic, topic_ids.to_numpy()].astype(np.float64).round(SCORE_DECIMALS).astype(np.float32)
    spans = pa.repeat(pa.scalar([(0, END_OF_TEXT)], _SPANS_TYPE), len(topic_ids))
    tags = pa.StructArray.from_arrays([topic_ids, pa.array(scores), spans], type=_TAG_TYPE)
    return pa.ListArray.from_arrays(pa.array(np.append(0, has_topic.cumsum()), pa.int32()), tags)


def clip_spans(tags: Sequence[Tag], length: int) -> list[Tag]:
    """Return `tags` with their spans restricted to the first `length` code points of the text."""
    return [
        tag._replace(spans=[(start, min(end, length)) for start, end in tag.spans if start < length]) for tag in tags
    ]


def flatten_topic_ids(column: pa.Array | pa.ChunkedArray) -> tuple[Array, Array]:
    """Return the concatenated topic ids, and each row's number of tags, which is 0 for a null."""
    return combine_chunks(column).flatten().field("topic").to_numpy(), _get_lengths(column)


def to_tag_matrix(column: pa.Array | pa.ChunkedArray, topic_count: int) -> TagMatrix:
    return TagMatrix.from_topic_ids(*flatten_topic_ids(column), topic_count)


def _get_lengths(lists: pa.Array | pa.ChunkedArray) -> Array:
    lengths: Array = pc.list_value_length(lists).fill_null(0).to_numpy()
    return lengths
