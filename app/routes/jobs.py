from collections.abc import AsyncIterable
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from fastapi.sse import EventSourceResponse

from topicd.app.dependencies import WithServices
from topicd.app.middleware.route_policy import requires_full_key
from topicd.app.schemas.common import Page
from topicd.app.schemas.jobs import JobResponse, JobsQuery

router = APIRouter(prefix="/jobs", tags=["Jobs"])


@router.get("", operation_id="list_jobs")
@requires_full_key
def list_jobs(request: Request, services: WithServices, query: Annotated[JobsQuery, Query()]) -> Page[JobResponse]:
    """Oldest first."""
    return services.jobs.list_jobs(query, request.scope["root_path"])


@router.get("/{job_id}", operation_id="get_job")
@requires_full_key
def get_job(request: Request, services: WithServices, job_id: str) -> JobResponse:
    """A job's status and progress, and at its end the result or the error."""
    job = services.jobs.get_job(job_id, request.scope["root_path"])
    services.prefetcher.prefetch_model(job)
    return job


@router.get("/{job_id}/events", operation_id="follow_job", response_class=EventSourceResponse)
@requires_full_key
async def stream_job_events(
    request: Request, services: WithServices, job: Annotated[JobResponse, Depends(get_job)]
) -> AsyncIterable[JobResponse]:
    """The job as server-sent events: now, and whenever it changes, until it ends."""
    async for update in services.jobs.watch_job(job, request.scope["root_path"]):
        services.prefetcher.prefetch_model(update)
        yield update


@router.post("/{job_id}/cancel", operation_id="cancel_job")
@requires_full_key
def cancel_job(services: WithServices, job_id: str) -> JobResponse:
    """Stop a queued or running job. One that has succeeded or failed is a 409."""
    return services.jobs.cancel_job(job_id)
