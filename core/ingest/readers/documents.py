"""Text extraction from a single document: plain text, HTML, PDF or Word."""

import threading
from collections.abc import Callable
from contextlib import closing

from topicd.core.ingest.readers.decompression import open_zip, translate_parser_errors
from topicd.core.ingest.source import Source

_BLOCK_TAGS = "p,div,br,li,tr,td,th,dt,dd,h1,h2,h3,h4,h5,h6,title,pre,blockquote,section,article,header,footer,caption"
# HTML may be mostly markup, so its source may exceed the document length limit by this factor.
_MARKUP_FACTOR = 4
_pdfium_lock = threading.Lock()  # The library is not thread-safe.


def _extract_plain_text(source: Source, factor: int = 1) -> str:
    with source.translate_encoding_errors():
        return source.text.read(factor * source.limits.max_document_characters + 1)


def _extract_html_text(source: Source) -> str:
    markup = _extract_plain_text(source, _MARKUP_FACTOR)
    if len(markup) > _MARKUP_FACTOR * source.limits.max_document_characters:
        return markup  # Too long, which the caller reports.
    return convert_html_to_text(markup)


def convert_html_to_text(markup: str) -> str:
    from selectolax.lexbor import LexborHTMLParser

    page = LexborHTMLParser(markup)
    page.strip_tags(["script", "style", "template", "noscript", "nav"])
    for block in page.css(_BLOCK_TAGS):
        block.insert_before("\n")
        block.insert_after("\n")
    return "\n".join(" ".join(words) for line in page.text().split("\n") if (words := line.split()))


def _extract_pdf_text(source: Source) -> str:
    import pypdfium2

    pages, character_count = [], 0
    detail = "The PDF is corrupt or has a password."
    with _pdfium_lock, translate_parser_errors(detail), closing(pypdfium2.PdfDocument(source.file)) as pdf:
        for page in pdf:
            with closing(page), closing(page.get_textpage()) as text:
                pages.append(text.get_text_range())
            character_count += len(pages[-1])
            if character_count > source.limits.max_document_characters:
                break
    # PDFium marks a hyphen at the end of a line with U+FFFE.
    return "\n\n".join(pages).replace("\r\n", "\n").replace("\ufffe", "")


def _extract_docx_text(source: Source) -> str:
    import docx

    with translate_parser_errors("The Word file is corrupt or has a password."):
        open_zip(source.file, source.limits)
        # These paths include tables, content controls and tracked insertions.
        paragraphs = docx.Document(source.file).element.body.xpath(".//w:p[not(ancestor::w:p)]")
        paragraph_runs = (paragraph.xpath("./w:r | ./*[not(self::w:moveFrom)]/w:r") for paragraph in paragraphs)
        return "\n".join("".join(run.text for run in runs) for runs in paragraph_runs)


TEXT_EXTRACTORS: dict[str, Callable[[Source], str]] = {
    ".txt": _extract_plain_text,
    ".md": _extract_plain_text,
    ".html": _extract_html_text,
    ".htm": _extract_html_text,
    ".pdf": _extract_pdf_text,
    ".docx": _extract_docx_text,
}
