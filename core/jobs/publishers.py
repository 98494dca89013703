"""The outputs of jobs, and the rows that publish each."""

from abc import abstractmethod
from typing import Any, Literal

from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from topicd.core.db import corpora, corrections, models
from topicd.core.db.corpora import ScoredCorpus
from topicd.core.db.json_types import ModelSummary, TopicOverrides, WarningRecord
from topicd.core.db.tables import ACTIVE_STATUSES, IS_SUCCEEDED, JobRow, Kind, ModelRow, ScoringRow, Status, generate_id
from topicd.core.errors import ConflictError
from topicd.core.jobs import state
from topicd.models.results import TopicText


class JobOutput(BaseModel):
    """A description of the files that an attempt has written."""

    @abstractmethod
    def publish(self, session: Session, job: JobRow) -> bool:
        """Mark the job succeeded and insert its files' rows. Return False if the attempt is stale. Idempotent."""


class ModelOutput(JobOutput):
    kind: Literal["model"] = "model"
    summary: ModelSummary
    edits: TopicOverrides = {}
    topic_sizes: TopicOverrides = {}
    inherits_documents: bool = False  # True if the model describes the same documents as its parent.
    result: dict[str, Any] = {}  # Additional fields of the job's result.

    def publish(self, session: Session, job: JobRow) -> bool:
        state.lock_inputs(session, job)
        if job.parent_id:  # Each correction of the parent is either copied below, or commits after the job has ended.
            models.lock_overrides(session, job.parent_id)
        model_id, name = generate_id("model"), job.model_name
        warnings = [*job.warnings, *self.summary.warnings]
        if name and models.find_model(session, name):  # Two requests raced for the name. Publish the model anyway.
            detail = f"Another model took the name {name!r}; this one has none."
            warnings.append({"code": "name_taken", "detail": detail})
            name = None
        summary = self.summary.model_copy(update={"slice": job.slice, "warnings": warnings, "parent_id": job.parent_id})
        if self.inherits_documents and (parent := session.scalar(select(ModelRow.summary).filter_by(id=job.parent_id))):
            # These fields may quote documents, so they are copied only while the lock excludes erasures.
            summary.slice, summary.boilerplate_report = parent.slice, parent.boilerplate_report
        fields = summary.model_dump(include={"topic_count", "document_count", "parent_id", "topic_map"})
        result = {"model_id": model_id} | {key: value for key, value in fields.items() if value is not None}
        row = ModelRow(id=model_id, name=name, summary=summary, edits=self.edits, topic_sizes=self.topic_sizes)
        is_published = _insert_row(session, job, row, result | self.result, timings=summary.timings, warnings=warnings)
        if job.parent_id and row in session:
            corrections.copy_corrections(session, job.parent_id, row)
        return is_published


class ScoresOutput(JobOutput):
    kind: Literal["scores"] = "scores"
    document_count: int = 0
    outlier_count: int = 0
    high_novelty_count: int = 0
    timings: dict[str, float] = {}

    def publish(self, session: Session, job: JobRow) -> bool:
        state.lock_inputs(session, job)
        result = {
            "model_id": job.source_model_id,
            "documents": self.document_count,
            "without_topic": self.outlier_count,
            "without_topic_share": self.outlier_count / max(self.document_count, 1),
            "fits_badly": self.high_novelty_count,
            "fits_badly_share": self.high_novelty_count / max(self.document_count, 1),
            "url": f"/jobs/{job.id}/result",
        }
        row = ScoringRow(id=generate_id("scoring"), model_id=job.source_model_id)
        return _insert_row(session, job, row, result, timings=self.timings)


class ShardOutput(JobOutput):
    kind: Literal["shard"] = "shard"

    def publish(self, session: Session, job: JobRow) -> bool:
        attempt = state.Attempt.from_job(job)
        state.mark_succeeded(session, attempt)
        return attempt in state.list_attempts(session, IS_SUCCEEDED, JobRow.id == job.id)


class LabelsOutput(JobOutput):
    kind: Literal["labels"] = "labels"
    labels: dict[str, TopicText]  # By topic key.
    warnings: list[WarningRecord] = []
    timings: dict[str, float] = {}

    def publish(self, session: Session, job: JobRow) -> bool:
        attempt, model_id = state.Attempt.from_job(job), job.source_model_id
        assert model_id
        state.lock_inputs(session, job)
        models.lock_overrides(session, model_id)  # Before the job's row, in lock order.
        result = {"model_id": model_id, "labelled_topics": len(self.labels)}
        values = {"model_id": model_id, "result": result, "warnings": self.warnings, "timings": self.timings}
        if state.mark_succeeded(session, attempt, **values):
            models.set_llm_texts(session, model_id, {key: text.model_dump() for key, text in self.labels.items()})
        return attempt in state.list_attempts(session, IS_SUCCEEDED, JobRow.id == job.id)


AnyOutput = ModelOutput | ScoresOutput | ShardOutput | LabelsOutput


def _insert_row(
    session: Session, job: JobRow, row: ModelRow | ScoringRow, result: dict[str, Any], **values: Any
) -> bool:
    attempt = state.Attempt.from_job(job)
    if not state.mark_succeeded(session, attempt, model_id=result["model_id"], result=result, **values):
        return session.scalar(select(type(row).id).filter_by(prefix=attempt.prefix)) is not None
    row.corpus_id, row.job_id, row.prefix = job.corpus_id, job.id, attempt.prefix
    session.add(row)
    return True


def get_batch_result(session: Session, job_id: str) -> tuple[ModelRow, ScoredCorpus]:
    job = state.get_job(session, job_id)
    if scoring := session.scalar(select(ScoringRow).filter_by(job_id=job.id)):
        model = models.get_model(session, scoring.model_id)
        return model, ScoredCorpus(corpora.get_corpus(session, scoring.corpus_id), scoring.prefix)
    if job.kind != Kind.BATCH:
        cause = "is not a batch. Its model's tables are at /models/{id}/exports/documents.csv"
    elif job.status in ACTIVE_STATUSES:
        raise ConflictError("job_unfinished", f"{job.id} is {job.status}. Retry once it has succeeded.")
    elif job.status == Status.SUCCEEDED:
        cause = "no longer has a result: its model or its corpus was deleted. Send the batch again"
    else:
        cause = f"ended as {job.status}. GET /jobs/{job.id} shows the cause"
    raise ConflictError("no_result", f"{job.id} {cause}.")
