"""Converts a codebook in any accepted form to the JSON value of a training request. The service parses files."""

import io
import os
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel

from topicd.app.client.connection import Connection
from topicd.app.client.inputs import DataFrame, is_frame, open_upload, to_document
from topicd.app.client.schemas import Codebook

type CodebookFile = str | os.PathLike[str] | DataFrame
type CodebookInput = CodebookFile | Codebook | Mapping[str, Any] | Iterable[str | Mapping[str, Any] | BaseModel]


def read_codebook(connection: Connection, source: CodebookFile, options: Mapping[str, Any]) -> Codebook:
    data: Any = source
    if is_frame(data):
        cells = data.map(lambda cell: "\n".join(map(str, cell)) if isinstance(cell, list | tuple) else cell)
        data = io.BytesIO(cells.to_csv(index=any(data.index.names)).encode())
        options = {"filename": "codebook.csv", "delimiter": "comma", **options}
    with open_upload(data) as (file, filename):
        files = {"file": (filename or "upload", file, "application/octet-stream")}
        return Codebook(**connection.send("POST", "/codebooks/preview", options, files=files, read_only=True))


def to_codebook_json(connection: Connection, codebook: CodebookInput) -> Any:
    if isinstance(codebook, str | os.PathLike) or is_frame(codebook):
        codebook = read_codebook(connection, codebook, {})
    if isinstance(codebook, Mapping):
        return dict(codebook)
    return list(map(_to_entry, codebook.items if isinstance(codebook, Codebook) else codebook))


def _to_entry(item: Any) -> Any:
    if isinstance(item, BaseModel):
        return item.model_dump()
    return to_document(item) if isinstance(item, Mapping) else item  # Converts pandas' missing values to null.
