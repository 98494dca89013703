from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, Request

from topicd.app import uploads
from topicd.app.dependencies import WithServices
from topicd.app.middleware.route_policy import Access, RoutePolicy
from topicd.app.schemas.corpora import CodebookResponse
from topicd.app.schemas.options import FileOptions
from topicd.core.ingest.codebook.reader import read_codebook
from topicd.core.ingest.upload import Upload

router = APIRouter(prefix="/codebooks", tags=["Corpora"])


async def _receive_codebook(request: Request, services: WithServices) -> AsyncIterator[Upload]:
    async with uploads.receive_upload(request, services, FileOptions) as (upload, _):
        yield upload


@router.post("/preview", operation_id="preview_codebook", openapi_extra=uploads.describe_upload(FileOptions))
@RoutePolicy(Access.FULL_KEY, accepts_upload=True)
def preview_codebook(upload: Annotated[Upload, Depends(_receive_codebook)]) -> CodebookResponse:
    """Read a spreadsheet, CSV, JSON or text file as a codebook. `items` is a valid `codebook`. Nothing is stored."""
    entries, warnings = read_codebook(upload)
    return CodebookResponse.model_validate({"items": entries, "warnings": warnings})
