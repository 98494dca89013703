from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response

from topicd.app import uploads
from topicd.app.dependencies import WithServices, get_services
from topicd.app.json_body import JsonBodyRoute
from topicd.app.middleware.route_policy import Access, RoutePolicy, requires_read_key
from topicd.app.query_parameters import build_openapi_parameters, parse_options
from topicd.app.schemas.inference import InferBody, InferenceResponse, InferOptions, InferQuery
from topicd.app.schemas.jobs import JobAccepted
from topicd.app.schemas.options import BatchOptions
from topicd.app.serving.inference_service import InferenceRequest
from topicd.core.jobs.submission import BatchRequest
from topicd.models.document import Document
from topicd.models.errors import InvalidInputError

router = APIRouter(prefix="/documents", tags=["Documents"], route_class=JsonBodyRoute)

_CORPUS_WITH_BODY = "corpus= scores a stored corpus unchanged. Pass it in the query, with no body or file options."


async def _run_inference(request: Request, reference: str | None, inference: InferenceRequest) -> Response:
    services = await get_services(request)  # Faster than dependency injection.
    body = await services.inference.infer_documents(reference, inference)
    return Response(body, media_type="application/json")


@router.get(
    "/infer",
    operation_id="infer_texts",
    response_model=InferenceResponse,
    openapi_extra={"parameters": build_openapi_parameters(InferQuery)},
)
@requires_read_key
async def infer_texts(request: Request) -> Response:
    """The topic mixture θ of each `text`. The service does not log it, but a proxy may: then use POST."""
    query = parse_options(InferQuery, request.query_params.multi_items())  # Much faster than FastAPI's parsing.
    inference = InferenceRequest(list(map(Document, query.text)), query.explain, query.outlier_threshold)
    return await _run_inference(request, query.model, inference)


@router.post("/infer", operation_id="infer_documents", response_model=InferenceResponse)
@requires_read_key
async def infer_documents(request: Request, body: InferBody, query: Annotated[InferOptions, Query()]) -> Response:
    """The topic mixture θ of each document, in order."""
    reference = _merge_values("models", query.model, body.model)
    outlier_threshold = _merge_values("outlier thresholds", query.outlier_threshold, body.outlier_threshold)
    documents = [Document(item.text or "", item.tokens) for item in body.documents]
    inference = InferenceRequest(documents, query.explain or body.explain, outlier_threshold)
    return await _run_inference(request, reference, inference)


def _merge_values[T](name: str, query_value: T | None, body_value: T | None) -> T | None:
    if query_value is not None and body_value is not None and query_value != body_value:
        detail = f"The query and the body give different {name}, {query_value!r} and {body_value!r}. Give one."
        raise InvalidInputError("invalid_request", detail)
    return body_value if query_value is None else query_value


async def _parse_batch_request(
    request: Request, services: WithServices, idempotency_key: uploads.IdempotencyKey = None
) -> AsyncIterator[BatchRequest]:
    options = parse_options(BatchOptions, request.query_params.multi_items())
    if options.corpus is not None:
        file_options = options.model_fields_set - {"corpus", "model", "outlier_threshold"}
        if file_options or await anext(request.stream()) not in (b"", b"{}"):
            raise InvalidInputError("invalid_request", _CORPUS_WITH_BODY)
        yield BatchRequest(options.corpus, options.model, idempotency_key, options.outlier_threshold)
        return
    await uploads.require_model(request, services, options.model)
    async with uploads.receive_upload(request, services, BatchOptions) as (upload, options):
        if options.corpus is not None:
            raise InvalidInputError("invalid_request", _CORPUS_WITH_BODY)
        yield BatchRequest(upload, options.model, idempotency_key, options.outlier_threshold)


@router.post(
    "/batches",
    operation_id="score_batch",
    status_code=202,
    dependencies=[Depends(uploads.require_queue_capacity)],
    openapi_extra=uploads.describe_upload(BatchOptions, requires_body=False),
)
@RoutePolicy(Access.FULL_KEY, accepts_upload=True)
def score_batch(
    services: WithServices, batch: Annotated[BatchRequest, Depends(_parse_batch_request)], response: Response
) -> JobAccepted:
    """Score a whole file, or a stored corpus, as a job. The file is stored as a corpus."""
    return uploads.set_job_location(response, services.jobs.submit_job(batch))
