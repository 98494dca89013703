"""Evaluates the clauses on one column, all in one pass over its cells."""

from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import compress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from topicd.core.columns.cells import to_nonblank_text
from topicd.core.columns.dates import TIMESTAMP, DateOrder, get_extra_nanoseconds
from topicd.core.columns.numbers import Bound, DecimalMark, count_bounds_below, to_exact_numbers
from topicd.core.columns.types import ColumnKind, to_number_literals, to_typed_array
from topicd.models.arrays import Array


@dataclass(frozen=True)
class Column:
    """An uploaded column and the options for parsing its cells."""

    name: str
    kind: ColumnKind
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None

    def parse_values(self, cells: pa.Array) -> pa.Array:
        """Return exact numbers, timestamps or trimmed strings, with null for a blank."""
        if self.kind.kind == "number":
            return to_exact_numbers(to_number_literals(cells, self.kind, self.decimal))
        if self.kind.kind == "date":
            return to_typed_array(cells, self.kind, date_order=self.date_order)
        return to_nonblank_text(cells)


class Interval(NamedTuple):
    """A range of numbers, or of nanoseconds since 1970. None means unbounded."""

    low: Bound | None
    high: Bound | None


type Term = str | Interval | None
"""What one clause selects: a text, an interval, or with None the blanks."""


class _IntervalIndex(NamedTuple):
    """The sorted bounds divide the values into bins. Interval i covers the bins from starts[i] to before stops[i]."""

    bounds: list[Bound]
    starts: Array
    stops: Array
    is_covered: Array


@dataclass(frozen=True)
class Condition:
    column: Column
    terms: tuple[Term, ...]
    _indexes: dict[pa.DataType, _IntervalIndex] = field(default_factory=dict, compare=False, repr=False)

    def compute_mask(self, cells: pa.Array) -> Array:
        """Return whether each cell matches any term, shape (cell_count,)."""
        values, index = self.column.parse_values(cells), self._get_index(cells.type)
        mask = np.array(values.is_null()) & (None in self.terms)
        if texts := [term for term in self.terms if isinstance(term, str)]:
            mask |= np.array(pc.is_in(_get_texts(values), pa.array(texts)))
        if len(index.starts):
            rows, bins = self._find_bins(cells, values, index.bounds)
            mask[rows] |= index.is_covered[bins]
        return mask

    def find_matched_terms(self, cells: pa.Array) -> set[Term]:
        """Return the terms that at least one cell matches."""
        values, index = self.column.parse_values(cells), self._get_index(cells.type)
        matched: set[Term] = {None} if values.null_count else set()
        if texts := [term for term in self.terms if isinstance(term, str)]:
            matched.update(pa.array(texts).filter(pc.is_in(pa.array(texts), _get_texts(values))).to_pylist())
        if len(index.starts):
            bins = np.unique(self._find_bins(cells, values, index.bounds)[1])
            has_cells = np.searchsorted(bins, index.starts) < np.searchsorted(bins, index.stops)
            matched.update(compress(self._get_intervals(), has_cells))
        return matched.intersection(self.terms)

    def _get_intervals(self) -> list[Interval]:
        return [term for term in self.terms if isinstance(term, Interval)]

    def _get_index(self, cell_type: pa.DataType) -> _IntervalIndex:
        if cell_type not in self._indexes:
            is_float = self.column.kind.kind == "number" and pa.types.is_floating(cell_type)
            float_type = np.dtype(f"float{cell_type.bit_width}").type if is_float else None
            self._indexes[cell_type] = _build_index(self._get_intervals(), float_type)
        return self._indexes[cell_type]

    def _find_bins(self, cells: pa.Array, values: pa.Array, bounds: list[Bound]) -> tuple[Array, Array]:
        """Return the indices of the rows that have a number or a timestamp, and the bin of each."""
        if self.column.kind.kind == "text":
            values = to_exact_numbers(pc.if_else(pc.match_substring_regex(values, r"^-?\d+$"), values, None))
        rows = np.flatnonzero(values.is_valid())
        if values.type != TIMESTAMP:
            return rows, count_bounds_below(values.take(rows), bounds)
        seconds, microseconds = np.divmod(values.take(rows).cast(pa.int64()).to_numpy(), 10**6)
        # int64 nanoseconds span only 584 years. Complex numbers sort as pairs, here of seconds and nanoseconds.
        times = seconds + 1j * (microseconds * 1000 + get_extra_nanoseconds(cells)[rows])
        edges = np.array([complex(*divmod(int(bound.value) + bound.is_after, 10**9)) for bound in bounds], complex)
        return rows, np.searchsorted(edges, times, side="right")


def _get_texts(values: pa.Array) -> pa.Array:
    return pc.struct_field(values, "digits") if pa.types.is_struct(values.type) else values


def _build_index(intervals: list[Interval], float_type: Callable[[float], np.floating] | None) -> _IntervalIndex:
    if float_type:
        intervals = [Interval(*(end and _normalize_float_bound(end, float_type) for end in ends)) for ends in intervals]
    bounds = sorted({bound for interval in intervals for bound in interval if bound})
    next_bins = {bound: index for index, bound in enumerate(bounds, 1)}
    starts = np.array([next_bins[low] if low else 0 for low, _ in intervals], int)
    stops = np.array([next_bins[high] if high else len(bounds) + 1 for _, high in intervals], int)
    is_covered = np.zeros(len(bounds) + 1, bool)
    for start, stop in zip(starts, stops, strict=True):
        is_covered[start:stop] = True
    return _IntervalIndex(bounds, starts, stops, is_covered)


def _normalize_float_bound(bound: Bound, float_type: Callable[[float], np.floating]) -> Bound:
    """A float cell counts as its shortest decimal, 0.1, but a float32's JSON shows it as 0.10000000149011612."""
    with np.errstate(over="ignore"):
        nearest = float_type(float(bound.value))
    equals_nearest = bound.value in (Decimal(float(nearest)), Decimal(repr(float(nearest))))
    return bound._replace(value=Decimal(str(nearest))) if equals_nearest else bound
