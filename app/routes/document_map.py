from typing import Annotated

from fastapi import APIRouter, Query, Response

from topicd.app.dependencies import WithServices
from topicd.app.executors import MAPS, run_in
from topicd.app.middleware.route_policy import requires_full_key
from topicd.app.responses import build_json_response
from topicd.app.schemas.document_map import DocumentMapQuery, DocumentMapResponse, RegionQuery
from topicd.app.schemas.documents import DocumentPage

router = APIRouter(tags=["Documents"])


@router.get("/document-map", operation_id="get_document_map", response_model=DocumentMapResponse)
@requires_full_key
@run_in(MAPS)
def get_document_map(services: WithServices, query: Annotated[DocumentMapQuery, Query()]) -> Response:
    """Each document's position and topic, as parallel arrays. The first call for a corpus takes a few seconds."""
    return build_json_response(services.document_map.get_map(query))


@router.get("/document-map/documents", operation_id="list_region_documents", response_model=DocumentPage)
@requires_full_key
@run_in(MAPS)
def list_region_documents(services: WithServices, query: Annotated[RegionQuery, Query()]) -> Response:
    """The documents inside a polygon on the map, in a fixed pseudorandom order."""
    return build_json_response(services.document_map.list_region_documents(query))
