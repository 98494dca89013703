"""Requests for the map of documents, and the responses."""

from typing import Literal

from pydantic import BaseModel, Field

from topicd.app.schemas.common import PageQuery
from topicd.app.schemas.documents import DocumentQuery, SliceQuery

MAX_POINTS = 200_000
MAX_REGION_VERTICES = 200


class MapSliceQuery(SliceQuery):
    include_hidden: bool = Field(False, description="Also the documents whose first topic is hidden.")


class DocumentMapQuery(MapSliceQuery):
    by: str | None = Field(None, description="A column, or `corpus`. Adds each point's group, as in trends.")
    ids: bool = Field(False, description="Adds each point's document id and corpus.")
    limit: int = Field(MAX_POINTS, ge=1, le=MAX_POINTS, description="With more documents, a fixed sample of this size.")


class RegionQuery(MapSliceQuery, DocumentQuery, PageQuery):
    region: str = Field(
        pattern=rf"^-?[0-9]{{1,6}},-?[0-9]{{1,6}}(,-?[0-9]{{1,6}},-?[0-9]{{1,6}}){{2,{MAX_REGION_VERTICES - 1}}}$",
        description=f"A polygon of 3 to {MAX_REGION_VERTICES} vertices in the map's integer coordinates: `x,y,x,y,…`.",
        examples=["0,0,5000,0,5000,5000,0,5000"],
    )


class MapLabel(BaseModel):
    topic: int
    label: str
    documents: int = Field(description="The number of points with this first topic.")
    x: int = Field(description="With `y`, where those points are densest.")
    y: int


class MapGroups(BaseModel):
    by: str
    kind: Literal["date", "number", "text", "corpus"]
    values: list[str | None] = Field(description="Each works as a `where` value. Null for blanks.")
    indices: list[int] = Field(description="Each point's index in `values`, or -1 for a category too small to list.")


class DocumentMapResponse(BaseModel):
    total: int = Field(description="The number of documents. Above `limit`, the points are a sample of them.")
    hidden: int = Field(description="Documents that are left out because their first topic is hidden.")
    x: list[int] = Field(description="Each point's coordinate, from 0 to 10,000, as in `y`.")
    y: list[int]
    topics: list[int] = Field(description="Each point's first topic, or -1 for an outlier.")
    labels: list[MapLabel] = Field(description="One for each topic that has a point, largest first.")
    groups: MapGroups | None = Field(description="Null without `by`.")
    ids: list[str] | None = Field(description="Null without `ids=true`, as is `corpus_ids`.")
    corpus_ids: list[str] | None
