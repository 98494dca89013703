"""One request type per job kind, with its validation, and submission at most once per idempotency key."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, ClassVar, NamedTuple

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from topicd.core.db import corpora, corrections, models
from topicd.core.db.engine import acquire_deletion_lock
from topicd.core.db.tables import CorpusRow, JobRow, Kind
from topicd.core.errors import ConflictError, QueueFullError
from topicd.core.ingest import corpus_writer
from topicd.core.ingest.conversion import ColumnHints
from topicd.core.ingest.upload import Upload
from topicd.core.jobs import state
from topicd.core.jobs.column_options import LabelCheck, check_ignored_columns
from topicd.core.jobs.kept_documents import combine_corpora, get_earlier_corpus
from topicd.core.query.corrections import Corrections, resolve_topic_keys
from topicd.core.query.slices import Slice, open_slice_documents
from topicd.core.resources import Resources
from topicd.core.settings import Settings
from topicd.core.storage.artifacts import FILE_MISSING
from topicd.core.storage.corpus_file import CorpusDocuments, CorpusFile, get_corpus_key
from topicd.core.storage.model_files import load_model
from topicd.models.adaptation.merging import check_label_sources, map_merged_ids
from topicd.models.document_count import MIN_DOCUMENTS, check_document_count, check_topic_count
from topicd.models.errors import InvalidInputError, TopicdError, UnavailableError, format_unknown_topic
from topicd.models.options import TrainingOptions, check_new_model_options, resolve_update_options
from topicd.models.results import NO_TOPIC


class JobPlan(NamedTuple):
    """A validated request, with its model references resolved."""

    row_fields: dict[str, Any]
    slice: Slice | None = None
    scores_prefix: str | None = None  # Of the slice's model.
    text_columns: tuple[str, ...] = ()  # The default for an upload that has these columns.
    corpus: CorpusRow | None = None  # For a request without a source.
    ignored_columns: tuple[str, ...] = ()  # Without the inherited ones, which an update's corpus may lack.
    label_check: LabelCheck | None = None
    min_topic_count: int = 0
    base_topic_count: int = 0
    earlier_corpus: CorpusRow | None = None  # Whose documents an update keeps.

    @property
    def column_hints(self) -> ColumnHints:
        return ColumnHints(self.text_columns, self.label_check and self.label_check.options.label_column)


@dataclass(frozen=True)
class TrainingRequest:
    source: Upload | str  # A new file, or the id of a stored corpus.
    options: TrainingOptions
    model_name: str | None = None
    idempotency_key: str | None = None
    slice: Slice = field(default_factory=Slice)  # Its `model_id` is an unresolved reference.
    base_model: str | None = None
    keep_documents: bool = False

    def get_fingerprint_fields(self) -> tuple[object, ...]:
        slices = [self.slice.model_dump_json()] if self.slice.where or self.slice.topic is not None else []
        flags = ["keep_documents"] if self.keep_documents else []
        return self.options.model_dump_json(exclude_unset=True), self.model_name, self.base_model, *slices, *flags

    def build_plan(self, session: Session) -> JobPlan:
        models.check_name_available(session, self.model_name)
        options = self.options.model_dump(mode="json", exclude_unset=True)
        fields: dict[str, Any] = {"kind": Kind.TRAIN, "options": options, "model_name": self.model_name}
        columns: tuple[str, ...] = ()
        ignored_columns = tuple(self.options.ignore_column)
        resolved, base = self.options, None
        if self.base_model is None:
            check_new_model_options(self.options)
        else:
            base = models.get_model(session, self.base_model)
            base_options = TrainingOptions.model_validate(base.summary.options)
            resolved = resolve_update_options(self.options, base_options)
            ignored_columns = tuple(name for name in ignored_columns if name not in base_options.ignore_column)
            fields |= {"parent_id": base.id, "options": options | {"base_model": base.id}}
            columns = corpora.get_text_columns(session, base)
        plan = JobPlan(
            fields,
            text_columns=columns,
            ignored_columns=ignored_columns,
            min_topic_count=resolved.min_topic_count,
            base_topic_count=base.summary.topic_count if base else 0,
        )
        if self.keep_documents:
            plan = plan._replace(earlier_corpus=get_earlier_corpus(session, base, self.slice))
            fields["options"] |= {"keep_documents": True}
        if resolved.label_column:
            check = LabelCheck(resolved, self.base_model is not None, is_inherited=not self.options.label_column)
            plan = plan._replace(label_check=check)
        if self.slice.topic is None:
            return plan._replace(slice=self.slice if self.slice.where else None)
        assert isinstance(self.source, str)
        model = models.resolve_model(session, self.slice.model_id)
        if self.slice.topic != NO_TOPIC and self.slice.topic >= (topic_count := model.summary.topic_count):
            raise InvalidInputError("unknown_topic", format_unknown_topic(self.slice.topic, topic_count))
        scored = corpora.get_scored_corpus(session, model, self.source)
        resolved_slice = self.slice.model_copy(update={"model_id": model.id})
        fields |= {"source_model_id": model.id}
        return plan._replace(row_fields=fields, slice=resolved_slice, scores_prefix=scored.prefix)


@dataclass(frozen=True)
class BatchRequest:
    source: Upload | str
    model: str | None
    idempotency_key: str | None = None
    outlier_threshold: float | None = None

    @property
    def options(self) -> dict[str, float]:
        return {} if self.outlier_threshold is None else {"outlier_threshold": self.outlier_threshold}

    def get_fingerprint_fields(self) -> tuple[object, ...]:
        return Kind.BATCH.value, self.model, *self.options.items()

    def build_plan(self, session: Session) -> JobPlan:
        model = models.resolve_model(session, self.model)
        fields = {"kind": Kind.BATCH, "options": self.options, "source_model_id": model.id}
        return JobPlan(fields, text_columns=corpora.get_text_columns(session, model))


@dataclass(frozen=True)
class MergeRequest:
    model: str
    groups: list[list[int]]
    model_name: str | None = None
    idempotency_key: str | None = None
    label_from: Sequence[int] = ()
    source: ClassVar[None] = None

    def get_fingerprint_fields(self) -> tuple[object, ...]:
        return Kind.MERGE.value, self.model, self.groups, self.model_name, *self.label_from

    def build_plan(self, session: Session) -> JobPlan:
        model = models.get_model(session, self.model)
        map_merged_ids(self.groups, model.summary.topic_count)
        check_label_sources(self.groups, self.label_from)
        models.check_name_available(session, self.model_name)
        options = {"groups": self.groups} | ({"label_from": list(self.label_from)} if self.label_from else {})
        fields = {"kind": Kind.MERGE, "options": options, "model_name": self.model_name}
        corpus = corpora.get_corpus(session, model.corpus_id) if model.corpus_id else None
        return JobPlan(fields | {"parent_id": model.id}, corpus=corpus)


@dataclass(frozen=True)
class RefitRequest:
    model: str
    model_name: str | None = None
    idempotency_key: str | None = None
    source: ClassVar[None] = None

    def get_fingerprint_fields(self) -> tuple[object, ...]:
        return Kind.REFIT.value, self.model, self.model_name

    def build_plan(self, session: Session) -> JobPlan:
        model = models.get_model(session, self.model)
        if model.corpus_id is None:
            detail = "An imported model has no corpus to refit on. Update it with base_model=, then refit the result."
            raise ConflictError("no_documents", detail)
        corpus = corpora.get_corpus(session, model.corpus_id)
        if not model.summary.document_count:
            raise ConflictError("no_documents", corpora.ALL_ERASED_MESSAGE)
        if not corrections.list_corrected_corpora(session, model.id):
            raise ConflictError("no_corrections", corrections.NO_CORRECTIONS_MESSAGE)
        models.check_name_available(session, self.model_name)
        fields: dict[str, Any] = {"kind": Kind.REFIT, "options": {}, "model_name": self.model_name}
        return JobPlan(fields | {"parent_id": model.id}, corpus=corpus)


@dataclass(frozen=True)
class LabelingRequest:
    model: str
    idempotency_key: str | None = None
    source: ClassVar[None] = None

    def get_fingerprint_fields(self) -> tuple[object, ...]:
        return Kind.LABEL.value, self.model

    def build_plan(self, session: Session) -> JobPlan:
        model = models.get_model(session, self.model)
        corpus = corpora.get_corpus(session, model.corpus_id) if model.corpus_id else None
        fields = {"kind": Kind.LABEL, "options": {}, "source_model_id": model.id}
        return JobPlan(fields, corpus=corpus if corpus and corpus.documents else None)


def require_language_model(settings: Settings) -> None:
    if not (settings.llm_url and settings.llm_model):
        fix = "Set TOPICD_LLM_URL and TOPICD_LLM_MODEL, for the API and for every worker."
        raise ConflictError("no_language_model", f"No language model is configured. {fix}")


JobRequest = TrainingRequest | BatchRequest | MergeRequest | RefitRequest | LabelingRequest


class _ConcurrentErasureError(Exception):
    """An erasure committed after the corpus was read, so the row that was read may quote erased records."""


def check_queue_capacity(resources: Resources, idempotency_key: str | None) -> None:
    """Raise QueueFullError if the queue is full, unless `idempotency_key` belongs to an accepted request."""
    with resources.transaction() as session:
        queued_count, limit = state.count_queued_jobs(session), resources.settings.max_queued_jobs
        if queued_count >= limit and not _find_job_by_key(session, idempotency_key):
            fix = "Try again later, add workers, or raise TOPICD_MAX_QUEUED_JOBS."
            raise QueueFullError("queue_full", f"{queued_count} jobs are queued; the maximum is {limit}. {fix}")


def submit_job(resources: Resources, request: JobRequest) -> JobRow:
    """Commit and return a queued job, with its corpus if that is new. The caller publishes it to the broker."""
    request_hash = None
    if request.idempotency_key is not None:
        source = request.source.compute_fingerprint() if isinstance(request.source, Upload) else request.source
        request_hash = hashlib.sha256(repr((source, *request.get_fingerprint_fields())).encode()).hexdigest()
    while True:
        with resources.transaction() as session:
            if duplicate := _find_duplicate_job(session, request.idempotency_key, request_hash):
                return duplicate
            corpus = corpora.get_corpus(session, request.source) if isinstance(request.source, str) else None
            if corpus and not corpus.documents:
                raise ConflictError("no_documents", corpora.ALL_ERASED_MESSAGE)
            plan = request.build_plan(session)
        if isinstance(request.source, Upload):
            corpus = corpus_writer.store_upload(resources.artifacts, request.source, plan.column_hints)
        corpus = corpus or plan.corpus
        try:
            with _translate_missing_file(resources, _list_stored_sources(request, corpus, plan)):
                _check_corpus(resources, corpus, plan)
                if corpus and plan.earlier_corpus:
                    return _commit_combined_job(resources, request, corpus, plan, request_hash)
            return _commit_job(resources, request, corpus, plan, request_hash)
        except _ConcurrentErasureError:
            if corpus and isinstance(request.source, Upload):
                resources.artifacts.try_delete(corpus.prefix)
            continue
        except IntegrityError, TopicdError:
            if corpus and isinstance(request.source, Upload):
                resources.artifacts.try_delete(corpus.prefix)
            # A duplicate of this request may have been committed while this one's file was being read.
            with resources.transaction() as session:
                if duplicate := _find_duplicate_job(session, request.idempotency_key, request_hash):
                    return duplicate
            raise


def _list_stored_sources(request: JobRequest, corpus: CorpusRow | None, plan: JobPlan) -> list[CorpusRow]:
    """Return the request's corpora that have a row, and that an erasure may therefore replace."""
    return [each for each in (plan.earlier_corpus, None if isinstance(request.source, Upload) else corpus) if each]


@contextmanager
def _translate_missing_file(resources: Resources, sources: Sequence[CorpusRow]) -> Iterator[None]:
    """Raise _ConcurrentErasureError if a file is missing because an erasure has replaced one of `sources`."""
    try:
        yield
    except UnavailableError as error:
        if error.code == FILE_MISSING:
            with resources.transaction() as session:
                for corpus in sources:
                    _check_corpus_unchanged(session, corpus)
        raise


def _check_corpus(resources: Resources, corpus: CorpusRow | None, plan: JobPlan) -> None:
    if corpus is None or plan.row_fields["kind"] != Kind.TRAIN:
        return
    document_count = corpus.documents
    if plan.slice or plan.ignored_columns or plan.label_check:
        with resources.artifacts.open_local_copy(get_corpus_key(corpus.prefix)) as file:
            check_ignored_columns(CorpusFile(file, corpus.text_columns), corpus, plan.ignored_columns)
            documents = CorpusDocuments(file, corpus.text_columns)
            if plan.slice:
                corrected = _load_slice_corrections(resources, corpus, plan.slice)
                documents = open_slice_documents(
                    resources.artifacts, file, corpus, plan.slice, plan.scores_prefix, corrected
                )
                document_count = len(list(islice(documents, max(MIN_DOCUMENTS, plan.min_topic_count))))
            if plan.label_check:
                plan.label_check.validate_labels(documents, corpus)
    check_document_count(document_count)
    check_topic_count(plan.min_topic_count, document_count, plan.base_topic_count)


def _load_slice_corrections(resources: Resources, corpus: CorpusRow, corpus_slice: Slice) -> Corrections:
    if corpus_slice.topic is None or corpus_slice.model_id is None:
        return {}
    with resources.transaction() as session:
        model = models.get_model(session, corpus_slice.model_id)
        stored = corrections.read_corrections(session, model.id, corpus.id)
    if not stored:
        return {}
    return resolve_topic_keys(stored, load_model(resources.artifacts, model.prefix, resources.encoders).topics)


def _check_corpus_unchanged(session: Session, corpus: CorpusRow) -> None:
    if session.scalar(select(CorpusRow.prefix).where(CorpusRow.id == corpus.id)) != corpus.prefix:
        raise _ConcurrentErasureError


def _commit_combined_job(
    resources: Resources, request: JobRequest, corpus: CorpusRow, plan: JobPlan, request_hash: str | None
) -> JobRow:
    assert plan.earlier_corpus
    combined = combine_corpora(resources, plan.earlier_corpus, corpus)
    if combined is corpus:
        return _commit_job(resources, request, corpus, plan, request_hash)
    try:
        job = _commit_job(resources, request, combined, plan, request_hash, _list_stored_sources(request, corpus, plan))
    except _ConcurrentErasureError, IntegrityError, TopicdError:
        resources.artifacts.try_delete(combined.prefix)
        raise
    if isinstance(request.source, Upload):
        resources.artifacts.try_delete(corpus.prefix)
    return job


def _commit_job(
    resources: Resources,
    request: JobRequest,
    corpus: CorpusRow | None,
    plan: JobPlan,
    request_hash: str | None,
    copied_corpora: Sequence[CorpusRow] = (),
) -> JobRow:
    with resources.transaction() as session:
        if copied_corpora:  # An erasure either fails the check below, or commits later and then finds the copy.
            acquire_deletion_lock(session)
        if corpus:
            session.add(corpus)
        job = state.create_job(
            session,
            corpus_id=corpus and corpus.id,
            slice=plan.slice and plan.slice.model_dump(),
            warnings=corpus.warnings if corpus and not isinstance(request, LabelingRequest) else [],
            idempotency_key=request.idempotency_key,
            request_hash=request_hash,
            **plan.row_fields,
        )
        if corpus:
            for each in (corpus, *copied_corpora):
                _check_corpus_unchanged(session, each)
        return job


def _find_job_by_key(session: Session, key: str | None) -> JobRow | None:
    return session.scalar(select(JobRow).where(JobRow.idempotency_key == key)) if key else None


def _find_duplicate_job(session: Session, key: str | None, request_hash: str | None) -> JobRow | None:
    job = _find_job_by_key(session, key)
    if job and job.request_hash != request_hash:
        raise InvalidInputError(
            "idempotency_key_reused",
            f"This Idempotency-Key started job {job.id}, with another file or other options. Send a new key.",
        )
    return job
