"""Chooses the columns that a summary tests, if the request names none."""

import re
from collections.abc import Sequence
from contextlib import suppress

from topicd.app.schemas.corpora import CorpusResponse
from topicd.app.schemas.documents import SliceQuery
from topicd.app.schemas.segments import SplitColumn
from topicd.core.columns.conditions import Column
from topicd.core.columns.names import split_name
from topicd.core.columns.time_columns import is_time_column
from topicd.core.db.tables import CorpusRow
from topicd.core.query.filters import get_column
from topicd.core.query.selection import CorpusSelection
from topicd.core.query.targets import TargetValues, list_likely_targets, read_target
from topicd.models.errors import InvalidInputError

MAX_DETECTED_SEGMENT_COLUMNS = 6
_PERIOD_NAME = re.compile(r"\b(day|week|month|quarter|wave|period)\b")


def classify_columns(names: Sequence[str], corpus: CorpusRow, query: SliceQuery) -> tuple[str | None, list[str]]:
    """Return the first time column of `names`, and the others, by their stored names."""
    columns = [get_column(corpus, name, "by", query.date_order, query.decimal) for name in names if name != "corpus"]
    time_column = next((column.name for column in columns if _is_time(column)), None)
    others = [column.name for column in columns if column.name != time_column]
    return time_column, list(dict.fromkeys(others + ["corpus"] * ("corpus" in names)))


def _is_time(column: Column) -> bool:
    is_period_number = column.kind.kind == "number" and bool(_PERIOD_NAME.search(split_name(column.name)))
    return is_period_number or is_time_column(column.name, column.kind)


def detect_time_column(selections: Sequence[CorpusSelection]) -> str | None:
    corpus = CorpusResponse.model_validate(selections[0].corpus)
    return corpus.time_column if any(len(selection.rows) for selection in selections) else None


def detect_target(selections: Sequence[CorpusSelection], query: SliceQuery) -> TargetValues | None:
    for name in list_likely_targets(selections[0].corpus):
        with suppress(InvalidInputError):
            return read_target(selections, name, query.date_order, query.decimal)
    return None


def detect_segment_columns(splits: Sequence[SplitColumn], target: TargetValues | None) -> list[str]:
    """Return the text columns with the fewest groups, or else the number columns, which are mostly measurements.

    The target's column is excluded, since its segments would repeat the drivers.
    """
    usable = [split for split in splits if target is None or split.name != target.column]
    preferred = [split for split in usable if split.kind == "text"] or usable
    return [split.name for split in sorted(preferred, key=lambda split: split.groups)][:MAX_DETECTED_SEGMENT_COLUMNS]
