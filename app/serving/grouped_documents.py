"""Selected documents, grouped by a column or by corpus. Trends and segments both count from this."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from topicd.app.schemas.documents import TrendsQuery
from topicd.app.schemas.segments import SegmentsQuery
from topicd.core.columns.time_columns import is_time_column
from topicd.core.query.filters import get_column
from topicd.core.query.grouping import OMITTED, Groups, group_values
from topicd.core.query.selection import CorpusSelection
from topicd.models.analysis.cells import Cell, find_small_groups
from topicd.models.arrays import Array
from topicd.models.errors import InvalidInputError
from topicd.models.topics.tag_matrix import TagMatrix


class GroupedDocuments:
    """`tags`, `text_ids` and `group_ids` have a row for each selected document."""

    def __init__(self, selections: Sequence[CorpusSelection], query: TrendsQuery | SegmentsQuery) -> None:
        self.column_name, self.kind, self.is_time, self.groups = _group_rows(selections, query)
        self.group_count = len(self.groups.values)
        self.tags = TagMatrix.concatenate([selection.tags.select_rows(selection.rows) for selection in selections])
        self.text_ids = np.concatenate([selection.index.text_digests[selection.rows] for selection in selections])
        indices = self.groups.group_indices.astype(np.int64)
        # The omitted categories are pooled after the listed groups.
        self.group_ids = np.where(indices == OMITTED, self.group_count, indices)
        self.sizes = np.bincount(self.group_ids[self.tags.has_topic], minlength=self.group_count + 1)[:-1]
        self.counts = self.tags.count_by_group(self.group_ids, self.group_count + 1, query.match)[:-1]

    def build_body(self, **group_fields: Array) -> dict[str, Any]:
        """Return the response fields that trends and segments share, with `group_fields` added to the items."""
        *documents, omitted = np.bincount(self.group_ids, minlength=self.group_count + 1).tolist()
        fields: dict[str, Any] = {
            "value": self.groups.values,
            "documents": documents,
            "documents_with_topic": self.sizes.tolist(),
            "counts": self.counts,
            **group_fields,
            "small": find_small_groups(self.sizes).tolist(),
        }
        items = [{name: values[index] for name, values in fields.items()} for index in range(self.group_count)]
        body = {"items": items, "next": None, "by": self.column_name, "kind": self.kind}
        return body | {"period": self.groups.period, "omitted": omitted}

    def describe_cell(self, cell: Cell) -> dict[str, Any]:
        """Return the fields of `Spike` and `SegmentCell`, except `label`."""
        return {
            "topic": cell.topic,
            "value": self.groups.values[cell.group],
            "count": cell.topic_documents,
            "documents_with_topic": int(self.sizes[cell.group]),
            **{name: getattr(cell, name) for name in ("rate", "expected", "change", "p")},
        }


def build_cache_key(selections: Sequence[CorpusSelection], query: TrendsQuery | SegmentsQuery) -> Hashable:
    """Return a key for the documents and options of `query`, regardless of corrections."""
    return type(query), query.model_dump_json(exclude={"model"}), *(selection.index.key for selection in selections)


def get_or_aggregate[T](
    selections: Sequence[CorpusSelection], query: TrendsQuery | SegmentsQuery, aggregate: Callable[[], T]
) -> T:
    """Return `aggregate()` through a cache, because each topic's page in the explorer sends the same query."""
    versions = tuple(selection.corrections_version for selection in selections)
    return selections[-1].index.get_or_compute((build_cache_key(selections, query), versions), aggregate)


def _group_rows(
    selections: Sequence[CorpusSelection], query: TrendsQuery | SegmentsQuery
) -> tuple[str, str, bool, Groups]:
    """Return the column's name, its kind, whether it is a time, and the groups of the selected rows."""
    corpora = [selection.corpus for selection in selections]
    if query.by == "corpus" and (len(corpora) > 1 or "corpus" not in corpora[0].columns):
        _check_period(query, "corpus")
        group_indices = np.repeat(np.arange(len(corpora)), [len(selection.rows) for selection in selections])
        return "corpus", "corpus", False, Groups([corpus.id for corpus in corpora], group_indices, len(corpora))
    columns = [get_column(corpus, query.by, "by", query.date_order, query.decimal) for corpus in corpora]
    kinds = {corpus.id: column.kind.kind for corpus, column in zip(corpora, columns, strict=True)}
    if len(set(kinds.values())) > 1:
        raise InvalidInputError("mixed_column", f"{query.by!r} differs in kind: {kinds}. Query each corpus separately.")
    _check_period(query, columns[0].kind.kind)
    arrays = [
        selection.index.get_column_values(column).take(selection.rows)
        for selection, column in zip(selections, columns, strict=True)
    ]
    values = pa.chunked_array([chunk for array in arrays for chunk in array.chunks], arrays[0].type)
    exact_spelling = any(column.kind.exact_spelling for column in columns)
    groups = group_values(values, query.period, query.categories, exact_spelling=exact_spelling)
    return columns[0].name, columns[0].kind.kind, is_time_column(columns[0].name, columns[0].kind), groups


def _check_period(query: TrendsQuery | SegmentsQuery, kind: str) -> None:
    if query.period and kind != "date":
        raise InvalidInputError("invalid_option", f"period is for dates, but {query.by!r} has kind {kind}. Omit it.")
