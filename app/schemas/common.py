"""Schemas that several resources share."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from topicd.core.columns.cells import replace_surrogates
from topicd.core.columns.dates import DateOrder
from topicd.core.columns.numbers import DecimalMark
from topicd.models.results import TagMatch, TopicSelector

EXAMPLE_CORPUS_ID = "corpus_0657fb3c1d2e4f9a31c07b"
EXAMPLE_JOB_ID = "job_0657fb3c1d9a105e88d2f4"
EXAMPLE_MODEL_ID = "model_0657fb3d02b7c6c4f019ae"
EXAMPLE_TIMINGS = {"saving": 0.1, "total": 14.2}
MAX_PARAMETER_CHARACTERS = 65_535
"""The maximum URL length, applied to parameters that may be sent in a body instead."""


def _check_parameter_length(text: str) -> str:
    if len(text) > MAX_PARAMETER_CHARACTERS:
        raise ValueError(f"has {len(text):,} characters; the maximum is {MAX_PARAMETER_CHARACTERS:,}")
    return text


def _check_model_name(name: str) -> str:
    if not name.isprintable() or "/" in name or name != name.strip() or not name.strip("."):
        raise ValueError("a name is printable, is not only dots, and has no slash and no space at either end")
    if re.fullmatch(r"model_[0-9a-f]{22}", name):
        raise ValueError("a name must not have the format of a model id")
    return name


LIMITED_LENGTH = AfterValidator(_check_parameter_length)
ModelReference = Annotated[str, Field(min_length=1), LIMITED_LENGTH]
ModelName = Annotated[str, Field(min_length=1, max_length=100), AfterValidator(_check_model_name)]
OutlierThreshold = Annotated[
    float | None,
    Field(ge=0, le=1, description="A text with a higher novelty gets no topic. By default, the model's own threshold."),
]


class StrictSchema(BaseModel):
    """An unknown parameter is an error, so that a typo is never ignored."""

    model_config = ConfigDict(extra="forbid")


class RowSchema(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Page[ItemT](BaseModel):
    items: list[ItemT]
    next: str | None = Field(None, description="Pass it as `after` for the next page. Null on the last.")


class PageQuery(StrictSchema):
    after: str | None = Field(None, description="The `next` of the previous page.")
    limit: int = Field(100, ge=1, le=1000)


class ModelQuery(StrictSchema):
    model: ModelReference | None = Field(None, description="A model's id or name. Optional if only one exists.")


class FilterOptions(StrictSchema):
    where: list[Annotated[str, LIMITED_LENGTH, AfterValidator(replace_surrogates)]] = Field(
        [],
        max_length=1000,
        description="`column:value`, `column:low..high` with either end open, or `column:` for a blank. A date may be "
        "`2024`, `2024-Q1`, `2024-03`, `2024-W10` or `2024-03-15`. Repeats: OR within a column, AND across columns.",
    )
    date_order: DateOrder | None = Field(None, description="How to parse a column whose dates are ambiguous.")
    decimal: DecimalMark | None = Field(None, description="How to parse a column whose numbers are ambiguous.")

    @property
    def slice_fields(self) -> dict[str, Any]:
        """The arguments of `Slice`. Importing it here would load SQLAlchemy when the CLI reads these options."""
        return {"where": self.where, "date_order": self.date_order, "decimal": self.decimal}


class MatchOptions(StrictSchema):
    match: TagMatch = Field("first", description="Whether a document counts for its first topic, or for `any` of them.")


class TopicFilterOptions(MatchOptions):
    topic: TopicSelector | None = Field(None, description="Only documents with this topic, or `none` for the outliers.")


class ForceQuery(StrictSchema):
    force: bool = Field(False, description="Delete a model even if an alias points to it, and that alias too.")


class Notice(BaseModel):
    model_config = ConfigDict(extra="allow")

    code: str
    detail: str
