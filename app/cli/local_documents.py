"""Parses a file in the command's own process, with the service's readers. It is slow to import."""

import tempfile
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

from pydantic import ValidationError

from topicd.app.cli.connection import read_settings
from topicd.app.cli.formatters import print_corpus_summary, print_warnings
from topicd.app.client.inputs import Dataset, open_upload
from topicd.app.client.schemas import Notice
from topicd.core.ingest.conversion import ColumnHints, convert_upload
from topicd.core.ingest.formats import get_declared_format
from topicd.core.ingest.source import ReadOptions
from topicd.core.ingest.upload import Upload
from topicd.core.limits import Limits
from topicd.core.storage.corpus_file import CorpusDocuments
from topicd.models.errors import InvalidInputError


def read_documents(data: Dataset, flags: Mapping[str, Any], text_columns: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Return the documents by id, as a batch would read them. `text_columns` is the default if `data` has them all."""
    with open_upload(data) as (file, filename):
        filename = flags.get("filename", filename)
        options, limits = _parse_read_options(flags), Limits(read_settings())
        upload = Upload(file, get_declared_format(filename), filename, options, limits)  # type: ignore[arg-type]
        with tempfile.TemporaryFile() as corpus_file:
            corpus = convert_upload(nullcontext(corpus_file), upload, ColumnHints(text_columns))
            print_warnings([Notice(**warning) for warning in corpus.warnings])
            print_corpus_summary(corpus)
            documents = CorpusDocuments(corpus_file, corpus.text_columns).iter_with_ids()
            return {record_id: document._asdict() for record_id, document in documents}


def _parse_read_options(flags: Mapping[str, Any]) -> ReadOptions:
    try:
        return ReadOptions.model_validate({name: value for name, value in flags.items() if name != "filename"})
    except ValidationError as error:
        messages = (f"{item['loc'][0]}: {item['msg'].removeprefix('Value error, ')}" for item in error.errors())
        raise InvalidInputError("invalid_option", "; ".join(messages) + ".") from None
