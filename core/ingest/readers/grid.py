"""Conversion of rows of cells to record batches, shared by CSV files and spreadsheets."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest
from operator import itemgetter

from topicd.core.columns.cells import to_string_array
from topicd.core.columns.names import make_column_names
from topicd.core.ingest.batches import Batch, build_malformed_error, split_into_batches
from topicd.core.ingest.readers import header_detection
from topicd.core.ingest.readers.header_detection import MAX_FOOTERS, MAX_SUBHEADERS, Cells, RowType, get_nonblank_cells
from topicd.core.ingest.source import Source

SAMPLE_ROWS = 200
_PHRASE = re.compile(r" |[^\x00-\u0dff]{4}")

Row = tuple[int, tuple[str, ...], int]
"""The line number, the cells (not all blank) and their total length.

The garbage collector untracks tuples of strings. With lists, it would take half of the parsing time.
"""


def read_grid(source: Source, rows: Iterator[Row], *, is_ragged: bool = False) -> Iterator[Batch]:
    """With `is_ragged`, as in a spreadsheet, a cell's column is certain regardless of its row's length."""
    head = list(islice(rows, SAMPLE_ROWS))
    if not head:
        return
    if is_ragged:
        max_width = max(len(cells) for _, cells, _ in head)
        head = [(line, cells + ("",) * (max_width - len(cells)), length) for line, cells, length in head]
    first_rows = [cells for _, cells, _ in head]
    header = _pop_header(source, head)
    header_rows = (
        first_rows[header_detection.count_title_rows(first_rows) : len(first_rows) - len(head)] if header else []
    )
    names = header or ("",) * len(head[0][1])
    source.limits.check_column_count(len(names))
    builder = _BatchBuilder(source, names, [cells for _, cells, _ in head], is_ragged=is_ragged)
    pending: list[Row] = []
    for batch in split_into_batches(chain(head, rows), itemgetter(2)):
        # Concatenated files repeat the header.
        pending += [row for row in batch if row[1] not in header_rows]
        if len(pending) > MAX_FOOTERS + SAMPLE_ROWS:
            yield builder.build_batch(pending[:-MAX_FOOTERS])
            del pending[:-MAX_FOOTERS]
    builder.drop_footers(pending)
    yield builder.build_batch(pending)
    if builder.short_rows:
        detail = f"{builder.short_row_count} short row(s) padded with blanks: {_describe_rows(builder.short_rows)}."
        source.add_warning("short_rows", detail)


def _describe_rows(rows: list[Row]) -> str:
    texts = {line: " ".join(get_nonblank_cells(cells).values()) for line, cells, _ in rows[:5]}
    return ", ".join(f"line {line} ({text[:40]!r})" for line, text in texts.items())


def _pop_header(source: Source, head: list[Row]) -> tuple[str, ...] | None:
    """Remove the rows above the first record from `head`, and return the header, if any."""
    requested = source.options.header
    if requested is False:
        return None
    sample = [cells for _, cells, _ in head]
    if title_count := header_detection.count_title_rows(sample):
        source.add_warning("title_rows", f"Skipped {title_count} title row(s): {_describe_rows(head[:title_count])}.")
        del head[:title_count], sample[:title_count]
    other_rows = sample[1 : max(len(sample) - 1, 3)]
    survey_row_count = header_detection.count_survey_subheaders(sample)
    is_certain = requested or survey_row_count
    row_type = RowType.HEADER if is_certain else header_detection.classify_row(sample[0], other_rows)
    if row_type == RowType.DATA:
        source.add_warning(
            "no_header",
            "The first row looks like data, so it is a record and the columns are column_1, column_2 and so on. "
            "If it is the header, add header=true.",
        )
        return None
    names = get_nonblank_cells(sample[0]).values()
    if row_type == RowType.UNCLEAR and (len(names) == 1 or any(map(_PHRASE.search, names))):
        detail = f"Used {_describe_rows(head[:1])} as the header. If it is a record, add header=false."
        source.add_warning("header_assumed", detail)
    header = head.pop(0)[1]
    below = sample[1 + MAX_SUBHEADERS : max(len(sample) - MAX_FOOTERS, 3 + MAX_SUBHEADERS)]
    if survey_row_count and header_detection.has_answer_options(sample):
        header = tuple(name or option for name, option in zip_longest(header, sample[1], fillvalue=""))
    subheaders: list[Row] = []
    for _ in range(survey_row_count or MAX_SUBHEADERS):
        if head and (survey_row_count or header_detection.is_subheader(head[0][1], below)):
            subheaders.append(head.pop(0))
    if subheaders:
        source.add_warning("subheader_rows", f"Skipped units or further headers: {_describe_rows(subheaders)}.")
    return header


class _BatchBuilder:
    def __init__(self, source: Source, names: Cells, sample: Sequence[Cells], *, is_ragged: bool) -> None:
        self._source, self._names, self._is_ragged = source, list(names), is_ragged
        self._sample = sample
        self._complete_rows = [cells for cells in sample if len(cells) >= len(names)]
        self.short_rows: list[Row] = []
        self.short_row_count = 0
        self._last_short_row: Row | None = None

    def drop_footers(self, rows: list[Row]) -> None:
        footers: list[Row] = []
        width = len(self._names)
        records = self._complete_rows[: max(len(self._complete_rows) - MAX_FOOTERS, 2)]
        while len(rows) > 1 and len(footers) < MAX_FOOTERS:
            cells = rows[-1][1] + ("",) * (width - len(rows[-1][1])) * self._is_ragged
            if not header_detection.is_footer(cells, [each for each in records if each is not rows[-1][1]], width):
                break
            footers.insert(0, rows.pop())
        if footers:
            self._source.add_warning("footer_rows", f"Skipped trailing totals or notes: {_describe_rows(footers)}.")

    def build_batch(self, rows: list[Row]) -> Batch:
        if not rows:
            return Batch(0, {})
        longest = max(rows, key=itemgetter(2))
        self._source.limits.check_document_length(longest[2], f"The row on line {longest[0]}")
        if self._is_ragged:
            self._names += [""] * (max(len(row[1]) for row in rows) - len(self._names))
        width = len(self._names)
        table = [row[1] if len(row[1]) == width else self._resize_row(row) for row in rows]
        columns = (to_string_array([cells[index] for cells in table]) for index in range(width))
        return Batch(len(rows), dict(zip(make_column_names(self._names), columns, strict=True)))

    def _resize_row(self, row: Row) -> Cells:
        line, cells, _ = row
        width = len(self._names)
        # Blank trailing cells are ignored: some programs end each row with a separator.
        if any(cell.strip() for cell in cells[width:]) or (len(cells) < width and self._is_fragment(row)):
            raise build_malformed_error(
                f"The row on line {line} has {len(cells)} field(s), but the first row has {width}. Put quotes around "
                "a field that contains the separator or a line break. If the separator was misdetected, set it with "
                "delimiter=, or add delimiter=none for one column."
            )
        if not self._is_ragged and any(self._names[len(cells) :]):
            self.short_row_count += 1
            self.short_rows = [*self.short_rows, row][:5]
        return cells[:width] + ("",) * (width - len(cells))

    def _is_fragment(self, row: Row) -> bool:
        """Return whether a short row is part of a record, as when a line break is not quoted."""
        if self._is_ragged:
            return False
        line, cells, _ = row
        previous, self._last_short_row = self._last_short_row, row
        completes_previous = previous and previous[0] == line - 1 and len(previous[1] + cells) - 1 == len(self._names)
        if completes_previous and len(self._complete_rows) * 2 > len(self._sample):
            return True
        if len(cells) == 1:
            return not header_detection.is_numeric(cells)
        records, nonblank_cells = self._complete_rows[:20], get_nonblank_cells(cells)
        return any(header_detection.is_type_mismatch(cell, index, records) for index, cell in nonblank_cells.items())
