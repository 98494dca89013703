from typing import Annotated

from fastapi import APIRouter, Query

from topicd.app.dependencies import WithServices
from topicd.app.json_body import JsonBodyRoute
from topicd.app.middleware.route_policy import requires_full_key, requires_read_key
from topicd.app.schemas.common import ModelName, Page, PageQuery
from topicd.app.schemas.models import AliasBody, AliasResponse
from topicd.core.db import models, tables
from topicd.core.db.tables import fetch_page

router = APIRouter(prefix="/names", tags=["Names"], route_class=JsonBodyRoute)


@router.get("", operation_id="list_names")
@requires_read_key
def list_aliases(services: WithServices, query: Annotated[PageQuery, Query()]) -> Page[AliasResponse]:
    """The model aliases, sorted by name."""
    with services.resources.transaction() as session:
        rows, cursor = fetch_page(session, tables.AliasRow, after=query.after, limit=query.limit)
    return Page(items=[AliasResponse.model_validate(row) for row in rows], next=cursor)


@router.get("/{name}", operation_id="get_name")
@requires_read_key
def get_alias(services: WithServices, name: str) -> AliasResponse:
    """An alias's current and previous model."""
    with services.resources.transaction() as session:
        return AliasResponse.model_validate(models.get_alias(session, name))


@router.put("/{name}", operation_id="point_name")
@requires_full_key
def set_alias(services: WithServices, name: ModelName, body: AliasBody) -> AliasResponse:
    """Point an alias to a model, atomically. It may be new, or a model's name, which that model then loses."""
    expected = body.expected if "expected" in body.model_fields_set else ...
    with services.resources.transaction() as session:
        return AliasResponse.model_validate(models.set_alias(session, name, body.model, expected))


@router.delete("/{name}", operation_id="delete_name", status_code=204)
@requires_full_key
def delete_alias(services: WithServices, name: str) -> None:
    """Delete an alias, but not its model."""
    with services.resources.transaction() as session:
        models.delete_alias(session, name)
