"""Parses `where` clauses: `column:value` and `column:low..high`. Clauses on one column are ORed, and columns ANDed."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation
from typing import Literal

import numpy as np
import pyarrow as pa

from topicd.core.columns.cells import replace_surrogates
from topicd.core.columns.conditions import Column, Condition, Interval, Term
from topicd.core.columns.dates import DateOrder, get_extra_nanoseconds, parse_dates
from topicd.core.columns.names import normalize_name, resolve_name
from topicd.core.columns.numbers import Bound, DecimalMark, parse_number_literals, strip_zero_fraction
from topicd.core.columns.periods import parse_period
from topicd.core.columns.types import ColumnKind, check_unambiguous
from topicd.core.db.tables import CorpusRow
from topicd.models.arrays import Array
from topicd.models.errors import InvalidInputError

MAX_WHERE_COLUMNS = 100
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?", re.ASCII | re.IGNORECASE)
# Integers of 16 digits or more make a column text, and can still be selected by a range.
_LONG_INTEGER_RANGE = re.compile(r"-?\d{16,}\.\.(<?-?\d+)?|(-?\d+)?\.\.<?-?\d{16,}", re.ASCII)
_EXAMPLES = {
    "number": "a number or a range, such as 4.5, 1..5, 10..<20 or 100..",
    "date": "a period or a range, such as 2024, 2024-Q1, 2024-03, 2024-W10, 2024-03-15 or 2024-01..2024-06",
}

type _Extents = Mapping[str, tuple[Bound, Bound] | str]
"""Maps a clause's value to the bounds that it spans, or to why it is ambiguous. Invalid values are absent."""


@dataclass(frozen=True)
class RowFilter:
    conditions: tuple[Condition, ...]
    clauses: Mapping[str, tuple[str, Term]] = field(default_factory=dict, compare=False)
    """The column name and the term of each clause."""

    @property
    def columns(self) -> list[str]:
        return [condition.column.name for condition in self.conditions]

    def compute_mask(self, cells: Mapping[str, pa.Array]) -> Array:
        """Return whether each record matches, given the stored cells of `columns`. Requires at least one clause."""
        return np.asarray(np.all([each.compute_mask(cells[each.column.name]) for each in self.conditions], axis=0))

    def find_matched_clauses(self, cells: Mapping[str, pa.Array]) -> set[str]:
        """Return the clauses that match at least one record, each evaluated independently."""
        matched = {each.column.name: each.find_matched_terms(cells[each.column.name]) for each in self.conditions}
        return {clause for clause, (name, term) in self.clauses.items() if term in matched[name]}


def get_column(
    corpus: CorpusRow, name: str, option: str, date_order: DateOrder | None, decimal: DecimalMark | None
) -> Column:
    """Raises InvalidInputError for an unknown or ambiguous column."""
    name = resolve_name(name, corpus.columns, option)
    kind = ColumnKind.model_validate(corpus.column_kinds.get(name, {}))
    check_unambiguous(kind, date_order if kind.kind == "date" else decimal)
    return Column(name, kind, date_order, decimal)


def parse_where(
    clauses: Sequence[str], corpus: CorpusRow, date_order: DateOrder | None = None, decimal: DecimalMark | None = None
) -> RowFilter:
    conditions: list[Condition] = []
    parsed: dict[str, tuple[str, Term]] = {}
    for name, values in _group_by_column(clauses, corpus.columns).items():
        column = get_column(corpus, name, "The column in where", date_order, decimal)
        terms = _parse_terms(values, column, corpus.columns)
        conditions.append(Condition(column, tuple(dict.fromkeys(terms.values()))))
        parsed |= {clause: (name, term) for clause, term in terms.items()}
    return RowFilter(tuple(conditions), parsed)


def _group_by_column(clauses: Sequence[str], columns: Sequence[str]) -> dict[str, dict[str, str]]:
    """Return each clause's value by column name. Names and values may contain colons, so the longest name wins."""
    exact_names = set(columns)
    name_lookup: dict[str, list[str]] = {}
    for name in columns if clauses else ():
        name_lookup.setdefault(normalize_name(name), []).append(name)
    colon_counts = sorted({0, *(name.count(":") for name in columns)}, reverse=True)
    grouped: dict[str, dict[str, str]] = {}
    for clause in map(replace_surrogates, clauses):
        segments = clause.split(":", colon_counts[0] + 1)
        prefixes = [":".join(segments[: count + 1]) for count in colon_counts if count + 1 < len(segments)]
        if not prefixes:
            detail = f"where is {clause!r}. Write column:value or column:low..high. The columns are {columns}."
            raise InvalidInputError("invalid_where", detail)
        matches = [(prefix, prefix) for prefix in prefixes if prefix in exact_names] or [
            (prefix, names[0]) for prefix in prefixes if len(names := name_lookup.get(normalize_name(prefix), [])) == 1
        ]
        prefix, name = matches[0] if matches else (segments[0], segments[0])  # get_column rejects an unknown name.
        grouped.setdefault(name, {})[clause] = clause[len(prefix) + 1 :].strip()
    if len(grouped) > MAX_WHERE_COLUMNS:
        detail = f"where names {len(grouped)} columns, and the limit is {MAX_WHERE_COLUMNS}. Use fewer."
        raise InvalidInputError("invalid_where", detail)
    return grouped


def _parse_terms(values: Mapping[str, str], column: Column, columns: Sequence[str]) -> dict[str, Term]:
    """Return the term of each clause in `values`. All are parsed at once, since each Arrow call compiles its regex."""
    terms: dict[str, Term] = {clause: value or None for clause, value in values.items()}
    is_text, is_date = column.kind.kind == "text", column.kind.kind == "date"
    endpoints = {
        clause: [end.strip() for end in value.split("..", 1)]
        for clause, value in values.items()
        if (_LONG_INTEGER_RANGE.fullmatch(value) if is_text else value)
    }
    if not endpoints:
        return terms
    texts = list({end.removeprefix("<").strip() for pair in endpoints.values() for end in pair})
    digits = {} if is_date else _parse_literals(texts, column)
    extents = _find_date_extents(texts, column) if is_date else _find_number_extents(digits)
    for clause, pair in endpoints.items():
        try:
            terms[clause] = _build_interval(pair, extents, clause)
        except KeyError, ValueError:
            kind = "date" if is_date else "number"
            raise InvalidInputError(
                "invalid_where",
                f"where is {clause!r}, but {column.name!r} contains {kind}s. Use {_EXAMPLES[kind]}, with the lower "
                f"bound first. The columns are {columns}.",
            ) from None
        if column.kind.exact_spelling and len(pair) == 1:
            terms[clause] = digits[pair[0]]
    return terms


def _build_interval(endpoints: Sequence[str], extents: _Extents, clause: str) -> Interval:
    """`endpoints` is one value, or both ends of a range. Raises KeyError or ValueError if they are invalid."""

    def get_extent(text: str) -> tuple[Bound, Bound]:
        if isinstance(extent := extents[text], str):
            raise InvalidInputError("invalid_where", f"where is {clause!r}, which is ambiguous: {extent}")
        return extent

    start, stop = endpoints[0], endpoints[-1]
    low = get_extent(start)[0] if start else None
    high = get_extent(stop.removeprefix("<").strip())[0 if stop.startswith("<") else 1] if stop else None
    if low and high and low >= high:
        raise ValueError
    return Interval(low, high)


def _parse_literals(texts: Sequence[str], column: Column) -> dict[str, str]:
    """Return each valid text's decimal literal. A text may be plain, or use the notation of the column's cells."""
    localized = parse_number_literals(pa.array(texts), column.kind.decimal or column.decimal or "point").to_pylist()
    digits = [
        text.removeprefix("+") if _PLAIN_NUMBER.fullmatch(text) else other
        for text, other in zip(texts, localized, strict=True)
    ]
    stripped = strip_zero_fraction(pa.array(digits, pa.string())).to_pylist()
    return {text: number for text, number in zip(texts, stripped, strict=True) if number}


def _find_number_extents(digits: Mapping[str, str]) -> _Extents:
    extents = {}
    for text, number in digits.items():
        with suppress(InvalidOperation):  # The exponent is out of range.
            extents[text] = Bound(Decimal(number), is_after=False), Bound(Decimal(number), is_after=True)
    return extents


def _find_date_extents(texts: Sequence[str], column: Column) -> _Extents:
    extents: dict[str, tuple[Bound, Bound] | str] = {
        text: (_to_bound(span[0]), _to_bound(span[1])) for text in texts if (span := parse_period(text))
    }
    if not (texts := [text for text in texts if text and text not in extents]):
        return extents
    array, order = pa.array(texts), column.date_order or column.kind.date_order
    orders = [order] if order else ["dmy", "mdy"]
    parsed = [parse_dates(array, each, column.kind.max_year).to_numpy(zero_copy_only=False) for each in orders]
    for text, nanoseconds, *candidates in zip(texts, get_extra_nanoseconds(array).tolist(), *parsed, strict=True):
        times = list(dict.fromkeys(time for time in candidates if not np.isnat(time)))
        if len(times) > 1:
            day_first, month_first = (time.astype("datetime64[D]") for time in times)
            extents[text] = (
                f"{text!r} is {day_first} with date_order=dmy and {month_first} with date_order=mdy. "
                "Write the date year first, or add date_order."
            )
        elif times and ":" in text:
            instant = _to_bound(times[0], nanoseconds)
            extents[text] = instant, instant._replace(is_after=True)
        elif times:
            unit: Literal["D", "M"] = "D" if len(re.findall(r"\d+|[^\W\d_]{3,}", text)) > 2 else "M"
            end = times[0].astype(f"datetime64[{unit}]") + np.timedelta64(1, unit)
            extents[text] = _to_bound(times[0]), _to_bound(end)
    return extents


def _to_bound(time: np.datetime64, extra_nanoseconds: int = 0) -> Bound:
    microseconds = int(time.astype("datetime64[us]").astype(np.int64))
    return Bound(Decimal(microseconds * 1000 + extra_nanoseconds), is_after=False)
