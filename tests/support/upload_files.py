"""Builders of in-memory upload files in each format."""

import io
import zipfile

import docx
import openpyxl
import pyarrow.parquet as pq
import xlwt

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(40)
# Only the container's signature and the stream names of an encrypted workbook are readable.
PROTECTED_WORKBOOK = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(504) + "EncryptedPackage".encode("utf-16-le")


def save_to_bytes(save):
    file = io.BytesIO()
    save(file)
    return file.getvalue()


def make_zip(members):
    def save(file):
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)

    return save_to_bytes(save)


def make_xlsx(rows, *, formats=(), **other_sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, content in {**other_sheets, "Data": rows}.items():
        sheet = book.create_sheet(name)
        for row in content:
            sheet.append(row)
    for cell, number_format in dict(formats).items():
        sheet[cell].number_format = number_format
    return save_to_bytes(book.save)


def make_xls(rows):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    for row_index, row in enumerate(rows):
        for column_index, value in enumerate(row):
            sheet.write(row_index, column_index, value)
    return save_to_bytes(book.save)


def make_ods(rows, repeats=1):
    def format_cell(value):
        kind = '"string"' if isinstance(value, str) else f'"float" office:value="{value}"'
        return f"<table:table-cell office:value-type={kind}><text:p>{value}</text:p></table:table-cell>"

    start = f'<table:table-row table:number-rows-repeated="{repeats}">'
    body = "".join(f"{start}{''.join(map(format_cell, row))}</table:table-row>" for row in rows)
    namespaces = " ".join(
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text")
    )
    content = (
        f'<office:document-content {namespaces}><office:body><office:spreadsheet><table:table table:name="Data">{body}'
        "</table:table></office:spreadsheet></office:body></office:document-content>"
    )
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return make_zip({"mimetype": kind, "META-INF/manifest.xml": "<manifest/>", "content.xml": content})


def make_parquet(table, **options):
    return save_to_bytes(lambda file: pq.write_table(table, file, **options))


def make_docx(paragraph, cell):
    document = docx.Document()
    document.add_paragraph(paragraph)
    document.add_table(1, 1).cell(0, 0).text = cell
    return save_to_bytes(document.save)


def make_pdf(text):
    """With empty `text`, the page has only a rectangle, like a scan without a text layer."""
    drawing = f"BT /F1 12 Tf 20 100 Td ({text}) Tj ET" if text else "0 0 99 99 re f"
    font = "<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 200]/Contents 4 0 R/Resources{font}>>",
        f"<</Length {len(drawing)}>>\nstream\n{drawing}\nendstream",
    ]
    body = "".join(f"{object_number} 0 obj\n{content}\nendobj\n" for object_number, content in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF".encode()
