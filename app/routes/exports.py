from collections.abc import Iterable
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Response

from topicd.app.dependencies import ModelPath, WithServices
from topicd.app.explorer import report
from topicd.app.middleware.route_policy import requires_full_key
from topicd.app.schemas.options import ExportQuery, ReportQuery, ResultQuery
from topicd.core.exports.registry import EXPORTS, REPORT_FILENAME, get_media_type

router = APIRouter(tags=["Exports"], default_response_class=Response)


def _describe_files(filenames: Iterable[str]) -> dict[int | str, dict[str, Any]]:
    return {200: {"description": "The file", "content": {get_media_type(filename): {} for filename in filenames}}}


@router.get(
    f"/models/{{model_id}}/exports/{REPORT_FILENAME}",
    operation_id="export_report",
    responses={200: {"description": "The report", "content": {"text/html": {}}}},
)
@requires_full_key
def export_report(services: WithServices, model_id: ModelPath, query: Annotated[ReportQuery, Query()]) -> Response:
    """Download a self-contained page with the summary, the topics, their trends, the map and the tree."""
    return report.export_report(services, model_id, query)


@router.get("/models/{model_id}/exports/{file}", operation_id="export", responses=_describe_files(EXPORTS))
@requires_full_key
def export_file(
    services: WithServices,
    model_id: ModelPath,
    file: Annotated[str, Path(json_schema_extra={"enum": [*EXPORTS]})],
    query: Annotated[ExportQuery, Query()],
) -> Response:
    """Download the records with their topics, the topics' words, the vectors, or the whole model."""
    return services.exports.export_file(model_id, file, query)


@router.get(
    "/jobs/{job_id}/result",
    operation_id="get_job_result",
    responses=_describe_files(filename for filename in EXPORTS if filename.startswith("documents.")),
)
@requires_full_key
def get_job_result(services: WithServices, job_id: str, query: Annotated[ResultQuery, Query()]) -> Response:
    """Download a batch's scores, in the layout of `documents.csv`. A 409 until the job has succeeded."""
    return services.exports.export_job_result(job_id, query)
