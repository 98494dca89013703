"""The HTTP side of submitting a job: early checks, and the file and options from a raw or multipart body."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from copy import deepcopy
from typing import Annotated, Any, BinaryIO

from fastapi import Header, Request, Response
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from topicd.app import codebook_field
from topicd.app.dependencies import Services, WithServices
from topicd.app.query_parameters import build_openapi_parameters
from topicd.app.schemas.jobs import JobAccepted
from topicd.app.schemas.options import FileOptions
from topicd.core.ingest.formats import FORMATS, get_declared_format
from topicd.core.ingest.upload import Upload
from topicd.core.jobs.submission import check_queue_capacity
from topicd.core.storage.errors import translate_disk_full_errors
from topicd.models.errors import InvalidInputError

_BINARY = {"type": "string", "format": "binary"}
_BODY_CONTENT = {
    "multipart/form-data": {"schema": {"type": "object", "required": ["file"], "properties": {"file": _BINARY}}},
    **{media_type: {"schema": _BINARY} for entry in FORMATS.values() for media_type in entry.media_types[:1]},
    "application/json": {
        "schema": {
            "type": "object",
            "required": ["documents"],
            "properties": {"documents": {"type": "array", "items": {"type": ["string", "object"]}}},
        },
        "example": {"documents": ["The rocket reached orbit.", {"id": "b", "text": "Rates rose.", "year": 2024}]},
    },
}

IdempotencyKey = Annotated[
    str | None,
    Header(min_length=1, max_length=255, description="A repeated request with the same key gets the original job."),
]


def describe_upload(options_type: type[FileOptions], *, requires_body: bool = True) -> dict[str, Any]:
    """Return the `openapi_extra` of a route that calls `receive_upload`."""
    body: dict[str, Any] = {"required": requires_body, "content": deepcopy(_BODY_CONTENT)}
    if codebook_field.FIELD_NAME in options_type.model_fields:
        for media_type in ("multipart/form-data", "application/json"):
            body["content"][media_type]["schema"]["properties"][codebook_field.FIELD_NAME] = (
                codebook_field.OPENAPI_SCHEMA
            )
    return {"parameters": build_openapi_parameters(options_type), "requestBody": body}


def set_job_location(response: Response, accepted: JobAccepted) -> JobAccepted:
    response.headers["Location"] = f"/jobs/{accepted.job_id}"
    return accepted


async def require_queue_capacity(request: Request, services: WithServices) -> None:
    """Reject the request before its body is uploaded if the queue is full."""
    await run_in_threadpool(check_queue_capacity, services.resources, request.headers.get("idempotency-key"))


async def require_model(request: Request, services: Services, reference: str | None) -> None:
    """Reject an unknown model before the body is uploaded. A retry gets its job even if the model was deleted."""
    if reference and "idempotency-key" not in request.headers:
        await run_in_threadpool(services.models.get_row, reference)


@asynccontextmanager
async def receive_upload[OptionsT: FileOptions](
    request: Request, services: Services, options_type: type[OptionsT]
) -> AsyncIterator[tuple[Upload, OptionsT]]:
    """Yield the upload and its options. The body is in a temporary file until the block exits."""
    pairs: codebook_field.Pairs = request.query_params.multi_items()
    # Rejects a typo before the body is uploaded.
    options = await codebook_field.parse_request_options(options_type, pairs, services.limits)
    content_type = request.headers.get("content-type")
    file: BinaryIO
    async with AsyncExitStack() as stack:
        stack.enter_context(translate_disk_full_errors())
        if (content_type or "").lower().startswith("multipart/form-data"):
            form = await stack.enter_async_context(
                request.form(max_files=2, max_part_size=codebook_field.MAX_FIELD_BYTES)
            )
            form_file = form.get("file")
            if not isinstance(form_file, UploadFile):
                raise InvalidInputError(
                    "missing_file", "The form has no file in a field named 'file'. With curl: -F file=@reviews.csv"
                )
            pairs += codebook_field.list_form_pairs(form, form_file)
            options = await codebook_field.parse_request_options(options_type, pairs, services.limits)
            file, filename = form_file.file, options.filename or form_file.filename
            file_format = get_declared_format(filename, form_file.content_type)
        else:
            filename = options.filename
            file_format = get_declared_format(filename, content_type)
            file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            async for chunk in request.stream():
                await run_in_threadpool(file.write, chunk)
        printable_name = "".join(filter(str.isprintable, filename or "")) or None
        upload = Upload(file, file_format, printable_name, options, services.limits)
        if codebook_field.FIELD_NAME in options_type.model_fields:
            upload, body_pairs = await run_in_threadpool(codebook_field.extract_body_codebook, upload)
            if body_pairs:
                options = await codebook_field.parse_request_options(options_type, pairs + body_pairs, services.limits)
        yield upload, options
