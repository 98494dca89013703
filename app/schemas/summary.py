"""The request for a model's summary, and the response."""

from typing import Literal

from pydantic import BaseModel, Field

from topicd.app.schemas.common import FilterOptions, Page
from topicd.app.schemas.documents import SliceQuery
from topicd.app.schemas.drivers import TARGET_DESCRIPTION, Target, TargetKind
from topicd.core.columns.periods import Period
from topicd.models.results import TagMatch

FindingKind = Literal["largest", "rising", "falling", "spike", "segment", "driver"]


class SummaryQuery(FilterOptions):
    corpus: list[str] = Field(
        [],
        max_length=100,
        description="A corpus that the model has scored. May repeat. By default, its training corpus.",
    )
    by: list[str] = Field(
        [],
        max_length=20,
        description="A column of dates for trends, or another for segments. May repeat. By default, both are detected.",
    )
    target: Target | None = Field(None, description=f"{TARGET_DESCRIPTION} By default, a rating if one is detected.")
    quotes: bool = Field(False, description="Quotes the start of representative documents.")

    def to_slice_query(self, model_id: str) -> SliceQuery:
        return SliceQuery(model=model_id, corpus=self.corpus, **self.slice_fields)


class DocumentFilter(BaseModel):
    """The parameters of `GET /documents` that list a finding's documents."""

    topic: int
    match: TagMatch
    where: list[str]
    corpus: list[str]


class ChartPoint(BaseModel):
    name: str = Field(description="A topic's label, a period or a group.")
    value: float | None = Field(description="Null for a period with too few documents: a gap in the line.")
    low: float | None = Field(None, description="The lower end of the 95% interval, if there is one.")
    high: float | None = None
    highlighted: bool = Field(False, description="Whether the finding is about this point.")


class Chart(BaseModel):
    type: Literal["bars", "line"]
    unit: TargetKind = Field(description="`rate` is a fraction from 0 to 1. `mean` is in the unit of the target.")
    title: str = Field(description="What the values measure.")
    points: list[ChartPoint]
    reference: float | None = Field(None, description="The value that the finding is compared with.")


class Evidence(BaseModel):
    request: str = Field(description="The path and query of the GET request that returns these figures.")
    filter: DocumentFilter
    chart: Chart


class LargestEvidence(Evidence):
    """Of `largest`. The chart has bars for the largest topics."""

    documents: int = Field(description="The documents whose first topic it is.")
    total: int = Field(description="All documents, including those with no topic.")
    rate: float = Field(description="`documents` / `total`.")


class TrendEvidence(Evidence):
    """Of `rising` and `falling`. The chart has a line of the topic's share in each period."""

    by: str
    period: Period | None
    adjusted_by: str | None
    start: float = Field(description="The fitted share in the first period.")
    end: float
    change: float
    p: float


class GroupEvidence(Evidence):
    """Of `spike`, with a line of the topic's rate in each period, and of `segment`, with bars for the groups."""

    by: str
    value: str | None = Field(description="The period or the group.")
    count: int = Field(description="Its documents whose first topic is this one.")
    documents_with_topic: int
    rate: float = Field(description="`count` / `documents_with_topic`.")
    expected: float = Field(description="The rate in the other periods or groups.")
    change: float
    p: float


class DriverEvidence(Evidence):
    """Of `driver`, as in `GET /topics/drivers`. The chart has bars for the topic and for all documents."""

    target: str
    overall: float
    documents: int
    value: float
    low: float
    high: float
    effect: float
    effect_low: float
    effect_high: float


class Quote(BaseModel):
    text: str
    truncated: bool


class Finding(BaseModel):
    kind: FindingKind
    topic: int
    label: str
    text: str = Field(description="Plain text, to be escaped like any other user input.")
    evidence: LargestEvidence | TrendEvidence | GroupEvidence | DriverEvidence
    quotes: list[Quote] = Field([], description="Empty unless `quotes` is requested.")


class SummaryResponse(Page[Finding]):
    """`items` has at most ten findings, most important first."""

    documents: int
    without_topic: int
    time_column: str | None = Field(description="The column that was tested for trends and spikes.")
    segment_columns: list[str] = Field(description="The columns that were tested for segments.")
    target: str | None = Field(description="The target that was tested for drivers.")
    nothing_stands_out: bool = Field(description="True if no finding has a kind other than `largest`.")
    notes: list[str] = Field(
        description="Sentences to show with the findings: that nothing stands out, what explains an apparent change, "
        "what was left out, and which columns were tested."
    )
