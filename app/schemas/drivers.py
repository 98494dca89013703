"""The request for each topic's association with a rating or an outcome, and the response."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

from topicd.app.schemas.common import LIMITED_LENGTH, Page
from topicd.app.schemas.documents import SliceQuery
from topicd.core.columns.cells import replace_surrogates

Target = Annotated[str, LIMITED_LENGTH, AfterValidator(replace_surrogates)]
TargetKind = Literal["mean", "rate"]
TARGET_DESCRIPTION = "A number column, such as `stars`, or a clause as in `where`, such as `sentiment:negative`."


class DriversQuery(SliceQuery):
    target: Target = Field(description=TARGET_DESCRIPTION, examples=["stars"])


class TargetEstimate(BaseModel):
    documents: int = Field(description="The documents that have a target. For a topic, those that mention it.")
    value: float | None = Field(description="Their mean or rate. Null if `documents` is 0.")
    low: float | None = Field(description="The lower end of the 95% interval of `value`.")
    high: float | None


class Driver(TargetEstimate):
    topic: int
    label: str
    effect: float | None = Field(
        description="The difference in the target when a document has this topic instead of an average other one, "
        "with its remaining topics held equal. Null if the data cannot separate it from the other topics."
    )
    effect_low: float | None = Field(description="The lower end of the 95% interval of `effect`.")
    effect_high: float | None
    impact: float | None = Field(description="`effect` times the topic's fraction of the documents with a target.")
    significant: bool = Field(
        description="Whether the effect holds after testing every topic, and is not the mirror image of a larger one."
    )


class DriversResponse(Page[Driver]):
    """`items` has the topics that are not hidden: the significant ones first, then by descending absolute impact."""

    target: str
    kind: TargetKind = Field(description="`mean` for a number column. `rate`, from 0 to 1, for a clause.")
    overall: float = Field(description="The mean or rate among all documents that have a target.")
    documents: int = Field(description="The documents that have a target, including those with no topic.")
    blank: int = Field(description="The documents that are left out because their target is blank.")
    without_topic: TargetEstimate = Field(description="The documents with no topic, which no effect includes.")
