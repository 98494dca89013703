"""CSV, TSV and plain text. A table's dialect is detected from its first rows, and every row must conform to it."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from statistics import fmean
from typing import NamedTuple

from topicd.core.columns.cells import to_string_array
from topicd.core.ingest.batches import TEXT_COLUMN, Batch, build_malformed_error
from topicd.core.ingest.readers import header_detection
from topicd.core.ingest.readers.grid import SAMPLE_ROWS, Row, read_grid
from topicd.core.ingest.readers.header_detection import NUMBER_OR_DATE, Cells, RowType, get_column_values, is_numeric
from topicd.core.ingest.source import Source
from topicd.core.limits import Limits
from topicd.models.errors import InvalidInputError

SEPARATORS = ",;\t|"
SAMPLE_CHARACTERS = 100_000
# Text rarely contains these, so many programs write such files with no quoting.
_RARE_SEPARATORS = "\t|"
_CONCLUSIVE_QUOTED_ROWS = 10
# Decoded text contains no surrogates, so this separator never matches.
_NO_SEPARATOR = "\ud800"

csv.field_size_limit(2**31 - 1)


class _Dialect(NamedTuple):
    separator: str
    quote: str | None = '"'
    is_padded: bool = False
    """A space follows each separator."""


class _DialectScore(NamedTuple):
    """Larger is better, and earlier fields matter more."""

    is_consistent: bool
    consistent_fraction: float
    column_count: int
    rows_per_line: float
    """Low if an unbalanced quote absorbs the following rows."""


def read_delimited(source: Source) -> Iterator[Batch]:
    return read_grid(source, iter_delimited_rows(source))


def iter_delimited_rows(source: Source) -> Iterator[Row]:
    dialect = _detect_dialect(source)
    return _parse_rows(source.iter_line_chunks(), dialect, source.limits)


def is_tab_delimited_table(head: str) -> bool:
    """Return whether `head` has a header, and mostly lines with as many fields. Excel saves such tables as .txt."""
    rows = [line.split("\t") for line in head.split("\n") if line.strip()][:SAMPLE_ROWS]
    if len(rows) < 2 or len(header_detection.get_nonblank_cells(rows[0])) < 2 or head.lstrip().startswith(("[", "{")):
        return False
    # Some programs end each record, but not the header, with a tab.
    records = [cells for cells in rows[1:] if len(cells) - len(rows[0]) in (0, 1)]
    return len(records) * 2 >= len(rows) - 1 and header_detection.classify_row(rows[0], records) == RowType.HEADER


def has_tab_in_every_line(lines: Iterable[str]) -> bool:
    """Return whether the first nonblank lines resemble a tab-delimited table, with or without a header."""
    sample = list(islice(filter(None, map(str.strip, lines)), SAMPLE_ROWS))
    return len(sample) > 1 and all("\t" in line for line in sample)


def _parse_rows(chunks: Iterable[list[str]], dialect: _Dialect, limits: Limits) -> Iterator[Row]:
    line = 1

    def limit_row_length() -> Iterator[list[str]]:
        """Raise before an unclosed quote consumes the whole file."""
        row_length = 0
        for lines in chunks:
            start_line = line
            yield lines
            row_length = row_length + sum(map(len, lines)) if line == start_line else 0
            limits.check_document_length(row_length, f"The row on line {line}")

    reader = csv.reader(
        chain.from_iterable(limit_row_length()),
        delimiter=dialect.separator,
        quotechar=dialect.quote,
        quoting=csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE,
        skipinitialspace=dialect.is_padded,
        strict=True,
    )
    try:
        for cells in reader:
            if (joined := "".join(cells)).strip():
                yield line, tuple(cells), len(joined)
            line = reader.line_num + 1
    except csv.Error as error:
        raise build_malformed_error(
            f"The row on line {line} has a quote that is never closed, or text after a closing quote. Check that the "
            f"file is complete, and double each {dialect.quote} in a quoted field. Send one document a line as .txt."
        ) from error


def _detect_dialect(source: Source) -> _Dialect:
    requested = source.options.delimiter
    if requested == "none":
        return _Dialect(_NO_SEPARATOR)
    sample = source.text.read(SAMPLE_CHARACTERS)
    scores = {}
    for separator in requested or SEPARATORS:
        if separator not in sample:
            continue
        # On a tie the first wins, which is the double quote unless most lines use the single quote.
        single_quote_count = len(re.findall(f"(?:^|{re.escape(separator)})'", sample, re.MULTILINE))
        quotes = "'\"" if single_quote_count > sample.count("\n") / 2 else "\"'" if single_quote_count else '"'
        for quote in quotes:
            dialect = _Dialect(separator, quote)
            rows, is_parsed = _sample_rows(source, dialect)
            if not is_parsed and separator in _RARE_SEPARATORS and quote == '"':
                dialect = _Dialect(separator, None)
                rows, is_parsed = _sample_rows(source, dialect)
            if not rows or len(rows[0]) == 1 or (not requested and _is_prose(rows)):
                continue
            if all(cell.startswith(" ") for cell in rows[0][1:]):
                dialect = dialect._replace(is_padded=True)
                rows, is_parsed = _sample_rows(source, dialect)
            if rows:
                scores[dialect] = _score_dialect(rows, is_parsed=is_parsed)
    if scores:
        dialect = max(scores, key=scores.__getitem__)
        has_literal_quotes = _has_literal_quotes(source, dialect, scores[dialect].column_count)
        return dialect._replace(quote=None) if has_literal_quotes else dialect
    if requested:
        return _Dialect(requested)
    if any(len(cells) > 1 for cells in _sample_rows(source, _Dialect(","))[0]):
        source.add_warning("one_column", "Read as one column. If its commas separate fields, add delimiter=comma.")
    return _Dialect(_NO_SEPARATOR)


def _has_literal_quotes(source: Source, dialect: _Dialect, column_count: int) -> bool:
    """Return whether quote processing corrupts more rows of the file than require it."""
    quote, separator = dialect.quote, dialect.separator
    if not quote or not any(quote in "".join(chunk) for chunk in source.iter_line_chunks()):
        return False
    row_lines: list[str] = []

    def record_lines() -> Iterator[list[str]]:
        for line in chain.from_iterable(source.iter_line_chunks()):
            row_lines.append(line)
            yield [line]

    quoted_count = misparsed_count = 0
    try:
        for _, cells, _ in _parse_rows(record_lines(), dialect, source.limits):
            if quote in (text := "".join(row_lines)):
                lines = [line.split(separator) for line in row_lines if line.replace(separator, "").strip()]
                if _is_misparsed(cells, lines, separator, column_count):
                    misparsed_count += 1
                elif len(lines) > 1 or len(lines[0]) > len(cells) or (quote * 2 in text and quote in "".join(cells)):
                    quoted_count += 1
                if quoted_count >= misparsed_count + _CONCLUSIVE_QUOTED_ROWS:
                    return False
            row_lines.clear()
    except InvalidInputError:
        misparsed_count += separator in _RARE_SEPARATORS
    return misparsed_count > quoted_count


def _is_misparsed(cells: Cells, lines: list[list[str]], separator: str, column_count: int) -> bool:
    """Return whether quotes joined records or fields. `lines` are the row's lines, split at every separator."""
    first, last = lines[0], lines[-1]
    if len(lines) == 1:
        return separator in _RARE_SEPARATORS and len(cells) < len(first) == column_count
    if separator in _RARE_SEPARATORS:
        return len(first) == len(last) >= min(column_count, len(cells))
    # Lines of prose may have equally many commas, but not numbers in the same columns too.
    numeric_masks = {tuple(bool(NUMBER_OR_DATE.fullmatch(field.strip())) for field in line) for line in lines}
    return len(first) == column_count and len(numeric_masks) == 1 and any(numeric_masks.pop())


def _sample_rows(source: Source, dialect: _Dialect) -> tuple[list[Cells], bool]:
    """Return the first rows below any title, and whether all of them could be parsed."""
    rows: list[Cells] = []
    is_parsed = False
    with suppress(InvalidInputError):
        for _, cells, _ in islice(_parse_rows(source.iter_line_chunks(), dialect, source.limits), SAMPLE_ROWS):
            rows.append(cells)
        is_parsed = True
    return rows[header_detection.count_title_rows(rows) :], is_parsed


def _is_prose(rows: list[Cells]) -> bool:
    """Return whether the separator is only punctuation: a space follows it, and nothing else suggests columns."""
    trailing_cells = [cell for cells in rows for cell in cells[1:]]
    padded_count = sum(cell.startswith(" ") for cell in trailing_cells)
    if padded_count < 0.8 * len(trailing_cells) or not rows[0][-1].startswith(" "):
        return False
    has_numbers = any(is_numeric(get_column_values(index, rows)) for index in range(len(rows[0])))
    return not has_numbers and header_detection.classify_row(rows[0], rows[1:]) != RowType.HEADER


def _score_dialect(rows: list[Cells], *, is_parsed: bool) -> _DialectScore:
    column_count = len(rows[0])
    consistent = [len(cells) >= column_count and not "".join(cells[column_count:]).strip() for cells in rows]
    line_count = len(rows) + sum(cell.count("\n") + cell.count("\r") for cells in rows for cell in cells)
    return _DialectScore(is_parsed and all(consistent), fmean(consistent), column_count, len(rows) / line_count)


def read_plain_text(source: Source) -> Iterator[Batch]:
    """Yield one document for each line that is not blank."""
    for index, lines in enumerate(source.iter_line_chunks()):
        texts = [line.rstrip("\r\n") for line in lines if not line.isspace()]
        if index == 0 and has_tab_in_every_line(texts):
            source.add_warning("looks_like_table", "Each line is one document. For a table, add delimiter=tab.")
        yield Batch(len(texts), {TEXT_COLUMN: to_string_array(texts)})
