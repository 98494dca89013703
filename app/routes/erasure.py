from typing import Annotated

from fastapi import APIRouter, Query

from topicd.app.dependencies import WithServices
from topicd.app.executors import ERASURES, run_in
from topicd.app.json_body import JsonBodyRoute
from topicd.app.middleware.route_policy import requires_full_key
from topicd.app.schemas.corpora import DocumentErasureQuery, DryRunQuery, ErasureBody, ErasureQuery, ErasureResponse

router = APIRouter(tags=["Erasure"], route_class=JsonBodyRoute)


@router.delete("/corpora/{corpus_id}/documents", operation_id="erase_documents")
@requires_full_key
@run_in(ERASURES)
def erase_documents(services: WithServices, corpus_id: str, query: Annotated[ErasureQuery, Query()]) -> ErasureResponse:
    """Erase documents from every stored copy. With ids and `where`, a record must match both. Others keep their ids."""
    return services.documents.erase_documents(corpus_id, query.id, query)


@router.post("/corpora/{corpus_id}/erasures", operation_id="erase_listed_documents")
@requires_full_key
@run_in(ERASURES)
def erase_listed_documents(
    services: WithServices, corpus_id: str, body: ErasureBody, query: Annotated[DryRunQuery, Query()]
) -> ErasureResponse:
    """The same with a JSON body: for many ids, and to keep them out of a proxy's log."""
    options = body.model_copy(update={"dry_run": body.dry_run or query.dry_run})
    return services.documents.erase_documents(corpus_id, body.parse_ids(), options)


@router.delete("/documents/{document_id:path}", operation_id="erase_document")
@requires_full_key
@run_in(ERASURES)
def erase_document(
    services: WithServices, document_id: str, query: Annotated[DocumentErasureQuery, Query()]
) -> ErasureResponse:
    """Erase one document from a model's corpus, and so for every model of that corpus."""
    return services.documents.erase_document(document_id, query)
