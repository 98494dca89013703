"""Requests and responses for models and their aliases."""

from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import BaseModel, FailFast, Field, StrictInt

from topicd.app.schemas import common
from topicd.app.schemas.common import EXAMPLE_CORPUS_ID, EXAMPLE_JOB_ID, EXAMPLE_MODEL_ID, EXAMPLE_TIMINGS, ModelName
from topicd.core.db import tables
from topicd.core.query.slices import Slice
from topicd.core.services.redaction import hide_quotes
from topicd.models.analysis.comparison import Pairing
from topicd.models.encoders.base import EncoderIdentity


class ModelResponse(BaseModel):
    id: str = Field(examples=[EXAMPLE_MODEL_ID])
    name: str | None = Field(examples=["reviews"])
    names: list[str] = Field(description="The aliases that point to it.", examples=[["live"]])
    parent_id: str | None = Field(None, description="The model that it is derived from.", examples=[None])
    is_refit: bool = Field(False, description="Whether it is a refit of its parent.")
    topic_map: list[int] | None = Field(
        None, description="After a merge: the new id of each of the parent's topics.", examples=[None]
    )
    created_at: datetime
    corpus_id: str | None = Field(examples=[EXAMPLE_CORPUS_ID])
    job_id: str | None = Field(examples=[EXAMPLE_JOB_ID])
    slice: Slice | None = Field(None, description="The documents that it was trained on, if not all.", examples=[None])
    scored_corpora: list[str] = Field(description="The corpora that it has scored in a batch.", examples=[[]])
    topics: int = Field(examples=[20])
    documents: int = Field(examples=[4980])
    options: dict[str, Any] = Field(description="Every option, resolved.", examples=[{"topics": 20, "seed": 0}])
    metrics: dict[str, Any]
    set_aside: dict[str, Any] = Field({}, description="The text that `boilerplate=drop` removed.")
    device: str = Field(examples=["cpu"])
    timings: dict[str, float] = Field(description="Seconds by stage.", examples=[EXAMPLE_TIMINGS])
    warnings: list[common.Notice] = Field(examples=[[]])
    encoder: EncoderIdentity | None
    corpus_hash: str
    libraries: dict[str, str] = Field(examples=[{"torch": "2.13.0"}])
    format_version: int = Field(examples=[1])

    @classmethod
    def from_row(cls, row: tables.ModelRow, *, include_quotes: bool = True) -> Self:
        row_fields = ("id", "name", "names", "created_at", "corpus_id", "job_id", "scored_corpora")
        summary = row.summary if include_quotes else hide_quotes(row.summary)
        model = cls.model_validate(summary.model_dump() | {name: getattr(row, name) for name in row_fields})
        if model.parent_id and model.topic_map is None and not model.is_refit:
            model.options = model.options | {"base_model": model.parent_id}
        return model


class ModelPatch(common.StrictSchema):
    name: ModelName | None = Field(None, description="Null removes the name.", examples=["reviews-2024"])


class ImportQuery(common.StrictSchema):
    name: ModelName | None = Field(None, description="A unique name for the model. May be a form field instead.")


class MergeBody(common.StrictSchema):
    groups: list[Annotated[list[StrictInt], FailFast()]] = Field(
        fail_fast=True, description="Each becomes one topic.", examples=[[[0, 3], [5, 7]]]
    )
    name: ModelName | None = Field(None, description="A unique name for the new model.")
    label_from: list[StrictInt] = Field(
        [],
        fail_fast=True,
        description="Topics whose custom label their group keeps, if it has several.",
        examples=[[3]],
    )


class CompareQuery(common.StrictSchema):
    other: str | None = Field(
        None, alias="with", min_length=1, description="The other model's id or name. By default, this one's parent."
    )


class ComparisonResponse(common.Page[Pairing]):
    model_id: str = Field(examples=[EXAMPLE_MODEL_ID])
    other_model_id: str = Field(examples=[EXAMPLE_MODEL_ID])


class AliasBody(common.StrictSchema):
    model: common.ModelReference = Field(description="The id or name of the target model.", examples=[EXAMPLE_MODEL_ID])
    expected: Annotated[str, common.LIMITED_LENGTH] | None = Field(
        None, alias="from", description="The expected current target, or null for none. A mismatch is a 409."
    )


class AliasResponse(common.RowSchema):
    name: str = Field(validation_alias="id", examples=["tickets"])
    model_id: str = Field(examples=[EXAMPLE_MODEL_ID])
    previous_model_id: str | None = Field(description="The target before the last change.", examples=[None])
    moved_at: datetime
