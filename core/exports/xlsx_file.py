"""An Excel workbook. Its XML is written directly, since libraries make a Python object of every cell."""

import zipfile
from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow as pa
from openpyxl.utils import get_column_letter

from topicd.core.columns import ColumnKind
from topicd.core.exports.table import (
    ByteChunks,
    ExportTable,
    concatenate_to_bytes,
    join_strings,
    stream_via_temporary_file,
)
from topicd.core.exports.xlsx_cells import HEADER_STYLE, MAX_CELL_UNITS, format_cells, format_text_values
from topicd.models.errors import InvalidInputError

MAX_ROWS, MAX_COLUMNS = 1_048_575, 16_384
"""Below the header."""
MAX_SHEET_BYTES = 2_000_000_000
"""Past this a zip needs its 64-bit form, which Excel offers to repair."""

_XML = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_RELATIONS = f"{_SCHEMAS}/officeDocument/2006/relationships"
_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml"
MEDIA_TYPE = f"{_TYPE}.sheet"
_FONT = '<sz val="11"/><name val="Calibri"/>'
_STYLES = (
    f'<styleSheet {_MAIN}><numFmts count="2"><numFmt numFmtId="164" formatCode="yyyy-mm-dd"/>'
    '<numFmt numFmtId="165" formatCode="yyyy-mm-dd hh:mm:ss"/></numFmts>'
    f'<fonts count="2"><font>{_FONT}</font><font><b/>{_FONT}</font></fonts><fills count="2">'
    '<fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>'
    '<borders count="1"><border/></borders><cellStyleXfs count="1"><xf/></cellStyleXfs><cellXfs count="5">'
    '<xf xfId="0"/><xf xfId="0" numFmtId="164" applyNumberFormat="1"/>'
    '<xf xfId="0" numFmtId="165" applyNumberFormat="1"/><xf xfId="0" quotePrefix="1"/>'
    '<xf xfId="0" fontId="1" applyFont="1" quotePrefix="1"/></cellXfs>'
    '<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>'
)


def write_xlsx(sheet: ExportTable) -> ByteChunks:
    assert sheet.row_count is not None
    if sheet.row_count > MAX_ROWS:
        raise _build_size_error(f"{sheet.row_count:,} rows, and Excel holds {MAX_ROWS:,}")
    if len(sheet.schema) > MAX_COLUMNS:
        raise _build_size_error(f"{len(sheet.schema):,} columns, and Excel holds {MAX_COLUMNS:,}")
    yield from stream_via_temporary_file(lambda file: _write_archive(sheet, file))


def _build_size_error(cause: str) -> InvalidInputError:
    return InvalidInputError(
        "too_large_for_excel", f"The workbook would have {cause}. Ask for CSV or Parquet, or for a slice with where=."
    )


def _write_archive(sheet: ExportTable, file: IO[bytes]) -> None:
    cut: list[tuple[str, int]] = []
    names = ["Documents"]
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        _add_sheet(archive, 1, sheet, cut)
        if cut:
            names.append("Cut cells")
            note = f"Excel holds {MAX_CELL_UNITS:,} characters in a cell. The CSV and Parquet exports have all of it."
            notes = pa.RecordBatch.from_pylist([{"cell": c, "characters": length, "note": note} for c, length in cut])
            _add_sheet(archive, 2, ExportTable(notes.schema, [notes], len(notes)), [])
        for name, content in _build_package_files(names).items():
            archive.writestr(name, _XML + content)


def _add_sheet(archive: zipfile.ZipFile, number: int, sheet: ExportTable, cut: list[tuple[str, int]]) -> None:
    size = 0
    with archive.open(f"xl/worksheets/sheet{number}.xml", "w") as member:
        for chunk in _iter_worksheet_xml(sheet, cut):
            if (size := size + len(chunk)) > MAX_SHEET_BYTES:
                raise _build_size_error("over 2 GB of cells")
            member.write(chunk)


def _iter_worksheet_xml(sheet: ExportTable, cut: list[tuple[str, int]]) -> Iterator[bytes]:
    letters = [get_column_letter(number + 1) for number in range(len(sheet.schema))]
    yield (
        f'{_XML}<worksheet {_MAIN}><dimension ref="A1:{letters[-1]}{(sheet.row_count or 0) + 1}"/><sheetViews>'
        '<sheetView workbookViewId="0"><pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/>'
        f'</sheetView></sheetViews><cols><col min="1" max="{len(letters)}" width="19" customWidth="1"/></cols>'
        '<sheetData><row r="1">'
    ).encode()
    places = join_strings(pa.array(letters), "1")
    header = format_text_values(pa.array(sheet.schema.names), HEADER_STYLE, places, cut)
    yield concatenate_to_bytes(join_strings('<c r="', places, '"', header, "</c>").fill_null("")) + b"</row>"
    row = 2
    for batch in sheet.iter_bounded_batches():
        numbers = pa.array(np.arange(row, row + len(batch))).cast(pa.string())
        columns = [
            format_cells(cells, sheet.kinds.get(name, ColumnKind()), join_strings(letter, numbers), cut)
            for letter, name, cells in zip(letters, sheet.schema.names, batch.columns, strict=True)
        ]
        yield concatenate_to_bytes(join_strings('<row r="', numbers, '">', *columns, "</row>"))
        row += len(batch)
    yield b"</sheetData></worksheet>"


def _build_package_files(sheet_names: list[str]) -> dict[str, str]:
    """All of a workbook but its sheets."""
    targets = [("worksheet", f"worksheets/sheet{n + 1}.xml") for n in range(len(sheet_names))]
    targets.append(("styles", "styles.xml"))
    types = "".join(
        f'<Override PartName="/xl/{path}" ContentType="{_TYPE}.{kind}+xml"/>'
        for kind, path in [("sheet.main", "workbook.xml"), *targets]
    )
    sheets = "".join(f'<sheet name="{name}" sheetId="{n}" r:id="rId{n}"/>' for n, name in enumerate(sheet_names, 1))
    return {
        "[Content_Types].xml": f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
        '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        f'<Default Extension="xml" ContentType="application/xml"/>{types}</Types>',
        "_rels/.rels": _format_relationships([("officeDocument", "xl/workbook.xml")]),
        "xl/workbook.xml": f'<workbook {_MAIN} xmlns:r="{_RELATIONS}"><bookViews><workbookView/></bookViews>'
        f"<sheets>{sheets}</sheets></workbook>",
        "xl/_rels/workbook.xml.rels": _format_relationships(targets),
        "xl/styles.xml": _STYLES,
    }


def _format_relationships(targets: list[tuple[str, str]]) -> str:
    entries = "".join(
        f'<Relationship Id="rId{n}" Type="{_RELATIONS}/{kind}" Target="{path}"/>'
        for n, (kind, path) in enumerate(targets, 1)
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{entries}</Relationships>'
