"""Requests and responses for jobs."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from topicd.app.schemas import common
from topicd.app.schemas.common import EXAMPLE_CORPUS_ID, EXAMPLE_JOB_ID, EXAMPLE_MODEL_ID, EXAMPLE_TIMINGS
from topicd.core.db import tables
from topicd.core.query.slices import Slice


class JobsQuery(common.PageQuery):
    status: list[tables.Status] = Field([], description="Only jobs with this status. May repeat.")


class JobAccepted(BaseModel):
    corpus_id: str | None = Field(description="Null for a job on an imported model.", examples=[EXAMPLE_CORPUS_ID])
    job_id: str = Field(examples=[EXAMPLE_JOB_ID])


class JobResponse(common.RowSchema):
    id: str = Field(examples=[EXAMPLE_JOB_ID])
    kind: tables.Kind = Field(examples=["train"])
    status: tables.Status = Field(examples=["succeeded"])
    stage: str = Field(description="The current stage, human-readable.", examples=["done"])
    progress: float = Field(description="Rises from 0 to 1.", examples=[1.0])
    corpus_id: str | None = Field(examples=[EXAMPLE_CORPUS_ID])
    model_id: str | None = Field(description="Set once the job has succeeded.", examples=[EXAMPLE_MODEL_ID])
    source_model_id: str | None = Field(description="The model of a batch, labelling or slice.", examples=[None])
    parent_id: str | None = Field(description="The model that the job updates, merges or refits.", examples=[None])
    model_name: str | None = Field(description="The requested model name.", examples=["reviews"])
    options: dict[str, Any] = Field(description="The options of the request.", examples=[{"topics": 20}])
    slice: Slice | None = Field(description="The documents to train on, if not all.", examples=[None])
    attempt: int = Field(description="How often a worker has started it.", examples=[1])
    result: dict[str, Any] | None = Field(
        description="The job's output, once it has succeeded.",
        examples=[{"model_id": EXAMPLE_MODEL_ID, "topics": 20, "documents": 4980}],
    )
    error: common.Notice | None = Field(examples=[None])
    warnings: list[common.Notice] = Field(examples=[[]])
    timings: dict[str, float] = Field(description="Seconds by stage.", examples=[EXAMPLE_TIMINGS])
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
