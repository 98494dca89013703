"""Detection of a table's rows that are not records: titles, the header, subheaders such as units, and footers."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import IntEnum
from itertools import islice
from statistics import median_low
from typing import Literal

from topicd.core.columns.cells import BLANK_PATTERN
from topicd.core.columns.names import normalize_name, split_name
from topicd.core.ingest.batches import COMMON_COLUMN_NAME
from topicd.core.ingest.readers.cell_classification import CellType, classify_cell, count_words

MAX_TITLE_ROWS = 20
MAX_COMPARED_COLUMNS = 100

NUMBER_OR_DATE = re.compile(r"[-+−($€£]{0,2}\d[\d\s.,:/TZ+年月日-]*[%€)]?")
_BLANK = re.compile(BLANK_PATTERN)
_YEAR = re.compile(r"(19|20)\d\d")
_ADDRESS = re.compile(r"https?://\S+|[^\s@]+@\S+\.\w+")

Cells = Sequence[str]
type Evidence = Literal["name", "contrast", "label", "none", "question", "phrase", "statement", "value"]

_WEIGHTS: dict[Evidence, int] = {
    "name": 4,
    "contrast": 2,  # a word above numbers, or a sentence above a few short categories
    "label": 1,
    "none": 0,
    "question": 0,
    "phrase": -1,
    "statement": -3,
    "value": -3,  # a number, an address, or a value that recurs in its column
}
_EVIDENCE_ABOVE_TEXT: dict[CellType, Evidence] = {
    CellType.TEXT_NAME: "name",
    CellType.PROMPT: "contrast",
    CellType.LABEL: "label",
    CellType.WORD: "none",
    CellType.QUESTION: "question",
    CellType.TWO_WORDS: "phrase",
    CellType.PHRASE: "statement",
    CellType.SENTENCE: "statement",
}
MAX_SUBHEADERS = 2
MAX_FOOTERS = 5

_TOTAL = re.compile(
    r"(?i)((grand |sub-?)?totals?|sum|average|mean|count|summe|gesamt\w*|totale|totaal|somme|suma|итого|合计|总计|合計)"
    r"\s?:?"
)
_NOTE = re.compile(
    r"(?i)#|©|\(?\d+ (rows?|records?)|(source|notes?|total\b.*|quelle):|"
    r"(exported|generated|printed|report|confidential|copyright|end of|page \d)"
)
_IMPORT_ID = re.compile(r"""\{["']ImportId["']:""")
_UNIT = re.compile(r"\S{1,8}|[(\[].{1,20}[)\]]")


class RowType(IntEnum):
    DATA = -1
    UNCLEAR = 0
    HEADER = 1


def get_nonblank_cells(cells: Cells) -> dict[int, str]:
    return {index: value for index, cell in enumerate(cells) if (value := cell.strip())}


def get_column_values(index: int, rows: Sequence[Cells]) -> list[str]:
    """Return the values of column `index`, without blanks and placeholders for blanks."""
    return [value for row in rows if index < len(row) and not _BLANK.match(value := row[index].strip())]


def is_numeric(values: Sequence[str]) -> bool:
    return bool(values) and all(map(NUMBER_OR_DATE.fullmatch, values))


def _has_common_name(cells: Cells) -> bool:
    return any(COMMON_COLUMN_NAME.fullmatch(cell.strip()) for cell in cells)


def count_title_rows(rows: Sequence[Cells]) -> int:
    """Return the number of leading rows with fewer cells than the header: titles, export metadata, column groups."""
    if count_survey_subheaders(rows):
        return 0
    cells = [get_nonblank_cells(row) for row in rows]
    if all(len(row) == 1 for row in cells):
        count = next((count for count, row in enumerate(rows[:3]) if _has_common_name(row)), 0)
        return 0 if any(classify_cell("".join(row).strip()) == CellType.SENTENCE for row in rows[:count]) else count
    title_count = 0
    for count in range(1, min(MAX_TITLE_ROWS + 1, len(rows))):
        row, width_above = cells[count], max(map(len, cells[:count]))
        if _has_common_name(rows[count - 1]) and not _has_common_name(rows[count]):
            break
        median_width = median_low([len(below) for below in cells[count:]])
        if len(row) <= width_above or len(row) < median_width - 1 or any(map(NUMBER_OR_DATE.fullmatch, row.values())):
            continue
        # A single cell that is not leftmost may be the header of a table with unnamed columns.
        is_title = width_above == 1 and min(cells[0]) <= min(row)
        # A single column with a remark beside a few of its rows has no title.
        is_title &= sum(len(below) > 1 for below in cells[count + 1 :]) * 2 > len(cells) - count - 1
        if classify_row(rows[count], rows[count + 1 :]) >= (RowType.UNCLEAR if is_title else RowType.HEADER):
            title_count = count
    return title_count


def classify_row(first_row: Cells, other_rows: Sequence[Cells]) -> RowType:
    """Score all cells of `first_row`, since one cell of a record can resemble a name. A tie means DATA."""
    other_rows = [row for row in other_rows if row != first_row]
    cells = dict(islice(get_nonblank_cells(first_row).items(), MAX_COMPARED_COLUMNS))
    columns = {index: get_column_values(index, other_rows) for index in cells}
    text_index = max(columns, key=lambda index: _measure_text(columns[index]), default=None)
    evidence = Counter(
        _find_evidence(cell, columns[index], is_text=index == text_index) for index, cell in cells.items()
    )
    # Evidence of a record counts once, so that a header may have many numbered columns.
    score = sum(_WEIGHTS[kind] * min(count, 2 if _WEIGHTS[kind] > 0 else 1) for kind, count in evidence.items())
    if score <= 0 and any(_WEIGHTS[kind] < 0 for kind in evidence):
        return RowType.DATA
    is_uncertain = evidence["value"] or evidence["statement"] or evidence["phrase"] or evidence["question"]
    return RowType.HEADER if score > (2 if is_uncertain else 1) else RowType.UNCLEAR


def _measure_text(values: Sequence[str]) -> tuple[int, int]:
    """Return the word count and the character count of the distinct non-numeric values."""
    texts = [value for value in set(values) if not NUMBER_OR_DATE.fullmatch(value)]
    return sum(map(count_words, texts)), sum(map(len, texts))


def _find_evidence(cell: str, values_below: Sequence[str], *, is_text: bool) -> Evidence:
    """Return the evidence that `cell` is or is not a header. `is_text` marks the column with the most text."""
    # The two rows below a header may be further headers.
    records = values_below[2:] if len(values_below) > 4 else values_below
    if _BLANK.match(cell):
        return "none"
    if cell in (values_below[2:] if COMMON_COLUMN_NAME.fullmatch(cell) else records) or _ADDRESS.fullmatch(cell[:200]):
        return "value"
    if NUMBER_OR_DATE.fullmatch(cell):
        return "phrase" if _YEAR.fullmatch(cell) and not all(map(_YEAR.fullmatch, records)) else "value"
    cell_type = classify_cell(cell)
    if cell_type == CellType.FIELD_NAME:
        return "name"
    if is_numeric(records):
        return "name" if cell_type in (CellType.PROMPT, CellType.QUESTION) else "contrast"
    word_counts = [count_words(value) for value in records]
    if records and not is_text and median_low(word_counts) < 3:
        is_categorical = len(set(records)) * 2 <= len(records)
        return "contrast" if is_categorical and count_words(cell) > max(word_counts) + 1 else "none"
    if cell_type == CellType.QUESTION and sum(value.endswith(("?", "？")) for value in records) * 4 > len(records):
        return "statement"
    return _EVIDENCE_ABOVE_TEXT[cell_type]


def count_survey_subheaders(rows: Sequence[Cells]) -> int:
    """Return the number of further header rows below `rows[0]` that identify an export of Qualtrics or SurveyMonkey."""
    for count, cells in enumerate(rows[1 : 1 + MAX_SUBHEADERS], 1):
        if any(map(_IMPORT_ID.match, cells)):
            return count
    return int(len(rows) > 1 and (has_answer_options(rows) or _has_repeated_names(rows)))


def has_answer_options(rows: Sequence[Cells]) -> bool:
    """Return whether `rows[1]` is SurveyMonkey's second header, which names each question's answer options."""
    header, cells, *records = rows
    if cells[0].strip() or not header[0].strip():
        return False
    if "Open-Ended Response" in cells:
        return True
    # In other languages, or without an open question, it is the only row that has no respondent id.
    ids = [record[0].strip() for record in records if record not in (header, cells)]
    if "id" not in split_name(header[0]).split() or not is_numeric(ids):
        return False
    options = get_nonblank_cells(cells)
    if len(get_nonblank_cells(header)) < 2 or any(is_numeric(get_column_values(1, [row])) for row in rows[:2]):
        return False
    unnamed = {index for index, name in enumerate(header) if not name.strip()}
    is_named = any(classify_cell(option) == CellType.TEXT_NAME for option in options.values())
    return len(options) > 1 and (is_named or (bool(unnamed) and unnamed <= options.keys()))


def _has_repeated_names(rows: Sequence[Cells]) -> bool:
    """Return whether `rows[1]` repeats names above numbers or dates, as Qualtrics's row of questions does."""
    names = {
        name
        for index, (name, cell) in enumerate(zip(rows[0][:MAX_COMPARED_COLUMNS], rows[1], strict=False))
        if name[:1].isalpha()
        and normalize_name(name) == normalize_name(cell)
        and not _BLANK.match(name)
        and is_numeric(get_column_values(index, rows[2:]))
    }
    return len(names) > 1


def is_subheader(cells: Cells, rows_below: Sequence[Cells]) -> bool:
    """Return whether the row has labels above numeric columns, and no value typical of a record."""
    row = get_nonblank_cells(cells)
    # Fast path: most records have a number in a numeric column.
    if any(cell[0].isdecimal() and is_numeric(get_column_values(index, rows_below)) for index, cell in row.items()):
        return False
    numeric_indices = {index for index in range(len(cells)) if is_numeric(get_column_values(index, rows_below))}
    labels = [cell for index, cell in row.items() if index in numeric_indices]
    if len(rows_below) < 2 or not labels or any(re.match(r"\W*\d", cell) or _BLANK.match(cell) for cell in labels):
        return False
    others = {index: cell for index, cell in row.items() if index not in numeric_indices}
    if any(cell in get_column_values(index, rows_below) for index, cell in others.items()):
        return False
    are_units = all(map(_UNIT.fullmatch, labels)) and all(cell[0] in "([" for cell in others.values())
    has_code = any(re.fullmatch(r"[\w-]*\d[\w-]*", label) for label in labels)
    # A survey may ask one question twice.
    names = [label for label in labels if not label.endswith("?")]
    return are_units or (len(labels) == len(numeric_indices) > 1 and len(set(names)) == len(names) and not has_code)


def is_type_mismatch(cell: str, index: int, records: Sequence[Cells]) -> bool:
    """Return whether `cell` has words where column `index` of `records` has only numbers or codes."""
    values = get_column_values(index, records)
    if not values or NUMBER_OR_DATE.fullmatch(cell) or _BLANK.match(cell):
        return False
    return is_numeric(values) or (" " in cell and all(value.isascii() and " " not in value for value in values))


def is_footer(cells: Cells, records: Sequence[Cells], column_count: int) -> bool:
    (index, first), *others = get_nonblank_cells(cells).items()
    if first == "```" and not others:
        return True
    if column_count == 1 or first in get_column_values(index, records):
        return False
    if _TOTAL.fullmatch(first) and all(NUMBER_OR_DATE.fullmatch(cell) for _, cell in others):
        return len(others) + 1 < column_count or is_type_mismatch(first, index, records)
    # A short row of other words may be the rest of a text whose line break is not quoted.
    is_note = _NOTE.match(first) or (len(cells) >= column_count and len(first.split()) > 2)
    return bool(not others and index == 0 and is_note and is_type_mismatch(first, index, records))
