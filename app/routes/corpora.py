from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response

from topicd.app import codebook_field, uploads
from topicd.app.dependencies import WithServices
from topicd.app.executors import DELETIONS, PARSERS, run_in
from topicd.app.json_body import parse_body
from topicd.app.middleware.route_policy import Access, RoutePolicy, requires_full_key
from topicd.app.query_parameters import build_openapi_parameters
from topicd.app.schemas.common import Page, PageQuery
from topicd.app.schemas.corpora import CorpusResponse, DeleteCorpusQuery, PreviewResponse
from topicd.app.schemas.jobs import JobAccepted
from topicd.app.schemas.options import PreviewOptions, RetrainBody, RetrainOptions, UploadOptions
from topicd.core.db import corpora, models, tables
from topicd.core.db.tables import fetch_page
from topicd.core.ingest import corpus_writer
from topicd.core.ingest.conversion import ColumnHints
from topicd.core.ingest.upload import Upload
from topicd.core.services import deletion
from topicd.models.errors import InvalidInputError

router = APIRouter(prefix="/corpora", tags=["Corpora"])

_RETRAIN_SCHEMA = {"type": "object", "properties": {codebook_field.FIELD_NAME: codebook_field.OPENAPI_SCHEMA}}
_RETRAIN_BODY = {"content": {"application/json": {"schema": _RETRAIN_SCHEMA, "example": {}}}}


async def _receive_corpus(request: Request, services: WithServices) -> AsyncIterator[tuple[Upload, UploadOptions]]:
    await uploads.require_model(request, services, request.query_params.get("base_model"))
    async with uploads.receive_upload(request, services, UploadOptions) as received:
        yield received


@router.post(
    "",
    operation_id="upload_corpus",
    status_code=202,
    dependencies=[Depends(uploads.require_queue_capacity)],
    openapi_extra=uploads.describe_upload(UploadOptions),
)
@RoutePolicy(Access.FULL_KEY, accepts_upload=True)
def upload_corpus(
    services: WithServices,
    received: Annotated[tuple[Upload, UploadOptions], Depends(_receive_corpus)],
    response: Response,
    idempotency_key: uploads.IdempotencyKey = None,
) -> JobAccepted:
    """Store a table, a JSON or text file, or a zip of documents, and train on it, or on its slice `where`."""
    return uploads.set_job_location(response, services.jobs.submit_training(*received, idempotency_key))


async def _receive_preview(request: Request, services: WithServices) -> AsyncIterator[tuple[Upload, PreviewOptions]]:
    async with uploads.receive_upload(request, services, PreviewOptions) as received:
        yield received


@router.post("/preview", operation_id="preview_upload", openapi_extra=uploads.describe_upload(PreviewOptions))
@RoutePolicy(Access.FULL_KEY, accepts_upload=True)
def preview_upload(
    services: WithServices, received: Annotated[tuple[Upload, PreviewOptions], Depends(_receive_preview)]
) -> PreviewResponse:
    """How `POST /corpora` would parse a file, or why it would reject it. Nothing is stored."""
    upload, options = received
    with services.resources.transaction() as session:
        columns = corpora.get_text_columns(session, models.get_model(session, options.model)) if options.model else ()
    corpus, rows = corpus_writer.preview_upload(upload, ColumnHints(columns, options.label_column))
    return PreviewResponse.model_validate(vars(corpus) | {"rows": rows})


def _parse_retrain_body(body: bytes) -> codebook_field.Pairs:
    try:
        return list(parse_body(body, RetrainBody).model_dump(exclude_none=True).items())
    except (InvalidInputError, ValueError, RecursionError) as error:
        detail = 'The JSON body must be {"codebook": [...]}. Send other options as query parameters.'
        raise InvalidInputError("invalid_request", detail) from error


async def _parse_retrain_options(request: Request, services: WithServices) -> RetrainOptions:
    pairs: codebook_field.Pairs = request.query_params.multi_items()
    if request.headers.get("content-type", "").startswith("application/json") and (body := await request.body()):
        pairs += await run_in(PARSERS)(_parse_retrain_body)(body)
    async with request.form(max_files=1, max_part_size=codebook_field.MAX_FIELD_BYTES) as form:
        pairs += codebook_field.list_form_pairs(form)
        options = await codebook_field.parse_request_options(RetrainOptions, pairs, services.limits)
    if options.model and options.topic is None:
        raise InvalidInputError("invalid_option", "model= selects the model of topic=. Give a topic too.")
    return options


@router.post(
    "/{corpus_id}/models",
    operation_id="train_again",
    status_code=202,
    dependencies=[Depends(uploads.require_queue_capacity)],
    openapi_extra={"parameters": build_openapi_parameters(RetrainOptions), "requestBody": _RETRAIN_BODY},
)
@requires_full_key
def retrain_corpus(
    services: WithServices,
    corpus_id: str,
    options: Annotated[RetrainOptions, Depends(_parse_retrain_options)],
    response: Response,
    idempotency_key: uploads.IdempotencyKey = None,
) -> JobAccepted:
    """Train another model on a stored corpus, on a slice of it, or on one topic's documents."""
    return uploads.set_job_location(response, services.jobs.submit_training(corpus_id, options, idempotency_key))


@router.get("", operation_id="list_corpora")
@requires_full_key
def list_corpora(services: WithServices, query: Annotated[PageQuery, Query()]) -> Page[CorpusResponse]:
    """Oldest first."""
    with services.resources.transaction() as session:
        rows, cursor = fetch_page(session, tables.CorpusRow, after=query.after, limit=query.limit)
    return Page(items=[CorpusResponse.model_validate(row) for row in rows], next=cursor)


@router.get("/{corpus_id}", operation_id="get_corpus")
@requires_full_key
def get_corpus(services: WithServices, corpus_id: str) -> CorpusResponse:
    """How the file was parsed: its columns, the text column, and the number of records without text."""
    with services.resources.transaction() as session:
        return CorpusResponse.model_validate(corpora.get_corpus(session, corpus_id))


@router.delete("/{corpus_id}", operation_id="delete_corpus", status_code=204)
@requires_full_key
@run_in(DELETIONS)
def delete_corpus(services: WithServices, corpus_id: str, query: Annotated[DeleteCorpusQuery, Query()]) -> None:
    """Delete a corpus, its file and its scores. One with models or unfinished jobs is a 409, unless `cascade=true`."""
    deletion.delete_corpus(services.resources, corpus_id, cascade=query.cascade, force=query.force)
