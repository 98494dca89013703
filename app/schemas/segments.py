"""Requests for the topic-by-group table and for the columns that can split a corpus, and the responses."""

from typing import Literal

from pydantic import BaseModel, Field

from topicd.app.schemas.common import MatchOptions, Page
from topicd.app.schemas.documents import SliceQuery
from topicd.core.columns.periods import Period
from topicd.core.query.grouping import MAX_GROUPS


class SplitColumn(BaseModel):
    name: str
    kind: Literal["number", "text"]
    groups: int = Field(description="The number of groups that it splits the documents into.")


class SegmentsQuery(MatchOptions, SliceQuery):
    by: str = Field(description="A column, such as one of `GET /topics/splits`, or `corpus`.", examples=["product"])
    period: Period | None = Field(None, description="For dates. By default it follows from their span.")
    categories: int = Field(50, ge=1, le=MAX_GROUPS, description="For text: how many of the largest to list.")


class SegmentGroup(BaseModel):
    value: str | None = Field(description="Works as a `where` value. Null for blanks.")
    documents: int = Field(description="Includes those with no topic, which the other fields exclude.")
    documents_with_topic: int
    counts: list[int] = Field(description="For each topic, the documents that have it, according to `match`.")
    rates: list[float] = Field(description="`counts` / `documents_with_topic`. Zeros if empty.")
    small: bool = Field(description="Too few documents for reliable rates. None of its cells stands out.")


class SegmentCell(BaseModel):
    topic: int
    label: str
    value: str | None = Field(description="The group.")
    count: int = Field(description="The group's documents that have the topic, according to `match`.")
    documents_with_topic: int = Field(description="The group's documents that have any topic.")
    rate: float = Field(description="`count` / `documents_with_topic`.")
    expected: float = Field(description="The topic's rate among all documents outside the group.")
    change: float = Field(description="`rate` - `expected`. Negative if the topic is rarer in the group.")
    p: float = Field(description="Adjusted for testing every cell.")


class SegmentsResponse(Page[SegmentGroup]):
    by: str
    kind: Literal["date", "number", "text", "corpus"]
    period: Period | None
    omitted: int = Field(description="Documents in categories too small to be listed.")
    overall: list[float] = Field(description="Each topic's rate among all documents with a topic.")
    cells: list[SegmentCell] = Field(
        description="The cells that stand out, by descending excess or deficit of documents. Excludes hidden topics."
    )
