"""Requests and responses for corpora, and for erasing their documents."""

from datetime import datetime

from pydantic import BaseModel, Field, computed_field, field_validator

from topicd.app.schemas import common
from topicd.app.schemas.common import EXAMPLE_CORPUS_ID, EXAMPLE_MODEL_ID
from topicd.core.columns.cells import replace_surrogates
from topicd.core.columns.time_columns import list_time_columns
from topicd.core.columns.types import ColumnKind
from topicd.models.codebook import CodebookEntry
from topicd.models.errors import InvalidInputError


class UploadSummary(common.RowSchema):
    """How a file was parsed."""

    filename: str | None = Field(examples=["reviews.csv"])
    format: str = Field(examples=["csv"])
    documents: int = Field(description="Records with text.", examples=[4980])
    skipped: int = Field(description="Records without text. They are stored too.", examples=[20])
    columns: list[str] = Field(examples=[["id", "date", "review"]])
    column_kinds: dict[str, ColumnKind] = Field(
        description="Whether each column contains text, numbers or dates.", examples=[{"date": {"kind": "date"}}]
    )
    text_column: str | list[str] = Field(
        validation_alias="text_columns", description="A list if several were named.", examples=["review"]
    )
    id_column: str | None = Field(description="Null where the ids are record numbers.", examples=["id"])
    warnings: list[common.Notice] = Field(examples=[[]])

    @field_validator("text_column")
    @classmethod
    def _unwrap_single_column(cls, columns: str | list[str]) -> str | list[str]:
        return columns[0] if len(columns) == 1 else columns

    @computed_field(description="The default column for trends: dates, or else years.")  # type: ignore[prop-decorator]
    @property
    def time_column(self) -> str | None:
        kinds = {name: self.column_kinds.get(name, ColumnKind()) for name in self.columns}
        return next(iter(list_time_columns(kinds)), None)


class CorpusResponse(UploadSummary):
    id: str = Field(examples=[EXAMPLE_CORPUS_ID])
    created_at: datetime
    scored_by: list[str] = Field(description="The models that scored it in a batch.", examples=[[EXAMPLE_MODEL_ID]])
    parts: dict[str, str] = Field(
        description="After `keep_documents`: the prefix of each copied upload's ids, by corpus id.", examples=[{}]
    )


class PreviewResponse(UploadSummary):
    rows: list[list[str]] = Field(
        description="The first records with text: the start of each cell, in the order of `columns`.",
        examples=[[["1", "2024-03-15", "The parcel came late."]]],
    )


class CodebookResponse(BaseModel):
    items: list[CodebookEntry]
    warnings: list[common.Notice] = Field(description="Ignored columns, and assumptions to check.", examples=[[]])


class DeleteCorpusQuery(common.ForceQuery):
    cascade: bool = Field(False, description="Also delete its models and cancel its jobs.")


class DryRunQuery(common.StrictSchema):
    dry_run: bool = Field(False, description="Only report what would be erased.")


class ErasureOptions(common.FilterOptions, DryRunQuery):
    pass


class ErasureQuery(ErasureOptions):
    id: list[str] = Field([], description="A document's id. May repeat.")


class ErasureBody(ErasureOptions):
    ids: list[str | int] = Field([], fail_fast=True, description="The documents' ids.", examples=[["T-1041", "T-1187"]])

    def parse_ids(self) -> list[str]:
        # Treated as no filter on ids, an empty list would erase the whole slice.
        if "ids" in self.model_fields_set and not self.ids and self.where:
            raise InvalidInputError("invalid_request", "ids is empty. To erase all that match where, omit ids.")
        return [replace_surrogates(str(document_id)) for document_id in self.ids]


class DocumentErasureQuery(common.ModelQuery, DryRunQuery):
    corpus: str | None = Field(None, description="A corpus that the model has scored. By default, its training corpus.")


class ErasureResponse(BaseModel):
    corpus_id: str = Field(examples=[EXAMPLE_CORPUS_ID])
    dry_run: bool
    erased: int = Field(description="Records, with text or without.", examples=[2])
    not_found: list[str] = Field(description="The requested ids that were not erased.", examples=[[]])
    models: list[str] = Field(description="The models that were trained on any of them.", examples=[[EXAMPLE_MODEL_ID]])
    documents: int = Field(description="The number that remain in the corpus.", examples=[4978])
