"""Requests for stored documents and their trends, and the responses."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from topicd.app.schemas.common import FilterOptions, MatchOptions, ModelQuery, Page, PageQuery, TopicFilterOptions
from topicd.core.columns.periods import Period
from topicd.core.document_results import STORED_FIELDS, LabeledTag, create_result_schema
from topicd.core.query.grouping import MAX_GROUPS


class CorporaQuery(ModelQuery):
    corpus: list[str] = Field(
        [],
        max_length=100,
        description="A corpus that the model has scored. May repeat. By default, its training corpus.",
    )


class SliceQuery(FilterOptions, CorporaQuery):
    pass


class DocumentQuery(CorporaQuery):
    max_characters: int | None = Field(None, ge=0, description="Truncates longer texts, and marks them `truncated`.")
    explain: bool = Field(False, description="Adds each known word's span and topic.")


class _ListQuery(TopicFilterOptions, SliceQuery, DocumentQuery, PageQuery):
    parent: str | None = Field(None, description="Only documents with a topic of this parent theme.")


class DocumentsQuery(_ListQuery):
    id: list[str] = Field([], max_length=1000, description="Only these ids. May repeat.")
    sort: Literal["upload", "novelty", "uncertainty"] = Field(
        "upload", description="`novelty` lists outliers first, and `uncertainty` the documents most worth reviewing."
    )
    corrected: bool | None = Field(None, description="Only the corrected documents, or only the others.")


class SearchQuery(_ListQuery):
    q: str = Field(description="The search query, in natural language.", examples=["my card has not arrived"])


class TopicDocumentsQuery(MatchOptions, SliceQuery, DocumentQuery):
    after: str | None = Field(None, description="The `next` of the previous page.")
    limit: int | None = Field(None, ge=1, le=1000, description="100 by default. With `representative` 5, up to 50.")
    representative: bool = Field(False, description="A few typical documents, deduplicated. Not paginated.")


class TrendsQuery(MatchOptions, SliceQuery):
    by: str = Field(description="A column, or `corpus` to compare corpora.", examples=["date"])
    period: Period | None = Field(None, description="For dates. By default it follows from their span.")
    categories: int = Field(MAX_GROUPS, ge=1, le=MAX_GROUPS, description="For text: how many of the largest to list.")
    adjust_by: str = Field(
        "auto",
        description="A column within whose groups changes must hold, `none`, or `auto` to detect a change of mix.",
    )


class StoredDocument(create_result_schema(STORED_FIELDS)):  # type: ignore[misc]
    id: str
    corpus_id: str
    text: str = Field(description="As uploaded. Several text columns are joined by a blank line.")
    truncated: bool = Field(description="Whether `max_characters` truncated the text.")
    tokens: list[str] | None = Field(None, description="Only if the upload had them, and without `max_characters`.")
    metadata: dict[str, Any] = Field(description="The other columns, as uploaded.")
    corrected: bool = Field(description="Whether a user has set or accepted `topics`.")
    predicted: list[LabeledTag] = Field(description="The model's own topics. The same as `topics` unless `corrected`.")


class SearchHit(StoredDocument):
    score: float = Field(description="Its cosine similarity to the query, raised toward 1 by exact word matches.")


class DocumentPage(Page[StoredDocument]):
    total: int = Field(description="The number of items on all pages.")


class SearchPage(Page[SearchHit]):
    total: int = Field(description="The number of items on all pages.")


class TrendGroup(BaseModel):
    value: str | None = Field(description="Works as a `where` value. Null for blanks.", examples=["2024-03"])
    documents: int = Field(description="Includes those with no topic, which the other fields exclude.")
    documents_with_topic: int = Field(description="The sample size of the shares and their intervals.")
    counts: list[int] = Field(description="For each topic, the documents that have it, according to `match`.")
    shares: list[float] = Field(description="Mean θ, or with `match=any` the rate of mentions. Zeros if empty.")
    low: list[float] = Field(description="The lower end of each share's 95% interval.")
    high: list[float]
    small: bool = Field(description="Too few documents for reliable shares. Leave it out of lines and rankings.")


class TrendChange(BaseModel):
    topic: int
    label: str
    change: float = Field(description="In share, from the first group to the last, along a fitted line.")
    p: float = Field(description="Adjusted for testing every topic.")
    start: float = Field(description="The fitted share in the first group.")
    end: float = Field(description="The fitted share in the last group: `start` + `change`.")


class Spike(BaseModel):
    topic: int
    label: str
    value: str = Field(description="The period. Works as a `where` value.")
    count: int = Field(description="The period's documents that have the topic, according to `match`.")
    documents_with_topic: int = Field(description="The period's documents that have any topic.")
    rate: float = Field(description="`count` / `documents_with_topic`.")
    expected: float = Field(description="The rate in the other periods, within the groups of `adjusted_by`.")
    change: float = Field(description="`rate` - `expected`.")
    p: float = Field(description="Adjusted for testing every topic in every period.")


class ExplainedChange(BaseModel):
    topic: int
    label: str
    kind: Literal["rising", "falling", "spike"]
    value: str | None = Field(description="The period of a spike.")
    change: float = Field(description="The change without adjustment.")
    column: str = Field(description="The column within whose groups the change does not hold.")


class TrendFindings(BaseModel):
    rising: list[TrendChange] = Field(description="Significant, largest first. Empty for unordered groups.")
    falling: list[TrendChange]
    spikes: list[Spike] = Field(description="Single periods far above the others, largest first.")


class TrendsResponse(TrendFindings, Page[TrendGroup]):
    by: str
    kind: Literal["date", "number", "text", "corpus"]
    period: Period | None
    omitted: int = Field(description="Documents in categories too small to be listed.")
    adjusted_by: str | None = Field(description="The column within whose groups the findings hold, if any.")
    explained: list[ExplainedChange] = Field(description="Changes that are left out because the mix explains them.")
    hidden: TrendFindings = Field(description="The findings of hidden topics, which the other lists exclude.")
