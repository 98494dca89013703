"""Stores or previews an upload as a corpus file and its database row."""

import tempfile
from contextlib import nullcontext

from topicd.core.columns.cells import to_text
from topicd.core.db.tables import CorpusRow, generate_id
from topicd.core.ingest.conversion import NO_HINTS, ColumnHints, convert_upload
from topicd.core.ingest.upload import Upload
from topicd.core.storage import corpus_file
from topicd.core.storage.artifacts import ArtifactStore

PREVIEW_ROWS = 5
PREVIEW_CHARACTERS = 300


def store_upload(artifacts: ArtifactStore, upload: Upload, hints: ColumnHints = NO_HINTS) -> CorpusRow:
    """Write the corpus file and return its row, which the caller must commit."""
    corpus_id = generate_id("corpus")
    prefix = f"corpora/{corpus_id}"
    metadata = convert_upload(artifacts.open_writer(corpus_file.get_corpus_key(prefix)), upload, hints)
    return CorpusRow(id=corpus_id, prefix=prefix, **metadata._asdict())


def preview_upload(upload: Upload, hints: ColumnHints = NO_HINTS) -> tuple[CorpusRow, list[list[str]]]:
    """Return the row that `store_upload` would return, and the truncated cells of the first documents."""
    rows: list[list[str]] = []
    with tempfile.TemporaryFile() as file:
        corpus = CorpusRow(**convert_upload(nullcontext(file), upload, hints)._asdict())
        for group in corpus_file.CorpusFile(file, corpus.text_columns).iter_groups():
            head = (cells.filter(group.is_document)[: PREVIEW_ROWS - len(rows)] for cells in group.cells.values())
            columns = (to_text(cells).fill_null("").to_pylist() for cells in head)
            rows += ([cell[:PREVIEW_CHARACTERS] for cell in row] for row in zip(*columns, strict=True))
            if len(rows) == PREVIEW_ROWS:
                break
    return corpus, rows
