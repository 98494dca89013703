"""Conversion of a table's rows to codebook entries."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from topicd.core.ingest.codebook.columns import ColumnRoles, assign_roles, classify_name, contains_identifiers
from topicd.core.ingest.readers.header_detection import MAX_TITLE_ROWS
from topicd.core.ingest.source import Source
from topicd.models.errors import InvalidInputError

type NumberedRow = tuple[int, Sequence[str]]

_BULLET = re.compile(r"^([-*•–·]|\d{1,2}[.)])\s+")
_QUOTED = re.compile(r'["“„«]([^"“”„«»]+)["”“»]')
_HEADER_FIX = "Name the columns Label, Description, Examples and Parent. Only Label is required."


@dataclass
class DraftEntry:
    """An entry before validation."""

    location: str
    label: str
    description: str = ""
    parent: str = ""
    examples: list[str] = field(default_factory=list)


def build_codebook_error(detail: str) -> InvalidInputError:
    return InvalidInputError("invalid_codebook", detail)


def parse_table(source: Source, rows: Sequence[NumberedRow]) -> list[DraftEntry]:
    """`rows` has no blank row."""
    width = max(len(cells) for _, cells in rows)
    table = [[*map(str.strip, cells), *[""] * (width - len(cells))] for _, cells in rows]
    header_index = None if source.options.header is False else _find_header(table)
    if header_index is None and source.options.header:
        header_index = 0
    if header_index:
        source.add_warning("title_rows", f"Skipped {header_index} title row(s) above the header.")
    header, start = (None, 0) if header_index is None else (table[header_index], header_index + 1)
    records = [(line, cells) for (line, _), cells in zip(rows[start:], table[start:], strict=True) if cells != header]
    all_columns = enumerate(zip(*(cells for _, cells in records), strict=True))
    columns = {index: cells for index, cells in all_columns if any(cells)}
    if not columns:
        return []
    if header and (roles := assign_roles(header, columns)):
        used = {roles.label, roles.parent, roles.description, *roles.examples}
        if unused := [header[index] or f"column_{index + 1}" for index in columns if index not in used]:
            source.add_warning("fields_left_out", f"Ignored the columns {unused[:10]}. {_HEADER_FIX}")
    else:
        label, *others = [index for index, cells in columns.items() if not contains_identifiers(cells)] or [*columns]
        if others and source.options.header is None:
            raise build_codebook_error(f"The table has several columns, and none is named Label. {_HEADER_FIX}")
        roles = ColumnRoles(label, description=next(iter(others), None), examples=others[1:])
    return _build_entries(source, records, roles)


def _find_header(table: Sequence[Sequence[str]]) -> int | None:
    """Return the index of the first of the rows that name the most columns."""
    counts = []
    for index, cells in enumerate(table[: MAX_TITLE_ROWS + 1]):
        roles = {classify_name(cell) for cell in cells} - {None}
        cell_count = sum(map(bool, cells))
        is_below_titles = all(sum(map(bool, above)) < cell_count for above in table[:index])
        is_unambiguous = index <= 2 and "".join(cells).casefold().removesuffix("s") in ("label", "code")
        names_label = roles & {"label", "parent"}
        counts.append(len(roles) if names_label and (is_below_titles or is_unambiguous or len(roles) > 1) else 0)
    return counts.index(max(counts)) if any(counts) else None


def _build_entries(source: Source, records: Sequence[NumberedRow], roles: ColumnRoles) -> list[DraftEntry]:
    rows = [
        DraftEntry(
            location=f"Line {line}",
            label=cells[roles.label],
            description="" if roles.description is None else cells[roles.description],
            parent="" if roles.parent is None else cells[roles.parent],
            examples=[example for index in roles.examples for example in split_examples(cells[index])],
        )
        for line, cells in records
    ]
    _fill_parents(source, rows)
    used_parents = {row.parent for row in rows if row.label}
    entries: list[DraftEntry] = []
    for row in rows:
        previous = entries[-1] if entries else None
        if previous and row.examples and _continues_entry(row, previous):
            previous.examples += row.examples
        elif row.label:
            entries.append(row)
        elif row.parent and row.parent not in used_parents:  # A theme without codes is a topic itself.
            row.label, row.parent = row.parent, ""
            entries.append(row)
        elif not row.parent and (row.description or row.examples):
            raise build_codebook_error(f"{row.location} has no label. Add one, or delete the row.")
    return entries


def _continues_entry(row: DraftEntry, entry: DraftEntry) -> bool:
    """Return whether `row` only adds examples to `entry`, as in a table with a row for each example."""
    return (
        row.label in ("", entry.label)
        and row.description in ("", entry.description)
        and row.parent in ("", entry.parent)
    )


def _fill_parents(source: Source, rows: Sequence[DraftEntry]) -> None:
    """Copy each parent down, if each is written once: merged cells, or a heading above its codes."""
    parents = [row.parent for row in rows if row.parent]
    if not rows[0].parent or len(set(parents)) < len(parents):
        return
    parent, filled_count = "", 0
    for row in rows:
        parent = row.parent or parent
        if row.label and not row.parent:
            row.parent, filled_count = parent, filled_count + 1
    if filled_count:
        fix = "To leave a blank parent blank, write each other row's parent in full."
        source.add_warning("parents_filled", f"{filled_count} row(s) took the parent of the row above. {fix}")


def split_examples(cell: str) -> list[str]:
    """Return the examples in `cell`: a JSON list, quotations, or else separated by lines, `|` or `;`."""
    if cell.startswith("["):
        with suppress(ValueError, RecursionError):
            items = json.loads(cell)
            if all(isinstance(item, str) for item in items):
                return list(filter(str.strip, items))
    if (quotations := _QUOTED.findall(cell)) and not re.search(r"[^\W\d]", _QUOTED.sub("", cell)):
        return list(filter(None, map(str.strip, quotations)))
    lines = cell.splitlines()
    parts = lines if len(lines) > 1 else cell.split("|" if "|" in cell else ";")
    return [example for part in parts if (example := _BULLET.sub("", part.strip()))]
