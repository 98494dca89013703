"""The topic-by-group table of stored documents, and the columns that can split them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from topicd.app.schemas.documents import SliceQuery
from topicd.app.schemas.segments import SegmentsQuery, SplitColumn
from topicd.app.serving.grouped_documents import GroupedDocuments, get_or_aggregate
from topicd.core.query.selection import CorpusSelection
from topicd.core.query.splits import list_splits
from topicd.models.analysis.segments import find_segments
from topicd.models.fitted.model import TopicModel


def list_split_columns(
    model: TopicModel, selections: Sequence[CorpusSelection], query: SliceQuery
) -> list[SplitColumn]:
    """Return the usable columns that have at least two groups among the selected documents."""
    return [
        SplitColumn(name=split.name, kind=split.kind, groups=group_count)
        for split in list_splits(selections, model.manifest.options.label_column, query.decimal)
        if (group_count := int(np.count_nonzero(np.bincount(split.strata)))) > 1
    ]


def compute_segments(model: TopicModel, selections: Sequence[CorpusSelection], query: SegmentsQuery) -> dict[str, Any]:
    """Return a dict in the shape of `SegmentsResponse`."""
    body = get_or_aggregate(selections, query, partial(_aggregate, selections, query))
    pairs = ((cell, model.topics[cell["topic"]]) for cell in body["cells"])
    return body | {"cells": [cell | {"label": topic.label} for cell, topic in pairs if not topic.hidden]}


def _aggregate(selections: Sequence[CorpusSelection], query: SegmentsQuery) -> dict[str, Any]:
    """Return the response without labels, and with the cells of hidden topics, since users edit both."""
    grouped = GroupedDocuments(selections, query)
    has_topic = grouped.tags.has_topic
    indicators = grouped.tags.select_rows(has_topic).get_indicators(query.match)
    cells = find_segments(indicators, grouped.text_ids[has_topic], grouped.group_ids[has_topic], grouped.group_count)
    return grouped.build_body(rates=grouped.counts / grouped.sizes.clip(1)[:, None]) | {
        "overall": grouped.tags.count_documents(query.match) / max(indicators.shape[0], 1),
        "cells": list(map(grouped.describe_cell, cells)),
    }
