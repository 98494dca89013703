"""Excel and OpenDocument spreadsheets. One worksheet is read as the table.

openpyxl streams .xlsx and exposes number formats. calamine reads .xls and .ods, a whole worksheet at a time.
"""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from topicd.core.columns.names import resolve_name
from topicd.core.ingest.batches import PROSE_PATTERN, Batch, build_malformed_error
from topicd.core.ingest.readers.decompression import open_zip, translate_parser_errors
from topicd.core.ingest.readers.grid import Row, read_grid
from topicd.core.ingest.source import Source

OLE_MAGIC = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
XLSX_WORKBOOK_PATH = "xl/workbook.xml"
MAX_SHEET_ROWS = 2**20
SHEET_SAMPLE_ROWS = 1000
_CALAMINE_CELL_BYTES = 32
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_PASSWORD_MESSAGE = "The workbook has a password. Save it again without one."
_CORRUPT_MESSAGE = "The file is corrupt, or is not a workbook. Save it again as .xlsx or .csv."

# openpyxl's warnings quote cells, which must not reach the log.
warnings.filterwarnings("ignore", module="openpyxl")


class Worksheet(NamedTuple):
    is_visible: bool
    iter_rows: Callable[[], Iterator[list[str]]]


def read_workbook(source: Source) -> Iterator[Batch]:
    return read_grid(source, iter_workbook_rows(source), is_ragged=True)


def iter_workbook_rows(source: Source) -> Iterator[Row]:
    with translate_parser_errors(_CORRUPT_MESSAGE):
        sheets = _open_sheets(source)
    if sheets:
        yield from _iter_rows(source, sheets[_choose_sheet(source, sheets)])


def _iter_rows(source: Source, sheet: Worksheet) -> Iterator[Row]:
    file_bytes, decoded_bytes = source.file.seek(0, io.SEEK_END), 0
    with translate_parser_errors(_CORRUPT_MESSAGE):
        for number, cells in enumerate(sheet.iter_rows(), 1):
            joined = "".join(cells)
            decoded_bytes += len(joined) + len(cells)  # The file omits repeated strings and empty cells.
            source.limits.check_decompressed_size(decoded_bytes, file_bytes)
            if joined.strip():
                while not cells[-1]:
                    cells.pop()
                source.limits.check_column_count(len(cells))
                yield number, tuple(cells), len(joined)


def _choose_sheet(source: Source, sheets: dict[str, Worksheet]) -> str:
    """Return the name of the requested worksheet, or else of the visible one with the most free text."""
    names = list(sheets)
    if requested := source.options.sheet:
        names_by_number = {str(number): name for number, name in enumerate(names, 1) if requested not in sheets}
        return names_by_number.get(requested) or resolve_name(requested, names, "sheet", "sheet")
    if len(names) == 1:
        return names[0]
    scores = {}
    for name, sheet in sheets.items():
        if cells := {cell for _, row, _ in islice(_iter_rows(source, sheet), SHEET_SAMPLE_ROWS) for cell in row}:
            prose_length = sum(len(cell) for cell in cells if re.search(PROSE_PATTERN, cell))
            scores[name] = (sheet.is_visible and prose_length > 0, prose_length)
    best_name = max(scores, key=scores.__getitem__, default=names[0])
    if others := [name for name in scores if name != best_name]:
        source.add_warning("other_sheets", f"Read the sheet {best_name!r}, and not {others}. Name another with sheet=.")
    return best_name


def _open_sheets(source: Source) -> dict[str, Worksheet]:
    source.file.seek(0)
    if source.file.read(len(OLE_MAGIC)) == OLE_MAGIC:
        # A protected .xlsx is wrapped in the container of .xls.
        if "EncryptedPackage".encode("utf-16-le") in source.file.read():
            raise build_malformed_error(_PASSWORD_MESSAGE)
        return _open_calamine_sheets(source)
    archive = open_zip(source.file, source.limits)
    if XLSX_WORKBOOK_PATH in archive.namelist():
        return _open_xlsx_sheets(source)
    if b"encryption-data" in archive.read("META-INF/manifest.xml"):
        raise build_malformed_error(_PASSWORD_MESSAGE)
    _check_ods_size(archive, source)
    return _open_calamine_sheets(source)


def _format_value(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() and abs(value) < 1e21 else f"{value:.15g}"  # As Excel shows it.
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    return str(value)


def _open_xlsx_sheets(source: Source) -> dict[str, Worksheet]:
    import openpyxl

    def format_xlsx_cell(cell: Any) -> str:
        value = cell.value
        if isinstance(value, str):
            return value.replace("_x000D_", "\r")
        if type(value) in (int, float) and value >= 0 and value % 1 == 0 and "00" in cell.number_format:
            return _pad_with_zeros(_format_value(value), cell.number_format)
        return _format_value(value)

    def iter_rows(sheet: Any) -> Iterator[list[str]]:
        sheet.reset_dimensions()  # The declared dimensions may be wrong, which would drop rows.
        for row in islice(sheet.iter_rows(), MAX_SHEET_ROWS):
            yield [format_xlsx_cell(cell) for cell in row]

    workbook = openpyxl.load_workbook(source.file, read_only=True, data_only=True, keep_links=False)
    sheets = workbook.worksheets
    return {sheet.title: Worksheet(sheet.sheet_state == "visible", partial(iter_rows, sheet)) for sheet in sheets}


def _pad_with_zeros(digits: str, number_format: str) -> str:
    """Return `digits` with the leading zeros that a format such as 00000 or 00000-0000 displays."""
    template = re.sub(r'[\\"]', "", number_format.partition(";")[0])
    if not re.fullmatch(r"0[0 -]*0", template) or len(digits) > template.count("0"):
        return digits
    return template.replace("0", "{}").format(*digits.zfill(template.count("0")))


def _open_calamine_sheets(source: Source) -> dict[str, Worksheet]:
    from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

    def iter_rows(name: str) -> Iterator[list[str]]:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        if sheet.start is not None:
            yield from ([_format_value(value) for value in row] for row in sheet.iter_rows())

    source.file.seek(0)
    try:
        workbook = CalamineWorkbook.from_filelike(source.file)
    except PasswordError as error:
        raise build_malformed_error(_PASSWORD_MESSAGE) from error
    return {
        sheet.name: Worksheet(sheet.visible == SheetVisibleEnum.Visible, partial(iter_rows, sheet.name))
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet
    }


def _check_ods_size(archive: zipfile.ZipFile, source: Source) -> None:
    """Check the decoded size first: a few bytes can repeat a cell a billion times, and calamine allocates each."""
    from defusedxml.ElementTree import iterparse

    file_bytes = sum(member.compress_size for member in archive.infolist())
    previous_bytes = height = width = row = text_length = 0
    for _, element in iterparse(archive.open("content.xml")):
        if element.tag == f"{_ODS_TABLE}table-row":
            row_repeats, column = int(element.get(f"{_ODS_TABLE}number-rows-repeated", 1)), 0
            row += row_repeats
            for cell in element:
                column_repeats = int(cell.get(f"{_ODS_TABLE}number-columns-repeated", 1))
                column += column_repeats
                if len(cell) or any("value" in name for name in cell.attrib):
                    height, width = row, max(width, column)
                    text_length += row_repeats * column_repeats * sum(map(len, cell.itertext()))
            element.clear()
            total_bytes = previous_bytes + height * width * _CALAMINE_CELL_BYTES + text_length
            source.limits.check_decompressed_size(total_bytes, file_bytes)
        elif element.tag == f"{_ODS_TABLE}table":
            previous_bytes += height * width * _CALAMINE_CELL_BYTES
            height = width = row = 0
