"""The `codebook` of a training request: JSON text or a file in a form, or a field of a JSON body."""

import json
from dataclasses import replace
from typing import Any

from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException

from topicd.app.query_parameters import parse_options
from topicd.core.ingest.codebook.reader import parse_codebook, read_codebook
from topicd.core.ingest.codebook.table import build_codebook_error
from topicd.core.ingest.formats import get_declared_format
from topicd.core.ingest.readers.json_layouts import read_wrapper_field
from topicd.core.ingest.upload import Upload
from topicd.core.limits import Limits
from topicd.models.codebook import CodebookEntry
from topicd.models.errors import InvalidInputError

FIELD_NAME = "codebook"
MAX_FIELD_BYTES = 8 * 2**20
OPENAPI_SCHEMA = {
    "type": "array",
    "items": {"$ref": "#/components/schemas/CodebookEntry"},
    "description": "Entry `i` is topic `i`. In a form: JSON text, or a file that `POST /codebooks/preview` reads.",
}

type Pairs = list[tuple[str, Any]]


def list_form_pairs(form: FormData, other_file: UploadFile | None = None) -> Pairs:
    """Return the form's options. Only `codebook` may be a file, besides `other_file`."""
    pairs = [(name, value) for name, value in form.multi_items() if value is not other_file]
    for name, value in pairs:
        if name != FIELD_NAME and isinstance(value, UploadFile):
            raise HTTPException(400, f"The form has an unexpected file in the field {name!r}")
    return pairs


async def parse_request_options[OptionsT: BaseModel](
    options_type: type[OptionsT], pairs: Pairs, limits: Limits
) -> OptionsT:
    """Like `parse_options`, with the value of a `codebook` pair parsed into its entries."""
    values = [value for name, value in pairs if name == FIELD_NAME]
    if not values or FIELD_NAME not in options_type.model_fields:
        return parse_options(options_type, pairs)
    if len(values) > 1:
        raise InvalidInputError("invalid_option", "codebook is given twice. Give one list with all its entries.")
    entries = await run_in_threadpool(_parse_value, values[0], limits)
    other_pairs = [pair for pair in pairs if pair[0] != FIELD_NAME]
    return parse_options(options_type, [*other_pairs, *((FIELD_NAME, entry) for entry in entries)])


def _parse_value(value: Any, limits: Limits) -> list[CodebookEntry]:
    if isinstance(value, UploadFile):
        filename = "".join(filter(str.isprintable, value.filename or "")) or None
        file_format = get_declared_format(filename, value.content_type)
        return read_codebook(Upload(value.file, file_format, filename, limits=limits)).entries
    if isinstance(value, str):
        try:
            value = json.loads(value.removeprefix("\ufeff"))
        except (ValueError, RecursionError) as error:
            fix = 'Send a list such as [{"label": "Refunds"}], or a file: with curl, -F codebook=@codes.xlsx'
            raise build_codebook_error(f"codebook is not valid JSON. {fix}") from error
    return [] if value is None else parse_codebook(value)


def extract_body_codebook(upload: Upload) -> tuple[Upload, Pairs]:
    """Return the `codebook` beside a JSON upload's `documents`, and an upload whose reader skips it."""
    if upload.format != "json":
        return upload, []
    with upload.open_source() as (source, file_format):
        if file_format != "json":
            return upload, []
        value = read_wrapper_field(source, FIELD_NAME)
    return replace(upload, skipped_fields=frozenset({FIELD_NAME})), [] if value is None else [(FIELD_NAME, value)]
