from typing import Annotated

from fastapi import APIRouter, Query, Response

from topicd.app.dependencies import WithServices
from topicd.app.middleware.route_policy import requires_full_key
from topicd.app.responses import build_json_response
from topicd.app.schemas import documents as schemas
from topicd.models.results import TopicSelector

router = APIRouter(tags=["Documents"])


@router.get("/topics/{topic_id}/documents", operation_id="topic_documents", response_model=schemas.DocumentPage)
@requires_full_key
def list_topic_documents(
    services: WithServices, topic_id: TopicSelector, query: Annotated[schemas.TopicDocumentsQuery, Query()]
) -> Response:
    """A topic's documents by descending θ, or a few representative ones. `none` lists the outliers, by novelty."""
    return build_json_response(services.documents.list_topic_documents(topic_id, query))


@router.get("/documents", operation_id="list_documents", response_model=schemas.DocumentPage)
@requires_full_key
def list_documents(services: WithServices, query: Annotated[schemas.DocumentsQuery, Query()]) -> Response:
    """The documents that the model has scored, in upload order, or by descending novelty or uncertainty."""
    return build_json_response(services.documents.list_documents(query))


@router.get("/documents/search", operation_id="search_documents", response_model=schemas.SearchPage)
@requires_full_key
def search_documents(services: WithServices, query: Annotated[schemas.SearchQuery, Query()]) -> Response:
    """The documents that contain the words of `q` or are semantically similar to it, best first."""
    return build_json_response(services.documents.search_documents(query))


@router.get("/documents/{document_id:path}", operation_id="get_document", response_model=schemas.StoredDocument)
@requires_full_key
def get_document(
    services: WithServices, document_id: str, query: Annotated[schemas.DocumentQuery, Query()]
) -> Response:
    """One document, from the first corpus that has its id. For an id such as `search`, use `GET /documents?id=`."""
    return build_json_response(services.documents.get_document(document_id, query))
