"""Options of uploads, training jobs and downloads, as query parameters or form fields."""

from typing import Annotated, Any, Literal

from pydantic import Field

from topicd.app.schemas.common import (
    FilterOptions,
    MatchOptions,
    ModelName,
    OutlierThreshold,
    StrictSchema,
    TopicFilterOptions,
)
from topicd.app.schemas.summary import SummaryQuery
from topicd.core.ingest.source import ReadOptions
from topicd.models.options import TrainingOptions


class JobOptions(FilterOptions, TrainingOptions):
    name: ModelName | None = Field(None, description="A unique name for the model.")
    base_model: str | None = Field(
        None, min_length=1, description="The id or name of a model to update. Its topics keep their ids and labels."
    )
    keep_documents: bool = Field(
        False, description="With `base_model`: the new model has that model's documents too, in a combined corpus."
    )

    def to_training_options(self) -> TrainingOptions:
        return TrainingOptions(**self.model_dump(include=set(TrainingOptions.model_fields), exclude_unset=True))


class RetrainOptions(MatchOptions, JobOptions):
    model: str | None = Field(None, min_length=1, description="With `topic`: the id or name of the topic's model.")
    topic: Annotated[int, Field(ge=0)] | Literal["none"] | None = Field(
        None, description="Trains on the documents with this topic, or with `none` on the outliers."
    )

    @property
    def slice_fields(self) -> dict[str, Any]:
        return super().slice_fields | {"model_id": self.model, "topic": self.topic, "match": self.match}


class RetrainBody(StrictSchema):
    codebook: Any = None


class FileOptions(ReadOptions):
    filename: str | None = Field(None, description="The file's name, whose extension determines its format.")


class UploadOptions(FileOptions, JobOptions):
    pass


class PreviewOptions(FileOptions):
    model: str | None = Field(None, min_length=1, description="Parses the file as a batch of this model would.")
    label_column: str | None = Field(None, description="A column that is not detected as the text or the ids.")


class BatchOptions(FileOptions):
    model: str | None = Field(None, min_length=1, description="A model's id or name. Optional if only one exists.")
    corpus: str | None = Field(None, description="A stored corpus to score, instead of a body.")
    outlier_threshold: OutlierThreshold = None


class DocumentExportOptions(TopicFilterOptions, FilterOptions):
    indicators: bool = Field(False, description="Adds a 0/1 column `has_<id>` for each topic.")


class ExportQuery(DocumentExportOptions):
    corpus: list[str] = Field([], max_length=1, description="A corpus that a batch scored, instead of the model's.")


class ResultQuery(DocumentExportOptions):
    format: Literal["csv", "xlsx", "parquet"] = "csv"


class ReportQuery(SummaryQuery):
    quotes: bool = Field(False, description="Quotes the start of representative documents of each topic and finding.")
    by: list[str] = Field([], max_length=20, description="A column to group the topic shares by. May repeat.")
