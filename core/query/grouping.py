"""Grouping of documents by a column: calendar periods, numeric ranges or categories."""

import math
from decimal import Decimal, localcontext
from itertools import pairwise
from typing import NamedTuple, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from topicd.core.columns.cells import matches_all
from topicd.core.columns.numbers import Bound, count_bounds_below
from topicd.core.columns.periods import Period, format_period, to_period_indices
from topicd.models.arrays import Array
from topicd.models.errors import InvalidInputError

MAX_GROUPS = 2000
MAX_DISCRETE_NUMBERS = 24
TARGET_RANGE_COUNT = 12
OMITTED = -1
MAX_PLAIN_DIGITS = 40
_MAX_DEFAULT_PERIODS = {"day": 45, "week": 26, "month": 72, "quarter": 60, "year": math.inf}


class Groups(NamedTuple):
    values: list[str | None]
    """The `where` value that selects each group. None, for blanks, is last."""
    group_indices: Array
    """Each document's group index, or OMITTED, shape (row_count,)."""
    ordered_count: int = 0
    """The number of leading groups that form an ordered sequence."""
    period: Period | None = None


def group_values(
    values: pa.ChunkedArray, period: Period | None, max_categories: int = MAX_GROUPS, *, exact_spelling: bool = False
) -> Groups:
    """`values` come from `Column.parse_values`. With `exact_spelling`, the numbers 1.1 and 1.10 are two groups."""
    nonblank = values.drop_null()
    if not len(nonblank):
        groups = Groups([], np.arange(0))
    elif pa.types.is_timestamp(values.type):
        groups = _group_by_period(nonblank.to_numpy(), period)
    elif pa.types.is_struct(values.type):
        numbers = nonblank.combine_chunks()
        groups = _group_by_number(numbers, exact_spelling) or _group_by_range(numbers)
    else:
        groups = _group_by_category(nonblank, max_categories)
    if not values.null_count:
        return groups
    group_indices = np.full(len(values), len(groups.values))
    group_indices[values.is_valid().to_numpy()] = groups.group_indices
    return groups._replace(values=[*groups.values, None], group_indices=group_indices)


def _group_by_period(times: Array, period: Period | None) -> Groups:
    period = period or _choose_default_period(times)
    indices = to_period_indices(times, period)
    distinct = np.arange(indices.min(), indices.max() + 1) if np.ptp(indices) < MAX_GROUPS else np.unique(indices)
    if len(distinct) > MAX_GROUPS:
        raise InvalidInputError(
            "too_many_periods",
            f"The documents span {len(distinct):,} {period}s, and the limit is {MAX_GROUPS:,}. Choose a longer period, "
            "or fewer dates with where.",
        )
    names: list[str | None] = [format_period(index, period) for index in distinct.tolist()]
    return Groups(names, np.searchsorted(distinct, indices), len(distinct), period)


def _choose_default_period(times: Array) -> Period:
    """Return the shortest period that gives a readable chart, ignoring outliers."""
    extremes = np.quantile(times.astype(np.int64), [0.01, 0.99], method="nearest").astype(times.dtype)
    periods: tuple[Period, ...] = get_args(Period)
    for unit, shortest in (("Y", "year"), ("M", "month")):  # The column may contain only years or months.
        if (times == times.astype(f"datetime64[{unit}]")).all():
            periods = periods[periods.index(shortest) :]
            break
    return next(each for each in periods if np.ptp(to_period_indices(extremes, each)) < _MAX_DEFAULT_PERIODS[each])


def _group_by_number(numbers: pa.Array, exact_spelling: bool) -> Groups | None:
    """Return a group per distinct number, or None if there are more than MAX_DISCRETE_NUMBERS."""
    nearest, digits = numbers.flatten()
    if pc.count_distinct(nearest).as_py() > MAX_DISCRETE_NUMBERS:
        return None
    encoded = digits.dictionary_encode()
    names = [text if exact_spelling else _format_number(Decimal(text)) for text in encoded.dictionary.to_pylist()]
    distinct = sorted(set(names), key=lambda name: (Decimal(name), name))
    if len(distinct) > MAX_DISCRETE_NUMBERS:
        return None
    group_by_spelling = np.array([distinct.index(name) for name in names])
    return Groups([*distinct], group_by_spelling[encoded.indices.to_numpy()], len(distinct))


def _group_by_range(numbers: pa.Array) -> Groups:
    are_integers = matches_all(numbers.field("digits"), rf"^-?\d{{1,{MAX_PLAIN_DIGITS}}}(\.0+)?$")

    def format_range(low: Decimal | None, end: Decimal | None) -> str:
        high = "" if end is None else _format_number(end - 1) if are_integers else f"<{_format_number(end)}"
        return f"{'' if low is None else _format_number(low)}..{high}"

    with localcontext(prec=2 * MAX_PLAIN_DIGITS):
        edges = _find_round_edges(numbers, are_integers)
        names: list[str | None] = [format_range(low, end) for low, end in pairwise([None, *edges, None])]
    group_indices = count_bounds_below(numbers, [Bound(edge, is_after=False) for edge in edges])
    names = names[group_indices.min() : group_indices.max() + 1]
    return Groups(names, group_indices - group_indices.min(), len(names))


def _find_round_edges(numbers: pa.Array, are_integers: bool) -> list[Decimal]:
    """Return edges in steps of 1, 2 or 5 times a power of ten. Outliers fall in the unbounded outer ranges."""
    nearest = numbers.field("nearest").to_numpy()
    extremes = np.quantile(nearest, [0.01, 0.99], method="nearest")
    if extremes[0] == extremes[1]:
        distinct = np.unique(nearest)
        extremes = distinct[[1, -2] if len(distinct) > 3 else [0, -1]]
    tied_digits = pc.unique(numbers.field("digits").filter(np.isin(nearest, extremes))).to_pylist()
    low, high = min(map(Decimal, tied_digits)), max(map(Decimal, tied_digits))
    resolution = max(Decimal(are_integers), abs(low).scaleb(-MAX_PLAIN_DIGITS))
    min_step = max((high - low) / TARGET_RANGE_COUNT, resolution) or Decimal(1)
    steps = (Decimal(factor).scaleb(min_step.adjusted()) for factor in (1, 2, 5, 10))
    step = next(step for step in steps if step >= min_step)
    return [index * step for index in range(math.floor(low / step), math.floor(high / step) + 2)]


def _format_number(number: Decimal) -> str:
    """Return an exact string that is identical for equal numbers."""
    if not number:
        return "0"
    digits, marker, exponent = format(number, "f" if abs(number.adjusted()) < MAX_PLAIN_DIGITS else "e").partition("e")
    return (digits.rstrip("0").rstrip(".") if "." in digits else digits) + marker + exponent


def _group_by_category(texts: pa.ChunkedArray, max_categories: int) -> Groups:
    """Return the `max_categories` most frequent values as groups, in descending order of size."""
    names, counts = pc.value_counts(texts.cast(pa.large_string())).flatten()
    table = pa.table({"name": names, "count": counts}).sort_by([("count", "descending"), ("name", "ascending")])
    largest = table["name"][:max_categories].combine_chunks()
    return Groups(largest.to_pylist(), pc.index_in(texts, largest).fill_null(OMITTED).to_numpy())
