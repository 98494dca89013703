from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel, Field

from topicd.app.dependencies import WithServices
from topicd.app.executors import PROBES, run_in
from topicd.app.middleware.route_policy import public, requires_read_key
from topicd.core.jobs import broker, workers
from topicd.core.services.disk_space import check_free_space

router = APIRouter(tags=["Service"])


class HealthResponse(BaseModel):
    status: Literal["ok"] = "ok"


class ReadinessResponse(HealthResponse):
    workers: int = Field(description="Live workers. With none, jobs wait, and queries still work.", examples=[1])


@router.head("/health", include_in_schema=False)
@router.get("/health", operation_id="health")
@public
async def get_health() -> HealthResponse:
    """A 200 as long as the API process is alive."""
    return HealthResponse()


@router.head("/ready", include_in_schema=False)
@router.get("/ready", operation_id="ready")
@public
@run_in(PROBES)
def get_readiness(services: WithServices) -> ReadinessResponse:
    """A 503 that names the cause, unless the database, the file store and the broker respond and no disk is full."""
    with services.resources.transaction() as session:
        worker_count = workers.count_live_workers(session)
    services.resources.artifacts.check_available()
    check_free_space(services.resources)
    broker.declare_queue(services.celery)
    return ReadinessResponse(workers=worker_count)


@router.get("/metrics", operation_id="metrics", response_class=PlainTextResponse)
@requires_read_key
@run_in(PROBES)
def get_metrics(services: WithServices) -> Response:
    """Requests, the queue, job stages and live workers, for Prometheus."""
    return Response(generate_latest(services.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
