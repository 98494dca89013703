"""The registry of exports. A new one is an entry in `EXPORTS`, and one in `MEDIA_TYPES` if its suffix is new."""

from collections.abc import Callable
from functools import partial
from pathlib import PurePath
from typing import NamedTuple

from topicd.core.exports import xlsx_file
from topicd.core.exports.csv_file import write_csv
from topicd.core.exports.documents import ScoredDocuments
from topicd.core.exports.table import ByteChunks, stream_via_tempfile, write_parquet
from topicd.core.exports.topics import build_topics_table, write_codebook
from topicd.core.exports.words import build_topic_terms_table, build_topic_words_table, write_word2vec
from topicd.models.errors import NotFoundError
from topicd.models.fitted.archive import write_zip
from topicd.models.fitted.model import TopicModel

MEDIA_TYPES = {
    ".csv": "text/csv",
    ".xlsx": xlsx_file.MEDIA_TYPE,
    ".parquet": "application/vnd.apache.parquet",
    ".json": "application/json",
    ".txt": "text/plain",
    ".zip": "application/zip",
}


class ModelExport(NamedTuple):
    write: Callable[[TopicModel], ByteChunks]
    with_corrections: bool = False
    """Whether the topics' counts include users' corrections."""


class DocumentsExport(NamedTuple):
    write: Callable[[ScoredDocuments], ByteChunks]


EXPORTS: dict[str, ModelExport | DocumentsExport] = {
    "documents.csv": DocumentsExport(lambda documents: write_csv(documents.build_documents_table())),
    "documents.xlsx": DocumentsExport(lambda documents: xlsx_file.write_xlsx(documents.build_documents_table())),
    "documents.parquet": DocumentsExport(lambda documents: write_parquet(documents.build_documents_table())),
    "doc-topics.csv": DocumentsExport(lambda documents: write_csv(documents.build_doc_topics_table(), for_excel=False)),
    "topics.csv": ModelExport(lambda model: write_csv(build_topics_table(model)), with_corrections=True),
    "codebook.json": ModelExport(write_codebook),
    "topic-terms.csv": ModelExport(lambda model: write_csv(build_topic_terms_table(model), for_excel=False)),
    "topic-words.csv": ModelExport(lambda model: write_csv(build_topic_words_table(model))),
    "topic-words.parquet": ModelExport(lambda model: write_parquet(build_topic_words_table(model))),
    "vectors.txt": ModelExport(write_word2vec),
    "model.zip": ModelExport(lambda model: stream_via_tempfile(partial(write_zip, model))),
}
REPORT_FILENAME = "report.html"
"""Served by a separate route, since the explorer renders it."""


def get_export(filename: str) -> ModelExport | DocumentsExport:
    if filename not in EXPORTS:
        filenames = ", ".join([*EXPORTS, REPORT_FILENAME])
        raise NotFoundError("unknown_export", f"There is no export {filename!r}. Use one of {filenames}.")
    return EXPORTS[filename]


def get_media_type(filename: str) -> str:
    return MEDIA_TYPES[PurePath(filename).suffix]
