"""Topic shares of stored documents, grouped by a column or by corpus, and their trends and spikes."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from topicd.app.schemas.documents import TrendsQuery
from topicd.app.serving.grouped_documents import GroupedDocuments, build_cache_key, get_or_aggregate
from topicd.core.columns.names import resolve_name
from topicd.core.query.selection import CorpusSelection
from topicd.core.query.splits import list_splits
from topicd.models.analysis.cells import Cell, CellTable
from topicd.models.analysis.changes import find_changes
from topicd.models.analysis.confounders import find_confounders
from topicd.models.analysis.trends import Trend, Trends, find_trends
from topicd.models.arrays import Array
from topicd.models.errors import InvalidInputError
from topicd.models.fitted.model import TopicModel

_FIELD_BY_KIND = {"rising": "rising", "falling": "falling", "spike": "spikes"}


def compute_trends(model: TopicModel, selections: Sequence[CorpusSelection], query: TrendsQuery) -> dict[str, Any]:
    """Return a dict in the shape of `TrendsResponse`."""
    body = get_or_aggregate(selections, query, partial(_aggregate, model, selections, query))

    def label_items(name: str, *, hidden: bool) -> list[dict[str, Any]]:
        pairs = ((item, model.topics[item["topic"]]) for item in body[name])
        return [item | {"label": topic.label} for item, topic in pairs if topic.hidden == hidden]

    visible = {name: label_items(name, hidden=False) for name in (*_FIELD_BY_KIND.values(), "explained")}
    return body | visible | {"hidden": {name: label_items(name, hidden=True) for name in _FIELD_BY_KIND.values()}}


def _aggregate(model: TopicModel, selections: Sequence[CorpusSelection], query: TrendsQuery) -> dict[str, Any]:
    """Return the response without labels, and with hidden topics among the others, since users edit both."""
    grouped = GroupedDocuments(selections, query)
    ordered_count = grouped.groups.ordered_count
    is_tested = grouped.tags.has_topic & (grouped.group_ids < ordered_count)
    tags = grouped.tags.select_rows(is_tested)
    table = CellTable.from_documents(
        tags.get_indicators(query.match), grouped.text_ids[is_tested], grouped.group_ids[is_tested], ordered_count
    )
    columns = _list_adjustments(model, selections, query, grouped)
    confounders = {name: strata[is_tested] for name, strata in columns.items()}
    if query.adjust_by == "auto":
        names = find_confounders(table, tags.get_indicators("first").indices, confounders)
        confounders = {name: confounders[name] for name in names}
    trends = _fit_shares(selections, query, grouped, {name: columns[name] for name in confounders})
    changes = find_changes(table, confounders, trends.significant, is_time=grouped.is_time)
    body = grouped.build_body(**{name: getattr(trends, name).astype(np.float32) for name in ("shares", "low", "high")})
    for kind, name in _FIELD_BY_KIND.items():
        body[name] = [_describe_finding(each, grouped) for key, each in changes.findings.items() if key.kind == kind]
    body["explained"] = [
        {
            "topic": key.topic,
            "kind": key.kind,
            "value": None if key.group is None else grouped.groups.values[key.group],
            "change": change,
            "column": column,
        }
        for key, change, column in changes.explained
    ]
    return body | {"adjusted_by": next(iter(confounders), None)}


def _describe_finding(finding: Trend | Cell, grouped: GroupedDocuments) -> dict[str, Any]:
    if isinstance(finding, Cell):
        return grouped.describe_cell(finding)
    return finding._asdict() | {"end": finding.start + finding.change}


def _list_adjustments(
    model: TopicModel, selections: Sequence[CorpusSelection], query: TrendsQuery, grouped: GroupedDocuments
) -> dict[str, Array]:
    """Return the selected documents' strata in each column that `adjust_by` allows."""
    if query.adjust_by == "none" or (query.adjust_by == "auto" and grouped.groups.ordered_count < 2):
        return {}
    splits = list_splits(selections, model.manifest.options.label_column, query.decimal)
    columns = {split.name: split.strata for split in splits if split.name != grouped.column_name}
    if query.adjust_by == "auto":
        return columns
    name = resolve_name(query.adjust_by, selections[0].corpus.columns, "adjust_by")
    if name not in columns:
        raise InvalidInputError(
            "invalid_option",
            f"adjust_by is {name!r}, but it cannot be an id, free text, a time, a constant, the labels, the column "
            f"in by, or a column that a corpus lacks. Use one of {['auto', 'none', *columns]}.",
        )
    return {name: columns[name]}


def _fit_shares(
    selections: Sequence[CorpusSelection], query: TrendsQuery, grouped: GroupedDocuments, columns: dict[str, Array]
) -> Trends:
    is_counted = grouped.tags.has_topic & (grouped.group_ids < grouped.group_count)
    if query.match == "any":
        blocks = grouped.tags.select_rows(is_counted).iter_indicator_blocks("any")
    else:
        masks = np.split(is_counted, np.cumsum([len(selection.rows) for selection in selections])[:-1])
        blocks = chain.from_iterable(
            selection.index.iter_matrix_blocks("theta", selection.rows[mask])
            for selection, mask in zip(selections, masks, strict=True)
        )
    group_ids, text_ids = grouped.group_ids[is_counted], grouped.text_ids[is_counted]
    adjustments = [strata[is_counted] for strata in columns.values()]
    fit = partial(
        find_trends, blocks, group_ids, text_ids, grouped.counts.shape, grouped.groups.ordered_count, adjustments
    )
    if query.match == "first" and any(selection.overlay for selection in selections):
        # Corrections leave θ unchanged, so it is read again only if they change which documents have a topic.
        key = "shares", build_cache_key(selections, query), np.packbits(is_counted).tobytes(), *columns
        return selections[-1].index.get_or_compute(key, fit)
    return fit()
