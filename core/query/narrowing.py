"""The `where` clauses that select one group within a slice."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from topicd.core.columns.conditions import Interval
from topicd.core.query.filters import parse_where
from topicd.core.query.selection import CorpusSelection


def narrow_where(selections: Sequence[CorpusSelection], column_name: str, value: str | None) -> list[str]:
    """Return clauses for the selected documents whose `column_name` is `value`, which must match at least one.

    Clauses on one column are ORed, so the group's clause replaces the slice's. If both are ranges, the slice may
    have only part of the group, so the result is the range of the documents that are in both.
    """
    clauses, group_clause = selections[0].row_filter.clauses, f"{column_name}:{value or ''}"
    others = [clause for clause, (name, _) in clauses.items() if name != column_name]
    has_range = any(name == column_name and isinstance(term, Interval) for name, term in clauses.values())
    if value is None or not has_range:
        return [*others, group_clause]
    chunks = []
    for selection in selections:
        column = next(each.column for each in selection.row_filter.conditions if each.column.name == column_name)
        group_filter = parse_where([group_clause], selection.corpus, column.date_order, column.decimal)
        both = replace(group_filter, conditions=selection.row_filter.conditions + group_filter.conditions)
        chunks += selection.index.get_column_values(column).filter(selection.index.get_mask(both)).chunks
    values = pa.chunked_array(chunks)
    if column.kind.kind == "text" or column.kind.exact_spelling:
        return [*others, group_clause]
    extremes = pc.min_max(pc.struct_field(values, "nearest") if column.kind.kind == "number" else values).as_py()
    return [*others, f"{column_name}:{extremes['min']}..{extremes['max']}"]
