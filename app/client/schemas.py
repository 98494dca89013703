"""Response schemas. Importing the API's schemas would import the whole server; a test keeps the two consistent."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict


class ResponseSchema(BaseModel):
    # A newer service may send additional fields.
    model_config = ConfigDict(extra="allow", defer_build=True)


class Notice(ResponseSchema):
    code: str
    detail: str


class _UploadSummary(ResponseSchema):
    filename: str | None
    format: str
    documents: int
    skipped: int
    columns: list[str]
    column_kinds: dict[str, dict[str, Any]]
    text_column: str | list[str]
    id_column: str | None
    time_column: str | None
    warnings: list[Notice]

    @property
    def text_columns(self) -> list[str]:
        return [self.text_column] if isinstance(self.text_column, str) else self.text_column


class CorpusInfo(_UploadSummary):
    id: str
    created_at: datetime
    scored_by: list[str]
    parts: dict[str, str] = {}


class Preview(_UploadSummary):
    rows: list[list[str]]


class CodebookEntry(ResponseSchema):
    label: str
    description: str
    examples: list[str]
    parent: str | None


class Codebook(ResponseSchema):
    items: list[CodebookEntry]
    warnings: list[Notice]


class Parent(ResponseSchema):
    label: str
    topics: list[int]
    share: float
    documents: int
    mentions: int | None


class Job(ResponseSchema):
    id: str
    kind: str
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    stage: str
    progress: float
    corpus_id: str | None
    model_id: str | None
    source_model_id: str | None
    parent_id: str | None
    model_name: str | None
    options: dict[str, Any]
    slice: dict[str, Any] | None
    attempt: int
    result: dict[str, Any] | None
    error: Notice | None
    warnings: list[Notice]
    timings: dict[str, float]
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")


class ModelInfo(ResponseSchema):
    id: str
    name: str | None
    names: list[str]
    parent_id: str | None
    topic_map: list[int] | None
    created_at: datetime
    corpus_id: str | None
    job_id: str | None
    slice: dict[str, Any] | None
    scored_corpora: list[str]
    topics: int
    documents: int
    options: dict[str, Any]
    metrics: dict[str, Any]
    device: str
    timings: dict[str, float]
    warnings: list[Notice]


class LanguageModel(ResponseSchema):
    model: str | None
    host: str | None


class Alias(ResponseSchema):
    name: str
    model_id: str
    previous_model_id: str | None
    moved_at: datetime


class ExplainedWord(ResponseSchema):
    word: str
    start: int | None
    end: int | None
    topic: int


class Tag(ResponseSchema):
    topic: int
    key: str
    label: str
    score: float
    spans: list[tuple[int, int]]
    hidden: bool = False


class StoredDocument(ResponseSchema):
    id: str
    corpus_id: str
    text: str
    truncated: bool
    tokens: list[str] | None = None
    metadata: dict[str, Any]
    theta: list[float]
    topic: int | None
    key: str | None = None
    label: str | None = None
    novelty: float
    topics: list[Tag] = []
    corrected: bool = False
    predicted: list[Tag] = []
    words: list[ExplainedWord] = []


class SearchHit(StoredDocument):
    score: float


class CorrectionResult(ResponseSchema):
    model_id: str
    corpus_id: str
    corrected: int
    removed: int
    total: int


class TrendGroup(ResponseSchema):
    value: str | None
    documents: int
    documents_with_topic: int
    counts: list[int]
    shares: list[float]
    low: list[float]
    high: list[float]
    small: bool


class TrendChange(ResponseSchema):
    topic: int
    label: str
    change: float
    p: float
    start: float
    end: float


class SegmentCell(ResponseSchema):
    topic: int
    label: str
    value: str | None
    count: int
    documents_with_topic: int
    rate: float
    expected: float
    change: float
    p: float


class ExplainedChange(ResponseSchema):
    topic: int
    label: str
    kind: str
    value: str | None
    change: float
    column: str


class TrendFindings(ResponseSchema):
    rising: list[TrendChange]
    falling: list[TrendChange]
    spikes: list[SegmentCell]


class Trends(TrendFindings):
    items: list[TrendGroup]
    by: str
    kind: str
    period: str | None
    omitted: int
    adjusted_by: str | None
    explained: list[ExplainedChange]
    hidden: TrendFindings


class SegmentGroup(ResponseSchema):
    value: str | None
    documents: int
    documents_with_topic: int
    counts: list[int]
    rates: list[float]
    small: bool


class Segments(ResponseSchema):
    items: list[SegmentGroup]
    by: str
    kind: str
    period: str | None
    omitted: int
    overall: list[float]
    cells: list[SegmentCell]


class SplitColumn(ResponseSchema):
    name: str
    kind: str
    groups: int


class TargetEstimate(ResponseSchema):
    documents: int
    value: float | None
    low: float | None
    high: float | None


class Driver(TargetEstimate):
    topic: int
    label: str
    effect: float | None
    effect_low: float | None
    effect_high: float | None
    impact: float | None
    significant: bool


class Drivers(ResponseSchema):
    items: list[Driver]
    target: str
    kind: str
    overall: float
    documents: int
    blank: int
    without_topic: TargetEstimate


class Quote(ResponseSchema):
    text: str
    truncated: bool


class Finding(ResponseSchema):
    kind: str
    topic: int
    label: str
    text: str
    evidence: dict[str, Any]
    quotes: list[Quote]


class Summary(ResponseSchema):
    items: list[Finding]
    documents: int
    without_topic: int
    time_column: str | None
    segment_columns: list[str]
    target: str | None
    nothing_stands_out: bool
    notes: list[str]


class TopicPairing(ResponseSchema):
    status: str
    topic: int | None
    label: str | None
    other_topic: int | None
    other_label: str | None
    similarity: float | None
    added_words: list[str]
    dropped_words: list[str]


class MapPoint(ResponseSchema):
    kind: Literal["topic", "word"]
    topic: int
    word: str | None
    label: str | None
    x: float
    y: float


class MapLabel(ResponseSchema):
    topic: int
    label: str
    documents: int
    x: int
    y: int


class MapGroups(ResponseSchema):
    by: str
    kind: str
    values: list[str | None]
    indices: list[int]


class DocumentMap(ResponseSchema):
    total: int
    hidden: int
    x: list[int]
    y: list[int]
    topics: list[int]
    labels: list[MapLabel]
    groups: MapGroups | None
    ids: list[str] | None
    corpus_ids: list[str] | None


class TreeNode(ResponseSchema):
    id: int
    topic: int | None
    label: str
    is_parent: bool = False
    share: float
    children: list[int]
    topics: list[int]
    similarity: float


class Erasure(ResponseSchema):
    corpus_id: str
    dry_run: bool
    erased: int
    not_found: list[str]
    models: list[str]
    documents: int
