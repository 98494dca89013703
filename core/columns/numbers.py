"""Number parsing, with decimal commas, thousands separators, currency symbols and parentheses for negatives."""

from bisect import bisect_right
from collections.abc import Sequence
from decimal import Decimal
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from topicd.core.columns.cells import matches_all
from topicd.models.arrays import Array

DecimalMark = Literal["point", "comma"]

_UNIT = r"(?:[A-Z]{0,2}\p{Sc}|%|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|kr\.?|zł|元|円)"
_SPACE = r"\p{Zs}?"


def _build_number_pattern(mark: str, thousands: str) -> str:
    # A leading zero indicates a code, such as a postcode. Indian notation groups digits in pairs.
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}'’\p{{Zs}}]\d{{3}})+|[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}"
    digits = rf"(?:(?:0|[1-9]\d*|{grouped})(?:[{mark}]\d+)?|[{mark}]\d+)(?:[eE][-+]?\d{{1,3}})?"
    amount = rf"(?:{_UNIT}{_SPACE})?[-−+]?{digits}(?:{_SPACE}{_UNIT})?"
    return rf"^(?:[-−]?{amount}|{amount}-|\({amount}\))$"


_PATTERNS = {"point": _build_number_pattern(".", ","), "comma": _build_number_pattern(",", ".")}
_PLAIN_PATTERNS = {"point": r"^-?(0|[1-9]\d*)(\.\d+)?$", "comma": r"^-?(0|[1-9]\d*)$"}


class Bound(NamedTuple):
    """A position on the number line: just before `value`, or just after it."""

    value: Decimal
    is_after: bool


def parse_number_literals(texts: pa.Array, decimal: str) -> pa.Array:
    """Return literals such as -1234.50, with null for a text that is not a number with the mark `decimal`."""
    if matches_all(texts, _PLAIN_PATTERNS[decimal]):
        return texts
    is_number = pc.match_substring_regex(texts, _PATTERNS[decimal])
    if not is_number.true_count:
        return pa.nulls(len(texts), pa.string())
    texts = pc.if_else(is_number, texts, None)
    signs = pc.if_else(pc.match_substring_regex(texts, r"^\D*[-−(]|-$"), "-", "")
    thousands = "," if decimal == "point" else "."
    unsigned = pc.replace_substring_regex(texts, rf"^(?:kr\.|[^\d.,])+|\D+$|[{thousands}'’\p{{Zs}}]", "")
    return pc.binary_join_element_wise(signs, pc.replace_substring(unsigned, ",", "."), "")


def parse_numbers(texts: pa.Array, decimal: str) -> pa.Array:
    return parse_number_literals(texts, decimal).cast(pa.float64())


def strip_zero_fraction(digits: pa.Array) -> pa.Array:
    """Normalize 4.0 to 4, even in a column where 1.10 differs from 1.1."""
    return pc.replace_substring_regex(digits, r"\.0+$", "")


def to_exact_numbers(digits: pa.Array) -> pa.Array:
    """Return structs of the nearest float64, for fast comparison, and the digits, to break ties."""
    fields = [digits.cast(pa.float64()), digits]
    return pa.StructArray.from_arrays(fields, ["nearest", "digits"], mask=digits.is_null())


def count_bounds_below(numbers: pa.Array, bounds: Sequence[Bound]) -> Array:
    """Return how many of the sorted `bounds` precede each exact number, shape (len(numbers),). None may be null."""
    nearest, digits = numbers.flatten()
    edges = np.array([float(bound.value) for bound in bounds])
    counts: Array = np.searchsorted(edges, nearest.to_numpy(), side="left")
    ties = np.flatnonzero(counts != np.searchsorted(edges, nearest.to_numpy(), side="right"))
    tied = digits.take(ties).dictionary_encode()
    exact_counts = [bisect_right(bounds, (Decimal(text), False)) for text in tied.dictionary.to_pylist()]
    counts[ties] = np.array(exact_counts, int)[tied.indices.to_numpy()]
    return counts
