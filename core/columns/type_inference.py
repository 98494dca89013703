"""Inference of a column's kind from all of its values, one batch at a time."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from topicd.core.columns.cells import JSON, match_pattern
from topicd.core.columns.dates import parse_dates, parse_serial_dates
from topicd.core.columns.names import split_name
from topicd.core.columns.numbers import parse_numbers
from topicd.core.columns.text_pool import PooledCells, pool_columns
from topicd.core.columns.types import ColumnKind, is_date_type, is_number_type
from topicd.models.arrays import Array

MAX_UNPARSED_FRACTION = 0.05
ALWAYS_TOLERATED_FAILURES = 100
ID_NAME = re.compile(r"(?i:(?:.*[\W_])?id)|.*[a-z]I[dD]")
_CODE_NAME = re.compile(r"(?i)(.*[\W_])?(zip|plz|(zip|post|postal)?[\W_]?code|(tele)?phone([\W_]?number)?)")
_DATE_NAME = re.compile(r"(?i)(.*[\W_])?(date|datum|fecha|created|updated|timestamp)([\W_].*)?|.*日[期付]")
# Leading zeros, or more digits than a float64 represents exactly.
_CODE = r"^(0\d+|\+?\d{16,})$"
_VERSION_NAME = re.compile(
    r"(?i).*((?<!con)versi[oó]n|versão|версия|版本|バージョン|firmware).*|(.*[\W_])?(ver|release|build|revision)"
)
_VERSION_DATE_NAME = re.compile(r"(date|datum|fecha)\b.*|.*(\bdate|datum|\bat|\bon)")
_DOTTED_VERSION = r"^(\d\d?|\d{4})(\.\d\d?){1,2}$"
_QUANTITY_NAME = re.compile(
    r"(?i)(.*[\W_])?(price|amount|cost|total|fee|balance|revenue|salary|rate|rating|score|weight|preis|betrag|prix|"
    r"montant|precio|importe|usd|eur|gbp)s?([\W_].*)?"
)
_SIGN_OR_UNIT = r"^[-−(]|[%\p{Sc}]"
_TRAILING_ZERO = r"\.\d*[1-9]0+$"
_BARE_EXPONENT = r"^\d+[eE]\d+$"
_TWO_DIGIT_YEAR = r"^\D*\d\d?(\D+\d\d?\D+|\D{5,})\d\d(\D|$)"
_parse_any_dates = partial(parse_dates, max_year=2000)  # The century does not affect the kind.

type _Parser = Callable[[pa.Array, str], pa.Array]


def _parse_by_conventions(texts: pa.Array, parse: _Parser, conventions: tuple[str, str]) -> Array:
    """Return masks of the texts valid by each convention, and of those whose results differ, shape (3, text_count)."""
    first = parse(texts, conventions[0])
    # The conventions differ only in the decimal mark or the order of day and month.
    second = parse(texts, conventions[1]) if match_pattern(texts, r"[.,]|^\d\d?[-/]").true_count else first
    return np.array([first.is_valid(), second.is_valid(), pc.not_equal(first, second).fill_null(False)], bool)


@dataclass
class _KindCandidate:
    """Statistics on parsing a column as one kind, under each of that kind's two conventions."""

    kind: str
    parse: _Parser
    option: str
    conventions: tuple[str, str]
    parsed_count: int = 0
    unparsed_count: int = 0
    unparsed_example: str | None = None
    ambiguous_example: str | None = None
    exclusive_examples: dict[str, str] = field(default_factory=dict)
    """For each convention, a value that the other cannot parse."""

    def is_viable(self, *, has_codes: bool) -> bool:
        is_ruled_out = self.unparsed_count > max(self.parsed_count, ALWAYS_TOLERATED_FAILURES)
        return not is_ruled_out and not (has_codes and self.kind == "number")

    @property
    def is_plausible(self) -> bool:
        total_count = self.parsed_count + self.unparsed_count
        return self.parsed_count > 0 and self.unparsed_count <= MAX_UNPARSED_FRACTION * total_count

    def add_cells(self, cells: PooledCells) -> None:
        is_first_valid, is_second_valid, differs = cells.apply(_parse_by_conventions, self.parse, self.conventions)
        is_parsed = is_first_valid | is_second_valid
        self.parsed_count += int(is_parsed.sum())
        self.unparsed_count += int((~is_parsed).sum())
        self.unparsed_example = self.unparsed_example or cells.find_first(~is_parsed)
        self.ambiguous_example = self.ambiguous_example or cells.find_first(differs)
        for convention, is_other_valid in zip(self.conventions, (is_second_valid, is_first_valid), strict=True):
            if example := cells.find_first(is_parsed & ~is_other_valid):
                self.exclusive_examples.setdefault(convention, example)

    def resolve_kind(self, name: str, requested: str | None) -> ColumnKind:
        fields: dict[str, object] = {"kind": self.kind, "serial": self.parse is parse_serial_dates or None}
        fix = "Add " + " or ".join(f"{self.option}={convention}" for convention in self.conventions)
        if len(self.exclusive_examples) == 1:
            fields[self.option] = next(iter(self.exclusive_examples))
        elif requested and (self.exclusive_examples or self.ambiguous_example):
            fields[self.option] = requested
        elif self.exclusive_examples:
            first, second = self.exclusive_examples.values()
            fields["ambiguous"] = f"Column {name!r} contains both {first!r} and {second!r}, which disagree. {fix}."
        elif self.ambiguous_example:
            fields["ambiguous"] = f"Column {name!r} contains {self.ambiguous_example!r}, which is ambiguous. {fix}."
        return ColumnKind.model_validate(fields)


class KindDetector:
    def __init__(self, name: str) -> None:
        self._name = name
        self._native_kind: ColumnKind | None = None
        self._has_json_values = False
        self._notation = NotationProfile(name)
        self._candidates = [
            _KindCandidate("number", parse_numbers, "decimal", ("point", "comma")),
            _KindCandidate("date", _parse_any_dates, "date_order", ("dmy", "mdy")),
        ]
        if _DATE_NAME.fullmatch(name):
            self._candidates.insert(0, _KindCandidate("date", parse_serial_dates, "date_order", ("dmy", "mdy")))
        if ID_NAME.fullmatch(name) or _CODE_NAME.fullmatch(name):
            self._candidates = []

    def add_type(self, data_type: pa.DataType) -> tuple[str, ...]:
        """Record a batch's Arrow type, and return the kinds that its cells must still be parsed as."""
        self._has_json_values |= data_type == JSON
        if self._candidates and (is_number_type(data_type) or is_date_type(data_type)):
            self._native_kind = ColumnKind(kind="date" if is_date_type(data_type) else "number")
            self._candidates = []
        return tuple(candidate.kind for candidate in self._candidates)

    def add_cells(self, cells: PooledCells) -> None:
        for candidate in self._candidates:
            candidate.add_cells(cells)
        has_codes = cells.matches_any(_CODE)
        self._candidates = [each for each in self._candidates if each.is_viable(has_codes=has_codes)]
        if self._candidates:
            self._notation.add_cells(cells)

    def infer_kind(self, *, date_order: str | None, decimal: str | None) -> tuple[ColumnKind, str | None]:
        """Return the kind, and a warning if some values do not parse. The options apply only to ambiguous values."""
        best = next((candidate for candidate in self._candidates if candidate.is_plausible), None)
        if best is None:
            return self._native_kind or ColumnKind(), None
        decimal = "point" if self._has_json_values else decimal
        kind = best.resolve_kind(self._name, date_order if best.kind == "date" else decimal)
        kind = self._notation.refine_kind(kind, datetime.now(UTC).year)
        if best.unparsed_example is None or kind.kind == "text":
            return kind, None
        return kind, (
            f"Column {self._name!r} contains {best.kind}s, but {best.unparsed_count} value(s) such as "
            f"{best.unparsed_example[:40]!r} are not. They are stored, and treated as blank {best.kind}s."
        )


def update_detectors(columns: Mapping[KindDetector, pa.Array]) -> None:
    """Add a batch of cells to each detector. Columns with the same candidate kinds are parsed together."""
    groups: dict[tuple[str, ...], list[KindDetector]] = {}
    for detector, cells in columns.items():
        if candidate_kinds := detector.add_type(cells.type):
            groups.setdefault(candidate_kinds, []).append(detector)
    for detectors in groups.values():
        pooled_columns = pool_columns([columns[detector] for detector in detectors])
        for detector, pooled in zip(detectors, pooled_columns, strict=True):
            detector.add_cells(pooled)


class NotationProfile:
    """Refines a column's kind from its notation: whether 1.1 equals 1.10, whether 4.1.22 is a date, and its century."""

    def __init__(self, name: str) -> None:
        self._is_version = bool(_VERSION_NAME.fullmatch(name)) and not _VERSION_DATE_NAME.fullmatch(split_name(name))
        self._is_quantity = bool(_QUANTITY_NAME.fullmatch(name))
        self._fraction_lengths: set[int] = set()
        self._has_trailing_zero = self._has_bare_exponent = self._has_two_digit_year = self._has_dotted_version = False

    def add_cells(self, cells: PooledCells) -> None:
        self._fraction_lengths |= set(np.unique(cells.apply(_count_fraction_digits)).tolist()) - {0}
        self._is_quantity |= cells.matches_any(_SIGN_OR_UNIT)
        self._has_trailing_zero |= cells.matches_any(_TRAILING_ZERO)
        self._has_bare_exponent |= cells.matches_any(_BARE_EXPONENT)
        self._has_two_digit_year |= cells.matches_any(_TWO_DIGIT_YEAR)
        self._has_dotted_version |= self._is_version and cells.matches_any(_DOTTED_VERSION)

    def refine_kind(self, kind: ColumnKind, upload_year: int) -> ColumnKind:
        if kind.kind == "date" and self._has_dotted_version:
            return ColumnKind()
        if kind.kind == "date" and self._has_two_digit_year:
            return kind.model_copy(update={"max_year": upload_year + 1})
        if kind.kind != "number":
            return kind
        if self._is_version and self._fraction_lengths:
            return ColumnKind()
        # A fixed number of decimals, as in 1.10 and 1.25, is only formatting.
        has_significant_zeros = self._has_trailing_zero and len(self._fraction_lengths) > 1 and kind.decimal != "comma"
        if (has_significant_zeros or self._has_bare_exponent) and not self._is_quantity:
            return kind.model_copy(update={"exact_spelling": True})
        return kind


def _count_fraction_digits(texts: pa.Array) -> Array:
    point_offsets = pc.find_substring_regex(texts, r"\.\d+$").to_numpy()
    return np.asarray(np.where(point_offsets < 0, 0, pc.binary_length(texts).to_numpy() - point_offsets - 1))
