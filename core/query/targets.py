"""The target of a driver analysis: a number column, or a clause that is true or false for each document."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pyarrow.compute as pc

from topicd.core.columns.conditions import Column
from topicd.core.columns.dates import DateOrder
from topicd.core.columns.names import find_name, split_name
from topicd.core.columns.numbers import DecimalMark
from topicd.core.db.tables import CorpusRow
from topicd.core.query.filters import get_column, parse_where
from topicd.core.query.selection import CorpusSelection
from topicd.models.arrays import Array
from topicd.models.errors import InvalidInputError

INVALID_TARGET = "invalid_target"
# In order of preference. A bare `score` may also be a count of votes.
_RATING_NAMES = [
    re.compile(
        r"\b(ratings?|stars?|nps|csat|satisfaction|sterne|bewertung|étoiles|estrellas|оценка)\b|评分|評価|^overall$"
    ),
    re.compile(r"\bscore\b"),
]
_NOT_A_RATING = re.compile(r"\b(id|count|num|number|total|votes?|confidence|avg|average|date|year)\b")


class TargetValues(NamedTuple):
    name: str
    """The column's stored name, or the clause."""
    column: str
    kind: Literal["mean", "rate"]
    values: Array
    """NaN for a blank, shape (selected_row_count,)."""


def list_likely_targets(corpus: CorpusRow) -> list[str]:
    """Return the number columns that are named like a rating, then a clause for each column of sentiments."""
    words = {name: split_name(name) for name in corpus.columns if not _NOT_A_RATING.search(split_name(name))}
    numbers = [name for name in words if corpus.column_kinds.get(name, {}).get("kind") == "number"]
    ratings = [name for pattern in _RATING_NAMES for name in numbers if pattern.search(words[name])]
    sentiments = [name for name in words if words[name].endswith("sentiment")]
    return [*ratings, *(f"{name}:{value}" for name in sentiments for value in ("negative", "Negative", "NEGATIVE"))]


def read_target(
    selections: Sequence[CorpusSelection], target: str, date_order: DateOrder | None, decimal: DecimalMark | None
) -> TargetValues:
    """Raises InvalidInputError unless the selected documents have at least two distinct values."""
    is_clause = ":" in target and find_name(target, selections[0].corpus.columns) is None
    read = _evaluate_clause if is_clause else _read_numbers
    columns, arrays = zip(*(read(selection, target, date_order, decimal) for selection in selections), strict=True)
    name, values = columns[0].name, np.concatenate(arrays)
    present = values[~np.isnan(values)]
    if not len(values):
        detail = f"No document is selected, so target {target!r} has no values. Change where or corpus."
    elif not len(present):
        detail = f"target {target!r} is blank in all {len(values):,} selected documents. Choose another column."
    elif np.isinf(present).any():
        detail = f"target {target!r} has a number beyond 1e308. Exclude it with where."
    elif present.min() < present.max():
        return TargetValues(target if is_clause else name, name, "rate" if is_clause else "mean", values)
    else:
        constant = str(bool(present[0])).lower() if is_clause else f"{present[0]:g}"
        detail = (
            f"target {target!r} is constant: it is {constant} for all {len(present):,} selected documents that have "
            "a value, so no topic can affect it. Choose a target that varies, or change where."
        )
    raise InvalidInputError(INVALID_TARGET, detail)


def _read_numbers(
    selection: CorpusSelection, target: str, date_order: DateOrder | None, decimal: DecimalMark | None
) -> tuple[Column, Array]:
    column = get_column(selection.corpus, target, "target", date_order, decimal)
    values = selection.index.get_column_values(column).take(selection.rows)
    if values.null_count == len(values):
        return column, np.full(len(values), np.nan)
    if column.kind.kind != "number":
        raise InvalidInputError(
            INVALID_TARGET,
            f"target {column.name!r} is a {column.kind.kind} column, which has no mean. Use a number column, or a "
            f"clause such as '{column.name}:VALUE' for the rate of one value.",
        )
    return column, pc.struct_field(values, "nearest").to_numpy()


def _evaluate_clause(
    selection: CorpusSelection, target: str, date_order: DateOrder | None, decimal: DecimalMark | None
) -> tuple[Column, Array]:
    try:
        row_filter = parse_where([target], selection.corpus, date_order, decimal)
    except InvalidInputError as error:
        raise InvalidInputError(error.code, f"target is parsed like where. {error}") from error
    [condition] = row_filter.conditions
    values = selection.index.get_mask(row_filter).astype(np.float64)
    if None not in condition.terms:  # `column:` asks for the rate of blanks.
        values[selection.index.get_column_values(condition.column).is_null().to_numpy()] = np.nan
    return condition.column, values[selection.rows]
