"""Requests and responses for inference."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, FailFast, Field

from topicd.app.schemas.common import EXAMPLE_MODEL_ID, ModelQuery, OutlierThreshold
from topicd.core.document_results import RESULT_FIELDS, create_result_schema

MAX_DOCUMENTS = 10_000


class InputDocument(BaseModel):
    """A string is short for `{"text": ...}`. Other fields are ignored."""

    text: str | None
    tokens: Annotated[list[str], FailFast()] | None = Field(None, description="Replaces the service's tokenization.")


def _wrap_text(value: Any) -> Any:
    return {"text": value} if value is None or isinstance(value, str) else value


StringOrDocument = Annotated[
    InputDocument, BeforeValidator(_wrap_text, json_schema_input_type=InputDocument | str | None)
]


class InferOptions(ModelQuery):
    explain: bool = Field(False, description="Adds each known word's span and topic.")
    outlier_threshold: OutlierThreshold = None


class InferQuery(InferOptions):
    text: list[str] = Field(
        description="A document. May repeat.", max_length=MAX_DOCUMENTS, examples=[["The rocket reached orbit."]]
    )


class InferBody(InferOptions):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"documents": ["The rocket reached orbit.", {"text": "Rates rose again."}]}]}
    )

    documents: list[StringOrDocument] = Field(max_length=MAX_DOCUMENTS)


class InferenceResult(create_result_schema(RESULT_FIELDS)):  # type: ignore[misc]
    pass


class InferenceResponse(BaseModel):
    model_id: str = Field(examples=[EXAMPLE_MODEL_ID])
    results: list[InferenceResult] = Field(description="One for each document, in order.")
