"""Requests and responses for corrections and refits."""

from typing import Annotated

from pydantic import BaseModel, Field, StrictInt, StrictStr

from topicd.app.schemas.common import LIMITED_LENGTH, ModelName, ModelQuery, StrictSchema
from topicd.app.schemas.options import FileOptions
from topicd.core.limits import MAX_CORRECTIONS
from topicd.models.options import MAX_TOPICS

TopicReferences = Annotated[
    list[StrictInt | Annotated[StrictStr, LIMITED_LENGTH]],
    Field(
        max_length=MAX_TOPICS,
        fail_fast=True,
        description="Topic numbers, keys or labels, the main topic first. Empty for no topic.",
        examples=[[2, 5]],
    ),
]


class CorrectionQuery(ModelQuery):
    corpus: str | None = Field(None, description="A corpus that the model has scored. By default, its training corpus.")


class CorrectionFileOptions(FileOptions):
    model: str | None = Field(None, min_length=1, description="A model's id or name. Optional if only one exists.")
    corpus: str | None = Field(None, description="A corpus that the model has scored. By default, its training corpus.")
    topics_column: str | None = Field(None, description="The column with labels or topic numbers; detected if omitted.")


class CorrectionBody(StrictSchema):
    topics: TopicReferences


class CorrectionItem(StrictSchema):
    id: Annotated[StrictStr, LIMITED_LENGTH] | StrictInt = Field(description="The document's id.", examples=["17"])
    topics: TopicReferences | None = Field(description="Null removes the document's correction.")


class BulkCorrectionBody(StrictSchema):
    corrections: list[CorrectionItem] = Field(max_length=MAX_CORRECTIONS, fail_fast=True)


class BulkCorrectionResponse(BaseModel):
    model_id: str
    corpus_id: str
    corrected: int = Field(description="The number of corrections that the request stored.")
    removed: int = Field(description="The number of corrections that it removed.")
    total: int = Field(description="The number of corrected documents that the corpus now has.")


class RefitBody(StrictSchema):
    name: ModelName | None = Field(None, description="A unique name for the new model.")
