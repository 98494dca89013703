from typing import Annotated

from fastapi import APIRouter, Depends, File, Form, Query, Request, Response, UploadFile

from topicd.app.dependencies import ModelPath, WithServices
from topicd.app.executors import DELETIONS, run_in
from topicd.app.json_body import JsonBodyRoute
from topicd.app.middleware.route_policy import Access, RoutePolicy, requires_full_key, requires_read_key
from topicd.app.schemas import models as schemas
from topicd.app.schemas.common import ForceQuery, ModelName, Page, PageQuery
from topicd.app.schemas.jobs import JobAccepted
from topicd.app.schemas.models import ModelResponse
from topicd.app.uploads import IdempotencyKey, require_queue_capacity, set_job_location
from topicd.core.db import models, tables
from topicd.core.db.tables import fetch_page
from topicd.core.jobs.submission import MergeRequest
from topicd.core.services import deletion, model_import

router = APIRouter(prefix="/models", tags=["Models"], route_class=JsonBodyRoute)


def _serialize_model(request: Request, row: tables.ModelRow) -> ModelResponse:
    return ModelResponse.from_row(row, include_quotes=request.auth is Access.FULL_KEY)


@router.get("", operation_id="list_models")
@requires_read_key
def list_models(request: Request, services: WithServices, query: Annotated[PageQuery, Query()]) -> Page[ModelResponse]:
    """Oldest first."""
    with services.resources.transaction() as session:
        rows, cursor = fetch_page(session, tables.ModelRow, after=query.after, limit=query.limit)
    return Page(items=[_serialize_model(request, row) for row in rows], next=cursor)


@router.post("", operation_id="import_model", status_code=201)
@RoutePolicy(Access.FULL_KEY, accepts_upload=True)
def import_model(
    services: WithServices,
    response: Response,
    query: Annotated[schemas.ImportQuery, Query()],
    file: Annotated[UploadFile, File(description="A model.zip.")],
    name: Annotated[ModelName | None, Form()] = None,
) -> ModelResponse:
    """Import a `model.zip` that any topicd exported. It can be queried at once, and has no documents."""
    row = model_import.import_model(services.resources, file.file, name or query.name)
    response.headers["Location"] = f"/models/{row.id}"
    return ModelResponse.from_row(row)


@router.get("/{model_id}", operation_id="get_model")
@requires_read_key
def get_model(request: Request, services: WithServices, model_id: ModelPath) -> ModelResponse:
    """A model's resolved options, metrics, device and timings."""
    return _serialize_model(request, services.models.get_row(model_id))


@router.patch("/{model_id}", operation_id="change_model")
@requires_full_key
def update_model(services: WithServices, model_id: ModelPath, patch: schemas.ModelPatch) -> ModelResponse:
    """Rename a model."""
    with services.resources.transaction() as session:
        row = models.get_model(session, model_id)
        if "name" in patch.model_fields_set:
            models.rename_model(session, row, patch.name)
        return ModelResponse.from_row(row)


@router.delete("/{model_id}", operation_id="delete_model", status_code=204)
@requires_full_key
@run_in(DELETIONS)
def delete_model(services: WithServices, model_id: ModelPath, query: Annotated[ForceQuery, Query()]) -> None:
    """Delete a model and its files, but not its corpus. A 409 while an alias points to it, unless `force=true`."""
    deletion.delete_model(services.resources, model_id, force=query.force)


@router.post(
    "/{model_id}/merges", operation_id="merge_topics", status_code=202, dependencies=[Depends(require_queue_capacity)]
)
@requires_full_key
def merge_topics(
    services: WithServices,
    model_id: ModelPath,
    body: schemas.MergeBody,
    response: Response,
    idempotency_key: IdempotencyKey = None,
) -> JobAccepted:
    """Create a model, as a job, in which each group is one topic, at its lowest id. Ids stay consecutive."""
    merge = MergeRequest(model_id, body.groups, body.name, idempotency_key, body.label_from)
    return set_job_location(response, services.jobs.submit_job(merge))


@router.get("/{model_id}/compare", operation_id="compare_models")
@requires_read_key
def compare_models(
    services: WithServices, model_id: ModelPath, query: Annotated[schemas.CompareQuery, Query()]
) -> schemas.ComparisonResponse:
    """Which topics are the same as another model's, and which are changed, merged, new or gone. Not paginated."""
    return services.models.compare_models(model_id, query.other)
