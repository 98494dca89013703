from typing import Annotated

from fastapi import APIRouter, Query, Request

from topicd.app.dependencies import ModelPath, WithServices
from topicd.app.middleware.route_policy import Access, RoutePolicy, requires_full_key
from topicd.app.schemas.drivers import DriversQuery, DriversResponse
from topicd.app.schemas.summary import SummaryQuery, SummaryResponse

router = APIRouter(tags=["Insights"])


@router.get("/topics/drivers", operation_id="topic_drivers")
@requires_full_key
def get_topic_drivers(services: WithServices, query: Annotated[DriversQuery, Query()]) -> DriversResponse:
    """Each topic's mean rating or rate of an outcome, and its effect with the other topics held equal."""
    return services.insights.get_drivers(query)


@router.get("/models/{model_id}/summary", operation_id="get_summary")
@RoutePolicy(Access.READ_KEY, full_key_parameters=frozenset({"where", "corpus", "by", "target", "quotes"}))
def get_summary(
    request: Request, services: WithServices, model_id: ModelPath, query: Annotated[SummaryQuery, Query()]
) -> SummaryResponse:
    """At most ten findings in plain sentences, most important first. A read key gets only the largest topics."""
    return services.insights.get_summary(model_id, query, has_full_key=request.auth is Access.FULL_KEY)
