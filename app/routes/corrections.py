from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response

from topicd.app.dependencies import ModelPath, WithServices
from topicd.app.json_body import JsonBodyRoute
from topicd.app.middleware.route_policy import Access, RoutePolicy, requires_full_key
from topicd.app.responses import build_json_response
from topicd.app.schemas import corrections as schemas
from topicd.app.schemas.documents import StoredDocument
from topicd.app.schemas.jobs import JobAccepted
from topicd.app.uploads import IdempotencyKey, describe_upload, receive_upload, require_queue_capacity, set_job_location
from topicd.core.ingest.upload import Upload
from topicd.core.jobs.submission import RefitRequest

router = APIRouter(tags=["Corrections"], route_class=JsonBodyRoute)

WithQuery = Annotated[schemas.CorrectionQuery, Query()]


@router.put("/documents/{document_id:path}/topics", operation_id="correct_document", response_model=StoredDocument)
@requires_full_key
def correct_document(
    services: WithServices, document_id: str, body: schemas.CorrectionBody, query: WithQuery
) -> Response:
    """Set a document's topics, and return it. Sending its present topics accepts them, which is a correction too."""
    return build_json_response(services.corrections.correct_document(document_id, body.topics, query))


@router.delete("/documents/{document_id:path}/topics", operation_id="delete_correction", response_model=StoredDocument)
@requires_full_key
def delete_correction(services: WithServices, document_id: str, query: WithQuery) -> Response:
    """Remove a document's correction, if it has one, and return it with the model's own topics."""
    return build_json_response(services.corrections.delete_correction(document_id, query))


@router.post("/documents/corrections", operation_id="correct_documents")
@requires_full_key
def correct_documents(
    services: WithServices, body: schemas.BulkCorrectionBody, query: WithQuery
) -> schemas.BulkCorrectionResponse:
    """Set or remove many corrections. If a document or a topic is unknown, none is stored."""
    return services.corrections.correct_documents(body.corrections, query)


async def _receive_file(
    request: Request, services: WithServices
) -> AsyncIterator[tuple[Upload, schemas.CorrectionFileOptions]]:
    async with receive_upload(request, services, schemas.CorrectionFileOptions) as received:
        yield received


@router.post(
    "/documents/corrections/uploads",
    operation_id="upload_corrections",
    openapi_extra=describe_upload(schemas.CorrectionFileOptions),
)
@RoutePolicy(Access.FULL_KEY, accepts_upload=True)
def upload_corrections(
    services: WithServices, received: Annotated[tuple[Upload, schemas.CorrectionFileOptions], Depends(_receive_file)]
) -> schemas.BulkCorrectionResponse:
    """The same from a table of ids and labels. Of an export of documents, only the edited rows are stored."""
    return services.corrections.correct_from_file(*received)


@router.post(
    "/models/{model_id}/refits",
    operation_id="refit_model",
    status_code=202,
    dependencies=[Depends(require_queue_capacity)],
)
@requires_full_key
def refit_model(
    services: WithServices,
    model_id: ModelPath,
    response: Response,
    body: schemas.RefitBody = schemas.RefitBody(),  # noqa: B008
    idempotency_key: IdempotencyKey = None,
) -> JobAccepted:
    """Create a model, as a job, that has learned the corrections. Its topics keep their numbers, keys and labels."""
    return set_job_location(response, services.jobs.submit_job(RefitRequest(model_id, body.name, idempotency_key)))
