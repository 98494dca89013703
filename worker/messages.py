"""The messages from a job process to its supervisor, one JSON object per line."""

from typing import Literal

from pydantic import BaseModel, Field

from topicd.core.jobs.publishers import AnyOutput

MAX_WORK_PROGRESS = 0.99  # Progress reaches 1 only when the output is published.


class Progress(BaseModel):
    kind: Literal["progress"] = "progress"
    stage: str
    fraction: float


class ShardPlan(BaseModel):
    """The record ranges into which a large batch must be split."""

    kind: Literal["shard_plan"] = "shard_plan"
    ranges: list[tuple[int, int]]


class PermanentFailure(BaseModel):
    kind: Literal["permanent_failure"] = "permanent_failure"
    code: str
    detail: str


class RetryableFailure(BaseModel):
    kind: Literal["retryable_failure"] = "retryable_failure"
    code: str = "training_crashed"
    cause: str


Failure = PermanentFailure | RetryableFailure
Outcome = AnyOutput | ShardPlan | Failure


class Report(BaseModel):
    event: Progress | Outcome = Field(discriminator="kind")
    needs_restart: bool = False  # The process has crashed, or uses memory that only its exit releases.
