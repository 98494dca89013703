from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from topicd.app.dependencies import WithServices
from topicd.app.json_body import JsonBodyRoute
from topicd.app.middleware.route_policy import Access, RoutePolicy, requires_full_key, requires_read_key
from topicd.app.responses import build_json_response
from topicd.app.schemas.common import ModelQuery, Page
from topicd.app.schemas.documents import SliceQuery, TrendsQuery, TrendsResponse
from topicd.app.schemas.segments import SegmentsQuery, SegmentsResponse, SplitColumn
from topicd.app.schemas.topics import MapQuery, NeighborsQuery, TopicPage, TopicPatch, TopicsQuery, WordsQuery
from topicd.models.analysis.topic_map import MapPoint, build_topic_map
from topicd.models.analysis.topic_tree import TreeNode, build_topic_tree
from topicd.models.results import Neighbor, Topic, WeightedWord

router = APIRouter(tags=["Topics and words"], route_class=JsonBodyRoute)

# The topic counts of a slice reveal the contents of stored documents.
requires_read_key_unless_sliced = RoutePolicy(Access.READ_KEY, full_key_parameters=frozenset({"where", "corpus"}))


def _can_see_corrections(request: Request) -> bool:
    """A read key gets the model's own counts, since a change in them would reveal a correction."""
    return request.auth is Access.FULL_KEY


def _build_example(*items: dict[str, Any], **fields: Any) -> dict[int | str, dict[str, Any]]:
    return {200: {"content": {"application/json": {"example": {"items": list(items), "next": None, **fields}}}}}


_EXAMPLE_WORDS = [{"word": "orbit", "weight": 1.32}, {"word": "launch", "weight": 1.27}]
_EXAMPLE_TOPIC = {"id": 0, "key": "5f0c2a9e71bd", "label": "Rocket launches", "share": 0.06, "documents": 312}
_TOPICS_EXAMPLE = _build_example(
    _EXAMPLE_TOPIC | {"mentions": 371, "coherence": 0.34, "words": _EXAMPLE_WORDS}, documents=4980, without_topic=96
)
_NEIGHBORS_EXAMPLE = _build_example(
    {"kind": "word", "word": "satellite", "similarity": 0.81},
    {"kind": "topic", "topic": 7, "label": "Planets and moons", "similarity": 0.64},
)


@router.get("/topics", operation_id="list_topics", responses=_TOPICS_EXAMPLE)
@requires_read_key_unless_sliced
def list_topics(request: Request, services: WithServices, query: Annotated[TopicsQuery, Query()]) -> TopicPage:
    """Every topic that is not hidden, in the order of θ. Not paginated. `where` and `corpus` count a slice."""
    return services.documents.list_topics(query, with_corrections=_can_see_corrections(request))


@router.get("/topics/map", operation_id="get_map")
@requires_read_key_unless_sliced
def get_topic_map(services: WithServices, query: Annotated[MapQuery, Query()]) -> Page[MapPoint]:
    """t-SNE of the Topic2Vec vectors of the topics and their words. The first call takes a second or two."""
    model = services.models.get_model(query.model)
    query.check_word_count(len(model.topics))
    return Page(items=build_topic_map(model, query.rank, query.n))


@router.get("/topics/tree", operation_id="get_tree")
@requires_read_key_unless_sliced
def get_topic_tree(request: Request, services: WithServices, query: Annotated[ModelQuery, Query()]) -> Page[TreeNode]:
    """Topics clustered by parent, then by similarity: the leaves, then the groups from the closest to the root."""
    whole_corpus = SliceQuery(model=query.model)
    model, _ = services.documents.get_model_for_slice(whole_corpus, with_corrections=_can_see_corrections(request))
    return Page(items=build_topic_tree(model))


@router.get("/topics/trends", operation_id="topic_trends", response_model=TrendsResponse)
@requires_full_key
def get_topic_trends(services: WithServices, query: Annotated[TrendsQuery, Query()]) -> Response:
    """Each topic's share by period, numeric range, category or corpus, and which rise, fall or spike. Not paginated."""
    return build_json_response(services.documents.get_trends(query))


@router.get("/topics/segments", operation_id="topic_segments", response_model=SegmentsResponse)
@requires_full_key
def get_topic_segments(services: WithServices, query: Annotated[SegmentsQuery, Query()]) -> Response:
    """Each topic's count and rate in each group of a column, and the cells that stand out. Not paginated."""
    return build_json_response(services.documents.get_segments(query))


@router.get("/topics/splits", operation_id="list_split_columns")
@requires_full_key
def list_split_columns(services: WithServices, query: Annotated[SliceQuery, Query()]) -> Page[SplitColumn]:
    """The columns that suit `by` of segments and `adjust_by` of trends: no ids, free text, times or labels."""
    return Page(items=services.documents.list_split_columns(query))


@router.get("/topics/{topic_id}", operation_id="get_topic")
@requires_read_key_unless_sliced
def get_topic(request: Request, services: WithServices, topic_id: int, query: Annotated[SliceQuery, Query()]) -> Topic:
    """One topic, as `GET /topics` returns it."""
    model, _ = services.documents.get_model_for_slice(query, with_corrections=_can_see_corrections(request))
    return model.get_topic(topic_id)


@router.patch("/topics/{topic_id}", operation_id="change_topic")
@requires_full_key
def update_topic(
    services: WithServices, topic_id: int, patch: TopicPatch, query: Annotated[ModelQuery, Query()]
) -> Topic:
    """Label, describe or hide a topic, or set its parent. Labels are unique within a model."""
    model_id = services.models.edit_topic(query.model, topic_id, patch)
    model, _ = services.documents.get_model_for_slice(SliceQuery(model=model_id), with_corrections=True)
    return model.get_topic(topic_id)


@router.get("/topics/{topic_id}/words", operation_id="top_words", responses=_build_example(*_EXAMPLE_WORDS))
@requires_read_key_unless_sliced
def list_top_words(services: WithServices, topic_id: int, query: Annotated[WordsQuery, Query()]) -> Page[WeightedWord]:
    """A topic's words, by descending weight."""
    return Page(items=services.models.get_model(query.model).get_top_words(topic_id, query.n, query.rank))


@router.get("/topics/{topic_id}/neighbors", operation_id="topic_neighbors", responses=_NEIGHBORS_EXAMPLE)
@requires_read_key_unless_sliced
def list_topic_neighbors(
    services: WithServices, topic_id: int, query: Annotated[NeighborsQuery, Query()]
) -> Page[Neighbor]:
    """The words or topics nearest to a topic, by descending cosine similarity of their Topic2Vec vectors."""
    return Page(items=services.models.get_model(query.model).find_topic_neighbors(topic_id, query.n, query.kind))


@router.get("/words/{word:path}/neighbors", operation_id="word_neighbors", responses=_NEIGHBORS_EXAMPLE)
@requires_read_key
def list_word_neighbors(services: WithServices, word: str, query: Annotated[NeighborsQuery, Query()]) -> Page[Neighbor]:
    """The words or topics nearest to a word, by descending cosine similarity of their Topic2Vec vectors."""
    return Page(items=services.models.get_model(query.model).find_word_neighbors(word, query.n, query.kind))
